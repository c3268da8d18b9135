import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { systemClock } from "../../src/common/clock.ts";
import { SlowLane, SlowQueue } from "../../src/engine/slow-lane.ts";
import { configMap, hasValue } from "../runtime/support.ts";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { dedent, useOperator } from "../support/operator.ts";

const cluster = await useCluster();

const SQUARE = "{{ range .spec.list }}{{ range $.spec.list }}{{ end }}{{ end }}done";
const [CHEAP, EXPENSIVE, TOO_MUCH] = [2, 300, 2000].map((length) => ({ list: Array(length).fill(1) }));

/** Runs an entry with a slow lane of its own. `seen` has the CRs that gave way, and those that rendered in a turn. */
async function start(body, hook?) {
  const op = await useOperator(cluster);
  await op.crd();
  let skippedMs = 0;
  const clock = { ...systemClock, now: () => systemClock.now() + skippedMs };
  const seen = { deferred: [], rendered: [] };
  const lane = SlowLane.of(clock);
  const spend = lane.spend.bind(lane);
  let [spends, extraMs] = [0, 0];
  lane.spend = () => (spends++, spend(extraMs));
  async function intercept({ object }, next) {
    const before = spends;
    const outcome = await next();
    if (outcome.result === "deferred") seen.deferred.push(object.metadata.name);
    if (spends > before) seen.rendered.push(object.metadata.name);
    return outcome;
  }
  const hooks = hook && { reconcile: (_, children) => Promise.resolve(hook(children)), close: async () => {} };
  await op.start(op.entry(`workers: 1\n${dedent(body)}`, "App", { resync: "30ms" }), {
    clock,
    intercept,
    hooksFor: () => hooks,
  });
  function openLane() {
    [extraMs, skippedMs] = [0, 10_000];
    // Any queue's review has the lane look at the time again.
    new SlowQueue(lane, () => {}).clear();
  }
  return { op, seen, openLane, closeLane: () => extraMs = 10_000 };
}

async function assertStalledAfter({ op, seen }, renders) {
  await eventually(() => seen.rendered.length >= renders);
  assert.match((await op.condition("bad", "Stalled")).message, /limit of 1,000,000 steps/);
  await op.resyncs(4);
  assert.equal(seen.rendered.length, renders);
}

describe("an expensive render", () => {
  it("waits without a worker, a status or a failure, and is served at once when it is made cheap", async () => {
    const { op, seen, closeLane } = await start(configMap(SQUARE));
    closeLane();
    await op.put("first", EXPENSIVE);
    await op.ready("first");
    await op.put("second", EXPENSIVE);
    await eventually(() => seen.deferred.includes("second"));
    await op.put("cheap", CHEAP);
    await op.ready("cheap");
    assert.equal((await op.get("App", "second")).status, undefined);
    assert.ok(!seen.deferred.includes("cheap") && op.report().queueDepth > 0);
    assert.equal(op.report().errorRate, 0);

    const renders = seen.rendered.length;
    await op.put("second", CHEAP);
    await hasValue(op, "second", "done");
    assert.equal(seen.rendered.length, renders);
  });

  it("goes ahead of new ones if it has succeeded before", async () => {
    const { op, seen, closeLane, openLane } = await start(configMap(SQUARE));
    closeLane();
    await op.put("known", EXPENSIVE);
    await op.ready("known");
    for (const name of ["new", "known"]) await op.put(name, { ...EXPENSIVE, edited: true });
    await eventually(() => /new.*known/.test(seen.deferred.join()));
    openLane();
    await op.ready("new");
    // The status is on the server before the pass that wrote it has ended.
    await eventually(() => seen.rendered.includes("new"));
    assert.deepEqual(seen.rendered.slice(0, 3), ["known", "known", "new"]);
  });

  it("costs no second call of the hook", async () => {
    let callsBeforeChild = 0;
    function hook(children) {
      if (children.length === 0) callsBeforeChild++;
      return { values: { word: "hooked" } };
    }
    const { op, seen } = await start(configMap(`${SQUARE} {{ .hook.word }}`), hook);
    await op.put("large", EXPENSIVE);
    await hasValue(op, "large", "done hooked");
    assert.deepEqual([seen.deferred[0], callsBeforeChild], ["large", 1]);
  });

  it("is what a CR with hundreds of children has, and they are all made", async () => {
    const { op, seen } = await start(`
      operatorBox:
        onCreate:
          configMaps: [{ name: "c-{{ .index }}", forEach: { field: spec.list }, data: { a: b } }]`);
    await op.put("large", { list: Array(210).fill(1) });
    await op.ready("large");
    assert.equal(seen.deferred[0], "large");
    assert.equal((await op.list("ConfigMap")).filter(({ data }) => data.a).length, 210);
  });
});

describe("a render that ran out of budget", () => {
  it("is repeated for a change to the CR, and not for a resync or its own status", async () => {
    const run = await start(configMap(SQUARE));
    await run.op.put("bad", TOO_MUCH);
    await assertStalledAfter(run, 1);
    await run.op.patch("App", "bad", { metadata: { labels: { any: "change" } } });
    await assertStalledAfter(run, 2);
    await run.op.put("bad", EXPENSIVE);
    await run.op.ready("bad");
  });

  it("is repeated only when what it read through cross changes", async () => {
    const cross = "  cross: [{ apiVersion: v1, kind: Secret, as: other, selector: { name: other } }]";
    const run = await start(`${configMap(SQUARE)}\n${cross}`);
    await run.op.put("bad", TOO_MUCH);
    await assertStalledAfter(run, 1);
    await run.op.apply({ kind: "Secret", metadata: { name: "other" } });
    await assertStalledAfter(run, 2);
  });

  it("is repeated only when its hook's answer changes", async () => {
    let word = "a";
    const run = await start(configMap(SQUARE), () => ({ values: { word }, requeueAfterMs: 20 }));
    await run.op.put("bad", TOO_MUCH);
    await assertStalledAfter(run, 1);
    word = "b";
    await assertStalledAfter(run, 2);
  });

  it("is not repeated at resyncs where it is the status's", async () => {
    const run = await start(`operatorBox: { status: { fields: [{ path: a, value: "${SQUARE}" }] } }`, () => ({}));
    await run.op.put("bad", TOO_MUCH);
    await assertStalledAfter(run, 1);
  });
});
