import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { useCluster } from "../support/cluster.ts";
import {
  CLAIM,
  deletions,
  follow,
  jobsMade,
  operate,
  PASSWORD,
  remove,
  settle,
  stalledBy,
  USES_PASSWORD,
} from "./support.ts";

const cluster = await useCluster();

const BOX = {
  onReconcile: {
    secrets: [PASSWORD],
    persistentVolumeClaims: [CLAIM],
    statefulSets: [{ name: "db", ...USES_PASSWORD, volumeClaimTemplates: [{ storageSize: "1Gi" }] }],
    services: [{ name: "db", port: 1, headless: true }],
    jobs: [{ name: "seed", image: "seed", after: ["password"], patch: { spec: { ttlSecondsAfterFinished: 0 } } }],
  },
};
/** In the order in which Velero restores them, which puts claims before what uses them. */
const KINDS = ["ControllerRevision", "PersistentVolumeClaim", "Secret", "Service", "StatefulSet"];

async function backUp(op) {
  const children = (await Promise.all(KINDS.map((kind) => op.list(kind)))).flat();
  return {
    cr: await op.get("App", "a"),
    children: children.filter(({ kind, data }) => kind !== KINDS[0] || !data.spec),
  };
}

/** As Velero does: with a new uid, no status and no owner, and with managedFields put back by a patch. */
async function restore(op, { metadata, status: _, ...object }, namespace, withFields) {
  const { name, labels, annotations, finalizers, managedFields } = metadata;
  const resource = await op.resourceOf(object.kind);
  if (object.kind === "PersistentVolumeClaim") object.spec = { ...object.spec, volumeName: undefined };
  const copy = { ...object, metadata: { name, namespace, labels, annotations, finalizers } };
  const made = await op.client.create(resource, copy, { fieldManager: "velero" });
  if (withFields) {
    await op.client.patch(resource, made.metadata, { metadata: { managedFields } }, { fieldManager: "velero" });
  }
  return made;
}

function untilIn(op, namespace, type, reason) {
  return op.until(
    "App",
    "a",
    ({ status }) => !!status?.conditions?.some((found) => found.type === type && found.reason === reason),
    namespace,
  );
}

async function assertRestored(op, backup, namespace, restored) {
  const cr = await untilIn(op, namespace, "Ready", "Reconciled");
  for (const { kind, metadata: { name, uid } } of restored) {
    assert.equal((await op.get(kind, name, namespace)).metadata.uid, uid, `${kind} ${name} was replaced`);
  }
  const [secret, set, service] = await Promise.all(
    [["Secret", "password"], ["StatefulSet", "db"], ["Service", "db"]].map(([kind, name]) =>
      op.get(kind, name, namespace)
    ),
  );
  assert.deepEqual(secret.data, backup.children.find(({ kind }) => kind === "Secret").data);
  assert.equal(secret.metadata.ownerReferences[0].uid, cr.metadata.uid);
  assert.deepEqual(service.spec.selector, set.spec.selector.matchLabels);
}

async function restoreAll(op, backup, namespace, { crFirst, withFields }) {
  if (crFirst) {
    await restore(op, backup.cr, namespace, withFields);
    await untilIn(op, namespace, "Stalled", "AwaitingRestore");
  }
  const restored = [];
  for (const child of backup.children) {
    // The runtime may make these itself, once what they depend on is back.
    const mayExist = (error) =>
      crFirst && !["Secret", "PersistentVolumeClaim"].includes(child.kind) && error.code === 409;
    await restore(op, child, namespace, withFields)
      .then((made) => restored.push(made), (error) => mayExist(error) || Promise.reject(error));
  }
  if (!crFirst) await restore(op, backup.cr, namespace, withFields);
  await assertRestored(op, backup, namespace, restored);
}

async function started() {
  const op = await operate(cluster, BOX);
  await settle(op, "a");
  await op.gone("Job", "seed");
  await op.resyncs(1);
  return { op, backup: await backUp(op) };
}

const WAYS = [true, false].flatMap((crFirst) => [true, false].map((withFields) => ({ crFirst, withFields })));

describe("a restored namespace", () => {
  it("under another name keeps its password and claims, in any order, and the original is untouched", async () => {
    const { op, backup } = await started();
    const versions = ({ cr, children }) => [cr, ...children].map(({ metadata }) => metadata.resourceVersion);
    const namespaces = await Promise.all(WAYS.map(async (way) => {
      const namespace = await cluster.namespace("copy");
      await restoreAll(op, backup, namespace, way);
      return namespace;
    }));
    await op.assertQuiet();
    assert.deepEqual(deletions(op), []);
    assert.deepEqual(versions(await backUp(op)), versions(backup));
    // The Job's record came back before these CRs did.
    const namespacesOfJobs = op.proxy.writes({ resource: "jobs", status: 201 }).map(({ namespace }) => namespace);
    assert.deepEqual(namespaces.filter((name, index) => !WAYS[index].crFirst && namespacesOfJobs.includes(name)), []);

    const unclaimed = await cluster.namespace("copy");
    for (const child of backup.children) await restore(op, child, unclaimed, true);
    await op.resyncs();
    await remove(op, "a");
    assert.deepEqual([...new Set(op.proxy.writes({ verb: "delete" }).map(({ namespace }) => namespace))], [
      op.namespace,
    ]);
    assert.deepEqual(op.proxy.writes({ namespace: unclaimed }), []);
  });

  it("in place keeps its password and claims, in any order", async () => {
    const { op, backup } = await started();
    for (const way of WAYS) {
      await remove(op, "a");
      await Promise.all(["data-db-0", backup.children[0].metadata.name].map(async (name, index) => {
        const kind = index === 0 ? "PersistentVolumeClaim" : "ControllerRevision";
        await op.delete(kind, name);
        await op.gone(kind, name);
      }));
      await restoreAll(op, backup, op.namespace, way);
    }
  });

  it("whose children never come starts afresh when asked, as a copy under another name does at once", async () => {
    const op = await operate(cluster, {
      onReconcile: { secrets: [{ ...PASSWORD, name: "{{ .metadata.name }}" }], jobs: [{ image: "seed" }] },
    });
    await settle(op, "a");
    const cr = await op.get("App", "a");
    await restore(op, { ...cr, metadata: { ...cr.metadata, name: "b" } }, op.namespace);
    await op.ready("b");
    await remove(op, "a");
    await restore(op, cr, op.namespace);
    const { message } = await stalledBy(op, "a", "AwaitingRestore");
    await op.restart();
    await op.assertQuiet();
    assert.equal(jobsMade(op), 2);
    await follow(cluster, message);
    await op.ready("a");
    assert.equal(jobsMade(op), 3);
  });

  it("goes on waiting for its claim while it takes back a child that has come already", async () => {
    const op = await operate(cluster, {
      onReconcile: { persistentVolumeClaims: [CLAIM], configMaps: [{ name: "settings", data: { a: "b" } }] },
    });
    await settle(op, "a");
    const [cr, settings] = [await op.get("App", "a"), await op.get("ConfigMap", "settings")];
    await remove(op, "a");
    await op.gone("PersistentVolumeClaim", CLAIM.name);
    await op.stop();
    await restore(op, settings, op.namespace, true);
    await restore(op, cr, op.namespace);
    await op.restart();
    await op.until("ConfigMap", "settings", ({ metadata }) => !!metadata.ownerReferences);
    await op.resyncs();
    assert.deepEqual(await op.list("PersistentVolumeClaim"), []);
    await stalledBy(op, "a", "AwaitingRestore");
  });
});
