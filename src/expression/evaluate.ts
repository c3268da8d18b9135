import { UserError } from "../common/errors.ts";
import { startsWith } from "../common/field-path.ts";
import { shortHash } from "../common/hash.ts";
import { canonicalJson, entriesOf, getPath, isObject, type Json, type JsonObject, setKey } from "../common/json.ts";
import { ANY, type FieldType, listOf, STRING, typeOfKey } from "../kube/field-type.ts";
import { coerce, shapedAs, TypeMismatch } from "../schema/coerce.ts";
import { type Budget, keysOf, MissingValueError, TemplateError, truthOf } from "../template/mod.ts";
import { type AccessLimits, checkField, checkItems, checkLeftOut, checkResult, limitsAccess } from "./access-limits.ts";
import { comparesText, passes } from "./conditions.ts";
import { AwaitsHook, Pending, type Place, recover, RenderError } from "./errors.ts";
import {
  type Condition,
  type Guard,
  isLivePath,
  type ListValue,
  type Loop,
  type MapValue,
  type Path,
  type PathLookup,
  type Templated,
  type Value,
} from "./expression.ts";
import { clockOf, readDuration, TIME_CONDITIONS } from "./time.ts";

export interface Scope {
  /** What templates see as `.`. */
  readonly data: JsonObject;
  readonly budget: Budget;
  /** Whatever is missing is nil: nothing waits, and nothing fails for it. */
  readonly lenient?: boolean;
  /** A null that the author wrote is kept, because in a patch it removes a field. */
  readonly keepsNull?: boolean;
  /** Set inside a manifest, where a missing value must not widen access. */
  readonly limits?: AccessLimits;
  /** The templates that were left out of variables. */
  readonly leftOut?: ReadonlySet<Templated>;
  readonly onLeftOut?: (value: Templated) => void;
  readonly secrecy?: Secrecy;
  /** Says what reads wait for, while a hook has not run or a call has no answer. They throw even in a lenient scope. */
  readonly needsHook?: (reads: readonly Path[]) => string | undefined;
  /** The names under `.external` of the calls that have failed, or that are skipped only for now. */
  readonly doubtedCalls?: ReadonlySet<string>;
  /** The names under `.cross` of which it isn't known what they are. Any other that is missing does not exist. */
  readonly unknownCross?: ReadonlySet<string>;
  /** Not all objects have been looked up yet, so a false condition is no break in a `for`. */
  readonly isProvisional?: boolean;
}

export interface Secrecy {
  /** Whether a template reads a Secret or calls a random function, however indirectly. */
  isSensitive(value: Templated): boolean;
  /** Records what such a template gave, so that messages can mask it. */
  note(result: Json): void;
}

export function bind(scope: Scope, bindings: JsonObject): Scope {
  return { ...scope, data: { ...scope.data, ...bindings } };
}

