import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { backoffMs } from "../../src/common/backoff.ts";

describe("a backoff", () => {
  const backoff = { initialMs: 100, maxMs: 1000 };

  it("doubles up to its limit, or grows by its own factor", () => {
    assert.deepEqual([0, 1, 2, 3, 4].map((failures) => backoffMs(backoff, failures)), [100, 200, 400, 800, 1000]);
    assert.deepEqual([0, 1, 2].map((failures) => backoffMs({ ...backoff, factor: 3 }, failures)), [100, 300, 900]);
  });

  it("takes its jitter off after the limit, so that long failures drift apart too", () => {
    assert.deepEqual([0, 0.5, 1].map((random) => backoffMs({ ...backoff, jitter: 0.5 }, 9, random)), [1000, 750, 500]);
  });

  it("stays a number after any count of failures", () => {
    assert.deepEqual([0, 100].map((initialMs) => backoffMs({ ...backoff, initialMs }, 5000)), [0, 1000]);
  });
});
