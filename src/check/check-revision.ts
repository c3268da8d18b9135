// Type-checks one entry: its templates against the CR's schema, and its children against their kinds'.
import { startsWith } from "../common/field-path.ts";
import type { JsonObject } from "../common/json.ts";
import { nearest, suggestion } from "../common/suggest.ts";
import { checkLiterals } from "../compile/check-literals.ts";
import { declaredKind } from "../compile/child-declaration.ts";
import { childKeys, type LinkedChild, suppliersOf } from "../compile/child-graph.ts";
import type { FindKind } from "../compile/known-kinds.ts";
import type { Revision } from "../compile/revision.ts";
import type { Conversion } from "../conversion/conversion.ts";
import { schemasOf } from "../conversion/schema.ts";
import { guardReads, isUnguarded, partOf, type Path } from "../expression/expression.ts";
import type { Diagnostics } from "../katalog/diagnostics.ts";
import type { Origin } from "../katalog/source.ts";
import { isBuiltinGroup } from "../kube/builtin-kinds.ts";
import { ANY, type FieldType, listOf, mapOf, STRING, typeAt } from "../kube/field-type.ts";
import { asResource, type KindInfo } from "../kube/openapi.ts";
import { existenceReads, identityOf } from "./child-existence.ts";
import type { CheckContext } from "./context.ts";
import { checkCalls, shapeOfAnswers } from "./external.ts";
import { fieldOf, isMistake } from "./fields.ts";
import { describeKind } from "./kinds.ts";
import { checkOperation, shapeOfOperations, type Siblings } from "./operations.ts";
import { withPodsShape } from "./pods.ts";
import { contextOfContents, withRotationShape } from "./rotation.ts";
import { checkScale } from "./scale.ts";
import { oneOf, type Shape, shapeOf, UNKNOWN, withMembers } from "./shape.ts";
import { checkSignalTypes } from "./signals.ts";
import { checkCondition, checkGuard, checkLoop, checkPath, checkValue } from "./values.ts";

export interface Schemas {
  readonly findKind: FindKind;
  /** The CR's type in a cluster, where that may differ from the one that the Katalog was written for. */
  readonly servedType?: FieldType;
}

function shapeOfCr(kind: KindInfo | undefined, crd: JsonObject | undefined): Shape {
  const type = asResource(kind?.type ?? ANY);
  const schema = kind && crd && schemasOf(crd).get(kind.resource.version);
  if (type.type !== "object" || !type.open) return { ...shapeOf(kind!.type, ""), schema };
  // The root may hold any key, but one that looks like a misspelling of these is reported.
  const fields = new Map([["spec", ANY], ["status", ANY], ...type.fields]);
  const shape = { ...shapeOf({ ...type, fields }, ""), schema };
  if (kind) return shape;
  // Until the schema is known, it may declare any field.
  return withMembers({ ...shape, leniency: "warning" }, { metadata: shapeOf(fields.get("metadata")!, ".metadata") });
}

export function checkRevision(revision: Revision, { findKind, servedType }: Schemas, diagnostics: Diagnostics): void {
  const kind = findKind(revision.entry.apiTypes);
  const root: Shape = kind && servedType
    ? { ...shapeOfCr({ ...kind, type: servedType }, undefined), leniency: "error-if-it-may-prune" }
    : shapeOfCr(kind, revision.entry.crd);
  const children = [...revision.children, ...revision.onDelete.jobs];
  const existence = children.flatMap((child) => existenceReads(child, revision.cross));
  const decidesExistence = (path: Path) => existence.some((read) => startsWith(read, path) || startsWith(path, read));
  const admitted = checkRules(revision, decidesExistence, { root, present: new Set(), diagnostics });
  const members = {
    children: shapeOfChildren(revision, findKind),
    cross: shapeOfCross(revision, findKind),
    external: shapeOfAnswers(revision.calls),
    hook: UNKNOWN,
    operations: shapeOfOperations(revision, root.type),
    vars: shapeOf(mapOf(ANY), ".vars"),
  };
  let context: CheckContext = { ...admitted, root: withMembers(admitted.root, members) };
  for (const { name, value } of revision.vars) {
    const shape = checkValue(value, ANY, { ...context, decidesExistence: decidesExistence(["vars", name]) });
    context = { ...context, root: withMember(context.root, ["vars", name], shape) };
  }
  for (const { as, name, namespace, matchLabels } of revision.cross) {
    const selecting = { ...context, decidesExistence: decidesExistence(["cross", as]) };
    for (const value of [name, namespace]) checkValue(value, STRING, selecting);
    checkValue(matchLabels, mapOf(STRING), selecting);
  }
  for (const child of [...children, ...revision.patches]) checkChild(child, findKind, context);
  checkCalls(revision.calls, context);
  checkGuard({ when: revision.deleteWhen, anyOf: [] }, { ...context, decidesExistence: true });
  const siblings: Siblings = {
    checkChild: (child, context) => checkChild(child, findKind, context),
    typeOf: (child) => typeOfChild(child, findKind),
    statusType: (path, origin) => statusType(path, origin, kind, diagnostics),
  };
  for (const operation of revision.operations) checkOperation(operation, revision, siblings, context);
  if (revision.operations[0]) statusType(["operations"], revision.operations[0].origin, kind, diagnostics);
  checkStatus(revision, kind, { ...context, lenient: true });
  checkSignalTypes(revision.signals, { ...context, lenient: true });
  checkScale(revision, { ...context, lenient: true });
}

