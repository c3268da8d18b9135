import type { Clock } from "../common/clock.ts";
import { sharing } from "../common/share.ts";
import type { WatchEvent } from "../kube/client.ts";
import { keyOf, type KubeObject } from "../kube/objects.ts";
import { hasReached, isLater, isOrdered } from "./resource-version.ts";

/** The namespace that one watch covers, or undefined for all of them. */
export type Scope = string | undefined;

export type Change = readonly [before: KubeObject | undefined, after: KubeObject | undefined];

interface StoreOptions {
  scopes: readonly Scope[];
  clock: Clock;
  trim(object: KubeObject): KubeObject;
  indexBy(object: KubeObject): string | undefined;
}

/** What our own requests have told us about one object, which its watch hasn't shown yet. */
interface Unconfirmed {
  readonly scope: Scope;
  /** What the watch last showed, which is what remains once it has caught up. */
  watched: KubeObject | undefined;
  /** The latest answer from the server, while it is ahead of the watch. */
  answer: KubeObject | undefined;
  /** The resourceVersions that we already have from answers. Their watch events are not reported as changes. */
  readonly knownVersions: Set<string | undefined>;
  readonly goneUids: Set<string | undefined>;
  /** When the last answer came: by the clock, and by the store's count of answers. */
  time: number;
  serial: number;
}

/** The objects that a watch has shown, overlaid with the answers to our own requests until it catches up. */
export class Store {
  readonly #options: StoreOptions;
  readonly #objects = new Map<string, KubeObject>();
  readonly #index = new Map<string, Map<string, KubeObject>>();
  readonly #unconfirmed = new Map<string, Unconfirmed>();
  readonly #positions: Map<Scope, string | undefined>;
  #serial = 0;
  /** The object that came in last, in the form in which it is stored. */
  #latest: KubeObject | undefined;

  constructor(options: StoreOptions) {
    this.#options = options;
    this.#positions = new Map(options.scopes.map((scope) => [scope, undefined]));
  }

  get size(): number {
    return this.#objects.size;
  }

  get(key: string): KubeObject | undefined {
    return this.#objects.get(key);
  }

  keys(): MapIterator<string> {
    return this.#objects.keys();
  }

  values(): MapIterator<KubeObject> {
    return this.#objects.values();
  }

