import type { Clock } from "../../common/clock.ts";
import { messageOf } from "../../common/errors.ts";
import type { Logger } from "../../common/logger.ts";
import { Informer } from "../../engine/informer.ts";
import { WorkQueue } from "../../engine/work-queue.ts";
import { type Outcome, runWorkers } from "../../engine/workers.ts";
import type { Client, WriteOptions } from "../../kube/client.ts";
import { hasCode } from "../../kube/errors.ts";
import { type ApiResource, keyOf, type KubeObject } from "../../kube/objects.ts";

export interface SimulatorOptions {
  client: Client;
  clock: Clock;
  log: Logger;
  signal: AbortSignal;
}

type Advance = (object: KubeObject, write: WriteOptions) => Promise<void>;
type Simulation = { revisit(namespace: string): void; ended: Promise<void> };

export const SANDBOX_DOMAIN = "sandbox.orkestra.orkspace.io";

const WORKERS = 4;
const TIMEOUT_MS = 30_000;
const BACKOFF = { initialMs: 100, maxMs: 10_000 };

/** Calls `advance` for each object of a kind whenever it changes, and again after a failure, until `signal` aborts. */
export function simulate(options: SimulatorOptions, resource: ApiResource, advance: Advance): Simulation {
  const { clock, log, signal: stop } = options;
  const queue = new WorkQueue({ clock, backoff: BACKOFF });
  const add = ({ metadata }: KubeObject) => queue.add(keyOf(metadata));
  const informer = new Informer({
    ...options,
    resource,
    trim: (object) => ({ ...object, metadata: { ...object.metadata, managedFields: undefined } }),
    indexBy: (object) => object.metadata.namespace,
    onChange: (_before, after) => after && add(after),
  });

  async function handle(key: string, signal: AbortSignal): Promise<Outcome> {
    const object = informer.store.get(key);
    try {
      if (object) await advance(object, { fieldManager: "ork-sandbox", signal });
    } catch (error) {
      // The object has changed or gone, which the watch is about to report.
      if (hasCode(error, 404, 409) || signal.aborted) return { result: "done" };
      log.warn(`Cannot simulate ${resource.kind} "${key}": ${messageOf(error)}`);
      throw error;
    }
    return { result: "done" };
  }

  const workers = runWorkers({ queue, count: WORKERS, clock, timeoutMs: TIMEOUT_MS, stop, abort: stop, handle });
  return {
    revisit: (namespace) => [...informer.store.indexed(namespace)].forEach(add),
    ended: Promise.all([informer.run(stop), workers]).then(() => queue.close()),
  };
}
