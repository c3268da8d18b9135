import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { ApiError } from "../../src/kube/errors.ts";
import { retryOnConflict } from "../../src/kube/retry.ts";

/** Fails with each code in turn and then succeeds. Gives the outcome, and the arguments of each attempt. */
async function attempts(codes, conflict) {
  const calls = [];
  const outcome = await retryOnConflict((...args) => {
    const code = codes[calls.push(args) - 1];
    return code ? Promise.reject(Object.assign(Object.create(ApiError.prototype), { code })) : Promise.resolve("done");
  }, conflict).catch(({ code }) => code);
  return { outcome, calls };
}

describe("a retry on conflict", () => {
  it("tells each attempt whether it must read afresh", async () => {
    assert.deepEqual(await attempts([409, 409]), { outcome: "done", calls: [[false, 0], [true, 1], [true, 2]] });
  });

  it("gives up after ten attempts", async () => {
    const { outcome, calls } = await attempts(Array(20).fill(409));
    assert.deepEqual([outcome, calls.length], [409, 10]);
  });

  it("repeats after no other error, unless it is told to", async () => {
    assert.equal((await attempts([404])).outcome, 404);
    assert.equal((await attempts([404, 409, 500], [404, 409])).outcome, 500);
    assert.equal((await attempts([422, 409], ({ code }) => Promise.resolve(code === 422))).outcome, 409);
  });
});
