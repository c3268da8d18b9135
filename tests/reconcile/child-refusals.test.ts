import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { systemClock } from "../../src/common/clock.ts";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { operate } from "./children-support.ts";
import { afterTest } from "../support/cleanup.ts";

const cluster = await useCluster();

const SECRET = { name: "s", type: "{{ .spec.type }}", data: { v: "ours" } };

function database(options) {
  const claim = {
    name: "data",
    storageSize: "{{ .spec.size }}",
    storageClass: "{{ .spec.class }}",
    mountPath: "/data",
  };
  return { statefulSets: [{ image: "{{ .spec.image }}", replicas: 1, volumeClaimTemplates: [claim], ...options }] };
}

async function boundClaim(op, allowVolumeExpansion) {
  const storageClass = { kind: "StorageClass", metadata: { name: op.id }, provisioner: "example.com/test" };
  await op.apply({ ...storageClass, allowVolumeExpansion });
  afterTest(() => cluster.kubectl(["delete", "storageclass", op.id]));
  await op.put("db", { image: "db:1", size: "1Gi", class: op.id });
  return await op.until("PersistentVolumeClaim", "data-db-0", ({ status }) => status.phase === "Bound");
}

describe("a refused write", () => {
  it("of an immutable field names the field, and is not repeated until the CR changes", async () => {
    const op = await operate(cluster, { onReconcile: { secrets: [SECRET] } });
    await op.put("a", { type: "example.com/one" });
    await op.ready("a");
    await op.put("a", { type: "example.com/two" });
    const { reason, message } = await op.condition("a", "Stalled");
    assert.equal(reason, "ImmutableField");
    assert.match(message, /type: .*field is immutable\. Undo the change, or set "recreate: true"$/);
    await op.assertQuiet();
    assert.equal(op.proxy.writes({ resource: "secrets", status: 422 }).length, 1);
    await op.put("a", { type: "example.com/one" });
    await op.ready("a");
  });

  it("of a claim's size names the field, and warns that making it again costs its data", async () => {
    const op = await operate(cluster, {
      onReconcile: { persistentVolumeClaims: [{ storage: "{{ .spec.size }}", storageClassName: "" }] },
    });
    await op.put("a", { size: "2Gi" });
    await op.ready("a");
    await op.put("a", { size: "1Gi" });
    const smaller = /spec\.resources\.requests\.storage: .*\. Undo the change, or move its data and delete it/;
    assert.match((await op.condition("a", "Stalled")).message, smaller);
    await op.put("a", { size: "3Gi" });
    const larger = /The change is to spec\.resources\.requests\.storage\. Correct or undo the change$/;
    assert.match((await op.condition("a", "Stalled")).message, larger);
  });

  it("of an invalid child is sent once, whatever words the child holds", async () => {
    const op = await operate(cluster, {
      onReconcile: { services: [{ name: "immutable", port: 80, type: "{{ .spec.type }}" }] },
    });
    await op.put("a", { type: "immutable" });
    assert.equal((await op.condition("a", "Stalled")).reason, "Refused");
    await op.assertQuiet();
    assert.equal(op.proxy.writes({ resource: "services" }).length, 1);
    await op.put("a", { type: "ClusterIP" });
    await op.ready("a");
  });

  it("leads to a new child with recreate, unless the replacement is invalid", async () => {
    const op = await operate(cluster, { onReconcile: { secrets: [{ ...SECRET, recreate: true }] } });
    await op.put("a", { type: "example.com/one" });
    const first = await op.until("Secret", "s");
    await op.put("a", { type: "kubernetes.io/tls" });
    assert.match((await op.condition("a", "Stalled")).message, /tls\.crt\]: Required value/);
    await op.assertQuiet();
    assert.deepEqual(await op.get("Secret", "s"), first);
    await op.put("a", { type: "example.com/two" });
    await op.ready("a");
    assert.equal((await op.get("Secret", "s")).type, "example.com/two");
    await op.assertQuiet();
  });
});

