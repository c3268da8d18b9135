import { whenLoaded } from "../../cache/not-loaded.ts";
import { UserError } from "../../common/errors.ts";
import { canonicalJson, jsonEqual } from "../../common/json.ts";
import { needsRecords } from "../../compile/needs.ts";
import type { Store } from "../../engine/store.ts";
import { ApiError, hasCode } from "../../kube/errors.ts";
import { keyOf, type KubeObject, nameOfKey, resourceName } from "../../kube/objects.ts";
import { type Ledger, ledgerIn, restoredLedger } from "../../metadata/ledger.ts";
import { OWNER_KEY, parseOwnerWords, RECORD_KEY } from "../../metadata/marks.ts";
import { type CrRecord, isDetached, NO_RECORD, recordIn, recordName, RECORDS } from "../../metadata/record.ts";
import { isNamespaceTerminating } from "../api-errors.ts";
import type { Context } from "../context.ts";
import type { LastStored } from "../memory/memory.ts";
import type { Reporter } from "../reporter.ts";
import type { CrWriter } from "./cr-writer.ts";
import { wasServed, wroteState } from "./provenance.ts";

export const LACK = `it needs list and watch on ${resourceName(RECORDS)}, which "ork generate rbac" grants`;

/** Reads and writes a CR's record during one reconcile. Without permission for records, the CR's state stands in. */
export class RecordKeeper {
  readonly #context: Context;
  readonly #writer: CrWriter;
  readonly #stored: LastStored;
  readonly #signal: AbortSignal;
  #record = NO_RECORD;
  #isRead = false;
  /** The text of the stored record that `#record` goes back to. */
  #basis: string | undefined;

  constructor(context: Context, writer: CrWriter, stored: LastStored, signal: AbortSignal) {
    this.#context = context;
    this.#writer = writer;
    this.#stored = stored;
    this.#signal = signal;
  }

  get record(): CrRecord {
    return this.#record;
  }

