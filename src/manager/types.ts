// Public through mod.ts, so nothing here may mention an internal type.
import type { Hooks, Log, Resource } from "../hooks/types.ts";

export interface StartOptions {
  /** The path of a Katalog, or its text, or a list of either. Paths in text start from `directory`. */
  katalog: KatalogSource | readonly KatalogSource[];
  /** By entry name. They run on this thread, in place of the entry's `hooks.module`. */
  hooks?: Readonly<Record<string, Hooks<unknown, unknown>>>;
  /** The first is the outermost. */
  middleware?: readonly Middleware[];
  /** Otherwise `KUBECONFIG`, `~/.kube/config` or the pod's account. */
  kubeconfig?: string;
  context?: string;
  /** Watch only these. */
  namespaces?: readonly string[];
  /** Tells apart runtimes that share a cluster. */
  instance?: string;
  /** Writes only while holding a Lease. On in a pod and with `shard`, unless given. */
  leaderElect?: boolean;
  /** Spreads the entries over the replicas. */
  shard?: boolean;
  /** Otherwise the pod's or the context's namespace. */
  leaseNamespace?: string;
  /** Where to serve the routes: a free port on 127.0.0.1 unless given. */
  listen?: { host?: string; port: number };
  /** Shows CRs only to a Kubernetes token that may list them, even on loopback. */
  requireToken?: boolean;
  /** They are served when the Katalog declares conversion, or with `admission`. */
  webhooks?: {
    /** Port 8443 unless given: on every interface in a pod, and on 127.0.0.1 elsewhere. */
    listen?: { host?: string; port: number };
    /** How the API server reaches them: `https://HOST:PORT`. */
    url?: string;
    /** Or through a Service: `[NAMESPACE/]NAME[:PORT]`. */
    service?: string;
    /** Paths of PEM files, which are reloaded when they change. Certificates are self-managed unless given. */
    tls?: { cert: string; key: string };
    /** Also apply the validation and mutation rules as objects are written. */
    admission?: boolean;
  };
  /** JSON lines on standard error, from `info` up, unless given. */
  log?: Log;
}

type KatalogSource = string | { text: string; directory?: string };

export interface Orkestra {
  /** The base URL of the health, metrics and information routes. */
  readonly url: string;
  /**
   * Reads the Katalog again, remote imports included, and restarts the entries that changed.
   * Rejects with the reasons if the new version is refused; the last good one then keeps running.
   */
  reload(): Promise<void>;
  /** Resolves once the reconciles in flight have finished and the port is free. */
  stop(): Promise<void>;
}

/**
 * Wraps every reconcile. `next()` rejects if the reconcile fails, and that is retried whether or not it is caught.
 * Returning without calling it skips this reconcile, and a throw is a retry.
 */
export type Middleware = (
  call: {
    /** The entry's name. */
    entry: string;
    /** `namespace/name`, or the name at cluster scope. */
    key: string;
    /** A copy. Undefined once it has been deleted. */
    cr: Resource | undefined;
    signal: AbortSignal;
  },
  next: () => Promise<void>,
) => void | Promise<void>;
