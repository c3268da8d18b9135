import type { Clock } from "../common/clock.ts";
import { startsWith } from "../common/field-path.ts";
import type { Logger } from "../common/logger.ts";
import { Informer } from "../engine/informer.ts";
import type { RestartCause } from "../engine/watch-loop.ts";
import type { Path } from "../expression/expression.ts";
import type { Client } from "../kube/client.ts";
import { type ApiResource, apiVersionOf, type KubeObject } from "../kube/objects.ts";
import { controllerUid } from "../metadata/controlled.ts";
import { type Marks, OWNER_KEY } from "../metadata/marks.ts";
import { trimChild, trimControlled, trimOwnership } from "./trim.ts";

export interface WatchSpec {
  readonly resource: ApiResource;
  /** Children are indexed by owner and trimmed to what their subscribers read. */
  readonly ofChildren: boolean;
  /** Set for pods and what stands between them and a workload, which are indexed by their controller's uid. */
  readonly ofControlled?: boolean;
  readonly namespaces?: readonly string[];
  readonly labelSelector?: string;
  readonly fieldSelector?: string;
}

export interface Subscriber {
  readonly paths: readonly Path[];
  onChange(before: KubeObject | undefined, after: KubeObject | undefined): void;
  onState(): void;
}

export interface Subscription {
  readonly resource: ApiResource;
  readonly informer: Informer;
  /** Whether the cache is complete and holds the subscriber's paths. */
  readonly usable: boolean;
  /** Resolves at the next change to `usable` or to the informer's state. */
  changed(): Promise<void>;
  release(): void;
}

interface Shared {
  readonly informer: Informer;
  readonly subscribers: Set<Subscriber>;
  readonly stop: AbortController;
  paths: Path[];
  /** A relist for newly wanted paths. */
  relist?: Promise<void>;
  change: PromiseWithResolvers<void>;
}

interface WatchPoolOptions {
  client: Client;
  clock: Clock;
  log: Logger;
  marks: Marks;
  onWatch?(resource: ApiResource): void;
  onRestart(resource: ApiResource, cause: RestartCause): void;
  /** The kind stopped being served, or is served again. */
  onPresence(resource: ApiResource): void;
}

export function keyOfWatch(spec: WatchSpec): string {
  const { resource, ofChildren, ofControlled, namespaces, labelSelector, fieldSelector } = spec;
  return JSON.stringify([keyOfResource(resource), ofChildren, ofControlled, namespaces, labelSelector, fieldSelector]);
}

/** A CRD may come back with another plural or scope, and then needs another watch. */
export function keyOfResource(resource: ApiResource): string {
  return [apiVersionOf(resource), resource.kind, resource.plural, resource.namespaced].join(" ");
}

/** The watches on children and on referenced objects. Controllers that need the same one share it. */
export class WatchPool {
  readonly #options: WatchPoolOptions;
  readonly #watches = new Map<string, Shared>();

  constructor(options: WatchPoolOptions) {
    this.#options = options;
  }

  subscribe(spec: WatchSpec, subscriber: Subscriber): Subscription {
    const key = keyOfWatch(spec);
    const shared = this.#watches.get(key) ?? this.#start(spec);
    this.#watches.set(key, shared);
    const wanted = subscriber.paths.filter((path) => !shared.paths.some((kept) => startsWith(path, kept)));
    shared.paths = [...shared.paths, ...wanted];
    // What is already cached, or on its way, was trimmed without the new paths.
    if (wanted.length > 0 && shared.subscribers.size > 0) shared.relist = shared.informer.relist();
    shared.subscribers.add(subscriber);
    let hasPaths = !shared.relist;
    shared.relist?.then(() => {
      hasPaths = true;
      announce(shared);
    });
    return {
      resource: spec.resource,
      informer: shared.informer,
      get usable() {
        return hasPaths && shared.informer.synced;
      },
      changed: () => shared.change.promise,
      release: () => {
        if (!shared.subscribers.delete(subscriber) || shared.subscribers.size > 0) return;
        this.#watches.delete(key);
        shared.stop.abort();
        announce(shared);
      },
    };
  }

  #start(spec: WatchSpec): Shared {
    const { client, clock, log, marks, onWatch, onRestart, onPresence } = this.#options;
    onWatch?.(spec.resource);
    let wasMissing = false;
    const trimOther = spec.ofControlled ? trimControlled : trimOwnership;
    const indexOther = spec.ofControlled ? controllerUid : () => undefined;
    const informer: Informer = new Informer({
      ...spec,
      client,
      clock,
      log,
      trim: (object) => spec.ofChildren ? trimChild(object, shared.paths, marks) : trimOther(object),
      indexBy: (object) => spec.ofChildren ? object.metadata.labels?.[OWNER_KEY] : indexOther(object),
      onChange: (before, after) => shared.subscribers.forEach((subscriber) => subscriber.onChange(before, after)),
      onRestart: (cause) => onRestart(spec.resource, cause),
      onState: ({ phase }) => {
        if (wasMissing || phase === "missing") onPresence(spec.resource);
        wasMissing = phase === "missing";
        announce(shared);
      },
    });
    const shared: Shared = {
      informer,
      subscribers: new Set(),
      stop: new AbortController(),
      paths: [],
      change: Promise.withResolvers(),
    };
    informer.run(shared.stop.signal);
    return shared;
  }
}

function announce(shared: Shared): void {
  shared.change.resolve();
  shared.change = Promise.withResolvers();
  shared.subscribers.forEach((subscriber) => subscriber.onState());
}
