// Sends a CR whose render is expensive to the slow lane, and doesn't repeat an expensive render that failed.
import type { Clock } from "../common/clock.ts";
import { jsonEqual } from "../common/json.ts";
import type { SlowQueue } from "../engine/slow-lane.ts";
import { Stall } from "../expression/errors.ts";
import type { HookOutput, HookRunner } from "../hooks/runner.ts";
import { keyOf, type KubeObject } from "../kube/objects.ts";
import { conditionOf } from "../metadata/conditions.ts";
import type { Read } from "../render/reads.ts";
import type { World } from "../render/world.ts";
import type { Meter } from "../template/budget.ts";
import type { Memory } from "./memory/memory.ts";
import { CutShort, RenderMeter } from "./render-meter.ts";
import type { Report } from "./report.ts";
import { areSame, type Inputs } from "./resync.ts";
import type { Run } from "./run.ts";

interface HookCall {
  /** The resourceVersions of the CR and of its children. */
  readonly versions: readonly (string | undefined)[];
  readonly output: HookOutput;
}

/** The inputs of a render that failed. */
interface Failure {
  readonly inputs: Inputs;
  readonly reads: readonly Read[];
  readonly hookOutput: HookOutput | undefined;
  /** Only the status failed to render. The rest of that reconcile may depend on more, so only resyncs are skipped. */
  readonly isInStatus: boolean;
}

/** What is known of a CR whose last render was expensive. */
interface Expense {
  readonly generation: number | undefined;
  /** Its last turn ended without a failed render. */
  readonly isProven?: boolean;
  /** Of a reconcile that gave way, for its turn to go on from. */
  readonly hookCall?: HookCall;
  readonly failure?: Failure;
}

interface Attempt {
  readonly run: Run;
  readonly meter: RenderMeter;
  /** Set where all other inputs of a failed render are unchanged, so that the hook's answer decides. */
  readonly failedOn: HookOutput | undefined;
  hookCall?: HookCall;
}

export class ExpensiveRenders {
  readonly #queue: SlowQueue;
  readonly #expenses = new WeakMap<Memory, Expense>();
  readonly #attempts = new Map<string, Attempt>();

  constructor(queue: SlowQueue) {
    this.#queue = queue;
  }

  /** The hooks that reconciles must call, so that giving way costs no second call. */
  wrap(hooks: HookRunner): HookRunner {
    return {
      reconcile: (cr, children, ...rest) =>
        this.#callHook(this.#attempts.get(keyOf(cr.metadata))!, children, () => hooks.reconcile(cr, children, ...rest)),
      finalize: (...call) => hooks.finalize(...call),
      close: () => hooks.close(),
    };
  }

