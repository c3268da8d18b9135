import { AsyncLocalStorage } from "node:async_hooks";
import { parentPort, workerData } from "node:worker_threads";
import type { FromThread, ThreadData } from "../messages.ts";

/** The call on whose behalf code runs. Timers and promises inherit it from the code that starts them. */
export interface Owner {
  readonly key: string;
  checkedAt: number;
  /** Estimated from how many checks have found its code running. */
  busyMs: number;
  hasReturned: boolean;
}

export const settings = workerData as ThreadData;
export const owners: AsyncLocalStorage<Owner> = new AsyncLocalStorage();

export function send(message: FromThread): void {
  parentPort!.postMessage(message);
}
