import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { Budget, compileTemplate } from "../../src/template/mod.ts";

const valueOf = (action) => compileTemplate(`{{ ${action} }}`).value({}, new Budget());

const RESULTS = [
  ["mul 4 1.5", 6],
  ['mul "0.5" 3 3', 4.5],
  ["mul 1.1 3", 3.3],
  ["add 0.1 0.2", 0.3],
  ["add1 0.5", 1.5],
  ["sub 1 0.25", 0.75],
  ["max 1 1.5", 1.5],
  ["min 0.5 1", 0.5],
  ["div 7 2", 3],
  ["div -7 2", -3],
  ['div "7" 2.0', 3],
  ["div 7.5 2", 3.75],
  ["div 1 0.5", 2],
  ["div 1 -0.3", -3.33333333333333],
  ["mod 7.5 2", 1.5],
  ["mod -7 2", -1],
  ["mod 1 0.3", 0.1],
  ["int -3.9", -3],
  ['atoi " 12 "', 12],
  ['int "9007199254740993.9"', 9007199254740993n],
  ['add "9007199254740993.0" 0', 9007199254740993n],
  ["mul 9007199254740994 1.5", 13510798882111491n],
  ["addf 9007199254740992 1", 9007199254740993n],
  ["maxf 9007199254740993 1", 9007199254740993n],
  ["float64 9007199254740993", 9007199254740993n],
  ["floor 9007199254740993", 9007199254740993n],
  ['ceil "1.00000000000000000001"', 2],
  ["ceil -0.5", 0],
  ["floor -0.5", -1],
  ["divf 1000000000000001 2", 500000000000000.5],
  ["divf 1 3", 0.333333333333333],
  ["mulf 1e300 10", 1e301],
  ["mulf 1e-200 1e-100", 1e-300],
  ["round 1.005 2", 1.01],
  ["round -2.5 0", -3],
  ["round 1250 -2", 1300],
  ["round 1.5 999999999", 1.5],
  ['plural "one" "many" 1.5', "many"],
  ['trunc "2.0" "abc"', "ab"],
];

const REFUSALS = [
  ["mul 9223372036854775807 2", /does not fit in a 64-bit integer/],
  ["int 1e19", /does not fit in a 64-bit integer/],
  ["add 9007199254740993 0.5", /too many digits/],
  ["divf 9007199254740993 2", /too many digits/],
  ["mulf 1e-200 1e-200", /too many digits/],
  ["mulf 1e200 1e200", /not a finite number/],
  ["div 1 0.0", /divide by zero/],
  ["mod 1.5 0", /divide by zero/],
  ['atoi "1.5"', /has a fraction/],
  ["until 2.5", /"until" needs an integer, but 2.5 is a number with a fraction/],
  ['trunc "1.5" "abc"', /needs an integer/],
  ['add "500m" 1', /needs a number/],
  ['add "" 1', /needs a number/],
  ['add "0x10" 1', /needs a number/],
];

describe("arithmetic", () => {
  it("keeps every digit", () => assert.deepEqual(RESULTS.map(([action]) => [action, valueOf(action)]), RESULTS));

  it("refuses what would come out wrong", () => {
    for (const [action, message] of REFUSALS) assert.throws(() => valueOf(action), message, action);
  });
});
