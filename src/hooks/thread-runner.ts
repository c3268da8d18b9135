import { shortHash } from "../common/hash.ts";
import { type JsonObject, stringifyJson } from "../common/json.ts";
import { RecentMap } from "../common/recent-map.ts";
import { keyOf, type KubeObject } from "../kube/objects.ts";
import { type HookCall, hookFailure } from "./call.ts";
import { NO_VIEW } from "./client.ts";
import { MaskedLog } from "./masked-log.ts";
import { outputOf, type Returned } from "./result.ts";
import type { HookOutput, HookRunner } from "./runner.ts";
import { type Fault, Interrupted, type ThreadOptions } from "./thread.ts";
import { type AloneOptions, Threads } from "./threads.ts";

/** A CR that has broken a thread, and whose calls therefore run alone. */
interface Offender {
  /** A hash of its last call's inputs. Undefined at first if code that outlived a call broke the thread. */
  inputs?: string;
  /** The error of its last call, if that failed. */
  error?: unknown;
  mayFillMemory: boolean;
  /** Its calls succeed, and leave something running that breaks the thread later. */
  leavesFault: boolean;
}

const OFFENDERS_REMEMBERED = 1000;
/** How long the retry of a call that broke its thread may keep one of the entry's workers. */
const RETRY_WAIT_MS = 1000;

function inputsOf({ hook, cr }: HookCall): string {
  return shortHash(stringifyJson([hook, cr.metadata.uid ?? null, cr.spec ?? null]));
}

/** Runs a module's hooks in a thread that all CRs share. A CR that breaks the thread gets threads of its own. */
export class ThreadRunner implements HookRunner {
  readonly #options: ThreadOptions & { args: JsonObject };
  readonly #threads: Threads;
  readonly #maskedLog: MaskedLog;
  readonly #closed = new AbortController();
  readonly #offenders = new RecentMap<Offender>(OFFENDERS_REMEMBERED);
  /** The one retry that is under way, of a call that broke its thread. */
  #retry?: { key: string; cancel: AbortController };

  constructor(options: ThreadOptions & { args: JsonObject }) {
    this.#options = options;
    this.#maskedLog = new MaskedLog(options.log);
    this.#threads = new Threads({ ...options, log: this.#maskedLog.log }, this.#closed.signal);
  }

  async reconcile(cr: KubeObject, children: KubeObject[], signal: AbortSignal, view = NO_VIEW): Promise<HookOutput> {
    return outputOf(await this.#call({ hook: "reconcile", cr, children, args: this.#options.args, ...view }, signal));
  }

  async finalize(cr: KubeObject, children: KubeObject[], signal: AbortSignal, view = NO_VIEW): Promise<void> {
    await this.#call({ hook: "finalize", cr, children, args: this.#options.args, ...view }, signal);
  }

  problem(): string | undefined {
    return this.#threads.problem();
  }

  close(): Promise<void> {
    this.#closed.abort(new Error("The operator stopped"));
    return Promise.resolve();
  }

  async #call(given: HookCall, signal: AbortSignal): Promise<Returned> {
    signal.throwIfAborted();
    const call = this.#maskedLog.noting(given);
    const key = keyOf(call.cr.metadata);
    const offender = this.#offenders.get(key);
    if (!offender) return await this.#callShared(key, call, signal);
    if (offender.error && offender.inputs === inputsOf(call)) return await this.#callAgain(key, call, offender);
    if (this.#retry?.key === key) this.#retry.cancel.abort();
    return await this.#callAlone(key, call, signal, offender);
  }

  async #callShared(key: string, call: HookCall, signal: AbortSignal, isFirstTry = true): Promise<Returned> {
    try {
      return await this.#threads.runShared(call, signal, (fault) => {
        if (fault.key) this.#offenders.set(fault.key, { mayFillMemory: false, leavesFault: true });
      });
    } catch (error) {
      if (!(error instanceof Interrupted)) throw error;
      const { fault } = error;
      if (fault.key === key || fault.kind === "loading") throw this.#blame(key, call, fault);
      // The memory may have leaked over many calls, so try once more on the new shared thread.
      if (fault.kind === "memory" && isFirstTry) return await this.#callShared(key, call, signal, false);
      // Not on the next shared thread, where another faulty CR could hold it up a second time.
      return await this.#callAlone(key, call, signal, { mayFillMemory: fault.kind === "memory" });
    }
  }

  /** Retries a call that broke its thread: one at a time and briefly awaited, so faulty CRs can't starve others. */
  async #callAgain(key: string, call: HookCall, offender: Offender): Promise<Returned> {
    if (this.#retry || this.#threads.isStuckOn(key)) throw offender.error;
    const cancel = new AbortController();
    this.#retry = { key, cancel };
    const outcome = this.#callAlone(key, call, cancel.signal, { ...offender, isSuspect: true })
      .finally(() => this.#retry = undefined);
    const { promise: timedOut, reject } = Promise.withResolvers<never>();
    const stopWaiting = this.#options.clock.after(RETRY_WAIT_MS, () => reject(offender.error));
    // If it succeeds later than that, the next call is an ordinary one.
    return await Promise.race([outcome, timedOut]).finally(stopWaiting);
  }

  async #callAlone(key: string, call: HookCall, signal: AbortSignal, alone: AloneOptions): Promise<Returned> {
    const offender = this.#offenders.get(key);
    const inputs = inputsOf(call);
    try {
      const returned = await this.#threads.runAlone(key, call, signal, alone);
      // Success doesn't clear a CR whose fault was in code left running, since that code was ended with the thread.
      const staysApart = offender?.leavesFault && (offender.inputs ?? inputs) === inputs;
      if (staysApart) Object.assign(offender, { inputs, error: undefined });
      else if (offender) this.#offenders.delete(key);
      return returned;
    } catch (error) {
      signal.throwIfAborted();
      if (error instanceof Interrupted) throw this.#blame(key, call, error.fault);
      if (offender) Object.assign(offender, { inputs, error: this.#maskedLog.masked(key, error) });
      throw error;
    }
  }

  #blame(key: string, call: HookCall, { kind, reason }: Fault): Error {
    const error = this.#maskedLog.masked(key, hookFailure(call.hook, reason));
    if (kind === "loading") return error;
    this.#offenders.set(key, { inputs: inputsOf(call), error, mayFillMemory: kind === "memory", leavesFault: false });
    return error;
  }
}