/** A copy of `shape` that has `member` at `path`. */
function withMember(shape: Shape, [key, ...rest]: Path, member: Shape): Shape {
  if (key === undefined) return member;
  const found = fieldOf(shape, key, true);
  return withMembers(shape, { [key]: withMember(isMistake(found) ? UNKNOWN : found, rest, member) });
}

/** Checks the rules, and gives the context for templates: defaults and `deny` rules guarantee some optional fields. */
function checkRules(revision: Revision, decidesExistence: (path: Path) => boolean, outer: CheckContext): CheckContext {
  const { rules } = revision;
  const present = new Set<string>();
  let context = outer;
  for (const mutation of rules.mutations) {
    const { path, value } = mutation;
    if (!typeAt(context.root.type, path) && isMeantForTemplates(path, context.root.type, revision)) {
      const message = `The schema has no field ${path.join(".")}, so only templates see what this rule sets`;
      context.diagnostics.warning(value.origin, message);
      context = { ...context, root: withMember(context.root, path, UNKNOWN) };
    }
    const target = checkPath(path, context.root, value, context);
    const guarded = checkGuard(mutation.guard, { ...context, present, decidesExistence: decidesExistence(path) });
    checkValue(value, target.type, guarded);
    checkLiterals(value, target.type, context.diagnostics);
    if (isUnguarded(mutation.guard)) target.optional.forEach((name) => present.add(name));
  }
  for (const validation of rules.validations) {
    const guarded = { ...checkGuard(validation.guard, context), lenient: true };
    const proven = checkCondition(validation.condition, guarded);
    checkValue(validation.message, STRING, guarded);
    if (validation.denies && isUnguarded(validation.guard)) proven.forEach((name) => present.add(name));
  }
  return { ...context, present };
}

/** Templates see what a mutation sets even outside the schema. If none reads it, it is more likely a misspelling. */
function isMeantForTemplates(path: Path, root: FieldType, { rules, reads: own }: Revision): boolean {
  const reads = [...own, ...rules.mutations.flatMap(({ value, guard }) => [...value.reads, ...guardReads(guard)])];
  if (reads.some((read) => startsWith(read, path))) return true;
  const parent = typeAt(root, path.slice(0, -1));
  return parent?.type === "object" && !nearest(path.at(-1)!, parent.fields.keys()) &&
    reads.some((read) => startsWith(path, read));
}

function typeOfChild(child: LinkedChild, findKind: FindKind): FieldType {
  const kind = declaredKind(child);
  return (kind && findKind(kind)?.type) ?? ANY;
}

/** Another object, or a list or a map of them. */
function shapeOfOthers(
  type: FieldType,
  name: string,
  of: { kind?: string; showsPods?: boolean; ages?: boolean },
  collect?: (type: FieldType) => FieldType,
): Shape {
  const plain = { ...shapeOf(type, collect ? `${name}[]` : name), isOtherObject: true };
  const one = withRotationShape(withPodsShape(plain, of), of);
  return collect ? { ...shapeOf(collect(type), name), element: one } : one;
}

function shapeOfChildren({ children }: Revision, findKind: FindKind): Shape {
  const members = childKeys(children).map((key) => {
    const shapes = suppliersOf(key, children).map((child) => {
      const kind = declaredKind(child);
      const isPlural = key !== kind?.kind.toLowerCase() || key === findKind(kind)?.resource.plural;
      const isList = child.forEach || child.toNamespaces;
      const collect = child.id === key ? isList && listOf : isPlural ? mapOf : undefined;
      const shape = shapeOfOthers(typeOfChild(child, findKind), `.children.${key}`, {
        ...kind,
        showsPods: child.showsPods,
        ages: child.ages && child.id === key,
      }, collect);
      return [`${!!collect} ${child.showsPods} ${kind && describeKind(kind)}`, shape] as const;
    });
    return [key, oneOf([...new Map(shapes).values()])];
  });
  // A hook or a templated kind may add any key, and compiling has reported the unknown ones otherwise.
  return withMembers(shapeOf(mapOf(ANY), ".children"), Object.fromEntries(members));
}

