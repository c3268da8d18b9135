import { shortHash } from "../common/hash.ts";
import {
  asList,
  asObject,
  canonicalJson,
  entriesOf,
  getKey,
  isObject,
  type Json,
  jsonEqual,
  type JsonObject,
} from "../common/json.ts";
import { isBuiltinGroup } from "../kube/builtin-kinds.ts";
import { typeAt } from "../kube/field-type.ts";
import type { KindInfo } from "../kube/openapi.ts";
import type { Scope } from "../plan/evaluate.ts";
import type { Holdup } from "../plan/progress.ts";
import { conditionOf } from "../plan/readiness.ts";
import { OWN_CONDITIONS } from "../plan/status-plan.ts";
import { renderStatus } from "../plan/status.ts";
import { applyEntryOf, isLeaf, valueAtStep } from "./field-set.ts";
import type { Pass } from "./pass.ts";
import { unlessRefused } from "./refusals.ts";

/** Without the subresource, each status write would raise the generation and so call for another. */
export function takesStatus({ resource, type }: KindInfo): boolean {
  return resource.hasStatus && !isBuiltinGroup(resource.group) && typeAt(type, ["status"]) !== undefined;
}

export interface Findings {
  readonly scope?: Scope;
  readonly holdup?: Holdup;
  readonly hookStatus?: JsonObject;
}

/** Tells the CR's owner how it stands: in its status if that changed, and by an Event if something is wrong. */
export async function reportStatus(pass: Pass, findings: Findings): Promise<void> {
  const { cr, kind, context: { plan, clock } } = pass;
  const before = conditionOf(cr, "Ready");
  // A pass that didn't get as far as the hook must not drop what the hook wrote before.
  const base = findings.hookStatus ?? (findings.scope ? {} : ownedFields(pass));
  const input = { plan: plan.status, cr, type: kind.type, now: clock.date() };
  let { status, holdup } = renderStatus({ ...input, ...findings, base });
  if (takesStatus(kind)) {
    const request = shortHash(canonicalJson({ ...status, conditions: withoutTimes(status) }));
    const refusal = await unlessRefused(
      pass,
      { key: "status", request, action: "write the status" },
      () => write(pass, status),
    );
    if (refusal) {
      ({ status, holdup } = renderStatus({ ...input, holdup: refusal, base: ownedFields(pass) }));
      await write(pass, status);
    }
  }
  if (!holdup?.stalled && !holdup?.reason.endsWith("Failed")) return;
  const isInStatus = takesStatus(kind) && typeAt(kind.type, ["status", "conditions", "0", "message"]) !== undefined;
  if (!isInStatus) pass.warn(holdup.reason, holdup.message, { once: true });
  else if (before?.message !== conditionOf(pass.cr, "Ready")?.message) pass.warn(holdup.reason, holdup.message);
}

function withoutTimes(status: JsonObject): Json[] {
  return asList(status.conditions).map((condition) => ({ ...asObject(condition), lastTransitionTime: undefined }));
}

function ownership(pass: Pass): JsonObject {
  return asObject(applyEntryOf(pass.cr, pass.marks.statusManager)?.fieldsV1?.["f:status"]);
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

async function write(pass: Pass, ours: JsonObject): Promise<void> {
  const { cr, kind, memory } = pass;
  const { conditions, ...fields } = ours;
  const live = asList(getKey(cr.status, "conditions"));
  const types = new Set<Json | undefined>([
    ...OWN_CONDITIONS,
    ...asList(conditions).map((item) => getKey(item, "type")),
  ]);
  const isOwn = (condition: Json) => types.has(getKey(condition, "type"));
  const conditionsHold = conditions === undefined || sameItems(live.filter(isOwn), asList(conditions));
  if (conditionsHold && contains(cr.status, fields) && contains(fields, ownedFields(pass))) return;

  // Applying an atomic list replaces it, so other writers' conditions go along, guarded by the resourceVersion.
  const listType = typeAt(kind.type, ["status", "conditions"]);
  const mergesByType = listType?.type === "list" && listType.keys !== undefined;
  const status = mergesByType || conditions === undefined
    ? ours
    : { ...fields, conditions: [...asList(conditions), ...live.filter((condition) => !isOwn(condition))] };
  const sent = (object: typeof cr) => shortHash(canonicalJson([status, object.status ?? null]));
  if (memory.statusSent && memory.statusSent === sent(cr)) return;
  const { name, namespace, resourceVersion } = cr.metadata;
  const object = { apiVersion: cr.apiVersion, kind: cr.kind, metadata: { name, namespace, resourceVersion }, status };
  const options = { fieldManager: pass.marks.statusManager, force: true, subresource: "status", signal: pass.signal };
  pass.accept(await pass.context.client.apply(kind.resource, object, options));
  const tookEffect = pass.cr.metadata.resourceVersion !== resourceVersion;
  if (!tookEffect || memory.statusSent) memory.statusSent = tookEffect ? undefined : sent(pass.cr);
}

function sameItems(a: readonly Json[], b: readonly Json[]): boolean {
  return a.length === b.length && a.every((item) => b.some((other) => jsonEqual(item, other)));
}

/** Whether `whole` has everything in `part`. Other writers' fields and the schema's defaults may be there too. */
function contains(whole: Json | undefined, part: Json): boolean {
  if (Array.isArray(part)) {
    return Array.isArray(whole) && whole.length === part.length &&
      part.every((item, index) => contains(whole[index], item));
  }
  if (!isObject(part)) return whole === part;
  return entriesOf(part).every(([key, value]) => contains(getKey(whole, key), value));
}
