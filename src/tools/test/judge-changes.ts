// Compares the changes that a case expects with those that `decide` made.
import { asObject } from "../../common/json.ts";
import { itemsAt, nodeAt, type SourceNode, toJson } from "../../katalog/source.ts";
import { type Change, isBlock, isRemoval } from "../../reconcile/change.ts";
import { diffOf, type Failure, matches, pairUp } from "./match.ts";
import type { Outcome } from "./outcome.ts";

/** By the key in `expect`: whether a change belongs in that list. */
type Lists = Readonly<Record<string, (change: Change) => boolean>>;

const isKept = (change: Change) => isRemoval(change) && change.is !== "prune" && !isHeld(change);
/** A child that has failed was written all the same. */
const isHeld = (change: Change) =>
  isBlock(change) ? change.blocker.reason !== "ChildFailed" : change.is === "keep" && !!change.until;

const OF_RECONCILE: Lists = {
  created: ({ is }) => is === "create",
  updated: ({ is }) => is === "update" || is === "rotate" || is === "repair ownership" || is === "grow claim",
  pruned: ({ is }) => is === "prune",
  held: isHeld,
  kept: isKept,
};
const OF_DELETION: Lists = { created: OF_RECONCILE.created!, deleted: OF_RECONCILE.pruned!, kept: isKept };

export function judgeChanges(expect: SourceNode | undefined, outcome: Outcome): Failure[] {
  return [
    ...judgeLists(expect, OF_RECONCILE, () => outcome.changes, ""),
    ...judgeLists(nodeAt(expect, "onDelete"), OF_DELETION, outcome.deletion, "When the CR is deleted, "),
  ];
}

function judgeLists(
  node: SourceNode | undefined,
  lists: Lists,
  changesOf: () => readonly Change[],
  lead: string,
): Failure[] {
  const given = Object.keys(lists).filter((list) => nodeAt(node, list));
  if (given.length === 0) return [];
  // A child that is written twice counts once, and one that is new isn't also updated.
  const changes = [...Map.groupBy(changesOf(), (change) => `${change.key} ${isBlock(change)}`).values()].map((
    [first],
  ) => first!);
  const listOf = (change: Change) => Object.keys(lists).find((list) => lists[list]!(change));
  const summary = changes.filter(listOf).map((change) => {
    const { kind, name, reason } = itemOf(change);
    return `${kind ?? "The declaration"} ${name} is ${listOf(change)}, because ${reason}`;
  });

  return given.flatMap((list) => {
    const expected = itemsAt(node, list).map((item) => asObject(toJson(item)));
    const found = changes.filter(lists[list]!).map(itemOf);
    const partners = pairUp(
      expected,
      found,
      ({ reason = "", ...identity }, item) => matches(identity, item) && item.reason.includes(`${reason}`),
    );
    if (expected.length === found.length && !partners.includes(undefined)) return [];
    const shown = [
      ...expected.filter((_, index) => partners[index] !== undefined),
      ...found.filter((_, index) => !partners.includes(index)),
    ];
    return {
      origin: nodeAt(node, list)!.origin,
      message: lead ? `${lead}other children are ${list}` : `Other children are ${list}`,
      hint: summary.join(". ") || "Nothing changes",
      diff: diffOf(expected, shown),
    };
  });
}

/** A declaration that can't be named yet has only its place in the Katalog. */
function itemOf(change: Change): { kind?: string; name: string; namespace?: string; reason: string } {
  const { reason } = change;
  const [kind, { name, namespace }] = isRemoval(change)
    ? [change.object.resource.kind, change.object.live.metadata]
    : [change.child?.kind.resource.kind, change.child?.name ?? { name: change.key, namespace: undefined }];
  return { kind, name, namespace, reason };
}
