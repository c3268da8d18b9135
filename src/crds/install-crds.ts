import { backoffMs } from "../common/backoff.ts";
import { sleep } from "../common/clock.ts";
import { UserError } from "../common/errors.ts";
import {
  asList,
  asObject,
  entriesOf,
  getKey,
  getPath,
  isObject,
  type Json,
  jsonEqual,
  type JsonObject,
  withPath,
} from "../common/json.ts";
import type { Entry, Katalog } from "../katalog/katalog.ts";
import { nodeAt } from "../katalog/source.ts";
import type { ClusterServices } from "../kube/client.ts";
import { CRDS } from "../kube/discovery.ts";
import { hasCode } from "../kube/errors.ts";
import type { KubeObject } from "../kube/objects.ts";
import { retryOnConflict } from "../kube/retry.ts";
import { applyEntryOf } from "../metadata/field-set.ts";
import { marksOf } from "../metadata/marks.ts";
import {
  describeManager,
  handoverCommand,
  type Installer,
  managerOf,
  markedBy,
  ownershipOf,
  ownsField,
} from "./crd-ownership.ts";
import { conditionOf, type Crd, describeCrd, isEstablished } from "./crd.ts";
import { crdsOf, entriesOfKind } from "./crds.ts";
import { ALLOW_LOSS, checkStoredData, whyVersionIsNeeded } from "./stored-data/check.ts";
import type { CrdChange } from "./stored-data/risks.ts";

const ESTABLISH_TIMEOUT_MS = 30_000;
const NAMING_GRACE_MS = 1000;
const POLL_INTERVAL_MS = 50;
const RETRY = { initialMs: 50, maxMs: 400 };
const CONVERSION = ["spec", "conversion"];
const VERSIONS = ["spec", "versions"];

export interface InstallOptions extends ClusterServices {
  instance: string;
  signal?: AbortSignal;
  /** `--adopt-crds` */
  adopts?: boolean;
  /** True at start-up, when there is no earlier Katalog to fall back on and a refusal ends the process. */
  isStarting?: boolean;
  webhooks?: {
    /** A kind that the Katalog converts gets its settings in the same write as its versions. */
    conversionSettingsFor(kind: { group: string; kind: string }): JsonObject | undefined;
    converts(kind: { group: string; kind: string }): boolean;
  };
}

type Context = InstallOptions & Installer & { entries: readonly Entry[] };

/** A write that the server has accepted as a dry run. */
interface Change {
  crd: KubeObject;
  live?: KubeObject;
  force: boolean;
}

/** Makes the cluster serve the CRDs that a Katalog supplies. If any of them has to be refused, none is written. */
export async function installCrds(katalog: Katalog, options: InstallOptions): Promise<void> {
  const context = contextOf(katalog, options);
  const crds = crdsOf(katalog);
  const changes = await forEachCrd(crds, (crd) => planChange(crd, context));
  await forEachCrd(crds, (crd, index) => write(crd, changes[index], context));
  await forEachCrd(crds, ({ metadata }) => untilEstablished(metadata.name, context));
}

/** Rejects where `installCrds` would refuse, and writes nothing. */
export async function checkCrds(katalog: Katalog, options: InstallOptions): Promise<void> {
  await forEachCrd(crdsOf(katalog), (crd) => planChange(crd, contextOf(katalog, options)));
}

function contextOf({ name, entries }: Katalog, options: InstallOptions): Context {
  return { ...options, katalog: name, entries };
}

/** Runs `step` for every CRD at once, and reports all failures in one error. */
async function forEachCrd<T>(crds: KubeObject[], step: (crd: KubeObject, index: number) => Promise<T>): Promise<T[]> {
  const results: T[] = [];
  const failures: string[] = [];
  for (const [index, result] of (await Promise.allSettled(crds.map(step))).entries()) {
    if (result.status === "fulfilled") results.push(result.value);
    else if (!(result.reason instanceof UserError)) throw result.reason;
    else failures.push(`Cannot install the CRD "${crds[index]!.metadata.name}": ${result.reason.message}`);
  }
  if (failures.length > 0) throw new UserError(failures.join("\n"));
  return results;
}

