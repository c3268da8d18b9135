import { systemClock } from "../../src/common/clock.ts";
import { silentLogger } from "../../src/common/logger.ts";
import { rbacManifests } from "../../src/rbac/manifests.ts";
import { findLacking, requiredOf } from "../../src/rbac/review.ts";
import { Diagnostics } from "../../src/katalog/diagnostics.ts";
import { connect } from "../../src/kube/connect.ts";
import { afterTest } from "../support/cleanup.ts";
import { eventually } from "../support/eventually.ts";
import { startFaultProxy } from "../support/fault-proxy.ts";

/** Applies what is generated, and gives a proxy that acts as the account once the rules are in force. */
export async function useAccount(cluster, op, compiled, more = {}) {
  const settings = { account: "ork", ownNamespace: op.namespace, instance: op.instance, ...more };
  const manifests = rbacManifests(compiled, settings, new Diagnostics());
  for (const manifest of manifests) await op.apply(manifest);
  const { stdout } = await cluster.kubectl(["create", "token", settings.account, `--namespace=${op.namespace}`]);
  const proxy = await startFaultProxy(cluster, { token: stdout.trim(), namespace: op.namespace });
  const { client } = await connect({ kubeconfig: proxy.kubeconfig }, { clock: systemClock, log: silentLogger });
  afterTest(() => (client.close(), proxy.stop()));
  const needs = await requiredOf(compiled, settings, client);
  await eventually(async () => (await findLacking(needs, client)).length === 0);
  proxy.requests.length = 0;
  return { manifests, proxy, client };
}

export function missingIn(log) {
  return log.records.filter(({ message }) => message === "A permission is missing").map(({ permission }) => permission);
}
