import assert from "node:assert/strict";
import { describe, it } from "node:test";
import * as fc from "fast-check";
import { parse } from "yaml";
import { getPath, withPath } from "../../src/common/json.ts";
import { resolvePlainScalar, toYamlText } from "../../src/common/yaml.ts";
import { Budget, compileTemplate, TemplateError } from "../../src/template/mod.ts";

const RUNS = { seed: 20240607, numRuns: 1000 };
const data = { a: { b: 1, c: { b: "x" } }, b: [{ b: 2 }, { c: 3 }], c: "b" };

function joined(pieces, separator = "") {
  return fc.array(fc.constantFrom(...pieces), { maxLength: 8 }).map((words) => words.join(separator));
}

function outcome(source, input) {
  try {
    return compileTemplate(source).text(input, new Budget());
  } catch (error) {
    assert.ok(error instanceof TemplateError, `${error}`);
    assert.ok(error.offset >= 0 && error.offset <= source.length);
    return { error: error.message };
  }
}

const { block } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    fc.constantFrom(".", ".a", ".b", ".c", "$.a.c", "$.b", "$v", "$v.b", '"b"', "0"),
    fc.tuple(fc.constantFrom("index", "get", "hasKey", "or", "list", 'dig "b"'), tie("value"), tie("value"))
      .map((words) => `(${words.join(" ")})`),
    tie("value").map((value) => `(${value}).b`),
  ),
  statement: fc.oneof(
    { maxDepth: 3 },
    fc.tuple(fc.constantFrom("toJson", "$v :=", "$v =", 'template "t"'), tie("value"))
      .map((words) => `{{ ${words.join(" ")} }}`),
    fc.tuple(
      fc.constantFrom("if", "with", "range", "range $v :=", "with $v ="),
      tie("value"),
      tie("block"),
      tie("block"),
    )
      .map(([keyword, head, body, otherwise]) => `{{ ${keyword} ${head} }}${body}{{ else }}${otherwise}{{ end }}`),
  ),
  block: fc.array(tie("statement"), { maxLength: 2 }).map((statements) => statements.join("")),
}));

describe("the template parser", () => {
  it("renders any input, or refuses it at an offset within it", async () => {
    const words = "{{ }} {{- -}} /* */ if else end range with define block template break ( ) | := = , . .a $ $v 1 -";
    const pieces = [...words.split(" "), " ", "\n", '"', '"s"', "`", "'", "\\", "len", "index", "nil", "世", "\ud800"];
    const action = fc.oneof(joined(pieces), joined(pieces, " ")).map((inside) => `{{ ${inside} }}`);
    const source = fc.array(fc.oneof(action, joined(pieces)), { maxLength: 3 }).map((parts) => parts.join(""));
    await fc.assert(fc.property(source, (text) => void outcome(text, data)), RUNS);
  });

  it("reads back any quoted string", async () => {
    const text = fc.string({ unit: "binary" });
    await fc.assert(
      fc.property(text, (value) => outcome(`{{ ${outcome("{{ quote . }}", value)} }}`, null) === value),
      RUNS,
    );
  });

  it("renders the same from only the paths that it says it reads", async () => {
    await fc.assert(
      fc.property(block, (body) => {
        const source = `{{ define "t" }}{{ toJson .b }}{{ end }}{{ $v := .a }}${body}`;
        let trimmed = {};
        for (let path of compileTemplate(source).reads) {
          // A list or a scalar on the way is kept whole, since reading a field of it is an error.
          const leaf = path.findIndex((_, at) => getPath(data, path.slice(0, at + 1))?.constructor !== Object);
          if (leaf >= 0) path = path.slice(0, leaf + 1);
          trimmed = withPath(trimmed, path, getPath(data, path));
        }
        assert.deepEqual(outcome(source, trimmed), outcome(source, data));
      }),
      RUNS,
    );
  });
});

describe("YAML", () => {
  it("resolves plain scalars as kubectl does", () => {
    const texts = ["yes", "OFF", "yEs", "0755", "0o755", "08", "0x1F", "0b11", "1_000", "1e3", "1.10", "12:30", "~"];
    const values = [true, false, "yEs", 493, 493, 8, 31, 3, 1000, 1000, 1.1, "12:30", null];
    assert.deepEqual(texts.map(resolvePlainScalar), values);
    assert.equal(resolvePlainScalar("9007199254740993"), 9007199254740993n);
    assert.equal(resolvePlainScalar("-.inf"), -Infinity);
  });

  it("writes text that YAML 1.1, YAML 1.2 and fromYaml read back", async () => {
    const text = joined([..."-?:#'\"|>&*!%@`[]{},.~=_ \n\t\r01eya\x85\u2028\ufeff", "<<", "---", "null", "2024-01-02"]);
    const { value } = fc.letrec((tie) => ({
      value: fc.oneof(
        { maxDepth: 3 },
        text,
        fc.constantFrom(null, true, -1, 0.5, 1e-7, 1e21, { ["k".repeat(1100)]: [1] }),
        fc.array(tie("value"), { maxLength: 3 }),
        fc.dictionary(text, tie("value"), { maxKeys: 3, noNullPrototype: true }),
      ),
    }));
    const fromYaml = compileTemplate("{{ fromYaml . }}");
    await fc.assert(
      fc.property(value, (original) => {
        const yaml = toYamlText(original);
        for (const version of ["1.1", "1.2"]) assert.deepEqual(parse(yaml, { version }), original);
        assert.deepEqual(fromYaml.value(yaml, new Budget()), original);
      }),
      RUNS,
    );
  });
});
