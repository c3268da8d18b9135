// Removes what a CR left when it went without our cleanup, and that Kubernetes won't collect.
import { apiVersionOf, nameOfKey } from "../kube/objects.ts";
import { ONCE_LABEL, RETAIN_ANNOTATION } from "../plan/marks.ts";
import { cachedOwned } from "./owned.ts";
import { couldRefer, isOrphan } from "./ownership.ts";
import { type Context, Pass } from "./pass.ts";
import { contentOf, findRecordObject, isDetached, needsRecords, RECORDS } from "./record.ts";
import { carryOut, type Fates, spareMounts } from "./removal.ts";
import { fateOf, isLeftOver } from "./safety.ts";
import { anchorOf } from "./stamps.ts";
import { hasReference } from "./ties.ts";
import { selectorOfName } from "./watch-pool.ts";

/** For a key that isn't in the cache. Returns whether the CR was found to exist, which `didExist` says of last time. */
export async function sweep(context: Context, key: string, didExist: boolean, signal: AbortSignal): Promise<boolean> {
  const { resource } = context.kind();
  const absent = { apiVersion: apiVersionOf(resource), kind: resource.kind, metadata: { ...nameOfKey(key) } };
  // An Event needs an object to be about.
  const pass = new Pass({ ...context, events: { record() {} } }, absent, {}, signal);
  const owned = cachedOwned(pass).filter(({ live }) => !live.metadata.deletionTimestamp);
  const strays = owned.filter(({ live }) =>
    !isLeftOver(live) && (!couldRefer(pass, live) || anchorOf(pass.cr.metadata.namespace, live))
  );
  const mayHaveRecord = strays.length > 0 || context.observer.watchesRecords ||
    needsRecords(context.plan, !!context.hooks);
  const record = mayHaveRecord ? await findRecordObject(pass) : undefined;
  const isSpent = !!record && !!contentOf(record).deletion;
  // What has lost its reference was orphaned, or is being restored ahead of its CR. The rest stays with it.
  const isOrphaned = (!!record && (isDetached(record) || contentOf(record).deletion === "orphan")) ||
    owned.some(({ live }) => isOrphan(pass, live));
  const unwanted = isOrphaned ? [] : strays;
  if (unwanted.length === 0 && !isSpent) return false;
  // Kubernetes takes the reference off an anchored child once its CR has gone.
  const isNews = !didExist || unwanted.some(({ live }) => couldRefer(pass, live) && !hasReference(absent, live));
  if (!isNews || await exists(pass)) return true;

  const fates: Fates = new Map(unwanted.map((child) => {
    const { labels, annotations } = child.live.metadata;
    const facts = { outlivesOwner: !!annotations?.[RETAIN_ANNOTATION], wasMadeOnce: !!labels?.[ONCE_LABEL] };
    return [child, fateOf({ ...child, cause: "undeclared", ...facts })];
  }));
  await spareMounts(pass, fates, owned);
  await carryOut(pass, fates, "Swept");
  if (isSpent) {
    const { uid, resourceVersion } = record.metadata;
    await context.client.delete(RECORDS, record.metadata, { uid, resourceVersion, signal });
    context.observer.records()?.forget(record);
  }
  return false;
}

/** A list, because a 404 for one object could also mean that its version is no longer served. */
async function exists({ context: { client }, cr: { metadata }, kind, signal }: Pass): Promise<boolean> {
  const selection = { namespace: metadata.namespace, fieldSelector: selectorOfName(metadata.name), signal };
  return (await client.list(kind.resource, selection)).items.length > 0;
}
