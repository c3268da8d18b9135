import { Buffer } from "node:buffer";
import { narrowInteger } from "../common/json.ts";
import { TemplateError } from "./errors.ts";
import { decodeUtf8, type Numeric } from "./values.ts";

const ESCAPE_LETTERS = "abfnrtv\\";
const ESCAPED = "\x07\b\f\n\r\t\v\\";
const PIECE = /[^\\]+|\\(?:x[\da-fA-F]{2}|[0-3][0-7]{2}|u[\da-fA-F]{4}|U[\da-fA-F]{8}|.)/gsu;

/** The text of a piece of a quoted literal, or the byte that it escapes. */
function unescape(piece: string, quote: string, offset: number): string | number {
  if (!piece.startsWith("\\")) return piece;
  const letter = piece.charAt(1);
  if (letter === quote) return quote;
  if (ESCAPE_LETTERS.includes(letter)) return ESCAPED.charAt(ESCAPE_LETTERS.indexOf(letter));
  if (piece.length > 3) {
    if (/\d/.test(letter)) return parseInt(piece.slice(1), 8);
    const code = parseInt(piece.slice(2), 16);
    if (letter === "x") return code;
    if (code <= 0x10ffff && (code < 0xd800 || code > 0xdfff)) return String.fromCodePoint(code);
  }
  throw new TemplateError(`Invalid escape "${piece}": double the backslash, or put the string in backquotes`, offset);
}

export function parseString(literal: string, offset: number): string {
  const body = literal.slice(1, -1);
  if (literal.startsWith("`")) return body.replaceAll("\r", "");
  if (!body.includes("\\")) return body;
  const pieces = (body.match(PIECE) ?? []).map((piece) => unescape(piece, '"', offset));
  const bytes = pieces.map((piece) => typeof piece === "number" ? Buffer.of(piece) : Buffer.from(piece));
  const text = decodeUtf8(Buffer.concat(bytes));
  if (text === undefined) throw new TemplateError(`String ${literal} is not valid UTF-8`, offset);
  return text;
}

export function parseCharacter(literal: string, offset: number): number {
  const [piece, ...others] = literal.slice(1, -1).match(PIECE) ?? [];
  const value = piece === undefined || others.length > 0 ? "" : unescape(piece, "'", offset);
  if (typeof value === "number") return value;
  if ([...value].length === 1) return value.codePointAt(0)!;
  throw new TemplateError(`Single quotes hold one character: write ${literal} in double quotes`, offset);
}

export function parseNumber(literal: string, offset: number): Numeric {
  const negative = literal.startsWith("-");
  const unsigned = literal.replace(/^[-+]/, "").toLowerCase();
  const digits = unsigned.replace(unsigned.startsWith("0x") ? /(?<=[\da-fx])_(?=[\da-f])/g : /(?<=[\dob])_(?=\d)/g, "");
  if (/^(?:0x[\da-f]+|0b[01]+|0o?[0-7]+|0|[1-9]\d*)$/.test(digits)) {
    const integer = BigInt(digits.replace(/^0(?=\d)/, "0o")) * (negative ? -1n : 1n);
    if (BigInt.asIntN(64, integer) === integer) return narrowInteger(integer);
    throw new TemplateError(`Number "${literal}" does not fit in a 64-bit integer`, offset);
  }
  const [, whole, fraction = "", power] = /^0x([\da-f]*)(?:\.([\da-f]*))?p([-+]?\d+)$/.exec(digits) ?? [];
  let value = NaN;
  if (power !== undefined) value = parseInt(whole + fraction, 16) * 2 ** (Number(power) - 4 * fraction.length);
  else if (/^[\d.]+(?:e[-+]?\d+)?$/.test(digits) && /[.e]/.test(digits)) value = Number(digits);
  if (!Number.isFinite(value)) throw new TemplateError(`Invalid number "${literal}"`, offset);
  return negative ? -value : value;
}
