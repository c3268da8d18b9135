// Arithmetic is done on exact fractions, so that 0.1 + 0.2 is 0.3 and no digit of a 64-bit integer is lost.
import { UserError } from "../common/errors.ts";
import { type Json, narrowInteger } from "../common/json.ts";
import { isInteger, type Numeric } from "./values.ts";

export interface Fraction {
  readonly above: bigint;
  /** Always positive. */
  readonly below: bigint;
}

const DECIMAL = /^([-+]?)(?=\.?\d)(\d*)(?:\.(\d*))?(?:e([-+]?\d{1,3}))?$/i;
/** More than any float has. It keeps a CR's text from making huge integers. */
const MOST_DIGITS = 400;
/** From here on, a float has no room for a fraction's digits. */
const COARSE = 1e14;

export function whole(value: Numeric): Fraction {
  return { above: BigInt(value), below: 1n };
}

/** The number that a value stands for, if any. A float stands for the decimal that it prints as. */
export function toFraction(value: Json): Fraction | undefined {
  if (isInteger(value)) return whole(value);
  if (typeof value === "boolean") return whole(Number(value));
  const text = typeof value === "object" ? "" : `${value}`.trim();
  const match = text.length <= MOST_DIGITS && Number.isFinite(Number(text)) && DECIMAL.exec(text);
  if (!match) return undefined;
  const [, sign, digits, decimals = "", exponent = 0] = match;
  const power = Number(exponent) - decimals.length;
  const [above, scale] = [BigInt(`${sign}${digits}${decimals}`), 10n ** BigInt(Math.abs(power))];
  return power < 0 ? { above, below: scale } : { above: above * scale, below: 1n };
}

/** In steps. Anything but a 64-bit integer goes by way of its decimal digits, and a large exponent makes many. */
export function priceOf({ above, below }: Fraction): number {
  if (below === 1n && BigInt.asIntN(64, above) === above) return 0;
  return 20 + (above.toString(16).length + below.toString(16).length) / 2;
}

export function isWhole({ above, below }: Fraction): boolean {
  return above % below === 0n;
}

export function sum(a: Fraction, b: Fraction): Fraction {
  return { above: a.above * b.below + b.above * a.below, below: a.below * b.below };
}

export function difference(a: Fraction, { above, below }: Fraction): Fraction {
  return sum(a, { above: -above, below });
}

export function product(a: Fraction, b: Fraction): Fraction {
  return { above: a.above * b.above, below: a.below * b.below };
}

export function quotient(a: Fraction, { above, below }: Fraction): Fraction {
  if (above === 0n) throw new UserError("Cannot divide by zero");
  return product(a, above < 0n ? { above: -below, below: -above } : { above: below, below: above });
}

/** Towards zero. */
export function truncated({ above, below }: Fraction): Fraction {
  return whole(above / below);
}

/**
 * A 64-bit integer where it is one, and else the nearest float. Where no float is exact, `digits` says how many
 * significant ones to keep.
 */
export function toResult(value: Fraction, digits?: number): Numeric {
  const { above, below } = value;
  const integer = above / below;
  if (isWhole(value)) return BigInt.asIntN(64, integer) === integer ? narrowInteger(integer) : Number(integer);
  const places = `${below}`.length + 20;
  const nearest = Number(`${above * 10n ** BigInt(places) / below}e-${places}`);
  const printed = toFraction(nearest);
  if (printed && difference(printed, value).above === 0n) return nearest;
  if (nearest === 0 || Math.abs(nearest) >= COARSE) throw new UserError("The result has too many digits to be exact");
  return digits ? Number(nearest.toPrecision(digits)) : nearest;
}
