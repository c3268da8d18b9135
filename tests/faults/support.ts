import assert from "node:assert/strict";
import { eventually } from "../support/eventually.ts";
import { useOperator } from "../support/operator.ts";
import { configMap, hasValue, inState } from "../runtime/support.ts";

export const RENEWAL = { resource: "leases", verb: ["update", "patch"], status: 200 };

/** Renews often, but with deadlines that a busy machine can meet. */
export function electionIn({ namespace }) {
  return { namespace, shard: false, leaseDurationMs: 15_000, renewDeadlineMs: 10_000, retryPeriodMs: 300 };
}

/** A runtime with one converged CR, "web". Resyncs are off, so only a watch can tell it of a change. */
export async function converged(cluster, optionsFor = (_op) => ({})) {
  const op = await useOperator(cluster);
  await op.crd();
  await op.start(op.entry(configMap(), "App", { resync: "0" }), await optionsFor(op));
  await op.put("web", { value: "a" });
  await op.ready("web");
  await inState(op, "app", "healthy");
  return op;
}

/** Needs the watches of both the CRs and their children. */
export async function assertFollowsChanges(op, value) {
  await op.put("web", { value });
  await hasValue(op, "web", value);
  await op.patch("ConfigMap", "web", { data: { value: "drift" } });
  await hasValue(op, "web", value);
  await inState(op, "app", "healthy");
}

export async function untilRenewed(op, times = 2) {
  const goal = op.proxy.matching(RENEWAL).length + times;
  await eventually(() => op.proxy.matching(RENEWAL).length >= goal);
}

export function assertAtMost(requests, most) {
  const lines = requests.map(({ verb, path, status }) => `${verb} ${path} ${status}`);
  assert.ok(requests.length <= most, `More than ${most} requests:\n${lines.join("\n")}`);
}
