import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { trimChild } from "../../src/cache/trim.ts";
import { ANY } from "../../src/kube/field-type.ts";
import { typeOfSchema } from "../../src/kube/openapi.ts";
import { marksOf } from "../../src/metadata/marks.ts";
import { reportingOf, unreadiness } from "../../src/metadata/readiness.ts";
import { reportsStatus } from "../../src/reconcile/coverage.ts";
import { blockerOfUnready, mainBlocker } from "../../src/render/progress.ts";
import { FREE_FORM } from "../support/operator.ts";

const is = (type, status = "True", more) => ({ type, status, ...more });
const all = (...conditions) => ({ conditions });
const has = (...condition) => all(is(...condition));
const because = (reason) => ({ reason });
const at = (observedGeneration) => ({ observedGeneration });
const waitingIn = (field, reason) => ({ [field]: [{ name: "main", state: { waiting: { reason } } }] });

const PODS = { ...at(2), replicas: 3, updatedReplicas: 3, availableReplicas: 3, readyReplicas: 3 };
const THREE = { replicas: 3 };
const progressing = (status, reason, available = "True") => ({
  ...PODS,
  ...all(is("Available", available), is("Progressing", status, { reason })),
});
const ROLLED = progressing("True", "NewReplicaSetAvailable");
const LATE = progressing("False", "ProgressDeadlineExceeded");
const partition = (partition) => ({ ...THREE, updateStrategy: { rollingUpdate: { partition } } });
const BY_HAND = { ...THREE, updateStrategy: { type: "OnDelete" } };
const LABELLED = { ...PODS, fullyLabeledReplicas: 3 };
const DAEMONS = { ...at(2), desiredNumberScheduled: 2, updatedNumberScheduled: 2, numberAvailable: 2 };
const UNSCHEDULABLE = { phase: "Pending", ...has("PodScheduled", "False", because("Unschedulable")) };

