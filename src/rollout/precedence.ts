// Whether the leader's own Katalog is the one to roll out. While replicas are replaced one at a time, an old one may
// lead again, and must not roll everything back. But if only old ones are left, the update itself has been undone.
import { formatDuration } from "../common/duration.ts";
import type { Host } from "./host.ts";
import type { RolloutStore } from "./store.ts";

/** How long a replica whose Katalog has been superseded leads before it takes its own for the right one. */
const GRACE_MS = 5 * 60_000;
/** As long as a Lease lasts by default, after which a silent replica counts as gone. */
const ANSWER_WITHIN_MS = 15_000;
const ASK_EVERY_MS = 5_000;

/** The leader is to begin nothing, and to look again after `dueMs`. With `asks`, the state holds the roll call. */
interface Wait {
  readonly dueMs: number;
  readonly asks?: boolean;
}

/** For one stretch of leading. */
export class Precedence {
  readonly #host: Host;
  readonly #store: RolloutStore;
  #supersededAt: number | undefined;
  #askedAt: number | undefined;

  constructor(host: Host, store: RolloutStore) {
    this.#host = host;
    this.#store = store;
  }

  /** Undefined if the leader's own Katalog goes ahead. `isSuperseded` says that it has seen its revision give way. */
  waitFor(isSuperseded: boolean): Wait | undefined {
    if (isSuperseded) return this.#grace();
    this.#supersededAt = undefined;
    return this.#rollCall();
  }

  #grace(): Wait | undefined {
    const { clock, log } = this.#host;
    if (this.#supersededAt === undefined) {
      log.warn(
        "Another replica has a newer Katalog, so this one begins no wave. " +
          `If it still leads in ${formatDuration(GRACE_MS)}, its own Katalog is rolled out`,
      );
    }
    const dueMs = (this.#supersededAt ??= clock.now()) + GRACE_MS - clock.now();
    return dueMs > 0 ? { dueMs } : undefined;
  }

  /**
   * A replica that starts with an earlier revision is either an old one that has restarted, or the way back. Only the
   * others can tell which, so it asks whether any still has the newest.
   */
  #rollCall(): Wait | undefined {
    const { own, clock, log, isReplica } = this.#host;
    const { state, object, startedWith } = this.#store;
    const isEarlier = state && state.newest !== own.id && state.revisions.some(({ id }) => id === own.id);
    if (!isEarlier || !object || startedWith !== own || !isReplica()) return undefined;
    if (this.#askedAt === undefined) {
      log.warn(
        "This replica's Katalog is an earlier one. It is rolled out once no replica that has the newest " +
          `has answered for ${formatDuration(ANSWER_WITHIN_MS)}`,
      );
    } else {
      const dueMs = this.#askedAt + (state.rollCall ? ANSWER_WITHIN_MS : ASK_EVERY_MS) - clock.now();
      if (dueMs > 0) return { asks: state.rollCall, dueMs };
      if (state.rollCall) return undefined;
    }
    this.#askedAt = clock.now();
    return { asks: true, dueMs: ANSWER_WITHIN_MS };
  }
}
