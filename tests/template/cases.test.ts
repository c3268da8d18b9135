import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { describe, it } from "node:test";
import { parseJson } from "../../src/common/json.ts";
import { Budget, compileTemplate, TemplateError } from "../../src/template/mod.ts";

function load(path) {
  return parseJson(readFileSync(new URL(path, import.meta.url), "utf8"));
}

/** Any function that changes its input throws on frozen data. */
function freeze(value) {
  if (typeof value === "object" && value !== null) Object.values(Object.freeze(value)).forEach(freeze);
  return value;
}

const { data, cases } = load("../fixtures/template-cases.json");
freeze(data);

describe("templates give what Go and Helm give", () => {
  for (const { template, output, error } of [...cases, ...load("./recorded-cases.json")]) {
    it(template, () => {
      const render = () => compileTemplate(template).text(data, new Budget());
      if (error) assert.throws(render, TemplateError);
      else assert.equal(render(), output);
    });
  }
});
