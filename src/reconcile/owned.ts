// Finds everything that a CR owns, declared or not, and removes it.
import { trimOwnership } from "../cache/trim.ts";
import { listPages } from "../kube/client.ts";
import { ApiError, hasCode } from "../kube/errors.ts";
import { type ApiResource, keyOf, type KubeObject } from "../kube/objects.ts";
import { groupKindOf, OWNER_KEY, RUNTIME_LABEL } from "../metadata/marks.ts";
import { childKey } from "../render/candidates.ts";
import { isInPlace, isOurs } from "./ownership.ts";
import type { Pass } from "./pass.ts";
import { untie } from "./ties.ts";

/** One CR with 1,000 children mustn't take all that the API server can give. */
const MOST_REMOVALS_AT_ONCE = 16;
export const UNWATCHED_RECHECK_MS = 2_000;

export interface Owned {
  readonly resource: ApiResource;
  readonly groupKind: string;
  readonly key: string;
  readonly live: KubeObject;
  readonly words: string;
  /** False for a kind that the Katalog has dropped. Nothing then says when the object changes. */
  readonly isWatched: boolean;
}

interface Holdings {
  readonly owned: Owned[];
  /** Kinds that couldn't be listed, and so must stay on record. */
  readonly unknown: string[];
}

/** The keys of children that count wherever they lie and whatever marks they have lost. */
type Declared = Pick<ReadonlySet<string>, "has">;

export async function findOwned(pass: Pass, declared: Declared = new Set()): Promise<Holdings> {
  const { cache } = pass.context;
  const watched = await pass.withCaches(() => {
    for (const query of cache.declaredKinds) {
      const kind = pass.findKind(query);
      if (kind) cache.children(kind.resource);
    }
    // A kind that another CR chose and that we may not list is no concern of this one.
    return cache.childWatches.filter(({ usable }) => usable);
  });
  const owned = cachedOwned(pass, declared);

  const unknown: string[] = [];
  for (const groupKind of pass.state.kinds) {
    if (watched.some(({ resource }) => groupKindOf(resource) === groupKind)) continue;
    pass.looksFurther = true;
    const listed = await listUnwatched(pass, groupKind);
    if (listed === "forbidden") unknown.push(groupKind);
    else if (listed) owned.push(...oursAmong(pass, listed.resource, listed.objects, declared, false));
  }
  return { owned, unknown };
}

/** What the watches show. Two versions of one kind show the same objects. */
export function cachedOwned(pass: Pass, declared: Declared = new Set()): Owned[] {
  const found = pass.context.cache.childWatches.filter(({ usable }) => usable)
    .flatMap(({ resource, informer }) =>
      oursAmong(pass, resource, informer.store.indexed(pass.owner.hash), declared, true)
    );
  return [...new Map(found.map((child) => [child.key, child])).values()];
}

function oursAmong(
  pass: Pass,
  resource: ApiResource,
  objects: readonly KubeObject[],
  declared: Declared,
  isWatched: boolean,
): Owned[] {
  const groupKind = groupKindOf(resource);
  return objects.flatMap((live) => {
    const key = childKey(groupKind, live.metadata);
    const isDeclared = declared.has(key);
    if (!isOurs(live, pass.owner, pass.marks, isDeclared) || !(isDeclared || isInPlace(pass, live))) return [];
    return [{
      resource,
      groupKind,
      key,
      live: pass.seen(live),
      isWatched,
      words: `${resource.kind} ${keyOf(live.metadata)}`,
    }];
  });
}

/** The kind comes from an annotation that anyone may edit, so it is listed once and never watched. */
async function listUnwatched(
  pass: Pass,
  groupKind: string,
): Promise<{ resource: ApiResource; objects: KubeObject[] } | "forbidden" | undefined> {
  const { context: { client, kinds }, memory, signal } = pass;
  if (memory.forbiddenKinds?.has(groupKind)) return "forbidden";
  const [group, kind] = groupKind.split("/");
  const resource = (await kinds.find({ group, kind }, signal))?.resource;
  if (!resource) return undefined;
  const labelSelector = `${OWNER_KEY}=${pass.owner.hash},${RUNTIME_LABEL}=${pass.marks.instance}`;
  const objects: KubeObject[] = [];
  try {
    for (const namespace of resource.namespaced && pass.namespaces ? pass.namespaces : [undefined]) {
      for await (const page of listPages(client, resource, { namespace, labelSelector, signal })) {
        objects.push(...page.items);
      }
    }
  } catch (error) {
    if (hasCode(error, 404, 405)) return undefined;
    if (!hasCode(error, 403)) throw error;
    (memory.forbiddenKinds ??= new Set()).add(groupKind);
    pass.warn("PruneFailed", `Cannot look for ${resource.plural} that are no longer declared: ${error.message}`, {
      once: true,
    });
    return "forbidden";
  }
  return { resource, objects };
}

/** Returns whether it is gone. The uid spares a replacement, and the version an object that has just been let go. */
export async function deleteOwned(pass: Pass, child: Owned, reason: string): Promise<boolean> {
  const { resource, live, words, isWatched } = child;
  const { client, cache } = pass.context;
  const { uid, resourceVersion, deletionTimestamp } = live.metadata;
  if (!isWatched) pass.requeueWithin(UNWATCHED_RECHECK_MS);
  if (deletionTimestamp) return false;
  const options = { uid, resourceVersion, signal: pass.signal };
  const terminating = await asOurRemoval(pass, child, () => client.delete(resource, live.metadata, options));
  if (terminating) cache.remember(resource, terminating);
  else cache.forget(resource, live);
  pass.report(reason, `${reason} ${words}`);
  return !terminating;
}

/** Like `deleteOwned`, it returns whether the CR is rid of the child, which it always is. */
export async function letGo(pass: Pass, child: Owned): Promise<true> {
  const { resource, live, words } = child;
  try {
    pass.context.cache.remember(resource, await asOurRemoval(pass, child, () => untie(pass, resource, live)));
    pass.report("Retained", `Let go of ${words}, which stays`);
  } catch (error) {
    if (!hasCode(error, 404)) throw error;
    pass.context.cache.forget(resource, live);
  }
  return true;
}

/** Notes the removal first, because the watch may tell of it before the answer does. */
async function asOurRemoval<T>({ memory }: Pass, { live, isWatched }: Owned, remove: () => Promise<T>): Promise<T> {
  if (isWatched) (memory.removed ??= new Set()).add(live.metadata.uid);
  try {
    return await remove();
  } catch (error) {
    if (error instanceof ApiError) memory.removed?.delete(live.metadata.uid);
    throw error;
  }
}

/** The children for which `act` gives true. All are tried, a few at a time, before the first failure is thrown. */
export async function selectBy(
  children: readonly Owned[],
  act: (child: Owned) => Promise<boolean>,
): Promise<Set<Owned>> {
  const selected = new Set<Owned>();
  const errors: unknown[] = [];
  const queue = children.values();
  await Promise.all(
    children.slice(0, MOST_REMOVALS_AT_ONCE).map(async () => {
      for (const child of queue) {
        await act(child).then((yes) => yes && selected.add(child), (error) => errors.push(error));
      }
    }),
  );
  if (errors.length > 0) throw errors[0];
  return selected;
}

export async function childrenForHook(pass: Pass): Promise<KubeObject[]> {
  // Until they are labelled, the children that it put in other namespaces can't be told from copies.
  const { owned } = await findOwned(pass, { has: () => !!pass.state.unmarked });
  return owned.sort((a, b) => a.key < b.key ? -1 : 1).map(({ live }) => trimOwnership(live));
}
