// How a CR's children stand, from the caches alone. It writes nothing, so it works on a standby too.
import { UserError } from "../common/errors.ts";
import { unreadiness } from "../metadata/readiness.ts";
import { lacksAnswer } from "../render/calls.ts";
import { assess, type Blocker } from "../render/progress.ts";
import { describe } from "../render/child.ts";
import type { Rendering } from "../render/render.ts";
import { failuresIn, type Owned, type Result } from "./change.ts";
import { admit } from "./cr/admit.ts";
import { goalFor } from "./decide/decide.ts";
import { cachedOwned } from "./decide/owned.ts";
import { declarationsOf } from "./decide/retention.ts";
import { isLeftOver } from "./decide/safety.ts";
import type { Memory } from "./memory/memory.ts";
import { type Runs, runsOf, type Waits } from "./operations/runs.ts";
import { factsOf, type Run, withFacts } from "./run.ts";

export type ChildStanding = {
  /** Unique among the CR's children. */
  key: string;
  /** `group/Kind`. Absent for a child that can't be named yet, whose `kind` is empty. */
  groupKind?: string;
  kind: string;
  /** For a child that can't be named yet, its id or its place in the Katalog. */
  name: string;
  namespace?: string;
  /** `undeclared` is owned but no longer declared, such as a claim that is left over. */
  state: "failed" | "waiting" | "ready" | "undeclared";
  /** What it is waiting for, or why it failed. */
  message?: string;
  /** The keys of the children that it comes after. */
  after: string[];
};

export interface Inspection {
  children: ChildStanding[];
  operations?: Runs;
}

export async function inspect(run: Run): Promise<Inspection> {
  const children = await maskedStandings(run);
  return { children, operations: runsOf(run.writer, run.records.ledger, run.memory.shown.operations) };
}

async function maskedStandings(run: Run): Promise<ChildStanding[]> {
  const standings = await standingsOf(run);
  const masked = run.writer.mask.text;
  // A key holds a name, which may come from a Secret, and must stay unique.
  const keyFor = (key: string) =>
    masked(key) === key ? key : `${masked(key)} ${standings.findIndex((other) => other.key === key)}`;
  return standings.map(({ key, name, message, after, ...rest }) => ({
    ...rest,
    key: keyFor(key),
    name: masked(name),
    ...message !== undefined && { message: masked(message) },
    after: after.map(keyFor),
  }));
}

async function standingsOf(run: Run): Promise<ChildStanding[]> {
  const rendering = await renderingOf(run);
  const owned = run.context.revision.manages ? cachedOwned(factsOf(run)) : [];
  if (!rendering) return owned.map(asFound);
  const blockers = assess(rendering, run.world, run.memory.shown.failures);
  const declared = rendering.children.map((child): ChildStanding => {
    const { key, groupKind, kind, name, after } = child;
    return {
      key,
      groupKind,
      kind: kind.resource.kind,
      ...name,
      ...standingOf(blockers.get(key), describe(child)),
      after: [...after],
    };
  });
  const unplaced = rendering.unplaced.map(({ key, field }) => ({
    key,
    kind: "",
    name: field,
    ...standingOf(blockers.get(key), field),
    after: [],
  }));
  const stepJobs = owned.filter(({ key }) => rendering.stepJobs.has(key)).map(asFound);
  const undeclared = owned.filter(({ key }) => !blockers.has(key) && !rendering.stepJobs.has(key)).map((
    child,
  ): ChildStanding => ({
    ...asFound(child),
    state: "undeclared",
    message: whyKept(run, child),
  }));
  return [...unplaced, ...declared, ...stepJobs, ...undeclared];
}

/** Undefined where the declarations say nothing useful, and then the children are shown as they are found. */
async function renderingOf(run: Run): Promise<Rendering | undefined> {
  const { writer: { revision, hasHooks, cr }, records, signal } = run;
  if (!revision.manages) return undefined;
  try {
    if (records.isKept) await records.read();
    const admission = await admit(run);
    return await withFacts(run, (facts) => {
      const isUseful = admission.verdict !== "denied" && !cr.metadata.deletionTimestamp &&
        (!hasHooks || facts.hook.is === "ran");
      const goal = isUseful && goalFor(admission, facts, admission.render(facts.hook));
      // Only the replica that makes the calls has their answers.
      if (goal) return goal.is === "revoke" || lacksAnswer(goal.rendering) ? undefined : goal.rendering;
      // This shows the mask the Secrets that the children were made from.
      declarationsOf(facts, admission.cr);
    });
  } catch (error) {
    // The CR's own state tells of a failure to render or to watch.
    if (error instanceof UserError || signal.aborted) return undefined;
    throw error;
  }
}

/** Keeps what only a reconcile that tries the writes can know. */
export function rememberForInspection({ shown }: Memory, results: readonly Result[], operations?: Waits): void {
  const failures = failuresIn(results);
  const waits = results.flatMap(({ change }) =>
    change.is === "keep" && change.until ? [[change.key, change.until] as const] : []
  );
  shown.operations = operations?.waitingFor || operations?.due.length ? operations : undefined;
  shown.failures = failures.size > 0 ? failures : undefined;
  shown.waits = waits.length > 0 ? new Map(waits) : undefined;
}

function whyKept({ memory: { shown: { waits } } }: Run, { key, live }: Owned): string | undefined {
  if (isLeftOver(live)) return "It is left over, and stays because it can't be made again";
  return waits?.has(key) ? `It stays until ${waits.get(key)}` : undefined;
}

function standingOf(blocker: Blocker | undefined, name: string): Pick<ChildStanding, "state" | "message"> {
  if (!blocker) return { state: "ready" };
  const isFailed = blocker.stalled || blocker.reason === "WriteFailed";
  const message = blocker.message.startsWith(`${name} `) ? `It${blocker.message.slice(name.length)}` : blocker.message;
  return { state: isFailed ? "failed" : "waiting", message };
}

function asFound({ key, groupKind, resource: { kind }, live }: Owned): ChildStanding {
  const { name, namespace } = live.metadata;
  const unready = unreadiness(live);
  const state = !unready ? "ready" : unready.failed ? "failed" : "waiting";
  return { key, groupKind, kind, name, namespace, state, message: unready && `It ${unready.why}`, after: [] };
}
