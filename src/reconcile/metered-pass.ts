import type { Outcome } from "../engine/workers.ts";
import type { KubeObject, ObjectName } from "../kube/objects.ts";
import type { KindInfo } from "../kube/openapi.ts";
import type { ObjectQuery } from "../render/world.ts";
import { Pass } from "./pass.ts";

/** What an ordinary pass may spend without letting go of the event loop: a twentieth of a render's budget. */
export const ALLOWANCE_STEPS = 50_000;
/** Building and hashing a manifest costs far more than its templates do. */
const STEPS_PER_CHILD = 250;

/** Ends a pass with no status and no failure. It is no `UserError`, so nothing takes it for a template's fault. */
export class CutShort extends Error {
  readonly outcome: Outcome;

  constructor(outcome: Outcome) {
    super("The reconcile was cut short");
    this.outcome = outcome;
  }
}

export interface Read {
  readonly kind: KindInfo;
  readonly query: ObjectQuery;
  readonly found: readonly KubeObject[];
}

/** A pass that counts what its renders cost, and notes what they read. */
export class MeteredPass extends Pass {
  readonly reads: Read[] = [];
  /** How often it has asked to be run again after a time. */
  timers = 0;
  isExpensive = false;
  /** For how long its renders have held the event loop. */
  spentMs = 0;
  /** Once set, every further cost throws it again, in case something caught it. */
  cutShort: CutShort | undefined;
  /** Set during a turn in the slow lane. It hears how long the event loop was held, and lifts the allowance. */
  onSpent: ((ms: number) => void) | undefined;
  /** Since the event loop was last let go. */
  #steps: number | undefined;

  override meter = (steps: number): void => {
    this.#count(steps);
    if (this.isExpensive && !this.onSpent) this.cutShort ??= new CutShort({ result: "deferred" });
    if (this.cutShort) throw this.cutShort;
  };

  override child(kind: KindInfo, name: ObjectName): KubeObject | undefined {
    this.#count(STEPS_PER_CHILD);
    return super.child(kind, name);
  }

  override read(kind: KindInfo, query: ObjectQuery): KubeObject[] {
    const found = super.read(kind, query);
    this.reads.push({ kind, query, found: [...found] });
    return found;
  }

  override requeueWithin(ms: number): void {
    this.timers++;
    super.requeueWithin(ms);
  }

  #count(steps: number): void {
    if (this.#steps === undefined) this.#startCounting();
    this.#steps = (this.#steps ?? 0) + steps;
    this.isExpensive ||= this.#steps > ALLOWANCE_STEPS;
  }

  /** Rendering is synchronous, so a microtask runs just after it. */
  #startCounting(): void {
    const { clock } = this.context;
    const startedAt = clock.now();
    void Promise.resolve().then(() => {
      this.#steps = undefined;
      const ms = clock.now() - startedAt;
      this.spentMs += ms;
      this.onSpent?.(ms);
    });
  }
}
