import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { Diagnostics, formatDiagnostic, locate, originWithin } from "../../src/katalog/diagnostics.ts";
import { nodeAt } from "../../src/katalog/source.ts";
import { parseDocuments } from "../../src/katalog/yaml.ts";

function at(text, mark) {
  return { file: { name: "k", text, directory: "/" }, offset: text.indexOf(mark) };
}

describe("diagnostics", () => {
  it("come once each in file order, and only an error fails", () => {
    const diagnostics = new Diagnostics();
    diagnostics.warning(at("a b", "b"), "B");
    diagnostics.note(at("a b", "a"), "A");
    diagnostics.warning(at("a b", "b"), "B");
    assert.deepEqual([diagnostics.all.map(({ message }) => message), diagnostics.failed], [["A", "B"], false]);
    diagnostics.error(undefined, "C");
    assert.equal(diagnostics.failed, true);
  });

  it("count neither a BOM nor a CR", () => {
    assert.deepEqual(["b", "d"].map((mark) => locate(at("\uFEFFab\r\ncd", mark))), ["k:1:2", "k:2:2"]);
  });

  it("show the line, a caret and the hint", () => {
    const diagnostic = { severity: "error", message: "Bad", origin: at("a\r\nb: c\r\n", "c"), hint: "Fix it" };
    assert.equal(formatDiagnostic(diagnostic), "k:2:4: error: Bad\n  2 | b: c\n    |    ^\n  hint: Fix it");
    assert.match(formatDiagnostic(diagnostic, { color: true }), /\x1b\[1;31merror/);
  });

  it("clip a long line and disarm control characters", () => {
    const origin = at(`${"a".repeat(5000)}\x1b[2J\u202E!${"b".repeat(5000)}`, "!");
    const output = formatDiagnostic({ severity: "note", message: "\x07", origin });
    const [, line, caret] = output.split("\n");
    assert.doesNotMatch(output, /[\x07\x1b\u202E]/);
    assert.ok(line.length < 150);
    assert.equal(line[caret.indexOf("^")], "!");
  });

  for (
    const value of [
      "x @",
      '"\\"a\\"\\n\\u00e9 @"',
      "'it''s @'",
      "|\n  one\n   two @",
      ">- # c\n  a\n\n  @",
      "&n x\n  @",
    ]
  ) {
    it(`find a character inside ${JSON.stringify(value)}`, () => {
      const { file, offset } = at(`a: ${value}\n`, "@");
      const node = nodeAt(parseDocuments(file, "katalog", new Diagnostics()).documents[0], "a");
      assert.equal(originWithin(node, node.text.indexOf("@")).offset, offset);
    });
  }
});
