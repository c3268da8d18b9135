import { whenLoaded } from "../cache/not-loaded.ts";
import { jsonEqual } from "../common/json.ts";
import { needsRecords } from "../compile/needs.ts";
import { Sensitivity } from "../compile/sensitivity.ts";
import type { RecordedEvent } from "../engine/event-recorder.ts";
import type { Secrecy } from "../expression/evaluate.ts";
import { isBuiltinGroup, type KindQuery } from "../kube/builtin-kinds.ts";
import type { WriteOptions } from "../kube/client.ts";
import { ApiError } from "../kube/errors.ts";
import { ANY } from "../kube/field-type.ts";
import { keyOf, type KubeObject, type ObjectName, type OwnerReference, resourceName } from "../kube/objects.ts";
import type { KindInfo } from "../kube/openapi.ts";
import { jobFromRecord } from "../metadata/job-records.ts";
import { groupKindOf, JOB, type Marks, type Owner, ownerOf } from "../metadata/marks.ts";
import { Mask } from "../metadata/mask.ts";
import { type CrRecord, NO_RECORD, recordIn, recordName, RECORDS } from "../metadata/record.ts";
import { formatState, parseState, readState, type State } from "../metadata/state.ts";
import type { Blocker } from "../render/progress.ts";
import { takesStatus } from "../render/status.ts";
import type { ObjectQuery, World } from "../render/world.ts";
import type { Meter } from "../template/mod.ts";
import { restored, unpacked } from "./accepted.ts";
import type { Context } from "./context.ts";
import { isSameRevision } from "./freshness.ts";
import type { Memory } from "./memory.ts";
import { isCopy, isOurs } from "./ownership.ts";

/** One reconcile of one CR. It is also the World that the CR is rendered in. */
export class Pass implements World {
  readonly context: Context;
  readonly marks: Marks;
  readonly kind: KindInfo;
  readonly namespaces: readonly string[] | undefined;
  readonly signal: AbortSignal;
  readonly key: string;
  readonly owner: Owner;
  readonly memory: Memory;
  /** Every text about this CR goes through it. */
  readonly mask = new Mask();
  readonly sensitivity: Sensitivity;
  readonly secrecy: Secrecy = {
    isSensitive: (value) => this.sensitivity.isSensitive(value),
    note: (result) => this.mask.addComputed(result),
  };
  /** The latest version, which moves with our own writes. */
  cr: KubeObject;
  /** With the changes that the next `save` stores. */
  state: State;
  record: CrRecord = NO_RECORD;
  meter: Meter | undefined;
  /** The hook has returned no `resources`, so the children that it returned before are left as they are. */
  isHookSilent = false;
  anchor: Promise<OwnerReference | undefined> | undefined;
  /** Set where no watch will say when to look again. */
  requeueAfterMs: number | undefined;
  /** Set where it depends on more than the CR and its cached children, so that no resync may be skipped. */
  looksFurther = false;

  constructor(context: Context, cr: KubeObject, memory: Memory, signal: AbortSignal, key = keyOf(cr.metadata)) {
    this.context = context;
    this.marks = context.marks;
    this.kind = context.kind();
    this.namespaces = context.namespaces;
    this.signal = signal;
    this.key = key;
    this.owner = ownerOf(cr);
    this.memory = memory;
    this.sensitivity = Sensitivity.of(context.revision);
    this.cr = this.seen(cr);
    const { name, namespace } = cr.metadata;
    for (const word of [name, namespace, cr.kind, resourceName(this.kind.resource)]) this.mask.addName(word);
    const state = readState(cr, context.marks);
    // `kubectl replace` drops the annotation, and applying an exported CR brings another's.
    this.state = state.uid === cr.metadata.uid || !memory.state ? state : parseState(memory.state);
  }

  get keepsRecord(): boolean {
    return needsRecords(this.context.revision, !!this.context.hooks) || !!this.state.recorded;
  }

  /** For a write that is made for this CR. */
  get writing(): WriteOptions & { fieldManager: string } {
    return { fieldManager: this.marks.manager, signal: this.signal, redact: this.mask.text };
  }

  findKind(query: KindQuery): KindInfo | undefined {
    const kind = this.context.cache.findKind(query);
    this.looksFurther ||= !kind;
    return kind;
  }

  child({ resource }: KindInfo, name: ObjectName): KubeObject | undefined {
    const key = keyOf(name);
    this.mask.addName(name.name);
    const live = this.context.cache.children(resource).get(key);
    if (live && (isOurs(live, this.owner, this.marks, true) || isCopy(this, live))) return this.seen(live);
    if (groupKindOf(resource) !== JOB) return undefined;
    const record = this.memory.goneJobs?.get(key) ?? this.record.jobs[key];
    // A cleanup Job runs until it has succeeded once, so deleting a failed one is how it is retried.
    if (!record || (this.cr.metadata.deletionTimestamp && record.result !== "succeeded")) return undefined;
    return jobFromRecord(name, record);
  }

  read({ resource }: KindInfo, query: ObjectQuery): KubeObject[] {
    return this.context.cache.read(this.key, resource, query).map((object) => this.seen(object));
  }

