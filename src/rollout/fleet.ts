// The CRs of a kind as a rollout sees them, and where each one is.
import type { RolloutState, UnreadyCr } from "../metadata/rollout.ts";
import type { Forecast } from "../reconcile/forecast.ts";

/** How a CR's last reconcile ended. */
export interface Standing {
  /** The id of the revision that it ran on. */
  readonly revision: string;
  /** Absent if the CR is Ready. `since` is in milliseconds since 1970. */
  readonly problem?: Omit<UnreadyCr, "cr"> & { readonly isStalled: boolean; readonly since: number };
  /** It has been Ready on this revision and edited since, so any problem is its author's. */
  readonly isExcused?: boolean;
}

/** An operation has its own timeouts, and may wait for a window, so it doesn't use up its wave's time. */
export function isOperating(problem: Standing["problem"]): boolean {
  return problem?.reason === "OperationWaiting" || problem?.reason === "OperationRunning";
}

export interface Member {
  /** Its `crIdOf`. */
  readonly id: string;
  /** `namespace/name` */
  readonly key: string;
  readonly labels?: Readonly<Record<string, string>>;
  /** Its spec has changed since it was created. */
  readonly isEdited?: boolean;
  /** It has never been reconciled, so it starts wherever new CRs do. */
  readonly isNew?: boolean;
  /** Why no rollout moves it. One that is being deleted, or is another Katalog's, is `leaving`. */
  readonly hold?: "paused" | "pinned" | "operating" | "leaving";
  /** The id of the revision that its pin names, or that its run of an operation began with. */
  readonly pin?: string;
  /** Absent until this leader has reconciled it. */
  readonly standing?: Standing;
  /** For the revision with this id. */
  readonly forecast?: Forecast & { readonly revision: string };
  /** Its wave has begun, but no worker has come to it: its children are still those of this revision. */
  readonly untouchedOn?: string;
}

/** The part of the state that lists CRs, while one step changes it. CRs that have gone are dropped. */
export class Fleet {
  /** Those that a rollout may move. */
  readonly free: readonly Member[];
  readonly all: readonly Member[];
  readonly moved: Set<string>;
  readonly watched: Set<string>;
  readonly hurt: Set<string>;
  readonly #excused: Set<string>;
  readonly #revisions = new Map<string, string>();

  constructor(state: RolloutState, members: readonly Member[]) {
    for (const { id, pin, isNew } of members) {
      const revision = pin ?? state.placements.get(id) ?? (isNew ? undefined : state.default);
      if (revision) this.#revisions.set(id, revision);
    }
    this.all = members.filter(({ id }) => this.#revisions.has(id));
    this.free = this.all.filter(({ hold }) => !hold);
    const present = (ids: ReadonlySet<string>) => new Set([...ids].filter((id) => this.#revisions.has(id)));
    this.moved = present(state.moved);
    this.watched = present(state.watched);
    this.hurt = present(state.hurt);
    // Only the leader that saw the edit knows of it, so the state has to tell the next.
    const excused = this.all.filter((member) => {
      const standing = this.standingOf(member);
      const isEdited = standing?.isExcused || state.excused.has(member.id);
      return this.watched.has(member.id) && isEdited && (!standing || standing.problem);
    });
    this.#excused = new Set(excused.map(({ id }) => id));
  }

  revisionOf({ id }: Member): string {
    return this.#revisions.get(id)!;
  }

  /** How it stands on the revision that it is on, if that is known. */
  standingOf(member: Member): Standing | undefined {
    return member.standing?.revision === this.revisionOf(member) ? member.standing : undefined;
  }

  isWell(member: Member): boolean {
    const standing = this.standingOf(member);
    return !!standing && (!standing.problem || !!standing.isExcused || this.#excused.has(member.id));
  }

  place({ id }: Member, revision: string): void {
    this.#revisions.set(id, revision);
  }

  /** Forgets which CRs the waves have moved. */
  endAttempt(): void {
    this.moved.clear();
    this.watched.clear();
  }

  /** For the state, when new CRs are to start on `fallback`. */
  lists(fallback: string): Pick<RolloutState, "default" | "placements" | "moved" | "watched" | "excused" | "hurt"> {
    const { moved, watched, hurt } = this;
    const placements = new Map([...this.#revisions].filter(([, revision]) => revision !== fallback));
    return { default: fallback, placements, moved, watched, excused: this.#excused.intersection(watched), hurt };
  }
}
