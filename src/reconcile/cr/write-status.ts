import { shortHash } from "../../common/hash.ts";
import {
  asList,
  asObject,
  canonicalJson,
  contains,
  entriesOf,
  getKey,
  isObject,
  type Json,
  type JsonObject,
  withPath,
} from "../../common/json.ts";
import { LEFT_OVER, OWN_CONDITIONS } from "../../compile/status.ts";
import type { Scope } from "../../expression/evaluate.ts";
import type { Path } from "../../expression/expression.ts";
import { typeAt } from "../../kube/field-type.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { conditionOf } from "../../metadata/conditions.ts";
import { applyEntryOf, conditionFieldsOf, isLeaf, keyFieldsOf, valueAtStep } from "../../metadata/field-set.ts";
import { type Blocker, soonest } from "../../render/progress.ts";
import { statusReadsOf } from "../../render/status-reads.ts";
import { renderStatus, takesStatus } from "../../render/status.ts";
import type { Circumstances } from "../circumstances.ts";
import { remakeCommand, requestsOf } from "../decide/remake-requests.ts";
import { isFailure } from "../memory/failure-messages.ts";
import { operationsInStatus, type OperationsSummary } from "../operations/summary.ts";
import type { Run } from "../run.ts";
import { foreignConditions } from "./foreign-conditions.ts";

export interface Findings {
  readonly scope?: Scope;
  readonly blocker?: Blocker;
  readonly hookStatus?: JsonObject;
  /** The paths of the status that the hook read. */
  readonly hookReads?: readonly Path[];
  /** Set where anything reads the status. */
  readonly circumstances?: Circumstances;
  readonly operations?: OperationsSummary;
  /** Absent where the reconcile didn't get as far as pruning. */
  readonly pruned?: { readonly leftOver?: string };
}

/**
 * Tells the CR's owner how it stands: in its status if that changed, and by an Event if something is wrong. Returns
 * when to look again: at once if it changed what the entry reads, or when a message or a refusal is due.
 */
export async function writeStatus(run: Run, findings: Findings): Promise<number | undefined> {
  const { writer, reporter, world, memory: { messages, steps }, context: { clock } } = run;
  const { cr, kind, revision, mask } = writer;
  // Throws if the reconcile has given way to others, in case a catch block took that for a failure.
  world.meter?.(0);
  // An earlier message may be told in its place, by a reconcile that no longer knows that one's secrets.
  const told = messages.limit(cr, "work", findings.blocker && reporter.masked(findings.blocker));
  // What the hook wrote stays through a reconcile that didn't get as far, and through a result without `status`.
  const base = findings.hookStatus ?? (findings.scope && !writer.state.hookStatus ? {} : ownedFields(run));
  const leftOver = findings.pruned ? findings.pruned.leftOver : conditionOf(cr, LEFT_OVER)?.message?.toString();
  const operations = run.records.isRead
    ? operationsInStatus(writer, run.records.ledger, findings.operations)
    : undefined;
  const input = {
    declared: revision.status,
    cr,
    type: kind.type,
    now: clock.date(),
    leftOver,
    operations,
    mask: mask.text,
  };
  const reads = takesStatus(kind) && !cr.metadata.deletionTimestamp ? statusReadsOf(revision, findings.hookReads) : [];
  const { scope, circumstances } = findings;
  const owned = reads.length > 0 ? ownedFields(run) : {};
  const rendered = steps.render({ ...input, scope, blocker: told, base, reads, owned, circumstances });
  let { blocker } = rendered;

  let isInStatus = takesStatus(kind) && typeAt(kind.type, ["status", "conditions", "0", "message"]) !== undefined;
  const rival = isInStatus && theirConditions(run).get("Ready");
  if (rival) {
    isInStatus = false;
    const note = `Its Ready condition is written by ${rival}, so Orkestra writes none. ` +
      `If that operator has been retired, run: ${remakeCommand(writer, "Ready")}`;
    reporter.note("ReadyLeftAlone", note);
  }
  const answer = takesStatus(kind) ? await attempt(run, "whole", rendered.status) : undefined;
  const refusal = messages.limit(writer.cr, "status", answer);
  if (refusal) {
    blocker = blocker?.stalled ? blocker : refusal;
    // If a new value is at fault, the last ones are accepted. Otherwise the schema objects to our conditions.
    const frozen = renderStatus({ ...input, blocker, base: ownedFields(run) }).status;
    if (await attempt(run, "frozen", frozen)) {
      isInStatus = false;
      await writeFewerConditions(run, rendered.status);
    }
  }

  reporter.blocker = blocker;
  reporter.showUnwritten(isInStatus ? undefined : blocker ?? null);
  const isNews = conditionOf(cr, "Ready")?.message !== conditionOf(writer.cr, "Ready")?.message;
  if (isFailure(blocker) && (!isInStatus || isNews)) {
    reporter.warn(blocker.reason, blocker.message, { once: !isInStatus });
  }
  return soonest(told?.recheckMs, refusal?.recheckMs, rendered.taken(writer.cr.status));
}

/** Returns the server's refusal, if there is one. Each `form` of the status has its refusal remembered apart. */
async function attempt(run: Run, form: string, status: JsonObject): Promise<Blocker | undefined> {
  const request = shortHash(canonicalJson({ ...status, conditions: withoutTimes(status) }));
  const about = { key: `status ${form}`, request, action: "write the status", mask: run.writer.mask };
  return (await run.memory.refusals.guard(about, () => write(run, status))).refusal;
}

