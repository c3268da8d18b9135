import assert from "node:assert/strict";
import { describe, it } from "node:test";
import * as fc from "fast-check";
import { approve, pause, resume, undo } from "../../src/rollout/commands.ts";
import { fuzzing } from "../fuzz/support.ts";
import { simulate } from "./simulation.ts";

const MINUTE = 60_000;
const good = () => ({});
const stalls = () => ({ is: "stalled" });
const hangs = () => ({ is: "waiting" });
const byEnv = { describe: (index) => ({ labels: { env: ["prod", "prod", "staging", "dev"][index % 4] } }) };

describe("the waves", () => {
  for (
    const [count, waves, totals] of [
      [200, undefined, [1, 20, 100, 200]],
      [3, undefined, [1, 2, 3]],
      [1, undefined, [1]],
      [10, [2, 5], [2, 5, 10]],
      [10, [1, 1, "1"], [1, 2, 3, 10]],
      [10, ["25%", "100%"], [3, 10]],
      [10, [], [10]],
      [8, ["env=dev", { matchLabels: { env: "staging" } }], [2, 4, 8]],
      [8, ["env=typo"], [1, 8]],
    ]
  ) {
    it(`${JSON.stringify(waves ?? "by default")} take ${count} CRs to ${totals.join(", ")}, with no waiting`, () => {
      const sim = simulate(count, byEnv).release("r2", good, { waves });
      assert.equal(sim.settle().phase, "complete");
      assert.deepEqual([sim.waves, sim.report.waves], [totals, totals.length]);
    });
  }

  it("take the Ready CRs first, and don't wait for the others or halt at them", () => {
    const unlessBroken = (cr) => cr.isBroken ? { is: "stalled" } : {};
    const sim = simulate(4, { describe: (index) => ({ isBroken: index < 2 }), first: unlessBroken });
    sim.release("r2", unlessBroken, { soak: "1m" }).settle();
    assert.deepEqual(sim.on("r2"), [2]);
    sim.settings = {};
    assert.equal(sim.settle().phase, "complete");
  });

  it("are tried on a CR that is busy with an edit, if none is Ready, but not on one that has long been unready", () => {
    const edited = () => simulate(10, { describe: () => ({ isEdited: true }), first: hangs });
    const busy = edited().release("r2", stalls);
    assert.deepEqual([busy.settle().phase, busy.on("r2")], ["halted", [0]]);
    const broken = edited();
    broken.pass(10 * MINUTE);
    assert.equal(broken.release("r2", stalls).settle().phase, "complete");
  });

  it("count only the CRs that change, and keep the others on the old revision until the end", () => {
    const sim = simulate(100).release("r2", ({ key }) => key < "ns/cr-090" ? { changes: false } : { is: "waiting" });
    assert.deepEqual([sim.settle().total, sim.on("r2")], [10, [90]]);
  });

  it("try another single CR if the first is deleted before it is Ready", () => {
    const sim = simulate(100).release("r2", hangs);
    sim.settle();
    sim.crs.shift();
    sim.settle();
    assert.deepEqual(sim.on("r2"), [1]);
  });

  it("soak for as long as was asked, from when the wave is Ready, through a failover", () => {
    let is = "waiting";
    const sim = simulate(2).release("r2", () => ({ is }), { soak: "5m" });
    sim.settle();
    is = "ready";
    assert.equal(sim.pass(MINUTE).phase, "soaking");
    sim.now += 4 * MINUTE;
    sim.failOver();
    sim.step();
    assert.deepEqual([sim.pass(MINUTE - 1).updated, sim.dueAt - sim.now], [1, 1]);
    assert.equal(sim.pass(1).updated, 2);
    is = "stalled";
    assert.equal(sim.pass(MINUTE).phase, "halted");
  });
});

