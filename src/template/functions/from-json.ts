import { UserError } from "../../common/errors.ts";
import { type Json, parseJson } from "../../common/json.ts";
import type { Budget } from "../budget.ts";
import { MAX_VALUE_DEPTH, measure, SCAN } from "../costs.ts";

/** The digits of the largest float. A longer integer takes more than linear time to read and to print. */
const MOST_DIGITS = 309;
const TOO_LARGE = "The JSON has a number that is too large";

export function fromJson(text: string, budget: Budget): Json {
  payToParse(text, budget);
  let value: Json;
  try {
    value = parseJson(text);
  } catch {
    // The parser's message quotes the text, which may be a Secret's.
    throw new UserError("The string is not valid JSON");
  }
  measure(value, budget);
  if (!isFinite(value)) throw new UserError(TOO_LARGE);
  return value;
}

/** Parsing can't be interrupted, and what it costs depends on the number of values more than on the length. */
function payToParse(text: string, budget: Budget): void {
  budget.step(10 + text.length * 2 * SCAN);
  let [values, depth, digits] = [0, 0, 0];
  for (let at = 0, quoted = false; at < text.length; at++) {
    const character = text[at]!;
    digits = !quoted && character >= "0" && character <= "9" ? digits + 1 : 0;
    if (digits > MOST_DIGITS) throw new UserError(TOO_LARGE);
    if (character === '"') quoted = !quoted;
    else if (quoted) at += character === "\\" ? 1 : 0;
    else if (character === "," || character === ":") values += character === ":" ? 4 : 1;
    else if (character === "]" || character === "}") depth--;
    else if (character === "[" || character === "{") {
      values += 2;
      if (++depth > MAX_VALUE_DEPTH) {
        throw new UserError(`The JSON nests deeper than the limit of ${MAX_VALUE_DEPTH} levels`);
      }
    }
  }
  // To keep a long integer exact, the parser calls back for every value.
  budget.step(values * (/(?<!\d)\d{16}/.test(text) ? 20 : 1));
}

function isFinite(value: Json | undefined): boolean {
  if (typeof value === "object" && value !== null) return Object.values(value).every(isFinite);
  return typeof value !== "number" || Number.isFinite(value);
}
