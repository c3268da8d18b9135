import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { createLogger } from "../../src/manager/logging.ts";

const AWKWARD = 'a {b} {{c}} %s "d"\nINFO forged\r\x1b[2J\x9b\u2028\u202e';

function capture(format, level = "info") {
  const lines = [];
  return { lines, log: createLogger({ level, format, write: (line) => lines.push(line) }) };
}

describe("createLogger", () => {
  it("writes a JSON object a line, with the fields of its parents", () => {
    const { lines, log } = capture("json");
    log.with({ crd: "website" }).with({ key: "a/b" }).warn("Slow", { ms: 12, absent: undefined });
    const { "@timestamp": time, ...record } = JSON.parse(lines[0]);
    assert.deepEqual(record, {
      level: "WARN",
      message: "Slow",
      logger: "orkestra",
      crd: "website",
      key: "a/b",
      ms: 12,
    });
    assert.ok(Date.parse(time) > 0);
  });

  it("writes text with values quoted where they need it", () => {
    const { lines, log } = capture("text");
    log.info("Created", { kind: "Service", why: "it was absent", count: 2 });
    assert.match(lines[0], /^\d{4}-\S+ INFO {2}Created kind=Service why="it was absent" count=2\n$/);
  });

  it("drops records below its level, whatever other loggers do", () => {
    const [quiet, loud] = [capture("text", "warn"), capture("text", "debug")];
    for (const { log } of [quiet, loud]) for (const level of ["debug", "info", "warn", "error"]) log[level]("Hello");
    assert.deepEqual([quiet.lines.length, loud.lines.length], [2, 4]);
  });

  for (const format of ["text", "json"]) {
    it(`keeps any text on one printable line of ${format}`, () => {
      const { lines, log } = capture(format);
      log.info(AWKWARD, { b: "filled in", [AWKWARD]: AWKWARD, nested: [AWKWARD] });
      assert.match(lines.join(""), /^[ -~]+\n$/);
      assert.ok(lines[0].includes("a {b} {{c}} %s"));
    });
  }

  it("gives back the exact text from JSON, and lets no field replace the record's own", () => {
    const { lines, log } = capture("json");
    log.info(AWKWARD, { level: "ERROR", message: "other" });
    const record = JSON.parse(lines[0]);
    assert.deepEqual([record.message, record.level, record["field.message"]], [AWKWARD, "INFO", "other"]);
  });

  it("takes errors, big integers and cycles", () => {
    const { lines, log } = capture("json");
    const cycle = {};
    cycle.self = cycle;
    log.error("Failed", { error: new Error("Boom"), big: 2n ** 60n, cycle });
    const record = JSON.parse(lines[0]);
    assert.deepEqual([record.error, record.big, record.cycle], ["Boom", "1152921504606846976", "[object]"]);
  });
});
