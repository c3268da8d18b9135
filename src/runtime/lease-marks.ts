// The Leases' names and annotations. Replicas of different releases read each other's, so these must not change.
import { shortHash } from "../common/hash.ts";
import { DEFAULT_INSTANCE, KEY_PREFIX } from "../plan/marks.ts";
import { fitLabel } from "../plan/names.ts";
import { mayBeOneKind } from "./shards.ts";

/** On every Lease: the Katalog and instance that it belongs to. */
export const ELECTION = `${KEY_PREFIX}election`;
/** On a replica's own Lease: the Leases that it can serve. */
export const SERVES = `${KEY_PREFIX}serves`;
/** On a Lease that guards writes: what it covers. */
const KINDS = `${KEY_PREFIX}kinds`;
const NAMESPACES = `${KEY_PREFIX}namespaces`;
export const ALL = "*";

type Annotations = Readonly<Record<string, string>>;

export interface ElectionScope {
  katalog: string;
  instance: string;
  /** Every namespace, if undefined. */
  namespaces?: readonly string[];
}

export function electionId({ katalog, instance }: ElectionScope): string {
  return `${katalog}/${instance}`;
}

function namespacesOf({ namespaces = [ALL] }: ElectionScope): string {
  return [...new Set(namespaces)].sort().join();
}

/** The hash keeps the Katalog `a-b` apart from the instance `b` of the Katalog `a`. */
export function leaderLease(scope: ElectionScope): string {
  const { katalog, instance, namespaces } = scope;
  const words: string[] = katalog.toLowerCase().match(/[a-z0-9]+/g) ?? [];
  const isPlain = instance === DEFAULT_INSTANCE && !namespaces && words.join("-") === katalog;
  if (instance !== DEFAULT_INSTANCE) words.push(instance);
  if (!isPlain) words.push(shortHash(`${electionId(scope)}/${namespacesOf(scope)}`).slice(0, 8));
  return fitLabel(["orkestra", ...words].join("-"));
}

export function groupLease(scope: ElectionScope, kinds: readonly string[]): string {
  return `${leaderLease(scope)}.${fitLabel(kinds.join("-").toLowerCase())}`;
}

export function memberLease(scope: ElectionScope, identity: string): string {
  return `${leaderLease(scope)}.member-${shortHash(identity).slice(0, 12)}`;
}

export function claimOf(scope: ElectionScope, kinds: readonly string[]): Annotations {
  return { [ELECTION]: electionId(scope), [KINDS]: kinds.join(), [NAMESPACES]: namespacesOf(scope) };
}

/** Whether the holders of two Leases of one election could write for the same object. */
export function claimsOverlap(a: Annotations, b: Annotations): boolean {
  const meet = (key: string, areSame: (x: string, y: string) => boolean) =>
    !!a[key]?.split(",").some((x) => b[key]?.split(",").some((y) => x === ALL || y === ALL || areSame(x, y)));
  return meet(KINDS, mayBeOneKind) && meet(NAMESPACES, (x, y) => x === y);
}
