import { shortHash } from "../common/hash.ts";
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
} from "../common/json.ts";
import { LEFT_OVER, OWN_CONDITIONS } from "../compile/status.ts";
import type { Scope } from "../expression/evaluate.ts";
import { typeAt } from "../kube/field-type.ts";
import { applyEntryOf, conditionFieldsOf, isLeaf, keyFieldsOf, valueAtStep } from "../metadata/field-set.ts";
import { conditionOf } from "../metadata/readiness.ts";
import type { Blocker } from "../render/progress.ts";
import { renderStatus, takesStatus } from "../render/status.ts";
import { isFailure } from "./failure-messages.ts";
import { foreignConditions } from "./foreign-conditions.ts";
import type { Pass } from "./pass.ts";
import { unlessRefused } from "./refusals.ts";
import { remakeCommand, requestsOf } from "./remake.ts";

interface Findings {
  readonly scope?: Scope;
  readonly blocker?: Blocker;
  readonly hookStatus?: JsonObject;
  /** Absent where the pass didn't get as far. */
  readonly pruned?: { readonly leftOver?: string };
}

/** Tells the CR's owner how it stands: in its status if that changed, and by an Event if something is wrong. */
export async function reportStatus(pass: Pass, findings: Findings): Promise<void> {
  const { cr, kind, context: { revision, clock, failureMessages } } = pass;
  // Throws if the pass has given way, which a catch block may have taken for a failure.
  pass.meter?.(0);
  // An earlier message may be told in its place, by a pass that no longer knows that one's secrets.
  const found = findings.blocker && pass.masked(findings.blocker);
  const told = failureMessages?.limit(pass, "pass", found) ?? found;
  const before = conditionOf(cr, "Ready");
  // What the hook wrote stays through a pass that didn't get as far, and through a result without `status`.
  const base = findings.hookStatus ?? (findings.scope && !pass.state.hookStatus ? {} : ownedFields(pass));
  const leftOver = findings.pruned ? findings.pruned.leftOver : conditionOf(cr, LEFT_OVER)?.message?.toString();
  const input = { plan: revision.status, cr, type: kind.type, now: clock.date(), leftOver, mask: pass.mask.text };
  const rendered = renderStatus({ ...input, ...findings, blocker: told, base });
  let { blocker } = rendered;
  let isInStatus = takesStatus(kind) && typeAt(kind.type, ["status", "conditions", "0", "message"]) !== undefined;
  const rival = isInStatus && theirConditions(pass).get("Ready");
  if (rival) {
    isInStatus = false;
    const note = `Its Ready condition is written by ${rival}, so Orkestra writes none. ` +
      `If that operator has been retired, run: ${remakeCommand(pass, "Ready")}`;
    pass.note("ReadyLeftAlone", note);
  }
  const answer = takesStatus(kind) ? await attempt(pass, "whole", rendered.status) : undefined;
  const refusal = failureMessages?.limit(pass, "status", answer) ?? answer;
  if (refusal) {
    blocker = blocker?.stalled ? blocker : refusal;
    // If a new value is at fault, the last ones are accepted. Otherwise the schema objects to our conditions.
    const frozen = renderStatus({ ...input, blocker, base: ownedFields(pass) }).status;
    if (await attempt(pass, "frozen", frozen)) {
      isInStatus = false;
      await writeFewerConditions(pass, rendered.status);
    }
  }
  pass.showUnwritten(isInStatus ? undefined : blocker ?? null);
  if (!isFailure(blocker)) return;
  if (!isInStatus) pass.warn(blocker.reason, blocker.message, { once: true });
  else if (before?.message !== conditionOf(pass.cr, "Ready")?.message) pass.warn(blocker.reason, blocker.message);
}

async function writeFewerConditions(pass: Pass, status: JsonObject): Promise<void> {
  if (status.conditions === undefined) return;
  const ready = asList(status.conditions).filter((condition) => getKey(condition, "type") === "Ready");
  if (await attempt(pass, "ready", { ...status, conditions: ready })) {
    await attempt(pass, "fields", { ...status, conditions: [] });
  }
}

/** Returns the server's refusal, if there is one. Each `form` of the status has its refusal remembered apart. */
function attempt(pass: Pass, form: string, status: JsonObject): Promise<Blocker | undefined> {
  const request = shortHash(canonicalJson({ ...status, conditions: withoutTimes(status) }));
  return unlessRefused(pass, { key: `status ${form}`, request, action: "write the status" }, () => write(pass, status));
}