  indexed(value: string): readonly KubeObject[] {
    return [...this.#index.get(value)?.values() ?? []];
  }

  /**
   * Takes the answer to our own write or GET, and returns what the store now holds (or the answer, if it holds nothing).
   * That version's event won't be reported, so the caller must act on whatever is new in the answer.
   */
  remember(object: KubeObject): KubeObject {
    const key = keyOf(object.metadata);
    const trimmed = this.#compact(key, object);
    if (this.#isAhead(key, trimmed)) {
      const pending = this.#noteAnswer(key, trimmed);
      pending.knownVersions.add(trimmed.metadata.resourceVersion);
      if (!isLater(pending.answer?.metadata.resourceVersion, trimmed.metadata.resourceVersion)) {
        pending.answer = trimmed;
      }
      this.#show(key, pending);
    }
    return this.#objects.get(key) ?? trimmed;
  }

  /** Hides an object that we deleted or found gone. Another object of the same name is left alone. */
  forget(object: KubeObject): void {
    const key = keyOf(object.metadata);
    // Its last version also tells us that whatever held the name before it is gone.
    if (this.#isAhead(key, object)) this.remember(object);
    else if (this.#objects.get(key)?.metadata.uid !== object.metadata.uid || !this.#objects.has(key)) return;
    const pending = this.#noteAnswer(key, object);
    pending.goneUids.add(object.metadata.uid);
    this.#show(key, pending);
  }

  // The remaining methods are for the watch loop.

  /** The resourceVersion to watch from, or undefined if a list must come first. */
  position(scope: Scope): string | undefined {
    return this.#positions.get(scope);
  }

  /** Whether something has waited longer than `ms` for the watch to confirm it. */
  hasUnconfirmedOlderThan(scope: Scope, ms: number): boolean {
    const limit = this.#options.clock.now() - ms;
    return this.#unconfirmed.values().some((pending) => pending.scope === scope && pending.time < limit);
  }

  applyEvent(scope: Scope, { type, object }: WatchEvent): Change[] {
    const version = object.metadata.resourceVersion;
    if (version) this.#positions.set(scope, version);
    if (type === "BOOKMARK") return this.#applyBookmark(scope);

    const key = keyOf(object.metadata);
    const pending = this.#unconfirmed.get(key);
    const trimmed = pending?.answer && sameVersion(pending.answer, object)
      ? pending.answer
      : this.#compact(key, object);
    const before = pending ? pending.watched : this.#objects.get(key);
    const isKnown = pending?.knownVersions.delete(version);
    const after = this.#settle(key, type === "DELETED" ? undefined : trimmed);
    if (type === "DELETED") return [[trimmed, after]];
    // Another writer's change is reported even if our later answer hides it, since our own event won't be.
    return isKnown || !after ? [] : [[before, after]];
  }

  /** Call before asking for a list. Nothing changes until `commit`, which takes no version if the kind is gone. */
  beginList(scope: Scope): { add(items: readonly KubeObject[]): void; commit(version: string | undefined): Change[] } {
    const serial = this.#serial;
    const listed = new Map<string, KubeObject>();
    return {
      add: (items) => {
        for (const item of items) {
          const key = keyOf(item.metadata);
          listed.set(key, this.#compact(key, item));
        }
      },
      commit: (version) => this.#swap(scope, listed, version, serial),
    };
  }

  /** Trims an object, and shares its equal parts with its last version or the last object stored. */
  #compact(key: string, object: KubeObject): KubeObject {
    return this.#latest = sharing(this.#options.trim(object), this.#objects.get(key), this.#latest);
  }

  #swap(scope: Scope, listed: Map<string, KubeObject>, version: string | undefined, serial: number): Change[] {
    this.#positions.set(scope, version);
    const keys = new Set(listed.keys());
    for (const [key, object] of this.#objects) if (this.#scopeOf(object) === scope) keys.add(key);
    for (const [key, pending] of this.#unconfirmed) if (pending.scope === scope) keys.add(key);

    const changes: Change[] = [];
    for (const key of keys) {
      const pending = this.#unconfirmed.get(key);
      const shown = this.#objects.get(key);
      const watched = pending ? pending.watched : shown;
      // A list is newer than any answer that came before we asked for it, even if a restore has lowered its version.
      if (pending && pending.serial <= serial) this.#unconfirmed.delete(key);
      const current = listed.get(key);
      const after = this.#settle(key, current);
      if (after && !sameVersion(watched, current)) changes.push([watched, after]);
      else if (!sameVersion(shown, after)) changes.push([shown, after]);
      else if (watched && !current) changes.push([watched, after]);
    }
    return changes;
  }

  /** Settles answers that get no event, such as those outside the selector. */
  #applyBookmark(scope: Scope): Change[] {
    const changes: Change[] = [];
    for (const [key, pending] of this.#unconfirmed) {
      if (pending.scope !== scope) continue;
      const shown = this.#objects.get(key);
      const after = this.#settle(key, pending.watched);
      if (!sameVersion(shown, after)) changes.push([shown, after]);
    }
    return changes;
  }

  /** Records what the watch shows for `key`, drops what it has caught up with, and returns what is now held. */
  #settle(key: string, watched: KubeObject | undefined): KubeObject | undefined {
    const pending = this.#unconfirmed.get(key);
    if (!pending) return this.#put(key, watched);
    pending.watched = watched;
    const position = this.#positions.get(pending.scope);
    // If resourceVersions can't be compared, the watch wins: a repeated write is safer than a cache that stays wrong.
    if (!isLater(pending.answer?.metadata.resourceVersion, position)) {
      pending.answer = undefined;
      if (!watched || !pending.goneUids.has(watched.metadata.uid)) this.#unconfirmed.delete(key);
    }
    return this.#show(key, pending);
  }

  #isAhead(key: string, object: KubeObject): boolean {
    const scope = this.#scopeOf(object);
    const version = object.metadata.resourceVersion;
    if (!version || !this.#positions.has(scope) || hasReached(this.#positions.get(scope), version)) return false;
    return isOrdered(version) || !sameVersion(this.#objects.get(key), object);
  }

  #noteAnswer(key: string, object: KubeObject): Unconfirmed {
    const stamp = { time: this.#options.clock.now(), serial: ++this.#serial };
    const existing = this.#unconfirmed.get(key);
    if (existing) return Object.assign(existing, stamp);
    const pending: Unconfirmed = {
      scope: this.#scopeOf(object),
      watched: this.#objects.get(key),
      answer: undefined,
      knownVersions: new Set(),
      goneUids: new Set(),
      ...stamp,
    };
    this.#unconfirmed.set(key, pending);
    return pending;
  }

  #scopeOf(object: KubeObject): Scope {
    return this.#positions.has(undefined) ? undefined : object.metadata.namespace;
  }

  #show(key: string, pending: Unconfirmed): KubeObject | undefined {
    const latest = pending.answer ?? pending.watched;
    return this.#put(key, latest && !pending.goneUids.has(latest.metadata.uid) ? latest : undefined);
  }

  #put(key: string, object: KubeObject | undefined): KubeObject | undefined {
    const previous = this.#objects.get(key);
    const from = previous && this.#options.indexBy(previous);
    const to = object && this.#options.indexBy(object);
    if (from !== undefined && from !== to) {
      const siblings = this.#index.get(from);
      siblings?.delete(key);
      if (siblings?.size === 0) this.#index.delete(from);
    }
    if (!object) this.#objects.delete(key);
    else {
      this.#objects.set(key, object);
      if (to !== undefined) this.#index.set(to, (this.#index.get(to) ?? new Map()).set(key, object));
    }
    return object;
  }
}

function sameVersion(a: KubeObject | undefined, b: KubeObject | undefined): boolean {
  if (!a || !b) return a === b;
  return a.metadata.uid === b.metadata.uid && a.metadata.resourceVersion === b.metadata.resourceVersion;
}
