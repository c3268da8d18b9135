import assert from "node:assert/strict";
import { it } from "node:test";
import * as fc from "fast-check";
import { withoutRepeatedVariables } from "../../src/render/repeated-variables.ts";
import { fuzz } from "../fuzz/support.ts";

const NAMES = ["A", "B", "C"];

/** As the kubelet does: in order, leaving a reference to an unknown name as it is. */
function valuesOf(env) {
  const values = {};
  for (const { name, value, valueFrom } of env) {
    values[name] = valueFrom?.secret ??
      value.replace(/\$\$|\$\((\w+)\)/g, (text, name) => name ? values[name] ?? text : "$");
  }
  return NAMES.map((name) => values[name]);
}

it("a list of variables loses its repeats, and every name keeps its value", async () => {
  const name = fc.constantFrom(...NAMES);
  const value = fc.array(fc.constantFrom("x", "y", "$(A)", "$(B)", "$(C)", "$$(A)"), { maxLength: 2 }).map((parts) =>
    parts.join("")
  );
  const variable = fc.oneof(fc.record({ name, value }), fc.record({ name, valueFrom: fc.record({ secret: name }) }));
  await fuzz(3000, fc.array(variable, { maxLength: 6 }), (env) => {
    const result = withoutRepeatedVariables(env);
    assert.equal(new Set(result.map(({ name }) => name)).size, result.length);
    assert.deepEqual(valuesOf(result), valuesOf(env));
  });
});
