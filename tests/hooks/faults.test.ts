import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { eventually } from "../support/eventually.ts";
import { useRunner } from "./support.ts";

/** A module whose hook does `fault` when the CR asks, and otherwise counts its thread's calls. */
function faulty(fault) {
  return {
    "hooks.ts": `const kept: unknown[] = []; let calls = 0;
      export async function reconcile({ cr, signal, log }) {
        if (cr.spec.fault) { ${fault} }
        return { values: { calls: ++calls } };
      }`,
  };
}

// Each leak is bounded, so that a limit that doesn't bind fails the test and not the machine.
const FOREVER = "await new Promise(() => {});";
const MEMORY = /more than its memory limit \(64 MiB\)/;
const FATAL = [
  ["spins", "for (;;);", /kept its thread busy for longer than hooks.timeout \(500ms\)/, { timeoutMs: 500 }],
  ["exits", "process.exit(3);", /ended its thread with exit code 3/],
  ["aborts", "process.abort();", /ended its thread with exit code 134/],
  ["leaves a rejection", 'Promise.reject(new Error("Lost"));', /nothing handled it: Lost \(hooks.ts:3\)/],
  ["throws in a timer", `setTimeout(() => { throw new Error("Late"); }); ${FOREVER}`, /outside any call: Late/],
  ["fills its heap", "for (let n = 0; n < 300; n++) kept.push(new Array(2 ** 17).fill(0.5)); for (;;);", MEMORY],
  ["makes one huge array", `kept.push(new Array(3e7).fill(0.5)); ${FOREVER}`, MEMORY],
  ["keeps buffers", `kept.push(new Uint8Array(1e8).fill(1)); ${FOREVER}`, MEMORY],
  [
    "keeps buffers as it spins",
    "for (let n = 0; n < 400; n++) kept.push(new Uint8Array(1e6).fill(1)); for (;;);",
    MEMORY,
  ],
];

describe("a faulty hook", () => {
  for (const [what, fault, message, options] of FATAL) {
    it(`that ${what} fails its call, and a new thread takes the next`, async () => {
      const { run, log } = await useRunner(faulty(fault), { memoryMb: 64, ...options });
      await run({});
      await assert.rejects(run({ fault: true }), message);
      assert.deepEqual(await run({}), { values: { calls: 1 } });
      assert.match(log.records.find(({ level }) => level === "error").reason, message);
    });
  }

  it("that only makes garbage is left alone", async () => {
    const churn = "for (let n = 0; n < 20; n++) kept[0] = [new Uint8Array(1e7), new Array(1e6).fill(0.5)];";
    const { run } = await useRunner(faulty(churn), { memoryMb: 64 });
    assert.deepEqual(await run({ fault: true }), { values: { calls: 1 } });
  });

  it("that throws keeps its thread, and says where and why", async () => {
    const { run } = await useRunner(faulty('throw new TypeError("No", { cause: new Error("Refused") });'));
    await run({});
    await assert.rejects(run({ fault: true }), {
      message: "The reconcile hook failed: TypeError: No: Refused (hooks.ts:3)",
    });
    assert.deepEqual(await run({}), { values: { calls: 2 } });
  });

  it("that awaits too long, or is cancelled, has its signal aborted and keeps its thread", async () => {
    const waits = `log.info("Waiting"); signal.onabort = () => log.info("Aborted"); ${FOREVER}`;
    const { run, log } = await useRunner(faulty(waits), { timeoutMs: 1000 });
    const count = (message) => log.records.filter((record) => record.message === message).length;
    const slow = assert.rejects(run({ fault: true }), /did not finish within hooks.timeout \(1s\)/);
    assert.deepEqual(await run({}), { values: { calls: 1 } });
    await slow;
    const cancel = new AbortController();
    const cancelled = assert.rejects(run({ fault: true }, { signal: cancel.signal }), /Stopping/);
    await eventually(() => count("Waiting") === 2);
    cancel.abort(new Error("Stopping"));
    await cancelled;
    await eventually(() => count("Aborted") === 2);
    assert.deepEqual(await run({}), { values: { calls: 2 } });
  });

  it("that throws while loading is tried again, ever more slowly", async () => {
    const { run, log } = await useRunner({
      "hooks.ts": 'export function reconcile() {}\nthrow new Error("No token");',
    });
    for (let n = 0; n < 3; n++) await assert.rejects(run({}), /threw while loading: No token \(hooks.ts:2\)/);
    assert.deepEqual(log.records.map(({ after }) => after), ["100ms", "200ms", "400ms"]);
  });

  it("that floods the log is rationed", async () => {
    const { run, log } = await useRunner(faulty('for (let n = 0; n < 50_000; n++) log.info("Again");'));
    await run({ fault: true });
    assert.ok(log.records.some(({ message }) => /logs too fast/.test(message)));
    assert.ok(log.records.length < 25_000);
  });

  it("that returns a function is told so", async () => {
    const { run } = await useRunner(faulty("return { values: { later() {} } };"));
    await assert.rejects(run({ fault: true }), /its result must be plain data/);
  });
});
