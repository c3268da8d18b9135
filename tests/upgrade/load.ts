// Puts recorded objects into the cluster, as if the release that wrote them had just been stopped.
import assert from "node:assert/strict";
import { eventually } from "../support/eventually.ts";
import { PREFIX } from "./v1-format.ts";

const LOADER = "loader";

const isChild = ({ metadata }) => !!metadata.annotations?.[`${PREFIX}owner`];

/** Gives the objects as they were meant to be, CRDs apart. */
export async function loadRecords(op, records, restatement) {
  const uids = new Set();
  const live = new Map();

  async function patch(record, change, options) {
    const { kind, metadata: { name, namespace } } = live.get(record);
    live.set(record, await op.patch(kind, name, change, { namespace, fieldManager: LOADER, ...options }));
  }

  async function create(record) {
    const object = creatable(restatement.object(record));
    // Kubernetes would collect an object whose owner isn't there yet.
    object.metadata.ownerReferences = object.metadata.ownerReferences?.filter(({ uid }) => uids.has(uid));
    if (object.kind === "CustomResourceDefinition") await op.install(object);
    const created = object.kind === "CustomResourceDefinition"
      ? await op.get(object.kind, object.metadata.name)
      : await op.client.create(await op.resourceOf(object.kind), object, { fieldManager: LOADER });
    live.set(record, created);
    uids.add(created.metadata.uid);
    restatement.noteUid(record.object.metadata.uid, created.metadata.uid);
  }

  async function beginDeletion(record) {
    const { kind, metadata: { name, namespace } } = live.get(record);
    live.set(record, await op.delete(kind, name, { namespace }));
  }

  /** A request that changes a field takes it over, so the record of ownership comes last, and alone. */
  async function complete(record) {
    const { status, metadata: { annotations, ownerReferences, managedFields, generation } } = restatement.object(
      record,
    );
    await patch(record, { metadata: { annotations, ownerReferences } });
    if (status) {
      const ahead = live.get(record).metadata.generation - generation;
      const shifted = JSON.stringify(status, (key, value) => key === "observedGeneration" ? value + ahead : value);
      await patch(record, { status: JSON.parse(shifted) }, { subresource: "status" });
    }
    // An entry of another version would need the conversion, which isn't served yet.
    const { apiVersion } = live.get(record);
    await patch(record, { metadata: { managedFields: managedFields.map((entry) => ({ ...entry, apiVersion })) } });
    const writers = (entries) =>
      entries.filter(({ manager }) => /^(orkestra|loader)/.test(manager))
        .map(({ manager, operation, subresource = "" }) => `${manager} ${operation} ${subresource}`).sort();
    assert.deepEqual(writers(live.get(record).metadata.managedFields), writers(managedFields));
  }

  // What is older than its CR, or than the CR's deletion, must be so here too.
  const rest = new Set(records);
  const take = (test) => [...rest].filter((record) => test(record.object) && rest.delete(record));
  const crds = take(({ kind }) => kind === "CustomResourceDefinition");
  await Promise.all([...crds, ...take(({ kind }) => kind === "Namespace")].map(create));
  const isSample = ({ metadata }) => metadata.managedFields.some(({ manager }) => manager === "kubectl");
  for (const record of take(isSample)) await create(record);
  await Promise.all(take(({ kind, metadata }) => kind !== "Job" || metadata.ownerReferences).map(create));
  await Promise.all(records.filter(({ object }) => object.metadata.deletionTimestamp).map(beginDeletion));
  await Promise.all([...rest].map(create));
  await Promise.all(records.map(complete));

  const objects = records.filter((record) => !crds.includes(record)).map((record) => live.get(record));
  for (const object of objects) await untilRunning(op, object);
  return { objects, children: objects.filter(isChild) };
}

function creatable({ status: _, metadata, ...object }) {
  const { name, namespace, labels, annotations, finalizers, ownerReferences } = metadata;
  // Otherwise Kubernetes would run it again, and its times wouldn't be those on record.
  if (object.kind === "Job") object.spec.managedBy = "example.com/nobody";
  // Nothing answers conversions until the runtime starts.
  if (object.spec?.conversion) object.spec.conversion = { strategy: "None" };
  return { ...object, metadata: { name, namespace, labels, annotations, finalizers, ownerReferences } };
}

function untilRunning(op, { kind, metadata: { name, namespace } }) {
  if (!["Deployment", "StatefulSet", "PersistentVolumeClaim"].includes(kind)) return;
  return eventually(async () => {
    const { metadata, spec, status } = await op.get(kind, name, namespace);
    return status.phase === "Bound" ||
      (status.observedGeneration === metadata.generation && status.availableReplicas === spec.replicas);
  });
}
