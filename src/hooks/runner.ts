import type { JsonObject } from "../common/json.ts";
import type { KubeObject } from "../kube/objects.ts";
import type { HookView } from "./client.ts";

/** What a `reconcile` hook returned, once checked. */
export interface HookOutput {
  values?: JsonObject;
  /** Each is a manifest, or `{manifest, …}` with a child's options. */
  resources?: JsonObject[];
  status?: JsonObject;
  requeueAfterMs?: number;
  /** The paths below the CR's `status` that it read. */
  statusReads?: string[][];
}

/** An entry's hooks, wherever they run. A rejection is a retry. */
export interface HookRunner {
  reconcile(cr: KubeObject, children: KubeObject[], signal: AbortSignal, view?: HookView): Promise<HookOutput>;
  finalize(cr: KubeObject, children: KubeObject[], signal: AbortSignal, view?: HookView): Promise<void>;
  /** Why the entry isn't healthy, even if every call succeeds. */
  problem?(): string | undefined;
  close(): Promise<void>;
}
