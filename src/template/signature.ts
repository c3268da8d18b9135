import { isObject, type Json, type JsonObject } from "../common/json.ts";
import { type Budget, checkSize } from "./budget.ts";
import { COPY, keysOf, measure, SCAN } from "./costs.ts";
import { TemplateError } from "./errors.ts";
import { type Fraction, isWhole, priceOf, toFraction } from "./fractions.ts";
import { type Missing, orNull, present, type Value } from "./missing.ts";
import { printValue, typeName } from "./values.ts";

/** What a function receives for each kind of parameter. */
interface Parameters {
  /** Anything, nil included, for a function that doesn't look all through it. */
  any: Json;
  /** Anything, nil included, paid for by its whole size. */
  deep: Json;
  /** As `deep`, but not nil. */
  present: NonNullable<Json>;
  /** A scalar, as text. */
  string: string;
  number: Fraction;
  /** An integer used as a length or a position. */
  count: number;
  /** Nil is an empty list. */
  list: readonly Json[];
  /** Nil is an empty map. */
  map: Readonly<JsonObject>;
}
export type Kind = keyof Parameters;
type Arguments<Kinds extends readonly Kind[]> = { -readonly [I in keyof Kinds]: Parameters[Kinds[I]] };

export interface TemplateFunction {
  readonly parameters: readonly Kind[];
  readonly rest?: Kind;
  /** Gives undefined when it looked for something that isn't there. */
  readonly run: (args: unknown[], budget: Budget) => Json | undefined;
}
export type Functions = Readonly<Record<string, TemplateFunction>>;

/** A function with a fixed number of arguments. The budget follows them. */
export function fixed<const Kinds extends readonly Kind[]>(
  parameters: Kinds,
  body: (...args: [...Arguments<Kinds>, Budget]) => Json | undefined,
): TemplateFunction {
  return { parameters, run: (args, budget) => body(...args as Arguments<Kinds>, budget) };
}

/** A function that takes any number of further arguments, as one list. */
export function variadic<const Kinds extends readonly Kind[], Rest extends Kind>(
  parameters: Kinds,
  rest: Rest,
  body: (...args: [...Arguments<Kinds>, Parameters[Rest][], Budget]) => Json | undefined,
): TemplateFunction {
  const { length } = parameters;
  return {
    parameters,
    rest,
    run: (args, budget) =>
      body(...args.slice(0, length) as Arguments<Kinds>, args.slice(length) as Parameters[Rest][], budget),
  };
}

/** A function that costs more than most: so many steps for each call, and for each character of its text arguments. */
export function priced(price: { call?: number; character?: number }, definition: TemplateFunction): TemplateFunction {
  const { call = 0, character = 0 } = price;
  return {
    ...definition,
    run(args, budget) {
      const length = args.reduce<number>((sum, arg) => sum + (typeof arg === "string" ? arg.length : 0), 0);
      budget.step(call + length * character);
      return definition.run(args, budget);
    },
  };
}

/** Converts an argument to what the parameter wants, and pays for the function's pass over it. */
export function convert(kind: Kind, value: Value, expression: Missing, name: string, budget: Budget): unknown {
  const data = kind === "any" || kind === "deep" || kind === "list" || kind === "map"
    ? orNull(value)
    : present(value, expression);
  const converted = convertData(kind, data, budget);
  if (converted !== undefined) return converted;
  const wanted = kind === "count" ? "an integer" : `a ${kind}`;
  const found = typeof data === "string" && kind !== "list" && kind !== "map"
    ? "a string that does not hold one"
    : typeof data === "number" && kind === "count"
    ? "a number with a fraction"
    : typeName(data);
  throw new TemplateError(`Function "${name}" needs ${wanted}, but ${expression.label} is ${found}`, expression.offset);
}

function convertData(kind: Kind, data: Json, budget: Budget): unknown {
  if (kind === "any") return data;
  if (typeof data === "string") budget.step(data.length * COPY);
  switch (kind) {
    case "deep":
    case "present":
      if (typeof data === "object") measure(data, budget);
      return data;
    case "string":
      return typeof data === "object" ? undefined : printValue(data, budget);
    case "list":
      if (!Array.isArray(data)) return data === null ? [] : undefined;
      budget.step(data.length * SCAN);
      return data;
    case "map":
      if (!isObject(data)) return data === null ? {} : undefined;
      // Charges for listing the keys, reading the map and building a new one.
      keysOf(data, budget, 4);
      return data;
  }
  budget.step(typeof data === "string" ? 4 + data.length * SCAN : 1);
  const number = toFraction(data);
  if (!number) return undefined;
  budget.step(priceOf(number));
  if (kind === "number") return number;
  return isWhole(number) ? Number(number.above / number.below) : undefined;
}

/** Checks and pays for what a function gave. */
export function chargeResult(result: Json, budget: Budget): void {
  if (typeof result === "string") {
    checkSize(result.length);
    budget.step(result.length * COPY);
  } else if (typeof result === "number" && !Number.isFinite(result)) {
    throw new TemplateError("The result is not a finite number");
  }
}
