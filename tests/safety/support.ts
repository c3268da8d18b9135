import assert from "node:assert/strict";
import { ork } from "../cli/ork.ts";
import { eventually } from "../support/eventually.ts";

export { operate, REMAKE } from "../reconcile/children-support.ts";
export { assertLetGo, deletions, names, remove, settle, stalledBy } from "../reconcile/lifecycle-support.ts";

export const LEFT_OVER = "orkestra.orkspace.io/left-over";
export const PASSWORD = { id: "password", name: "password", once: true, data: { value: "{{ randAlphaNum 32 }}" } };
export const CLAIM = { name: "data", storage: "1Gi", readyWhen: ["{{ true }}"] };
export const USES_PASSWORD = { image: "app", envFrom: [{ secretRef: { name: "password" } }] };

/** A custom child of the kind Database, which the test must install. */
export function database(op, name, options = {}) {
  return { apiVersion: `${op.group}/v1`, kind: "Database", metadata: { name }, spec: {}, ...options };
}

/** Runs `ork` against the test's instance. */
export function command(cluster, op, ...args) {
  return ork([...args, "--instance", op.instance, "--kubeconfig", cluster.kubeconfig]);
}

/** Runs the kubectl command with which a message ends, as a user who pastes it would. */
export function follow(cluster, message) {
  const words = message.slice(message.lastIndexOf("run: kubectl ") + "run: kubectl ".length).split(" ");
  return cluster.kubectl(words.map((word) => word.replaceAll("'", "")));
}

export function jobsMade(op) {
  return op.proxy.writes({ resource: "jobs", status: 201 }).length;
}

/** Lets the pods of a namespace with `manualPods` start. */
export function startPods(op) {
  return op.patch("Namespace", op.namespace, { metadata: { labels: { "sandbox.orkestra.orkspace.io/pods": null } } });
}

/** Takes every finalizer off a CR that is being deleted, as people do when one hangs. */
export async function forceDelete(op, name) {
  await op.delete("App", name);
  await op.patch("App", name, { metadata: { finalizers: null } });
}

export function untilEvent(op, reason, pattern) {
  return eventually(async () =>
    assert.match((await op.events(reason)).map(({ message }) => message).join("\n"), pattern)
  );
}

/** A hook that returns what `results.next` holds. */
export function scriptedHook(results) {
  const hook = { reconcile: () => Promise.resolve(results.next), finalize: async () => {}, close: async () => {} };
  return { hooksFor: () => hook };
}