describe("a larger claim template", () => {
  it("grows the claims that exist", async () => {
    const op = await operate(cluster, { onReconcile: database() });
    const { metadata: { uid } } = await boundClaim(op, true);
    await op.put("db", { image: "db:1", size: "2Gi", class: op.id });
    const claim = await op.until(
      "PersistentVolumeClaim",
      "data-db-0",
      ({ spec }) => spec.resources.requests.storage === "2Gi",
    );
    assert.equal(claim.metadata.uid, uid);
    await op.ready("db");
    await op.assertQuiet();
  });

  it("is reported where the class can't grow, while other updates go through", async () => {
    const op = await operate(cluster, { onReconcile: database() });
    const { metadata: { uid } } = await boundClaim(op, false);
    await op.put("db", { image: "db:2", size: "2Gi", class: op.id });
    const { reason, message } = await op.condition("db", "Stalled");
    assert.equal(reason, "ClaimNotResized");
    assert.match(message, /^Cannot grow the claim data-db-0 to 2Gi: /);
    assert.equal((await op.get("StatefulSet", "db")).spec.template.spec.containers[0].image, "db:2");
    await op.assertQuiet();
    assert.equal((await op.get("PersistentVolumeClaim", "data-db-0")).metadata.uid, uid);
  });

  it("does nothing in a create-only child", async () => {
    const op = await operate(cluster, { onCreate: database() });
    await boundClaim(op, true);
    await op.put("db", { image: "db:1", size: "2Gi", class: op.id });
    await op.ready("db");
    assert.deepEqual(op.proxy.writes({ resource: "persistentvolumeclaims" }), []);
  });
});

describe("a fight", () => {
  const fights = {
    "a field": [{ data: { v: "theirs" } }, /keeps having data\.v changed by "someone"/],
    "the hash": [{ metadata: { annotations: { "orkestra.orkspace.io/hash": "old" } } }, /hash changed by "someone"/],
    "the labels": [{ metadata: { labels: null } }, /keeps being deleted or unlabelled/],
  };
  for (const [subject, [patch, words]] of Object.entries(fights)) {
    it(`over ${subject} backs off for that child alone, and is named in a condition`, async () => {
      const op = await operate(cluster, { onReconcile: { configMaps: [{ data: { v: "ours" } }] } });
      await Promise.all(["a", "b"].map((name) => op.put(name).then(() => op.ready(name))));
      await eventually(async () => {
        await op.patch("ConfigMap", "a-config", patch);
        return (await op.get("App", "a")).status.conditions.some(({ reason }) => reason === "FieldContested");
      });
      assert.match((await op.condition("a", "Stalled")).message, words);
      await op.patch("ConfigMap", "b-config", { data: { v: "theirs" } });
      await op.until("ConfigMap", "b-config", ({ data }) => data.v === "ours");
      assert.ok(op.proxy.writes({ name: "a-config" }).length < 45);
    });
  }

  it("is never blamed on the runtime, which holds the labels that it has put back", async () => {
    const op = await operate(cluster, { onReconcile: { configMaps: [{ data: { v: "ours" } }] } });
    await op.put("a");
    await op.ready("a");
    // Lost labels take two repairs, so after one other the limit falls between those two.
    for (const patch of [{ data: { v: "theirs" } }, ...Array(5).fill({ metadata: { labels: null } })]) {
      await op.until("ConfigMap", "a-config", ({ metadata: { managedFields } }) => {
        const { fieldsV1 } = managedFields.find(({ operation }) => operation === "Apply");
        return !!(fieldsV1["f:data"]?.["f:v"] && fieldsV1["f:metadata"]["f:labels"]?.["f:orkestra.orkspace.io/owner"]);
      });
      await op.patch("ConfigMap", "a-config", patch);
    }
    assert.match((await op.condition("a", "Stalled")).message, /keeps being deleted or unlabelled/);
    await eventually(async () =>
      (await op.events("DriftRepaired")).some(({ message }) => /labels.* changed by another client/.test(message))
    );
  });

  it("gets ever longer pauses, and is forgotten once a repair has lasted", async () => {
    const box = { onReconcile: { configMaps: [{ data: { v: "ours" } }] } };
    const op = await operate(cluster, box);
    let skippedMs = 0;
    await op.start(op.entryFor(box), { clock: { ...systemClock, now: () => systemClock.now() + skippedMs } });
    const edit = () => op.patch("ConfigMap", "a-config", { data: { v: "theirs" } });
    const repaired = () => op.until("ConfigMap", "a-config", ({ data }) => data.v === "ours");
    async function skip(seconds) {
      skippedMs += seconds * 1000;
      await op.nudge("a");
    }
    await op.put("a");
    await op.ready("a");
    for (let round = 0; round < 10; round++) await edit().then(repaired);
    for (const seconds of [5, 10, 20]) {
      await edit();
      await op.condition("a", "Stalled");
      await op.nudge("a");
      await skip(seconds).then(repaired);
    }
    await edit();
    await op.nudge("a");
    await skip(31);
    await op.assertQuiet();
    assert.equal((await op.get("ConfigMap", "a-config")).data.v, "theirs");
    await skip(9).then(repaired);
    await skip(31);
    await op.ready("a");
  });
});
