import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { mainBlocker } from "../../src/render/progress.ts";
import { unreadiness } from "../../src/metadata/readiness.ts";

function has(type, status = "True", more) {
  return { conditions: [{ type, status, ...more }] };
}

const ROLLED = { observedGeneration: 2, replicas: 1, updatedReplicas: 1, availableReplicas: 1, readyReplicas: 1 };
const LATE = {
  ...ROLLED,
  availableReplicas: 0,
  ...has("Progressing", "False", { reason: "ProgressDeadlineExceeded" }),
};

const CASES = [
  ["apps/v1 Deployment", "that has rolled out", "ready", ROLLED],
  ["apps/v1 Deployment", "whose status is of an older generation", "waiting", { ...ROLLED, observedGeneration: 1 }],
  ["apps/v1 Deployment", "with an old pod left", "waiting", { ...ROLLED, replicas: 2 }],
  ["apps/v1 Deployment", "scaled to zero", "ready", { observedGeneration: 2 }, { replicas: 0 }],
  ["apps/v1 Deployment", "past its deadline", "failed", LATE],
  ["apps/v1 Deployment", "changed since it passed its deadline", "waiting", { ...LATE, observedGeneration: 1 }],
  ["apps/v1 StatefulSet", "with a pod to update", "waiting", { ...ROLLED, updatedReplicas: 0 }],
  ["apps/v1 StatefulSet", "updated by hand", "ready", { ...ROLLED, updatedReplicas: 0 }, {
    updateStrategy: { type: "OnDelete" },
  }],
  ["apps/v1 DaemonSet", "that no controller has seen", "waiting", {}],
  ["apps/v1 DaemonSet", "with no node to run on", "ready", { observedGeneration: 2 }],
  ["batch/v1 Job", "that is retrying", "waiting", { failed: 1 }],
  ["batch/v1 Job", "that is complete", "ready", has("Complete")],
  ["batch/v1 Job", "that gave up", "failed", has("Failed")],
  ["v1 Pod", "that runs but fails its probe", "waiting", { phase: "Running", ...has("Ready", "False") }],
  ["v1 Pod", "that succeeded", "ready", { phase: "Succeeded" }],
  ["v1 PersistentVolumeClaim", "that is pending", "waiting", { phase: "Pending" }],
  ["example.com/v1 Thing", "with no status", "ready", undefined],
  ["example.com/v1 Thing", "that was Ready a generation ago", "waiting", { observedGeneration: 1, ...has("Ready") }],
  ["example.com/v1 Thing", "whose Ready is Unknown", "waiting", has("Ready", "Unknown")],
  ["example.com/v1 Thing", "that is Reconciling", "waiting", has("Reconciling")],
  ["example.com/v1 Thing", "that is Stalled", "failed", has("Stalled")],
  ["example.com/v1 Deployment", "that only shares a built-in kind's name", "ready", {}],
];

describe("readiness", () => {
  for (const [type, words, expected, status, spec] of CASES) {
    const [apiVersion, kind] = type.split(" ");
    it(`takes a ${kind} ${words} as ${expected}`, () => {
      const unready = unreadiness({ apiVersion, kind, metadata: { name: "x", generation: 2 }, spec, status });
      assert.equal(!unready ? "ready" : unready.failed ? "failed" : "waiting", expected);
    });
  }

  it("keeps a Job that has succeeded ready while it is cleaned up", () => {
    const job = { apiVersion: "batch/v1", kind: "Job", metadata: { deletionTimestamp: "2000-01-01T00:00:00Z" } };
    assert.equal(unreadiness({ ...job, status: { conditions: [{ type: "Complete", status: "True" }] } }), undefined);
    assert.deepEqual(unreadiness(job), { why: "is being deleted" });
  });

  it("takes no other object that is being deleted as ready", () => {
    const metadata = { name: "x", deletionTimestamp: "2026-01-01T00:00:00Z" };
    assert.deepEqual(unreadiness({ apiVersion: "v1", kind: "Namespace", metadata }), { why: "is being deleted" });
  });

  it("names a stall first, then a failure, then a cause before what waits for it", () => {
    const rising = [{ reason: "Waiting" }, { reason: "ChildNotReady" }, { reason: "WriteFailed" }, {
      reason: "Conflict",
      stalled: true,
    }];
    rising.forEach((blocker, index) => assert.equal(mainBlocker([undefined, ...rising.slice(0, index + 1)]), blocker));
  });
});
