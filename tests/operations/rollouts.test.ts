import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { planOf } from "../plan/support.ts";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { isForRollout } from "../support/operator.ts";
import { job, runbook, useRunbook } from "./support.ts";

const cluster = await useCluster();
const version = (n, entry) => runbook(`[${job("one")}, ${job(`two${n}`)}]`, { image: `db${n}`, entry });

describe("a run and a new Katalog", () => {
  for (const rollout of [true, false]) {
    it(`ends on the revision that it began with, through two more and their restarts (rollout: ${rollout})`, async () => {
      const entry = `rollout: ${rollout}`;
      const book = await useRunbook(cluster, version(1, entry));
      const { op } = book;
      await op.put("b", { version: "1" });
      await op.put("a", { version: "2" });
      await Promise.all([op.ready("b"), book.atStep("one")]);
      for (const n of [2, 3]) {
        await book.run(version(n, entry));
        await book.serves({ image: `db${n}:1`, state: "up" }, "b");
        await eventually(() =>
          assert.deepEqual([op.report().rollout.phase, op.report().rollout.held], ["complete", 1])
        );
      }
      await book.run(version(3, entry));
      await book.end("one");
      await book.end("two1");
      assert.equal((await book.ended(1)).result, "Succeeded");
      await book.serves({ image: "db3:2", state: "up" });
      assert.equal((await book.jobs()).length, 2);
    });
  }

  it("that starts runs is shown by plan, waits for the first without a timeout, and halts if that fails", async () => {
    const entry = "rollout: { timeout: 1ms, waves: [1] }";
    const book = await useRunbook(cluster, version(1, entry));
    const { op } = book;
    await op.put("b", { version: "1" });
    await op.ready("b");
    const next = version(1, `${entry}\nmutation: { rules: [{ field: spec.version, override: "2" }] }`);
    const plan = await planOf(op, book.entry(next));
    assert.deepEqual(plan.lines.filter((line) => !line.startsWith("change App")), ["operate App a", "operate App b"]);
    assert.match(
      plan.text,
      /It starts the operation "upgrade", for the change of spec.version from "1" to "2"\. Its steps: one, two1/,
    );

    await book.run(next);
    await book.end("one");
    await book.atStep("two1");
    await eventually(() => op.report().rollout.waitingFor?.message.includes("two1") ?? false);
    assert.equal(op.report().rollout.phase, "progressing");
    await book.end("two1", { exitCode: 1 });
    await eventually(() => op.report().rollout.phase === "halted");
    assert.equal((await op.get("App", "b")).status.operations, undefined);
  });

  it("whose revision wasn't kept fails once its Job has ended, and starts no step of the new one", async () => {
    const book = await useRunbook(cluster, version(1));
    const { op } = book;
    await op.put("a", { version: "2" });
    await book.atStep("one");
    await op.stop();
    op.proxy.answer(isForRollout, 403);
    await book.run(version(2));
    await book.end("one");
    assert.match((await book.ended(1)).message, /the revision that it began with wasn't kept/);
    assert.deepEqual([(await book.jobs()).length, await book.server()], [1, { image: "db1:1", state: "up" }]);
  });
});
