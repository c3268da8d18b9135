// Works out the part of a CR's status that the runtime writes.
import { formatTime } from "../common/calendar.ts";
import {
  asObject,
  entriesOf,
  getPath,
  isObject,
  type Json,
  type JsonObject,
  setKey,
  withPath,
} from "../common/json.ts";
import { mergeOver } from "../common/merge.ts";
import { type DeclaredStatus, LEFT_OVER, OPERATION_FAILED, type StatusCondition } from "../compile/status.ts";
import { AwaitsHook, RenderError } from "../expression/errors.ts";
import { evaluate, evaluateText, leniently, type Scope, unmetConditions } from "../expression/evaluate.ts";
import { isBuiltinGroup } from "../kube/builtin-kinds.ts";
import { ANY, type FieldType, typeAt, typeOfKey } from "../kube/field-type.ts";
import type { KubeObject } from "../kube/objects.ts";
import type { KindInfo } from "../kube/openapi.ts";
import { conditionOf } from "../metadata/conditions.ts";
import { declaresPaused, hasOtherPaused, MISSPELT_REASON, misspeltPause, PAUSED, PAUSED_REASON } from "./paused.ts";
import type { Blocker } from "./progress.ts";

export interface StatusInput {
  readonly declared: DeclaredStatus;
  readonly cr: KubeObject;
  /** The type of the whole CR. */
  readonly type: FieldType;
  /** Absent if rendering failed. Declared fields and conditions then keep their values. */
  readonly scope?: Scope;
  readonly blocker?: Blocker;
  /** Says what is left over, if anything is. */
  readonly leftOver?: string;
  readonly operations?: OperationsInStatus;
  /** Fields from a hook, under the declared ones. */
  readonly base?: JsonObject;
  readonly now: Date;
  /** Takes secrets out of a message. */
  readonly mask?: (message: string) => string;
}

export interface OperationsInStatus {
  /** The fields that come from the CR's record, whatever is there now, and their values. */
  readonly paths: readonly (readonly string[])[];
  readonly fields: JsonObject;
  /** Says which operations have failed, if any has. */
  readonly failure?: string;
}

interface RenderedStatus {
  /** Only what the runtime owns, and only what the schema can hold. */
  readonly status: JsonObject;
  /** The blocker that was given, or a mistake in the status itself. */
  readonly blocker?: Blocker;
  /** The same status with another blocker. */
  blockedBy(blocker: Blocker | undefined): JsonObject;
}

type Condition = { type: string; status: string; reason: string; message: string };

export const READY = { type: "Ready", status: "True", reason: "Reconciled", message: "All children are ready" };
const LONGEST_MESSAGE = 4096;

/** Without the subresource, each status write would raise the generation and so call for another. */
export function takesStatus({ resource, type }: KindInfo): boolean {
  return resource.hasStatus && !isBuiltinGroup(resource.group) && typeAt(type, ["status"]) !== undefined;
}

export function renderStatus(input: StatusInput): RenderedStatus {
  const { declared: { fields, conditions: declaredConditions }, cr, now, mask = String } = input;
  const stamped = (condition: Condition) => stamp({ ...condition, message: mask(condition.message) }, cr, now);
  const type = typeAt(input.type, ["status"]);
  const scope = input.scope && leniently(input.scope);
  let { blocker } = input;
  function attempt<T>(compute: (scope: Scope) => T): T | undefined {
    try {
      return scope && compute(scope);
    } catch (error) {
      if (error instanceof AwaitsHook) return undefined;
      if (!(error instanceof RenderError)) throw error;
      if (!blocker?.stalled) blocker = { reason: error.reason, message: error.message, stalled: true };
      return undefined;
    }
  }

  // Apply removes what it isn't sent again, so each field starts from its present value.
  let status = mergeOver(declaredFieldsOf(cr, input.declared), input.base ?? {});
  const { operations } = input;
  if (operations) status = mergeOver(operations.paths.reduce(without, status), operations.fields);
  for (const { path, value, guard } of fields) {
    status = attempt((scope) => {
      if (unmetConditions(guard, scope).length > 0) return status;
      const result = evaluate(value, (type && typeAt(type, path)) ?? ANY, scope);
      return result === undefined || result === null ? without(status, path) : withPath(status, path, result);
    }) ?? status;
  }
  const declared = [...Map.groupBy(declaredConditions, ({ type }) => type)].flatMap<JsonObject>(([type, variants]) =>
    // One that wasn't judged keeps its `observedGeneration`, which is how readers can tell.
    attempt((scope) => stamped(declaredCondition(variants, scope))) ?? conditionOf(cr, type) ?? []
  );
  const leftOver = input.leftOver && { type: LEFT_OVER, status: "True", reason: LEFT_OVER, message: input.leftOver };
  const misspelling = !declaresPaused(input.declared) && !hasOtherPaused(cr) && misspeltPause(cr);
  const notPaused = misspelling && { type: PAUSED, status: "False", reason: MISSPELT_REASON, message: misspelling };
  function blockedBy(blocker: Blocker | undefined): JsonObject {
    const own = [...ownConditions(blocker), ...leftOver ? [leftOver] : [], ...notPaused ? [notPaused] : []];
    const conditions = [...[...own, ...operations ? [failureCondition(operations)] : []].map(stamped), ...declared];
    return asObject(type && holdable({ ...status, observedGeneration: cr.metadata.generation, conditions }, type));
  }
  return { status: blockedBy(blocker), blocker, blockedBy };
}

