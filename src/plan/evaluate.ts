import { entriesOf, getPath, isObject, type Json, type JsonObject, setKey } from "../common/json.ts";
import { ANY, type FieldType, listOf, STRING, typeOfKey } from "../kube/field-type.ts";
import { type Budget, isTrue, MissingValueError, TemplateError } from "../template/mod.ts";
import { coerce, shapedAs, TypeMismatch } from "./coerce.ts";
import { passes } from "./conditions.ts";
import { Pending, type Place, RenderError } from "./errors.ts";
import {
  type Condition,
  type Guard,
  isLivePath,
  type ListValue,
  type Loop,
  type MapValue,
  type Path,
  type Templated,
  type Value,
} from "./expression.ts";

export interface Scope {
  /** What templates see as `.`. */
  readonly data: JsonObject;
  readonly budget: Budget;
  /** Whatever is missing is nil: nothing waits, and nothing fails for it. */
  readonly lenient?: boolean;
  /** A null that the author wrote is kept, because in a patch it removes a field. */
  readonly keepsNull?: boolean;
  /** Keys under which leaving a value out would widen access. */
  readonly narrowingKeys?: ReadonlySet<string>;
  readonly narrowing?: boolean;
}

const CR_ROOTS = new Set(["apiVersion", "kind", "metadata", "spec", "status"]);

export function bind(scope: Scope, bindings: JsonObject): Scope {
  return { ...scope, data: { ...scope.data, ...bindings } };
}

/** The value as `type`, or undefined if it is to be left out. Throws `Pending` or a `RenderError`. */
export function evaluate(value: Value | undefined, type: FieldType, scope: Scope): Json | undefined {
  if (!value) return undefined;
  try {
    scope.budget.step();
    switch (value.kind) {
      case "literal":
        if (value.value === null) return scope.keepsNull ? null : undefined;
        if (value.text !== undefined) scope.budget.output(value.text.length);
        return type.type === "string" && value.text !== undefined ? value.text : coerce(value.value, type);
      case "path":
        return coerce(getPath(scope.data, value.path) ?? missing(value, value.path, scope), type) ?? undefined;
      case "template":
        return coerce(run(value, scope), type) ?? undefined;
      case "list":
        return evaluateList(value, shapedAs(type, "list"), scope);
      case "map":
        return evaluateMap(value, shapedAs(type, "map"), scope);
    }
  } catch (error) {
    throw located(error, value);
  }
}

export function evaluateText(value: Value | undefined, scope: Scope): string | undefined {
  return evaluate(value, STRING, scope) as string | undefined;
}

function located(error: unknown, value: Place & { reads: readonly Path[] }): unknown {
  if (error instanceof TemplateError) return new RenderError(value, error.message);
  if (!(error instanceof TypeMismatch)) return error;
  const place = { field: value.field + error.below, origin: value.origin };
  return new RenderError(place, error.explain(!value.reads.some(isLivePath)));
}

function run(value: Templated, scope: Scope): Json {
  const { template, pick = [] } = value;
  try {
    const mayWait = !scope.lenient && value.reads.some(isLivePath);
    const result = mayWait ? template.print(scope.data, scope.budget) : template.value(scope.data, scope.budget);
    return getPath(result, pick) ?? leftOut(value, scope);
  } catch (error) {
    if (!(error instanceof MissingValueError)) throw error;
    if (scope.lenient) return null;
    waitIfLive(value, error.path);
    return getPath(template.value(scope.data, scope.budget), pick) ?? leftOut(value, scope);
  }
}

function missing(value: Value, path: Path, scope: Scope): null {
  if (!scope.lenient) waitIfLive(value, path);
  return null;
}

function waitIfLive(value: Value, path: Path | undefined): void {
  const live = value.reads.find(isLivePath);
  if (live && !CR_ROOTS.has(path?.[0] ?? "")) throw new Pending(`.${(path ?? live).join(".")}`);
}

function leftOut(value: Templated, scope: Scope): null {
  if (!scope.narrowing) return null;
  const problem = `${value.template.source} is missing, and leaving it out would widen access`;
  throw new RenderError(value, `${problem}: give it a default, or guard it with "when"`);
}

function evaluateList(list: ListValue, type: FieldType, scope: Scope): Json[] {
  if (type.type !== "list" && type.type !== "any") throw new TypeMismatch([], type);
  const itemType = type.type === "list" ? type.items : ANY;
  const results: Json[] = [];
  for (const item of list.items) {
    const scopes = item.kind === "map" && item.forEach
      ? iterate(item.forEach, scope).map((bindings) => bind(scope, bindings))
      : [scope];
    for (const itemScope of scopes) {
      for (const result of evaluateItem(item, itemType, itemScope)) results.push(result);
    }
  }
  return results;
}

