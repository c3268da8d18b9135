import { AsyncLocalStorage } from "node:async_hooks";
import { parentPort, workerData } from "node:worker_threads";
import type { FromThread, ThreadData } from "../messages.ts";

/** A call, as all the code that it starts knows it, timers and promises included. */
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