describe("a halt", () => {
  it("comes after 10 minutes without Ready, and no sooner", () => {
    const sim = simulate(10).release("r2", hangs);
    assert.equal(sim.settle().waitingFor.cr, "ns/cr-000");
    assert.equal(sim.pass(10 * MINUTE - 1).phase, "progressing");
    assert.deepEqual([sim.pass(1).phase, sim.report.failure.cause, sim.on("r2")], ["halted", "timeout", [0]]);
  });

  it("sends new CRs to the stable revision, and leaves those that began on the halted one", () => {
    const sim = simulate(3).release("r2", hangs);
    sim.settle();
    sim.add();
    sim.settle();
    sim.pass(10 * MINUTE);
    sim.add();
    sim.settle();
    assert.deepEqual([sim.on("r2"), sim.on("r1")], [[0, 3], [1, 2, 4]]);
  });

  it("lasts if the CR recovers, until it is resumed or the settings change", () => {
    for (const goOn of [(sim) => sim.command(resume), (sim) => (sim.settings = { timeout: "1h" }, sim.settle())]) {
      let is = "stalled";
      const sim = simulate(3).release("r2", () => ({ is }));
      sim.settle();
      is = "ready";
      assert.equal(sim.settle().phase, "halted");
      assert.equal(goOn(sim).phase, "complete");
    }
  });

  it("of a revert ends when the hurt CR recovers", () => {
    const sim = simulate(3).release("r2", stalls);
    sim.settle();
    let is = "waiting";
    sim.release("r1", () => ({ is })).settle();
    assert.match(sim.pass(10 * MINUTE).message, /^Revision 1 is halted.*rollout resume/);
    sim.failOver();
    sim.step();
    assert.equal(sim.report.phase, "halted");
    is = "ready";
    assert.equal(sim.settle().phase, "complete");
  });

  it("comes again after one more CR, if a bad revision is resumed", () => {
    const sim = simulate(100).release("r2", stalls);
    sim.settle();
    assert.deepEqual([sim.command(resume).phase, sim.on("r2")], ["halted", [0, 1]]);
  });

  it("takes back the CRs of the wave that no worker has come to", () => {
    const sim = simulate(10).release("r2", stalls, { waves: [5] });
    sim.crs.forEach(sim.reconcile);
    sim.step();
    sim.reconcile(sim.crs[0]);
    for (const cr of sim.crs.slice(2, 5)) cr.untouchedOn = "r1";
    sim.step();
    assert.deepEqual([sim.report.phase, sim.on("r2")], ["halted", [0, 1]]);
  });

  it("gives way to a newer revision, which must mend the hurt CRs before it goes on", () => {
    const hurtsSeventh = ({ key }) => key.endsWith("7") ? { is: "stalled" } : {};
    const sim = simulate(20, byEnv).release("r2", hurtsSeventh);
    assert.equal(sim.settle().updated, 10);
    sim.failOver();
    sim.release("r3", (cr) => ({ ...hurtsSeventh(cr), changes: false })).settle();
    assert.deepEqual([sim.report.phase, sim.on("r3")], ["halted", [7]]);
    sim.release("r4", good, { waves: ["env=prod"], soak: "1m" }).settle();
    assert.deepEqual(sim.on("r4"), [7]);
  });

  it("is undone in one wave, without approval, with onFailure: undo", () => {
    const sim = simulate(20, { first: () => ({ deletes: ["Service"] }) });
    sim.release("r2", ({ key }) => key.endsWith("7") ? { is: "stalled" } : {}, { onFailure: "undo" }).settle();
    assert.deepEqual([sim.waves, sim.on("r2")], [[1, 2, 10, 10], []]);
    assert.match(sim.report.message, /^Revision 2 is undone, because ns\/cr-007 stalled/);
  });
});

describe("approval", () => {
  const deletesFrom = (count, kind = "Service") => ({ key }) =>
    Number(key.slice(-3)) >= 20 - count ? { deletes: [kind] } : {};

  it("is needed from the sixth CR on, before any is touched", () => {
    assert.equal(simulate(20).release("r2", deletesFrom(5)).settle().phase, "complete");
    const sim = simulate(20).release("r2", deletesFrom(6));
    assert.deepEqual([sim.settle().phase, sim.on("r2")], ["awaitingApproval", []]);
    assert.equal(sim.command(approve).phase, "complete");
  });

  it("holds for one revision and the kinds that were listed", () => {
    let kinds = ["Service"];
    const sim = simulate(20).release("r2", () => ({ deletes: kinds }), { soak: "1m" });
    sim.settle();
    sim.command(approve);
    kinds = ["Service", "Secret"];
    assert.deepEqual(sim.pass(MINUTE).deletions.kinds, { Secret: 19 });
    assert.deepEqual(sim.release("r3", deletesFrom(6)).settle().deletions.kinds, { Service: 6 });
  });

  it("is given in the Katalog by allowDeleting", () => {
    const settings = { allowDeleting: ["Service"] };
    assert.equal(simulate(20).release("r2", deletesFrom(20), settings).settle().phase, "complete");
    assert.equal(simulate(20).release("r2", deletesFrom(20, "Secret"), settings).settle().phase, "awaitingApproval");
  });

  it("takes what a changed hook deletes from the first CR to be deleted from all", () => {
    const sim = simulate(20).release("r2", () => ({ deletes: ["Service"], trial: true }));
    const { deletions } = sim.settle();
    assert.deepEqual([deletions.crs, deletions.isEstimate, deletions.children.length, sim.on("r2")], [20, true, 1, []]);
  });
});

