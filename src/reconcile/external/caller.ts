// Answers a render's calls from memory, and makes those that are due if the reconcile has allowed it.
import { NotLoaded } from "../../cache/not-loaded.ts";
import { shortHash } from "../../common/hash.ts";
import { canonicalJson } from "../../common/json.ts";
import { type ExternalCall, isReadOnly } from "../../compile/external.ts";
import { Pending } from "../../expression/errors.ts";
import type { Timeline } from "../../expression/timeline.ts";
import type { RecordedCall } from "../../metadata/record.ts";
import {
  type Credential,
  failureOf,
  type HttpAnswer,
  type HttpRequest,
  type Question,
} from "../../render/http-answer.ts";
import type { Context } from "../context.ts";
import type { CrWriter } from "../cr/cr-writer.ts";
import type { RecordKeeper } from "../cr/record-keeper.ts";
import type { Answers, Occasion } from "../memory/answers.ts";
import { fieldsToRecord, recordedAnswer } from "./recorded-answer.ts";
import { sendRequest } from "./send.ts";

interface Parts {
  readonly context: Context;
  readonly writer: CrWriter;
  readonly records: RecordKeeper;
  readonly answers: Answers;
  readonly timeline: Timeline;
}

/** After any other failure, the server may have done what it was asked. A 409 may say that it has already. */
function isRefusal({ status }: HttpAnswer): boolean {
  return status >= 400 && status < 500 && status !== 409;
}

/** For one reconcile. */
export class Caller {
  readonly #parts: Parts;
  #mayMake: ((call: ExternalCall) => boolean) | undefined;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /** Until then nothing is sent, so that whoever only looks at a CR has no effect. */
  allow(mayMake: (call: ExternalCall) => boolean): void {
    if (!this.#parts.context.isDryRun) this.#mayMake = mayMake;
  }

  answerTo({ call, request, credential, isLook }: Question): HttpAnswer | undefined {
    const { writer, records, answers, timeline } = this.#parts;
    const recorded = call.isRecorded ? records.record.calls?.[call.name] : undefined;
    const isDone = call.isOnce && !!recorded?.status;
    const occasion: Occasion = {
      request: isDone ? recorded.request : shortHash(canonicalJson([request, [...call.expectedStatus]])),
      credential: credential instanceof Pending ? "" : shortHash(canonicalJson(credential ?? null)),
      generation: writer.cr.metadata.generation,
    };
    const mayMake = !isLook && !!this.#mayMake?.(call);
    const kept = answers.find(call, occasion);
    if (kept && (!mayMake || !timeline.hasReached(kept.until))) return kept.answer;
    const earlier = recorded?.request === occasion.request && recordedAnswer(call, recorded, writer.revision);
    if (earlier) return earlier;
    // The watch on the Secret says when to try again.
    if (credential instanceof Pending) return failureOf(call, `${credential.message} is missing`);
    if (!mayMake) return undefined;
    if (!timeline.hasReached(answers.pausedUntil(call.name, occasion))) {
      throw new Pending("a pause, because its request keeps changing");
    }
    throw new NotLoaded((signal) => this.#make(call, request, credential, occasion, signal));
  }

  async #make(
    call: ExternalCall,
    request: HttpRequest,
    credential: Credential | undefined,
    occasion: Occasion,
    signal: AbortSignal,
  ): Promise<void> {
    const { context: { clock, log }, writer, records, answers, timeline } = this.#parts;
    const last = records.record.calls?.[call.name];
    const intent = call.isRecorded ? await this.#record(call, this.#intentOf(call, occasion)) : undefined;
    const headers = intent && !isReadOnly(call) ? { "idempotency-key": intent.key } : undefined;
    const answer = await sendRequest(call, request, { clock, signal, credential, headers, mask: writer.mask });
    log.debug("Made a call", { call: call.name, status: answer.status, owner: writer.owner.words });
    // No answer may be over within the reconcile that got it, even if the clock is set back.
    answers.keep(call.name, occasion, answer, Math.max(clock.date().getTime(), timeline.now));
    if (intent && !answer.error) {
      const fields = fieldsToRecord(call, answer, writer.revision, writer.mask);
      await this.#record(call, { ...intent, status: answer.status, fields });
    } else if (intent && isRefusal(answer) && (!last || last.refused)) {
      await this.#record(call, { ...intent, refused: true });
    }
  }

  /** The key stays while the request does. One that comes back after another is a new one. */
  #intentOf({ name }: ExternalCall, { request }: Occasion): RecordedCall {
    const { writer, records } = this.#parts;
    const last = records.record.calls?.[name];
    if (last?.request === request) return { ...last, refused: undefined };
    return { request, key: shortHash(`${writer.cr.metadata.uid} ${name} ${request} ${last?.key ?? ""}`) };
  }

  async #record({ name }: ExternalCall, entry: RecordedCall): Promise<RecordedCall> {
    const { writer, records } = this.#parts;
    const declared = Object.entries(records.record.calls ?? {})
      .filter(([other]) => writer.revision.calls.some((call) => call.name === other));
    await records.save({ calls: { ...Object.fromEntries(declared), [name]: entry } });
    return entry;
  }
}
