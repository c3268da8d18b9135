/**
 * Orkestra as a library: the types for writing hooks, and `start` to run operators inside your own program.
 *
 * @module
 */
export { start } from "./src/manager/start.ts";
export type { Middleware, Orkestra, StartOptions } from "./src/manager/types.ts";
export { VERSION } from "./src/common/version.ts";
export type {
  FinalizeHook,
  HookClient,
  HookContext,
  HookResult,
  Hooks,
  Log,
  ReconcileHook,
  Resource,
} from "./src/hooks/types.ts";
