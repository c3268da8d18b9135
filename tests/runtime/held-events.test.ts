import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { HeldEvents } from "../../src/runtime/held-events.ts";
import { VirtualClock } from "../support/virtual-clock.ts";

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
