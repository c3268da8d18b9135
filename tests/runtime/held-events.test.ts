import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { HeldEvents } from "../../src/controller/held-events.ts";
import { VirtualClock } from "../support/virtual-clock.ts";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { useOperator } from "../support/operator.ts";
import { configMap, putMany } from "./support.ts";

const cluster = await useCluster();

function setUp() {
  const [clock, sent, queue] = [new VirtualClock(), [], { hasBacklog: true }];
  const recorder = { record: (_, event) => sent.push(event) };
  const events = new HeldEvents({ recorder, clock, hasBacklog: () => queue.hasBacklog });
  const cr = { apiVersion: "a.example/v1", kind: "App", metadata: { name: "app" } };
  const record = (note, type = "Normal") => events.record(cr, { type, reason: "Created", action: "Reconcile", note });
  return { clock, queue, events, record, sent, notes: () => sent.map(({ note }) => note) };
}

describe("an entry's Events", () => {
  it("wait for its backlog, in order and with their own times, unless they are warnings", async () => {
    const { clock, queue, events, record, sent, notes } = setUp();
    const happened = clock.date();
    record("first");
    record("warning", "Warning");
    await clock.advance(5000);
    events.review();
    queue.hasBacklog = false;
    record("second");
    assert.deepEqual(notes(), ["warning"]);
    events.review();
    record("third");
    assert.deepEqual(notes(), ["warning", "first", "second", "third"]);
    assert.deepEqual([sent[1].date, clock.timers], [happened, 0]);
  });

  it("wait 30 s at most, and no more than 4,000 of them", async () => {
    const { clock, record, sent } = setUp();
    record("old");
    await clock.advance(30_000);
    assert.equal(sent.length, 1);
    for (let count = 0; count < 4000; count++) record("one of many");
    assert.equal(sent.length, 4001);
  });
});

describe("a backlog of new CRs", () => {
  it("gets its children first, and then an Event for each", async () => {
    const op = await useOperator(cluster);
    await op.crd();
    await putMany(op, 20);
    await op.start(op.entry(`workers: 1\n${configMap()}`, "App", { resync: "0" }));
    await eventually(async () => assert.equal((await op.events("Created")).length, 20));
    const written = op.proxy.requests.filter(({ method }) => method !== "GET").map(({ resource }) => resource);
    const earlier = written.slice(0, written.indexOf("events")).filter((resource) => resource === "configmaps");
    // With one key left in the queue, there is no backlog.
    assert.ok(earlier.length >= 18, written.join(" "));
  });
});
