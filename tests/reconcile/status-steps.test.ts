import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { inspect } from "node:util";
import { systemClock } from "../../src/common/clock.ts";
import { inProcessRunner } from "../../src/hooks/in-process-runner.ts";
import { trackStatusReads } from "../../src/hooks/status-reads.ts";
import { StatusSteps } from "../../src/reconcile/memory/status-steps.ts";
import { ANY } from "../../src/kube/field-type.ts";
import { simulate } from "../../src/tools/test/simulate.ts";
import { planOf } from "../plan/support.ts";
import { appKatalog } from "../render/rendering.ts";
import { useCluster } from "../support/cluster.ts";
import { compile, condition } from "../support/operator.ts";
import { operate } from "./children-support.ts";
import { names, settle, stalledBy } from "./lifecycle-support.ts";

const cluster = await useCluster();

const inPhase = (phase) => [{ field: "status.phase", equals: phase }];
const move = (from, value, ...more) => ({ path: "phase", value, when: [...inPhase(from), ...more] });
const fields = (...fields) => ({ status: { fields } });
const COUNT = { path: "n", value: "{{ add1 (.status.n | default 0) }}" };

/** It makes a child, prunes it again, and ends with another. */
const CHAIN = {
  onReconcile: { configMaps: [{ name: "passing", when: inPhase("A") }, { name: "final", when: inPhase("C") }] },
  ...fields(
    move("", "A"),
    move("A", "B", "{{ .children.configmap }}"),
    move("B", "C", "{{ not .children.configmap }}"),
  ),
};
const FLIP = fields(move("", "A"), move("A", "B", "{{ .spec.spin }}"), move("B", "A"));
/** It spins through a child, which it sees go only in the reconcile after the prune. */
const CHURN = {
  onReconcile: { configMaps: [{ name: "c", when: inPhase("A") }] },
  ...fields({ path: "phase", value: "{{ if .children.configmap }}B{{ else }}A{{ end }}" }),
};

async function simulated(box, more = {}) {
  const compiled = { conversions: [], ...await compile(appKatalog(JSON.stringify(box))) };
  const cr = { apiVersion: "test.io/v1", kind: "App", metadata: { name: "a" }, spec: { spin: true } };
  const situation = { cr, observed: [], now: 0, steps: [] };
  const test = { ...situation, before: more.before ? situation : undefined };
  return (await simulate(compiled, test, compiled).next()).value;
}

const statusWrites = (op) => op.proxy.writes({ subresource: "status", status: 200 }).map(({ body }) => body);

describe("a status that its entry reads", () => {
  it("moves at once, is ready only at rest, and is planned and tested to the same end", async () => {
    const op = await operate(cluster, CHAIN, { resync: "0" });
    await op.stop();
    await op.put("a");
    const plan = (await planOf(op, [op.entryFor(CHAIN)])).groups.flatMap(({ objects }) => objects);
    const planned = plan.filter(({ kind }) => kind === "ConfigMap").map((
      { action, name },
    ) => [action, name.split("/")[1]]);
    assert.deepEqual(planned, [["create", "final"]]);
    const tested = (await simulated(CHAIN)).changes.map(({ is, child }) => [is, child.name.name]);
    assert.deepEqual(tested, planned);

    op.proxy.requests.length = 0;
    await op.restart();
    await op.ready("a");
    assert.deepEqual(await names(op, "ConfigMap"), ["final"]);
    const told = statusWrites(op).map((cr) => `${cr.status.phase} ${condition(cr, "Ready").status}`);
    assert.deepEqual(told, ["A False", "B False", "C False", "C True"]);
  });

  it("is stopped where it spins, until the CR is edited", async () => {
    const op = await operate(cluster, FLIP, { resync: "50ms" });
    await op.put("a", { spin: true });
    const { message } = await stalledBy(op, "a", "StatusUnsettled");
    assert.match(message, /^status\.phase never settles/);
    await op.assertQuiet();
    assert.equal(statusWrites(op).length, 9);
    assert.equal((await simulated(FLIP)).stall.message, message);
    await settle(op, "a", { spin: false });

    await op.restart(CHURN);
    await stalledBy(op, "a", "StatusUnsettled");
    await op.assertQuiet();
    const group = (await planOf(op, [op.entryFor(CHURN)])).groups.find(({ kind }) => kind === "App");
    assert.deepEqual([group.action, group.already, group.objects[0].message], ["refuse", true, message]);
  });

  it("may cycle for ever on outside events, and follows only what a hook has read", async () => {
    const box = {
      cross: [{ apiVersion: "v1", kind: "ConfigMap", selector: { name: "signal" }, as: "signal" }],
      ...fields({ path: "phase", value: "{{ .cross.signal.data.v }}" }, { path: "echo", value: "{{ .status.phase }}" }),
    };
    const op = await operate(cluster, box, { resync: "0" });
    await op.put("a");
    for (const v of "ABABABABABAB") {
      await op.apply({ kind: "ConfigMap", metadata: { name: "signal" }, data: { v } });
      await op.until("App", "a", ({ status }) => status?.echo === v);
    }
    await op.ready("a");
    assert.deepEqual(statusWrites(op).filter((cr) => condition(cr, "Stalled")), []);

    let calls = 0;
    function reconcile({ cr }) {
      return { status: { call: ++calls, ...cr.spec.reads && { n: Math.min((cr.status?.n ?? 0) + 1, 3) } } };
    }
    await op.delete("App", "a");
    await op.start(op.entryFor({}), {
      hooksFor: () => inProcessRunner({ reconcile }, { clock: systemClock, log: op.log }),
    });
    await settle(op, "ignores", {});
    await settle(op, "reads", { reads: true });
    assert.equal((await op.get("App", "reads")).status.n, 3);
    const ofIgnoring = statusWrites(op).filter(({ metadata }) => metadata.name === "ignores");
    assert.deepEqual(ofIgnoring.filter((cr) => condition(cr, "Ready").status !== "True"), []);
  });

  for (
    const [words, box, expected] of [
      ["a chain of 100 steps", fields({ ...COUNT, when: ["{{ lt (.status.n | default 0) 100 }}"] }), { n: 100 }],
      ["a counter", fields(COUNT), /^status\.n never/],
      ["a cycle through a child", CHURN, /^status\.phase never/],
      ["a field that follows Ready", fields({ path: "up", value: '{{ hasCondition . "Ready" }}' }), { up: true }],
      ["a declared condition that denies itself", {
        status: { conditions: [{ type: "On", when: ['{{ not (hasCondition . "On") }}'] }] },
      }, /^status\.conditions.* never/],
      ["a variable, and a read by index", {
        vars: { n: '{{ index (.status | default dict) "n" | default 0 }}' },
        ...fields({ path: "n", value: "{{ min 3 (add1 .vars.n) }}" }),
      }, { n: 3 }],
      [
        "a loop over a list in it",
        fields(
          { path: "list", value: [{ a: "x" }] },
          { path: "all", value: "-{{ range .status.list }}{{ .a }}{{ end }}" },
        ),
        { all: "-x" },
      ],
    ]
  ) {
    it(`is judged by ork test in ${words}`, async () => {
      const { status, stall } = await simulated(box, { before: box === CHURN });
      if (expected instanceof RegExp) return assert.match(stall.message, expected);
      assert.deepEqual([stall, condition({ status }, "Ready").status], [undefined, "True"]);
      assert.deepEqual(status, { ...status, ...expected });
    });
  }

  it("counts in ork test the Job that an earlier step started", async () => {
    const jobs = [{ name: "job", image: "job", when: inPhase("A") }];
    const { children, status } = await simulated({ onCreate: { jobs }, ...fields(move("", "A"), move("A", "B")) });
    assert.deepEqual([children.map(({ kind }) => kind), status.phase], [["Job"], "B"]);
    assert.match(condition({ status }, "Ready").message, /job has not finished/);
  });
});

