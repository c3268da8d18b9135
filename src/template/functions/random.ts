import { randomBytes, randomInt } from "node:crypto";
import { UserError } from "../../common/errors.ts";
import { fixed, type Functions, type TemplateFunction } from "../signature.ts";

const LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
const DIGITS = "0123456789";

function random(generate: (length: number) => string): TemplateFunction {
  return fixed(["count"], (length, budget) => {
    if (length < 1) throw new UserError("The length must be at least 1");
    budget.step(40 + 3 * length);
    return generate(length);
  });
}

function drawnFrom(alphabet: string): TemplateFunction {
  return random((length) => Array.from({ length }, () => alphabet[randomInt(alphabet.length)]).join(""));
}

export const RANDOM: Functions = {
  randomAlphanumeric: drawnFrom(LETTERS + DIGITS),
  randomHex: random((length) => randomBytes(length).toString("hex")),
  randomBase64: random((length) => randomBytes(length).toString("base64")),
  randAlphaNum: drawnFrom(LETTERS + DIGITS),
  randAlpha: drawnFrom(LETTERS),
  randNumeric: drawnFrom(DIGITS),
};

/** The functions that give a different result each time. */
export const RANDOM_FUNCTIONS: ReadonlySet<string> = new Set(Object.keys(RANDOM));
