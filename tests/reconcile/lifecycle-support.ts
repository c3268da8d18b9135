import assert from "node:assert/strict";
import { eventually } from "../support/eventually.ts";
import { isForRollout, useOperator } from "../support/operator.ts";

/** A running operator for the kind App. `body` is the entry's YAML, or a function from the operator to that. */
export async function running(cluster, body, { crd, resync, ...options } = {}) {
  const op = await useOperator(cluster, options);
  await op.crd("App", crd);
  op.restart = (next, more) =>
    op.start(op.entry(typeof next === "function" ? next(op) : next, "App", { resync }), more);
  await op.restart(body);
  return op;
}

/** Sets a CR's spec and waits until it is ready. */
export async function settle(op, name, spec) {
  await op.put(name, spec);
  await op.ready(name);
}

export async function remove(op, name, options) {
  await op.delete("App", name, options);
  await op.gone("App", name);
}

export async function names(op, kind, namespace) {
  const all = (await op.list(kind, namespace)).map(({ metadata }) => metadata.name);
  return all.filter((name) => name !== "kube-root-ca.crt" && name !== "default").sort();
}

/** The names that the runtime has asked to delete, in order. */
export function deletions(op) {
  return [
    ...new Set(
      op.proxy.matching({ verb: "delete" }).filter((request) => !isForRollout(request)).map(({ name }) => name),
    ),
  ];
}

export function stalledBy(op, name, reason) {
  return eventually(async () => {
    const stalled = await op.condition(name, "Stalled");
    assert.equal(stalled.reason, reason, stalled.message);
    return stalled;
  });
}

/** Asserts that an object exists, isn't going, and is tied to nothing. */
export function assertLetGo(object) {
  assert.ok(object, "It was deleted");
  const { deletionTimestamp, ownerReferences, labels = {} } = object.metadata;
  assert.deepEqual([deletionTimestamp, ownerReferences], [undefined, undefined]);
  assert.deepEqual(Object.keys(labels).filter((key) => /^orkestra\.orkspace\.io\/(owner|runtime)$/.test(key)), []);
}