function shapeOfCross({ cross }: Revision, findKind: FindKind): Shape {
  const members = cross.map(({ as, kind, matchLabels }) =>
    [as, shapeOfOthers(findKind(kind)?.type ?? ANY, `.cross.${as}`, kind, matchLabels && listOf)] as const
  );
  return withMembers(shapeOf(mapOf(ANY), ".cross"), Object.fromEntries(members));
}

function checkChild(child: LinkedChild, findKind: FindKind, outer: CheckContext): void {
  const { diagnostics } = outer;
  const existence = checkGuard(child.guard, checkLoop(child.forEach, { ...outer, decidesExistence: true }));
  for (const value of identityOf(child)) {
    checkValue(value, value === child.toNamespaces ? listOf(STRING) : STRING, existence);
  }
  const context = { ...existence, decidesExistence: false };
  const kind = declaredKind(child);
  const type = typeOfChild(child, findKind);
  if (!child.shorthand) checkLiterals(child.body, type, diagnostics, true);
  checkLiterals(child.patch, type, diagnostics, true);
  checkValue(child.body, child.shorthand?.type ?? type, contextOfContents(child, context));
  checkValue(child.patch, type, contextOfContents(child, context));
  checkValue(child.rotateAfter, STRING, context);
  for (const field of child.shorthand?.required ?? []) {
    const value = partOf(child.body, [field]);
    const { name, optional } = checkValue(value, ANY, context);
    if (optional.every((part) => context.present.has(part))) continue;
    const hint = 'Add "| default …", or make it required';
    diagnostics.warning(value?.origin, `${name} is optional, but ${value?.field} is required`, hint);
  }
  const self = shapeOfOthers(type, ".self", { ...kind, showsPods: child.showsPods });
  const withSelf = { ...context, root: withMembers(context.root, { self }) };
  for (const condition of child.readyWhen) checkCondition(condition, withSelf);
  for (const path of child.options.ignore) checkPath(path, shapeOf(type, kind?.kind), child, context);
}

function hasWrittenStatus(kind: KindInfo | undefined): boolean {
  return !kind || (kind.resource.hasStatus && !isBuiltinGroup(kind.resource.group));
}

/** Warns of a field that the CRD has no room for. */
function statusType(
  path: Path,
  origin: Origin,
  kind: KindInfo | undefined,
  diagnostics: Diagnostics,
): FieldType | undefined {
  const type = typeAt(kind?.type ?? ANY, ["status", ...path]);
  if (type || !hasWrittenStatus(kind)) return type;
  const parent = typeAt(kind!.type, ["status", ...path.slice(0, -1)]);
  const hint = parent?.type === "object" ? suggestion(path.at(-1)!, parent.fields.keys()) : undefined;
  diagnostics.warning(origin, `The CRD has no field status.${path.join(".")}, so it would be pruned`, hint);
  return undefined;
}

function checkStatus({ status, entry }: Revision, kind: KindInfo | undefined, context: CheckContext): void {
  const { diagnostics } = context;
  const first = status.fields[0] ?? status.conditions[0];
  const isBuiltin = !!kind && isBuiltinGroup(kind.resource.group);
  if (first && !hasWrittenStatus(kind)) {
    const why = isBuiltin ? "it is a built-in kind" : "its CRD has no status subresource";
    diagnostics.warning(first.origin, `The status of ${entry.apiTypes.kind} is never written: ${why}`);
  }
  for (const { path, value, guard, origin } of status.fields) {
    const type = statusType(path, origin, kind, diagnostics);
    checkValue(value, type ?? ANY, checkGuard(guard, context));
    if (type) checkLiterals(value, type, diagnostics);
  }
  for (const { guard, reason, message } of status.conditions) {
    const guarded = checkGuard(guard, context);
    for (const value of [reason, message]) checkValue(value, STRING, guarded);
  }
}

export function checkConversionPaths(conversion: Conversion, findKind: FindKind, diagnostics: Diagnostics): void {
  const { group, kind, paths, crd } = conversion;
  for (const path of paths) {
    const [from, to] = [path.from, path.to].map((version) => findKind({ group, kind, version }));
    // A missing field is only left out here, and the round trips report that.
    const context = { root: shapeOfCr(from, crd), present: new Set<string>(), lenient: true, diagnostics };
    for (const section of ["spec", "status"] as const) {
      checkValue(path[section], typeAt(to?.type ?? ANY, [section]) ?? ANY, context);
    }
  }
}
