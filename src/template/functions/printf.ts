import { Buffer } from "node:buffer";
import { UserError } from "../../common/errors.ts";
import type { Json } from "../../common/json.ts";
import { type Budget, checkSize } from "../budget.ts";
import { COPY, measure, PRINT, SCAN } from "../costs.ts";
import { replaceEach } from "../search.ts";
import { isInteger, isNumeric, type Numeric, printValue, printWith, shortestFloat, typeName } from "../values.ts";
import { fixedPoint, scientific, significant } from "./floats.ts";

interface Directive {
  flags: string;
  width: number;
  precision: number | undefined;
  verb: string;
}

const DIRECTIVE = /%([-+# 0]*)(?:(?:\[(\d+)\])?(\*)|(\d+))?(?:(\.)(?:(?:\[(\d+)\])?(\*)|(\d+))?)?(?:\[(\d+)\])?(.?)/gsu;
const RADIXES: Record<string, number> = { d: 10, v: 10, b: 2, o: 8, O: 8, x: 16, X: 16 };
const RADIX_PREFIXES: Record<string, string> = { b: "0b", o: "0", x: "0x", X: "0x" };
const SHORT_ESCAPES = "\x07\b\f\n\r\t\v";

export function hex(code: number, width: number): string {
  return code.toString(16).padStart(width, "0");
}

export function isPrintable(character: string): boolean {
  return /^[\p{L}\p{M}\p{N}\p{P}\p{S} ]$/u.test(character);
}

/** Go's strconv.Quote. */
export function quote(text: string, budget: Budget, mark = '"', asciiOnly = false): string {
  const pattern = asciiOnly ? /["'\\]|[^ -~]/gu : /["'\\]|[^\p{L}\p{M}\p{N}\p{P}\p{S} ]/gu;
  const escaped = replaceEach(text, pattern, budget, (character) => {
    if ("\"'\\".includes(character)) return character === mark || character === "\\" ? `\\${character}` : character;
    if (SHORT_ESCAPES.includes(character)) return `\\${"abfnrtv"[SHORT_ESCAPES.indexOf(character)]}`;
    const code = character.codePointAt(0)!;
    return code < 0x80 ? `\\x${hex(code, 2)}` : code < 0x10000 ? `\\u${hex(code, 4)}` : `\\U${hex(code, 8)}`;
  });
  return mark + escaped + mark;
}

/** The type that Go would hold the value in. */
export function goType(value: Json): string {
  if (typeof value === "object") return Array.isArray(value) ? "[]interface {}" : "map[string]interface {}";
  return isInteger(value) ? "int64" : isNumeric(value) ? "float64" : typeof value === "boolean" ? "bool" : "string";
}

/** Go's Sprintf, except that what Go reports in the output, such as `%!d(string=a)`, is an error. */
export function sprintf(format: string, args: readonly Json[], budget: Budget): string {
  let next = 0;
  let reordered = false;
  let size = 0;
  function take(position: string | undefined): Json {
    if (position !== undefined) [next, reordered] = [Number(position) - 1, true];
    const value = args[next++];
    if (value === undefined) throw new UserError(`The format needs argument ${next}, but has only ${args.length}`);
    return value;
  }
  function takeCount(position: string | undefined): number {
    const value = take(position);
    if (!isInteger(value)) throw new UserError(`A "*" in a format needs an integer, got ${typeName(value)}`);
    return Number(value);
  }
  const text = replaceEach(format, DIRECTIVE, budget, (_found, groups) => {
    const [, flags = "", widthAt, widthStar, digits, point, precisionAt, precisionStar, decimals, at, verb] = groups;
    budget.step(4);
    if (verb === "%") return "%";
    if (!verb) throw new UserError('The format ends in "%": write "%%" for a percent sign');
    const width = widthStar ? takeCount(widthAt) : Number(digits ?? 0);
    const precision = precisionStar ? takeCount(precisionAt) : point ? Number(decimals ?? 0) : -1;
    checkSize(Math.max(Math.abs(width), precision));
    const directive = {
      flags: [..."-+# 0"].filter((flag) => flags.includes(flag) || (flag === "-" && width < 0)).join(""),
      width: Math.abs(width),
      precision: precision < 0 ? undefined : precision,
      verb,
    };
    const value = take(at);
    budget.step(directive.width * COPY);
    if (verb === "T") return pad(goType(value), directive);
    // One argument can be printed many times over, so it is paid for each time.
    measure(value, budget, PRINT);
    return printWith(value, (scalar) => {
      const part = formatScalar(scalar, directive, budget);
      checkSize(size += part.length);
      return part;
    });
  });
  if (!reordered && next < args.length) throw new UserError(`The format uses ${next} of its ${args.length} arguments`);
  return text;
}

function formatScalar(value: string | boolean | Numeric, directive: Directive, budget: Budget): string {
  const { verb, width, precision } = directive;
  // A width or a precision counts characters one by one, and hexadecimal writes each byte.
  const isCounted = width > 0 || precision !== undefined || "xX".includes(verb);
  budget.step(4 + (width + (precision ?? 0)) * SCAN + (typeof value === "string" && isCounted ? value.length : 0));
  if (isInteger(value) && Object.hasOwn(RADIXES, verb)) return formatInteger(BigInt(value), directive);
  if (isInteger(value) && "cqU".includes(verb)) return formatCharacter(Number(value), directive, budget);
  if (isNumeric(value) && "eEfFgGv".includes(verb)) {
    // Exact digits take one pass for each power of two.
    budget.step(30 + Math.abs(Math.log2(Math.abs(Number(value)) || 1)) / 2);
    return formatFloat(Number(value), directive);
  }
  if (typeof value === "boolean" && "tv".includes(verb)) return pad(`${value}`, directive);
  if (verb === "s" || (typeof value === "string" && "vqxX".includes(verb))) {
    return formatText(printValue(value), directive, budget);
  }
  throw new UserError(`Cannot format ${typeName(value)} with "%${verb}"`);
}

function pad(text: string, { flags, width }: Directive, fill = flags.includes("0") ? "0" : " "): string {
  const room = width === 0 ? 0 : width - [...text].length;
  if (room <= 0) return text;
  return flags.includes("-") ? text + " ".repeat(room) : fill.repeat(room) + text;
}

function signOf(value: Numeric, { flags, verb }: Directive): string {
  return value < 0 ? "-" : flags.includes("+") && verb !== "v" ? "+" : flags.includes(" ") ? " " : "";
}

function zeroFilledWidth({ flags, width }: Directive, sign: string): number {
  return flags.includes("0") && !flags.includes("-") ? width - sign.length : 0;
}

function formatInteger(value: bigint, directive: Directive): string {
  const { flags, precision, verb } = directive;
  if (precision === 0 && value === 0n) return pad("", directive, " ");
  const sign = signOf(value, directive);
  const digits = (value < 0 ? -value : value).toString(RADIXES[verb])
    .padStart(precision ?? zeroFilledWidth(directive, sign), "0");
  const marked = flags.includes("#") && !(verb === "o" && digits.startsWith("0"));
  const text = sign + (verb === "O" ? "0o" : marked ? RADIX_PREFIXES[verb] ?? "" : "") + digits;
  return pad(verb === "X" ? text.toUpperCase() : text, directive, " ");
}

function formatCharacter(code: number, directive: Directive, budget: Budget): string {
  const { flags, verb } = directive;
  const character = code >= 0 && code <= 0x10ffff ? String.fromCodePoint(code).toWellFormed() : "\ufffd";
  if (verb !== "U") {
    return pad(verb === "c" ? character : quote(character, budget, "'", flags.includes("+")), directive);
  }
  const shown = flags.includes("#") && isPrintable(character) ? ` '${character}'` : "";
  return pad(`U+${hex(code, Math.max(4, directive.precision ?? 0)).toUpperCase()}${shown}`, directive, " ");
}

function formatFloat(value: number, directive: Directive): string {
  const { precision, verb } = directive;
  const size = Math.abs(value);
  let digits: string;
  if ("fF".includes(verb)) digits = fixedPoint(size, precision ?? 6);
  else if ("eE".includes(verb)) digits = scientific(size, precision ?? 6);
  else digits = precision === undefined ? shortestFloat(size) : significant(size, precision || 1);
  const sign = signOf(value, directive);
  const text = sign + digits.padStart(zeroFilledWidth(directive, sign), "0");
  return pad("EG".includes(verb) ? text.toUpperCase() : text, directive, " ");
}

function formatText(value: string, directive: Directive, budget: Budget): string {
  const { flags, precision, verb } = directive;
  const sharp = flags.includes("#");
  if (verb === "x" || verb === "X") {
    const digits = Buffer.from(value).subarray(0, precision).toString("hex");
    const prefix = sharp && digits ? "0x" : "";
    const text = prefix +
      (flags.includes(" ") ? replaceEach(digits, /..(?!$)/g, budget, (pair) => `${pair} ${prefix}`) : digits);
    return pad(verb === "X" ? text.toUpperCase() : text, directive);
  }
  const text = precision === undefined ? value : [...value].slice(0, precision).join("");
  if (verb === "q" && sharp) budget.step(text.length * SCAN);
  if (verb === "q" && sharp && !/[`\x00-\x08\x0a-\x1f\x7f\ufeff]/.test(text)) return pad(`\`${text}\``, directive);
  const quoted = verb === "q" || (verb === "v" && sharp);
  return pad(quoted ? quote(text, budget, '"', verb === "q" && flags.includes("+")) : text, directive);
}
