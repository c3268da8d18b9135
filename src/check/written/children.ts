// Checks what is written out in an entry's children against what the API server takes.
import { getPath, type JsonObject, withPath } from "../../common/json.ts";
import { declaredKind } from "../../compile/child-declaration.ts";
import type { LinkedChild } from "../../compile/child-graph.ts";
import { everyChild } from "../../compile/operations/operation.ts";
import type { Revision } from "../../compile/revision.ts";
import { recover, RenderError } from "../../expression/errors.ts";
import { isUnguarded, type MapValue, partOf, type Path, type Value } from "../../expression/expression.ts";
import type { Diagnostics } from "../../katalog/diagnostics.ts";
import type { KindQuery } from "../../kube/builtin-kinds.ts";
import type { KindInfo } from "../../kube/openapi.ts";
import { HOLE, isConditional } from "./draft.ts";
import { faultsOf } from "./faults.ts";
import { identityOf, mayShareName, nameFindings } from "./identity.ts";
import { locateFault, partsOf } from "./locate.ts";
import { DEFAULT_SIBLINGS, draftManifest, type Sketch } from "./manifest.ts";
import { type Finding, reportAll } from "./report.ts";

/** Each costs a pass over its child. */
const MOST_CONDITIONAL_PARTS = 50;

export interface Kinds {
  find(query: KindQuery): KindInfo | undefined;
  /** The fields that admission may change in an object of the kind. Undefined if the Katalog can't tell. */
  mutatedIn(kind: KindInfo): readonly Path[] | undefined;
}

export function checkChildren(revision: Revision, kinds: Kinds, diagnostics: Diagnostics): void {
  const { entry, children } = revision;
  const byKind = Map.groupBy(children, (child) => declaredKind(child)?.kind);
  const mayHave = (kind: string) => !!entry.hooks || byKind.has(kind) || byKind.has(undefined);
  const always = childrenOfEveryCr(revision);
  checkPlaces(revision, always, kinds, diagnostics);
  for (const child of everyChild(revision)) {
    const query = declaredKind(child);
    const ofKind = query ? [byKind.get(query.kind) ?? [], byKind.get(undefined) ?? []] : [children];
    // The two blocks are merged where they render one object.
    const isTwin = (other: LinkedChild) => other.block !== child.block && mayShareName(child, other);
    const twins = !children.includes(child) ? [] : ofKind.flatMap((others) => others.filter(isTwin));
    const identity = identityOf(child);
    const isPair = twins.length === 1 && !!identity && identity === identityOf(twins[0]!) &&
      always.has(child) && always.has(twins[0]!);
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
    checkObject(sketch, always.has(child) && !(hasTwin && child.block === "onCreate"), kinds, diagnostics);
  }
}

/** A child that reads a conditional one may be skipped along with it. */
function childrenOfEveryCr(revision: Revision): ReadonlySet<LinkedChild> {
  const always = new Set<LinkedChild>();
  for (const child of everyChild({ ...revision, children: revision.order })) {
    const { guard, forEach, optional, toNamespaces, inputs } = child;
    const isAlways = isUnguarded(guard) && !forEach && !optional && toNamespaces?.kind !== "template";
    if (isAlways && inputs.every((input) => always.has(input))) always.add(child);
  }
  return always;
}

/** Each child needs a name and a namespace, and no other in its block may have both. */
function checkPlaces(
  revision: Revision,
  always: ReadonlySet<LinkedChild>,
  kinds: Kinds,
  diagnostics: Diagnostics,
): void {
  const isClusterScoped = kinds.find(revision.entry.apiTypes)?.resource.namespaced === false;
  const taken = new Map<string, LinkedChild>();
  for (const child of everyChild(revision)) {
    const findings = nameFindings(child);
    const query = declaredKind(child);
    if (isClusterScoped && query && kinds.find(query)?.resource.namespaced && !child.namespace && !child.toNamespaces) {
      findings.push({ place: () => child, problem: 'needs a "namespace", since a cluster-scoped CR has none' });
    }
    const identity = always.has(child) && child.block !== "operation" && identityOf(child);
    const first = identity && taken.get(child.block + identity);
    if (identity && !first) taken.set(child.block + identity, child);
    if (first) {
      findings.push({
        place: () => child,
        problem: `is the same object as ${first.field}`,
        hint: "Rename one of them",
      });
    }
    reportAll(findings, always.has(child), diagnostics);
  }
}

function checkObject(sketch: Sketch, stallsAll: boolean, kinds: Kinds, diagnostics: Diagnostics): void {
  const { declarations, kind } = sketch;
  const child = declarations.at(-1)!;
  const mutated = kind?.schema ? kinds.mutatedIn(kind) : [];
  const written = declarations.toReversed().flatMap(({ body, patch }) => [...partsOf(patch), ...partsOf(body)]);

  function findingsWith(present: readonly MapValue[]): Finding[] {
    const draft = recover(() => draftManifest(sketch, present), RenderError, (error) => error);
    if (draft instanceof RenderError) {
      // A hook that is given in code may return the sibling.
      return [{ place: () => draft.place, problem: `can't be rendered. ${draft.problem}`, isDoubtful: sketch.isAlone }];
    }
    return faultsOf((mutated ?? []).reduce(hide, draft), kind).map((fault) => ({
      ...fault,
      place: () => locateFault(fault, written, child),
      // Another operator's webhook may mend what its schema refuses.
      isDoubtful: !mutated && fault.path[0] !== "metadata",
    }));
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
