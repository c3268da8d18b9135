// What another revision would do to a CR's children. It writes nothing.
import type { JsonObject } from "../common/json.ts";
import { isReadOnly } from "../compile/external.ts";
import { ApiError, ConnectionError, hasCode } from "../kube/errors.ts";
import { ledgerIn, standingIn } from "../metadata/ledger.ts";
import { HASH_ANNOTATION } from "../metadata/marks.ts";
import type { Deletion } from "../metadata/rollout.ts";
import { lacksAnswer } from "../render/calls.ts";
import type { Child } from "../render/child.ts";
import type { Rendering } from "../render/render.ts";
import { changedField, statusAfter, type StatusRead, statusReadsOf } from "../render/status-reads.ts";
import { renderStatus, takesStatus } from "../render/status.ts";
import { isRefusal } from "./api-errors.ts";
import { type Change, isBlock, isRemoval } from "./change.ts";
import { admit } from "./cr/admit.ts";
import { ownedFields } from "./cr/write-status.ts";
import { decide, goalFor } from "./decide/decide.ts";
import { wouldExpire } from "./decide/expiry.ts";
import { type Facts, withState } from "./decide/facts.ts";
import { stateBeforeWrites } from "./decide/next-state.ts";
import { decidePrune } from "./decide/prune.ts";
import { isLeftOver } from "./decide/safety.ts";
import { summarise } from "./decide/summary.ts";
import { mayRecreate } from "./execute/recreating.ts";
import { tryUpdate } from "./execute/update-child.ts";
import { changesPatches } from "./patches/patches.ts";
import { callReconcile } from "./run-hook.ts";
import { type Run, startRun, withFacts } from "./run.ts";

export interface Forecast {
  /** Whether a child would be written or removed, or the CR would be deleted or no longer Ready. */
  readonly changes: boolean;
  readonly deletions: readonly Omit<Deletion, "cr">[];
  /** A trial is due where the hook has changed, or something failed. It is made just before the CR's wave. */
  readonly trial?: "due" | "done";
}

export interface ForecastOptions {
  /** Whether the CR is Ready now. */
  readonly isReady?: boolean;
  readonly isTrial?: boolean;
  /** Whether the hook's last result holds for the other revision too. */
  readonly keepsHookResult?: boolean;
}

interface Outlook {
  readonly changes: readonly Change[];
  readonly rendering?: Rendering;
  /** It counts, though no child is known to change. */
  readonly harms?: boolean;
  /** Set where the revision would change a part of the status that it reads. */
  readonly nextStatus?: JsonObject;
}

/** How far a state machine is followed while it writes no child. */
const MOST_STEPS = 10;

/** For a CR whose forecast failed. */
export const UNKNOWN: Forecast = { changes: true, deletions: [], trial: "due" };

/** A trial that an outage has cut short says nothing of what would be deleted, so it throws and is made again. */
export function failedForecast(error: unknown, { isTrial }: ForecastOptions): Forecast {
  if (!isTrial) return UNKNOWN;
  const isOutage = error instanceof ApiError
    ? error.code >= 500 || hasCode(error, 409, 429)
    : error instanceof ConnectionError;
  if (isOutage) throw error;
  return { ...UNKNOWN, trial: "done" };
}

/**
 * `run` is on the other revision. Its memory must be a copy, with the hook's last result only if that still holds. A
 * hook may act outside the cluster, so it is called only in a trial.
 */
