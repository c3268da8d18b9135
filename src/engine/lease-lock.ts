import { type Clock, sleep, withDeadline } from "../common/clock.ts";
import { messageOf } from "../common/errors.ts";
import { asObject, type JsonObject } from "../common/json.ts";
import type { Logger } from "../common/logger.ts";
import { hasCode } from "../kube/errors.ts";
import { type KubeObject, microTime } from "../kube/objects.ts";
import { retryOnConflict } from "../kube/retry.ts";
import { LEASES, type Leases } from "./leases.ts";
import { Term } from "./term.ts";

export interface LeaseTimings {
  leaseDurationMs: number;
  renewDeadlineMs: number;
  retryPeriodMs: number;
}

export const TRANSITIONS = ["acquired", "released", "lost"] as const;
export type Transition = typeof TRANSITIONS[number];

export interface LeaseLockOptions extends LeaseTimings {
  name: string;
  identity: string;
  leases: Leases;
  clock: Clock;
  log: Logger;
  annotations(): Record<string, string>;
  /** Asked after the Lease is won and before the term starts. False gives it up again. */
  confirm?(signal: AbortSignal): Promise<boolean>;
  onTransition?(transition: Transition): void;
  onChange(): void;
}

type SpecChange = (spec: JsonObject, isNew: boolean) => JsonObject;

const RELEASE_TIMEOUT_MS = 3_000;

/** Takes, renews and releases one Lease, by client-go's rules. */
export class LeaseLock {
  readonly #options: LeaseLockOptions;
  #term: Term | undefined;
  #holding: Promise<void> | undefined;
  #resigning = new AbortController();
  /** Brings the next renewal forward. */
  #renewNow = new AbortController();
  #problem: string | undefined;

  constructor(options: LeaseLockOptions) {
    this.#options = options;
  }

  get term(): Term | undefined {
    return this.#term?.isValid ? this.#term : undefined;
  }

  /** From the start of an attempt until everything that follows from it has ended. */
  get isBusy(): boolean {
    return !!this.#holding;
  }

  /** Why the last request failed. */
  get problem(): string | undefined {
    return this.#problem;
  }

