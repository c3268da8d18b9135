// A fresh control plane for one trial of one contender.
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { systemClock } from "../../../src/common/clock.ts";
import { silentLogger } from "../../../src/common/logger.ts";
import type { Client } from "../../../src/kube/client.ts";
import { connect } from "../../../src/kube/connect.ts";
import type { KubeObject } from "../../../src/kube/objects.ts";
import { hasCondition } from "../../../src/metadata/conditions.ts";
import { kubeconfigText } from "../../../src/tools/local-cluster/configuration.ts";
import { type ControlPlane, startControlPlane } from "../../../src/tools/local-cluster/control-plane.ts";
import { startSandbox } from "../../../src/tools/local-cluster/sandbox.ts";
import { createAccount } from "../support/accounts.ts";
import { apiServerMetrics, sumSeries } from "../support/metrics.ts";
import { resource } from "../support/resources.ts";
import { sum } from "../support/statistics.ts";
import { until } from "../support/until.ts";

export const NAMESPACE = "default";
export const ACCOUNT = "contender";
export const CRDS = resource("apiextensions.k8s.io", "CustomResourceDefinition", false);

const WRITE_VERBS = ["POST", "PUT", "PATCH", "APPLY", "DELETE"];

export interface Arena {
  readonly plane: ControlPlane;
  /** The benchmark's own, as an administrator. */
  readonly client: Client;
  /** The contender's, as the only ServiceAccount that is used. */
  readonly kubeconfig: string;
  /** Aborts on an interrupt, and when the trial is over. */
  readonly signal: AbortSignal;
  /** Runs before the control plane stops. */
  atEnd(cleanUp: () => unknown): void;
}

export interface ArenaOptions {
  signal: AbortSignal;
  /** Whether Kubernetes' controllers run, with simulated pods and an audit log. They would swamp any timing. */
  isComplete?: boolean;
  /** An audit log without the rest. */
  auditLog?: boolean;
}

export async function inArena<T>(
  { signal, isComplete, auditLog }: ArenaOptions,
  trial: (arena: Arena) => Promise<T>,
): Promise<T> {
  const plane =
    await (isComplete
      ? startSandbox({ signal, auditLog: true })
      : startControlPlane({ signal, controllers: false, auditLog }));
  const over = new AbortController();
  const cleanUps: (() => unknown)[] = [() => plane.stop()];
  try {
    const client = await clientOf(plane.kubeconfig);
    cleanUps.push(() => client.close());
    const kubeconfig = join(plane.directory, "contender.kubeconfig");
    const token = await createAccount(client, { name: ACCOUNT, namespace: NAMESPACE });
    await writeFile(kubeconfig, kubeconfigText(plane, token), { mode: 0o600 });
    const atEnd = (cleanUp: () => unknown) => void cleanUps.push(cleanUp);
    return await trial({ plane, client, kubeconfig, signal: AbortSignal.any([signal, over.signal]), atEnd });
  } finally {
    over.abort();
    for (const cleanUp of cleanUps.toReversed()) await cleanUp();
  }
}

export async function clientOf(kubeconfig: string): Promise<Client> {
  // An empty environment keeps the user's proxy out of it.
  return (await connect({ kubeconfig }, { clock: systemClock, log: silentLogger, env: {} })).client;
}

export async function installCrd({ client, signal }: Arena, crd: KubeObject): Promise<void> {
  await client.create(CRDS, crd, { signal });
  await until("the CRD", async () => hasCondition(await client.get(CRDS, crd.metadata), "Established"), { signal });
}

/** What the API server has counted so far. */
export async function countRequests({ plane }: Arena): Promise<{ byContender: number; writes: number }> {
  const text = await apiServerMetrics(plane);
  const writes = ["websites", "deployments", "services", "events"].flatMap((resource) =>
    WRITE_VERBS.map((verb) => sumSeries(text, "apiserver_request_total", { resource, verb }))
  );
  return {
    byContender: sumSeries(text, "apiserver_flowcontrol_dispatched_requests_total", {
      flow_schema: "service-accounts",
    }),
    writes: sum(writes),
  };
}
