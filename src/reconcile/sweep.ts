// Cleans up after a CR that the cache no longer has: it has gone without our cleanup, or has left the selection.
import { UserError } from "../common/errors.ts";
import { apiVersionOf, nameOfKey } from "../kube/objects.ts";
import { selectorOfName } from "../kube/paths.ts";
import { foreignFinalizers } from "../metadata/finalizers.ts";
import { recordIn, RECORDS } from "../metadata/record.ts";
import { isPaused } from "../metadata/requests.ts";
import { withClaim } from "../metadata/state.ts";
import type { Context } from "./context.ts";
import { hasStalePaused, withPaused } from "./cr/pause.ts";
import { cachedOwned } from "./decide/owned.ts";
import { hasOnlyAnchor } from "./decide/ownership.ts";
import { decideSweep, straysAmong } from "./decide/strays.ts";
import { execute } from "./execute/execute.ts";
import type { KatalogClaims } from "./katalog-claims.ts";
import { newMemory } from "./memory/memory.ts";
import { standingOf, takeOffPatches } from "./patches/patches.ts";
import { throwFirstError } from "./report.ts";
import { runRounds } from "./rounds.ts";
import { factsOf, startRun, withFacts } from "./run.ts";

/** Removes what Kubernetes won't collect. Returns whether the CR exists after all, which `didExist` says of last time. */
export async function sweep(context: Context, key: string, didExist: boolean, signal: AbortSignal): Promise<boolean> {
  const { resource } = context.kind();
  const absent = { apiVersion: apiVersionOf(resource), kind: resource.kind, metadata: { ...nameOfKey(key) } };
  // An Event needs an object to be about.
  const run = startRun({ ...context, events: { record() {} } }, absent, newMemory(context.clock), signal);
  const owned = cachedOwned(factsOf(run)).filter(({ live }) => !live.metadata.deletionTimestamp);
  const strays = straysAmong(run.writer, owned);
  const cached = context.cache.watchesRecords ? await run.records.cached() : undefined;
  if (strays.length === 0 && !recordIn(cached).deletion) return false;
  // Kubernetes takes the reference off an anchored child once its CR has gone.
  const isNews = !didExist || strays.some(({ live }) => hasOnlyAnchor(run.writer, live));
  if (!isNews || await exists(context, key, {}, signal)) return true;

  const record = await run.records.fetch();
  throwFirstError(await execute(run, await withFacts(run, (facts) => decideSweep(facts, owned, record))));
  if (record && recordIn(record).deletion) {
    const { uid, resourceVersion } = record.metadata;
    await context.client.delete(RECORDS, record.metadata, { uid, resourceVersion, signal });
    context.cache.records()?.forget(record);
  }
  return false;
}

/** A CR that left the selection keeps its children, but nothing would ever remove our finalizer, claim, grants or patches. */
export async function release(
  context: Context,
  key: string,
  claims: KatalogClaims,
  signal: AbortSignal,
): Promise<"paused" | undefined> {
  const { client, marks, revision: { entry }, log, clock } = context;
  const { resource } = context.kind();
  const cr = await client.get(resource, nameOfKey(key), { signal });
  if (!cr || !claims.isHeld(cr, entry.finalizers)) return;
  if (isPaused(cr)) return "paused";
  // The cache may not yet show that the CR has come back.
  if (await exists(context, key, entry, signal)) return;
  const run = startRun(context, cr, newMemory(clock), signal);
  throwFirstError((await runRounds(run, () => ({ is: "revoke" }))).results);
  if (run.records.isKept) await run.records.read();
  const { blocker } = standingOf(await takeOffPatches(run));
  if (blocker) throw new UserError(run.writer.mask.text(blocker.message));
  const { resourceVersion } = (hasStalePaused(cr) ? await withPaused(run, undefined) : cr).metadata;

  const finalizers = foreignFinalizers(cr, marks, entry.finalizers);
  const annotations = withClaim(cr, marks, undefined);
  const patch = { metadata: { resourceVersion, finalizers, annotations } };
  await client.patch(resource, cr.metadata, patch, { fieldManager: marks.manager, signal });
  log.info("It left the selection, so it keeps its children and loses the finalizer", { object: key });
}

/** A list, because a 404 for one object could also mean that its version is no longer served. */
async function exists(
  context: Context,
  key: string,
  { labelSelector, fieldSelector: fields }: { labelSelector?: string; fieldSelector?: string },
  signal: AbortSignal,
): Promise<boolean> {
  const { name, namespace } = nameOfKey(key);
  const fieldSelector = [selectorOfName(name), fields].filter(Boolean).join(",");
  const { items } = await context.client.list(context.kind().resource, {
    namespace,
    labelSelector,
    fieldSelector,
    signal,
  });
  return items.length > 0;
}
