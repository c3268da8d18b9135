// Tells a child that its CR gave up from one that an edit of the Katalog lost. Only the first may take its data along.
import { shortHash } from "../common/hash.ts";
import { canonicalJson } from "../common/json.ts";
import { toJson } from "../katalog/source.ts";
import { guardReads, type Path, readsOf } from "../plan/expression.ts";
import type { Plan } from "../plan/plan.ts";
import type { Rendering } from "../plan/render.ts";
import type { Slot } from "../plan/slots.ts";
import type { Owned } from "./owned.ts";
import type { Pass } from "./pass.ts";
import type { Declarations } from "./retention.ts";
import { mayHoldData } from "./safety.ts";
import { idOf } from "./state.ts";

const hashes = new WeakMap<Plan["entry"], string>();

/** With its CRD, whose defaults can change a condition too. */
function hashOf({ entry }: Plan): string {
  if (!hashes.has(entry)) hashes.set(entry, digest(canonicalJson([toJson(entry.node), entry.crd ?? null])));
  return hashes.get(entry)!;
}

function digest(text: string): string {
  return shortHash(text).slice(0, 12);
}

/** A variable's own reads are among `reads` too. */
function isUpToTheCr(reads: readonly Path[]): boolean {
  return reads.length > 0 && reads.every(([root = ""]) => !["", "children", "cross", "hook", "status"].includes(root));
}

/** Identifies a loop's element, whatever its child is named. */
function elementOf({ plan, bindings, target }: Slot): string | undefined {
  if (!isUpToTheCr(readsOf(plan.forEach?.over, plan.toNamespaces))) return undefined;
  return digest(
    canonicalJson([plan.field, bindings?.item ?? null, plan.toNamespaces && target?.name.namespace || null]),
  );
}

export function askedFor(
  pass: Pass,
  rendering: Rendering,
  { slots }: Declarations,
  children: readonly Owned[],
): Set<Owned> {
  const { cr, state, context: { plan } } = pass;
  if (state.entry !== hashOf(plan)) return new Set();
  const elements = new Set([...rendering.slots.values()].flat().map(elementOf));
  return new Set(children.filter(({ key, groupKind, live }) => {
    const element = state.elements[idOf(cr, groupKind, live.metadata)];
    return slots.get(key)?.every(({ plan }) => isUpToTheCr(guardReads(plan.guard))) ??
      (!!element && !elements.has(element));
  }));
}

/** For after a prune, by when whatever a new Katalog lost has been labelled as left over. */
export function noteElements(pass: Pass, { children }: Rendering, undeclared: readonly Owned[]): void {
  const { cr, state, context: { plan } } = pass;
  const optional = children.filter((child) =>
    mayHoldData(child) && child.slots.some((slot) => elementOf(slot) || isUpToTheCr(guardReads(slot.plan.guard)))
  );
  const waiting = state.entry && state.entry === hashOf(plan) ? undeclared.filter(mayHoldData) : [];
  const elements = [
    ...waiting.map(({ groupKind, live }) => idOf(cr, groupKind, live.metadata)).map((id) => [id, state.elements[id]]),
    ...optional.map(({ groupKind, name, slots }) => [idOf(cr, groupKind, name), elementOf(slots[0]!)]),
  ];
  pass.stage({
    entry: elements.length > 0 ? hashOf(plan) : undefined,
    elements: Object.fromEntries(elements.filter(([, element]) => element)),
  });
}