/** As the schema can hold it. Undefined where it has no place for the reason, by which ours is known again. */
export function pausedCondition(cr: KubeObject, kind: KindInfo, message: string, now: Date): JsonObject | undefined {
  const type = takesStatus(kind) ? typeAt(kind.type, ["status", "conditions", "0"]) : undefined;
  const condition = stamp({ type: PAUSED, status: "True", reason: PAUSED_REASON, message }, cr, now);
  const held = asObject(type && holdable(condition, type));
  return held.type && held.reason ? held : undefined;
}

export function declaredFieldsOf(cr: KubeObject, { fields }: DeclaredStatus): JsonObject {
  return fields.reduce<JsonObject>((kept, { path }) => withPath(kept, path, getPath(cr.status, path)), {});
}

/** A map that is left empty goes too, since its schema may require the field. */
function without(status: JsonObject, path: readonly string[]): JsonObject {
  const rest = withPath(status, path, undefined);
  const above = path.slice(0, -1);
  const parent = getPath(rest, above);
  return above.length > 0 && isObject(parent) && entriesOf(parent).length === 0 ? without(rest, above) : rest;
}

function ownConditions(blocker: Blocker | undefined): Condition[] {
  if (!blocker) return [READY];
  const { reason, message, stalled } = blocker;
  return [
    { type: "Ready", status: "False", reason, message },
    { type: stalled ? "Stalled" : "Reconciling", status: "True", reason, message },
  ];
}

function failureCondition({ failure }: OperationsInStatus): Condition {
  const [status, reason] = failure ? ["True", "StepFailed"] : ["False", "NoFailure"];
  return { type: OPERATION_FAILED, status, reason, message: failure ?? "" };
}

/** True by the last variant that applies. The declared reason and message describe it being true. */
function declaredCondition(variants: readonly StatusCondition[], scope: Scope): Condition {
  const { type } = variants[0]!;
  const met = variants.findLast(({ guard }) => unmetConditions(guard, scope).length === 0);
  if (!met) return { type, status: "False", reason: "ConditionNotMet", message: "" };
  const reason = evaluateText(met.reason, scope) || "ConditionMet";
  return { type, status: "True", reason, message: evaluateText(met.message, scope) ?? "" };
}

function stamp(condition: Condition, cr: KubeObject, now: Date): JsonObject {
  const before = conditionOf(cr, condition.type);
  const since = before?.status === condition.status ? before.lastTransitionTime : undefined;
  return {
    ...condition,
    message: condition.message.slice(0, LONGEST_MESSAGE).toWellFormed(),
    observedGeneration: cr.metadata.generation,
    lastTransitionTime: since ?? formatTime(now.getTime()),
  };
}

/** `value` without what the server would refuse or prune. */
function holdable(value: Json, type: FieldType): Json | undefined {
  if (type.type === "any") return value;
  if (Array.isArray(value)) {
    return type.type === "list" ? value.map((item) => holdable(item, type.items) ?? null) : undefined;
  }
  if (!isObject(value)) return value;
  if (type.type !== "map" && type.type !== "object") return undefined;
  const kept: JsonObject = {};
  for (const [key, item] of entriesOf(value)) {
    const itemType = typeOfKey(type, key);
    const held = itemType && holdable(item, itemType);
    if (held !== undefined && held !== null) setKey(kept, key, held);
  }
  return kept;
}
