// What an upgrade must leave as it was.
import assert from "node:assert/strict";
import { PREFIX } from "./v1-format.ts";

const isScheduled = ({ kind, metadata }) =>
  kind === "Job"
    ? metadata.ownerReferences?.[0].kind === "CronJob"
    : /-backup-\d+$/.test(metadata.labels?.["job-name"] ?? "");

export const wordsFor = ({ kind, metadata }) => `${kind} ${metadata.name}`;

/** By kind and name: the recorded objects that exist, and all that runs or holds data beside them. */
export async function snapshot(up) {
  const lists = up.namespaces.flatMap((namespace) =>
    ["Pod", "ReplicaSet", "Job", "PersistentVolumeClaim"].map((kind) => up.list(kind, namespace))
  );
  const recorded = up.objects.map(({ kind, metadata }) => up.get(kind, metadata.name, metadata.namespace));
  // A CronJob's time may come during the test.
  const found = (await Promise.all([...lists, ...recorded])).flat().filter((object) => object && !isScheduled(object));
  return Object.fromEntries(found.map((object) => [wordsFor(object), essenceOf(object, up.group)]));
}

function essenceOf({ metadata, status, ...content }, group) {
  const { uid, generation, deletionTimestamp, finalizers, annotations } = metadata;
  const essence = { ...content, uid, generation, deletionTimestamp, hash: annotations?.[`${PREFIX}hash`] };
  if (!content.apiVersion.includes(group)) return essence;
  // Messages may be reworded.
  const conditions = status?.conditions?.map(({ message: _, ...condition }) => condition);
  return { ...essence, finalizers, status: { ...status, conditions } };
}

/** Also over a moment that two snapshots would miss, as for a Job that cleans up after itself. `mayWait` names CRs. */
export function assertOnlyMarked(up, mayWait = []) {
  const existing = up.objects.map(wordsFor);
  const harmful = up.writes().filter(({ verb, resource, name, subresource, status, body }) =>
    status < 300 && !["controllerrevisions", "customresourcedefinitions"].includes(resource) &&
    !/^orkestra-(webhooks|rollout)-/.test(body?.metadata?.name ?? name) &&
    (verb !== "patch" || (body.kind && !existing.includes(wordsFor(body))) ||
      (subresource && !mayWait.includes(name) && body.status.conditions?.some(({ type }) => type === "Reconciling") &&
        !up.objects.some((object) => wordsFor(object) === wordsFor(body) && object.metadata.deletionTimestamp)))
  );
  assert.deepEqual(harmful.map(({ verb, path }) => `${verb} ${path}`), []);
}

export async function assertRestartWritesNothing(up, replica, edit) {
  await replica.stop();
  up.traffic.requests.length = 0;
  await up.run(edit);
  assert.deepEqual(up.writes().map(({ verb, path }) => `${verb} ${path}`), []);
}
