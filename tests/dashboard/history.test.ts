import assert from "node:assert/strict";
import { it } from "node:test";
import { Journal } from "../../src/controller/journal.ts";
import { VirtualClock } from "../support/virtual-clock.ts";

it("history keeps only the latest, however much happens", () => {
  const journal = new Journal(new VirtualClock());
  const cr = (uid) => ({ metadata: { uid } });
  for (let index = 0; index < 2000; index++) {
    journal.count(`cr-${index}`, `error ${index}`, 1);
    journal.note(cr(index < 1000 ? "old" : "new"), { type: "Normal", reason: "Updated", note: `note ${index}` });
  }
  const [errors, history] = [journal.recentErrors(), journal.historyOf(cr("new"))];
  assert.deepEqual([errors.length, errors[0].message, errors[19].message], [20, "error 1999", "error 1980"]);
  assert.deepEqual([history.length, history[0].message, journal.historyOf(cr("old"))], [50, "note 1999", []]);
});

it("activity gives the rate and the p95 of the last five minutes", async () => {
  const clock = new VirtualClock();
  const { activity } = new Journal(clock);
  for (let index = 0; index < 100; index++) activity.count(index < 94 ? 1 : 100, index === 0);
  await clock.advance(20_000);
  const { perSecond, p95Ms, samples } = activity.report();
  assert.deepEqual([perSecond, samples.length, samples.at(-3).reconciles, samples.at(-3).errors], [5, 30, 100, 1]);
  assert.ok(p95Ms >= 100 && p95Ms <= 125, `${p95Ms}`);
  await clock.advance(300_000);
  assert.deepEqual([activity.report().perSecond, activity.report().p95Ms], [0, 0]);
});
