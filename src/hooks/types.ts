// Public through mod.ts, so nothing here may mention an internal type.

/** A Kubernetes object as plain data. Integers past 2^53 are `bigint`. */
export interface Resource<Spec = Record<string, unknown>, Status = Record<string, unknown>> {
  apiVersion: string;
  kind: string;
  metadata: {
    name: string;
    namespace?: string;
    uid?: string;
    generation?: number;
    creationTimestamp?: string;
    deletionTimestamp?: string;
    labels?: Record<string, string>;
    annotations?: Record<string, string>;
    [field: string]: unknown;
  };
  spec?: Spec;
  status?: Status;
  [field: string]: unknown;
}

export interface Log {
  debug(message: string, fields?: Record<string, unknown>): void;
  info(message: string, fields?: Record<string, unknown>): void;
  warn(message: string, fields?: Record<string, unknown>): void;
  error(message: string, fields?: Record<string, unknown>): void;
}

interface Query {
  kind: string;
  /** The CR's unless given. */
  namespace?: string;
  /** Needed only if `hooks.reads` has several kinds of that name. */
  apiVersion?: string;
}

/** Reads what `hooks.reads` declares, from watches. A change to an answer runs the hook again. */
export interface HookClient {
  /** Undefined if there is no such object. It rejects if that can't be told. */
  get<Spec = Record<string, unknown>, Status = Record<string, unknown>>(
    query: Query & { name: string },
  ): Promise<Resource<Spec, Status> | undefined>;
  /** Those that have all the labels, by namespace and name. */
  list<Spec = Record<string, unknown>, Status = Record<string, unknown>>(
    query: Query & { labels?: Record<string, string> },
  ): Promise<Resource<Spec, Status>[]>;
}

/** A hook's one argument. The objects are copies, so changing them changes nothing else. */
export interface HookContext<Spec = Record<string, unknown>, Args = Record<string, unknown>> {
  /** After mutation rules. A CR without a spec has an empty one. */
  cr: Resource<Spec> & { spec: Spec };
  /** The children that exist, whole. */
  children: Resource[];
  /** The child of this kind and name, or without a name the first of the kind. */
  child<ChildStatus = Record<string, unknown>, ChildSpec = Record<string, unknown>>(
    kind: string,
    name?: string,
  ): Resource<ChildSpec, ChildStatus> | undefined;
  /** What templates see as `.cross`: an object, a list for `matchLabels`, or nothing. One that isn't known throws. */
  cross: Record<string, Resource | Resource[] | undefined>;
  client: HookClient;
  /** `hooks.args` in the Katalog. */
  args: Args;
  /** Writes to the runtime's log, naming the entry and the CR. */
  log: Log;
  /** Aborts when the time limit passes or the runtime gives up on the call. */
  signal: AbortSignal;
}

export interface HookResult {
  /** Templates read these as `.hook.<key>`. */
  values?: object;
  /** Manifests, or `{manifest, …}` with a child's options. One that is no longer returned is pruned. */
  resources?: object[];
  /** Status fields. One that is no longer returned is removed. */
  status?: object;
  /** A Go duration such as `"30s"`, or milliseconds. */
  requeueAfter?: string | number;
}

/** Runs on every reconcile, so it must be safe to repeat. A throw is a retry. */
export type ReconcileHook<Spec = Record<string, unknown>, Args = Record<string, unknown>> = (
  context: HookContext<Spec, Args>,
) => HookResult | void | Promise<HookResult | void>;

/** Runs before a deleted CR's children go. The CR stays until it returns. */
export type FinalizeHook<Spec = Record<string, unknown>, Args = Record<string, unknown>> = (
  context: HookContext<Spec, Args>,
) => void | Promise<void>;

export interface Hooks<Spec = Record<string, unknown>, Args = Record<string, unknown>> {
  reconcile?(context: HookContext<Spec, Args>): HookResult | void | Promise<HookResult | void>;
  finalize?(context: HookContext<Spec, Args>): void | Promise<void>;
}
