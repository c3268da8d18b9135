import { UserError } from "../../common/errors.ts";
import { fixed, type Functions, priced, type TemplateFunction, variadic } from "../signature.ts";
import { int64 } from "../values.ts";

/** Rounding goes by way of the decimal digits. */
const STEPS_TO_ROUND = 20;

function nonZero<T extends number | bigint>(divisor: T): T {
  if (Number(divisor) === 0) throw new UserError("Cannot divide by zero");
  return divisor;
}

function integers(combine: (a: bigint, b: bigint) => bigint): TemplateFunction {
  return variadic(
    ["integer"],
    "integer",
    (first, rest) => int64(rest.reduce((a, b) => BigInt(int64(combine(a, b))), first)),
  );
}

/** Sprig computes in decimal, where 0.1 + 0.2 is 0.3; rounding off the binary noise gives the same. */
function decimal(value: number): number {
  return Number.isInteger(value) ? value + 0 : Number(value.toPrecision(15));
}

function floats(combine: (a: number, b: number) => number): TemplateFunction {
  return variadic(["float"], "float", (first, rest, budget) => {
    budget.step(rest.length * STEPS_TO_ROUND);
    return rest.reduce(combine, first);
  });
}

/** The sum of two decimals has no more places than they have. */
function add(a: number, b: number): number {
  const places = Math.max(placesOf(a), placesOf(b));
  return places > 100 ? a + b : Number((a + b).toFixed(places));
}

function placesOf(value: number): number {
  const [digits = "", exponent] = Math.abs(value).toExponential().split("e");
  return Math.max(0, digits.replace(".", "").length - 1 - Number(exponent));
}

function round(value: number, places: number): number {
  const scale = 10 ** places;
  return Math.sign(value) * Math.round(Math.abs(value) * scale) / scale + 0;
}

export const NUMBERS: Functions = {
  int: fixed(["integer"], int64),
  float64: fixed(["float"], (value) => value),
  add: integers((a, b) => a + b),
  mul: integers((a, b) => a * b),
  max: integers((a, b) => a > b ? a : b),
  min: integers((a, b) => a < b ? a : b),
  add1: fixed(["integer"], (value) => int64(value + 1n)),
  sub: fixed(["integer", "integer"], (a, b) => int64(a - b)),
  div: fixed(["integer", "integer"], (a, b) => int64(a / nonZero(b))),
  mod: fixed(["integer", "integer"], (a, b) => int64(a % nonZero(b))),
  addf: floats(add),
  subf: floats((a, b) => add(a, -b)),
  mulf: floats((a, b) => decimal(a * b)),
  divf: floats((a, b) => decimal(a / nonZero(b))),
  maxf: floats((a, b) => Math.max(a, b)),
  minf: floats((a, b) => Math.min(a, b)),
  add1f: priced({ call: STEPS_TO_ROUND }, fixed(["float"], (value) => add(value, 1))),
  ceil: fixed(["float"], (value) => Math.ceil(value) + 0),
  floor: fixed(["float"], (value) => Math.floor(value)),
  round: fixed(["float", "count"], round),
};
