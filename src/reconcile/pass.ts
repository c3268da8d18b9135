import type { Clock } from "../common/clock.ts";
import { jsonEqual } from "../common/json.ts";
import type { Logger } from "../common/logger.ts";
import type { EventRecorder } from "../engine/event-recorder.ts";
import type { Store } from "../engine/informer.ts";
import { isBuiltinGroup, type KindQuery } from "../kube/builtin-kinds.ts";
import type { Client } from "../kube/client.ts";
import { keyOf, type KubeObject, type ObjectName } from "../kube/objects.ts";
import type { KindInfo } from "../kube/openapi.ts";
import { groupKindOf, JOB, type Marks, type Owner, ownerOf } from "../plan/marks.ts";
import type { Plan } from "../plan/plan.ts";
import type { Holdup } from "../plan/progress.ts";
import type { ObjectQuery, World } from "../plan/world.ts";
import type { HookRunner } from "./hooks.ts";
import type { KindCatalog } from "./kind-catalog.ts";
import type { Memory } from "./memory.ts";
import { type Observer, whenLoaded } from "./observer.ts";
import { isOurs } from "./ownership.ts";
import { formatState, jobFromRecord, readState, type State } from "./state.ts";

/** What all passes of one operator share. */
export interface Context {
  readonly plan: Plan;
  readonly marks: Marks;
  readonly namespaces?: readonly string[];
  readonly client: Client;
  readonly clock: Clock;
  readonly log: Logger;
  readonly events: Pick<EventRecorder, "record">;
  /** The entry's own objects. */
  readonly store: Store;
  readonly kinds: KindCatalog;
  readonly observer: Observer;
  readonly hooks?: HookRunner;
  /** The entry's kind, with its present schema. */
  kind(): KindInfo;
  reportsStatus(kind: KindInfo): boolean;
  onDriftRepaired(kind: string): void;
  /** What the CR's status can't say: a holdup, null for ready, or undefined if there is nothing of the kind. */
  onUnwrittenStatus(key: string, holdup: Holdup | null | undefined): void;
}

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
  /** The latest version, which moves with our own writes. */
  cr: KubeObject;
  state: State;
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
    this.cr = cr;
    const state = readState(cr, context.marks);
    // `kubectl replace` drops the annotation, which mustn't make the Jobs run again.
    this.state = this.#storedState === undefined && memory.jobs ? { ...state, jobs: memory.jobs } : state;
    this.#rememberJobs();
  }

  get #storedState(): string | undefined {
    return this.cr.metadata.annotations?.[this.marks.stateAnnotation];
  }

  #rememberJobs(): void {
    const { jobs } = this.state;
    if (this.memory.jobs || Object.keys(jobs).length > 0) this.memory.jobs = jobs;
  }

  findKind(query: KindQuery): KindInfo | undefined {
    const kind = this.context.observer.findKind(query);
    this.looksFurther ||= !kind;
    return kind;
  }

  child({ resource }: KindInfo, name: ObjectName): KubeObject | undefined {
    const key = keyOf(name);
    const live = this.context.observer.children(resource).get(key);
    if (live && isOurs(live, this.owner, this.marks, true)) return live;
    if (groupKindOf(resource) !== JOB) return undefined;
    const record = this.memory.goneJobs?.get(key) ?? this.state.jobs[key];
    // A cleanup Job runs until it has succeeded once, so deleting a failed one is how it is retried.
    if (!record || (this.cr.metadata.deletionTimestamp && record.result !== "succeeded")) return undefined;
    return jobFromRecord(name, record);
  }

  read({ resource }: KindInfo, query: ObjectQuery): KubeObject[] {
    return this.context.observer.read(this.key, resource, query);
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
    this.context.log.info(note, { object: this.key });
    this.context.events.record(this.cr, { type: "Normal", reason, action: "Reconcile", note });
  }

  warn(reason: string, note: string, { once = false } = {}): void {
    // An Event that couldn't be written is tried again when it is next recorded.
    this.looksFurther = true;
    if (!once) this.context.log.warn(note, { object: this.key, reason });
    this.context.events.record(this.cr, { type: "Warning", reason, action: "Reconcile", note, once });
  }

  /**
   * Stores the state and the finalizers, if either changed. It is a guarded patch and never an apply, because this CR
   * may also be a child, and then the two applies would erase each other's fields.
   */
  async save(changes: Partial<State>, finalizers = this.cr.metadata.finalizers ?? []): Promise<void> {
    const { metadata } = this.cr;
    const state = { ...this.state, ...changes };
    const annotation = formatState(state);
    const isStored = annotation === this.#storedState || annotation === formatState(this.state);
    if (isStored && jsonEqual(finalizers, metadata.finalizers ?? [])) return;
    const patch = {
      metadata: {
        resourceVersion: metadata.resourceVersion,
        finalizers: finalizers.length > 0 ? finalizers : null,
        annotations: { [this.marks.stateAnnotation]: annotation ?? null },
      },
    };
    const { client, store } = this.context;
    const options = { fieldManager: this.marks.manager, signal: this.signal };
    const saved = await client.patch(this.kind.resource, metadata, patch, options);
    if (metadata.deletionTimestamp && finalizers.length === 0) store.forget(this.cr);
    else this.accept(saved);
    this.state = state;
    this.#rememberJobs();
  }

  /** Takes the answer to a write that was guarded by resourceVersion, so that it holds nobody else's change. */
  accept(answer: KubeObject): void {
    const cached = this.context.store.remember(answer);
    this.cr = cached.metadata.resourceVersion === answer.metadata.resourceVersion ? cached : answer;
  }
}
