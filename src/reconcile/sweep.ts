// Removes what a CR left when it went without our cleanup, and that Kubernetes won't collect.
import { apiVersionOf, type KubeObject, nameOfKey } from "../kube/objects.ts";
import { selectorOfName } from "../kube/paths.ts";
import { JOB, ONCE_LABEL, PLACE_LABEL, RETAIN_ANNOTATION } from "../metadata/marks.ts";
import { isDetached, recordIn, RECORDS } from "../metadata/record.ts";
import { anchorOf, hasReference } from "../metadata/references.ts";
import type { Context } from "./context.ts";
import { areOrphans } from "./orphaning.ts";
import { cachedOwned, type Owned } from "./owned.ts";
import { couldRefer, isOrphan } from "./ownership.ts";
import { Pass } from "./pass.ts";
import { fetchRecordObject, findRecordObject } from "./record.ts";
import { carryOut, type Fates, spareMounts } from "./removal.ts";
import { fateOf, isLeftOver } from "./safety.ts";

/** For a key that isn't in the cache. Returns whether the CR was found to exist, which `didExist` says of last time. */
export async function sweep(context: Context, key: string, didExist: boolean, signal: AbortSignal): Promise<boolean> {
  const { resource } = context.kind();
  const absent = { apiVersion: apiVersionOf(resource), kind: resource.kind, metadata: { ...nameOfKey(key) } };
  // An Event needs an object to be about.
  const pass = new Pass({ ...context, events: { record() {} } }, absent, {}, signal);
  const owned = cachedOwned(pass).filter(({ live }) => !live.metadata.deletionTimestamp);
  const isAnchored = ({ live }: Owned) => !!anchorOf(absent.metadata.namespace, live);
  const strays = owned.filter((child) =>
    !isLeftOver(child.live) && (!couldRefer(pass, child.live) || isAnchored(child) || isCleanupJob(child))
  );
  const cached = context.cache.watchesRecords ? await findRecordObject(pass) : undefined;
  if (strays.length === 0 && !recordIn(cached).deletion) return false;
  // Kubernetes takes the reference off an anchored child once its CR has gone.
  const isNews = !didExist || strays.some((child) => isAnchored(child) && !hasReference(absent, child.live));
  if (!isNews || await exists(pass)) return true;

  const record = await fetchRecordObject(pass);
  const { deletion } = recordIn(record);
  if (strays.length > 0 && (deletion === "orphan" || !await wereOrphaned(pass, owned, record))) {
    const fates: Fates = new Map(strays.map((child) => {
      const wasMadeOnce = !!child.live.metadata.labels?.[ONCE_LABEL];
      const outlivesOwner = isRetained(child) || deletion === "orphan";
      return [child, fateOf({ ...child, cause: "undeclared", outlivesOwner, wasMadeOnce })];
    }));
    await spareMounts(pass, fates, owned);
    await carryOut(pass, fates, "Swept");
  }
  if (record && deletion) {
    const { uid, resourceVersion } = record.metadata;
    await context.client.delete(RECORDS, record.metadata, { uid, resourceVersion, signal });
    context.cache.records()?.forget(record);
  }
  return false;
}

function isRetained({ live }: Owned): boolean {
  return !!live.metadata.annotations?.[RETAIN_ANNOTATION];
}

/** Beside its CR, only an `onDelete` Job is given no reference without being retained. */
function isCleanupJob(child: Owned): boolean {
  return child.groupKind === JOB && !!child.live.metadata.labels?.[PLACE_LABEL] && !isRetained(child);
}

/** A restore that is ahead of its CR looks the same. */
async function wereOrphaned(pass: Pass, owned: readonly Owned[], record: KubeObject | undefined): Promise<boolean> {
  if (record && isDetached(record)) return true;
  const others = owned.filter((child) => !isRetained(child) && !isCleanupJob(child));
  return others.some(({ live }) => isOrphan(pass, live)) || await areOrphans(pass, others);
}

/** A list, because a 404 for one object could also mean that its version is no longer served. */
async function exists({ context: { client }, cr: { metadata }, kind, signal }: Pass): Promise<boolean> {
  const selection = { namespace: metadata.namespace, fieldSelector: selectorOfName(metadata.name), signal };
  return (await client.list(kind.resource, selection)).items.length > 0;
}
