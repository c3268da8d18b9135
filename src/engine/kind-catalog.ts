import { isDeepStrictEqual } from "node:util";
import { backoffMs } from "../common/backoff.ts";
import { type Clock, sleep } from "../common/clock.ts";
import { messageOf } from "../common/errors.ts";
import type { Logger } from "../common/logger.ts";
import { isBuiltinGroup, keyOfQuery, type KindQuery } from "../kube/builtin-kinds.ts";
import type { Discovery } from "../kube/discovery.ts";
import type { ApiResource } from "../kube/objects.ts";
import type { KindInfo } from "../kube/openapi.ts";
import { ControlLoop } from "./control-loop.ts";

const POLL = { initialMs: 1000, maxMs: 5000, factor: 1.2 };
/** A template may take a kind from a CR, so past this many missing kinds, those that nobody asks for are dropped. */
const MOST_MISSING = 200;
/** Longer than any reconcile, which would restart for ever if the lookups that it waits for were dropped. */
const UNWANTED_AFTER_MS = 10 * 60_000;
/** A busy server is slow to publish a new CRD's schema, and an aggregated API may never publish one. */
const SCHEMA_RECHECKS_MS = [10_000, 60_000, 300_000];

interface Lookup {
  readonly query: KindQuery;
  info: KindInfo | undefined;
  /** Why the latest attempt to find it failed. */
  problem?: string;
  isStale: boolean;
  awaitsSchema?: boolean;
  /** Infinity for a kind that the Katalog names. */
  wantedAt: number;
}

/** `isDifferent` is false if only what a KindInfo leaves out, such as validation, may have changed. */
type Listener = (resource: ApiResource, isDifferent: boolean) => void;

/** Answers at once which kinds are installed, keeps looking for those that aren't, and follows changes to CRDs. */
export class KindCatalog {
  readonly #discovery: Discovery;
  readonly #clock: Clock;
  readonly #log: Logger;
  readonly #lookups = new Map<string, Lookup>();
  readonly #listeners = new Set<Listener>();
  readonly #loop: ControlLoop;
  #polls = 0;

  constructor(options: { discovery: Discovery; clock: Clock; log: Logger }) {
    this.#discovery = options.discovery;
    this.#clock = options.clock;
    this.#log = options.log;
    const failure = "Cannot look for kinds";
    this.#loop = new ControlLoop({ ...options, failure, pass: (signal) => this.#pass(signal) });
  }

  /** Undefined if `load` must be called first. */
  peek(query: KindQuery): Pick<Lookup, "info" | "problem"> | undefined {
    const lookup = this.#lookups.get(keyOfQuery(query));
    if (lookup) lookup.wantedAt = Math.max(lookup.wantedAt, this.#clock.now());
    return lookup;
  }

  async load(query: KindQuery, signal?: AbortSignal): Promise<KindInfo | undefined> {
    const key = keyOfQuery(query);
    if (!this.#lookups.has(key)) {
      const info = await this.#discovery.find(query, signal);
      if (!this.#lookups.has(key)) this.#lookups.set(key, { query, info, isStale: false, wantedAt: this.#clock.now() });
      if (!info || info.isUnpublished) this.#startWaiting();
    }
    return this.#lookups.get(key)?.info;
  }

  /** Like `load`, but the kind is polled for until it appears, and is never dropped. */
  async require(query: KindQuery, signal?: AbortSignal): Promise<KindInfo | undefined> {
    const info = await this.load(query, signal);
    const lookup = this.#lookups.get(keyOfQuery(query));
    if (lookup) lookup.wantedAt = Infinity;
    return info;
  }

  /** Looks a kind up once, and doesn't poll for it if it is missing. */
  find(query: KindQuery, signal?: AbortSignal): Promise<KindInfo | undefined> {
    return this.#discovery.find(query, signal);
  }

  /** Calls `listener` when a kind comes, goes or may have a new schema. */
  listen(listener: Listener, signal: AbortSignal): void {
    this.#listeners.add(listener);
    signal.addEventListener("abort", () => this.#listeners.delete(listener), { once: true });
  }

  /** To be called when a watch suggests that the kind's CRD changed or went. */
  refresh(resource: ApiResource): void {
    if (isBuiltinGroup(resource.group)) return;
    this.#discovery.invalidate(resource);
    for (const lookup of this.#lookups.values()) {
      const known = lookup.info?.resource;
      if (known?.group === resource.group && known.kind === resource.kind) lookup.isStale = true;
    }
    this.#polls = 0;
    this.#loop.wake();
  }

  run(signal: AbortSignal): Promise<void> {
    return this.#loop.run(signal);
  }

  async #pass(signal: AbortSignal): Promise<number | undefined> {
    await Promise.all(this.#unsettled().map((lookup) => this.#look(lookup, signal)));
    if (signal.aborted) return undefined;
    for (const lookup of this.#lookups.values()) void this.#awaitSchema(lookup, signal);
    return this.#unsettled().length > 0 ? backoffMs(POLL, this.#polls++) : undefined;
  }

  async #awaitSchema(lookup: Lookup, signal: AbortSignal): Promise<void> {
    const hasBegun = lookup.awaitsSchema;
    lookup.awaitsSchema = lookup.info?.isUnpublished;
    if (hasBegun || !lookup.awaitsSchema) return;
    for (const delay of SCHEMA_RECHECKS_MS) {
      await sleep(this.#clock, delay, signal);
      if (signal.aborted || !lookup.info?.isUnpublished) return;
      this.refresh(lookup.info.resource);
    }
  }

  #unsettled(): Lookup[] {
    return [...this.#lookups.values()].filter(({ info, isStale }) => !info || isStale);
  }

  #startWaiting(): void {
    const missing = this.#unsettled().filter(({ info }) => !info);
    const unwanted = missing.filter(({ wantedAt }) => wantedAt < this.#clock.now() - UNWANTED_AFTER_MS);
    if (missing.length > MOST_MISSING) { for (const { query } of unwanted) this.#lookups.delete(keyOfQuery(query)); }
    this.#polls = 0;
    this.#loop.wake();
  }

  async #look(lookup: Lookup, signal: AbortSignal): Promise<void> {
    const { query, info: before, isStale } = lookup;
    try {
      lookup.isStale = false;
      lookup.info = await this.#discovery.find(query, signal);
      lookup.problem = undefined;
    } catch (error) {
      lookup.problem = messageOf(error);
      lookup.isStale ||= isStale;
      return this.#log.debug(`Cannot look up a kind: ${messageOf(error)}`, { ...query });
    }
    const resource = (lookup.info ?? before)?.resource;
    if (!resource || lookup.info === before) return;
    const isDifferent = !isDeepStrictEqual(lookup.info, before);
    this.#listeners.forEach((listener) => listener(resource, isDifferent));
  }
}
