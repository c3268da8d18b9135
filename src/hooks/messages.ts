// What a hook's thread and the main thread tell each other.
import type { LogFields } from "../common/logger.ts";
import type { KubeObject } from "../kube/objects.ts";
import type { HookCall } from "./call.ts";
import type { HookQuery } from "./client.ts";
import type { HookModule } from "./modules.ts";
import type { Returned } from "./result.ts";
import type { Log } from "./types.ts";

export type ToThread =
  | { type: "call"; id: number; key: string; call: Omit<HookCall, "read"> }
  | { type: "answer"; request: number; objects?: KubeObject[]; error?: string }
  | { type: "abort"; id: number; reason: string }
  | { type: "ping" };

export type FromThread =
  /** `taskId` is the id that Linux has for the thread. */
  | { type: "loaded"; taskId?: number }
  | ({ type: "returned"; id: number } & Returned)
  | { type: "read"; id: number; request: number; query: HookQuery }
  | { type: "failed"; id: number; reason: string }
  /** `key` names the CR for which the faulty code was running, where that is known. */
  | { type: "broken"; reason: string; key?: string }
  | { type: "overran"; key: string }
  | { type: "log"; level: keyof Log; message: string; fields?: LogFields }
  | { type: "pong" }
  | { type: "outOfMemory" };

export interface ThreadData {
  modules: readonly HookModule[];
  memoryBytes: number;
  timeoutMs: number;
  /**
   * Shared memory, because a busy thread reads no messages. A negative number asks it to exit. A positive one asks it to
   * check its limits, and is the ms since the last request.
   */
  request: Int32Array;
  /** The total ms of the requests that were skipped because the thread had not yet read `request`. */
  missedMs: Int32Array;
}
