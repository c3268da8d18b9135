import { whenLoaded } from "../cache/not-loaded.ts";
import { keyOf, type KubeObject, type ObjectName } from "../kube/objects.ts";
import type { Answer } from "../metadata/requests.ts";
import type { HookRun } from "../render/pipeline.ts";
import type { World } from "../render/world.ts";
import type { Meter } from "../template/budget.ts";
import type { Context } from "./context.ts";
import { CrWriter } from "./cr/cr-writer.ts";
import { RecordKeeper } from "./cr/record-keeper.ts";
import type { Facts } from "./decide/facts.ts";
import { Anchor } from "./execute/anchor.ts";
import { Caller } from "./external/caller.ts";
import { LiveLookups } from "./live-lookups.ts";
import { liveWorld } from "./live-world.ts";
import type { Memory } from "./memory/memory.ts";
import { Reporter } from "./reporter.ts";

/** One reconcile of one CR. It only connects the parts, and each of those keeps its own state. */
export interface Run {
  readonly context: Context;
  readonly signal: AbortSignal;
  readonly key: string;
  readonly memory: Memory;
  readonly writer: CrWriter;
  readonly records: RecordKeeper;
  readonly reporter: Reporter;
  readonly world: World;
  readonly lookups: LiveLookups;
  readonly anchor: Anchor;
  /** What came of each request for an operation, by its key. */
  readonly answers: Map<string, Partial<Answer>>;
  readonly caller: Caller;
}

export function startRun(
  context: Context,
  cr: KubeObject,
  memory: Memory,
  signal: AbortSignal,
  { key = keyOf(cr.metadata), meter }: { key?: string; meter?: Meter } = {},
): Run {
  const writer = new CrWriter(context, cr, memory.stored, signal);
  // The hook's last result is used where it isn't called, and may hold what it read.
  for (const read of memory.shown.hookOutput?.reads ?? []) {
    if (read.is === "objects" && read.kind.resource.kind === "Secret") {
      read.found.forEach((one) => writer.mask.note(one));
    }
  }
  const records = new RecordKeeper(context, writer, memory.stored, signal);
  const reporter = new Reporter(context, writer);
  const goneJob = (name: ObjectName) => memory.jobs.standIn(writer, records.record, name);
  const world = liveWorld({ context, parent: writer, key, meter, record: () => records.record, goneJob });
  const caller = new Caller({ context, writer, records, answers: memory.answers, timeline: world.timeline });
  world.answerTo = (question) => caller.answerTo(question);
  const lookups = new LiveLookups({ context, parent: writer, world, reporter, past: memory.lookups });
  const anchor = new Anchor({ client: context.client, signal, writer, records, reporter, refusals: memory.refusals });
  return {
    context,
    signal,
    key,
    memory,
    writer,
    records,
    reporter,
    world,
    lookups,
    anchor,
    caller,
    answers: new Map(),
  };
}

/** What `decide` may know, as things stand. */
export function factsOf(run: Run): Facts {
  const { writer, records, lookups, anchor, memory: { children, jobs, fights } } = run;
  const { revision, hasHooks, marks, kind, cr, owner, state, mask } = writer;
  return {
    ...{ revision, hasHooks, marks, kind, cr, owner, state, mask, lookups },
    newest: run.context.newest?.revision,
    record: records.record,
    hook: lastHookRun(run),
    world: lookups.world,
    mayAnchor: anchor.isAvailable,
    history: {
      uidOf: (key) => children.of(key).uid,
      wasDeleted: (key) => !!children.of(key).wasDeleted,
      settledAt: (key) => children.of(key).settledAt,
      applied: (key) => children.of(key).applied,
      isLost: (key) => jobs.isLost(key),
    },
    recentFight: (key) => fights.lingering(key),
  };
}

function lastHookRun({ writer, memory: { shown } }: Run): HookRun {
  const output = writer.hasHooks && shown.hookOutput;
  return output ? { is: "ran", output } : { is: "not run", mayExist: writer.hasHooks };
}

/** Runs pure code on the facts, first fetching whatever it turns out to need. */
export function withFacts<T>(run: Run, compute: (facts: Facts) => T): Promise<T> {
  return whenLoaded(() => compute(factsOf(run)), run.signal);
}
