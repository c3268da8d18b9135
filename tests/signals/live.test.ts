import assert from "node:assert/strict";
import { test } from "node:test";
import { systemClock } from "../../src/common/clock.ts";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { useOperator } from "../support/operator.ts";
import { planOf } from "../plan/support.ts";

const cluster = await useCluster();

async function scrape(op, { maySee = true, prefix = "app_" } = {}) {
  const { text } = await op.runtime.metrics(() => Promise.resolve(maySee));
  return text.split("\n").filter((line) => line.startsWith(prefix))
    .map((line) => line.replace(`namespace="${op.namespace}",`, "").replace(/crd="[^"]*",/, "")).sort();
}

const shows = (op, lines, options) => eventually(async () => assert.deepEqual(await scrape(op, options), lines));

const METRICS = `
  operatorBox:
    onReconcile: { configMaps: [{ id: settings, name: "{{ .metadata.name }}", data: { a: b } }] }
    metrics:
      - { name: app_size, value: "{{ .spec.size }}", labels: { tier: "{{ .spec.tier }}" } }
      - { name: app_age_seconds, value: "{{ secondsSince .spec.backedUpAt }}" }
`;

test("a CR has its series while it exists, and an age moves with no reconcile", async () => {
  const op = await useOperator(cluster);
  await op.crd();
  let date = new Date("2030-01-01T00:01:00Z");
  await op.put("a", { size: 3, tier: 'a "b"\nc', backedUpAt: "2030-01-01T00:00:00Z" });
  await op.put("b", { size: true });
  await op.start(op.entry(METRICS, "App", { resync: "0" }), { clock: { ...systemClock, date: () => date } });
  const sizes = ['app_size{name="a",tier="a \\"b\\"\\nc"} 3', 'app_size{name="b"} 1'];
  await shows(op, ['app_age_seconds{name="a"} 60', ...sizes]);

  await op.stop();
  assert.deepEqual(await scrape(op), []);
  await op.start(op.entry(METRICS, "App", { resync: "0" }), { clock: { ...systemClock, date: () => date } });
  await shows(op, ['app_age_seconds{name="a"} 60', ...sizes]);
  await eventually(() => op.report().queueDepth + op.report().workersActive === 0);
  const { totalReconciles } = op.report();
  date = new Date("2030-01-01T01:00:00Z");
  assert.deepEqual(await scrape(op, { prefix: "app_age" }), ['app_age_seconds{name="a"} 3600']);
  assert.equal(op.report().totalReconciles, totalReconciles);

  assert.deepEqual(await scrape(op, { maySee: false }), []);
  assert.ok((await scrape(op, { maySee: false, prefix: "orkestra_declared" })).includes(
    'orkestra_declared_series{state="withheld"} 3',
  ));

  await op.put("b", { size: "many" });
  await op.delete("App", "a");
  await shows(op, []);
  await op.ready("b");
  await eventually(async () => assert.match((await op.events("MetricFailed"))[0].message, /Expected a number/));
});

test("a paused CR is measured, and an entry with only metrics writes nothing", async () => {
  const op = await useOperator(cluster);
  await op.crd();
  await op.put("a", { size: 2 }, { annotations: { "orkestra.orkspace.io/paused": "true" } });
  await op.start(op.entry(METRICS));
  await shows(op, ['app_size{name="a"} 2']);

  await op.stop();
  const start = op.proxy.requests.length;
  await op.start(op.entry(`
    endpoints: { publicMetrics: true }
    operatorBox: { metrics: [{ name: app_double, value: "{{ mul .spec.size 2 }}" }] }
  `));
  await shows(op, ['app_double{name="a"} 4'], { maySee: false });
  assert.deepEqual(op.proxy.requests.slice(start).filter(({ method }) => method !== "GET"), []);
});

test("an Event is recorded each time that its condition turns true, and not after a restart", async () => {
  const op = await useOperator(cluster);
  await op.crd();
  const entry = (message) =>
    op.entry(`
      operatorBox:
        events:
          - { reason: Large, type: Warning, message: "${message} {{ .spec.size }}", when: [{ field: spec.size, min: 5 }] }
        metrics: [{ name: app_size, value: "{{ .spec.size }}" }]
    `);
  const messages = async () => (await op.events("Large")).map(({ type, message }) => `${type} ${message}`).sort();
  async function resize(size) {
    await op.put("a", { size });
    await shows(op, [`app_size{name="a"} ${size}`]);
    await op.resyncs(1);
  }
  await op.put("a", { size: 5 });
  const { notes } = await planOf(op, entry("It has"));
  assert.deepEqual(notes.map((note) => note.replace(`${op.namespace}/`, "")), [
    "App a would have the metric app_size",
    "App a would get the Warning Event Large: It has 5",
  ]);

  await op.start(entry("It has"));
  await resize(5);
  await resize(6);
  await op.start(entry("Its size is"));
  await resize(7);
  await resize(1);
  await resize(8);
  await op.assertQuiet();
  // Stopping sends every Event that waits.
  await op.stop();
  assert.deepEqual(await messages(), ["Warning It has 5", "Warning Its size is 8"]);
});