/** Undefined if the cluster's CRD already does what the Katalog's would. */
async function planChange(crd: KubeObject, context: Context): Promise<Change | undefined> {
  const read = () => context.client.get(CRDS, { name: crd.metadata.name }, { signal: context.signal });
  let live = await read();
  // A write between the read and the dry runs, such as the webhooks' own, would look like a difference.
  async function hasChanged(): Promise<boolean> {
    const judged = live?.metadata.resourceVersion;
    live = await read();
    return live?.metadata.resourceVersion !== judged;
  }
  return await retryOnConflict(() => compareWithLive(crd, live, context), hasChanged);
}

async function compareWithLive(
  own: KubeObject,
  live: KubeObject | undefined,
  context: Context,
): Promise<Change | undefined> {
  const { name } = own.metadata;
  if (live?.metadata.deletionTimestamp) throw new UserError("It is being deleted, along with all of its objects");
  const crd = live ? await withNeededVersions(own, describeCrd(live), context) : own;
  const ownership = live ? ownershipOf(context, live) : "owner";
  const marked = ownership === "stranger" ? withPath(crd, ["metadata"], { name }) : markedBy(context, crd);
  // The webhook server maintains the conversion settings, so they are left out of the comparison.
  const desired = live && leavesConversion(crd, live, context)
    ? withPath(marked, CONVERSION, getPath(live, CONVERSION))
    : withConversion(marked, live, context);
  if (live && holds(live, desired)) return undefined;

  // Only the server knows how it would default and merge the manifest.
  const outcome = await apply(desired, { force: true, dryRun: true }, context);
  if (!live) return { crd, force: false };
  if (jsonEqual(outcome.spec, live.spec) && (ownership === "stranger" || sameMarks(outcome, live))) return undefined;
  await checkStoredData(changeOf(describeCrd(live), outcome, context), context);
  const handover = `To hand it over to this Katalog, run: ${handoverCommand(context, name)}`;
  if (ownership === "stranger") {
    const problem = `It is managed by ${describeManager(live)}, and differs from this Katalog's`;
    throw new UserError(`${problem}. Update it there ("ork generate crd" prints it). ${handover}`);
  }
  const edits = ownership === "owner" ? await editsByOthers(desired, live, context) : [];
  if (edits.length === 0) return { crd, live, force: true };
  throw new UserError(`Something else has changed it since it was installed (${edits.join("; ")}). ${handover}`);
}

function settingsFor(crd: KubeObject, { webhooks }: Context): JsonObject | undefined {
  return webhooks?.conversionSettingsFor(describeCrd(crd));
}

function hasWebhook(crd: KubeObject | undefined): boolean {
  return getPath(crd, [...CONVERSION, "strategy"]) === "Webhook";
}

/** Whether to ignore the manifest's conversion settings. A manifest without any must not switch a webhook off. */
function leavesConversion(crd: KubeObject, live: KubeObject, context: Context): boolean {
  return !!settingsFor(crd, context) || (hasWebhook(live) && !getPath(crd, CONVERSION));
}

/** Converting by "None", even for a moment, would prune the fields that only one version has. */
function withConversion(crd: KubeObject, live: KubeObject | undefined, context: Context): KubeObject {
  const settings = live && hasWebhook(live) && leavesConversion(crd, live, context)
    ? getPath(live, CONVERSION)
    : settingsFor(crd, context);
  return settings ? withPath(crd, CONVERSION, settings) : crd;
}

/** The fields that others have changed. Sharing a field with us, as after a handover, is no change. */
async function editsByOthers(desired: KubeObject, live: KubeObject, context: Context): Promise<string[]> {
  try {
    await apply(desired, { force: false, dryRun: true }, context);
    return [];
  } catch (error) {
    if (!hasCode(error, 409)) throw error;
    const ours = applyEntryOf(live, managerOf(context))?.fieldsV1;
    return error.causes.filter(({ field = "" }) => !ownsField(ours, field))
      .map(({ field, message }) => `${field}: ${message}`);
  }
}

