// Keeps a failure whose text varies from costing a status write, an Event and a log line at every retry.
import type { Clock } from "../../common/clock.ts";
import { shortHash } from "../../common/hash.ts";
import { MessageLimit } from "../../engine/message-limit.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { type Blocker, soonest } from "../../render/progress.ts";
import { asSeenByTemplates } from "../../render/world.ts";

/** One reconcile can fail in both ways: in its own work, and by having its status refused. */
type Source = "work" | "status";

export function isFailure(blocker: Blocker | undefined): blocker is Blocker {
  return !!blocker && (!!blocker.stalled || blocker.reason.endsWith("Failed"));
}

/** For one CR. */
export class FailureMessages {
  readonly #clock: Clock;
  #limits: Partial<Record<Source, MessageLimit>> | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  clear(): void {
    this.#limits = undefined;
  }

  /** `blocker`, with the message that was last told if it is too soon for another, and then with a time to recheck. */
  limit(cr: KubeObject, source: Source, blocker: Blocker | undefined): Blocker | undefined {
    if (!isFailure(blocker)) {
      delete this.#limits?.[source];
      return blocker;
    }
    const limit = (this.#limits ??= {})[source] ??= new MessageLimit(this.#clock);
    // Whoever edits the CR is answered at once.
    const { generation, labels, annotations } = asSeenByTemplates(cr).metadata;
    const topic = shortHash(JSON.stringify([blocker.reason, generation, labels, annotations]));
    const { message, waitMs } = limit.offer(topic, blocker.message);
    return { ...blocker, message, recheckMs: soonest(blocker.recheckMs, waitMs) };
  }
}
