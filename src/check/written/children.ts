// Checks what is written out in an entry's children against what the API server takes.
import { getPath, type JsonObject, withPath } from "../../common/json.ts";
import { type ChildDeclaration, declaredKind, literalGroupKind } from "../../compile/child-declaration.ts";
import type { Revision } from "../../compile/revision.ts";
import { recover, RenderError } from "../../expression/errors.ts";
import { isUnguarded, type MapValue, partOf, type Path, type Value } from "../../expression/expression.ts";
import type { Diagnostics } from "../../katalog/diagnostics.ts";
import type { KindQuery } from "../../kube/builtin-kinds.ts";
import type { KindInfo } from "../../kube/openapi.ts";
import { NAMESPACE } from "../../metadata/marks.ts";
import { nameProblem } from "../../metadata/names.ts";
import { HOLE, isConditional, mayBeEqual, mayPass, skeletonOf } from "./draft.ts";
import { faultsOf } from "./faults.ts";
import { locateFault, partsOf } from "./locate.ts";
import { DEFAULT_SIBLINGS, draftManifest, type Sketch } from "./manifest.ts";
import { show } from "./part.ts";
import { type Finding, reportAll } from "./report.ts";

/** Each costs a pass over its child. */
const MOST_CONDITIONAL_PARTS = 50;

export interface Kinds {
  find(query: KindQuery): KindInfo | undefined;
  /** The fields that admission may change in an object of the kind. Undefined if the Katalog can't tell. */
  mutatedIn(kind: KindInfo): readonly Path[] | undefined;
}

export function checkChildren({ entry, children, onDelete }: Revision, kinds: Kinds, diagnostics: Diagnostics): void {
  const byKind = Map.groupBy(children, (child) => declaredKind(child)?.kind);
  const mayHave = (kind: string) => !!entry.hooks || byKind.has(kind) || byKind.has(undefined);
  for (const child of [...children, ...onDelete.jobs]) {
    reportAll(nameFindings(child), isAlways(child), diagnostics);
    const query = declaredKind(child);
    const ofKind = query ? [...byKind.get(query.kind) ?? [], ...byKind.get(undefined) ?? []] : children;
    const twins = child.block === "onDelete" ? [] : ofKind.filter((other) => mayBeSameObject(child, other));
    const isPair = twins.length === 1 && isSameObject(child, twins[0]!);
    if (isPair && child.block === "onCreate") continue;
    const declarations = isPair ? [twins[0]!, child] : [child];
    const hasTwin = !isPair && twins.length > 0;
    const [field, ...siblingKinds] = DEFAULT_SIBLINGS[child.shorthand?.kind ?? ""] ?? [];
    const sketch: Sketch = {
      declarations,
      kind: query && kinds.find(query),
      isPartial: hasTwin || declarations.some(({ options }) => options.adopt),
      isAlone: !!field && declarations.every(({ body }) => !partOf(body, [field])) && !siblingKinds.some(mayHave),
      reported: diagnostics.failed && !child.patch ? child.shorthand?.required ?? [] : [],
    };
    // The later block may replace any value of the earlier one.
    checkObject(sketch, isAlways(child) && !(hasTwin && child.block === "onCreate"), kinds, diagnostics);
  }
}

function isAlways({ guard, forEach, optional, toNamespaces }: ChildDeclaration): boolean {
  return isUnguarded(guard) && !forEach && !optional && toNamespaces?.kind !== "template";
}

