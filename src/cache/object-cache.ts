import { whenAborted } from "../common/clock.ts";
import { declaredKinds, needsRecords } from "../compile/needs.ts";
import type { Revision } from "../compile/revision.ts";
import type { Store } from "../engine/store.ts";
import type { KindCatalog } from "../engine/kind-catalog.ts";
import { isBuiltinGroup, type KindQuery } from "../kube/builtin-kinds.ts";
import { hasCode } from "../kube/errors.ts";
import { type ApiResource, keyOf, type KubeObject, nameOfKey, type ObjectName } from "../kube/objects.ts";
import type { KindInfo } from "../kube/openapi.ts";
import {
  groupKindOf,
  groupKindOfObject,
  JOB,
  type Marks,
  OWNER_KEY,
  parseOwnerWords,
  RECORD_KEY,
  RUNTIME_LABEL,
} from "../metadata/marks.ts";
import { DEFAULT_HOME, RECORDS } from "../metadata/record.ts";
import { matchesQuery, type ObjectQuery } from "../render/world.ts";
import { NotLoaded } from "./not-loaded.ts";
import { Readers } from "./readers.ts";
import { selectionFor } from "./selection.ts";
import { pathsRead, WHOLE } from "./trim.ts";
import {
  keyOfResource,
  keyOfWatch,
  type Subscriber,
  type Subscription,
  type WatchPool,
  type WatchSpec,
} from "./watch-pool.ts";

/** Hooks get their children untrimmed. */
type Reader = { readonly revision: Revision; readonly hooks?: object };

export interface ObjectCacheOptions {
  /** Every revision that serves CRs, the Katalog's first. */
  revisions: readonly Reader[];
  /** The group and kind of the entry's own objects. */
  groupKind: string;
  isNamespaced: boolean;
  marks: Marks;
  namespaces?: readonly string[];
  kinds: KindCatalog;
  watches: WatchPool;
  /** `mayBeStray` is set for an object that nothing would remove if that CR had gone. */
  requeue(key: string, mayBeStray?: boolean): void;
  requeueAll(): void;
  onChildGone(key: string, child: KubeObject): void;
  onState(): void;
}

/** One controller's view of everything but its own objects: kinds, children and what its templates refer to. */
export class ObjectCache {
  readonly #options: ObjectCacheOptions;
  readonly #children = new Map<string, Subscription>();
  readonly #references = new Map<string, Subscription>();
  readonly #readers = new Readers((watch) => this.#releaseReference(watch));
  readonly #kindsUsed = new Set<string | undefined>();
  /** Watches on kinds that the Katalog has dropped. False once one has failed, since that kind may be listed instead. */
  readonly #ofLeftOvers = new Map<string, boolean>();
  #revisions: readonly Reader[];
  #records: Subscription | undefined;
  #isStopped = false;

  constructor(options: ObjectCacheOptions) {
    this.#options = options;
    this.#revisions = options.revisions;
  }

