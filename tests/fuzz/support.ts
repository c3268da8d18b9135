// ORK_FUZZ_RUNS multiplies the number of inputs, and ORK_FUZZ_SEED chooses other ones.
import assert from "node:assert/strict";
import process from "node:process";
import * as fc from "fast-check";
import { isObject, withPath } from "../../src/common/json.ts";

/** What the engine says when our code trips, even if we have wrapped it in an error of our own. */
const ACCIDENT =
  /call stack|Cannot read prop|(?<!which )is not a function|is not iterable|Invalid (string|array) length|Cannot (convert|mix) (a Big|Big|undefined|object)/;

export function fuzzing(runs) {
  const { ORK_FUZZ_RUNS = 1, ORK_FUZZ_SEED = 1 } = process.env;
  return { numRuns: Math.ceil(runs * Number(ORK_FUZZ_RUNS)), seed: Number(ORK_FUZZ_SEED) };
}

export async function fuzz(runs, arbitrary, check) {
  const property = fc.asyncProperty(arbitrary, async (input) => void await check(input));
  await fc.assert(property, { ...fuzzing(runs), includeErrorInReport: true });
}

export function assertClear(message) {
  assert.equal(typeof message, "string");
  assert.doesNotMatch(message, ACCIDENT);
}

/** Gives the result, or undefined after a clear error of this type. */
export async function orRefusal(type, action) {
  try {
    return await action();
  } catch (error) {
    if (!(error instanceof type)) throw error;
    assertClear(error.message);
  }
}

const POSITION = fc.noBias(fc.nat(1e6));

/** One of `samples`, with a few stretches replaced by `pieces`, each of which may come thousands of times. */
export function mutatedText(samples, pieces, repeats = 5000) {
  const piece = fc.oneof({ arbitrary: fc.constantFrom("", ...pieces), weight: 5 }, fc.string({ unit: "binary" }));
  const edit = fc.tuple(POSITION, fc.nat(6), piece, fc.constantFrom(1, 1, 1, 1, 1, 1, 2, repeats));
  return fc.tuple(fc.constantFrom(...samples), fc.array(edit, { maxLength: 3 })).map(([sample, edits]) =>
    edits.reduce((text, [position, length, added, times]) => {
      const at = position % (text.length + 1);
      return text.slice(0, at) + added.repeat(times) + text.slice(at + length);
    }, sample)
  );
}

export const ODD_VALUE = fc.oneof(
  fc.constantFrom(null, true, 0, -1, 1.5, 1e308, 2n ** 63n - 1n, "", "x", "__proto__", "constructor", "{{", "a/b/c"),
  fc.constantFrom([], [null], [[]], ["x"], [{}], {}, { toString: 1 }, { a: null }, JSON.parse('{"__proto__":{"a":1}}')),
  fc.jsonValue({ maxDepth: 2 }),
);

/** One of `samples`, with a few fields removed or replaced. */
export function mutatedJson(samples, value = ODD_VALUE) {
  const edit = fc.tuple(POSITION, fc.option(value, { nil: undefined }));
  return fc.tuple(fc.constantFrom(...samples), fc.array(edit, { maxLength: 3 })).map(([sample, edits]) =>
    edits.reduce((root, [position, replacement]) => {
      const paths = pathsIn(root);
      return paths.length > 0 ? withPath(root, paths[position % paths.length], replacement) : root;
    }, sample)
  );
}

function pathsIn(value) {
  if (!isObject(value) && !Array.isArray(value)) return [];
  return Object.entries(value).flatMap(([key, item]) => [[key], ...pathsIn(item).map((path) => [key, ...path])]);
}
