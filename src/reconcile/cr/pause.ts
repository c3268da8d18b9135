// All that is done for a paused CR: it gets a `Paused` condition, and loses it when it is resumed.
import { shortHash } from "../../common/hash.ts";
import { canonicalJson, contains, type JsonObject } from "../../common/json.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { conditionOf, conditionsOf } from "../../metadata/conditions.ts";
import { hasOurFinalizer } from "../../metadata/finalizers.ts";
import {
  declaresPaused,
  hasOtherPaused,
  isOurPauseReason,
  MISSPELT_REASON,
  misspeltPause,
  PAUSED,
  PAUSED_REASON,
  pausedMessage,
} from "../../render/paused.ts";
import { pausedCondition } from "../../render/status.ts";
import type { Run } from "../run.ts";
import { applyStatus, mergesByType, ownedConditionTypes, ownedFields, theirConditions } from "./write-status.ts";

/** Where the status can't tell of the pause, an Event does. */
export async function holdPaused(run: Run): Promise<void> {
  const { writer, reporter, memory: { stored }, context: { clock, log } } = run;
  const { cr, kind, marks, revision } = writer;
  // It shows only for a moment, long before the CR is resumed.
  stored.isOrphaning ||= cr.metadata.finalizers?.includes("orphan");
  const message = pausedMessage(cr, kind.resource, hasOurFinalizer(cr, marks, revision.entry.finalizers));
  const condition = pausedCondition(cr, kind, message, clock.date());
  if (!condition || !mayWriteCondition(run)) return reporter.note(PAUSED, message);
  const live = conditionOf(cr, PAUSED);
  if (live && contains(live, condition)) return;

  const request = shortHash(canonicalJson([{ ...condition, lastTransitionTime: undefined }, cr.status ?? null]));
  const about = { key: "status paused", request, action: "write the status", mask: writer.mask };
  // A server that stores it otherwise than it was sent would have it sent at every resync.
  if (run.memory.refusals.alteredStatus === request) return;
  const answer = await run.memory.refusals.guard(about, () => withPaused(run, condition));
  if (answer.refusal) return reporter.note(PAUSED, message);
  if (answer.value.metadata.resourceVersion === cr.metadata.resourceVersion) {
    run.memory.refusals.alteredStatus = request;
  } else if (live?.reason !== PAUSED_REASON) log.info("Paused", { object: run.key });
  writer.accept(answer.value);
}

/** For a CR that isn't paused. It comes first, so that no template reads the condition, and no failure keeps it. */
export async function endPause(run: Run): Promise<void> {
  const { writer, reporter } = run;
  if (!writer.revision.manages) return;
  const misspelling = misspeltPause(writer.cr);
  if (misspelling) reporter.warn(MISSPELT_REASON, misspelling, { once: true });
  if (!hasStalePaused(writer.cr)) return;
  const about = { key: "status resumed", request: "", action: "write the status", mask: writer.mask };
  const answer = await run.memory.refusals.guard(about, () => withPaused(run, undefined));
  if (answer.refusal) return;
  if (conditionOf(writer.cr, PAUSED)?.reason === PAUSED_REASON) run.context.log.info("Resumed", { object: run.key });
  writer.accept(answer.value);
}

/** Whether a CR that isn't paused has a condition of ours that no longer holds. */
export function hasStalePaused(cr: KubeObject): boolean {
  const { reason } = conditionOf(cr, PAUSED) ?? {};
  return isOurPauseReason(reason) && !(reason === MISSPELT_REASON && misspeltPause(cr));
}

/** The Katalog's own `Paused` gives way. Another operator's doesn't, and nor does a list that is all that operator's. */
function mayWriteCondition(run: Run): boolean {
  const { cr, revision } = run.writer;
  const theirs = theirConditions(run);
  if (hasOtherPaused(cr) && (theirs.has(PAUSED) || !declaresPaused(revision.status))) return false;
  return mergesByType(run) || !theirs.has("Ready");
}

/** Sets or removes the condition. An apply drops what it doesn't repeat, so all else that is ours goes along as it is. */
export function withPaused(run: Run, condition: JsonObject | undefined): Promise<KubeObject> {
  const owned = ownedConditionTypes(run);
  const others = conditionsOf(run.writer.cr)
    .filter(({ type }) => type !== PAUSED && (!mergesByType(run) || owned.includes(type)));
  const conditions = [...others, ...condition ? [condition] : []];
  return applyStatus(run, { ...ownedFields(run), conditions });
}
