import { canonicalJson, jsonEqual } from "../../src/common/json.ts";
import type { KubeObject } from "../../src/kube/objects.ts";
import { succeeded, type Write } from "../bench/support/audit-log.ts";
import { contentOf, entryOf, expectedObjects, HOME, idOf, type Model, ONCE_KINDS } from "./model.ts";

/** CRs and children that are missing or differ. A Job may be gone, as long as the audit log shows that it existed. */
export function mismatches(
  model: Model,
  objects: readonly KubeObject[],
  writes: readonly Write[],
  edition?: number,
): string[] {
  const live = new Map(objects.map((object) => [idOf(object), contentOf(object)]));
  const jobs = writes.filter((write) => write.resource === "jobs" && succeeded(write));
  const ran = new Set(jobs.map(({ name }) => `Job ${HOME}/${name}`));
  return [...expectedObjects(model, edition)].flatMap(([id, expected]) => {
    const found = live.get(id);
    if (found === undefined) return ran.has(id) ? [] : [`${id} is missing`];
    return jsonEqual(found, expected) ? [] : [`${id} has ${canonicalJson(found)}, not ${canonicalJson(expected)}`];
  });
}

export function orphans(model: Model, objects: readonly KubeObject[], edition?: number): string[] {
  const expected = expectedObjects(model, edition);
  return objects.filter((object) => !object.metadata.deletionTimestamp && !expected.has(idOf(object)))
    .map((object) => `${idOf(object)} should not exist`);
}

export function stuck(objects: readonly KubeObject[]): string[] {
  return objects.filter(({ metadata }) => metadata.deletionTimestamp)
    .map((object) => `${idOf(object)} is held by ${object.metadata.finalizers?.join(", ")}`);
}

/** Tells a `once` child from another of the same name, and from itself with new contents. */
export function fingerprintOf(object: KubeObject): string {
  return `${object.metadata.uid} ${canonicalJson(object.data ?? null)}`;
}

/**
 * `sightings` has the fingerprints seen during the run, by id. They show what the audit log can't: contents, and a
 * write whose record died with the API server.
 */
export function madeTwice(writes: readonly Write[], sightings: ReadonlyMap<string, ReadonlySet<string>>): string[] {
  const made = new Map<string, number>();
  for (const { resource, namespace, name, code } of writes) {
    const kind = ONCE_KINDS.find(({ plural }) => plural === resource)?.kind;
    const id = `${kind} ${namespace}/${name}`;
    if (kind && code === 201 && entryOf(name)) made.set(id, (made.get(id) ?? 0) + 1);
  }
  for (const [id, { size }] of sightings) made.set(id, Math.max(made.get(id) ?? 0, size));
  return [...made].filter(([, times]) => times > 1).map(([id, times]) => `${id} was made ${times} times`);
}
