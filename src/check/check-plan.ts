// Type-checks one entry: its templates against the CR's schema, and its children against their kinds'.
import { suggestion } from "../common/suggest.ts";
import type { Conversion } from "../conversion/conversion.ts";
import { schemasOf } from "../conversion/schema.ts";
import type { Diagnostics } from "../katalog/diagnostics.ts";
import type { JsonObject } from "../common/json.ts";
import { isBuiltinGroup } from "../kube/builtin-kinds.ts";
import { ANY, type FieldType, listOf, mapOf, STRING, typeAt } from "../kube/field-type.ts";
import type { KindInfo } from "../kube/openapi.ts";
import { checkLiterals } from "../plan/check-literals.ts";
import { childKeys, type LinkedChild, suppliersOf } from "../plan/child-graph.ts";
import { declaredKind } from "../plan/child-plan.ts";
import { partOf } from "../plan/expression.ts";
import type { Plan } from "../plan/plan.ts";
import { type FindKind, reportUnknownKind } from "./kinds.ts";
import { type Shape, shapeOf, UNKNOWN, withMembers } from "./shape.ts";
import type { Setting } from "./template-checker.ts";
import { checkCondition, checkGuard, checkLoop, checkPath, checkValue } from "./values.ts";

function shapeOfCr(kind: KindInfo | undefined, crd: JsonObject | undefined): Shape {
  return { ...shapeOf(kind?.type ?? ANY, ""), schema: kind && crd && schemasOf(crd).get(kind.resource.version) };
}

export function checkPlan(plan: Plan, findKind: FindKind, diagnostics: Diagnostics): void {
  const { entry } = plan;
  const kind = findKind(entry.apiTypes);
  if (!kind) {
    reportUnknownKind(entry.apiTypes, entry.node.entries.get("apiTypes")?.keyOrigin ?? entry.node.origin, diagnostics);
  }
  const admitted = checkRules(plan, { root: shapeOfCr(kind, entry.crd), present: new Set(), diagnostics });
  const members = {
    children: shapeOfChildren(plan, findKind),
    cross: shapeOfCross(plan, findKind, diagnostics),
    hook: UNKNOWN,
    vars: UNKNOWN,
  };
  let setting: Setting = { ...admitted, root: withMembers(admitted.root, members) };
  for (const { name, value } of plan.vars) {
    const vars = withMembers(setting.root.members!.get("vars")!, { [name]: checkValue(value, ANY, setting) });
    setting = { ...setting, root: withMembers(setting.root, { vars }) };
  }
  for (const { name, namespace, matchLabels } of plan.cross) {
    for (const value of [name, namespace]) checkValue(value, STRING, setting);
    checkValue(matchLabels, mapOf(STRING), setting);
  }
  for (const child of [...plan.children, ...plan.onDelete.jobs]) checkChild(child, findKind, setting);
  checkStatus(plan, kind, { ...setting, lenient: true });
}

/** The setting for what is rendered, in which defaults and demands have made some optional fields sure. */
function checkRules({ rules }: Plan, setting: Setting): Setting {
  const present = new Set<string>();
  const isAlways = ({ guard }: { guard: LinkedChild["guard"] }) => guard.when.length + guard.anyOf.length === 0;
  for (const mutation of rules.mutations) {
    const target = checkPath(mutation.path, setting.root, mutation.value, setting);
    checkValue(mutation.value, target.type, checkGuard(mutation.guard, { ...setting, present }));
    checkLiterals(mutation.value, target.type, setting.diagnostics);
    if (isAlways(mutation)) target.optional.forEach((name) => present.add(name));
  }
  for (const validation of rules.validations) {
    const guarded = { ...checkGuard(validation.guard, setting), lenient: true };
    const proven = checkCondition(validation.condition, guarded);
    checkValue(validation.message, STRING, guarded);
    if (validation.denies && isAlways(validation)) proven.forEach((name) => present.add(name));
  }
  return { ...setting, present };
}

function typeOfChild(child: LinkedChild, findKind: FindKind): FieldType {
  const kind = declaredKind(child);
  return (kind && findKind(kind)?.type) ?? ANY;
}

