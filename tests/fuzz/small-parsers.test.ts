import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { describe, it } from "node:test";
import * as fc from "fast-check";
import { formatDuration, parseDuration } from "../../src/common/duration.ts";
import { parseFieldPath } from "../../src/common/field-path.ts";
import { getPath, parseJson, stringifyJson, withPath } from "../../src/common/json.ts";
import { formatKept, keyOfKept, parseKept } from "../../src/conversion/kept.ts";
import { ConnectionError } from "../../src/kube/errors.ts";
import { WatchDecoder } from "../../src/kube/watch-decoder.ts";
import { fuzz, mutatedJson, mutatedText, ODD_VALUE, orRefusal } from "./support.ts";

describe("a watch stream", () => {
  const events = ["ADDED", "MODIFIED", "BOOKMARK"].map((type) => ({
    type,
    object: { metadata: { name: "世界 🌍", resourceVersion: "7" }, spec: { size: 2n ** 62n, text: "a\nb" } },
  }));
  const whole = events.map((event) => `${stringifyJson(event)}\n`).join("");
  const sizes = fc.array(fc.integer({ min: 1, max: 200 }), { minLength: 1 });

  async function decode(text, chunkSizes) {
    const bytes = Buffer.from(text);
    const lines = [];
    const decoder = new WatchDecoder((line) => lines.push(line), 20_000);
    const isComplete = await orRefusal(ConnectionError, () => {
      for (let [at, turn] = [0, 0]; at < bytes.length; turn++) {
        decoder.push(bytes.subarray(at, at += chunkSizes[turn % chunkSizes.length]));
      }
      decoder.end();
      return true;
    });
    return { lines, isComplete };
  }

  it("gives its events in any chunking", async () => {
    await fuzz(300, sizes, async (sizes) => assert.deepEqual((await decode(whole, sizes)).lines, events));
  });

  it("that is damaged gives the same events and the same verdict in any chunking", async () => {
    const damaged = fc.oneof(
      mutatedText([whole], ["\n", "\r\n", "[", "{", '"', "\\", "9", "\0"]),
      mutatedJson(events).map((event) => stringifyJson(event)),
    );
    await fuzz(1000, fc.tuple(damaged, sizes), async ([text, sizes]) => {
      assert.deepEqual(await decode(text, sizes), await decode(text, [Infinity]));
    });
  });
});

describe("JSON as deep as the API server allows", () => {
  it("is read and written exactly, with its long integers", async () => {
    await fuzz(10, ODD_VALUE, (value) => {
      const core = stringifyJson([value, 2n ** 62n + 1n, '":12345678901234567890', 2 ** 53 - 1]);
      const text = '{"a":['.repeat(4990) + core + '],"b":null}'.repeat(4990);
      assert.ok(stringifyJson(parseJson(text)) === text);
    });
  });
});

describe("a duration", () => {
  it("is refused, or is a finite time that reads back from its own text", async () => {
    await fuzz(3000, mutatedText(["", "0", "1h2m3.5s", ".5ms", "10µs"], [..."09.-+ehms", "ns", "1h"]), (text) => {
      const ms = parseDuration(text);
      if (ms === undefined) return;
      assert.ok(ms >= 0 && Number.isFinite(ms));
      assert.ok(Math.abs(parseDuration(formatDuration(ms)) - ms) <= 1);
    });
  });
});

describe("a field path", () => {
  it("has at most 100 steps", () => {
    assert.deepEqual([100, 101].map((steps) => parseFieldPath(".a".repeat(steps))?.length), [100, undefined]);
  });

  it("is refused, or can be written and read without touching a prototype", async () => {
    const samples = ["", "spec.ports[0].name", `data["a.b"]['c']`, "metadata.labels.a.b/c"];
    await fuzz(2000, mutatedText(samples, [...`.[]"'*0`, ".a", "[0]", ".__proto__"], 10_000), (text) => {
      const path = parseFieldPath(text);
      if (!path) return;
      assert.ok(path.length > 0 && !path.includes(""));
      assert.equal(getPath(withPath({}, path, "value"), path), "value");
      assert.deepEqual(Object.keys(Object.prototype), []);
    });
  });
});

describe("an annotation of kept data", () => {
  it("is ignored, or reads back from its own text", async () => {
    const kept = { version: "v1", path: ["spec", "theme"], value: { a: [1] }, via: "v2", base: "abc" };
    const texts = [kept, { ...kept, value: undefined }].map(formatKept);
    const damaged = fc.oneof(
      mutatedText(texts, [...'[]{}",9', "null"]),
      mutatedJson(texts.map((text) => JSON.parse(text))).map((stored) => stringifyJson(stored)),
    );
    await fuzz(600, damaged, (text) => {
      const parsed = parseKept(keyOfKept(kept), text);
      if (!parsed) return;
      assert.deepEqual([parsed.version, parsed.path], [kept.version, kept.path]);
      assert.equal(formatKept(parseKept(keyOfKept(kept), formatKept(parsed))), formatKept(parsed));
    });
  });
});
