import { entriesOf, isObject, type Json, type JsonObject, narrowInteger, setKey } from "../common/json.ts";
import { ANY, type FieldType, typeOfKey } from "../kube/field-type.ts";
import { type Budget, keysOf, printValue, SCAN } from "../template/mod.ts";

export class TypeMismatch extends Error {
  /** Where, below the value that was being converted. */
  below = "";
  readonly value: Json;
  readonly wanted: string;

  constructor(value: Json, type: FieldType) {
    super("Type mismatch");
    this.value = value;
    this.wanted = WANTED[type.type];
  }

  /** `showValue` is false where the value may have come from a Secret. */
  explain(showValue: boolean): string {
    const { value } = this;
    if (typeof value === "object") {
      const hint = this.wanted === WANTED.string ? " (pipe it to toJson or toYaml for text)" : "";
      return `Expected ${this.wanted}, got a ${Array.isArray(value) ? "list" : "map"}${hint}`;
    }
    const shown = typeof value === "string" ? JSON.stringify(value.slice(0, 60)) : printValue(value);
    return `Expected ${this.wanted}, got ${showValue ? shown : `a ${typeof value}`}`;
  }
}

const WANTED: Record<FieldType["type"], string> = {
  any: "a value",
  string: "a string",
  integer: "an integer",
  number: "a number",
  boolean: "true or false",
  "int-or-string": "an integer or a string",
  quantity: 'a quantity such as "500m" or "1Gi"',
  list: "a list",
  map: "a map",
  object: "a map",
  "list-or-map": "a list or a map",
};

const INTEGER = /^[+-]?\d{1,19}$/;
const NUMBER = /^[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?$/;
const QUANTITY = /^[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+|[KMGTPE]i|[numkMGTPE])?$/;

/** The variant of `type` that a list or a map would have. */
export function shapedAs(type: FieldType, shape: "list" | "map"): FieldType {
  return type.type === "list-or-map" ? type[shape] : type;
}

/** Converts a value to the type that a schema wants, or throws a `TypeMismatch`. Nulls in typed places are left out. */
export function coerce(value: Json, type: FieldType, budget?: Budget): Json {
  if (value === null) return null;
  if (type.type === "any") {
    if (typeof value === "number" && !Number.isFinite(value)) throw new TypeMismatch(value, { type: "number" });
    return value;
  }
  const converted = Array.isArray(value)
    ? coerceList(value, shapedAs(type, "list"), budget)
    : isObject(value)
    ? coerceMap(value, shapedAs(type, "map"), budget)
    : coerceScalar(value, type, budget);
  if (converted === undefined) throw new TypeMismatch(value, type);
  return converted;
}

export function toNumber(value: Json | undefined): number | bigint | undefined {
  if (typeof value === "bigint") return value;
  if (typeof value === "string" && INTEGER.test(value)) return narrowInteger(BigInt(value));
  const number = typeof value === "string" && NUMBER.test(value) ? Number(value) : value;
  return typeof number === "number" && Number.isFinite(number) ? number : undefined;
}

function coerceScalar(value: string | number | bigint | boolean, type: FieldType, budget?: Budget): Json | undefined {
  if (typeof value === "string" && type.type !== "string") budget?.step(4 + value.length * SCAN);
  switch (type.type) {
    case "string":
      return printValue(value, budget);
    case "number":
      return toNumber(value);
    case "integer": {
      const number = toNumber(value);
      return typeof number === "bigint" || Number.isSafeInteger(number) ? number : undefined;
    }
    case "boolean":
      return value === true || value === "true" ? true : value === false || value === "false" ? false : undefined;
    case "int-or-string":
      if (typeof value === "string") return INTEGER.test(value) ? toNumber(value) : value;
      // A CRD's quantities are int-or-string too, and there 0.5 must be text.
      return typeof value === "boolean"
        ? undefined
        : coerceScalar(value, { type: "integer" }) ?? printValue(value, budget);
    case "quantity":
      return QUANTITY.exec(printValue(value, budget))?.[0];
    default:
      return undefined;
  }
}

function coerceList(list: Json[], type: FieldType, budget?: Budget): Json | undefined {
  if (type.type !== "list") return undefined;
  budget?.step(2 + list.length);
  return list.map((item, index) => coerceBelow(item, type.items, index, budget)).filter((item) => item !== null);
}

function coerceMap(map: JsonObject, type: FieldType, budget?: Budget): Json | undefined {
  if (type.type !== "map" && type.type !== "object") return undefined;
  budget?.step(2 + keysOf(map, budget, 3).length);
  const result: JsonObject = {};
  for (const [key, item] of entriesOf(map)) {
    if (item !== null) setKey(result, key, coerceBelow(item, typeOfKey(type, key) ?? ANY, key, budget));
  }
  return result;
}

function coerceBelow(value: Json, type: FieldType, key: string | number, budget?: Budget): Json {
  try {
    return coerce(value, type, budget);
  } catch (error) {
    if (error instanceof TypeMismatch) error.below = (typeof key === "number" ? `[${key}]` : `.${key}`) + error.below;
    throw error;
  }
}
