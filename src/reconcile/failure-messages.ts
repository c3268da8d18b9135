// Keeps a failure whose text varies from costing a status write, an Event and a log line at every retry.
import { shortHash } from "../common/hash.ts";
import { MessageLimit } from "../engine/message-limit.ts";
import type { Blocker } from "../render/progress.ts";
import { asSeenByTemplates } from "../render/world.ts";
import type { Memory } from "./memory.ts";
import type { Pass } from "./pass.ts";

/** One pass can fail in both ways: in its own work, and by having its status refused. */
type Source = "pass" | "status";

export function isFailure(blocker: Blocker | undefined): blocker is Blocker {
  return !!blocker && (!!blocker.stalled || blocker.reason.endsWith("Failed"));
}

export class FailureMessages {
  readonly #limits = { pass: new WeakMap<Memory, MessageLimit>(), status: new WeakMap<Memory, MessageLimit>() };

  /** `holdup`, with the message that was last told if it is too soon for another. The CR is then looked at again. */
  limit(pass: Pass, source: Source, blocker: Blocker | undefined): Blocker | undefined {
    const limits = this.#limits[source];
    if (!isFailure(blocker)) {
      limits.delete(pass.memory);
      return blocker;
    }
    const limit = limits.get(pass.memory) ?? new MessageLimit(pass.context.clock);
    limits.set(pass.memory, limit);
    // Whoever edits the CR is answered at once.
    const { generation, labels, annotations } = asSeenByTemplates(pass.cr).metadata;
    const topic = shortHash(JSON.stringify([blocker.reason, generation, labels, annotations]));
    const { message, waitMs } = limit.offer(topic, blocker.message);
    if (waitMs) pass.requeueWithin(waitMs);
    return { ...blocker, message };
  }
}
