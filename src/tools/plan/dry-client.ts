// A Client that changes nothing: each write is a dry run, and what it would have done is kept.
import { randomUUID } from "node:crypto";
import { whenAborted } from "../../common/clock.ts";
import { type Json, withPath } from "../../common/json.ts";
import { mergeOver } from "../../common/merge.ts";
import type {
  ApplyOptions,
  Client,
  ListOptions,
  ListPage,
  PatchOptions,
  RequestOptions,
  WatchOptions,
  WriteOptions,
} from "../../kube/client.ts";
import { ApiError, hasCode } from "../../kube/errors.ts";
import type { ApiResource, KubeObject, ObjectName } from "../../kube/objects.ts";
import { groupKindOf, type Marks, NAMESPACE } from "../../metadata/marks.ts";
import { childKey } from "../../render/candidates.ts";

/** What the writes to one object, or to its status, add up to. */
export interface Effect {
  readonly key: string;
  readonly resource: ApiResource;
  readonly name: ObjectName;
  readonly subresource?: string;
  /** As it is in the cluster. */
  before?: KubeObject;
  /** As it would be. */
  after?: KubeObject;
  isWritten?: boolean;
  isDeleted?: boolean;
  /** The server could not try it, since its namespace doesn't exist yet. */
  isUnchecked?: boolean;
  /** The values that would have been handed to another manager, and so would outlast the next apply. */
  handedOver?: KubeObject;
}

const VERSION = ["metadata", "resourceVersion"];

/**
 * The server forgets each dry run, so a write that builds on an earlier one is completed here. Preconditions on versions
 * are dropped: they guard against lost updates, and a dry run loses none.
 */
export class DryClient implements Client {
  readonly #real: Client;
  readonly #marks: Marks;
  readonly #created: Map<string, KubeObject>;
  readonly #effects = new Map<string, Effect>();

  /** `created` is shared by all the CRs, so that two which want one name conflict as they would in earnest. */
  constructor(real: Client, marks: Marks, created = new Map<string, KubeObject>()) {
    this.#real = real;
    this.#marks = marks;
    this.#created = created;
  }

  get server(): string {
    return this.#real.server;
  }

