// Finds the CR that a command is about, and follows it.
import { type Clock, withDeadline } from "../../common/clock.ts";
import { UserError } from "../../common/errors.ts";
import { someOf } from "../../common/numbers.ts";
import type { Client } from "../../kube/client.ts";
import { ignoring } from "../../kube/errors.ts";
import { type ApiResource, keyOf, type KubeObject, type ObjectName } from "../../kube/objects.ts";
import type { KindInfo } from "../../kube/openapi.ts";
import { selectorOfName } from "../../kube/paths.ts";
import { DEFAULT_INSTANCE, marksOf } from "../../metadata/marks.ts";

export interface Target {
  readonly client: Client;
  readonly clock: Clock;
  readonly kind: KindInfo;
  /** As it was when the command began. */
  readonly cr: KubeObject;
  readonly instance?: string;
  /** For each wait. */
  readonly timeoutMs: number;
  readonly signal: AbortSignal;
}

/** A runtime's own field manager would pass the write off as that runtime's. */
export const WRITING = { fieldManager: "ork" };

const STATE = marksOf(DEFAULT_INSTANCE).stateAnnotation;
const MOST_NAMED = 5;
const WATCH_SECONDS = 300;

export function describeCr({ kind, metadata }: KubeObject): string {
  return `${kind} ${keyOf(metadata)}`;
}

/** The runtimes that have worked on it. */
export function instancesOf({ metadata }: KubeObject): string[] {
  return Object.keys(metadata.annotations ?? {}).filter((key) => key === STATE || key.startsWith(`${STATE}-`))
    .map((key) => key.slice(STATE.length + 1) || DEFAULT_INSTANCE);
}

export async function findCr(client: Client, resource: ApiResource, wanted: ObjectName): Promise<KubeObject> {
  const { kind, namespaced } = resource;
  if (!namespaced && wanted.namespace) {
    throw new UserError(`The kind ${kind} has no namespace. Give just the name: ${wanted.name}`);
  }
  const isWhole = !namespaced || !!wanted.namespace;
  const cr = isWhole ? await client.get(resource, wanted) : undefined;
  if (cr) return cr;
  const namesakes = await client.list(resource, { fieldSelector: selectorOfName(wanted.name) }).catch(ignoring(403));
  const keys = namesakes?.items.map(({ metadata }) => keyOf(metadata)) ?? [];
  const problem = isWhole
    ? `There is no ${kind} ${keyOf(wanted)}`
    : `The kind ${kind} is namespaced, so give NAMESPACE/${wanted.name}`;
  const hint = keys.length > 0
    ? `. Did you mean ${keys.length > 1 ? "one of " : ""}${someOf(keys, MOST_NAMED)}?`
    : namesakes && !isWhole
    ? ". No namespace has one of that name"
    : "";
  throw new UserError(problem + hint);
}

/**
 * Shows `look` each version of an object, and undefined once it has gone, until that returns something. Gives undefined
 * at the timeout. `since` is the version after which to begin, and otherwise it begins with the present one.
 */
export function follow<T>(
  { client, clock, timeoutMs, signal: outer }: Target,
  { resource, object: { metadata }, since }: { resource: ApiResource; object: KubeObject; since?: string },
  look: (object: KubeObject | undefined) => T | undefined,
): Promise<T | undefined> {
  const selection = { namespace: metadata.namespace, fieldSelector: selectorOfName(metadata.name) };
  return withDeadline(clock, { ms: timeoutMs, problem: "Timed out", outer }, async (deadline) => {
    const over = new AbortController();
    const signal = AbortSignal.any([deadline, over.signal]);
    let found: T | undefined;
    function see(object: KubeObject | undefined): void {
      found ??= look(object?.metadata.uid === metadata.uid ? object : undefined);
      if (found !== undefined) over.abort();
    }
    try {
      const page = since ? undefined : await client.list(resource, { ...selection, signal });
      let resourceVersion = since ?? page!.resourceVersion;
      if (page) see(page.items[0]);
      while (!signal.aborted) {
        const options = { ...selection, resourceVersion, timeoutSeconds: WATCH_SECONDS, signal };
        await client.watch(resource, options, ({ type, object }) => {
          resourceVersion = object.metadata.resourceVersion!;
          if (type !== "BOOKMARK") see(type === "DELETED" ? undefined : object);
        });
      }
    } catch (error) {
      if (!signal.aborted) throw error;
    }
    if (found === undefined && outer.aborted) throw new UserError("Interrupted");
    return found;
  });
}
