import assert from "node:assert/strict";
import { test } from "node:test";
import { Answers } from "../../src/reconcile/memory/answers.ts";
import { appKatalog } from "../render/rendering.ts";
import { compile } from "../support/operator.ts";

const [GOOD, BAD] = [{ status: 200, body: "", error: "" }, { status: 500, body: "", error: "no" }];
const FIRST = { request: "r", credential: "c", generation: 1 };

async function callOf(rest, { block = "onReconcile", entry } = {}) {
  const box = `${block}: { external: [{ name: a, url: "https://api.example.com", ${rest} }] }`;
  return (await compile(appKatalog(box, entry))).revisions[0].calls[0];
}

function untilOf(call, answers, next = FIRST) {
  const kept = new Answers();
  for (const answer of answers) kept.keep("a", FIRST, answer, 0);
  return kept.find(call, next)?.until;
}

test("how long an answer holds", async () => {
  const [read, write, cached] = [await callOf(""), await callOf("method: POST"), await callOf("cacheFor: 1h")];
  assert.equal(untilOf(read, [GOOD]), Infinity);
  assert.equal(untilOf(await callOf("", { entry: "resync: 30s" }), [GOOD]), 30_000);
  assert.equal(untilOf(await callOf("", { entry: "resync: 0" }), [GOOD]), Infinity);
  assert.equal(untilOf(await callOf("", { block: "onCreate" }), [GOOD]), Infinity);
  assert.equal(untilOf(write, [GOOD]), Infinity);
  assert.equal(untilOf(cached, [GOOD]), 3_600_000);

  const after = (change) => [read, write, cached].map((call) => untilOf(call, [GOOD], { ...FIRST, ...change }));
  assert.deepEqual(after({ generation: 2 }), [0, Infinity, 3_600_000]);
  assert.deepEqual(after({ credential: "d" }), [0, Infinity, 0]);
  assert.deepEqual(after({ request: "s" }), [undefined, undefined, undefined]);
});

test("a failure is tried again with a backoff, or at once with another token", async () => {
  const write = await callOf("method: POST");
  assert.deepEqual([1, 2, 3, 20].map((count) => untilOf(write, Array(count).fill(BAD))), [1000, 2000, 4000, 300_000]);
  assert.equal(untilOf(write, [BAD, BAD, GOOD, BAD]), 1000);
  assert.equal(untilOf(write, [BAD], { ...FIRST, credential: "d" }), 0);
  assert.equal(untilOf(await callOf("continueOnError: true, cacheFor: 30s"), Array(20).fill(BAD)), 30_000);
});
