import { setImmediate } from "node:timers/promises";
import type { Clock } from "../common/clock.ts";
import type { Json } from "../common/json.ts";
import type { Logger } from "../common/logger.ts";
import { ignoring } from "./errors.ts";
import { type ApiResource, keyOf, type KubeObject, type ObjectName } from "./objects.ts";

export interface RequestOptions {
  signal?: AbortSignal;
}

export type Redact = (text: string) => string;

export interface WriteOptions extends RequestOptions {
  /** For the warnings that are logged, which may quote what was written. */
  redact?: Redact;
  fieldManager?: string;
  subresource?: string;
  dryRun?: boolean;
}

export interface ApplyOptions extends WriteOptions {
  fieldManager: string;
  force: boolean;
}

export interface PatchOptions extends WriteOptions {
  /** `merge` (RFC 7386) unless given. */
  type?: "merge" | "json";
}

export interface DeleteOptions extends RequestOptions {
  /** Preconditions: a mismatch is a 409. */
  uid?: string;
  resourceVersion?: string;
  /** `Background` unless given. */
  propagation?: "Background" | "Foreground" | "Orphan";
}

export interface Selection {
  /** Every namespace unless given. */
  namespace?: string;
  labelSelector?: string;
  fieldSelector?: string;
}

export interface ListOptions extends Selection, RequestOptions {
  limit?: number;
  continue?: string;
  resourceVersion?: string;
}

export interface ListPage {
  /** Each has its `apiVersion` and `kind`. */
  items: KubeObject[];
  resourceVersion: string;
  continue?: string;
}

export interface WatchOptions extends Selection, RequestOptions {
  resourceVersion: string;
  timeoutSeconds: number;
  /** Called when the server has accepted the watch. */
  onOpen?(): void;
}

export interface WatchEvent {
  type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK";
  object: KubeObject;
}

/** All I/O with the API server. A refusal is an `ApiError`; failing to get an answer is a `ConnectionError`. */
export interface Client {
  /** The API server's URL, for messages. */
  readonly server: string;
  /** Gives undefined for a 404. */
  get(resource: ApiResource, name: ObjectName, options?: RequestOptions): Promise<KubeObject | undefined>;
  list(resource: ApiResource, options?: ListOptions): Promise<ListPage>;
  /** Resolves when the server ends the watch cleanly. An ERROR event rejects, as the `ApiError` that it holds. */
  watch(resource: ApiResource, options: WatchOptions, onEvent: (event: WatchEvent) => void): Promise<void>;
  create(resource: ApiResource, object: KubeObject, options?: WriteOptions): Promise<KubeObject>;
  replace(resource: ApiResource, object: KubeObject, options?: WriteOptions): Promise<KubeObject>;
  apply(resource: ApiResource, object: KubeObject, options: ApplyOptions): Promise<KubeObject>;
  patch(resource: ApiResource, name: ObjectName, patch: Json, options?: PatchOptions): Promise<KubeObject>;
  /** Gives the object while it is still terminating, or undefined once it is gone (a 404 included). */
  delete(resource: ApiResource, name: ObjectName, options?: DeleteOptions): Promise<KubeObject | undefined>;
  /** Reads a path that isn't a resource, such as `/version`. */
  read(path: string, options?: RequestOptions & { accept?: string }): Promise<Json>;
  /** The same connection, but `check` runs just before each write is sent, retries included, and may throw to stop it. */
  guarded(check: () => void): Client;
  close(): void;
}

/** What anything that keeps working with the cluster needs. */
export interface ClusterServices {
  readonly client: Client;
  readonly clock: Clock;
  readonly log: Logger;
}

const PAGE_SIZE = 500;

/**
 * Every page of a consistent list. With `readsAhead`, the server prepares the next page while the caller has one.
 * If the list expires half way, as it would each time, the last page is the whole list anew and is marked `replaces`.
 */
export async function* listPages(
  client: Client,
  resource: ApiResource,
  { readsAhead, ...options }: Selection & RequestOptions & { readsAhead?: boolean } = {},
): AsyncGenerator<ListPage & { replaces?: true }> {
  const ask = (from?: string) => client.list(resource, { ...options, limit: PAGE_SIZE, continue: from });
  let page = await ask();
  while (page.continue) {
    const next = readsAhead ? ask(page.continue) : undefined;
    // Avoids an unhandled rejection if the next page fails before it is awaited, or is never awaited.
    next?.catch(() => {});
    // Yield, since the request for the next page is only sent on the next turn of the event loop.
    if (next) await setImmediate();
    yield page;
    const following = await (next ?? ask(page.continue)).catch(ignoring(410));
    if (!following) return yield { ...await client.list(resource, options), replaces: true };
    page = following;
  }
  yield page;
}

/** Every object in `namespaces`, or in the whole cluster, once each and read a page at a time. */
export async function* listObjects(
  client: Client,
  resource: ApiResource,
  { namespaces, ...options }: Omit<Selection, "namespace"> & RequestOptions & { namespaces?: readonly string[] } = {},
): AsyncGenerator<KubeObject> {
  for (const namespace of namespaces ?? [undefined]) {
    const seen = new Set<string>();
    for await (const { items } of listPages(client, resource, { ...options, namespace })) {
      yield* items.filter(({ metadata }) => !seen.has(keyOf(metadata)));
      for (const { metadata } of items) seen.add(keyOf(metadata));
    }
  }
}
