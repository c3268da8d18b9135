// Patches many objects, a few at a time, each guarded by the version that was read.
import { backoffMs } from "../common/backoff.ts";
import { type Clock, sleep } from "../common/clock.ts";
import type { JsonObject } from "../common/json.ts";
import { mapPooled } from "../common/pool.ts";
import { type Client, listObjects } from "./client.ts";
import { ApiError } from "./errors.ts";
import { type ApiResource, keyOf, type KubeObject, type ObjectName } from "./objects.ts";
import { retryOnConflict } from "./retry.ts";

const RETRY = { initialMs: 20, maxMs: 160, jitter: 0.5 };

export interface BulkEditOptions {
  client: Client;
  clock: Clock;
  concurrency: number;
  dryRun: boolean;
  /** Stops further objects from being started. Those in flight finish. */
  signal: AbortSignal;
  onProgress(done: number, total: number): void;
}

/** For a command that acts on what one runtime has written. */
export interface InstanceEditOptions extends BulkEditOptions {
  instance: string;
  namespaces?: readonly string[];
}

export type Failure = { object: string; reason: string };

/** What to do to one object, without the object itself, so that a large kind fits in memory. */
export interface Edit {
  name: ObjectName;
  metadata: JsonObject;
}

export interface BulkEdit<E extends Edit> {
  resource: ApiResource;
  /** Undefined where there is nothing to do. It is asked again after a conflict. */
  plan(object: KubeObject): E | undefined;
  write(edit: E): Promise<void>;
}

/** An edit of an object's metadata that fails if the object has changed since it was read. */
export function editOf({ metadata: { name, namespace, resourceVersion } }: KubeObject, metadata: JsonObject): Edit {
  return { name: { name, namespace }, metadata: { resourceVersion, ...metadata } };
}

export function isConversionFailure(error: unknown): error is ApiError {
  return error instanceof ApiError && /conversion webhook for/.test(error.message);
}

/** Lists to the end before anything is written, since a list's `continue` token expires. */
export async function planEdits<E extends Edit>(
  { resource, plan }: BulkEdit<E>,
  client: Client,
  namespaces?: readonly string[],
): Promise<{ total: number; edits: E[] }> {
  const edits: E[] = [];
  let total = 0;
  for await (const object of listObjects(client, resource, { namespaces })) {
    total++;
    const edit = plan(object);
    if (edit) edits.push(edit);
  }
  return { total, edits };
}

/** Gives the objects that the server refused. Any other error ends the run, since the rest would meet it too. */
export async function writeEdits<E extends Edit>(
  { resource, plan, write }: BulkEdit<E>,
  edits: readonly E[],
  { client, clock, concurrency, signal, onProgress }: BulkEditOptions,
): Promise<Failure[]> {
  async function writeAfresh({ name }: E, retries: number): Promise<void> {
    await sleep(clock, backoffMs(RETRY, retries - 1, clock.random()));
    const fresh = await client.get(resource, name);
    const edit = fresh && plan(fresh);
    if (edit) await write(edit);
  }

  const failures: Failure[] = [];
  let done = 0;
  await mapPooled(edits, concurrency, async (edit) => {
    if (signal.aborted) return;
    try {
      await retryOnConflict((isRetry, retries) => isRetry ? writeAfresh(edit, retries) : write(edit), [404, 409]);
    } catch (error) {
      if (!(error instanceof ApiError) || error.code === 401) throw error;
      failures.push({ object: keyOf(edit.name), reason: error.message });
    }
    onProgress(++done, edits.length);
  });
  return failures.sort((a, b) => a.object.localeCompare(b.object));
}
