import { backoffMs } from "../common/backoff.ts";
import { sleep } from "../common/clock.ts";
import { messageOf } from "../common/errors.ts";
import { type ClusterServices, listPages, type Selection, type WatchEvent } from "../kube/client.ts";
import { ApiError, ConnectionError, hasCode } from "../kube/errors.ts";
import type { ApiResource } from "../kube/objects.ts";
import { isLater } from "./resource-version.ts";
import type { Change, Store } from "./store.ts";

export type InformerState =
  | { phase: "syncing" }
  | { phase: "watching" }
  | { phase: "broken"; error: Error }
  /** The kind isn't served. */
  | { phase: "missing" };

/** `closed` is a clean end well before the timeout, as when a CRD changes. */
export type RestartCause = "timeout" | "closed" | "error" | "expired";

interface WatchLoopOptions extends ClusterServices {
  resource: ApiResource;
  selection: Selection;
  store: Store;
  onChanges(changes: readonly Change[]): void;
  onState(): void;
  onRestart(cause: RestartCause): void;
}

const SHORTEST_WATCH_SECONDS = 300;
const BACKOFF = { initialMs: 200, maxMs: 8_000, jitter: 0.5 };
/** A watch that lasts this long was healthy, and resets the backoff. */
const STEADY_MS = 10_000;
/** How long a resumed watch may be silent before we check that the server still has our version. */
const SILENCE = { initialMs: 5_000, maxMs: Infinity };
/** An answer that the watch hasn't confirmed by now is checked with a list. */
const LONGEST_UNCONFIRMED_MS = 240_000;
/** One event that the server can't send fails every watch from that version, and only a list gets past it. */
const FAULTS_BEFORE_RELIST = 3;

/** Lists and then watches one namespace (or all), for as long as it runs. */
export class WatchLoop {
  state: InformerState = { phase: "syncing" };
  synced = false;

  readonly #options: WatchLoopOptions;
  readonly #relistWaiters: (() => void)[] = [];
  #mustList = true;
  /** Aborted unless the loop is running. */
  #stopping = AbortSignal.abort();
  /** Cuts short the current watch or pause, to stop or to relist. */
  #waiting = new AbortController();
  #attempts = 0;
  #faults = 0;
  /** The server may have been restored from a backup since we last heard from it. */
  #unverified = false;

  constructor(options: WatchLoopOptions) {
    this.#options = options;
  }

