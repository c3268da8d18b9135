// The Leases' names and annotations. Replicas of different releases read each other's, so these must not change.
import { shortHash } from "../common/hash.ts";
import { findBuiltinKinds } from "../kube/builtin-kinds.ts";
import { DEFAULT_INSTANCE, groupKindOf, KEY_PREFIX } from "../metadata/marks.ts";
import { fitLabel } from "../metadata/names.ts";
import type { Revision } from "../compile/revision.ts";
import { kindOf, mayBeOneKind } from "./shards.ts";

/** On every Lease: the Katalog and instance that it belongs to. */
export const ELECTION = `${KEY_PREFIX}election`;
/** On a replica's own Lease: the Leases that it can serve. */
export const SERVES = `${KEY_PREFIX}serves`;
/** On a Lease that guards writes: what it covers. */
const KINDS = `${KEY_PREFIX}kinds`;
const NAMESPACES = `${KEY_PREFIX}namespaces`;
/** On the same Leases: the kinds, as `group/Kind`, of which the Katalog manages every object in those namespaces. */
const MANAGES = `${KEY_PREFIX}manages`;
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

/** The annotation that other Katalogs' runtimes read. Entries with a selector or a namespace may share their kind. */
export function managedKindsOf(revisions: readonly Revision[]): Annotations {
  const whole = revisions.filter(({ manages, entry }) =>
    manages && !entry.namespace && !entry.labelSelector && !entry.fieldSelector
  );
  return { [MANAGES]: [...new Set(whole.flatMap(groupKindsOf))].sort().join() };
}

/** Empty if only discovery can tell the entry's group and kind. */
function groupKindsOf({ entry: { apiTypes } }: Revision): string[] {
  const { group, kind } = apiTypes;
  if (group !== undefined && kind !== undefined) return [groupKindOf({ group, kind })];
  const builtins = findBuiltinKinds(apiTypes);
  return builtins.length === 1 ? [groupKindOf(builtins[0]!.resource)] : [];
}

export function guardsWritesOf(instance: string, lease: Annotations): boolean {
  return KINDS in lease && !!lease[ELECTION]?.endsWith(`/${instance}`);
}

/** Whether the holder of a Lease of the same instance writes for some of a runtime's objects. */
export function coversSame(
  { scope, revisions, isElected }: { scope: ElectionScope; revisions: readonly Revision[]; isElected: boolean },
  lease: Annotations,
): boolean {
  return revisions.some((revision) => {
    const { entry, manages } = revision;
    const claim = claimOf(entry.namespace ? { ...scope, namespaces: [entry.namespace] } : scope, [kindOf(entry)]);
    if (!claimsOverlap(claim, lease)) return false;
    if (lease[ELECTION] === electionId(scope)) return true;
    if (!manages) return false;
    if (MANAGES in lease) return groupKindsOf(revision).some((kind) => lease[MANAGES]!.split(",").includes(kind));
    // Without `MANAGES` only kinds' names match, maybe in different groups. That stops only a runtime without an election.
    return !isElected && lease[KINDS] !== ALL;
  });
}

/** Whether the holders of two Leases could write for the same object. */
export function claimsOverlap(a: Annotations, b: Annotations): boolean {
  const meet = (key: string, areSame: (x: string, y: string) => boolean) =>
    !!a[key]?.split(",").some((x) => b[key]?.split(",").some((y) => x === ALL || y === ALL || areSame(x, y)));
  return meet(KINDS, mayBeOneKind) && meet(NAMESPACES, (x, y) => x === y);
}
