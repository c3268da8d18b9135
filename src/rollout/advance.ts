// One step of a rollout: from its state and how each CR stands, to the next state. It is pure.
import { shortHash } from "../common/hash.ts";
import { canonicalJson } from "../common/json.ts";
import type { RolloutSettings } from "../katalog/katalog.ts";
import { readRollout } from "../katalog/rollout.ts";
import { type Failure, type Progress, revisionIn, type RolloutState, targetOf } from "../metadata/rollout.ts";
import { UNKNOWN } from "../reconcile/forecast.ts";
import { undo, withOutcome } from "./commands.ts";
import { Fleet, isOperating, type Member } from "./fleet.ts";
import { tidied } from "./history.ts";
import { type Candidate, needingApproval, nextWave, type Position, remainingWaves, unapprovedOf } from "./waves.ts";

export interface Circumstances {
  readonly settings: RolloutSettings | false;
  /** Milliseconds since 1970. */
  readonly now: number;
  /** This replica's Katalog is older than the state's, so it begins nothing. */
  readonly isOutdated?: boolean;
  /** The ids of the revisions that can't be loaded. */
  readonly lost?: ReadonlySet<string>;
}

export interface Step {
  readonly state: RolloutState;
  /** By key, what the next step waits for: that the CR has been reconciled, or that it is Ready. */
  readonly awaited: ReadonlyMap<string, "reconciled" | "ready">;
  /** The keys of the next wave's CRs whose forecasts have to be tried first. */
  readonly toTry: ReadonlySet<string>;
  /** When a timeout or a soak ends. */
  readonly dueAt: number;
}

type Pending = Candidate & { readonly member: Member };

const MOST_HELD_NAMED = 10;

export function advance(state: RolloutState, members: readonly Member[], circumstances: Circumstances): Step {
  return new Stepper(state, members, circumstances).step();
}

function hasFailed({ standing }: Member): boolean {
  return !!standing?.problem && (standing.problem.isStalled || standing.problem.reason.endsWith("Failed"));
}

export function settingsHashOf(settings: RolloutSettings | false): string {
  return shortHash(canonicalJson(settings)).slice(0, 12);
}

class Stepper {
  readonly #fleet: Fleet;
  readonly #circumstances: Circumstances;
  readonly #awaited = new Map<string, "reconciled" | "ready">();
  readonly #toTry = new Set<string>();
  #state: RolloutState;
  #dueAt = Infinity;

  constructor(state: RolloutState, members: readonly Member[], circumstances: Circumstances) {
    this.#state = state;
    this.#fleet = new Fleet(state, members);
    this.#circumstances = circumstances;
  }

