import { NotLoaded } from "../cache/not-loaded.ts";
import { selectionFor } from "../cache/selection.ts";
import { declaredKinds } from "../compile/needs.ts";
import { listObjects } from "../kube/client.ts";
import { hasCode } from "../kube/errors.ts";
import { type ApiResource, keyOf, type KubeObject, type ObjectName } from "../kube/objects.ts";
import { selectorOfName } from "../kube/paths.ts";
import { groupKindOf, OWNER_KEY, RUNTIME_LABEL } from "../metadata/marks.ts";
import { childKey } from "../render/candidates.ts";
import { type Read, recordingReads } from "../render/reads.ts";
import type { ObjectQuery, World } from "../render/world.ts";
import type { Context } from "./context.ts";
import { CLAIMS } from "./decide/claims.ts";
import type { Labelled, Lookups, Parent } from "./decide/facts.ts";
import { mountsOf } from "./decide/safety.ts";
import type { PastLookups } from "./memory/memory.ts";
import type { Reporter } from "./reporter.ts";

interface Parts {
  readonly context: Context;
  readonly parent: Parent;
  readonly world: World;
  readonly reporter: Reporter;
  readonly past: PastLookups;
}

/** Answers `decide` from the caches, and from the API server where they can't. For one reconcile. */
export class LiveLookups implements Lookups {
  /** What `decide` has read through `world`. */
  readonly reads: Read[] = [];
  readonly world: World;
  /** The mounts that were asked for, which is all that the next reconcile need remember. */
  mountsUsed: Map<string, ReadonlySet<string>> | undefined;
  readonly #parts: Parts;
  /** Each gives its answer, or throws the error of its request. */
  #answers: Map<string, () => unknown> | undefined;

  constructor(parts: Parts) {
    this.#parts = parts;
    this.world = recordingReads(parts.world, this.reads);
  }

  /** Whether the server was asked anything. No watch tells when such an answer changes. */
  get hasAsked(): boolean {
    return !!this.#answers;
  }

  /** For after a write, which may have changed any single object. */
  forgetObjects(): void {
    for (const key of this.#answers?.keys() ?? []) if (!key.startsWith("list ")) this.#answers!.delete(key);
  }

  get(resource: ApiResource, name: ObjectName): KubeObject | undefined {
    const { client } = this.#parts.context;
    return this.#ask(
      `get ${childKey(groupKindOf(resource), name)}`,
      (signal) => client.get(resource, name, { signal }),
    );
  }

  /** By a list, because a runtime needs no `get` on the claims of its StatefulSets. */
  claim(name: ObjectName): KubeObject | undefined {
    return this.#ask(`claim ${keyOf(name)}`, async (signal) => {
      try {
        const selection = { namespace: name.namespace, fieldSelector: selectorOfName(name.name), signal };
        const { items } = await this.#parts.context.client.list(CLAIMS, selection);
        return items.find(({ metadata }) => !metadata.deletionTimestamp);
      } catch (error) {
        if (hasCode(error, 403)) return undefined;
        throw error;
      }
    });
  }

  /** By a list, which is all that `cross` has the permission for. */
  current(resource: ApiResource, query: ObjectQuery): readonly KubeObject[] {
    const { client, namespaces } = this.#parts.context;
    const selection = selectionFor(resource, query, namespaces);
    if (!selection) return [];
    const key = `list ${groupKindOf(resource)} ${JSON.stringify(selection)}`;
    return this.#ask(key, (signal) => Array.fromAsync(listObjects(client, resource, { ...selection, signal }))) ?? [];
  }

  /** The cache holds no pod templates. */
  mounts(resource: ApiResource, { metadata }: KubeObject): ReadonlySet<string> {
    const version = `${metadata.uid} ${metadata.generation}`;
    let mounts = this.#parts.past.mounts?.get(version);
    if (!mounts) {
      const whole = this.get(resource, metadata);
      mounts = whole ? mountsOf(whole) : new Set();
    }
    (this.mountsUsed ??= new Map()).set(version, mounts);
    return mounts;
  }

  /** A kind that another CR chose and that we may not list is no concern of this one. */
  cached(): Labelled[] {
    const { context: { cache }, parent: { owner } } = this.#parts;
    return cache.childWatches.filter(({ usable }) => usable)
      .map((watch) => ({ resource: watch.resource, objects: cache.labelled(watch, owner.hash), isWatched: true }));
  }

  labelled(): { found: Labelled[]; unknown: string[] } {
    const { context: { cache }, parent: { revision, state }, past } = this.#parts;
    for (const query of declaredKinds(revision)) {
      const kind = this.world.findKind(query);
      if (kind) cache.children(kind.resource);
    }
    const watched = this.cached();
    const others = state.kinds.filter((kind) => !watched.some(({ resource }) => groupKindOf(resource) === kind));
    const listed = others.flatMap((kind) => this.#ask(`list ${kind}`, (signal) => this.#list(kind, signal)) ?? []);
    return { found: [...watched, ...listed], unknown: others.filter((kind) => past.forbiddenKinds?.has(kind)) };
  }

  /** The kind comes from an annotation that anyone may edit, so it is listed once and never watched. */
  async #list(groupKind: string, signal: AbortSignal): Promise<Labelled | undefined> {
    const { context: { client, kinds, namespaces }, parent: { owner, marks }, past, reporter } = this.#parts;
    if (past.forbiddenKinds?.has(groupKind)) return undefined;
    const [group, kind] = groupKind.split("/");
    const resource = (await kinds.find({ group, kind }, signal))?.resource;
    if (!resource) return undefined;
    const labelSelector = `${OWNER_KEY}=${owner.hash},${RUNTIME_LABEL}=${marks.instance}`;
    try {
      const selection = { namespaces: resource.namespaced ? namespaces : undefined, labelSelector, signal };
      const objects = await Array.fromAsync(listObjects(client, resource, selection));
      return { resource, objects, isWatched: false };
    } catch (error) {
      if (hasCode(error, 404, 405)) return undefined;
      if (!hasCode(error, 403)) throw error;
      (past.forbiddenKinds ??= new Set()).add(groupKind);
      const note = `Cannot look for ${resource.plural} that are no longer declared: ${error.message}`;
      reporter.warn("PruneFailed", note, { once: true });
      return undefined;
    }
  }

  #ask<T>(key: string, request: (signal: AbortSignal) => Promise<T>): T {
    const answers = this.#answers ??= new Map();
    if (answers.has(key)) return answers.get(key)!() as T;
    throw new NotLoaded(async (signal) => {
      // Several children may have asked for the same object.
      if (answers.has(key)) return;
      answers.set(key, () => undefined);
      answers.set(
        key,
        await request(signal).then((answer) => () => answer, (error) => () => {
          throw error;
        }),
      );
    });
  }
}
