import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { whenAborted } from "../../src/common/clock.ts";
import { EventRecorder } from "../../src/engine/event-recorder.ts";
import { ApiError, ConnectionError } from "../../src/kube/errors.ts";
import { VirtualClock } from "../support/virtual-clock.ts";
import { object, recordingLogger } from "./fixtures.ts";

function setUp(onCreate = () => {}) {
  const [clock, log, sent] = [new VirtualClock(), recordingLogger(), []];
  const client = {
    get: () => undefined,
    create: async (_resource, event, { signal }) => await onCreate(sent.push(event), signal),
    patch: (_resource, _name, patch) => Promise.resolve(sent.push(patch)),
  };
  const recorder = new EventRecorder({ client, clock, log, controller: "example.com/test", instance: "one" });
  const record = (note, { name = "a", ...rest } = {}) =>
    recorder.record(object(name, 1), { type: "Warning", reason: "Failed", action: "Reconcile", note, ...rest });
  return { clock, log, sent, recorder, record };
}

describe("EventRecorder's delivery", () => {
  it("limits each object's Events, and repeats don't crowd out news", async () => {
    const { clock, sent, record } = setUp();
    for (let i = 0; i < 100; i++) {
      record("Same");
      await clock.advance(500);
    }
    assert.equal(sent.splice(0).length, 26);
    for (let i = 0; i < 100; i++) record(`New ${i}`);
    record("Elsewhere", { name: "b" });
    await clock.advance(300_000);
    assert.equal(sent.splice(0).length, 25);
    record("Same");
    await clock.advance(500);
    assert.equal(sent[0].series.count, 101);
  });

  it("retries under the same name through an outage, and logs it once", async () => {
    const { clock, log, sent, record } = setUp((count) => count < 3 && Promise.reject(new ConnectionError("Reset")));
    record("Lost");
    await clock.advance(60_000);
    assert.deepEqual(sent, [sent[0], sent[0], sent[0]]);
    assert.deepEqual(log.lines, ["warn: Cannot record Events: Reset"]);
  });

  for (const [error, tries] of [[new ApiError(403, "Forbidden"), 1], [new ConnectionError("Reset"), 8]]) {
    it(`tries a once event ${tries} times over two resyncs that meet "${error.message}"`, async () => {
      const { clock, sent, record } = setUp(() => Promise.reject(error));
      for (let resync = 0; resync < 2; resync++) {
        record("Notice", { once: true });
        await clock.advance(60_000);
      }
      assert.equal(sent.length, tries);
    });
  }

  it("neither drops nor delays one namespace's warning for another's full backlog", async () => {
    const { clock, sent, recorder, record } = setUp((count, signal) => count > 2 && whenAborted(signal));
    for (let i = 0; i < 10_000; i++) record("Again", { name: `n${i}` });
    const elsewhere = { metadata: { name: "a", namespace: "elsewhere", uid: "elsewhere" } };
    recorder.record(elsewhere, { type: "Warning", reason: "Failed", action: "Reconcile", note: "First" });
    await clock.advance(500);
    assert.ok(sent.slice(0, 2).some(({ note }) => note === "First"));
  });

  it("stays bounded behind a hung server, and closes by its deadline", async () => {
    const { clock, log, sent, recorder, record } = setUp((_, signal) =>
      whenAborted(signal).then(() => signal.throwIfAborted())
    );
    for (let i = 0; i < 10_050; i++) record("Made", { name: `n${i}`, type: "Normal" });
    record("Urgent");
    const closed = recorder.close();
    await clock.advance(2000);
    await closed;
    assert.deepEqual(sent.map((event) => event.note), ["Urgent", "Made"]);
    assert.match(log.lines[0], /Dropping Events/);
    assert.equal(log.lines.at(-1), "warn: Stopped with 9999 Events unsent");
    assert.equal(clock.timers, 0);
  });
});
