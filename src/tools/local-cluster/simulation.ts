import type { Clock } from "../../common/clock.ts";
import { messageOf } from "../../common/errors.ts";
import type { Logger } from "../../common/logger.ts";
import { Informer } from "../../engine/informer.ts";
import { WorkQueue } from "../../engine/work-queue.ts";
import { runWorkers } from "../../engine/workers.ts";
import type { Client, WriteOptions } from "../../kube/client.ts";
import { hasCode } from "../../kube/errors.ts";
import { type ApiResource, keyOf, type KubeObject } from "../../kube/objects.ts";

export interface SimulatorOptions {
  client: Client;
  clock: Clock;
  log: Logger;
  signal: AbortSignal;
}

export const SANDBOX_DOMAIN = "sandbox.orkestra.orkspace.io";

const WORKERS = 4;
const TIMEOUT_MS = 30_000;
const BACKOFF = { initialMs: 100, maxMs: 10_000 };

export function coreResource(kind: string, namespaced: boolean): ApiResource {
  return { group: "", version: "v1", kind, plural: `${kind.toLowerCase()}s`, namespaced, hasStatus: true };
}

/** Calls `advance` for each object of a kind whenever it changes, and again after a failure. */
export class Simulation {
  readonly #options: SimulatorOptions;
  readonly #queue: WorkQueue;
  readonly #informer: Informer;
  readonly #advance: (object: KubeObject, write: WriteOptions) => Promise<void>;

  constructor(
    options: SimulatorOptions,
    resource: ApiResource,
    advance: (object: KubeObject, write: WriteOptions) => Promise<void>,
  ) {
    this.#options = options;
    this.#advance = advance;
    this.#queue = new WorkQueue({ clock: options.clock, backoff: BACKOFF });
    this.#informer = new Informer({
      ...options,
      resource,
      trim: (object) => ({ ...object, metadata: { ...object.metadata, managedFields: undefined } }),
      indexBy: (object) => object.metadata.namespace,
      onChange: (_before, after) => after && this.#queue.add(keyOf(after.metadata)),
    });
  }

  revisit(namespace: string): void {
    for (const { metadata } of this.#informer.store.indexed(namespace)) this.#queue.add(keyOf(metadata));
  }

  async run(): Promise<void> {
    const { clock, signal } = this.#options;
    const workers = runWorkers({
      queue: this.#queue,
      count: WORKERS,
      clock,
      timeoutMs: TIMEOUT_MS,
      stop: signal,
      abort: signal,
      handle: (key, signal) => this.#handle(key, signal).then(() => ({ result: "done" })),
    });
    await Promise.all([this.#informer.run(signal), workers]);
    this.#queue.close();
  }

  async #handle(key: string, signal: AbortSignal): Promise<void> {
    const object = this.#informer.store.get(key);
    if (!object) return;
    try {
      await this.#advance(object, { fieldManager: "ork-sandbox", signal });
    } catch (error) {
      // The object has changed or gone, which the watch is about to report.
      if (hasCode(error, 404, 409) || signal.aborted) return;
      this.#options.log.warn(`Cannot simulate ${object.kind} "${key}": ${messageOf(error)}`);
      throw error;
    }
  }
}