/** By kind: the state, the verdict, the status and the spec. Where kstatus says otherwise, its verdict follows a slash. */
const CASES = {
  "apps/v1 Deployment": [
    ["that has rolled out", "ready", ROLLED, THREE],
    ["with no status", "waiting", undefined, { replicas: 0 }],
    ["whose status is of an older generation", "waiting", { ...ROLLED, ...at(1) }, THREE],
    ["with an old pod left", "waiting", { ...ROLLED, replicas: 4 }, THREE],
    ["with a pod to update", "waiting", { ...ROLLED, updatedReplicas: 2 }, THREE],
    ["with a pod that isn't available", "waiting", { ...ROLLED, availableReplicas: 2 }, THREE],
    ["that is still progressing", "waiting", progressing("True", "ReplicaSetUpdated"), THREE],
    ["that isn't Available", "waiting", progressing("True", "NewReplicaSetAvailable", "False"), THREE],
    ["that is paused", "waiting", progressing("Unknown", "DeploymentPaused"), THREE],
    ["scaled to zero", "ready", { ...at(2), conditions: ROLLED.conditions }, { replicas: 0 }],
    ["past its deadline", "failed", LATE, THREE],
    ["changed since it passed its deadline", "waiting", { ...LATE, ...at(1) }, THREE],
    ["given by its counts alone", "ready/waiting", PODS, THREE],
  ],
  "apps/v1 StatefulSet": [
    ["that has rolled out", "ready", PODS, partition(0)],
    ["with a pod to update", "waiting", { ...PODS, updatedReplicas: 2 }, partition(0)],
    ["with no pod updated above its partition", "waiting", { ...PODS, updatedReplicas: undefined }, partition(1)],
    ["updated down to its partition", "ready", { ...PODS, updatedReplicas: 2 }, partition(1)],
    ["whose partition is above its pods", "ready", { ...PODS, updatedReplicas: undefined }, partition(5)],
    ["with a pod too many", "waiting", { ...PODS, replicas: 4, readyReplicas: 4 }, partition(0)],
    ["between two revisions", "waiting", { ...PODS, currentRevision: "a", updateRevision: "b" }, THREE],
    ["updated by hand", "ready", { ...PODS, updatedReplicas: 0 }, BY_HAND],
    ["updated by hand, with a pod down", "waiting/ready", { ...PODS, readyReplicas: 2 }, BY_HAND],
  ],
  "apps/v1 DaemonSet": [
    ["that has rolled out", "ready", DAEMONS],
    ["that no controller has seen", "waiting", {}],
    ["with no node to run on", "ready", { ...at(2), desiredNumberScheduled: 0 }],
    ["with a pod down", "waiting", { ...DAEMONS, numberAvailable: 1 }],
    ["with an old pod to delete by hand", "waiting", { ...DAEMONS, updatedNumberScheduled: 1 }, BY_HAND],
  ],
  "apps/v1 ReplicaSet": [
    ["with all its pods", "ready", LABELLED, THREE],
    ["with a pod that lacks a label", "waiting", { ...LABELLED, fullyLabeledReplicas: 2 }, THREE],
    ["that is refused a pod", "waiting", { ...LABELLED, ...has("ReplicaFailure") }, THREE],
  ],
  "batch/v1 Job": [
    ["that has not started", "waiting", {}],
    ["that is retrying", "waiting/ready", { startTime: "2000-01-01T00:00:00Z", failed: 1 }],
    ["that is suspended", "waiting/ready", has("Suspended")],
    ["that is complete", "ready", has("Complete")],
    ["that gave up", "failed", has("Failed")],
  ],
  "v1 Pod": [
    ["that is ready", "ready", { phase: "Running", ...has("Ready") }],
    ["that was ready before its image changed", "waiting", { phase: "Running", ...at(1), ...has("Ready") }],
    ["that runs but fails its probe", "waiting", { phase: "Running", ...has("Ready", "False") }],
    ["that can't pull its image", "waiting", {
      phase: "Pending",
      ...waitingIn("containerStatuses", "ImagePullBackOff"),
    }],
    ["in a crash loop", "failed", { phase: "Running", ...waitingIn("containerStatuses", "CrashLoopBackOff") }],
    ["whose init container is in one", "failed/waiting", {
      phase: "Pending",
      ...waitingIn("initContainerStatuses", "CrashLoopBackOff"),
    }],
    ["that no node has taken for long", "failed", UNSCHEDULABLE],
    ["that succeeded", "ready", { phase: "Succeeded" }],
    ["that failed", "failed/ready", { phase: "Failed" }],
  ],
  "v1 PersistentVolumeClaim": [
    ["that is pending", "waiting", { phase: "Pending" }],
    ["that is bound", "ready", { phase: "Bound" }],
    ["whose volume has gone", "failed/waiting", { phase: "Lost" }],
  ],
  "apiextensions.k8s.io/v1 CustomResourceDefinition": [
    ["being installed", "waiting", has("Established", "False", because("Installing"))],
    ["that is established", "ready", all(is("NamesAccepted"), is("Established"))],
    ["that was given a name which is taken", "failed", all(is("NamesAccepted", "False"), is("Established"))],
    ["that wasn't accepted", "failed", has("Established", "False", because("NotAccepted"))],
  ],
  "policy/v1 PodDisruptionBudget": [
    ["that allows no disruption", "ready", { ...at(2), ...has("DisruptionAllowed", "False", at(1)) }],
    ["that has changed since it was counted", "waiting", at(1)],
  ],
  "autoscaling/v2 HorizontalPodAutoscaler": [["with no metrics", "ready", has("ScalingActive", "False")]],
  "v1 Service": [["whose load balancer has no address", "ready", has("Ready", "False"), { type: "LoadBalancer" }]],
  "batch/v1 CronJob": [["that has never run", "ready", {}]],
  "example.com/v1 Thing": [
    ["with no status", "ready", undefined],
    ["that was Ready a generation ago", "waiting", { ...at(1), ...has("Ready") }],
    ["that says so as text", "waiting", { ...at("1"), ...has("Ready") }],
    ["whose Ready is about an older generation", "waiting/ready", has("Ready", "True", at(1))],
    ["that was Stalled a generation ago", "waiting/failed", has("Stalled", "True", at(1))],
    ["with an old condition beside a current Ready", "ready", all(is("Ready", "True", at(2)), is("X", "True", at(1)))],
    ["with only old conditions", "waiting/ready", has("Bound", "True", at(1))],
    ["whose Ready is Unknown", "waiting", has("Ready", "Unknown")],
    ["that is Reconciling", "waiting", all(is("Ready"), is("Reconciling"))],
    ["that is Stalled", "failed", has("Stalled")],
    ["that isn't Programmed", "waiting/ready", all(is("Accepted"), is("Programmed", "False"))],
    ["that has Failed", "failed/ready", has("Failed")],
    ["with a condition of unknown meaning", "ready", has("Degraded", "False")],
  ],
  "example.com/v1 Deployment": [["that only shares a built-in kind's name", "ready", {}]],
};

