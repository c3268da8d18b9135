import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { approve } from "../../src/rollout/commands.ts";
import { planOf } from "../plan/support.ts";
import { useFleet } from "../rollout/support.ts";
import { calendarClock } from "../support/calendar-clock.ts";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { useOperator } from "../support/operator.ts";

const cluster = await useCluster();
const MINUTE = 60_000;

async function operate(body, start = "2030-01-01T00:00:00Z") {
  const op = await useOperator(cluster);
  await op.crd();
  const clock = calendarClock(start);
  const run = () => op.start(op.entry(body, "App", { resync: "0" }), { clock });
  /** Waits until nothing is left to do but for one timer at this time. */
  const waitsFor = (time) =>
    eventually(() => {
      const { queueDepth, workersActive } = op.report();
      assert.deepEqual([clock.timersAt(time), queueDepth, workersActive], [1, 0, 0]);
    });
  return { op, clock, run, waitsFor };
}

describe("a CR that waits for a time", () => {
  it("has one timer and makes no requests, and follows its window as the clocks go forward", async () => {
    const { op, clock, run, waitsFor } = await operate(
      `timeZone: Europe/Berlin
       operatorBox: { onReconcile: { configMaps: [{ name: open, when: [{ time: { after: "09:00", before: "18:00" } }] }] } }`
        .replace(/\n +/, "\n"),
      "2030-03-30T07:00:00Z",
    );
    await op.put("a");
    await run();
    await op.ready("a");
    await waitsFor("2030-03-30T08:00:00Z");
    const start = op.proxy.requests.length;
    await clock.advance(59 * MINUTE);
    await waitsFor("2030-03-30T08:00:00Z");
    assert.deepEqual(op.proxy.requests.slice(start).filter(({ query }) => !query.watch).map(({ path }) => path), []);

    await clock.advance(MINUTE);
    await op.until("ConfigMap", "open");
    await waitsFor("2030-03-30T17:00:00Z");
    await clock.advance(9 * 60 * MINUTE);
    await op.gone("ConfigMap", "open");
    await waitsFor("2030-03-31T01:00:00Z");
    await clock.advance(8 * 60 * MINUTE);
    await waitsFor("2030-03-31T07:00:00Z");
    await clock.advance(6 * 60 * MINUTE);
    await op.until("ConfigMap", "open");
  });

  const LASTING = `
    operatorBox:
      status:
        fields:
          - { path: phase, value: Fine }
          - { path: phase, value: Late, when: [{ field: spec.down, equals: true, for: 10m }] }
  `;

  it("keeps the start of a `for` through a restart, and begins again after a break", async () => {
    const { op, clock, run, waitsFor } = await operate(LASTING);
    await op.put("a", { down: true });
    await run();
    await waitsFor("2030-01-01T00:10:00Z");
    await op.stop();
    await clock.advance(6 * MINUTE);
    await run();
    await waitsFor("2030-01-01T00:10:00Z");
    assert.equal((await op.get("App", "a")).status.phase, "Fine");
    await clock.advance(4 * MINUTE);
    await op.until("App", "a", ({ status }) => status.phase === "Late");

    await op.put("a", { down: false });
    await op.until("App", "a", ({ status }) => status.phase === "Fine");
    await op.put("a", { down: true });
    await waitsFor("2030-01-01T00:20:00Z");
    assert.equal((await op.get("App", "a")).status.phase, "Fine");
  });

  it("is stalled while the start of a `for` can't be recorded", async () => {
    const { op, run, waitsFor } = await operate(LASTING);
    const permit = op.proxy.answer({ resource: "controllerrevisions" }, 403);
    await op.put("a", { down: true });
    await run();
    const { reason, message } = await op.condition("a", "Stalled");
    assert.equal(reason, "RecordForbidden");
    assert.match(message, /"for".*needs list and watch on controllerrevisions/);
    permit();
    await op.ready("a");
    await waitsFor("2030-01-01T00:10:00Z");
  });

  it("starts no `for` on an object that is only supposed to be missing, and breaks none on one not yet looked up", async () => {
    const { op, clock, run, waitsFor } = await operate(`
      operatorBox:
        cross: [{ apiVersion: v1, kind: ConfigMap, selector: { name: there }, as: there }]
        vars:
          aged: { $when: [{ field: "{{ resourceExists .children.last }}", for: 10m }], is: true }
        onReconcile:
          configMaps:
            - { name: fallback, when: [{ field: cross.there, exists: false, for: 1m }] }
            - { id: first, name: first }
            - { name: "{{ .children.first.metadata.name }}-copy" }
            - { id: last, name: last }
        status: { fields: [{ path: aged, value: "{{ .vars.aged.is }}" }] }
    `);
    await op.apply({ kind: "ConfigMap", metadata: { name: "there" } });
    await op.put("a");
    await run();
    await op.ready("a");
    await waitsFor("2030-01-01T00:10:00Z");
    assert.equal(clock.timersAt("2030-01-01T00:01:00Z"), 0);
    await clock.advance(10 * MINUTE);
    await op.until("App", "a", ({ status }) => status.aged === true);
  });
});

