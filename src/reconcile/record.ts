// What the runtime must trust about a CR. It is kept in a ControllerRevision beside the CR: every cluster has that
// kind, it suits a CR with any schema or none, and Kubernetes' `edit` and `admin` roles can't write it.
import { UserError } from "../common/errors.ts";
import { canonicalJson } from "../common/json.ts";
import { needsRecords } from "../compile/needs.ts";
import type { Store } from "../engine/informer.ts";
import { hasCode } from "../kube/errors.ts";
import { keyOf, type KubeObject, nameOfKey, resourceName } from "../kube/objects.ts";
import { OWNER_KEY, parseOwnerWords, RECORD_KEY } from "../metadata/marks.ts";
import { type CrRecord, isDetached, NO_RECORD, recordIn, recordName, RECORDS } from "../metadata/record.ts";
import { confirmAlive } from "./freshness.ts";
import type { Pass } from "./pass.ts";
import { wasServed, wroteState } from "./provenance.ts";
import { isNamespaceTerminating } from "./refusals.ts";

const LACK = `it needs list and watch on ${resourceName(RECORDS)}, which "ork generate rbac" grants`;

/** Undefined where the runtime isn't permitted to read records. */
function recordsOf(pass: Pass): Promise<Store | undefined> {
  return pass.withCaches(() => pass.context.cache.records());
}

export async function findRecordObject(pass: Pass): Promise<KubeObject | undefined> {
  return (await recordsOf(pass))?.get(keyOf(recordName(pass)));
}

/** Sets `pass.record`, and writes nothing. */
export async function readRecord(pass: Pass): Promise<void> {
  const { cr, state, memory, context: { revision, hooks } } = pass;
  const store = await recordsOf(pass);
  const inState = { jobs: state.jobs, cleaned: state.cleaned === cr.metadata.uid || undefined };
  if (!store) {
    if (state.recorded && needsRecords(revision, !!hooks)) throw new UserError(`Cannot read its record: ${LACK}`);
    memory.lacksRecord = true;
    pass.record = inState;
    return;
  }
  memory.lacksRecord &&= undefined;
  const object = store.get(keyOf(recordName(pass)));
  const { uid, ...stored } = recordIn(object);
  const hasContent = inState.cleaned || Object.keys(inState.jobs).length > 0;
  if (uid === cr.metadata.uid) pass.record = memory.record = stored;
  else if (memory.record) pass.record = memory.record;
  else if (object && isDetached(object) && state.origin !== undefined) pass.record = asRestored(pass, object);
  else pass.record = hasContent && !state.recorded && await mayMigrate(pass) ? inState : NO_RECORD;
}

/** A record may have failed to be written, or been collected by a foreground deletion. No edited state stands in for it. */
async function mayMigrate(pass: Pass): Promise<boolean> {
  const predatesRecords = pass.state.unmarked && !pass.cr.metadata.deletionTimestamp;
  return await wasServed(pass) && (predatesRecords || await wroteState(pass));
}

/** Reads the record of a CR that lives. It exists only once it has been saved. */
export async function openRecord(pass: Pass): Promise<void> {
  const didLack = pass.memory.lacksRecord;
  await readRecord(pass);
  if (pass.memory.lacksRecord && !didLack) {
    pass.warn("RecordUnprotected", `The runtime keeps no record that only it can write: ${LACK}`, { once: true });
  }
}

/** What a Job had done is in the data that came back with it. */
function asRestored({ cr }: Pass, object: KubeObject): CrRecord {
  const origin = parseOwnerWords(object.metadata.annotations?.[OWNER_KEY] ?? "");
  const done = Object.entries(recordIn(object).jobs).filter(([, { result }]) => result === "succeeded");
  const moved = (key: string) => {
    const { name, namespace } = nameOfKey(key);
    return namespace === origin.namespace ? keyOf({ name, namespace: cr.metadata.namespace }) : key;
  };
  return { jobs: Object.fromEntries(done.map(([key, job]) => [moved(key), job])) };
}

/** Asks the server, because the cache may not show an orphaning yet. */
export async function fetchRecordObject(pass: Pass): Promise<KubeObject | undefined> {
  const store = await recordsOf(pass);
  if (!store) return undefined;
  const name = recordName(pass);
  const [cached, fresh] = [
    store.get(keyOf(name)),
    await pass.context.client.get(RECORDS, name, { signal: pass.signal }),
  ];
  if (fresh) store.remember(fresh);
  else if (cached) store.forget(cached);
  return fresh;
}

/** Notes how a deleted CR is going. */
export async function noteDeletion(pass: Pass): Promise<void> {
  const { uid, finalizers = [] } = pass.cr.metadata;
  const fresh = await fetchRecordObject(pass);
  await readRecord(pass);
  if (pass.memory.lacksRecord) return;
  const isOwn = !!fresh && recordIn(fresh).uid === uid;
  if (finalizers.includes("orphan") || (isOwn && isDetached(fresh))) await saveRecord(pass, { deletion: "orphan" });
  else if (isOwn && !finalizers.includes("foregroundDeletion")) await saveRecord(pass);
  // With a reference, it would be collected at once.
  else await saveRecord(pass, { deletion: pass.record.deletion ?? "cascade" });
}

/** Stores the record, if it has changed or isn't there. */
export async function saveRecord(pass: Pass, changes: Partial<CrRecord> = {}): Promise<void> {
  const { cr, memory, context: { isPreview } } = pass;
  const record = { ...pass.record, ...changes };
  const store = await recordsOf(pass);
  if (!store) await pass.save({ jobs: record.jobs, cleaned: record.cleaned ? cr.metadata.uid : undefined });
  else {
    if (!isPreview) await write(pass, store, record);
    memory.record = record;
    pass.stage({ recorded: true, jobs: {}, cleaned: undefined });
  }
  pass.record = record;
}

async function write(pass: Pass, store: Store, record: CrRecord): Promise<void> {
  const { cr, marks, owner, memory, context: { client }, signal } = pass;
  const name = recordName(pass);
  const live = store.get(keyOf(name));
  const uid = cr.metadata.uid!;
  const text = canonicalJson({ v: 1, uid, ...record });
  const isReferring = live?.metadata.ownerReferences?.[0]?.uid === uid;
  const isCurrent = live?.metadata.annotations?.[RECORD_KEY] === text && !!live.metadata.labels?.[RECORD_KEY];
  if (isCurrent && isReferring === !record.deletion) return;
  if (!record.deletion && !isReferring && (live || memory.record)) await confirmAlive(pass);
  const reference = { apiVersion: cr.apiVersion, kind: cr.kind, name: cr.metadata.name, uid, controller: true };
  const metadata = {
    labels: { [RECORD_KEY]: marks.instance },
    annotations: { [OWNER_KEY]: owner.words, [RECORD_KEY]: text },
    ownerReferences: record.deletion ? [] : [reference],
  };
  const options = { fieldManager: marks.manager, signal };
  const object = {
    apiVersion: "apps/v1",
    kind: RECORDS.kind,
    metadata: { ...name, ...metadata },
    data: {},
    revision: 0,
  };
  const patch = { metadata: { ...metadata, resourceVersion: live?.metadata.resourceVersion } };
  try {
    store.remember(
      await (live ? client.patch(RECORDS, name, patch, options) : client.create(RECORDS, object, options)),
    );
  } catch (error) {
    // No Job can start there either, and the CR must be free to go.
    if (isNamespaceTerminating(error)) return;
    if (live && hasCode(error, 404)) store.forget(live);
    const present = hasCode(error, 409) && await client.get(RECORDS, name, { signal });
    if (present) store.remember(present);
    throw error;
  }
}
