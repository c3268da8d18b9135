// Reconciles one CR with a client that changes nothing, until its status is at rest, and returns the changes as findings.
import { messageOf } from "../../common/errors.ts";
import type { Revision } from "../../compile/revision.ts";
import { Store } from "../../engine/store.ts";
import { locate } from "../../katalog/diagnostics.ts";
import { keyOf, type KubeObject } from "../../kube/objects.ts";
import { block, netChanges, netResults, removalFailure, type Result } from "../../reconcile/change.ts";
import type { Context } from "../../reconcile/context.ts";
import { converge } from "../../reconcile/converge.ts";
import { writeStatus } from "../../reconcile/cr/write-status.ts";
import { wouldExpire } from "../../reconcile/decide/expiry.ts";
import { type Forecast, forecast, UNKNOWN } from "../../reconcile/forecast.ts";
import { newMemory } from "../../reconcile/memory/memory.ts";
import type { PatchResult } from "../../reconcile/patches/patches.ts";
import { NOTHING } from "../../reconcile/report.ts";
import { type Run, startRun } from "../../reconcile/run.ts";
import { recordEvents } from "../../reconcile/signals.ts";
import { describeEvent } from "../../render/events.ts";
import { measure } from "../../render/metrics.ts";
import { misspeltPause } from "../../render/paused.ts";
import { unreadinessIn } from "../../rollout/observations.ts";
import type { DryClient } from "./dry-client.ts";
import { Explanation } from "./explain.ts";
import type { Finding } from "./findings.ts";
import { operationFindings } from "./operations.ts";
import { findingsOfPatches } from "./patches.ts";

/** The warnings that say something about the Katalog, rather than about a change that is listed anyway. */
const SHOWN_WARNINGS = ["ValidationWarning", "PruneFailed", "EventFailed"];

type Shared = Omit<Context, "client" | "store" | "events">;

function startDryRun(context: Omit<Context, "store">, cr: KubeObject, signal: AbortSignal): Run {
  const { clock } = context;
  const store = new Store({ scopes: [undefined], clock, trim: (object) => object, indexBy: () => undefined });
  return startRun({ ...context, store, isDryRun: true }, cr, newMemory(clock), signal);
}

/** What a rollout would expect of the CR. If that fails, so does its dry run, which says why. */
export async function dryForecast(
  shared: Shared,
  client: DryClient,
  cr: KubeObject,
  signal: AbortSignal,
): Promise<Forecast> {
  const run = startDryRun({ ...shared, client, events: { record() {} } }, cr, signal);
  return await forecast(run, { isReady: !unreadinessIn(cr) }).catch(() => UNKNOWN);
}

export async function dryRun(
  shared: Shared,
  client: DryClient,
  cr: KubeObject,
  signal: AbortSignal,
): Promise<{ findings: Finding[]; warnings: Set<string>; signals: string[] }> {
  const signals: string[] = [];
  const warnings = new Set<string>();
  const events: Context["events"] = {
    record: (_, { reason, note }) => void (SHOWN_WARNINGS.includes(reason) && warnings.add(note)),
  };
  const misspelling = misspeltPause(cr);
  if (misspelling) warnings.add(misspelling);
  const run = startDryRun({ ...shared, client, events }, cr, signal);

  let report = NOTHING;
  let failure: unknown;
  let expires = false;
  const steps: (readonly Result[])[] = [];
  const patched: PatchResult[] = [];
  try {
    for (let isMoving = true; isMoving;) {
      report = await converge(run);
      steps.push(report.results);
      patched.push(...report.patches ?? []);
      // A child that failed is among the changes.
      if (!report.blockers || removalFailure(report.results)) failure = report.error;
      // Any part of the status may come from the hook or a call, and neither is run.
      const { findings, denial } = report;
      expires = !!findings?.scope && !denial && wouldExpire(shared.revision, findings.scope);
      isMoving = !!findings?.scope && !findings.scope.needsHook && !expires && !failure && !denial &&
        !run.writer.hasHooks &&
        await writeStatus(run, findings) === 0;
    }
    const scope = report.findings?.scope;
    if (scope && !expires) {
      const { series, faults } = measure(shared.revision.signals.metrics, scope);
      const { mask } = run.writer;
      for (const { message } of faults) warnings.add(mask.text(message));
      for (const { call: { name, method, server }, answer } of report.calls ?? []) {
        if (!answer) {
          signals.push(`would make the call "${name}", a ${method} to ${server}. What depends on it is left out`);
        }
      }
      signals.push(...series.map(({ metric }) => `would have the metric ${metric.name}`));
      signals.push(...(await recordEvents(run, scope)).map((event) => `would get ${mask.text(describeEvent(event))}`));
    }
  } catch (error) {
    failure = error;
  }
  shared.cache.endReads(run.key);
  signal.throwIfAborted();
  if (expires) return { findings: [expiryOf(cr, shared.revision)], warnings, signals };

  const explanation = new Explanation({
    cr,
    parent: run.writer,
    changes: [
      ...netChanges(netResults(steps), report.children, report.blockers),
      ...report.patches?.flatMap(({ key, blocker }) => blocker ? block(key, blocker) : []) ?? [],
    ],
    others: findingsOfPatches(patched, run.writer.mask),
    effects: client.effects,
    stall: report.denial ?? report.stall,
    failure: failure ? messageOf(failure) : undefined,
  });
  const { run: running } = run.records.ledger;
  if (running) signals.push(`is running "${running.operation}", and stays on its revision until that ends`);
  const due = report.denial ? [] : report.findings?.operations?.due ?? [];
  return { findings: [...explanation.findings(), ...operationFindings(cr, due, run.writer.mask)], warnings, signals };
}

/** Whatever else would change goes with the CR. */
function expiryOf({ kind, metadata }: KubeObject, { deleteWhen }: Revision): Finding {
  const wait = deleteWhen.some(({ lasting }) => lasting) ? ', or will once a new "for" has passed' : "";
  const message = `deleteWhen (${locate(deleteWhen[0]!.origin)}) holds${wait}. Its children go as on any deletion`;
  return { action: "delete", kind, name: keyOf(metadata), owner: keyOf(metadata), message };
}
