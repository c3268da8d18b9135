import { messageOf } from "../common/errors.ts";
import type { Logger } from "../common/logger.ts";
import type { ClusterServices } from "../kube/client.ts";
import { ApiError } from "../kube/errors.ts";
import { type ApiResource, apiVersionOf, type KubeObject } from "../kube/objects.ts";
import { Store } from "./store.ts";
import { type InformerState, type RestartCause, WatchLoop } from "./watch-loop.ts";

export interface InformerOptions extends ClusterServices {
  resource: ApiResource;
  /** One watch each, into one store. Every namespace if empty, and ignored at cluster scope. */
  namespaces?: readonly string[];
  labelSelector?: string;
  fieldSelector?: string;
  /** Applied to everything that is stored. It must keep the name, namespace, uid and resourceVersion. */
  trim?(object: KubeObject): KubeObject;
  indexBy?(object: KubeObject): string | undefined;
  /** Called after the store changed. `after` is what it holds; on deletion, `before` is the last known state. */
  onChange(before: KubeObject | undefined, after: KubeObject | undefined): void;
  onState?(state: InformerState): void;
  onRestart?(cause: RestartCause): void;
}

const WORST_FIRST = ["broken", "missing", "syncing", "watching"] as const;
/** A failure that comes back within this time is the same outage, and isn't logged again. */
const SAME_OUTAGE_MS = 30_000;

/** Keeps a store in step with one kind on the API server. */
export class Informer {
  readonly store: Store;

  readonly #options: InformerOptions;
  readonly #log: Logger;
  readonly #loops: readonly WatchLoop[];
  readonly #failedHandlers = new Map<string, string>();
  readonly #loggedFailures = new Set<number | undefined>();
  #state: InformerState = { phase: "syncing" };
  #lastFailureAt = -Infinity;
  #owesRecoveryLog = false;

  constructor(options: InformerOptions) {
    const { client, resource, namespaces, labelSelector, fieldSelector, clock } = options;
    const scopes = resource.namespaced && namespaces?.length ? [...new Set(namespaces)] : [undefined];
    this.#options = options;
    this.#log = options.log.with({ apiVersion: apiVersionOf(resource), kind: resource.kind });
    this.store = new Store({
      scopes,
      clock,
      trim: (object) => this.#guard("trim", () => options.trim?.(object)) ?? object,
      indexBy: (object) => this.#guard("indexBy", () => options.indexBy?.(object)),
    });
    this.#loops = scopes.map((namespace) =>
      new WatchLoop({
        client,
        resource,
        selection: { namespace, labelSelector, fieldSelector },
        store: this.store,
        clock,
        log: this.#log,
        onChanges: (changes) => changes.forEach((change) => this.#guard("onChange", () => options.onChange(...change))),
        onState: () => this.#updateState(),
        onRestart: (cause) => this.#guard("onRestart", () => options.onRestart?.(cause)),
      })
    );
  }

  /** The worst state of any namespace. */
  get state(): InformerState {
    return this.#state;
  }

  /** Whether every namespace has been listed once. */
  get synced(): boolean {
    return this.#loops.every((loop) => loop.synced);
  }

  /** Never rejects: every failure, a missing kind included, is retried with backoff. */
  async run(signal: AbortSignal): Promise<void> {
    // A signal each, because many listeners on one signal draw a warning.
    await Promise.all(this.#loops.map((loop) => loop.run(AbortSignal.any([signal]))));
  }

  /** Lists again, and so trims everything afresh. Resolves when that is done, or the informer isn't running. */
  async relist(): Promise<void> {
    await Promise.all(this.#loops.map((loop) => loop.relist()));
  }

  #updateState(): void {
    const state = this.#loops.map((loop) => loop.state)
      .reduce((worst, next) => WORST_FIRST.indexOf(next.phase) < WORST_FIRST.indexOf(worst.phase) ? next : worst);
    this.#logState(state);
    if (describe(state) === describe(this.#state)) return;
    this.#state = state;
    this.#guard("onState", () => this.#options.onState?.(state));
  }

  #logState(state: InformerState): void {
    if (state.phase === "watching" && this.#owesRecoveryLog) {
      this.#owesRecoveryLog = false;
      this.#log.info(`Watching ${this.#options.resource.plural} again`);
    }
    if (state.phase !== "broken") return;
    const now = this.#options.clock.now();
    if (this.#state.phase !== "broken" && now - this.#lastFailureAt > SAME_OUTAGE_MS) this.#loggedFailures.clear();
    this.#lastFailureAt = now;
    const code = state.error instanceof ApiError ? state.error.code : undefined;
    if (this.#loggedFailures.has(code)) return;
    this.#loggedFailures.add(code);
    this.#owesRecoveryLog = true;
    this.#log.warn(`Cannot watch ${this.#options.resource.plural}, and will keep trying: ${state.error.message}`);
  }

  #guard<T>(handler: string, call: () => T): T | undefined {
    try {
      return call();
    } catch (error) {
      const message = messageOf(error);
      if (this.#failedHandlers.get(handler) !== message) this.#log.error(`The ${handler} handler failed: ${message}`);
      this.#failedHandlers.set(handler, message);
      return undefined;
    }
  }
}

function describe(state: InformerState): string {
  return state.phase === "broken" ? `broken: ${state.error.message}` : state.phase;
}
