import { useOperator } from "../support/operator.ts";

export { deletions, names, remove, settle, stalledBy } from "../reconcile/lifecycle-support.ts";
export { scriptedHook, untilEvent } from "../safety/support.ts";

export const NAME = "{{ .metadata.name }}";
export const READ_PODS = [{ apiGroups: [""], resources: ["pods"], verbs: ["get"] }];
export const VIEW = { kind: "ClusterRole", name: "view" };

export const user = (name) => ({ kind: "User", name });

/** An entry's YAML from its fields. */
export function yamlOf(fields) {
  return Object.entries(fields).map(([key, value]) => `${key}: ${JSON.stringify(value)}`).join("\n");
}

/** A running operator for the kind App. `fields` are the entry's, or a function of the operator that gives them. */
export async function serving(cluster, fields, { kinds = ["App"], ...options } = {}) {
  const op = await useOperator(cluster);
  await Promise.all(kinds.map((kind) => op.crd(kind)));
  op.entryFor = (next, kind) => op.entry(yamlOf(typeof next === "function" ? next(op) : next), kind);
  op.restart = (next = fields) => op.start(op.entryFor(next), options);
  op.configure = (name, data) => op.apply({ kind: "ConfigMap", metadata: { name }, data });
  await op.restart();
  return op;
}