/** What one item adds to its list: nothing, itself, or the items of the list that it renders to. */
function evaluateItem(item: Value, type: FieldType, scope: Scope): Json[] {
  if (item.kind === "list" && type.type !== "list" && type.type !== "any") {
    return evaluateList(item, listOf(type), scope);
  }
  if (item.kind !== "template" || type.type === "list") {
    const result = evaluate(item, type, scope) ?? undefined;
    return result === undefined ? [] : [result];
  }
  const result = evaluate(item, ANY, scope) ?? [];
  try {
    return Array.isArray(result) ? coerce(result, listOf(type)) as Json[] : [coerce(result, type)];
  } catch (error) {
    throw located(error, item);
  }
}

function evaluateMap(map: MapValue, type: FieldType, scope: Scope): JsonObject | undefined {
  if (type.type !== "map" && type.type !== "object" && type.type !== "any") throw new TypeMismatch({}, type);
  if (!map.when.every((condition) => holds(condition, scope))) return undefined;
  const result: JsonObject = {};
  for (const entry of map.entries) {
    const key = typeof entry.key === "string" ? entry.key : evaluateText(entry.key, scope);
    if (key === undefined) continue;
    if (Object.hasOwn(result, key)) throw new RenderError(entry.value, `The key "${key}" is rendered twice`);
    const narrows = type.type !== "map" && scope.narrowingKeys?.has(key);
    const value = evaluate(entry.value, typeOfKey(type, key) ?? ANY, narrows ? { ...scope, narrowing: true } : scope);
    if (narrows && key !== "matchExpressions" && isEmptied(entry.value, value)) {
      const problem = 'It came out empty, and an empty list allows everything: guard it with "when" or "$when"';
      throw new RenderError(entry.value, problem);
    }
    if (value !== undefined) setKey(result, key, value);
  }
  return result;
}

function isEmptied(declared: Value, result: Json | undefined): boolean {
  return Array.isArray(result) && result.length === 0 && declared.reads.length > 0;
}

/** One set of bindings for each element of a list, or each entry of a map in key order. */
export function iterate({ over, as }: Loop, scope: Scope): JsonObject[] {
  const source = evaluate(over, ANY, { ...scope, narrowing: false }) ?? [];
  if (typeof source !== "object") throw new RenderError(over, `Expected a list or a map, got a ${typeof source}`);
  const elements: JsonObject[] = isObject(source)
    ? entriesOf(source).sort(([a], [b]) => a < b ? -1 : 1).map(([item, value]) => ({ item, value }))
    : source.map((item) => ({ item }));
  return elements.map((element, index) => ({ ...as && { [as]: element.item }, ...element, index }));
}

export function holds(condition: Condition, scope: Scope): boolean {
  return failedTest(condition, scope) === undefined;
}

export interface FailedTest {
  subject: Json;
  /** Absent where the subject was judged by its truth. */
  operator?: string;
  operand: Json;
}

export function failedTest(condition: Condition, outer: Scope): FailedTest | undefined {
  const scope = { data: outer.data, budget: outer.budget, lenient: true };
  const subject = evaluate(condition.subject, ANY, scope) ?? null;
  if (condition.tests.length === 0) return isTrue(subject) ? undefined : { subject, operand: null };
  for (const { operator, operand: declared } of condition.tests) {
    const operand = evaluate(declared, operandType(subject, operator, declared), scope) ?? null;
    try {
      if (!passes(operator, subject, operand)) return { subject, operator, operand };
    } catch (error) {
      throw located(error, condition);
    }
  }
  return undefined;
}

/** Against text, an unquoted `1.10` or `yes` stays as it was typed. */
function operandType(subject: Json, operator: string, operand: Value | undefined): FieldType {
  if (typeof subject !== "string" || /exists$/i.test(operator)) return ANY;
  return operand?.kind === "literal" ? STRING : operand?.kind === "list" ? listOf(STRING) : ANY;
}

/** The conditions that keep a guard from holding: none if it holds. */
export function objections({ when, anyOf }: Guard, scope: Scope): Condition[] {
  // Later conditions may rely on earlier ones, but a false one about other objects mustn't hide one about the CR.
  const failed: Condition[] = [];
  for (const condition of when) {
    if (holds(condition, scope)) continue;
    if (!condition.reads.some(isLivePath)) return [condition];
    failed.push(condition);
  }
  return anyOf.some((condition) => holds(condition, scope)) ? failed : [...failed, ...anyOf];
}