/** For conditions and the status, which neither wait nor limit access. */
export function leniently({ data, budget, secrecy, needsHook }: Scope): Scope {
  return { data, budget, secrecy, needsHook, lenient: true };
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
        awaitHook(value, scope);
        return coerce(getPath(scope.data, value.path) ?? missing(value, scope), type, scope.budget) ?? undefined;
      case "template":
        return coerce(run(value, type, scope), type, scope.budget) ?? undefined;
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

function awaitHook({ reads }: Value, { needsHook }: Scope): void {
  const awaited = needsHook?.(reads);
  if (awaited) throw new AwaitsHook(awaited);
}

function run(value: Templated, type: FieldType, scope: Scope): Json {
  awaitHook(value, scope);
  const { limits, secrecy } = scope;
  const whole = secrecy?.isSensitive(value) ? executeSecretly(value, scope, secrecy) : execute(value, scope);
  const result = getPath(whole, value.pick ?? []) ?? null;
  if (limits && typeof result === "object") checkResult(value, result, type, limits);
  if (result === null) scope.onLeftOut?.(value);
  else if (limits && typeof result === "object") checkLeftOut(value, scope.leftOut ?? [], limits);
  return result;
}

/** A function's error may quote its argument, which can be any halfway form of a secret. */
function executeSecretly(value: Templated, scope: Scope, secrecy: Secrecy): Json {
  try {
    const result = execute(value, scope);
    secrecy.note(result);
    return result;
  } catch (error) {
    const { source } = value.template;
    // What `required` and `fail` say is the Katalog's own text.
    if (!(error instanceof TemplateError) || error instanceof MissingValueError || source.includes(error.message)) {
      throw error;
    }
    throw new TemplateError(`${source} failed. The reason may show a Secret's value, so only "ork render" gives it`);
  }
}

function execute(value: Templated, { data, budget, lenient }: Scope): Json {
  const mayWait = !lenient && value.reads.some((path) => mayBeUnknown(path, data));
  try {
    return mayWait ? value.template.print(data, budget) : value.template.value(data, budget);
  } catch (error) {
    if (!(error instanceof MissingValueError) || !(lenient || mayWait)) throw error;
    if (lenient) return null;
    waitIfUnknown(value, error.path ?? value.reads.find((path) => mayBeUnknown(path, data))!, data);
    // What is missing is the CR's own: nil as a whole value, and an error inside text.
    return value.template.value(data, budget);
  }
}

function missing(value: PathLookup, scope: Scope): null {
  if (!scope.lenient) waitIfUnknown(value, value.path, scope.data);
  return null;
}

/** Whether a missing value at `path` is one that isn't known yet: another object's, or a hook's that returned none. */
export function mayBeUnknown(path: Path, data: JsonObject): boolean {
  return isLivePath(path) || (path[0] === "hook" && data.hook === undefined);
}

function waitIfUnknown({ liveAliases, reads }: Templated | PathLookup, path: Path, data: JsonObject): void {
  const isViaHook = path[0] === "vars" && data.hook === undefined && reads.some(([root]) => root === "hook");
  if (isViaHook || mayBeUnknown(path, data) || liveAliases.some((alias) => startsWith(path, alias))) {
    throw new Pending(`.${path.join(".")}`);
  }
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
  try {
    const result = run(item, type, scope) ?? [];
    return Array.isArray(result)
      ? coerce(result, listOf(type), scope.budget) as Json[]
      : [coerce(result, type, scope.budget)];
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
    const { limits } = scope;
    const isLimit = limits && limitsAccess(limits, type, key);
    const inner = isLimit ? { ...scope, limits: { ...limits, applies: true } } : scope;
    const value = evaluate(entry.value, typeOfKey(type, key) ?? ANY, inner);
    if (isLimit) checkField(key, entry.value, value, limits);
    if (limits) checkItems(key, entry.value, value, limits);
    if (value !== undefined) setKey(result, key, value);
  }
  return result;
}

/** One set of bindings for each element of a list, or each entry of a map in key order. */
export function iterate({ over, as }: Loop, scope: Scope): JsonObject[] {
  const source = evaluate(over, ANY, { ...scope, limits: undefined, onLeftOut: undefined }) ?? [];
  if (typeof source !== "object") throw new RenderError(over, `Expected a list or a map, got a ${typeof source}`);
  try {
    scope.budget.step(20 * (isObject(source) ? keysOf(source, scope.budget, 6) : source).length);
  } catch (error) {
    throw located(error, over);
  }
  const elements: JsonObject[] = isObject(source)
    ? entriesOf(source).sort(([a], [b]) => a < b ? -1 : 1).map(([item, value]) => ({ item, value }))
    : source.map((item) => ({ item }));
  return elements.map((element, index) => ({ ...as && { [as]: element.item }, ...element, index }));
}

export function holds(condition: Condition, outer: Scope): boolean {
  const { clock, isNegated = false, lasting, subject } = condition;
  if (!clock && !lasting) return !failedTest(condition, outer) !== isNegated;
  const scope = leniently(outer);
  const { budget, data: { item = null, self } } = scope;
  const isMet = clock
    ? placing(subject, () => TIME_CONDITIONS[clock](evaluate(subject, ANY, scope) ?? null, budget))
    : !failedTest(condition, scope);
  if (!lasting) return isMet !== isNegated;
  const ms = placing(lasting.duration, () => readDuration(evaluateText(lasting.duration, scope)));
  // Each element of a loop has its own time.
  const element = [item, self].map((one) => getPath(one, ["metadata", "name"]) ?? one ?? null);
  const key = shortHash(lasting.key + canonicalJson(element)).slice(0, 12);
  const { timeline } = clockOf(budget);
  if (outer.isProvisional) return isMet !== isNegated && timeline.wouldHaveHeld(key, ms);
  return timeline.hasHeld(key, isMet !== isNegated, ms);
}

/** Gives a fault in reading a value the place of that value. */
export function placing<T>(place: Place, read: () => T): T {
  return recover(read, UserError, (error) => {
    throw error instanceof RenderError ? error : new RenderError(place, error.message);
  });
}

export interface FailedTest {
  subject: Json;
  /** Absent where the subject was judged by its truth. */
  operator?: string;
  operand: Json;
}

export function failedTest(condition: Condition, outer: Scope): FailedTest | undefined {
  const scope = leniently(outer);
  const subject = evaluate(condition.subject, ANY, scope) ?? null;
  try {
    if (condition.tests.length === 0) return truthOf(subject, scope.budget) ? undefined : { subject, operand: null };
    for (const { operator, operand: declared } of condition.tests) {
      const operand = evaluate(declared, operandType(subject, operator, declared), scope) ?? null;
      if (!passes(operator, subject, operand, scope.budget)) return { subject, operator, operand };
    }
  } catch (error) {
    throw located(error, condition);
  }
  return undefined;
}

/** Against text, an unquoted `1.10` or `yes` stays as it was typed. */
function operandType(subject: Json, operator: string, operand: Value | undefined): FieldType {
  const isText = typeof (Array.isArray(subject) ? subject[0] : subject) === "string";
  if (!isText || !comparesText(operator)) return ANY;
  return operand?.kind === "literal" ? STRING : operand?.kind === "list" ? listOf(STRING) : ANY;
}

/** The conditions that keep a guard from holding. Empty if it holds. */
export function unmetConditions({ when, anyOf }: Guard, scope: Scope): Condition[] {
  // These count their time even while another condition settles the matter.
  for (const some of [when, anyOf]) {
    for (const condition of some) if (condition.lasting) recover(() => holds(condition, scope), RenderError, () => {});
  }
  // Later conditions may rely on earlier ones, but a false one about other objects mustn't hide one about the CR.
  const failed: Condition[] = [];
  for (const condition of when) {
    if (holds(condition, scope)) continue;
    if (!condition.reads.some(isLivePath)) return [condition];
    failed.push(condition);
  }
  return anyOf.some((condition) => holds(condition, scope)) ? failed : [...failed, ...anyOf];
}
