// Tells a child that its CR gave up from one that an edit of the Katalog lost. Only the first may take its data along.
import { shortHash } from "../../common/hash.ts";
import { canonicalJson } from "../../common/json.ts";
import type { Revision } from "../../compile/revision.ts";
import { guardReads, type Path, readsOf } from "../../expression/expression.ts";
import { toJson } from "../../katalog/source.ts";
import { idOf, type State } from "../../metadata/state.ts";
import type { Candidate } from "../../render/candidates.ts";
import type { Rendering } from "../../render/render.ts";
import type { Owned } from "../change.ts";
import type { Parent } from "./facts.ts";
import type { Declarations } from "./retention.ts";
import { mayHoldData } from "./safety.ts";

const hashes = new WeakMap<Revision["entry"], string>();

/** With its CRD, whose defaults can change a condition too. */
export function hashOfEntry({ entry }: Revision): string {
  if (!hashes.has(entry)) hashes.set(entry, digest(canonicalJson([toJson(entry.node), entry.crd ?? null])));
  return hashes.get(entry)!;
}

function digest(text: string): string {
  return shortHash(text).slice(0, 12);
}

/** A variable's own reads are among `reads` too. */
function isUpToTheCr(reads: readonly Path[]): boolean {
  return reads.length > 0 &&
    reads.every(([root = ""]) => !["", "children", "cross", "external", "hook", "status"].includes(root));
}

/** Identifies a loop's element, whatever its child is named. */
function elementOf({ declaration, bindings, target }: Candidate): string | undefined {
  if (!isUpToTheCr(readsOf(declaration.forEach?.over, declaration.toNamespaces))) return undefined;
  return digest(
    canonicalJson([
      declaration.field,
      bindings?.item ?? null,
      declaration.toNamespaces && target?.name.namespace || null,
    ]),
  );
}

export function askedFor(
  parent: Parent,
  rendering: Rendering,
  { candidates }: Declarations,
  children: readonly Owned[],
): Set<Owned> {
  const { cr, state, revision } = parent;
  if (state.entry !== hashOfEntry(revision)) return new Set();
  const elements = new Set([...rendering.candidates.values()].flat().map(elementOf));
  return new Set(children.filter(({ key, groupKind, live }) => {
    const element = state.elements[idOf(cr, groupKind, live.metadata)];
    return candidates.get(key)?.every(({ declaration }) => isUpToTheCr(guardReads(declaration.guard))) ??
      (!!element && !elements.has(element));
  }));
}

/** For the state after a prune, by when whatever a new Katalog lost has been labelled as left over. */
export function elementsToRemember(
  parent: Parent,
  { children }: Rendering,
  undeclared: readonly Owned[],
): Partial<State> {
  const { cr, state, revision } = parent;
  const optional = children.filter((child) =>
    mayHoldData(child) &&
    child.candidates.some((candidate) => elementOf(candidate) || isUpToTheCr(guardReads(candidate.declaration.guard)))
  );
  const waiting = state.entry && state.entry === hashOfEntry(revision) ? undeclared.filter(mayHoldData) : [];
  const elements = [
    ...waiting.map(({ groupKind, live }) => idOf(cr, groupKind, live.metadata)).map((id) => [id, state.elements[id]]),
    ...optional.map(({ groupKind, name, candidates }) => [idOf(cr, groupKind, name), elementOf(candidates[0]!)]),
  ];
  return {
    entry: elements.length > 0 ? hashOfEntry(revision) : undefined,
    elements: Object.fromEntries(elements.filter(([, element]) => element)),
  };
}
