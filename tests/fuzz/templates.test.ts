import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { describe, it } from "node:test";
import * as fc from "fast-check";
import { stringifyJson } from "../../src/common/json.ts";
import { FUNCTIONS } from "../../src/template/functions/mod.ts";
import { Budget, compileTemplate, TemplateError } from "../../src/template/mod.ts";
import { fuzz, mutatedText, ODD_VALUE, orRefusal } from "./support.ts";

const RECORDED = JSON.parse(readFileSync(new URL("../template/recorded-cases.json", import.meta.url), "utf8"));
const PIECES = [
  ...["{{", "}}", "(", ")", " | ", ".a", "$", "$x := ", '"', "`", "'", "\\", "-", "9", "e9", "/*", " 1", " | quote"],
  ...[
    "{{ if 1 }}",
    "{{ else if 0 }}",
    "{{ else with . }}",
    "{{ range 99 }}",
    "{{ end }}",
    "(not ",
    '{{ template "t" }}',
  ],
];
const ARGUMENT = fc.oneof(
  ODD_VALUE,
  fc.constantFrom(2 ** 31, -(2 ** 31), 2 ** 53 - 1, -(2n ** 63n), 1e-320, 2, 100_000),
  mutatedText(
    [
      "%5.2f %[1]*d",
      "(a+)+$",
      "${1}",
      ">=1.2.3 <2",
      "1.2.3-rc.1",
      "*/5 1-3 * * MON",
      '{"a":[1]}',
      "a: &x [*x]",
      "YQ==",
    ],
    ["[", "(", "{", "a", "9", "%", "- ", "|", ",", "{999}", " "],
  ),
);

async function assertBounded(source, data) {
  for (const method of ["text", "value"]) {
    const result = await orRefusal(TemplateError, () => compileTemplate(source)[method](data, new Budget()));
    if (result !== undefined) assert.ok((method === "text" ? result : stringifyJson(result)).length <= 6 * 3 * 2 ** 20);
  }
}

describe("a template", () => {
  it("that is damaged renders within the limits or is refused", async () => {
    const data = { a: { a: [1, "b"] }, spec: { replicas: 2 } };
    const sources = mutatedText(RECORDED.map(({ template }) => template), PIECES);
    await fuzz(1500, sources, (source) => assertBounded(source, data));
  });

  it("that calls any function with any values renders within the limits or is refused", async () => {
    const calls = fc.noBias(fc.constantFrom(...FUNCTIONS)).chain(([name, { parameters, rest }]) =>
      fc.tuple(
        fc.constant(name),
        fc.array(ARGUMENT, { minLength: parameters.length, maxLength: parameters.length + (rest ? 3 : 0) }),
      )
    );
    await fuzz(4000, calls, ([name, values]) => {
      const data = Object.fromEntries(values.map((value, index) => [`v${index}`, value]));
      return assertBounded(`{{ ${name} ${Object.keys(data).map((key) => `.${key}`).join(" ")} }}`, data);
    });
  });

  it("that repeats or nests one construct 20,000 times renders or is refused", async () => {
    const shapes = [
      ["{{ ", "(", "1", ")", " }}"],
      ["{{ 1", " | not", "", "", " }}"],
      ["{{ ", ".a", "", "", " }}"],
      ["{{ list", " 1 1 1 1 1 1 1 1", "", "", " | len }}"],
      ["{{ max", " 1 1 1 1 1 1 1 1", "", "", " }}"],
      ["", "{{ with 1 }}", "", "{{ end }}", ""],
      ["{{ if 0 }}", "{{ else if 0 }}", "", "", "{{ end }}"],
      ["{{ $a := . }}", "{{ $a := $a.a }}", "", "", ""],
      ["{{ $a := 1 }}", "{{ $a = list $a }}", "", "", "{{ $a }}"],
    ];
    for (const [start, open, middle, close, end] of shapes) {
      await assertBounded(start + open.repeat(20_000) + middle + close.repeat(20_000) + end, {});
    }
  });
});