  meterFor(key: string, clock: Clock): RenderMeter {
    return new RenderMeter(clock, this.#queue.hasTurn(key) ? (ms) => this.#queue.lane.spend(ms) : undefined);
  }

  /** Runs `work`, which must not throw. Throws `CutShort` if it isn't to start, or gives way. */
  async attempt(
    run: Run,
    { meter, inputs, isResync }: { meter: RenderMeter; inputs: Inputs; isResync: boolean },
    work: () => Promise<Report>,
  ): Promise<Report> {
    const { key, memory, writer } = run;
    const { cr, cr: { metadata: { generation } } } = writer;
    const attempt: Attempt = { run, meter, failedOn: this.#admit(run, inputs, isResync) };
    this.#attempts.set(key, attempt);
    const report = await work().finally(() => this.#attempts.delete(key));

    if (meter.cutShort?.outcome.result === "deferred") {
      const { hookCall } = attempt;
      // If it gave way before its hook, what was known still stands.
      const known = { ...this.#expenses.get(memory), ...hookCall && { hookCall, failure: undefined } };
      this.#expenses.set(memory, { ...known, generation });
      this.#queue.add(key, known.isProven);
    }
    if (meter.cutShort) throw meter.cutShort;

    this.#queue.delete(key);
    if (!meter.isExpensive) {
      this.#expenses.delete(memory);
      if (!isResync) this.#queue.lane.noteOrdinaryWork();
      return report;
    }
    // Our own writes to the CR are no reason to render again.
    const failure = failureOf(attempt, inputs.map((part) => part === cr ? writer.cr : part), report);
    if (failure) this.#queue.lane.waste(meter.spentMs);
    this.#expenses.set(memory, { generation, failure, isProven: !failure });
    return report;
  }

  /** For a look at a CR. It fails at once where the last render was expensive and failed. */
  meterForInspection(memory: Memory): Meter | undefined {
    const failure = this.#expenses.get(memory)?.failure;
    if (!failure || failure.isInStatus) return undefined;
    return () => {
      throw new Stall("RenderFailed", "The last render failed");
    };
  }

  /** For when an input has changed that no reconcile notes, such as a schema. */
  doubt(memory: Memory): void {
    const known = this.#expenses.get(memory);
    if (known) this.#expenses.set(memory, { ...known, hookCall: undefined, failure: undefined });
  }

  /** Throws `CutShort` if the reconcile needn't start, or not yet. Gives the hook's output on which it would fail again. */
  #admit({ key, memory, world, writer: { cr } }: Run, inputs: Inputs, isResync: boolean): HookOutput | undefined {
    const known = this.#expenses.get(memory);
    if (!known) return undefined;
    const { failure } = known;
    if (failure && (isResync || !failure.isInStatus) && hasSameInputs(failure, world, inputs)) {
      if (failure.hookOutput) return failure.hookOutput;
      throw new CutShort({ result: "done" });
    }
    // A new spec may be a cheap one, so it is tried at once.
    if (this.#queue.hasTurn(key) || known.generation !== cr.metadata.generation) return undefined;
    this.#expenses.set(memory, { ...known, failure: undefined });
    this.#queue.add(key, known.isProven);
    throw new CutShort({ result: "deferred" });
  }

  async #callHook(attempt: Attempt, children: KubeObject[], call: () => Promise<HookOutput>): Promise<HookOutput> {
    const { run: { writer, memory }, meter, failedOn } = attempt;
    const versions = [writer.cr, ...children].map(({ metadata }) => metadata.resourceVersion);
    // What else it has read may have changed since.
    const { cross, hookReads } = writer.revision;
    const earlier = cross.length + hookReads.length > 0 ? undefined : this.#expenses.get(memory)?.hookCall;
    const output = earlier && earlier.versions.join() === versions.join() ? earlier.output : await call();
    attempt.hookCall = { versions, output };
    if (!failedOn || !isSameOutput(failedOn, output)) return output;
    const afterMs = output.requeueAfterMs;
    throw meter.cutShort = new CutShort(afterMs === undefined ? { result: "done" } : { result: "requeue", afterMs });
  }
}

function failureOf(
  { run: { writer: { cr }, lookups, world }, hookCall }: Attempt,
  inputs: Inputs,
  report: Report,
): Failure | undefined {
  if (report.error || (report.recheckMs ?? world.timeline.next) !== undefined || cr.metadata.deletionTimestamp) {
    return undefined;
  }
  const isInStatus = !report.stall && conditionOf(cr, "Ready")?.reason === "RenderFailed";
  if (!report.stall && !isInStatus) return undefined;
  return { inputs, reads: [...report.reads, ...lookups.reads], hookOutput: hookCall?.output, isInStatus };
}

function hasSameInputs(failure: Failure, world: World, inputs: Inputs): boolean {
  try {
    return areSame(failure.inputs, inputs) &&
      failure.reads.every((read) =>
        read.is === "objects" ? areSame(read.found, world.read(read.kind, read.query)) : !world.findKind(read.query)
      );
  } catch {
    // A cache is loading or broken, which a whole reconcile knows how to handle.
    return false;
  }
}

function isSameOutput(a: HookOutput, b: HookOutput): boolean {
  return (["values", "resources", "status"] as const).every((part) => jsonEqual(a[part] ?? null, b[part] ?? null));
}
