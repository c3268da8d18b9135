// Divides CRs into waves, and says whether they need approval. `ork plan` shows what the runtime does with these.
import { matchesLabels } from "../compile/selection.ts";
import type { RolloutSettings, Wave } from "../katalog/katalog.ts";
import type { Progress } from "../metadata/rollout.ts";
import type { Forecast } from "../reconcile/forecast.ts";

/** A revision may take children from this many CRs without approval. */
export const MOST_UNAPPROVED = 5;
const MOST_LISTED = 100;

/** A CR whose children would change, and that hasn't been moved yet. */
export interface Candidate {
  /** `namespace/name` */
  readonly key: string;
  readonly labels: Readonly<Record<string, string>> | undefined;
  /** `hurt` was Ready until an earlier rollout reached it. */
  readonly health: "hurt" | "ready" | "broken";
  readonly forecast: Forecast;
}

/** How far a rollout has come. */
export interface Position {
  /** How many of the declared waves have been begun. */
  readonly wave: number;
  readonly moved: number;
  /** Whether a CR that was Ready has been Ready on the new revision. */
  readonly isProven: boolean;
}

const ORDER = ["hurt", "ready", "broken"];

/** `wave` is the position's after it. */
export function nextWave<C extends Candidate>(
  waves: readonly Wave[],
  candidates: readonly C[],
  position: Position,
): { members: C[]; wave: number } {
  const ordered = candidates.toSorted((a, b) =>
    ORDER.indexOf(a.health) - ORDER.indexOf(b.health) || (a.key < b.key ? -1 : 1)
  );
  const hurt = ordered.filter(({ health }) => health === "hurt");
  for (let index = position.wave;; index++) {
    const wave = waves[index];
    // A selector may leave out the hurt CRs, so they go before it.
    if (wave && "selector" in wave && hurt.length > 0) {
      return { members: position.isProven ? hurt : hurt.slice(0, 1), wave: index };
    }
    const members = membersOf(wave, ordered, position.moved);
    if (wave && members.length === 0) continue;
    // Otherwise a selector that matches nothing, or a first CR that is deleted, would leave a large wave untried.
    const needsTrial = index > 0 && !position.isProven && members.length > 1 && members[0]!.health !== "broken";
    return needsTrial ? { members: members.slice(0, 1), wave: index } : { members, wave: index + 1 };
  }
}

/** A count or a percentage is of all the CRs reached so far, and each such wave takes one at least. */
function membersOf<C extends Candidate>(wave: Wave | undefined, ordered: C[], moved: number): C[] {
  if (!wave) return ordered;
  if ("selector" in wave) {
    const matches = matchesLabels(wave.selector);
    return ordered.filter(({ labels }) => matches(labels));
  }
  const goal = "count" in wave ? wave.count : Math.ceil((moved + ordered.length) * wave.percent / 100);
  return ordered.slice(0, Math.max(goal - moved, 1));
}

/** The waves that are still to come, if every CR stays healthy. */
export function remainingWaves<C extends Candidate>(
  waves: readonly Wave[],
  candidates: readonly C[],
  from: Position = { wave: 0, moved: 0, isProven: false },
): C[][] {
  const all: C[][] = [];
  for (let [left, position] = [candidates, from]; left.length > 0;) {
    const { members, wave } = nextWave(waves, left, position);
    const taken = new Set(members);
    const isProven = position.isProven || members.some(({ health }) => health !== "broken");
    all.push(members);
    left = left.filter((candidate) => !taken.has(candidate));
    position = { wave, moved: position.moved + members.length, isProven };
  }
  return all;
}

/** The children that a CR would lose, and whose kinds nobody has allowed. */
export function unapprovedOf(
  { forecast }: Candidate,
  allowed: RolloutSettings["allowDeleting"],
): Forecast["deletions"] {
  return forecast.deletions.filter(({ kind }) => !allowed.some((other) => other.toLowerCase() === kind.toLowerCase()));
}

/** What would go, if that needs approval. `before` CRs have lost children in this rollout already. */
export function needingApproval(
  candidates: readonly Candidate[],
  allowed: RolloutSettings["allowDeleting"],
  before = 0,
): Progress["deletions"] {
  const losing = candidates.filter((candidate) => unapprovedOf(candidate, allowed).length > 0);
  // What a changed hook, say, takes from the CRs that it was tried on, it probably takes from the rest.
  const untried = losing.some(({ forecast }) => forecast.trial === "done")
    ? candidates.filter((candidate) => candidate.forecast.trial === "due" && !unapprovedOf(candidate, allowed).length)
    : [];
  const crs = losing.length + untried.length;
  if (crs === 0 || before + crs <= MOST_UNAPPROVED) return undefined;
  const children = losing.toSorted((a, b) => a.key < b.key ? -1 : 1)
    .flatMap((candidate) => unapprovedOf(candidate, allowed).map((child) => ({ cr: candidate.key, ...child })));
  const kinds = [...Map.groupBy(children, ({ kind }) => kind)].map(([kind, { length }]) => [kind, length]);
  return {
    crs,
    kinds: Object.fromEntries(kinds),
    children: children.slice(0, MOST_LISTED),
    isEstimate: untried.length > 0 || undefined,
  };
}
