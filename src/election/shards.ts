// Divides entries into groups, and groups among replicas. Every replica works this out alone and gets the same answer.
import type { Entry } from "../katalog/katalog.ts";

interface Group {
  /** The names of its entries. */
  readonly entries: readonly string[];
  /** Sorted. By kind alone, since an entry may leave its API group to discovery. */
  readonly kinds: readonly string[];
}

export function kindOf({ apiTypes: { kind, plural } }: Entry): string {
  return kind ?? plural ?? "";
}

/** Each is a kind, or the plural of an entry that gives no kind. A false match only keeps two entries on one replica. */
export function mayBeOneKind(a: string, b: string): boolean {
  const isPluralOf = (plural: string, kind: string) =>
    plural === plural.toLowerCase() && plural.startsWith(kind.toLowerCase().slice(0, -1));
  return a.toLowerCase() === b.toLowerCase() || isPluralOf(a, b) || isPluralOf(b, a);
}

/** Entries that are joined by `dependsOn` or by kind must run in one process. */
export function groupsOf(entries: readonly Entry[]): Group[] {
  const dependsOn = (a: Entry, b: Entry) => a.dependsOn.some(({ name }) => name === b.name);
  const areJoined = (a: Entry, b: Entry) =>
    dependsOn(a, b) || dependsOn(b, a) || mayBeOneKind(kindOf(a), kindOf(b)) ||
    (a.apiTypes.plural !== undefined && a.apiTypes.plural === b.apiTypes.plural);
  let groups: Entry[][] = [];
  for (const entry of entries) {
    const joined = groups.filter((group) => group.some((other) => areJoined(entry, other)));
    groups = [...groups.filter((group) => !joined.includes(group)), [...joined.flat(), entry]];
  }
  return groups.map((group) => ({
    entries: group.map(({ name }) => name),
    kinds: [...new Set(group.map(kindOf))].sort(),
  }));
}

/**
 * Who should hold each Lease: as even a spread as there is, with as few moves as it takes.
 * `members` has the Leases that each live replica can serve, and `holders` who holds each now.
 */
export function assign(
  members: ReadonlyMap<string, readonly string[]>,
  holders: ReadonlyMap<string, string>,
): Map<string, string> {
  const leases = [...new Set([...members.values()].flat())].sort();
  const assigned = new Map([...holders].filter(([lease, holder]) => members.get(holder)?.includes(lease)));
  const loadOf = (member: string) => [...assigned.values()].filter((holder) => holder === member).length;
  function idlestFor(lease: string): string {
    const able = [...members.keys()].filter((member) => members.get(member)!.includes(lease)).sort();
    return able.reduce((best, member) => loadOf(member) < loadOf(best) ? member : best);
  }
  for (const lease of leases) if (!assigned.has(lease)) assigned.set(lease, idlestFor(lease));
  const gainOf = (lease: string) => loadOf(assigned.get(lease)!) - loadOf(idlestFor(lease));
  for (;;) {
    const [lease] = leases.filter((lease) => gainOf(lease) > 1).sort((a, b) => gainOf(b) - gainOf(a));
    if (!lease) return assigned;
    assigned.set(lease, idlestFor(lease));
  }
}