  /** Tries once to take the Lease, if it is free, and keeps it until `resign` or until it is lost. */
  acquire(): void {
    if (this.#holding || this.#isHeldByAnother()) return;
    this.#resigning = new AbortController();
    this.#holding = this.#serve(this.#resigning.signal).finally(() => {
      this.#holding = this.#term = undefined;
      this.#options.onChange();
    });
  }

  /** Drains the term's work, renewing meanwhile, and then releases the Lease. */
  async resign(): Promise<void> {
    this.#resigning.abort();
    await this.#holding;
  }

  /** To be called when the Leases change, so that a takeover ends our term at once. */
  review(): void {
    const observed = this.#options.leases.get(this.#options.name);
    if (this.#isHeldByAnother()) this.#term?.end(`"${observed?.holder}" holds it`);
    // The Lease was deleted. Recreate it at once, or a replica that starts now would not know that we lead.
    else if (!observed?.lease && !this.#problem) this.#renewNow.abort();
  }

  #isHeldByAnother(): boolean {
    const { leases, name, identity } = this.#options;
    return leases.isHeld(leases.get(name)) && leases.get(name)?.holder !== identity;
  }

  async #serve(resigning: AbortSignal): Promise<void> {
    const { clock, log, retryPeriodMs, confirm, onTransition, onChange } = this.#options;
    const term = new Term(clock);
    term.extend(this.#options.renewDeadlineMs);
    const isWon = await this.#renew(term);
    if (!isWon || !(await confirm?.(term.abort).catch(() => false) ?? true) || !term.isValid) {
      term.end("it was never held");
      if (isWon) await this.#release();
      if (!this.#isHeldByAnother()) await sleep(clock, retryPeriodMs * (1 + 1.2 * clock.random()), resigning);
      return;
    }
    this.#term = term;
    log.info("Took the Lease");
    onTransition?.("acquired");
    onChange();
    const drained = new AbortController();
    const renewing = this.#keepRenewing(term, AbortSignal.any([drained.signal, term.abort]));
    await sleep(clock, Infinity, AbortSignal.any([resigning, term.abort]));
    if (term.abort.aborted) log.warn(`${messageOf(term.abort.reason)}. Writes have stopped`, { error: this.#problem });
    onChange();
    await term.drain();

    drained.abort();
    await renewing;
    const mayRelease = term.isValid;
    term.end("it was released");
    onTransition?.(mayRelease ? "released" : "lost");
    if (mayRelease && await this.#release()) log.info("Released the Lease");
  }

  async #keepRenewing(term: Term, signal: AbortSignal): Promise<void> {
    for (;;) {
      this.#renewNow = new AbortController();
      await sleep(this.#options.clock, this.#options.retryPeriodMs, AbortSignal.any([signal, this.#renewNow.signal]));
      if (signal.aborted || !term.isValid) return;
      await this.#renew(term);
    }
  }

  async #renew(term: Term): Promise<boolean> {
    const { clock, identity, leaseDurationMs, renewDeadlineMs } = this.#options;
    // The deadline runs from the send, since other replicas count from when they see the write, which is later.
    const sentAt = clock.now();
    const isWritten = await this.#write(term.abort, renewDeadlineMs / 2, (spec, isNew) => {
      const now = microTime(clock.date());
      const isOurs = spec.holderIdentity === identity;
      return {
        holderIdentity: identity,
        leaseDurationSeconds: Math.ceil(leaseDurationMs / 1000),
        acquireTime: isOurs ? spec.acquireTime : now,
        renewTime: now,
        leaseTransitions: Number(spec.leaseTransitions ?? 0) + (isOurs || isNew ? 0 : 1),
      };
    });
    if (isWritten) term.extend(sentAt + renewDeadlineMs - clock.now());
    this.review();
    return isWritten;
  }

  #release(): Promise<boolean> {
    const renewTime = microTime(this.#options.clock.date());
    const released = { holderIdentity: "", leaseDurationSeconds: 1, renewTime };
    return this.#write(undefined, RELEASE_TIMEOUT_MS, () => released);
  }

  /** Gives whether it was written. A failure is logged, and kept as `problem`. */
  async #write(outer: AbortSignal | undefined, ms: number, change: SpecChange): Promise<boolean> {
    const { leases, name, clock, log } = this.#options;
    const deadline = { ms, problem: "The API server did not answer in time", outer };
    try {
      const isWritten = await withDeadline(clock, deadline, (signal) => this.#compareAndSwap(change, signal));
      this.#problem = undefined;
      return isWritten;
    } catch (error) {
      if (outer?.aborted) return false;
      const problem = `Cannot write the Lease ${leases.namespace}/${name}: ${messageOf(error)}`;
      if (problem !== this.#problem) log.warn(problem);
      this.#problem = problem;
      return false;
    }
  }

  /** If our copy turns out to be old, it reads the Lease and tries again. */
  #compareAndSwap(change: SpecChange, signal: AbortSignal): Promise<boolean> {
    const { leases, name, annotations } = this.#options;
    let known: KubeObject | undefined;
    return retryOnConflict(async (isRetry) => {
      if (isRetry) await leases.refresh(name, signal);
      if (this.#isHeldByAnother()) return false;
      known = leases.get(name)?.lease;
      const metadata = { ...known?.metadata, name, namespace: leases.namespace };
      const lease = {
        apiVersion: "coordination.k8s.io/v1",
        kind: "Lease",
        metadata: { ...metadata, annotations: { ...metadata.annotations, ...annotations() } },
        spec: { ...asObject(known?.spec), ...change(asObject(known?.spec), !known) },
      };
      leases.remember(await leases.client[known ? "replace" : "create"](LEASES, lease, { signal }));
      return true;
    }, (error) => hasCode(error, 409) || (!!known && hasCode(error, 404)));
  }
}