  get effects(): Effect[] {
    return [...this.#effects.values()];
  }

  async get(resource: ApiResource, name: ObjectName, options?: RequestOptions): Promise<KubeObject | undefined> {
    const key = childKey(groupKindOf(resource), name);
    const effect = this.#effects.get(key);
    if (effect?.isWritten) return effect.after;
    return this.#created.get(key) ?? await this.#real.get(resource, name, options);
  }

  list(resource: ApiResource, options?: ListOptions): Promise<ListPage> {
    // No watch follows to catch up, so the list must be current.
    return this.#real.list(resource, { ...options, resourceVersion: undefined });
  }

  /** Reports nothing, so that every CR is judged against the same picture. */
  async watch(_: ApiResource, { signal, onOpen }: WatchOptions): Promise<void> {
    onOpen?.();
    if (signal) await whenAborted(signal);
  }

  read(path: string, options?: RequestOptions & { accept?: string }): Promise<Json> {
    return this.#real.read(path, options);
  }

  create(resource: ApiResource, object: KubeObject, options?: WriteOptions): Promise<KubeObject> {
    return this.#real.create(resource, object, { ...options, dryRun: true });
  }

  replace(resource: ApiResource, object: KubeObject, options?: WriteOptions): Promise<KubeObject> {
    const effect = this.#effectOn(resource, object.metadata, options);
    return this.#update(effect, options, () => this.#real.replace(resource, object, { ...options, dryRun: true }));
  }

  async apply(resource: ApiResource, object: KubeObject, options: ApplyOptions): Promise<KubeObject> {
    if (this.#isTrial(options)) return await this.#real.apply(resource, withPath(object, VERSION, undefined), options);
    const effect = this.#effectOn(resource, object.metadata, options);
    const send = (body: KubeObject) => this.#real.apply(resource, body, { ...options, dryRun: true });
    const isCreation = object.metadata.resourceVersion === "1" || (effect.isWritten && !effect.before);
    if (effect.isDeleted) return settle(effect, imagine(object, options));
    if (isCreation) return await this.#create(effect, object, options, send);

    const body = withPath(mergeOver(object, effect.handedOver ?? {}) as KubeObject, VERSION, undefined);
    if (options.fieldManager === this.#marks.handoverManager) {
      effect.handedOver = body;
    }
    return await this.#update(effect, options, () => send(body));
  }

  async patch(resource: ApiResource, name: ObjectName, patch: Json, options?: PatchOptions): Promise<KubeObject> {
    const body = options?.type === "json" ? patch : withPath(patch as KubeObject, VERSION, undefined);
    if (this.#isTrial(options)) return await this.#real.patch(resource, name, body, options);
    const effect = this.#effectOn(resource, name, options);
    const earlier = this.#effects.get(`${effect.key} status`)?.after;
    return await this.#update(effect, options, async () => {
      const answer = await this.#real.patch(resource, name, body, { ...options, dryRun: true });
      if (!earlier) return answer;
      const { status, metadata: { managedFields } } = earlier;
      return { ...answer, status, metadata: { ...answer.metadata, managedFields } };
    });
  }

  /** Nothing is sent. */
  async delete(resource: ApiResource, name: ObjectName, options?: RequestOptions): Promise<undefined> {
    const effect = this.#effectOn(resource, name);
    effect.before ??= await this.#real.get(resource, name, { signal: options?.signal });
    Object.assign(effect, { isWritten: true, isDeleted: true, after: undefined, isUnchecked: false });
    return undefined;
  }

  guarded(check: () => void): Client {
    return new DryClient(this.#real.guarded(check), this.#marks, this.#created);
  }

  close(): void {
    this.#real.close();
  }

  /** A reconcile's own dry run changes nothing in earnest either, so it has no effect to keep. */
  #isTrial({ dryRun, fieldManager }: WriteOptions = {}): boolean {
    return !!dryRun && fieldManager === this.#marks.manager;
  }

  #effectOn(resource: ApiResource, { name, namespace }: ObjectName, { subresource }: WriteOptions = {}): Effect {
    const key = childKey(groupKindOf(resource), { name, namespace });
    const id = subresource ? `${key} ${subresource}` : key;
    const effect = this.#effects.get(id) ?? { key, resource, name: { name, namespace }, subresource };
    this.#effects.set(id, effect);
    return effect;
  }

  async #update(effect: Effect, { signal }: RequestOptions = {}, send: () => Promise<KubeObject>): Promise<KubeObject> {
    const answer = await send();
    // A dry run's answer has the version that it was made from.
    if (effect.before?.metadata.resourceVersion !== answer.metadata.resourceVersion) {
      effect.before = await this.#real.get(effect.resource, effect.name, { signal });
    }
    return settle(effect, answer);
  }

  async #create(
    effect: Effect,
    object: KubeObject,
    options: ApplyOptions,
    send: (body: KubeObject) => Promise<KubeObject>,
  ): Promise<KubeObject> {
    const body = { ...object, metadata: { ...object.metadata, uid: undefined, resourceVersion: "1" } };
    const answer = await send(body).catch((error) => {
      const home = childKey(NAMESPACE, { name: effect.name.namespace ?? "" });
      if (!hasCode(error, 404) || !this.#created.has(home)) throw error;
      effect.isUnchecked = true;
      return imagine(object, options);
    });
    if (!effect.isWritten && this.#created.has(effect.key)) {
      throw new ApiError(409, "Another CR would create it");
    }
    this.#created.set(effect.key, answer);
    return settle(effect, answer);
  }
}

function settle(effect: Effect, after: KubeObject): KubeObject {
  Object.assign(effect, { isWritten: true, after });
  return after;
}

/** Stands in for the answer to a creation that the server can't try, because the name is taken or has no namespace. */
function imagine(object: KubeObject, { fieldManager: manager }: ApplyOptions): KubeObject {
  const managedFields = [{ manager, operation: "Apply" as const, apiVersion: object.apiVersion, fieldsV1: {} }];
  const identity = { uid: randomUUID(), generation: 1, resourceVersion: undefined };
  return { ...object, metadata: { ...object.metadata, ...identity, managedFields } };
}
