import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { closeSync, existsSync, openSync, readFileSync } from "node:fs";
import { join } from "node:path";
import process from "node:process";
import { describe, it } from "node:test";
import { eventually } from "../support/eventually.ts";
import { folderOf, useRunner } from "./support.ts";

/**
 * A CR with `fault` commits it, and one with `waits` stays in its call unless its thread is its own. Each tells which
 * thread served it.
 */
function moduleWith(fault) {
  return {
    "hooks.ts": `import { setTimeout as sleep, setImmediate as turn } from "node:timers/promises";
      import { threadId } from "node:worker_threads";
      const kept: unknown[] = []; let calls = 0;
      export async function reconcile({ cr, log }) {
        const isFirst = ++calls === 1;
        log.info("Called");
        if (cr.spec.fault) { ${fault} }
        if (cr.spec.waits && !isFirst) await new Promise(() => {});
        return { values: { threadId } };
      }`,
  };
}

async function useNeighbours(fault, options) {
  const { run, log, runner } = await useRunner(moduleWith(fault), { memoryMb: 64, ...options });
  const threadOf = async (name, spec = {}) => (await run(spec, { name })).values.threadId;
  const callsOf = (name) =>
    log.records.filter(({ message, key }) => message === "Called" && key === `shop/${name}`).length;
  return { threadOf, callsOf, log, runner };
}

const BUSY = /kept its thread busy/;
const QUICKLY = { timeoutMs: 400 };
const FOREVER = "await new Promise(() => {});";
const FAULTS = [
  ["loops", "for (;;);", BUSY, QUICKLY],
  ["loops after an await", "await sleep(1); for (;;);", BUSY, QUICKLY],
  ["loops on promises", "for (;;) await null;", BUSY, QUICKLY],
  ["runs away in a regular expression", '/(a+)+$/.test("a".repeat(33) + "!");', BUSY, QUICKLY],
  ["exits", "await sleep(1); process.exit(3);", /exit code 3/],
  ["leaves a rejection", 'Promise.reject(new Error("Lost"));', /nothing handled it: Lost/],
  ["throws in a timer", `setTimeout(() => { throw new Error("Late"); }); ${FOREVER}`, /outside any call: Late/],
  ["hogs memory", "kept.push(new Uint8Array(1e8));", /memory limit/],
];

describe("beside a CR whose hook", () => {
  for (const [what, fault, message, options] of FAULTS) {
    it(`${what}, the others are served and it alone is blamed`, async () => {
      const { threadOf } = await useNeighbours(fault, options);
      await threadOf("good");
      await Promise.all([
        assert.rejects(threadOf("bad", { fault: true }), message),
        // One would wait for ever on the shared thread, so it is surely in flight when that breaks.
        threadOf("waiting", { waits: true }),
        threadOf("good"),
      ]);
      const shared = await threadOf("good");
      await assert.rejects(threadOf("bad", { fault: true }), message);
      assert.equal(await threadOf("good"), shared);
      assert.notEqual(await threadOf("bad"), shared);
      assert.equal(await threadOf("bad"), shared);
    });
  }

  it("leaves a loop behind, it is kept apart until it changes", async () => {
    const { threadOf, log } = await useNeighbours("setTimeout(() => { for (;;); }, 20);", QUICKLY);
    await threadOf("bad", { fault: true });
    await threadOf("waiting", { waits: true });
    assert.equal(log.records.find(({ level }) => level === "error").key, "shop/bad");
    const shared = await threadOf("good");
    for (let n = 0; n < 2; n++) assert.notEqual(await threadOf("bad", { fault: true }), shared);
    await threadOf("bad");
    assert.equal(await threadOf("bad"), shared);
  });

  it("loops and misses most checks, as it does when CPU is short, it is still named", async () => {
    const pause = "Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 60)";
    const { threadOf, log } = await useNeighbours(`await turn(); for (;;) ${pause};`, { timeoutMs: 600 });
    await assert.rejects(threadOf("bad", { fault: true }), BUSY);
    assert.equal(log.records.find(({ level }) => level === "error").key, "shop/bad");
  });

  it("stalls the thread for a while, that time isn't held against the others", async () => {
    const { run } = await useRunner({
      "hooks.ts": `export async function reconcile({ cr }) {
        if (!cr.spec.stalls) return void await new Promise((resolve) => setTimeout(resolve, 500));
        for (const end = Date.now() + 800; Date.now() < end;);
      }`,
    }, { timeoutMs: 1200 });
    await Promise.all([run({ stalls: true }, { name: "slow" }), run({}, { name: "good" })]);
  });

  it("loops but gives way, the loop doesn't outlive its call for long", async () => {
    const { threadOf, log } = await useNeighbours("for (;;) { for (let n = 0; n < 1e5; n++); await turn(); }", QUICKLY);
    await assert.rejects(threadOf("bad", { fault: true }), /hooks.timeout/);
    await eventually(() => log.records.some(({ key, reason }) => key === "shop/bad" && BUSY.test(reason)));
  });
});