export async function forecast(run: Run, options: ForecastOptions, steps = 0): Promise<Forecast> {
  const { isReady = false, isTrial } = options;
  const { writer, records, memory: { shown }, context: { hooks }, signal } = run;
  await writer.recogniseState();
  if (records.isKept) await records.read();
  const admission = await admit(run);
  const lacksResult = writer.hasHooks && !shown.hookOutput;
  const mayAsk = isTrial && (admission.verdict === "accepted" || admission.verdict === "reverted");
  if (mayAsk) run.caller.allow((call) => isReadOnly(call) && !call.isOnDelete);
  if (lacksResult && mayAsk) {
    shown.hookOutput = hooks && await callReconcile(run, admission.cr);
  }

  const { changes, rendering, harms, nextStatus } = await withFacts(run, (facts): Outlook => {
    const goal = goalFor(admission, facts, admission.render(facts.hook));
    const first = decide(facts, goal, []).changes;
    if (goal.is !== "converge") return { changes: first, harms: isReady };
    const { rendering } = goal;
    // A reconcile prunes only after its writes, so what it would prune then is asked for apart.
    // By then its new children exist, and a name that waits for one of them no longer spares a whole kind.
    const isNamedLater = isReady && !lacksResult && rendering.unplaced.length > 0 &&
      rendering.unplaced.every(({ waitingFor }) => waitingFor.includes(".children."));
    const later = isNamedLater ? { ...rendering, sparedKinds: new Set<string>() } : rendering;
    const pruned = decidePrune(withState(facts, stateBeforeWrites(facts, rendering)), later, []).changes;
    const changes = [...first.filter((change) => !isRemoval(change)), ...pruned].filter((change) => !isIdle(change));
    return { changes, rendering, ...changes.length === 0 && beyondChildren(facts, rendering, isReady, run) };
  });
  if (nextStatus && steps < MOST_STEPS) {
    const { context, memory, key, world: { meter } } = run;
    const stepped = { ...writer.cr, status: nextStatus };
    return await forecast(startRun(context, stepped, memory, signal, { key, meter }), options, steps + 1);
  }

  const recreated = [];
  for (const child of rendering?.children ?? []) if (await wouldRecreate(run, child)) recreated.push(child);
  const deleted = changes.filter(isRemoval).filter(({ is }) => is === "prune" || is === "keep");
  const expires = !!rendering && !admission.denial && wouldExpire(writer.revision, rendering.scope);
  const deletions = [
    ...expires ? [{ ...writer.cr.metadata, resource: writer.kind.resource, action: "delete" as const }] : [],
    ...deleted.map(({ object: { resource, live } }) => ({ ...live.metadata, resource, action: "delete" as const })),
    ...recreated.map(({ kind: { resource }, name }) => ({ ...name, resource, action: "recreate" as const })),
  ].map(({ resource, name, action }) => ({ kind: resource.kind, name: writer.mask.text(name), action }));
  const isOpen = lacksResult || (!!rendering && lacksAnswer(rendering));
  return {
    changes: isOpen || expires || (!!rendering && changesPatches(records.record, rendering.patches)) || harms ||
      !!nextStatus ||
      (isReady && !!admission.denial) || changes.length > 0,
    deletions,
    trial: isTrial ? "done" : isOpen || changes.some((change) => isBlock(change) && change.error) ? "due" : undefined,
  };
}

/** A removal that would leave its object as it is. */
function isIdle(change: Change): boolean {
  if (!isRemoval(change)) return false;
  const { live } = change.object;
  return !!live.metadata.deletionTimestamp || (change.is === "keep" && !change.until) ||
    (change.is === "leave over" && isLeftOver(live));
}

/** For a CR whose children need no write now: whether it would stop being Ready, or they may need one later. */
function beyondChildren(facts: Facts, rendering: Rendering, isReady: boolean, run: Run): Omit<Outlook, "changes"> {
  const { revision, cr, kind, state } = facts;
  const { blocker, blockers, operations } = summarise(facts, rendering, []);
  // A run that the revision would start is tried on a few CRs first, like any change to a child.
  if (operations?.due.some(({ operation }) => !standingIn(ledgerIn(facts.record), operation.name).due)) {
    return { harms: true };
  }
  const { status: ofHook, statusReads: hookReads = [] } = run.memory.shown.hookOutput ?? {};
  const owned = ownedFields(run);
  const base = ofHook ?? (state.hookStatus ? owned : {});
  const input = { declared: revision.status, cr, type: kind.type, scope: rendering.scope, base, blocker };
  const rendered = renderStatus({ ...input, now: run.context.clock.date() });
  const next = statusAfter(cr.status, owned, rendered.status);
  const changes = (reads: readonly StatusRead[]) => takesStatus(kind) && !!changedField(reads, cr.status, next, false);
  if (changes(hookReads.map((path) => ({ path, isShallow: true })))) return { harms: true };
  if (changes(statusReadsOf(revision))) return { nextStatus: next };
  return { harms: isReady ? !!rendered.blocker : blockers.values().some((one) => one?.reason === "Waiting") };
}

/** Only the API server knows which fields are immutable, so it is asked by a dry run. */
async function wouldRecreate(run: Run, child: Child): Promise<boolean> {
  const { options, desired, live, kind, name } = child;
  if (!options.recreate || !options.reconcile || !desired || !live?.metadata.uid) return false;
  if (live.metadata.annotations?.[HASH_ANNOTATION] === desired.hash) return false;
  const whole = await run.context.client.get(kind.resource, name, { signal: run.signal });
  try {
    if (whole) await tryUpdate(run, child, whole, desired);
    return false;
  } catch (error) {
    if (isRefusal(error)) return mayRecreate(child, error);
    throw error;
  }
}
