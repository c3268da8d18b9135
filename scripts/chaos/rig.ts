// A control plane with replicas of katalog.yaml that its audit log can tell apart.
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { sleep, systemClock } from "../../src/common/clock.ts";
import { silentLogger } from "../../src/common/logger.ts";
import { type Client, listPages } from "../../src/kube/client.ts";
import { connect } from "../../src/kube/connect.ts";
import { type ApiResource, type KubeObject } from "../../src/kube/objects.ts";
import { kubeconfigText } from "../../src/tools/local-cluster/configuration.ts";
import type { ControlPlane } from "../../src/tools/local-cluster/control-plane.ts";
import { startSandbox } from "../../src/tools/local-cluster/sandbox.ts";
import { create, createAccount } from "../bench/support/accounts.ts";
import { startOrk } from "../bench/support/ork-process.ts";
import { resource } from "../bench/support/resources.ts";
import type { ServerProcess } from "../bench/support/server-process.ts";
import { until } from "../bench/support/until.ts";
import { KATALOG_TEXT } from "./editions.ts";
import { ELSEWHERE, entryOf, HOME } from "./model.ts";
import { startRelay } from "./relay.ts";
import { Replica } from "./replica.ts";

const MOST_STARTS = 30;

export interface Rig {
  plane: ControlPlane;
  /** An administrator's, which no relay comes between. */
  client: Client;
  replicas: readonly Replica[];
}

export interface RigOptions {
  replicas: number;
  /** The text that each starts with: katalog.yaml unless given. */
  katalog?: string;
  /** For `ork run`. */
  args: readonly string[];
  signal: AbortSignal;
}

/** Runs `use`, and stops everything afterwards. The replicas' logs are kept unless it gives true. */
export async function withRig(options: RigOptions, use: (rig: Rig) => Promise<boolean>): Promise<boolean> {
  const plane = await startSandbox({ auditLog: true, signal: options.signal });
  const logs = await mkdtemp(join(tmpdir(), "ork-replica-logs-"));
  const replicas: Replica[] = [];
  let client: Client | undefined;
  let passed = false;
  try {
    ({ client } = await connect({ kubeconfig: plane.kubeconfig }, { clock: systemClock, log: silentLogger, env: {} }));
    for (const name of [HOME, ELSEWHERE]) {
      await create(client, resource("", "Namespace", false), { metadata: { name } });
    }
    for (let number = 1; number <= options.replicas; number++) {
      const name = `replica-${number}`;
      const token = await createAccount(client, { name, namespace: HOME });
      const relay = await startRelay(Number(new URL(plane.server).port));
      const kubeconfig = join(plane.directory, `${name}.kubeconfig`);
      const file = join(logs, `${name}.yaml`);
      await writeFile(file, options.katalog ?? KATALOG_TEXT);
      const args = [
        `--file=${file}`,
        "--install-crds",
        "--leader-elect",
        `--lease-namespace=${HOME}`,
        ...options.args,
      ];
      const launch = () => startPatiently({ kubeconfig, args, logFile: join(logs, `${name}.log`) });
      replicas.push(new Replica(name, relay, launch, file));
      await writeFile(kubeconfig, kubeconfigText({ ...plane, server: relay.server }, token), { mode: 0o600 });
    }
    await Promise.all(replicas.map((replica) => replica.start()));
    await Promise.all(replicas.map((replica) => untilHealthy(replica, options.signal)));
    return passed = await use({ plane, client, replicas });
  } finally {
    await Promise.all(replicas.map((replica) => replica.stop("SIGKILL").then(replica.relay.stop)));
    client?.close();
    await plane.stop();
    if (passed) await rm(logs, { recursive: true });
    else console.error(`The replicas' logs are in ${logs}`);
  }
}

/** `ork run` exits if it starts while the API server is away, and a kubelet would start it again. */
async function startPatiently(options: Parameters<typeof startOrk>[0]): Promise<ServerProcess> {
  for (let starts = 1;; starts++) {
    try {
      return await startOrk(options);
    } catch (error) {
      const lastLine = (await readFile(options.logFile, "utf8")).trimEnd().split("\n").at(-1)!;
      if (starts === MOST_STARTS || !/^error: .*the API server/i.test(lastLine)) throw error;
    }
    await sleep(systemClock, 1000);
  }
}

/** A standby is healthy once its caches have synced. */
export async function untilHealthy(replica: Replica, signal: AbortSignal): Promise<void> {
  const isHealthy = async () => JSON.parse(await replica.process!.read("/katalog")).healthy;
  await until(`${replica.name} to be healthy`, isHealthy, { signal });
}

/** The objects of these kinds that bear the name of one of the run's CRs, in any namespace. */
export async function listObjects(client: Client, kinds: readonly ApiResource[]): Promise<KubeObject[]> {
  const objects: KubeObject[] = [];
  for (const kind of kinds) {
    for await (const { items } of listPages(client, kind)) objects.push(...items);
  }
  return objects.filter(({ metadata }) => entryOf(metadata.name));
}
