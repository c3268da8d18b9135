// Sends a CR whose render is expensive to the slow lane, and doesn't repeat an expensive render that failed.
import { jsonEqual } from "../common/json.ts";
import type { SlowQueue } from "../engine/slow-lane.ts";
import { Stall } from "../expression/errors.ts";
import type { HookOutput, HookRunner } from "../hooks/runner.ts";
import { keyOf, type KubeObject } from "../kube/objects.ts";
import { conditionOf } from "../metadata/readiness.ts";
import { type Basis, isSameBasis } from "./basis.ts";
import type { Memory } from "./memory.ts";
import { CutShort, type MeteredPass, type Read } from "./metered-pass.ts";
import type { Pass } from "./pass.ts";

interface HookCall {
  /** The resourceVersions of the CR and of its children. */
  readonly versions: readonly (string | undefined)[];
  readonly output: HookOutput;
}

/** The inputs of a render that failed. */
interface Failure {
  readonly basis: Basis;
  readonly reads: readonly Read[];
  readonly hookOutput: HookOutput | undefined;
  /** Only the status failed to render. The rest of that pass may depend on more, so only resyncs are skipped. */
  readonly isInStatus: boolean;
}

/** What is known of a CR whose last render was expensive. */
interface Expense {
  readonly generation: number | undefined;
  /** Its last turn ended without a failed render. */
  readonly isProven?: boolean;
  /** Of a pass that gave way, for its turn to go on from. */
  readonly hookCall?: HookCall;
  readonly failure?: Failure;
}

interface Attempt {
  readonly pass: MeteredPass;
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

  /** The hooks that passes must call, so that giving way costs no second call. */
  wrap(hooks: HookRunner): HookRunner {
    return {
      reconcile: (cr, children, signal) =>
        this.#callHook(this.#attempts.get(keyOf(cr.metadata))!, children, () => hooks.reconcile(cr, children, signal)),
      finalize: (...call) => hooks.finalize(...call),
      close: () => hooks.close(),
    };
  }

  /** Runs `work`, which gives the error that it reported as a stall, if any. Throws `CutShort` if it isn't to finish. */
  async run(pass: MeteredPass, basis: Basis, isResync: boolean, work: () => Promise<unknown>): Promise<void> {
    const { key, memory, cr } = pass;
    const attempt: Attempt = { pass, failedOn: this.#admit(pass, basis, isResync) };
    this.#attempts.set(key, attempt);
    let failure: Failure | undefined;
    try {
      const stall = await work();
      if (pass.isExpensive) failure = failureOf(attempt, basis.map((part) => part === cr ? pass.cr : part), stall);
    } catch (error) {
      if (!pass.cutShort) throw error;
    } finally {
      this.#attempts.delete(key);
      if (!pass.cutShort) this.#finished(pass, failure, isResync);
    }
    if (!pass.cutShort) return;
    if (pass.cutShort.outcome.result === "deferred") {
      const { hookCall } = attempt;
      // If it gave way before its hook, what was known still stands.
      const known = { ...this.#expenses.get(memory), ...hookCall && { hookCall, failure: undefined } };
      this.#expenses.set(memory, { ...known, generation: cr.metadata.generation });
      this.#queue.add(key, known.isProven);
    }
    throw pass.cutShort;
  }

  /** Makes a pass that only looks at a CR fail at once, where the last render was expensive and failed. */
  spare(pass: Pass, memory: Memory): void {
    const failure = this.#expenses.get(memory)?.failure;
    if (!failure || failure.isInStatus) return;
    pass.meter = () => {
      throw new Stall("RenderFailed", "The last render failed");
    };
  }

  /** For when an input has changed that no pass notes, such as a schema. */
  doubt(memory: Memory): void {
    const known = this.#expenses.get(memory);
    if (known) this.#expenses.set(memory, { ...known, hookCall: undefined, failure: undefined });
  }

  /** Throws `CutShort` if the pass needn't start, or not yet. Gives the hook's output on which it would fail again. */
  #admit(pass: MeteredPass, basis: Basis, isResync: boolean): HookOutput | undefined {
    const { key, memory, cr } = pass;
    const queue = this.#queue;
    if (queue.hasTurn(key)) pass.onSpent = (ms) => queue.lane.spend(ms);
    const known = this.#expenses.get(memory);
    if (!known) return undefined;
    const { failure } = known;
    if (failure && (isResync || !failure.isInStatus) && hasSameInputs(failure, pass, basis)) {
      if (failure.hookOutput) return failure.hookOutput;
      throw new CutShort({ result: "done" });
    }
    // A new spec may be a cheap one, so it is tried at once.
    if (queue.hasTurn(key) || known.generation !== cr.metadata.generation) return undefined;
    this.#expenses.set(memory, { ...known, failure: undefined });
    queue.add(key, known.isProven);
    throw new CutShort({ result: "deferred" });
  }

  #finished(pass: MeteredPass, failure: Failure | undefined, isResync: boolean): void {
    const { key, memory, cr, isExpensive } = pass;
    if (failure) this.#queue.lane.waste(pass.spentMs);
    this.#queue.delete(key);
    if (isExpensive) this.#expenses.set(memory, { generation: cr.metadata.generation, failure, isProven: !failure });
    else this.#expenses.delete(memory);
    if (!isExpensive && !isResync) this.#queue.lane.noteOrdinaryWork();
  }

  async #callHook(attempt: Attempt, children: KubeObject[], call: () => Promise<HookOutput>): Promise<HookOutput> {
    const { pass, failedOn } = attempt;
    const versions = [pass.cr, ...children].map(({ metadata }) => metadata.resourceVersion);
    const earlier = this.#expenses.get(pass.memory)?.hookCall;
    const output = earlier && earlier.versions.join() === versions.join() ? earlier.output : await call();
    attempt.hookCall = { versions, output };
    if (!failedOn || !isSameOutput(failedOn, output)) return output;
    const afterMs = output.requeueAfterMs;
    throw pass.cutShort = new CutShort(afterMs === undefined ? { result: "done" } : { result: "requeue", afterMs });
  }
}

/** `basis` has the CR as our own writes left it, since they are no reason to render again. */
function failureOf({ pass, hookCall }: Attempt, basis: Basis, stall: unknown): Failure | undefined {
  const hookOutput = hookCall?.output;
  const dependsOnTime = pass.timers > (hookOutput?.requeueAfterMs === undefined ? 0 : 1);
  if (dependsOnTime || pass.cr.metadata.deletionTimestamp) return undefined;
  const isInStatus = !stall && conditionOf(pass.cr, "Ready")?.reason === "RenderFailed";
  return stall instanceof Stall || isInStatus ? { basis, reads: pass.reads, hookOutput, isInStatus } : undefined;
}

function hasSameInputs(failure: Failure, pass: Pass, basis: Basis): boolean {
  try {
    return isSameBasis(failure.basis, basis) &&
      failure.reads.every(({ kind, query, found }) => isSameBasis(found, pass.read(kind, query)));
  } catch {
    // A cache is loading or broken, which a whole pass knows how to handle.
    return false;
  }
}

function isSameOutput(a: HookOutput, b: HookOutput): boolean {
  return (["values", "resources", "status"] as const).every((part) => jsonEqual(a[part] ?? null, b[part] ?? null));
}