function verdictOf(object, reporting, world = {}) {
  const unready = unreadiness(object, reporting);
  return !unready ? "ready" : blockerOfUnready("It", unready, world).stalled ? "failed" : "waiting";
}

function reportingFor(status, { hasStatus = true, isOurs = false, ...more } = {}) {
  const type = typeOfSchema({ type: "object", properties: { status } });
  return reportingOf({ resource: { group: "example.com", hasStatus }, type, ...more }, isOurs);
}

const thing = (status) => ({ apiVersion: "example.com/v1", kind: "Thing", metadata: { generation: 2 }, status });
const WITH_CONDITIONS = { type: "object", properties: { conditions: { type: "array" } } };

describe("readiness", () => {
  for (const [type, cases] of Object.entries(CASES)) {
    const [apiVersion, kind] = type.split(" ");
    for (const [words, verdicts, status, spec] of cases) {
      const [expected] = verdicts.split("/");
      it(`takes a ${kind} ${words} as ${expected}`, () => {
        const object = { apiVersion, kind, metadata: { name: "x", generation: 2 }, spec, status };
        assert.deepEqual([object, trimChild(object, [], marksOf("x"))].map((form) => verdictOf(form)), [
          expected,
          expected,
        ]);
      });
    }
  }

  it("gives a new Pod 15 seconds to find a node, and says when they are over", () => {
    const metadata = { creationTimestamp: "1970-01-01T00:01:00Z" };
    const unready = unreadiness({ apiVersion: "v1", kind: "Pod", metadata, status: UNSCHEDULABLE });
    const [early, late] = [70_000, 75_000].map((ms) => blockerOfUnready("It", unready, { now: () => ms }));
    assert.deepEqual([early.reason, early.recheckMs, late.reason], ["ChildNotReady", 5_000, "ChildFailed"]);
  });

  it("waits for a report only where the kind declares conditions, or may turn out to", () => {
    const statuses = [undefined, { phase: "New", conditions: [] }, at(2), has("Bound"), has("Ready")];
    const verdicts = (reporting) => statuses.map((status) => verdictOf(thing(status), reporting)).join(" ");
    assert.equal(verdicts(reportingFor(FREE_FORM)), "ready ready ready ready ready");
    assert.equal(verdicts(reportingFor(WITH_CONDITIONS)), "waiting waiting ready ready ready");
    assert.equal(verdicts(reportingFor(FREE_FORM, { isUnpublished: true })), "waiting waiting ready ready ready");
    assert.equal(verdicts(reportingFor(FREE_FORM, { isOurs: true })), "waiting waiting waiting waiting ready");
  });

  it("knows that an entry will report on its kind before that entry has started", () => {
    const kind = { resource: { group: "example.com", version: "v2", kind: "Thing", hasStatus: true }, type: ANY };
    const starting = (
      kind,
    ) => [{ revision: { manages: true, entry: { apiTypes: { group: "example.com", version: "v1", kind } } } }];
    assert.deepEqual(["Thing", "Other"].map((name) => reportsStatus(starting(name), kind)), [true, false]);
  });

  it("allows for the generation that a report costs where there is no status subresource", () => {
    const reporting = reportingFor(WITH_CONDITIONS, { hasStatus: false });
    const reported = thing({ ...at(1), ...has("Ready", "True", at(1)) });
    assert.equal(verdictOf(reported, reporting), "ready");
    assert.equal(verdictOf({ ...reported, metadata: { generation: 3 } }, reporting), "waiting");
  });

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