function shapeOfChildren({ children }: Plan, findKind: FindKind): Shape {
  return withMembers(
    UNKNOWN,
    Object.fromEntries(
      childKeys(children).map((key) => {
        const [child] = suppliersOf(key, children) as [LinkedChild];
        const type = typeOfChild(child, findKind);
        const isList = child.id === key && (child.forEach || child.toNamespaces);
        const isMap = child.id !== key && key !== declaredKind(child)?.kind.toLowerCase();
        return [key, shapeOf(isList ? listOf(type) : isMap ? mapOf(type) : type, `.children.${key}`)];
      }),
    ),
  );
}

function shapeOfCross({ cross }: Plan, findKind: FindKind, diagnostics: Diagnostics): Shape {
  return withMembers(
    UNKNOWN,
    Object.fromEntries(cross.map(({ as, kind, matchLabels, origin }) => {
      const type = findKind(kind)?.type;
      if (!type) reportUnknownKind(kind, origin, diagnostics);
      return [as, shapeOf(matchLabels ? listOf(type ?? ANY) : type ?? ANY, `.cross.${as}`)];
    })),
  );
}

function checkChild(child: LinkedChild, findKind: FindKind, outer: Setting): void {
  const { diagnostics } = outer;
  const setting = checkGuard(child.guard, checkLoop(child.forEach, outer));
  const kind = declaredKind(child);
  const type = typeOfChild(child, findKind);
  if (kind && !findKind(kind)) reportUnknownKind(kind, child.kind!.origin, diagnostics);
  if (child.shorthand) {
    for (const value of [child.name, child.namespace]) checkValue(value, STRING, setting);
    checkValue(child.toNamespaces, listOf(STRING), setting);
  } else checkLiterals(child.body, type, diagnostics, true);
  checkLiterals(child.patch, type, diagnostics, true);
  checkValue(child.body, child.shorthand?.type ?? type, setting);
  checkValue(child.patch, type, setting);
  for (const field of child.shorthand?.required ?? []) {
    const value = partOf(child.body, [field]);
    const { name, optional } = checkValue(value, ANY, setting);
    if (optional.every((part) => setting.present.has(part))) continue;
    diagnostics.warning(
      value?.origin,
      `${name} is optional, but ${value?.field} is required`,
      'Add "| default …", or make it required',
    );
  }
  const withSelf = { ...setting, root: withMembers(setting.root, { self: shapeOf(type, ".self") }) };
  for (const condition of child.readyWhen) checkCondition(condition, withSelf);
  for (const path of child.options.ignore) checkPath(path, shapeOf(type, kind?.kind), child, setting);
}

function checkStatus({ status, entry }: Plan, kind: KindInfo | undefined, setting: Setting): void {
  const { diagnostics } = setting;
  const first = status.fields[0] ?? status.conditions[0];
  const isBuiltin = !!kind && isBuiltinGroup(kind.resource.group);
  const isWritten = !kind || (kind.resource.hasStatus && !isBuiltin);
  if (first && !isWritten) {
    const why = isBuiltin ? "it is a built-in kind" : "its CRD has no status subresource";
    diagnostics.warning(first.origin, `The status of ${entry.apiTypes.kind} is never written: ${why}`);
  }
  for (const { path, value, guard, origin } of status.fields) {
    const type = typeAt(kind?.type ?? ANY, ["status", ...path]);
    checkValue(value, type ?? ANY, checkGuard(guard, setting));
    if (type) checkLiterals(value, type, diagnostics);
    if (type || !isWritten) continue;
    const parent = typeAt(kind!.type, ["status", ...path.slice(0, -1)]);
    const hint = parent?.type === "object" ? suggestion(path.at(-1)!, parent.fields.keys()) : undefined;
    diagnostics.warning(origin, `The CRD has no field status.${path.join(".")}, so it would be pruned`, hint);
  }
  for (const { guard, reason, message } of status.conditions) {
    const guarded = checkGuard(guard, setting);
    for (const value of [reason, message]) checkValue(value, STRING, guarded);
  }
}

export function checkConversionPaths(
  { group, kind, paths, crd }: Conversion,
  findKind: FindKind,
  diagnostics: Diagnostics,
): void {
  for (const path of paths) {
    const [from, to] = [path.from, path.to].map((version) => findKind({ group, kind, version }));
    // A missing field is only left out here, and the round trips report that.
    const setting = { root: shapeOfCr(from, crd), present: new Set<string>(), lenient: true, diagnostics };
    for (const section of ["spec", "status"] as const) {
      checkValue(path[section], typeAt(to?.type ?? ANY, [section]) ?? ANY, setting);
    }
  }
}