  step(): Step {
    const { settings: own, isOutdated, lost } = this.#circumstances;
    if (!isOutdated) this.#noteSettings();
    const settings = own || (isOutdated && readRollout(true));
    const progress = settings ? this.#inWaves(settings) : this.#atOnce();
    const { stable, newest, attempt } = this.#state;
    const fallback = [attempt?.halt ? stable : this.#target, stable].find((id) => !lost?.has(id)) ?? newest;
    const state = tidied({ ...this.#state, ...this.#fleet.lists(fallback), progress });
    return { state, awaited: this.#awaited, toTry: this.#toTry, dueAt: this.#dueAt };
  }

  get #target(): string {
    return targetOf(this.#state);
  }

  get #now(): string {
    return new Date(this.#circumstances.now).toISOString();
  }

  #change(changes: Partial<RolloutState>): void {
    this.#state = { ...this.#state, ...changes };
  }

  #changeAttempt(changes: Partial<RolloutState["attempt"]>): void {
    this.#change({ attempt: { ...this.#state.attempt!, ...changes } });
  }

  /** New settings are how Git says "try again". A CR that is still hurt halts the rollout anew. */
  #noteSettings(): void {
    const settings = settingsHashOf(this.#circumstances.settings);
    if (settings === this.#state.settings) return;
    if (this.#state.attempt) this.#changeAttempt({ halt: undefined });
    this.#change({ settings, undo: this.#state.undo?.failure ? undefined : this.#state.undo, progress: undefined });
  }

  #atOnce(): Progress {
    const moving = this.#fleet.all.filter((member) => !member.pin && this.#fleet.revisionOf(member) !== this.#target);
    for (const member of moving) this.#fleet.place(member, this.#target);
    this.#fleet.hurt.clear();
    return this.#complete({ total: moving.length, waves: Math.min(moving.length, 1) });
  }

  #inWaves(declared: RolloutSettings): Progress {
    const fleet = this.#fleet;
    this.#judge(declared);
    const { attempt, undo, paused, progress: last } = this.#state;
    // The CRs go back to what they had a moment ago, and some are hurt meanwhile.
    const settings = undo?.isAbort ? { ...declared, waves: [], soakMs: 0 } : declared;
    const pausedBy = this.#circumstances.isOutdated
      ? "older replica"
      : paused
      ? "command"
      : settings.paused && !undo
      ? "katalog"
      : undefined;
    if (pausedBy || attempt?.halt) this.#recall();

    const behind = fleet.free.filter((member) =>
      fleet.revisionOf(member) !== this.#target || (fleet.hurt.has(member.id) && !fleet.moved.has(member.id))
    );
    const unsettled = this.#unsettled();
    const pending = this.#pendingAmong(behind, settings);
    const soakEndsAt = this.#soak(settings, unsettled.length === 0);
    const counts = this.#counts(settings, pending ?? [], unsettled);
    const total = pending ? counts.total : Math.max(last?.total ?? 0, counts.total);
    if (attempt?.halt) return { ...counts, total, phase: "halted" };
    if (pausedBy && behind.length > 0) return { ...counts, total, phase: "paused", pausedBy };
    // A new leader has to look at every CR again, which is no news.
    if (!pending) return last && !["complete", "paused"].includes(last.phase) ? last : { ...counts, phase: "checking" };
    if (unsettled.length > 0) return { ...counts, phase: "progressing" };
    if (soakEndsAt) return { ...counts, phase: "soaking", soakEndsAt };
    if (pending.length > 0) return this.#beginWave(settings, pending, counts);
    // A cleanup isn't switched half way, unless it has failed: the new revision may be what mends it.
    const stuck = fleet.all.filter((member) => member.hold === "leaving" && !member.pin && hasFailed(member));
    for (const member of [...behind, ...stuck]) fleet.place(member, this.#target);
    return this.#complete(counts);
  }

  /** Halts at a CR that the rollout has hurt, and ends an attempt whose revision is no longer the target. */
  #judge({ timeoutMs, onFailure }: RolloutSettings): void {
    const fleet = this.#fleet;
    for (const member of fleet.all) if (fleet.isWell(member)) fleet.hurt.delete(member.id);
    const { attempt, stable, undo: undone } = this.#state;
    if (attempt?.target === this.#target) {
      const failures = fleet.free.flatMap((member) => this.#failureOf(member, timeoutMs) ?? []);
      // On the way back to a revision that has completed, there is nothing to decide once the CRs have recovered.
      const isOver = attempt.target === stable &&
        fleet.free.every((member) => !fleet.watched.has(member.id) || fleet.isWell(member));
      const halt = (isOver ? undefined : attempt.halt) ?? failures.find(({ cause }) => cause === "stalled") ??
        failures[0];
      this.#changeAttempt({ halt });
      if (attempt.target !== stable) this.#state = withOutcome(this.#state, attempt.target, halt && "halted");
      const mayUndo = !undone && stable !== attempt.target && !this.#circumstances.lost?.has(stable);
      if (halt && onFailure === "undo" && mayUndo) this.#state = undo(this.#state, halt);
    }
    if (!attempt || attempt.target === this.#target) return;
    this.#recall();
    for (const member of fleet.all) {
      if (fleet.watched.has(member.id) && !fleet.isWell(member)) fleet.hurt.add(member.id);
    }
    fleet.endAttempt();
    this.#change({ attempt: undefined });
  }

  #failureOf(member: Member, timeoutMs: number): Failure | undefined {
    const fleet = this.#fleet;
    const problem = fleet.watched.has(member.id) && !fleet.isWell(member) && fleet.standingOf(member)?.problem;
    if (!problem || isOperating(problem)) return undefined;
    const { isStalled, since, ...about } = problem;
    const { target, waveStartedAt } = this.#state.attempt!;
    const deadline = Math.max(since, Date.parse(waveStartedAt)) + timeoutMs;
    if (!isStalled && deadline > this.#circumstances.now) return void (this.#dueAt = Math.min(this.#dueAt, deadline));
    fleet.hurt.add(member.id);
    const { number: revision } = revisionIn(this.#state, target);
    return { ...about, cr: member.key, revision, cause: isStalled ? "stalled" : "timeout", at: this.#now };
  }

  /** Takes the CRs that no worker has come to out of their wave, which is then to be begun again. */
  #recall(): void {
    const fleet = this.#fleet;
    const untouched = fleet.free.filter(({ id, untouchedOn }) => untouchedOn && fleet.moved.has(id));
    for (const member of untouched) {
      fleet.place(member, member.untouchedOn!);
      fleet.moved.delete(member.id);
      fleet.watched.delete(member.id);
    }
    if (untouched.length > 0) this.#changeAttempt({ wave: Math.max(this.#state.attempt!.wave - 1, 0) });
  }

  /** The moved CRs that the wave waits for. One that was broken before only has to have been reconciled. */
  #unsettled(): Member[] {
    const fleet = this.#fleet;
    const unsettled = fleet.free.filter((member) =>
      fleet.watched.has(member.id) ? !fleet.isWell(member) : fleet.moved.has(member.id) && !fleet.standingOf(member)
    );
    for (const { id, key } of unsettled) this.#awaited.set(key, fleet.watched.has(id) ? "ready" : "reconciled");
    return unsettled;
  }

  /** Those that have to go in a wave. Undefined until that is known of them all. */
  #pendingAmong(behind: readonly Member[], { timeoutMs }: RolloutSettings): Pending[] | undefined {
    const fleet = this.#fleet;
    let isKnown = true;
    const pending = behind.flatMap((member): Pending[] => {
      const { id, key, labels } = member;
      const standing = fleet.standingOf(member);
      const known = member.forecast?.revision === this.#target ? member.forecast : undefined;
      const forecast = fleet.revisionOf(member) === this.#target ? { ...UNKNOWN, trial: undefined } : known;
      if (!standing || !forecast) {
        this.#awaited.set(key, "reconciled");
        isKnown = false;
        return [];
      }
      // A revision that doesn't mend a hurt CR would hurt the next one too.
      const health = fleet.hurt.has(id) ? "hurt" : standing.problem ? "broken" : "ready";
      return forecast.changes || health === "hurt" ? [{ member, key, labels, health, forecast }] : [];
    });
    return isKnown ? this.#withCanary(pending, timeoutMs) : undefined;
  }

  /** One commit may edit every spec along with the Katalog. A CR that is only busy with its edit then has to stand in. */
  #withCanary(pending: Pending[], timeoutMs: number): Pending[] {
    if (this.#position.isProven || pending.length < 2 || pending.some(({ health }) => health !== "broken")) {
      return pending;
    }
    const canary = pending.find(({ member }) =>
      member.isEdited && !hasFailed(member) && member.standing!.problem!.since + timeoutMs > this.#circumstances.now
    );
    return pending.map((one) => one === canary ? { ...one, health: "ready" } : one);
  }

  /** When the wave's soak ends, if it hasn't. */
  #soak({ soakMs }: RolloutSettings, isSettled: boolean): string | undefined {
    const { attempt } = this.#state;
    if (!attempt || soakMs === 0) return undefined;
    const fleet = this.#fleet;
    // That a new leader hasn't seen a CR yet doesn't start the soak again.
    const isUnwell = (member: Member) =>
      fleet.watched.has(member.id) && fleet.standingOf(member) && !fleet.isWell(member);
    const readyAt = fleet.free.some(isUnwell) ? undefined : attempt.readyAt ?? (isSettled ? this.#now : undefined);
    this.#changeAttempt({ readyAt });
    const endsAt = readyAt ? Date.parse(readyAt) + soakMs : 0;
    if (endsAt <= this.#circumstances.now) return undefined;
    this.#dueAt = Math.min(this.#dueAt, endsAt);
    return new Date(endsAt).toISOString();
  }

  /** For when the present wave has ended, so that every watched CR is well. */
  get #position(): Position {
    const { free, moved, watched } = this.#fleet;
    const isProven = free.some(({ id }) => watched.has(id)) || !!this.#state.undo?.isAbort;
    return { wave: this.#state.attempt?.wave ?? 0, moved: moved.size, isProven };
  }

  #beginWave(settings: RolloutSettings, pending: readonly Pending[], counts: Omit<Progress, "phase">): Progress {
    const fleet = this.#fleet;
    const { attempt, approved = [], undo, progress: last } = this.#state;
    const allowed = [...settings.allowDeleting, ...approved];
    const deletions = undo?.isAbort ? undefined : needingApproval(pending, allowed, attempt?.unapproved);
    if (deletions) return { ...counts, phase: "awaitingApproval", deletions };
    const { members, wave } = nextWave(settings.waves, pending, this.#position);
    for (const { key, forecast } of members) if (forecast.trial === "due" && !undo?.isAbort) this.#toTry.add(key);
    for (const key of this.#toTry) this.#awaited.set(key, "reconciled");
    if (this.#toTry.size > 0) return last?.phase === "awaitingApproval" ? last : { ...counts, phase: "checking" };

    for (const { member, health } of members) {
      fleet.place(member, this.#target);
      fleet.moved.add(member.id);
      if (health !== "broken") fleet.watched.add(member.id);
    }
    const unapproved = (attempt?.unapproved ?? 0) +
      members.filter((one) => unapprovedOf(one, allowed).length > 0).length;
    const begun = (attempt?.begun ?? 0) + 1;
    this.#change({ attempt: { target: this.#target, wave, begun, waveStartedAt: this.#now, unapproved } });
    const left = pending.filter(({ member }) => !fleet.moved.has(member.id));
    return { ...this.#counts(settings, left, this.#unsettled()), phase: "progressing" };
  }

  #complete({ total, waves }: Pick<Progress, "total" | "waves">): Progress {
    const { stable, previous, progress: last, undo } = this.#state;
    const target = this.#target;
    if (!undo) this.#state = withOutcome(this.#state, target, "complete");
    this.#change({ stable: target, previous: stable === target ? previous : stable, attempt: undefined });
    this.#fleet.endAttempt();
    const figures = last?.phase === "complete" ? last : { total, updated: total, ready: total, wave: waves, waves };
    return { ...figures, ...this.#held(), phase: "complete" };
  }

  #counts(settings: RolloutSettings, pending: readonly Pending[], unsettled: Member[]): Omit<Progress, "phase"> {
    const fleet = this.#fleet;
    const updated = fleet.free.filter(({ id }) => fleet.moved.has(id)).length;
    const wave = this.#state.attempt?.begun ?? 0;
    const slowest = unsettled.find((member) => fleet.standingOf(member)?.problem);
    const { child, reason = "", message = "" } = slowest?.standing?.problem ?? {};
    return {
      total: updated + pending.length,
      updated,
      ready: updated - unsettled.length,
      wave,
      waves: wave + remainingWaves(settings.waves, pending, this.#position).length,
      waitingFor: slowest && { cr: slowest.key, child, reason, message },
      ...this.#held(),
    };
  }

  #held(): Pick<Progress, "held" | "heldCrs"> {
    const held = this.#fleet.all.filter((member) =>
      member.hold && member.hold !== "leaving" && this.#fleet.revisionOf(member) !== this.#target
    ).map(({ key }) => key).sort();
    return { held: held.length, heldCrs: held.length > 0 ? held.slice(0, MOST_HELD_NAMED) : undefined };
  }
}