  get ledger(): Ledger {
    return ledgerIn(this.#record);
  }

  /** Whether this CR has a record, or is to have one. */
  get isKept(): boolean {
    const { revision, hasHooks, state } = this.#writer;
    return needsRecords(revision, hasHooks) || !!state.recorded;
  }

  get isRead(): boolean {
    return this.#isRead;
  }

  get isForbidden(): boolean {
    return !!this.#stored.isRecordForbidden;
  }

  /** Writes nothing. */
  async read(): Promise<void> {
    const { cr, state, revision, hasHooks } = this.#writer;
    const store = await this.#store();
    const inState = { jobs: state.jobs, cleaned: state.cleaned === cr.metadata.uid || undefined };
    if (!store && (revision.operations.length > 0 || (state.recorded && needsRecords(revision, hasHooks)))) {
      throw new UserError(`Cannot read its record: ${LACK}`);
    }
    this.#stored.isRecordForbidden = !store;
    const object = store?.get(keyOf(recordName(this.#writer)));
    const { uid, ...found } = recordIn(object);
    this.#basis = textIn(object);
    const hasContent = inState.cleaned || Object.keys(inState.jobs).length > 0;
    if (!store) this.#record = inState;
    else if (uid === cr.metadata.uid) this.#record = this.#stored.record = found;
    else if (this.#stored.record) this.#record = this.#stored.record;
    else if (object && isDetached(object) && state.origin !== undefined) this.#record = asRestored(cr, object);
    else this.#record = hasContent && !state.recorded && await this.#mayMigrate() ? inState : NO_RECORD;
    this.#isRead = true;
  }

  /** Reads the record of a CR that lives, and warns if there can be none. It exists only once it has been saved. */
  async open(reporter: Reporter): Promise<void> {
    const wasForbidden = this.isForbidden;
    await this.read();
    if (!this.isForbidden || wasForbidden) return;
    reporter.warn("RecordUnprotected", `The runtime keeps no record that only it can write: ${LACK}`, { once: true });
  }

  /** Stores the record, if it has changed or isn't there. */
  async save(changes: Partial<CrRecord> = {}): Promise<void> {
    const writer = this.#writer;
    const record = { ...this.#record, ...changes };
    const store = await this.#store();
    if (!store) await writer.save({ jobs: record.jobs, cleaned: record.cleaned ? writer.cr.metadata.uid : undefined });
    else {
      if (!this.#context.isDryRun) await this.#write(store, record);
      this.#stored.record = record;
      writer.stage({ recorded: true, jobs: {}, cleaned: undefined });
    }
    this.#record = record;
  }

  /** Returns whether it differed. */
  async saveLedger(ledger: Ledger): Promise<boolean> {
    if (jsonEqual(ledger, this.ledger)) return false;
    await this.save({ operations: ledger });
    return true;
  }

  /**
   * For before acting on an operation's progress. A new leader's cache may lack the last leader's final step, and it
   * would then undo a `set`. After one look at the server, every later write is our own.
   */
  async confirmCurrent(): Promise<void> {
    if (this.#stored.isRecordCurrent || !this.#record.operations || this.#context.isDryRun) return;
    this.#refuseUnlessBasis(await this.fetch());
    this.#stored.isRecordCurrent = true;
  }

  #refuseUnlessBasis(object: KubeObject | undefined): void {
    if (!object || !this.#isRead || textIn(object) === this.#basis) return;
    throw new ApiError(409, `The record of ${keyOf(this.#writer.cr.metadata)} changed while it was being reconciled`);
  }

  /** Notes whether a deleted CR orphans its children or takes them along. */
  async noteDeletion(): Promise<void> {
    const { uid, finalizers = [] } = this.#writer.cr.metadata;
    const fresh = await this.fetch();
    await this.read();
    if (this.isForbidden) return;
    const isOwn = !!fresh && recordIn(fresh).uid === uid;
    if (finalizers.includes("orphan") || (isOwn && isDetached(fresh))) await this.save({ deletion: "orphan" });
    else if (isOwn && !finalizers.includes("foregroundDeletion")) await this.save();
    // With a reference, it would be collected at once.
    else await this.save({ deletion: this.#record.deletion ?? "cascade" });
  }

  /** The object that holds the record. */
  async cached(): Promise<KubeObject | undefined> {
    return (await this.#store())?.get(keyOf(recordName(this.#writer)));
  }

  /** The same from the server, because the cache may not show an orphaning yet. */
  async fetch(): Promise<KubeObject | undefined> {
    const store = await this.#store();
    if (!store) return undefined;
    const name = recordName(this.#writer);
    const cached = store.get(keyOf(name));
    const fresh = await this.#context.client.get(RECORDS, name, { signal: this.#signal });
    if (fresh) store.remember(fresh);
    else if (cached) store.forget(cached);
    return fresh;
  }

  #store(): Promise<Store | undefined> {
    return whenLoaded(() => this.#context.cache.records(), this.#signal);
  }

  /** A record may have failed to be written, or been collected by a foreground deletion. No edited state stands in for it. */
  async #mayMigrate(): Promise<boolean> {
    const writer = this.#writer;
    const fetch = () => writer.fetch();
    const predatesRecords = writer.state.unmarked && !writer.cr.metadata.deletionTimestamp;
    return await wasServed(writer, fetch) && (predatesRecords || await wroteState(writer, fetch));
  }

  async #write(store: Store, record: CrRecord): Promise<void> {
    const { cr, marks, owner } = this.#writer;
    const { client } = this.#context;
    const name = recordName(this.#writer);
    const live = store.get(keyOf(name));
    const uid = cr.metadata.uid!;
    const text = canonicalJson({ v: 1, uid, ...record });
    const isReferring = live?.metadata.ownerReferences?.[0]?.uid === uid;
    const isCurrent = live?.metadata.annotations?.[RECORD_KEY] === text && !!live.metadata.labels?.[RECORD_KEY];
    if (isCurrent && isReferring === !record.deletion) return;
    this.#refuseUnlessBasis(live);
    if (!record.deletion && !isReferring && (live || this.#stored.record)) await this.#writer.confirmAlive();

    const reference = { apiVersion: cr.apiVersion, kind: cr.kind, name: cr.metadata.name, uid, controller: true };
    const metadata = {
      labels: { [RECORD_KEY]: marks.instance },
      annotations: { [OWNER_KEY]: owner.words, [RECORD_KEY]: text },
      ownerReferences: record.deletion ? [] : [reference],
    };
    const options = { fieldManager: marks.manager, signal: this.#signal };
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
      this.#basis = text;
      this.#stored.isRecordCurrent = true;
    } catch (error) {
      // No Job can start there either, and the CR must be free to go.
      if (isNamespaceTerminating(error)) return;
      if (live && hasCode(error, 404)) store.forget(live);
      const present = hasCode(error, 409) && await client.get(RECORDS, name, { signal: this.#signal });
      if (present) store.remember(present);
      throw error;
    }
  }
}

function textIn(object: KubeObject | undefined): string | undefined {
  return object?.metadata.annotations?.[RECORD_KEY];
}

/** A restored CR keeps its Jobs and runs that succeeded, since their work is in the data that came back with it. */
function asRestored(cr: KubeObject, object: KubeObject): CrRecord {
  const origin = parseOwnerWords(object.metadata.annotations?.[OWNER_KEY] ?? "");
  const record = recordIn(object);
  const done = Object.entries(record.jobs).filter(([, { result }]) => result === "succeeded");
  const moved = (key: string) => {
    const { name, namespace } = nameOfKey(key);
    return namespace === origin.namespace ? keyOf({ name, namespace: cr.metadata.namespace }) : key;
  };
  const operations = record.operations && restoredLedger(ledgerIn(record));
  return { operations, jobs: Object.fromEntries(done.map(([key, job]) => [moved(key), job])) };
}
