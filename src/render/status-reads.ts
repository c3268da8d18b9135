// Which parts of its own status an entry reads, and whether a write changes any of them.
import { startsWith } from "../common/field-path.ts";
import {
  asList,
  asObject,
  entriesOf,
  getKey,
  isObject,
  type Json,
  jsonEqual,
  type JsonObject,
} from "../common/json.ts";
import { childReads } from "../compile/child-graph.ts";
import { operationReads, statusPathsOf } from "../compile/operations/operation.ts";
import type { Revision } from "../compile/revision.ts";
import { signalReads } from "../compile/signals.ts";
import { OWN_CONDITIONS, statusReads } from "../compile/status.ts";
import { guardReads, type Path, readsOf } from "../expression/expression.ts";

export interface StatusRead {
  /** Below `status`. */
  readonly path: Path;
  /** Of a map, only which keys it has. A hook's reads of their values are listed apart. */
  readonly isShallow?: boolean;
}

const readsByRevision = new WeakMap<Revision, readonly StatusRead[]>();

/** `ofHook` are the paths that the hook touched in its last call. */
export function statusReadsOf(revision: Revision, ofHook: readonly Path[] = []): readonly StatusRead[] {
  if (!readsByRevision.has(revision)) {
    const { vars, cross, children, status, deleteWhen, rules: { mutations, validations } } = revision;
    const paths = [
      readsOf(vars.map(({ value }) => value), cross, deleteWhen),
      [...children, ...revision.patches].flatMap(childReads),
      readsOf(revision.calls),
      statusReads(status),
      revision.operations.flatMap(operationReads),
      signalReads(revision.signals),
      mutations.flatMap(({ value, guard }) => [...value.reads, ...guardReads(guard)]),
      validations.flatMap(({ condition, message, guard }) => [...readsOf(condition, message), ...guardReads(guard)]),
    ].flat().filter(([root = "status"]) => root === "status");
    // Templates get what a step sets from the CR's record, and so needn't wait for the status.
    const recorded = statusPathsOf(revision.operations);
    const reads = paths.map((path) => ({ path: path.slice(1) }));
    readsByRevision.set(revision, reads.filter(({ path }) => !recorded.some((field) => startsWith(path, field))));
  }
  const declared = readsByRevision.get(revision)!;
  return ofHook.length === 0 ? declared : [...declared, ...ofHook.map((path) => ({ path, isShallow: true }))];
}

export function readsConditions(reads: readonly StatusRead[]): boolean {
  return reads.some(({ path, isShallow }) => path.length === 0 ? !isShallow : path[0] === "conditions");
}

/** Conditions go by type, since their order and their times say nothing new. */
function comparable(status: Json | undefined, withOwn: boolean): JsonObject {
  const { conditions, observedGeneration, ...fields } = asObject(status);
  const byType = asList(conditions).map(asObject).filter(({ type }) =>
    withOwn || !OWN_CONDITIONS.includes(String(type))
  )
    .map((condition) => [String(condition.type), { ...condition, lastTransitionTime: undefined }]);
  return {
    ...fields,
    conditions: byType.length > 0 ? Object.fromEntries(byType) : undefined,
    observedGeneration: withOwn ? observedGeneration : undefined,
  };
}

/** What each read sees. Without `withOwn`, the runtime's own conditions and `observedGeneration` are left out. */
export function valuesRead(reads: readonly StatusRead[], status: Json | undefined, withOwn = true): [Path, Json][] {
  const root = comparable(status, withOwn);
  return reads.map(({ path, isShallow }) => {
    if (path[0] === "conditions") return [["conditions"], root.conditions ?? null];
    // A list is compared whole.
    const value = path.reduce<Json | undefined>(
      (parent, key) => Array.isArray(parent) ? parent : getKey(parent, key),
      root,
    );
    const isKeys = isShallow && isObject(value);
    return [path, isKeys ? Object.fromEntries(entriesOf(value).map(([key]) => [key, true])) : value ?? null];
  });
}

/** The first field that is read and differs, such as `status.phase`. */
export function changedField(
  reads: readonly StatusRead[],
  before: Json | undefined,
  after: Json | undefined,
  withOwn = true,
): string | undefined {
  const was = valuesRead(reads, before, withOwn);
  for (const [index, [path, value]] of valuesRead(reads, after, withOwn).entries()) {
    const old = was[index]![1];
    if (jsonEqual(old, value)) continue;
    const keys = isObject(value) ? Object.keys({ ...asObject(old), ...value }) : [];
    const key = keys.find((key) => !jsonEqual(getKey(old, key), getKey(value, key)));
    return ["status", ...path, ...key ? [key] : []].join(".");
  }
  return undefined;
}

/** What applying `rendered` makes of `live`, of which the runtime wrote the fields in `owned`. */
export function statusAfter(live: Json | undefined, owned: JsonObject, rendered: JsonObject): JsonObject {
  const written = asList(rendered.conditions);
  const types = new Set([...OWN_CONDITIONS, ...written.map((condition) => getKey(condition, "type"))]);
  const others = asList(getKey(live, "conditions")).filter((condition) => !types.has(getKey(condition, "type")));
  return { ...overlay(asObject(live), owned, rendered), conditions: [...written, ...others] };
}

function overlay(live: JsonObject, owned: Json | undefined, rendered: JsonObject): JsonObject {
  const kept = entriesOf(live).filter(([key]) => getKey(owned, key) === undefined);
  const written = entriesOf(rendered).map(([key, value]) =>
    [key, isObject(value) ? overlay(asObject(getKey(live, key)), getKey(owned, key), value) : value] as const
  );
  return Object.fromEntries([...kept, ...written]);
}