async function writeFewerConditions(run: Run, status: JsonObject): Promise<void> {
  if (status.conditions === undefined) return;
  const ready = asList(status.conditions).filter((condition) => getKey(condition, "type") === "Ready");
  if (await attempt(run, "ready", { ...status, conditions: ready })) {
    await attempt(run, "fields", { ...status, conditions: [] });
  }
}

function withoutTimes(status: JsonObject): Json[] {
  return asList(status.conditions).map((condition) => ({ ...asObject(condition), lastTransitionTime: undefined }));
}

function ownership(run: Run): JsonObject {
  return asObject(applyEntryOf(run.writer.cr, run.writer.marks.statusManager)?.fieldsV1?.["f:status"]);
}

/** The conditions that we wrote last. Only a list that merges by type records them. */
export function ownedConditionTypes(run: Run): (Json | undefined)[] {
  const steps = Object.keys(asObject(ownership(run)["f:conditions"]));
  return steps.filter((step) => step.startsWith("k:")).map((step) => keyFieldsOf(step).type);
}

/** The values of the fields that we wrote last, conditions aside. */
export function ownedFields(run: Run): JsonObject {
  function extract(fields: JsonObject, live: Json | undefined): Json | undefined {
    if (isLeaf(fields) || !isObject(live)) return live;
    const steps = entriesOf(fields).filter(([step]) => step.startsWith("f:"));
    return Object.fromEntries(
      steps.map(([step, below]) => [step.slice(2), extract(asObject(below), valueAtStep(live, step))]),
    );
  }
  const fields = ownership(run);
  return isLeaf(fields) ? {} : { ...asObject(extract(fields, run.writer.cr.status)), conditions: undefined };
}

export function mergesByType({ writer: { kind } }: Run): boolean {
  const listType = typeAt(kind.type, ["status", "conditions"]);
  return listType?.type === "list" && listType.keys !== undefined;
}

export function theirConditions(run: Run): Map<Json | undefined, string> {
  return requestsOf(run.writer.cr).includes("Ready")
    ? new Map()
    : foreignConditions(run.writer.cr, run.writer.marks, mergesByType(run));
}

async function write(run: Run, rendered: JsonObject): Promise<void> {
  const { writer: { cr }, memory: { refusals } } = run;
  const theirs = theirConditions(run);
  // Whoever writes Ready also says which generation it has seen, and whether it is stalled.
  const isYielding = theirs.has("Ready");
  const isOurs = (type: Json | undefined) =>
    !theirs.has(type) && !(isYielding && OWN_CONDITIONS.includes(String(type)));
  const { conditions: all, ...fields } = isYielding ? withPath(rendered, ["observedGeneration"], undefined) : rendered;
  const conditions = asList(all).filter((condition) => isOurs(getKey(condition, "type")));
  const live = asList(getKey(cr.status, "conditions"));
  const owned = ownedConditionTypes(run);
  const types = new Set<Json | undefined>([
    ...OWN_CONDITIONS,
    ...owned,
    ...conditions.map((item) => getKey(item, "type")),
  ]);
  const isOwn = (condition: Json) => types.has(getKey(condition, "type")) && !theirs.has(getKey(condition, "type"));
  const conditionsHold = all === undefined || holdsJust(live.filter(isOwn), conditions);
  if (conditionsHold && contains(cr.status ?? {}, fields) && contains(fields, ownedFields(run))) return;

  // Apply removes what we own and don't send, and replaces an atomic list whole. So others' conditions go along where
  // that would cost them, guarded by the resourceVersion.
  const takesList = conditions.length > 0 || !conditionsHold ||
    !!conditionFieldsOf(applyEntryOf(cr, run.writer.marks.statusManager));
  const carried = live.filter((condition) =>
    !isOwn(condition) && (mergesByType(run) ? owned.includes(getKey(condition, "type")) : takesList)
  );
  const list = [...conditions, ...carried];
  const status = all === undefined || list.length === 0 ? fields : { ...fields, conditions: list };
  const sent = (object: typeof cr) => shortHash(canonicalJson([status, object.status ?? null]));
  if (refusals.alteredStatus && refusals.alteredStatus === sent(cr)) return;
  run.writer.accept(await applyStatus(run, status));
  // The server stores it otherwise than it was sent, so comparing alone would have it sent at every reconcile.
  const isUnchanged = run.writer.cr.metadata.resourceVersion === cr.metadata.resourceVersion;
  refusals.alteredStatus = isUnchanged ? sent(run.writer.cr) : undefined;
}

export function applyStatus({ writer, context: { client } }: Run, status: JsonObject): Promise<KubeObject> {
  const { cr: { apiVersion, kind, metadata: { name, namespace, resourceVersion } }, writing, marks } = writer;
  const object = { apiVersion, kind, metadata: { name, namespace, resourceVersion }, status };
  const options = { ...writing, fieldManager: marks.statusManager, force: true, subresource: "status" };
  return client.apply(writer.kind.resource, object, options);
}

function holdsJust(live: readonly Json[], wanted: readonly Json[]): boolean {
  return live.length === wanted.length && wanted.every((item) => live.some((other) => contains(other, item)));
}