describe("of several CRs whose hooks loop", () => {
  it("none holds up a healthy one twice, and only one is retried at a time", async () => {
    const { threadOf, callsOf, runner } = await useNeighbours("for (;;);", QUICKLY);
    const failed = [];
    const fail = (name) => assert.rejects(threadOf(name, { fault: true }), BUSY).then(() => failed.push(name));
    await Promise.all([...["a", "b", "c"].map(fail), threadOf("good")]);
    await eventually(() => runner.problem() === undefined);
    await Promise.all(["a", "b", "c"].map(fail));
    // The first is run again, which takes time, and the others get their last error at once.
    assert.deepEqual(failed.slice(3), ["b", "c", "a"]);
    assert.deepEqual(["b", "c", "good"].map(callsOf), [1, 1, 1]);
  });
});

describe("a hook that keeps memory from each call", () => {
  it("has its thread replaced, which is reported, and no CR is blamed", async () => {
    const { threadOf, runner } = await useNeighbours("kept.push(new Uint8Array(2e7));");
    await threadOf("good");
    assert.equal(runner.problem(), undefined);
    for (let n = 0; n < 9; n++) await threadOf(`cr-${n}`, { fault: true });
    assert.match(runner.problem(), /keeps filling its memory limit \(64 MiB\)/);
  });
});

describe("a thread that cannot be stopped", () => {
  it("is reported until it ends, and its CR is not run again meanwhile", async () => {
    const pipe = join(folderOf({}), "pipe");
    execFileSync("mkfifo", [pipe]);
    const blocks = `await turn(); (await import("node:fs")).readFileSync(${JSON.stringify(pipe)});`;
    const { threadOf, callsOf, runner } = await useNeighbours(blocks, QUICKLY);
    try {
      await Promise.all([assert.rejects(threadOf("bad", { fault: true }), BUSY), threadOf("good")]);
      assert.match(runner.problem(), /stuck/);
      await assert.rejects(threadOf("bad", { fault: true }), BUSY);
      // Once on the shared thread, and once alone.
      assert.equal(callsOf("bad"), 2);
    } finally {
      closeSync(openSync(pipe, "r+"));
    }
    await eventually(() => runner.problem() === undefined);
  });
});

// Only Linux shows a process's threads as files.
describe("a retired thread", { skip: process.platform !== "linux" }, () => {
  const ENDINGS = [
    ["a loop", "for (;;);"],
    ["a loop that catches everything", "for (;;) try { for (;;); } catch {}"],
    ["a regular expression", '/(a+)+$/.test("a".repeat(60) + "!");'],
    ["keeping memory", "for (let n = 0; n < 5; n++) kept.push(new Array(25e5).fill(0.5)); for (;;);"],
  ];
  for (const [what, fault] of ENDINGS) {
    it(`really ends after ${what}`, async () => {
      const file = join(folderOf({}), "task");
      const { run } = await useRunner({
        "hooks.ts": `import { readlinkSync, writeFileSync } from "node:fs";
          const kept: unknown[] = [];
          export function reconcile() { writeFileSync(${
          JSON.stringify(file)
        }, readlinkSync("/proc/thread-self")); ${fault} }`,
      }, { memoryMb: 64, ...QUICKLY });
      await assert.rejects(run({}), /busy|memory/);
      await eventually(() => !existsSync(`/proc/${readFileSync(file, "utf8")}`));
    });
  }

  it("really ends when calls that each keep memory are still coming in", async () => {
    const { run, log, runner } = await useRunner({
      "hooks.ts": `import { readlinkSync } from "node:fs";
        console.log(readlinkSync("/proc/thread-self"));
        const kept: unknown[] = [];
        export async function reconcile() { kept.push(new Uint8Array(2e7).fill(1)); await null; }`,
    }, { memoryMb: 100 });
    await Promise.all(["a", "b", "c"].map(async (name) => {
      for (let n = 0; n < 6; n++) await run({}, { name });
    }));
    await runner.close();
    const tasks = log.records.filter(({ level }) => level === "info").map(({ message }) => `/proc/${message}`);
    assert.ok(tasks.length > 1);
    await eventually(() => !tasks.some(existsSync));
  });
});
