// The annotation by which a workload rolls when a child in its `restartOn` changes.
import { shortHash } from "../common/hash.ts";
import { asObject, asText, canonicalJson, getPath } from "../common/json.ts";
import type { LinkedChild } from "../compile/child-graph.ts";
import type { KubeObject } from "../kube/objects.ts";
import { CONFIG_MAP } from "../metadata/marks.ts";
import { previousKeysOf, RESTART_PATH, rotationsOf } from "../metadata/rotation.ts";
import type { Candidate, Target } from "./candidates.ts";
import { referencesIn, refersToObject } from "./references.ts";

export interface Restart {
  /** The annotation's value. */
  readonly mark: string;
  /** The keys of the children that it stands for. */
  readonly keys: readonly string[];
  /** Those that don't exist yet. A workload that was written before them would roll again as they came. */
  readonly missing: readonly string[];
}

/** The children of a declaration, without those that are skipped. Undefined while one can't be named. */
export type TargetsOf = (declaration: LinkedChild) => readonly Target[] | undefined;

const NOT_THERE = "none";
const DIGITS = 16;
const digests = new WeakMap<KubeObject, string>();

export function targetsAmong(
  candidates: ReadonlyMap<LinkedChild, readonly Candidate[]>,
  skips: ReadonlyMap<Candidate, unknown>,
): TargetsOf {
  return (declaration) => {
    const wanted = candidates.get(declaration)?.filter((candidate) => !skips.has(candidate)) ?? [];
    return wanted.every(({ target }) => target) ? wanted.map(({ target }) => target!) : undefined;
  };
}

export function restartOf(
  watched: readonly LinkedChild[],
  { name: { namespace }, live }: Target,
  manifest: KubeObject,
  targetsOf: TargetsOf,
): Restart {
  const present = new URLSearchParams(asText(getPath(live, RESTART_PATH)));
  const mark = new URLSearchParams();
  const keys: string[] = [];
  const missing: string[] = [];
  for (const [id, declarations] of Map.groupBy(watched, ({ id }) => id!)) {
    const found = declarations.map(targetsOf);
    const targets = namedIn(manifest, [...new Map(found.flatMap((all) => all ?? []).map((t) => [t.key, t])).values()]);
    keys.push(...targets.map(({ key }) => key));
    const absent = [
      ...declarations.filter((_, index) => !found[index]).map(({ field }) => field),
      ...targets.filter(({ live }) => !live).map(({ key }) => key),
    ];
    missing.push(...absent);
    const digest = absent.length > 0
      ? present.get(id) ?? NOT_THERE
      : shortHash(targets.map((target) => keyed(target, namespace)).sort().join()).slice(0, DIGITS);
    mark.set(id, digest);
  }
  mark.sort();
  return { mark: mark.toString(), keys, missing };
}

function namedIn(manifest: KubeObject, targets: Target[]): Target[] {
  if (targets.length < 2) return targets;
  const references = Map.groupBy(referencesIn(manifest), ({ name }) => name);
  const named = targets.filter(({ kind, name }) =>
    references.get(name.name)?.some((reference) => refersToObject(reference, kind.resource, name))
  );
  return named.length > 0 ? named : targets;
}

/** Those who may read a workload may as a rule read the ConfigMaps beside it, but not the uid of a Secret. */
function keyed({ groupKind, name, live }: Target, home: string | undefined): string {
  const isPublic = groupKind === CONFIG_MAP && name.namespace === home;
  if (!digests.has(live!)) digests.set(live!, digestOf(live!));
  return `${isPublic ? "" : live!.metadata.uid} ${digests.get(live!)}`;
}

function digestOf(live: KubeObject): string {
  const { apiVersion: _, metadata: __, status: ___, ...content } = live;
  const data = { ...asObject(content.data) };
  for (const key of previousKeysOf(live)) delete data[key];
  return shortHash(canonicalJson([content.data ? { ...content, data } : content, rotationsOf(live)]));
}