  async run(signal: AbortSignal): Promise<void> {
    this.#stopping = signal;
    this.#mustList = true;
    signal.addEventListener("abort", () => this.#waiting.abort(), { once: true });
    while (!signal.aborted) {
      this.#waiting = new AbortController();
      const cause = await this.#attempt();
      if (!cause || signal.aborted) continue;
      this.#options.onRestart(cause);
      // A relist ends the wait only after an error, or a caller that relists at every close would spin.
      if (cause !== "timeout") await this.#backOff(cause === "error" ? this.#waiting.signal : signal);
    }
    for (const resolve of this.#relistWaiters.splice(0)) resolve();
  }

  relist(): Promise<void> {
    if (this.#stopping.aborted) return Promise.resolve();
    this.#waiting.abort();
    return new Promise((resolve) => this.#relistWaiters.push(resolve));
  }

  /** One list or one watch. Gives no cause where the next step should follow at once. */
  async #attempt(): Promise<RestartCause | undefined> {
    const { store, selection: { namespace } } = this.#options;
    const position = store.position(namespace);
    const mustList = this.#mustList || this.#relistWaiters.length > 0 || position === undefined;
    try {
      if (!mustList) return await this.#watch(position);
      await this.#list();
      return undefined;
    } catch (error) {
      return this.#stopping.aborted ? undefined : this.#recover(error);
    }
  }

  async #list(): Promise<void> {
    const { client, resource, selection, store, onChanges } = this.#options;
    // A relist that is requested during this list needs a new one, as some pages will have been trimmed already.
    const waiters = this.#relistWaiters.length;
    let list = store.beginList(selection.namespace);
    let version = "";
    const pages = listPages(client, resource, { ...selection, signal: this.#stopping, readsAhead: true });
    for await (const page of pages) {
      if (page.replaces) list = store.beginList(selection.namespace);
      list.add(page.items);
      version = page.resourceVersion;
    }
    if (this.#stopping.aborted) return;
    const changes = list.commit(version);
    this.synced = true;
    this.#mustList = this.#unverified = false;
    this.#faults = 0;
    onChanges(changes);
    for (const resolve of this.#relistWaiters.splice(0, waiters)) resolve();
  }

  async #watch(resourceVersion: string): Promise<RestartCause | undefined> {
    const { client, resource, selection, store, clock } = this.#options;
    const timeoutSeconds = Math.floor(SHORTEST_WATCH_SECONDS * (1 + clock.random()));
    const watch = new AbortController();
    this.#waiting.signal.addEventListener("abort", () => watch.abort());
    let openedAt = Infinity;
    let rewound = false;
    const onRewind = () => {
      rewound = true;
      watch.abort();
    };
    const onOpen = () => {
      openedAt = clock.now();
      this.#setState({ phase: "watching" });
      if (this.#unverified) void this.#verify(watch.signal, onRewind);
    };
    const onEvent = (event: WatchEvent) => {
      if (watch.signal.aborted) return;
      if (isLater(store.position(selection.namespace), event.object.metadata.resourceVersion)) return onRewind();
      this.#unverified = false;
      this.#faults = 0;
      this.#options.onChanges(store.applyEvent(selection.namespace, event));
    };

    try {
      const options = { ...selection, resourceVersion, timeoutSeconds, signal: watch.signal, onOpen };
      await client.watch(resource, options, onEvent);
    } catch (error) {
      if (!watch.signal.aborted) throw error;
    } finally {
      watch.abort();
      if (clock.now() - openedAt >= STEADY_MS) this.#attempts = this.#faults = 0;
      if (store.hasUnconfirmedOlderThan(selection.namespace, LONGEST_UNCONFIRMED_MS)) this.#mustList = true;
    }
    if (rewound) {
      this.#options.log.warn("The API server's resourceVersion went backwards, as after a restore: listing again");
      this.#mustList = true;
      return "expired";
    }
    if (this.#waiting.signal.aborted) return undefined;
    return clock.now() - openedAt >= timeoutSeconds * 1000 - STEADY_MS ? "timeout" : "closed";
  }

  /** A server restored from a backup accepts a watch from a version that it hasn't reached, and then says nothing. */
  async #verify(signal: AbortSignal, onRewind: () => void): Promise<void> {
    const { client, resource, selection: { namespace, fieldSelector }, store, clock, log } = this.#options;
    for (let failures = 0;; failures++) {
      await sleep(clock, backoffMs(SILENCE, failures), signal);
      if (signal.aborted || !this.#unverified) return;
      try {
        const position = store.position(namespace);
        // Without the label selector, the server stops at the first object. RBAC may depend on the field selector.
        const page = await client.list(resource, { namespace, fieldSelector, limit: 1, signal });
        if (signal.aborted) return;
        if (isLater(position, page.resourceVersion)) return onRewind();
        this.#unverified = false;
        return;
      } catch (error) {
        log.debug("Cannot check the API server's resourceVersion", { error: messageOf(error) });
      }
    }
  }

  #recover(error: unknown): RestartCause {
    const { store, selection, onChanges } = this.#options;
    if (isExpired(error)) {
      this.#mustList = true;
      return "expired";
    }
    if (hasCode(error, 404)) {
      const changes = store.beginList(selection.namespace).commit(undefined);
      this.#setState({ phase: "missing" });
      onChanges(changes);
      for (const resolve of this.#relistWaiters.splice(0)) resolve();
      return "error";
    }
    this.#unverified = true;
    const isTemporary = error instanceof ConnectionError || hasCode(error, 401, 403, 429, 502, 503);
    if (!isTemporary && ++this.#faults >= FAULTS_BEFORE_RELIST) this.#mustList = true;
    this.#setState({ phase: "broken", error: error instanceof Error ? error : new Error(messageOf(error)) });
    return "error";
  }

  #backOff(signal: AbortSignal): Promise<void> {
    const { clock } = this.#options;
    return sleep(clock, backoffMs(BACKOFF, this.#attempts++, clock.random()), signal);
  }

  #setState(state: InformerState): void {
    this.state = state;
    this.#options.onState();
  }
}

/** Whether the server can't serve our version, because it is too old or (after a restore) too new. */
function isExpired(error: unknown): boolean {
  if (!(error instanceof ApiError)) return false;
  if (error.code === 410 || error.reason === "Expired" || error.reason === "Gone") return true;
  return error.causes.some((cause) => cause.reason === "ResourceVersionTooLarge") ||
    (error.code === 504 && /too large resource version/i.test(error.message));
}
