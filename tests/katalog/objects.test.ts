import assert from "node:assert/strict";
import { join } from "node:path";
import { describe, it } from "node:test";
import { Diagnostics } from "../../src/katalog/diagnostics.ts";
import { readData, readObjects } from "../../src/katalog/objects.ts";
import { assertLines, inFolder, linesOf } from "./support.ts";

function read(reader, content) {
  return inFolder({ f: content }, async (folder) => {
    const diagnostics = new Diagnostics();
    return { result: await reader(join(folder, "f"), diagnostics), lines: linesOf(diagnostics) };
  });
}

describe("readObjects", () => {
  const pods = ["a", "b"].map((name) => ({ apiVersion: "v1", kind: "Pod", metadata: { name } }));
  const [a, b] = pods.map((pod) => JSON.stringify(pod));
  const forms = {
    "several documents": `${a}\n---\n${b}\n---\n`,
    "a List": `apiVersion: v1\nitems:\n- ${a}\n- ${b}\nkind: List\nmetadata:\n  resourceVersion: ""\n`,
    "the API server's list": "{apiVersion: v1, kind: PodList, items: [{metadata: {name: a}}, {metadata: {name: b}}]}",
    "a JSON array": `[${a},${b}]`,
    "a JSON stream": pods.map((pod) => JSON.stringify(pod, undefined, 2)).join("\n"),
  };
  for (const [form, content] of Object.entries(forms)) {
    it(`reads ${form}`, async () => {
      const { result, lines } = await read(readObjects, content);
      assert.deepEqual([result.map(({ object }) => object), lines], [pods, []]);
    });
  }

  it("warns about an empty file", async () => {
    assertLines((await read(readObjects, "")).lines, /warning: There are no objects/);
  });

  it("reports what kubectl would refuse, and keeps the rest", async () => {
    const bad = "apiVersion: v1\nkind: Pod\nmetadata: { nmae: c, labels: { v: 1.10 } }";
    const { result, lines } = await read(readObjects, `${a}\n---\n${bad}\n---\nhello`);
    assertLines(lines, /f:5:11 .*no "metadata.name".*"nmae"/, /got the number "1.10"/, /f:7:1 .*Kubernetes object/);
    assert.equal(result.length, 1);
  });
});

describe("readData", () => {
  it("reads keys and values as kubectl does", async () => {
    const { result, lines } = await read(readData, "on: 1\ny: 1.10\n0x10: 2024-01-02\nb: !!binary aGk=");
    assert.deepEqual(result, { true: 1.1, 16: "2024-01-02", b: "hi" });
    assertLines(lines, /f:2:1 warning: Duplicate key "true"/);
  });

  it("refuses a second document", async () => {
    assertLines((await read(readData, "a: 1\n---\nb: 2")).lines, /f:3:1 error: Expected one document/);
  });
});
