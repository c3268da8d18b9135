// Checks the values, conditions and loops of a Katalog against the shapes in scope.
import type { Place } from "../expression/errors.ts";
import type { Condition, Guard, Loop, MapValue, Path, Templated, Value } from "../expression/expression.ts";
import { ANY, type FieldType, INTEGER, listOf, STRING, typeOfKey } from "../kube/field-type.ts";
import { shapedAs } from "../schema/coerce.ts";
import { listWith } from "./calls.ts";
import { type CheckContext, report, withPresent } from "./context.ts";
import { fieldOf, isMistake } from "./fields.ts";
import {
  clashes,
  describeType,
  elementOf,
  indexOf,
  isCollection,
  oneOf,
  type Shape,
  shapeOf,
  UNKNOWN,
  withMembers,
} from "./shape.ts";
import { TemplateChecker } from "./template-checker.ts";

/** Operators that a missing field passes. */
const PASS_WHEN_MISSING = ["notExists", "notEquals", "notIn"];

/** `wanted` is the type of where it goes. */
export function checkValue(value: Value | undefined, wanted: FieldType, context: CheckContext): Shape {
  switch (value?.kind) {
    case "path":
      return checkPath(value.path, context.root, value, context);
    case "template":
      return checkTemplate(value, wanted, context);
    case "list": {
      const type = shapedAs(wanted, "list");
      const items = value.items.map((item) => checkItem(item, type.type === "list" ? type.items : ANY, context));
      return listWith(unionOf(items, `.${value.field}[]`), `.${value.field}`);
    }
    case "map":
      return checkMap(value, shapedAs(wanted, "map"), context);
    default:
      return UNKNOWN;
  }
}

export function checkPath(path: Path, root: Shape, { origin }: Pick<Place, "origin">, context: CheckContext): Shape {
  let shape = root;
  for (const key of path) {
    const found = fieldOf(shape, key);
    if (isMistake(found)) report(found, origin, context);
    shape = isMistake(found) ? UNKNOWN : found;
  }
  return shape;
}

function checkTemplate(value: Templated, wanted: FieldType, context: CheckContext): Shape {
  const checker = new TemplateChecker(value, context);
  const shape = checker.check();
  const { whole } = checker;
  if (whole?.kind === "call" && (whole.name === "quote" || whole.name === "squote")) {
    const hint = `Remove "${whole.name}": values are never spliced into YAML text, so they need no quoting`;
    const message = `"${whole.name}" puts quotation marks into the value of ${value.field}`;
    context.diagnostics.warning(value.origin, message, hint);
  }
  if (value.pick) return UNKNOWN;
  checkFit(shape, wanted, value, context);
  return shape;
}

function checkFit(shape: Shape, wanted: FieldType, { field, origin }: Place, { diagnostics }: CheckContext): void {
  if (!clashes(shape.type, wanted)) return;
  const isBelow = shape.type.type === "list" && wanted.type === "list";
  const [found, needed] = isBelow ? [elementOf(shape), wanted.items] : [shape, wanted];
  const hint = needed.type === "string"
    ? "Pipe it to toJson or toYaml for text"
    : /toYaml|toJson|text or blocks/.test(found.name)
    ? 'Write just "{{ .the.value }}", which keeps its type, or use "$forEach"'
    : undefined;
  const demand = `${field}${isBelow ? "[]" : ""} must be ${describeType(needed)}`;
  diagnostics.error(origin, `${found.name} is ${describeType(found.type)}, but ${demand}`, hint);
}

/** An item that gives a list is spliced in. */
function checkItem(item: Value, type: FieldType, context: CheckContext): Shape {
  if (item.kind !== "template") {
    return checkValue(item, item.kind === "list" && type.type !== "list" ? listOf(type) : type, context);
  }
  const shape = checkValue(item, ANY, context);
  checkFit(shape, shape.type.type === "list" && type.type !== "list" ? listOf(type) : type, item, context);
  return UNKNOWN;
}

/** The keys that any of some written maps has. */
function unionOf(maps: readonly Shape[], name: string): Shape {
  if (maps.some(({ members }) => !members)) return UNKNOWN;
  const byKey = Map.groupBy(maps.flatMap(({ members }) => [...members!]), ([key]) => key);
  const members = [...byKey].map(([key, found]) => [key, oneOf(found.map(([, shape]) => shape))]);
  return withMembers(shapeOf(ANY, name), Object.fromEntries(members));
}

function checkMap(map: MapValue, type: FieldType, outer: CheckContext): Shape {
  const context = checkGuard({ when: map.when, anyOf: [] }, checkLoop(map.forEach, outer));
  const members = map.entries.map(({ key, value }) => {
    if (typeof key !== "string") checkValue(key, ANY, context);
    const shape = checkValue(value, typeOfKey(type, typeof key === "string" ? key : "") ?? ANY, context);
    return typeof key === "string" ? [[key, shape] as const] : [];
  });
  const shapes = members.flat().map(([, shape]) => shape);
  // A key that is a template may come out as anything.
  const isWhole = members.every(({ length }) => length > 0);
  const known: Partial<Shape> = isWhole ? { element: unionOf(shapes, `.${map.field}[]`) } : { leniency: "warning" };
  return withMembers({ ...shapeOf(ANY, `.${map.field}`), ...known }, Object.fromEntries(members.flat()));
}

/** The context for each element. */
export function checkLoop(loop: Loop | undefined, context: CheckContext): CheckContext {
  if (!loop) return context;
  const over = checkValue(loop.over, ANY, context);
  if (over.type.type !== "any" && !isCollection(over.type)) {
    const message = `${over.name} is ${describeType(over.type)}, but a loop needs a list or a map`;
    context.diagnostics.error(loop.over.origin, message);
  }
  const isList = (over.choices ?? [over]).every(({ type }) => type.type === "list");
  const item = isList ? elementOf(over) : indexOf(over);
  const members = {
    ...loop.as && { [loop.as]: item },
    item,
    value: isList ? undefined : elementOf(over),
    index: shapeOf(INTEGER, ".index"),
  };
  return withPresent({ ...context, root: withMembers(context.root, members) }, over.optional);
}

/** The context for what the guard lets through. */
export function checkGuard({ when, anyOf }: Guard, context: CheckContext): CheckContext {
  const always = when.flatMap((condition) => checkCondition(condition, context));
  const [first = [], ...others] = anyOf.map((condition) => checkCondition(condition, context));
  const shared = first.filter((name) => others.every((proven) => proven.includes(name)));
  return withPresent(context, [...always, ...shared]);
}

/** Returns the optional fields that must be there if the condition holds. */
export function checkCondition(condition: Condition, outer: CheckContext): readonly string[] {
  const { subject, tests, lasting, isNegated } = condition;
  const context = { ...outer, lenient: true };
  for (const { operand } of tests) checkValue(operand, ANY, context);
  checkValue(lasting?.duration, STRING, context);
  const checker = subject.kind === "template" ? new TemplateChecker(subject, context) : undefined;
  const shape = checker ? checker.check() : checkValue(subject, ANY, context);
  const needsValue = tests.length === 0 || tests.some(({ operator, operand }) => {
    const isReversed = /exists$/i.test(operator) && operand?.kind === "literal" && `${operand.value}` === "false";
    const isEmpty = operand?.kind === "literal" && operand.value === "";
    return PASS_WHEN_MISSING.includes(operator) === (isReversed || isEmpty);
  });
  return needsValue && !isNegated ? checker?.proven() ?? shape.optional : [];
}