function checkObject(sketch: Sketch, stallsAll: boolean, kinds: Kinds, diagnostics: Diagnostics): void {
  const { declarations, kind } = sketch;
  const child = declarations.at(-1)!;
  const mutated = kind?.schema ? kinds.mutatedIn(kind) : [];
  const written = declarations.toReversed().flatMap(({ body, patch }) => [...partsOf(patch), ...partsOf(body)]);

  function findingsWith(present: readonly MapValue[]): Finding[] {
    return recover(
      () => {
        return faultsOf((mutated ?? []).reduce(hide, draftManifest(sketch, present)), kind).map((fault) => ({
          ...fault,
          place: () => locateFault(fault, written, child),
          // Another operator's webhook may mend what its schema refuses.
          isDoubtful: !mutated && fault.path[0] !== "metadata",
        }));
      },
      RenderError,
      // A hook that is given in code may return the sibling.
      (
        { place, problem },
      ) => [{ place: () => place, problem: `can't be rendered. ${problem}`, isDoubtful: sketch.isAlone }],
    );
  }
  reportAll(findingsWith([]), stallsAll, diagnostics);
  const conditional = declarations.flatMap(({ body, patch }) => [body, patch]).flatMap((one) => [...chainsOf(one)]);
  for (const present of conditional.slice(0, MOST_CONDITIONAL_PARTS)) {
    reportAll(findingsWith(present), false, diagnostics);
  }
}

/** Puts a hole at `path`, or where it leaves the draft. */
function hide(draft: JsonObject, path: Path): JsonObject {
  const end = path.findIndex((_, at) => getPath(draft, path.slice(0, at + 1)) === undefined);
  return withPath(draft, end < 0 ? path : path.slice(0, end + 1), HOLE);
}

/** Each map with `$when` or `$forEach`, after those that it is in. Only these are sure to be there together. */
function* chainsOf(value: Value | undefined, outer: readonly MapValue[] = []): Generator<readonly MapValue[]> {
  if (value?.kind === "list") { for (const item of value.items) yield* chainsOf(item, outer); }
  if (value?.kind !== "map") return;
  const chain = isConditional(value) ? [...outer, value] : outer;
  if (chain !== outer) yield chain;
  for (const entry of value.entries) yield* chainsOf(entry.value, chain);
}

/** A name that is all written out has been checked in compiling. */
function nameFindings(child: ChildDeclaration): Finding[] {
  const copies = child.toNamespaces?.kind === "list" ? child.toNamespaces.items : [];
  return [child.name, child.namespace, child.source?.namespace, ...copies].flatMap((value) => {
    const kind = value === child.name ? literalGroupKind(child) : NAMESPACE;
    if (value?.kind !== "template" || !kind) return [];
    const name = skeletonOf(value);
    if (mayPass(name, (text) => !nameProblem(text, kind))) return [];
    const problem = `is ${show(name)}, which can never be a valid ${kind.split("/")[1]} name: ${nameProblem("", kind)}`;
    return [{ place: () => value, problem }];
  });
}

function sourceOf(value: Value | undefined): string | undefined {
  return value?.kind === "template" ? value.node.text : value?.kind === "literal" ? value.text : value && HOLE;
}

function nameOf({ name, shorthand }: ChildDeclaration): string {
  return sourceOf(name) ?? `{{ .metadata.name }}${shorthand?.suffix ?? ""}`;
}

/** The two blocks are merged where they render one object. */
function mayBeSameObject(a: ChildDeclaration, b: ChildDeclaration): boolean {
  if (a.block === b.block) return false;
  const [one, other] = [a, b].map((child) => /^(.*?)(\{\{.*\}\})?([^{}]*)$/s.exec(nameOf(child)) ?? ["", "", HOLE, ""]);
  const isLooped = a.forEach || b.forEach;
  // The same actions give the same text, so only what is around them can differ.
  const middle = one![2] === other![2] && !isLooped && !/\{\{-|-\}\}/.test(one![2] ?? "") ? "" : HOLE;
  const [first, second] = [one!, other!].map(([, head, actions, tail]) => `${head}${actions ? middle : ""}${tail}`);
  return mayBeEqual(first!, second!);
}

function isSameObject(a: ChildDeclaration, b: ChildDeclaration): boolean {
  return [a, b].every((child) => isAlways(child) && !child.toNamespaces) && nameOf(a) === nameOf(b) &&
    [(child: ChildDeclaration) => sourceOf(child.namespace), literalGroupKind].every((read) => read(a) === read(b));
}
