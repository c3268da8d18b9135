import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { fateOf, mountsOf } from "../../src/reconcile/decide/safety.ts";

const ended = (type) => ({ status: { conditions: [{ type, status: "True" }] } });
const DELETES_CLAIMS = { spec: { persistentVolumeClaimRetentionPolicy: { whenDeleted: "Delete" } } };

function fate(groupKind, { live, wanted, ...facts } = {}) {
  const child = { groupKind, cause: "undeclared", live: { metadata: {}, ...live }, ...facts };
  const { is, until } = fateOf(child, wanted);
  return until ? `until ${until}` : is;
}

function next(groupKind, facts) {
  return { key: groupKind, groupKind, words: "next", exists: true, isReady: false, mounts: new Set(), ...facts };
}

describe("the fate of a child that is no longer wanted", () => {
  const STORAGE = [
    "/PersistentVolumeClaim",
    "/PersistentVolume",
    "/Namespace",
    "apiextensions.k8s.io/CustomResourceDefinition",
  ];

  it("is never deletion while anything is unknown, or if it outlives its owner", () => {
    assert.equal(fate("/ConfigMap", { cause: "unknown" }), "keep");
    for (const cause of ["undeclared", "switched off", "owner deleted"]) {
      assert.equal(fate("/ConfigMap", { cause }), "delete");
      assert.equal(fate("/ConfigMap", { cause, outlivesOwner: true }), "let go");
    }
  });

  it("is to be left over, if it can't be made again, until its CR is deleted", () => {
    const cases = [...STORAGE.map((kind) => [kind, {}]), ["/Secret", { wasMadeOnce: true }]];
    for (const [kind, facts] of cases) {
      assert.equal(fate(kind, { ...facts, isAskedFor: true }), "left over", kind);
      assert.equal(fate(kind, { ...facts, cause: "owner deleted" }), "delete", kind);
    }
  });

  it("is deletion for what may hold data only if its CR asked before it was left over", () => {
    for (const [kind, live] of [["example.com/Database", {}], ["apps/StatefulSet", DELETES_CLAIMS]]) {
      const labelled = { ...live, metadata: { labels: { "orkestra.orkspace.io/left-over": "true" } } };
      assert.equal(fate(kind, { live }), "left over");
      assert.equal(fate(kind, { live, isAskedFor: true }), "delete");
      assert.equal(fate(kind, { live: labelled, isAskedFor: true }), "left over");
    }
    assert.equal(fate("apps/StatefulSet"), "delete");
  });

  it("waits for a Job to end", () => {
    assert.equal(fate("batch/Job"), "until it has ended");
    assert.equal(fate("batch/CronJob", { live: { status: { active: [{}] } } }), "until it has ended");
    for (const type of ["Complete", "Failed", "Suspended"]) {
      assert.equal(fate("batch/Job", { live: ended(type) }), "delete");
    }
    assert.equal(fate("batch/CronJob"), "delete");
  });

  it("waits for a successor, but withdraws access at once", () => {
    const successor = next("apps/StatefulSet", { isSuccessor: true });
    assert.equal(fate("apps/Deployment", { wanted: [successor], cause: "switched off" }), "until next is ready");
    assert.equal(fate("apps/Deployment", { wanted: [{ ...successor, isReady: true }] }), "delete");
    assert.equal(fate("apps/Deployment", { wanted: [{ ...successor, isSuccessor: false }] }), "delete");
    assert.equal(fate("/Service", { wanted: [next("/Service", { exists: false })] }), "until next exists");
    const binding = "rbac.authorization.k8s.io/RoleBinding";
    assert.equal(
      fate(binding, { wanted: [successor, next(binding, { exists: false })], cause: "switched off" }),
      "delete",
    );
  });
});

describe("what a pod mounts", () => {
  it("is found in every field that names it, and in no other", () => {
    const spec = {
      serviceAccountName: "account",
      imagePullSecrets: [{ name: "pull" }],
      volumes: [
        { name: "v", secret: { secretName: "volume" } },
        {
          name: "w",
          projected: { sources: [{ secret: { name: "projected" } }, { configMap: { name: "projected" } }] },
        },
      ],
      containers: [{
        name: "main",
        env: [{ name: "secret", value: "text" }, { name: "A", valueFrom: { secretKeyRef: { name: "key", key: "k" } } }],
        envFrom: [{ configMapRef: { name: "all" } }],
      }],
    };
    assert.deepEqual([...mountsOf({ metadata: { namespace: "n" }, spec: { template: { spec } } })].sort(), [
      "/ConfigMap n/all",
      "/ConfigMap n/projected",
      "/Secret n/key",
      "/Secret n/projected",
      "/Secret n/pull",
      "/Secret n/volume",
      "/ServiceAccount n/account",
    ]);
  });
});
