import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { Observations } from "../../src/rollout/observations.ts";

const cr = { metadata: { uid: "a", generation: 1 } };
const stall = (message, reason = "ChildFailed") => ({ reason, message, isStalled: true });
const waiting = { reason: "ChildNotReady", message: "not observed", isStalled: false };

/** Whether the CR counts as stalled after reconciles that end so, each on its revision. */
function isStalledAfter(...reconciles) {
  const observations = new Observations();
  for (const [revision, unreadiness] of reconciles) observations.noteStanding(cr, revision, unreadiness, 0);
  return observations.of(cr).standing.problem.isStalled;
}

describe("a hurt CR on the revision that is to mend it", () => {
  it("has until the timeout while a child tells of the old failure", () => {
    assert.equal(isStalledAfter(["bad", stall("old")], ["mend", waiting], ["mend", stall("old")]), false);
  });

  it("stalls at a new failure, at the old one once it has been Ready, and at a fault in the entry", () => {
    assert.ok(isStalledAfter(["bad", stall("old")], ["mend", stall("new")]));
    assert.ok(isStalledAfter(["bad", stall("old")], ["mend", undefined], ["mend", stall("old")]));
    assert.ok(isStalledAfter(["bad", stall("old", "Refused")], ["mend", stall("old", "Refused")]));
  });
});