function withoutTimes(status: JsonObject): Json[] {
  return asList(status.conditions).map((condition) => ({ ...asObject(condition), lastTransitionTime: undefined }));
}

function ownership(pass: Pass): JsonObject {
  return asObject(applyEntryOf(pass.cr, pass.marks.statusManager)?.fieldsV1?.["f:status"]);
}

/** The conditions that we wrote last. Only a list that merges by type records them. */
function ownedConditionTypes(pass: Pass): (Json | undefined)[] {
  const steps = Object.keys(asObject(ownership(pass)["f:conditions"]));
  return steps.filter((step) => step.startsWith("k:")).map((step) => keyFieldsOf(step).type);
}

/** The values of the fields that we wrote last, conditions aside. */
function ownedFields(pass: Pass): JsonObject {
  function extract(fields: JsonObject, live: Json | undefined): Json | undefined {
    if (isLeaf(fields) || !isObject(live)) return live;
    const steps = entriesOf(fields).filter(([step]) => step.startsWith("f:"));
    return Object.fromEntries(
      steps.map(([step, below]) => [step.slice(2), extract(asObject(below), valueAtStep(live, step))]),
    );
  }
  const fields = ownership(pass);
  return isLeaf(fields) ? {} : { ...asObject(extract(fields, pass.cr.status)), conditions: undefined };
}

function mergesByType({ kind }: Pass): boolean {
  const listType = typeAt(kind.type, ["status", "conditions"]);
  return listType?.type === "list" && listType.keys !== undefined;
}

function theirConditions(pass: Pass): Map<Json | undefined, string> {
  return requestsOf(pass).includes("Ready") ? new Map() : foreignConditions(pass.cr, pass.marks, mergesByType(pass));
}

async function write(pass: Pass, rendered: JsonObject): Promise<void> {
  const { cr, kind, memory } = pass;
  const theirs = theirConditions(pass);
  // Whoever writes Ready also says which generation it has seen, and whether it is stalled.
  const isYielding = theirs.has("Ready");
  const isOurs = (type: Json | undefined) =>
    !theirs.has(type) && !(isYielding && OWN_CONDITIONS.includes(String(type)));
  const { conditions: all, ...fields } = isYielding ? withPath(rendered, ["observedGeneration"], undefined) : rendered;
  const conditions = asList(all).filter((condition) => isOurs(getKey(condition, "type")));
  const live = asList(getKey(cr.status, "conditions"));
  const owned = ownedConditionTypes(pass);
  const types = new Set<Json | undefined>([
    ...OWN_CONDITIONS,
    ...owned,
    ...conditions.map((item) => getKey(item, "type")),
  ]);
  const isOwn = (condition: Json) => types.has(getKey(condition, "type")) && !theirs.has(getKey(condition, "type"));
  const conditionsHold = all === undefined || holdsJust(live.filter(isOwn), conditions);
  if (conditionsHold && contains(cr.status ?? {}, fields) && contains(fields, ownedFields(pass))) return;

  // Apply removes what we own and don't send, and replaces an atomic list whole. So others' conditions go along where
  // that would cost them, guarded by the resourceVersion.
  const takesList = conditions.length > 0 || !conditionsHold ||
    !!conditionFieldsOf(applyEntryOf(cr, pass.marks.statusManager));
  const carried = live.filter((condition) =>
    !isOwn(condition) && (mergesByType(pass) ? owned.includes(getKey(condition, "type")) : takesList)
  );
  const list = [...conditions, ...carried];
  const status = all === undefined || list.length === 0 ? fields : { ...fields, conditions: list };
  const sent = (object: typeof cr) => shortHash(canonicalJson([status, object.status ?? null]));
  if (memory.statusSent && memory.statusSent === sent(cr)) return;
  const { name, namespace, resourceVersion } = cr.metadata;
  const object = { apiVersion: cr.apiVersion, kind: cr.kind, metadata: { name, namespace, resourceVersion }, status };
  const options = { ...pass.writing, fieldManager: pass.marks.statusManager, force: true, subresource: "status" };
  pass.accept(await pass.context.client.apply(kind.resource, object, options));
  // The server stores it otherwise than it was sent, so comparing alone would have it sent on every pass.
  if (pass.cr.metadata.resourceVersion === resourceVersion) memory.statusSent = sent(pass.cr);
  else delete memory.statusSent;
}

function holdsJust(live: readonly Json[], wanted: readonly Json[]): boolean {
  return live.length === wanted.length && wanted.every((item) => live.some((other) => contains(other, item)));
}