  /** The watches come to hold what new revisions read. A kind that only a former one declared is left over. */
  setRevisions(revisions: readonly Reader[]): void {
    const [wasDeclared, isGrown] = [this.#declaredKinds, revisions.some((one) => !this.#revisions.includes(one))];
    this.#revisions = revisions;
    const dropped = new Set(wasDeclared.map(groupKindOf)).difference(new Set(this.#declaredKinds.map(groupKindOf)));
    for (const [key, subscription] of [...this.#children]) {
      if (dropped.has(groupKindOf(subscription.resource))) this.#ofLeftOvers.set(key, true);
      if (!isGrown) continue;
      this.#children.delete(key);
      this.#watchChildren(subscription.resource);
      subscription.release();
    }
    this.#dropFailedLeftOvers();
  }

  get #declaredKinds(): ReturnType<typeof declaredKinds> {
    return this.#revisions.flatMap(({ revision }) => declaredKinds(revision));
  }

  /** Starts the watches on declared kinds that are installed. */
  async start(signal: AbortSignal): Promise<void> {
    const kinds = await Promise.all(
      this.#declaredKinds.map((query) => this.#options.kinds.require(query, signal)),
    );
    for (const kind of kinds) if (kind && !signal.aborted) this.#watchChildren(kind.resource);
    if (this.#revisions.some(({ revision }) => needsRecords(revision)) && !signal.aborted) this.#watchRecords();
  }

  stop(): void {
    this.#isStopped = true;
    for (const subscription of [...this.#children.values(), ...this.#references.values()]) subscription.release();
    this.#records?.release();
    this.#children.clear();
    this.#references.clear();
  }

  get childWatches(): Subscription[] {
    return [...this.#children.values()];
  }

  /**
   * The watches whose failure is the operator's own. One that a CR asked for and that never worked fails only that
   * CR's reconciles.
   */
  get vitalWatches(): Subscription[] {
    const declared = new Set(this.#declaredKinds.map(groupKindOf));
    return [
      ...this.childWatches.filter(({ usable, resource }) => usable || declared.has(groupKindOf(resource))),
      ...this.#references.values().filter(({ usable }) => usable),
    ];
  }

  /** Returns whether the kind matters to this operator. */
  kindChanged(resource: ApiResource): boolean {
    for (const [key, subscription] of this.#children) {
      const { group, version, kind } = subscription.resource;
      const known = this.#options.kinds.peek({ group, version, kind });
      if (!known || (known.info && keyOfResource(known.info.resource) === key)) continue;
      subscription.release();
      this.#children.delete(key);
    }
    return this.#kindsUsed.has(resource.kind) || this.#kindsUsed.has(undefined);
  }

  findKind(query: KindQuery): KindInfo | undefined {
    this.#kindsUsed.add(query.kind);
    const known = this.#options.kinds.peek(query);
    if (!known) throw new NotLoaded((signal) => this.#options.kinds.load(query, signal));
    return known.info;
  }

  /** For a kind that is no longer declared, and of which children stay, so that they cost no list at each resync. */
  watchLeftOvers(resource: ApiResource): void {
    const key = keyOfResource(resource);
    if (this.#children.has(key) || this.#ofLeftOvers.get(key) === false) return;
    this.#ofLeftOvers.set(key, true);
    this.#watchChildren(resource);
  }

  /** Its permissions may be withdrawn at any time, which is no fault of the operator's. */
  #dropFailedLeftOvers(): void {
    for (const [key, subscription] of this.#children) {
      if (!this.#ofLeftOvers.get(key) || !isFailing(subscription)) continue;
      this.#ofLeftOvers.set(key, false);
      this.#children.delete(key);
      subscription.release();
    }
  }

  children(resource: ApiResource): Store {
    if (this.#ofLeftOvers.size > 0) this.#ofLeftOvers.delete(keyOfResource(resource));
    return storeOf(this.#watchChildren(resource));
  }

  /** An object that has our labels, whichever CR it belongs to. */
  child(resource: ApiResource, name: ObjectName): KubeObject | undefined {
    return this.children(resource).get(keyOf(name));
  }

  /** The objects in one of `childWatches` that have a CR's label. */
  labelled({ informer }: Subscription, ownerHash: string): readonly KubeObject[] {
    return informer.store.indexed(ownerHash);
  }

  get watchesRecords(): boolean {
    return !!this.#records;
  }

  /** Undefined where the runtime isn't permitted to read them. */
  records(): Store | undefined {
    const subscription = this.#watchRecords();
    const { state } = subscription.informer;
    return !subscription.usable && state.phase === "broken" && hasCode(state.error, 403)
      ? undefined
      : storeOf(subscription);
  }

  /** The keys of the CRs that have an object which only we would remove. */
  *ownersOfStrays(): Generator<string> {
    for (const watch of [...this.#children.values(), ...this.#records ? [this.#records] : []]) {
      for (const object of watch.informer.store.values()) {
        const key = mayBeStray(object) && this.#ownerKey(object);
        if (key) yield key;
      }
    }
  }

  /** Caches the answer to a write, if the kind is watched, and returns what the cache now holds. */
  remember(resource: ApiResource, child: KubeObject): KubeObject {
    return this.#children.get(keyOfResource(resource))?.informer.store.remember(child) ?? child;
  }

  /** Hides a child that we deleted, until the watch shows that. */
  forget(resource: ApiResource, child: KubeObject): void {
    this.#children.get(keyOfResource(resource))?.informer.store.forget(child);
  }

  /** Objects that the CR at `reader` refers to. A change to them requeues it, until a reconcile no longer reads them. */
  read(reader: string, resource: ApiResource, query: ObjectQuery): KubeObject[] {
    const store = this.referenced(reader, resource, query);
    if (!store) return [];
    const candidates = query.controller
      ? store.indexed(query.controller.uid)
      : query.name === undefined
      ? [...store.values()]
      : [store.get(keyOf({ ...query, name: query.name }))];
    return candidates.filter((object): object is KubeObject => !!object && matchesQuery(object, query));
  }

  /** Undefined if the query can match nothing. */
  referenced(reader: string, resource: ApiResource, query: ObjectQuery): Store | undefined {
    const spec = this.#referenceSpec(resource, query);
    if (!spec) return undefined;
    const watch = keyOfWatch(spec);
    if (!this.#references.has(watch)) {
      // A pod that changes hands concerns both workloads.
      const onChange = (...versions: (KubeObject | undefined)[]) =>
        new Set(versions.flatMap((object) => object ? this.#readers.of(watch, object) : []))
          .forEach((key) => this.#options.requeue(key));
      const onRecovery = () => this.#readers.all(watch).forEach((key) => this.#options.requeue(key));
      this.#references.set(watch, this.#subscribe(spec, { paths: [], onChange }, onRecovery));
    }
    this.#readers.add(reader, watch, query);
    return storeOf(this.#references.get(watch)!);
  }

  /** Ends the reads that `reader` hasn't repeated since the last call. */
  endReads(reader: string): void {
    this.#readers.endReads(reader);
  }

  /** Built-in kinds are watched object by object, so that reading one Secret doesn't cache them all. */
  #referenceSpec(resource: ApiResource, query: ObjectQuery): WatchSpec | undefined {
    const { namespaces: ours } = this.#options;
    if (query.controller) {
      return {
        resource,
        ofChildren: false,
        ofControlled: true,
        namespaces: ours,
        labelSelector: query.controller.label,
      };
    }
    const selection = selectionFor(resource, query, ours);
    if (!selection || isBuiltinGroup(resource.group)) return selection && { resource, ofChildren: false, ...selection };
    const isOutside = ours && query.namespace && !ours.includes(query.namespace);
    return { resource, ofChildren: false, namespaces: isOutside ? selection.namespaces : ours };
  }

  #releaseReference(watch: string): void {
    this.#references.get(watch)?.release();
    this.#references.delete(watch);
  }

  #watchRecords(): Subscription {
    const { marks, namespaces, isNamespaced, requeueAll } = this.#options;
    const { entry } = this.#revisions[0]!.revision;
    const spec = {
      resource: RECORDS,
      ofChildren: false,
      namespaces: !isNamespaced ? [DEFAULT_HOME] : entry.namespace ? [entry.namespace] : namespaces,
      labelSelector: `${RECORD_KEY}=${marks.instance}`,
    };
    const onChange = (before: KubeObject | undefined, after: KubeObject | undefined) =>
      this.#requeueOwners(before, after);
    return this.#records ??= this.#subscribe(spec, { paths: [], onChange }, requeueAll);
  }

  #watchChildren(resource: ApiResource): Subscription {
    const key = keyOfResource(resource);
    const known = this.#children.get(key);
    if (known) return known;
    const { marks, namespaces, requeueAll } = this.#options;
    const spec = { resource, ofChildren: true, namespaces, labelSelector: `${RUNTIME_LABEL}=${marks.instance}` };
    const paths = this.#revisions.flatMap(({ revision, hooks }) =>
      hooks ? WHOLE : pathsRead(revision, groupKindOf(resource))
    );
    const subscription = this.#subscribe(
      spec,
      { paths, onChange: (...change) => this.#childChanged(...change) },
      requeueAll,
    );
    this.#children.set(key, subscription);
    return subscription;
  }

  /** Reconciles that failed for want of this cache may be far into their backoff, so `onRecovery` says when it is there. */
  #subscribe(spec: WatchSpec, subscriber: Omit<Subscriber, "onState">, onRecovery: () => void): Subscription {
    // A cancelled reconcile may still be running, and nothing would release its watch.
    if (this.#isStopped) throw new Error("The operator has stopped");
    let hasFailed = false;
    const onState = () => {
      if (subscription.usable && hasFailed) onRecovery();
      hasFailed = !subscription.usable && (hasFailed || isFailing(subscription));
      this.#dropFailedLeftOvers();
      this.#options.onState();
    };
    const subscription = this.#options.watches.subscribe(spec, { ...subscriber, onState });
    hasFailed = !subscription.usable && isFailing(subscription);
    return subscription;
  }

  #childChanged(before: KubeObject | undefined, after: KubeObject | undefined): void {
    const was = this.#ownerKey(before);
    if (was && !after) this.#options.onChildGone(was, before!);
    this.#requeueOwners(before, after);
  }

  #requeueOwners(before: KubeObject | undefined, after: KubeObject | undefined): void {
    const { requeue } = this.#options;
    const [was, is] = [before, after].map((object) => this.#ownerKey(object));
    if (was && was !== is) requeue(was, groupKindOfObject(before!) === JOB);
    if (!is) return;
    requeue(is, mayBeStray(after!));
    // In a namespace that is restored under another name, a child still names the original CR.
    const namesake = keyOf({ ...nameOfKey(is), namespace: after!.metadata.namespace });
    if (!before && namesake !== is) requeue(namesake);
  }

  #ownerKey(child: KubeObject | undefined): string | undefined {
    const owner = parseOwnerWords(child?.metadata.annotations?.[OWNER_KEY] ?? "");
    return owner.groupKind === this.#options.groupKind ? keyOf(owner) : undefined;
  }
}

/** Kubernetes collects an object whose one reference is to its CR. */
function mayBeStray({ metadata: { ownerReferences = [] } }: KubeObject): boolean {
  return ownerReferences.length !== 1 || !ownerReferences[0]!.controller;
}

export function isFailing({ informer: { state } }: Subscription): boolean {
  return state.phase === "broken" || state.phase === "missing";
}

function storeOf(subscription: Subscription): Store {
  const { informer } = subscription;
  if (subscription.usable) return informer.store;
  if (informer.state.phase === "broken") throw informer.state.error;
  if (informer.state.phase === "missing") throw new Error(`The kind ${subscription.resource.kind} is no longer served`);
  const changed = subscription.changed();
  throw new NotLoaded((signal) => Promise.race([changed, whenAborted(signal)]));
}