describe("the guard against spinning", () => {
  function counter() {
    const clock = { ms: 0, now: () => clock.ms };
    const steps = new StatusSteps(clock);
    const cr = { metadata: { generation: 1 }, status: { n: 0 } };
    const input = {
      cr,
      declared: { fields: [], conditions: [] },
      type: ANY,
      now: new Date(0),
      reads: [{ path: ["n"] }],
    };
    /** One reconcile. Gives the time until the next. */
    function step({ by = 1, version = "1", isRefused = false } = {}) {
      const { n } = cr.status;
      const circumstances = { versions: new Map([["child", { version }]]) };
      const { status, taken } = steps.render({
        ...input,
        cr: { ...cr },
        owned: { n },
        base: { n: n + by },
        circumstances,
      });
      cr.status = isRefused ? { ...status, n } : status;
      return taken(cr.status);
    }
    return { clock, cr, step };
  }

  it("allows one step after each pause, doubles the pause, and ends once nothing moves", () => {
    const { clock, cr, step } = counter();
    const pauses = [];
    for (let count = 0; count < 200 && pauses.length < 7; count++) {
      const ms = step();
      if (ms > 0) pauses.push(ms / 1000);
      clock.ms += ms;
    }
    assert.deepEqual([pauses, cr.status.n], [[10, 20, 40, 80, 160, 300, 300], 106]);
    assert.deepEqual([step({ by: 0 }), condition(cr, "Ready").status], [undefined, "True"]);
  });

  it("allows four times as many steps that each answer another object, with no rest between them", () => {
    const { step } = counter();
    assert.equal(Array.from({ length: 500 }, (_, at) => step({ version: `${at}` })).findIndex((ms) => ms > 0), 397);
  });

  it("doesn't wait for a step that the server won't store", () => {
    const { cr, step } = counter();
    assert.deepEqual([1, 2, 3].map(() => step({ isRefused: true })), [0, undefined, undefined]);
    assert.equal(condition(cr, "Ready").status, "True");
  });
});

describe("the tracking of a hook's reads", () => {
  it("notes only what was touched, and leaves the CR plain to use", () => {
    const plain = () => ({ status: { db: { id: 1, at: 2 }, other: 3 } });
    const cr = plain();
    const reads = trackStatusReads(cr);
    cr.status.other = 3;
    assert.deepEqual([cr.status.db.id, reads], [1, [[], ["db"], ["db", "id"]]]);
    assert.deepEqual([inspect(cr), structuredClone(cr)], [inspect(plain()), plain()]);
  });
});
