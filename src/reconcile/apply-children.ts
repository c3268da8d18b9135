// Writes the children that need it: independent ones at once, the rest in rounds.
import { messageOf } from "../common/errors.ts";
import { keyOf } from "../kube/objects.ts";
import { boundJobs, recordOf } from "../metadata/job-records.ts";
import { grantsAccess, JOB } from "../metadata/marks.ts";
import { refersToNamesake } from "../metadata/references.ts";
import { assess, type Blocker } from "../render/progress.ts";
import { type Child, describe, type Rendering } from "../render/render.ts";
import { lingeringFight } from "./breaker.ts";
import { growClaims } from "./grow-claims.ts";
import { rememberChildren } from "./memory.ts";
import type { Pass } from "./pass.ts";
import { saveRecord } from "./record.ts";
import { isOutdated } from "./refusals.ts";
import { revokeOne } from "./revoke.ts";
import { AbsentSiblings } from "./siblings.ts";
import { unapplied } from "./unapplied.ts";
import { type Need, needOf, writeChild } from "./write-child.ts";

/** One CR with 1,000 children mustn't take all that the API server can give. */
const MOST_WRITES_AT_ONCE = 16;

export interface Applied {
  /** With the children as they now are. */
  readonly rendering: Rendering;
  /** By child; undefined means ready. */
  readonly blockers: Map<string, Blocker | undefined>;
  /** The children that couldn't be written. */
  readonly failures: ReadonlyMap<string, Blocker>;
  /** Failures that are worth a retry. */
  readonly errors: readonly unknown[];
}

export interface Steps {
  render(): Rendering;
  /** These are called before each round of writes. The first says which missing children are not to be created. */
  withhold?(rendering: Rendering, missing: readonly Child[]): Promise<ReadonlyMap<string, Blocker>>;
  prepare?(rendering: Rendering): Promise<void>;
  /** Leaves out the children that are to stay as they are. */
  mayWrite?(child: Child): boolean;
}

export async function applyChildren(pass: Pass, steps: Steps): Promise<Applied> {
  const failures = new Map<string, Blocker>();
  const errors: unknown[] = [];
  const writes = new Map<string, number>();
  async function attempt(child: Child, write: () => Promise<Blocker | undefined>): Promise<void> {
    try {
      const blocker = await write();
      if (blocker) failures.set(child.key, blocker);
    } catch (error) {
      errors.push(error);
      const message = isOutdated(error)
        ? `${describe(child)} is being updated`
        : `Cannot write ${describe(child)}: ${messageOf(error)}`;
      failures.set(child.key, pass.masked({ reason: "WriteFailed", message }));
    }
  }

  let rendering = await pass.withCaches(steps.render);
  let absent: AbsentSiblings;
  for (;;) {
    for (const { desired } of rendering.children) if (desired) pass.seen(desired.manifest);
    const missing = rendering.children.filter(({ key, live }) => !live && !failures.has(key));
    for (const [key, blocker] of await steps.withhold?.(rendering, missing) ?? []) failures.set(key, blocker);
    await steps.prepare?.(rendering);
    absent = new AbsentSiblings(pass, rendering);
    // A second write is for a child whose values changed with the first round. More would be a loop.
    const work = dueWork(pass, rendering, absent, failures).filter(({ child }) =>
      (writes.get(child.key) ?? 0) < 2 && (steps.mayWrite?.(child) ?? true)
    );
    if (work.length === 0) break;
    const queue = work.values();
    await Promise.all(
      work.slice(0, MOST_WRITES_AT_ONCE).map(async () => {
        for (const { child, need } of queue) {
          // A `once` child that has vanished again waits for the next pass, which knows what became of it.
          writes.set(child.key, child.options.once ? 2 : (writes.get(child.key) ?? 0) + 1);
          await attempt(child, async () => await misdirection(pass, child, absent) ?? writeChild(pass, child, need));
        }
      }),
    );
    pass.signal.throwIfAborted();
    rendering = await pass.withCaches(steps.render);
  }

  for (const child of rendering.children) {
    if (child.live && grantsAccess(child.groupKind)) await attempt(child, () => misdirection(pass, child, absent));
    if (failures.has(child.key)) continue;
    const blocker = lingeringFight(pass, child) ?? unapplied(child);
    if (blocker) failures.set(child.key, blocker);
    if (child.fixesClaims && (steps.mayWrite?.(child) ?? true)) await attempt(child, () => growClaims(pass, child));
  }
  rememberChildren(pass.memory, rendering.children);
  await recordJobs(pass, rendering);
  return { rendering, blockers: assess(rendering, pass, failures), failures, errors };
}

/** Why a child must not point at a sibling's name just now. Access that does so already is taken away. */
async function misdirection(pass: Pass, child: Child, absent: AbsentSiblings): Promise<Blocker | undefined> {
  const conflict = await absent.conflictFor(child);
  if (conflict?.stalled && child.live) await revokeOne(pass, child.key);
  return conflict;
}

function dueWork(
  pass: Pass,
  rendering: Rendering,
  absent: AbsentSiblings,
  failures: ReadonlyMap<string, Blocker>,
): { child: Child; need: Need }[] {
  const due = rendering.children.filter((child) => !failures.has(child.key) && needOf(pass, child, true));
  if (due.length === 0) return [];
  const blockers = assess(rendering, pass, failures);
  const unwritten = new Set(due.map(({ key }) => key));
  const possible = due.flatMap((child) => {
    // A change to access may be a withdrawal, which no sibling may hold up.
    const mayChange = (!!child.live && grantsAccess(child.groupKind)) ||
      child.after.every((key) => !blockers.get(key) && !unwritten.has(key));
    const need = needOf(pass, child, mayChange);
    return need ? [{ child, need }] : [];
  });
  // What reads another child goes after it, so that it is written once, with the new values. So does what names
  // one, since creating it shows whether the name is free.
  const pending = new Set(possible.map(({ child }) => child.key));
  const independent = possible.filter(({ child }) =>
    ![...child.inputs, ...absent.namedBy(child).map(({ key }) => key)].some((key) => pending.has(key))
  );
  return independent.length > 0 ? independent : possible;
}

/** A Job that is on record never runs again, even after it has been cleaned up. */
async function recordJobs(pass: Pass, { children }: Rendering): Promise<void> {
  const jobs = children.filter(({ groupKind }) => groupKind === JOB);
  const gone = [...pass.memory.goneJobs ?? []];
  if (jobs.length + gone.length === 0 || !pass.keepsRecord) return;
  // The cache may still show the Job of an earlier CR of this name.
  const live = jobs.flatMap(({ name, live }) =>
    live?.metadata.uid && !refersToNamesake(pass.cr, live) ? [[keyOf(name), recordOf(live)] as const] : []
  );
  const records = { ...pass.record.jobs, ...Object.fromEntries([...gone, ...live]) };
  await saveRecord(pass, { jobs: boundJobs(records, new Set(jobs.map(({ name }) => keyOf(name)))) });
  for (const [key, record] of gone) if (pass.memory.goneJobs!.get(key) === record) pass.memory.goneJobs!.delete(key);
}