describe("deleteWhen", () => {
  it("deletes a CR and its children on time, unless it is paused, denied or extended", async () => {
    const { op, clock, run } = await operate(`
      validation: { rules: [{ field: spec.bad, exists: false }] }
      operatorBox:
        deleteWhen: ['{{ olderThan .spec.life "2030-01-01T00:00:00Z" }}']
        onReconcile: { configMaps: [{ name: "{{ .metadata.name }}" }] }
    `);
    const names = ["due", "paused", "denied", "extended"];
    for (const name of names) await op.put(name, { life: "1h" });
    await run();
    for (const name of names) await op.ready(name);
    await op.put("paused", { life: "1h" }, { annotations: { "orkestra.orkspace.io/paused": "true" } });
    await op.put("denied", { life: "1h", bad: true });
    await op.put("extended", { life: "2h" });
    await op.condition("paused", "Paused");
    await op.condition("denied", "Stalled");
    await op.ready("extended");

    await clock.advance(60 * MINUTE);
    await op.gone("App", "due");
    await op.gone("ConfigMap", "due");
    await eventually(async () =>
      assert.match((await op.events("Expired"))[0].message, /deleteWhen \(katalog.yaml:\d+/)
    );
    await eventually(() => clock.timersAt("2030-01-01T02:00:00Z") === 1 && op.report().workersActive === 0);
    const left = (await op.list("App")).filter(({ metadata }) => !metadata.deletionTimestamp);
    assert.deepEqual(left.map(({ metadata }) => metadata.name), ["denied", "extended", "paused"]);

    await op.put("paused", { life: "1h" });
    await op.gone("App", "paused");
  });

  it("shows in a plan and holds a rollout for approval, even behind a new `for`", async () => {
    const box = (more) => `operatorBox: { status: { fields: [{ path: a, value: b }] }, ${more} }`;
    const fleet = await useFleet(cluster, 6, { first: box("") });
    const { op } = fleet;
    const always = box('deleteWhen: ["{{ true }}"]');
    for (const text of [always, box('deleteWhen: [{ field: "{{ true }}", for: 1h }]')]) {
      const plan = await planOf(op, fleet.entry(text));
      assert.deepEqual(plan.lines, fleet.names.map((name) => `delete App ${name}`));
      assert.match(plan.text, /× 6 Apps: delete App\n.*\n +deleteWhen \(katalog.yaml:\d+:\d+\) holds/);
      assert.deepEqual(plan.rollouts[0].approval.kinds, { App: 6 });
    }
    await fleet.run(always);
    await fleet.reaches({ phase: "awaitingApproval" });
    assert.equal((await op.list("App")).length, 6);
    await fleet.command(approve);
    for (const name of fleet.names) await op.gone("App", name);
    await fleet.reaches({ phase: "complete" });
  });
});
