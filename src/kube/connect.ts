import process from "node:process";
import type { Clock } from "../common/clock.ts";
import { formatDuration } from "../common/duration.ts";
import { UserError } from "../common/errors.ts";
import { getKey } from "../common/json.ts";
import type { Logger } from "../common/logger.ts";
import type { Access, Environment } from "./access.ts";
import type { Client } from "./client.ts";
import { ApiError, ConnectionError } from "./errors.ts";
import { type ClusterTarget, findAccess } from "./find-access.ts";
import { HttpClient } from "./http-client.ts";
import { Transport, type TransportServices } from "./transport.ts";

export interface Connection {
  client: Client;
  /** The context's or the pod's. */
  namespace: string;
  inPod: boolean;
  /** A client with its own socket, so that Lease traffic never queues behind a list. Close it separately. */
  dedicatedClient(): Client;
}

export interface ConnectServices extends TransportServices {
  log: Logger;
  /** The process's environment unless given. */
  env?: Environment;
}

const CHECK_DEADLINE_MS = 8000;

/** Finds a cluster as kubectl does, and checks that it answers and accepts the credentials. */
export async function connect(target: ClusterTarget, services: ConnectServices): Promise<Connection> {
  const access = await findAccess(target, services.env ?? process.env, services);
  // Outside the check's deadline, because a plugin may wait for someone to sign in.
  await access.credentials.current();
  const open = new Set<Client>();
  function newClient(): Client {
    const client: Client = new HttpClient(new Transport(access, services), services.log, () => {
      if (open.delete(client) && open.size === 0) access.credentials.cancel();
    });
    open.add(client);
    return client;
  }
  const client = newClient();
  try {
    await check(client, access, services.clock);
  } catch (error) {
    client.close();
    throw error;
  }
  return { client, namespace: access.namespace, inPod: access.inPod, dedicatedClient: newClient };
}

async function check(client: Client, { origin }: Access, clock: Clock): Promise<void> {
  const server = `API server at ${client.server}`;
  const deadline = new AbortController();
  const silence = `Cannot reach the ${server}: no answer in ${formatDuration(CHECK_DEADLINE_MS)}`;
  const cancel = clock.after(CHECK_DEADLINE_MS, () => deadline.abort(new ConnectionError(silence)));
  try {
    // Every authenticated user may read /api, whereas anyone at all may read /version.
    const reply = await client.read("/api", { signal: deadline.signal });
    if (!getKey(reply, "versions")) {
      throw new UserError(`The server at ${client.server} is not a Kubernetes API server`);
    }
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    const problem = [401, 403].includes(error.code)
      ? `The ${server} refused the credentials of ${origin}`
      : `Cannot use the ${server}`;
    throw new ApiError(error.code, `${problem}: ${error.message.replace(/\s+/g, " ")}`, error);
  } finally {
    cancel();
  }
}
