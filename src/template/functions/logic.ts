import { UserError } from "../../common/errors.ts";
import { type Json, jsonEqual } from "../../common/json.ts";
import { TemplateError } from "../errors.ts";
import { measure, PRINT, SCAN } from "../costs.ts";
import { fixed, type Functions, priced, variadic } from "../signature.ts";
import { isNumeric, truthOf, typeName } from "../values.ts";
import { goType } from "./printf.ts";

function kindOf(value: Json): string {
  if (typeof value !== "object") return goType(value);
  return value === null ? "invalid" : Array.isArray(value) ? "slice" : "map";
}

function toBool(value: Json): boolean {
  if (typeof value === "boolean" || isNumeric(value)) return Boolean(value);
  if (typeof value === "string" && /^(?:true|t|yes|y|on|1)$/i.test(value.trim())) return true;
  if (typeof value === "string" && /^(?:false|f|no|n|off|0|)$/i.test(value.trim())) return false;
  throw new UserError(`Cannot read ${typeName(value)} as true or false`);
}

function fail(message: string): never {
  throw new TemplateError(message);
}

export const LOGIC: Functions = {
  default: fixed(["any", "any"], (fallback, value, budget) => truthOf(value, budget) ? value : fallback),
  coalesce: variadic([], "any", (values, budget) => values.find((value) => truthOf(value, budget)) ?? null),
  ternary: fixed(["any", "any", "any"], (yes, no, condition, budget) => truthOf(condition, budget) ? yes : no),
  empty: fixed(["any"], (value, budget) => !truthOf(value, budget)),
  all: variadic([], "any", (values, budget) => values.every((value) => truthOf(value, budget))),
  any: variadic([], "any", (values, budget) => values.some((value) => truthOf(value, budget))),
  required: fixed(["string", "any"], (message, value) => value === null || value === "" ? fail(message) : value),
  fail: fixed(["string"], fail),
  deepEqual: fixed(["any", "any"], (a, b, budget) => {
    measure([a, b], budget, { ...PRINT, writes: false });
    return jsonEqual(a, b);
  }),
  kindOf: fixed(["any"], kindOf),
  kindIs: fixed(["string", "any"], (kind, value) => kindOf(value) === (kind === "int" ? "int64" : kind)),
  toBool: priced({ call: 3, character: SCAN }, fixed(["present"], toBool)),
};
