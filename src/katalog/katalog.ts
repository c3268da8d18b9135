import type { JsonObject } from "../common/json.ts";
import type { MapNode, Origin } from "./source.ts";

/** A loaded Katalog: spellings normalised, shapes checked and defaults filled in. */
export interface Katalog {
  name: string;
  description?: string;
  version?: string;
  /** Whether it asks for what `--admission` does. */
  admission?: boolean;
  /** Enabled entries only, each after those that it depends on. */
  entries: Entry[];
}

export interface Entry {
  name: string;
  description?: string;
  /** The entry as written, in canonical spelling. Its templated sections are compiled from here. */
  node: MapNode;
  /** What is left out comes from discovery. The core group is `""`. */
  apiTypes: { group?: string; version?: string; kind?: string; plural?: string };
  /** The CustomResourceDefinition, where the Katalog supplies one. */
  crd?: JsonObject;
  /** Absolute paths of sample CRs. */
  crFiles: string[];
  namespace?: string;
  labelSelector?: string;
  fieldSelector?: string;
  workers: number;
  /** 0 switches resyncs off. */
  resyncMs: number;
  /** UTC unless given. */
  timeZone?: string;
  queue: QueueSettings;
  dependsOn: Dependency[];
  allowedNamespaces?: string[];
  restrictedNamespaces: string[];
  /** Objects in other namespaces that a CR may choose to read: `NAMESPACE/NAME` or `Kind/NAMESPACE/NAME`, with `*`. */
  offered: readonly string[];
  /** Undefined if nothing is protected. */
  protection?: Protection;
  endpoints: { enabled: boolean; health: boolean; info: boolean; publicMetrics: boolean };
  /** Extra finalizer names, or false to go without any. */
  finalizers: string[] | false;
  hooks?: HookSettings;
  /** False gives a change to every CR at once. */
  rollout: RolloutSettings | false;
}

export type Wave = { count: number } | { percent: number } | { selector: string };

export type RolloutSettings = {
  /** The remaining CRs follow in a wave of their own. */
  waves: Wave[];
  soakMs: number;
  timeoutMs: number;
  onFailure: "halt" | "undo";
  /** Kinds. */
  allowDeleting: string[];
  paused: boolean;
};

/** What the API server is to refuse for an entry's kind. */
export interface Protection {
  /** Deleting the CRD. */
  crd: boolean;
  /** Deleting a CR. */
  crs: boolean;
  /** A CR's namespace must match a glob of each `allowed` list, and none of `restricted`. */
  namespaces?: { allowed: string[][]; restricted: string[] };
}

export interface HookSettings {
  /** An absolute path. */
  module: string;
  timeoutMs: number;
  memoryMb: number;
  args: JsonObject;
  /** Where the module is named. */
  origin: Origin;
}

export interface QueueSettings {
  maxDepth?: number;
  failureThreshold: number;
  backoff: { initialMs: number; maxMs: number };
  rateLimit?: { qps: number; burst: number };
}

export interface Dependency {
  name: string;
  condition: "started" | "healthy";
}