/** Throws if `crd` drops a version that objects need. When starting with conversion, it adds the version back. */
async function withNeededVersions(crd: KubeObject, live: Crd, context: Context): Promise<KubeObject> {
  const own = asList(getPath(crd, VERSIONS)).map(asObject);
  const kept: JsonObject[] = [];
  for (const version of asList(getPath(live.object, VERSIONS)).map(asObject)) {
    if (own.some(({ name }) => name === version.name)) continue;
    const reason = await whyVersionIsNeeded(live, String(version.name), context);
    if (!reason) continue;
    // Refusing at start-up would leave no runtime to convert the kind, and make it unreadable.
    if (!context.isStarting || !context.webhooks?.converts(live)) {
      throw new UserError(`It would drop version "${version.name}", ${reason}`);
    }
    context.log.warn(`The CRD keeps version "${version.name}", ${reason}`, { name: live.name });
    kept.push(version);
  }
  const keepsStorage = kept.some(({ storage }) => storage);
  const demoted = own.map((version) => keepsStorage ? { ...version, storage: false } : version);
  return withPath(crd, VERSIONS, [...demoted, ...kept]);
}

function changeOf(live: Crd, outcome: KubeObject, context: Context): CrdChange {
  const next = describeCrd(outcome);
  const entries = entriesOfKind(context.entries, live);
  const isDeclared = entries.some(({ node }) => nodeAt(node, "conversion"));
  return {
    live,
    next,
    isLossless: isDeclared || (next.hasWebhook && !!context.webhooks?.converts(live)),
    // What a hook puts in the status may be the only record of it.
    statusManager: entries.some(({ hooks }) => hooks) ? undefined : marksOf(context.instance).statusManager,
  };
}

/** Whether `live` has all of `wanted`. Lists must be equal, since a CRD's are replaced whole. */
function holds(live: Json | undefined, wanted: Json): boolean {
  if (!isObject(wanted)) return jsonEqual(live, wanted);
  return isObject(live) && entriesOf(wanted).every(([key, value]) => holds(getKey(live, key), value));
}

function sameMarks({ metadata: a }: KubeObject, { metadata: b }: KubeObject): boolean {
  return jsonEqual(a.labels, b.labels) && jsonEqual(a.annotations, b.annotations);
}

function write(crd: KubeObject, planned: Change | undefined, context: Context): Promise<void> {
  const { client, log, clock, signal } = context;
  const { name } = crd.metadata;
  return retryOnConflict(async (isRetry, retries) => {
    if (isRetry) await sleep(clock, backoffMs(RETRY, retries - 1), signal);
    const change = isRetry ? await planChange(crd, context) : planned;
    if (!change) return log.debug("A CRD is up to date", { name });
    const marked = withConversion(markedBy(context, change.crd), change.live, context);
    // The version makes the write fail if the CRD is no longer the one that was compared.
    const desired = withPath(marked, ["metadata", "resourceVersion"], change.live?.metadata.resourceVersion);
    const written = await apply(desired, { force: change.force }, context);
    if (written.metadata.annotations?.[ALLOW_LOSS] !== undefined) {
      const patch = { metadata: { annotations: { [ALLOW_LOSS]: null } } };
      await client.patch(CRDS, { name }, patch, { fieldManager: managerOf(context), signal });
    }
    log.info(change.live ? "Updated a CRD" : "Installed a CRD", { name });
  });
}

function apply(crd: KubeObject, options: { force: boolean; dryRun?: boolean }, context: Context): Promise<KubeObject> {
  const { client, signal } = context;
  return client.apply(CRDS, crd, { ...options, fieldManager: managerOf(context), signal });
}

async function untilEstablished(name: string, { client, clock, signal }: Context): Promise<void> {
  const start = clock.now();
  while (clock.now() - start < ESTABLISH_TIMEOUT_MS) {
    const crd = await client.get(CRDS, { name }, { signal });
    if (isEstablished(crd)) return;
    const naming = conditionOf(crd, "NamesAccepted");
    // After a rename, the condition describes the old names until the server has checked the new ones.
    if (naming?.status === "False" && clock.now() - start > NAMING_GRACE_MS) {
      throw new UserError(`Its names clash with another CRD's: ${naming.message}`);
    }
    await sleep(clock, POLL_INTERVAL_MS, signal);
  }
  throw new UserError(`It was not established within ${ESTABLISH_TIMEOUT_MS / 1000} s`);
}
