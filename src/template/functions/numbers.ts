import { UserError } from "../../common/errors.ts";
import {
  difference,
  type Fraction,
  isWhole,
  priceOf,
  product,
  quotient,
  sum,
  toFraction,
  toResult,
  truncated,
  whole,
} from "../fractions.ts";
import { fixed, type Functions, priced, type TemplateFunction, variadic } from "../signature.ts";
import { int64, type Numeric } from "../values.ts";

/** As many as a float always holds. The rest of a product or a quotient is noise. */
const DIGITS = 15;
/** More than any float has on either side of its point. */
const MOST_PLACES = 400;
const ONE = whole(1);

type Combine = (a: Fraction, b: Fraction) => Fraction;

/** A whole result must fit in 64 bits, where the functions that end in "f" go on as floats. */
function exactly(value: Fraction, digits?: number): Numeric {
  return isWhole(value) ? int64(truncated(value).above) : toResult(value, digits);
}

/** Each step is made a number again, so that a long list can't build a huge fraction. */
function folding(combine: Combine, finish: typeof toResult, digits?: number): TemplateFunction {
  return variadic(["number"], "number", (first, rest, budget) =>
    finish(rest.reduce((a, b) => {
      const result = toFraction(finish(combine(a, b), digits));
      if (!result) throw new UserError("The result is not a finite number");
      budget.step(1 + priceOf(result));
      return result;
    }, first)));
}

const larger: Combine = (a, b) => difference(a, b).above > 0n ? a : b;
const smaller: Combine = (a, b) => difference(a, b).above < 0n ? a : b;

function divide(a: Fraction, b: Fraction): Numeric {
  return exactly(isWhole(a) && isWhole(b) ? truncated(quotient(a, b)) : quotient(a, b), DIGITS);
}

/** The next whole number in a direction. */
function towards(direction: 1n | -1n): TemplateFunction {
  return fixed(["number"], (value) => {
    const { above } = truncated(value);
    return toResult(whole(!isWhole(value) && value.above * direction > 0n ? above + direction : above));
  });
}

/** A half goes away from zero. */
function round(value: Fraction, places: number): Numeric {
  const power = whole(10n ** BigInt(Math.min(Math.abs(places), MOST_PLACES)));
  const unit = places < 0 ? power : quotient(ONE, power);
  const half = { above: value.above < 0n ? -1n : 1n, below: 2n };
  return toResult(product(truncated(sum(quotient(value, unit), half)), unit));
}

function parseInteger(value: Fraction): Numeric {
  if (!isWhole(value)) {
    throw new UserError('The number has a fraction: use "int" to cut it off, or "float64" to keep it');
  }
  return exactly(value);
}

export const NUMBERS: Functions = {
  int: fixed(["number"], (value) => exactly(truncated(value))),
  atoi: fixed(["number"], parseInteger),
  float64: fixed(["number"], (value) => toResult(value)),
  add: folding(sum, exactly),
  mul: folding(product, exactly, DIGITS),
  max: folding(larger, exactly),
  min: folding(smaller, exactly),
  add1: fixed(["number"], (value) => exactly(sum(value, ONE))),
  sub: fixed(["number", "number"], (a, b) => exactly(difference(a, b))),
  div: priced({ call: 5 }, fixed(["number", "number"], divide)),
  mod: fixed(["number", "number"], (a, b) => exactly(difference(a, product(b, truncated(quotient(a, b)))))),
  addf: folding(sum, toResult),
  subf: folding(difference, toResult),
  mulf: folding(product, toResult, DIGITS),
  divf: folding(quotient, toResult, DIGITS),
  maxf: folding(larger, toResult),
  minf: folding(smaller, toResult),
  add1f: fixed(["number"], (value) => toResult(sum(value, ONE))),
  ceil: towards(1n),
  floor: towards(-1n),
  round: priced({ call: 40 }, fixed(["number", "count"], round)),
};
