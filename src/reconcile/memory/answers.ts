import { backoffMs } from "../../common/backoff.ts";
import { type ExternalCall, isReadOnly } from "../../compile/external.ts";
import type { HttpAnswer } from "../../render/http-answer.ts";

const RETRIES = { initialMs: 1000, maxMs: 5 * 60_000 };
const MOST_CHANGES = 10;
const WINDOW_MS = 60_000;

/** What a call is made for. The first two are digests. */
export interface Occasion {
  readonly request: string;
  readonly credential: string;
  readonly generation: number | undefined;
}

interface Kept extends Occasion {
  readonly answer: HttpAnswer;
  /** In milliseconds since 1970. */
  readonly at: number;
  /** How many times in a row it has failed. */
  readonly failures: number;
  /** When the request changed while the spec didn't. */
  readonly changes: readonly number[];
  /** Someone has asked for a reconcile since. */
  readonly isDoubted?: boolean;
}

/** The latest answer to each of a CR's calls. */
export class Answers {
  #kept: Map<string, Kept> | undefined;

  /** The answer to this request, with the time at which it has to be sent again. */
  find(call: ExternalCall, occasion: Occasion): { answer: HttpAnswer; until: number } | undefined {
    const kept = this.#kept?.get(call.name);
    if (kept?.request !== occasion.request) return undefined;
    const { answer, at, failures } = kept;
    const mayRepeat = failures > 0 || (!call.isRecorded && (isReadOnly(call) || call.keepMs < Infinity));
    const isEdited = (failures > 0 || call.followsSpec) && kept.generation !== occasion.generation;
    if (mayRepeat && (kept.isDoubted || isEdited || kept.credential !== occasion.credential)) {
      return { answer, until: 0 };
    }
    // An outage mustn't bring more calls than health does, where an answer isn't needed to go on.
    const retryMs = call.continuesOnError && call.keepMs < Infinity
      ? Math.min(call.keepMs, RETRIES.maxMs)
      : backoffMs(RETRIES, failures - 1);
    return { answer, until: at + (failures > 0 ? retryMs : call.keepMs) };
  }

  /** The time before which another request must not be sent. One that follows from its own answer would never rest. */
  pausedUntil(name: string, { request, generation }: Occasion): number {
    const kept = this.#kept?.get(name);
    const isChange = kept && kept.request !== request && kept.generation === generation;
    return isChange && kept.changes.length === MOST_CHANGES ? kept.changes[0]! + WINDOW_MS : 0;
  }

  keep(name: string, occasion: Occasion, answer: HttpAnswer, at: number): void {
    const last = this.#kept?.get(name);
    const isSame = last?.request === occasion.request;
    const earlier = last && last.generation === occasion.generation ? last.changes : undefined;
    const changes = !earlier || isSame ? earlier ?? [] : [...earlier, at].slice(-MOST_CHANGES);
    const failures = answer.error ? 1 + (isSame ? last.failures : 0) : 0;
    (this.#kept ??= new Map()).set(name, { ...occasion, answer, at, failures, changes });
  }

  /** Has each call made again, unless it has succeeded and is one that isn't repeated. */
  doubt(): void {
    for (const [name, kept] of this.#kept ?? []) this.#kept!.set(name, { ...kept, isDoubted: true });
  }

  /** For another revision, against which the failures of this one must not count. */
  successes(): Answers {
    const copy = new Answers();
    const good = [...this.#kept ?? []].filter(([, { failures }]) => failures === 0);
    if (good.length > 0) copy.#kept = new Map(good);
    return copy;
  }
}