  /** Notes an object whose values may get into a message. */
  seen(object: KubeObject): KubeObject {
    if (object.kind === "Secret") this.mask.addSecret(object);
    return object;
  }

  /** Each version has a watch of its own, which may be ahead or behind. */
  inVersion(object: KubeObject, kind: KindInfo): KubeObject {
    const { name, namespace } = object.metadata;
    const [other] = this.read(kind, { name, namespace });
    if (other && isSameRevision(object, other)) return other;
    throw new ApiError(409, `${object.kind} ${keyOf(object.metadata)} changed while it was being read`);
  }

  lastAccepted(object: KubeObject): KubeObject | undefined {
    const { accepted: stored } = readState(object, this.marks);
    if (!stored) return undefined;
    const [record] = this.read({ resource: RECORDS, type: ANY }, recordName({ cr: object, marks: this.marks }));
    const accepted = unpacked(stored, object, recordIn(record).accepted);
    return accepted && restored(accepted, object);
  }

  reportsStatus(kind: KindInfo): boolean {
    // A reload may change the answer.
    this.looksFurther ||= !isBuiltinGroup(kind.resource.group);
    return this.context.reportsStatus(kind);
  }

  /** Runs something that reads caches, first waiting for any that it turns out to need. */
  withCaches<T>(compute: () => T): Promise<T> {
    return whenLoaded(compute, this.signal);
  }

  requeueWithin(ms: number): void {
    this.requeueAfterMs = Math.min(this.requeueAfterMs ?? ms, ms);
  }

  /** Logs a change that was made, and records it as an Event. */
  report(reason: string, note: string): void {
    this.#tell({ type: "Normal", reason, note });
  }

  /** Records something that lasts, once. */
  note(reason: string, note: string): void {
    this.#tell({ type: "Normal", reason, note, once: true });
  }

  warn(reason: string, note: string, { once = false } = {}): void {
    // An Event that couldn't be written is tried again when it is next recorded.
    this.looksFurther = true;
    this.#tell({ type: "Warning", reason, note, once });
  }

  #tell(event: Omit<RecordedEvent, "action">): void {
    const { log, events } = this.context;
    const note = this.mask.text(event.note);
    if (!event.once && event.type === "Normal") log.info(note, { object: this.key });
    else if (!event.once) log.warn(note, { object: this.key, reason: event.reason });
    events.record(this.cr, { ...event, action: "Reconcile", note });
  }

  /** Gives the routes what the CR's status can't say: a holdup, null for ready, or undefined for nothing. */
  showUnwritten(blocker: Blocker | null | undefined): void {
    this.context.onUnwrittenStatus(this.key, blocker && this.masked(blocker));
  }

  masked(blocker: Blocker): Blocker {
    return { ...blocker, message: this.mask.text(blocker.message) };
  }

  stage(changes: Partial<State>): void {
    this.state = { ...this.state, ...changes };
  }

  /**
   * Stores the state and `others`, if anything changed. It is a guarded patch and never an apply, because this CR may
   * also be a child, and then the two applies would erase each other's fields.
   */
  async save(
    changes: Partial<State> = {},
    others: { finalizers?: string[]; annotations?: Record<string, string | null> } = {},
  ): Promise<void> {
    const { metadata } = this.cr;
    const { finalizers = metadata.finalizers ?? [], annotations } = others;
    const stored = metadata.annotations?.[this.marks.stateAnnotation];
    const changed = { ...this.state, ...changes };
    const owner = changed.made.length > 0 ? this.owner.words : undefined;
    const state = { ...changed, owner, uid: metadata.uid, katalog: this.context.katalog };
    // An object for which nothing is written needs no claim.
    const isBlank = () => !formatState({ ...state, uid: undefined, katalog: undefined, hookChildren: undefined });
    const annotation = stored === undefined && !takesStatus(this.kind) && isBlank() ? undefined : formatState(state);
    if (annotation !== stored || annotations || !jsonEqual(finalizers, metadata.finalizers ?? [])) {
      await this.#patch(finalizers, { ...annotations, [this.marks.stateAnnotation]: annotation ?? null });
    }
    this.state = state;
    // The cache's own string, so that remembering it costs nothing.
    this.memory.state = this.cr.metadata.annotations?.[this.marks.stateAnnotation];
  }

  async #patch(finalizers: string[], annotations: Record<string, string | null>): Promise<void> {
    const { metadata } = this.cr;
    const { resourceVersion } = metadata;
    const patch = { metadata: { resourceVersion, finalizers: finalizers.length > 0 ? finalizers : null, annotations } };
    const { client, store } = this.context;
    const saved = await client.patch(this.kind.resource, metadata, patch, this.writing);
    if (metadata.deletionTimestamp && finalizers.length === 0) store.forget(this.cr);
    else this.accept(saved);
  }

  /** Takes the answer to a write that was guarded by resourceVersion, so that it holds nobody else's change. */
  accept(answer: KubeObject): void {
    const cached = this.context.store.remember(answer);
    this.cr = cached.metadata.resourceVersion === answer.metadata.resourceVersion ? cached : answer;
  }
}