describe("a CR that is being deleted", () => {
  it("ends on the revision that it began on, unless its cleanup fails there and a newer one has completed", () => {
    const cleanup = ({ key }) => ({ is: ["waiting", "stalled", "ready"][key.at(-1)] });
    const sim = simulate(3, { describe: (index) => index < 2 ? { hold: "leaving" } : {}, first: cleanup });
    sim.release("r2", good, { soak: "1m" }).settle();
    assert.deepEqual(sim.on("r2"), [2]);
    assert.deepEqual([sim.pass(MINUTE).phase, sim.on("r1")], ["complete", [0]]);
  });
});

describe("the history", () => {
  it("keeps the contents of the last two revisions and of those in use, and the names of ten more", () => {
    const sim = simulate(2);
    sim.crs[0].hold = "paused";
    for (let number = 2; number <= 15; number++) sim.release(`r${number}`, good).settle();
    const numbers = (revisions) => revisions.map(({ number }) => number);
    assert.deepEqual(numbers(sim.state.revisions.filter(({ contents }) => contents)), [1, 14, 15]);
    assert.deepEqual(numbers(sim.state.revisions), [1, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]);
    assert.deepEqual([sim.report.held, sim.report.heldCrs], [1, ["ns/cr-000"]]);
    sim.crs[0].hold = undefined;
    sim.settle();
    assert.deepEqual(numbers(sim.state.revisions.filter(({ contents }) => contents)), [14, 15]);
  });

  it("refuses commands that have nothing to act on", () => {
    const sim = simulate(1);
    assert.throws(() => undo(sim.state), /no earlier revision/);
    assert.throws(() => approve(sim.state), /not waiting for approval/);
    assert.throws(() => resume(sim.state), /not paused, halted or undone/);
    sim.release("r2", good).settle();
    sim.command(undo);
    assert.throws(() => undo(sim.state), /Revision 2 is undone already/);
  });
});

describe("whatever happens in between", () => {
  it("a revision that hurts every CR reaches one, and a good one then reaches them all", () => {
    const events = {
      step: (sim) => sim.step(),
      stepOutdated: (sim) => sim.step({ isOutdated: true }),
      reconcile: (sim, pick) => sim.reconcile(sim.crs[pick % sim.crs.length]),
      reconcileAll: (sim) => sim.crs.forEach(sim.reconcile),
      failOver: (sim) => sim.failOver(),
      wait: (sim) => sim.now += 4 * MINUTE,
      pauseOrNot: (sim) => sim.state = sim.state.paused ? resume(sim.state) : pause(sim.state),
      goBack: (sim) => sim.release("r1"),
      comeBack: (sim) => sim.release("bad"),
      retune: (sim, pick) => sim.settings = { ...sim.settings, timeout: `${1 + pick % 20}m` },
    };
    const script = fc.array(fc.tuple(fc.constantFrom(...Object.keys(events)), fc.nat()), {
      maxLength: 60,
      size: "max",
    });
    const choices = [fc.constantFrom(stalls, hangs), fc.constantFrom("halt", "undo"), script];
    const property = fc.property(...choices, (bad, onFailure, script) => {
      const sim = simulate(12).release("bad", bad, { onFailure });
      for (const [event, pick] of script) {
        events[event](sim, pick);
        assert.ok(sim.on("bad").length <= 1);
      }
      sim.state = { ...sim.state, paused: undefined };
      assert.deepEqual([sim.release("good", good).settle().phase, sim.on("good").length], ["complete", 12]);
    });
    fc.assert(property, fuzzing(100));
  });
});
