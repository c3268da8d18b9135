// Masks Secret values in a hook's log lines, which bypass the reconciler's mask and may come after the call has ended.
import { messageOf } from "../common/errors.ts";
import type { LogFields, Logger } from "../common/logger.ts";
import { RecentMap } from "../common/recent-map.ts";
import { keyOf, type KubeObject } from "../kube/objects.ts";
import { Mask } from "../metadata/mask.ts";
import type { HookCall } from "./call.ts";

/** As many as an entry can have workers. */
const CALLS_REMEMBERED = 1000;

export class MaskedLog {
  /** Takes the CR that a line is about from its `key` field. */
  readonly log: Logger;
  readonly #masks = new RecentMap<Mask>(CALLS_REMEMBERED);
  /** The Secrets of each CR's last call that read any. Its code may still be running when the next begins. */
  readonly #read = new RecentMap<KubeObject[]>(CALLS_REMEMBERED);
  /** The last call's mask, used for lines that don't say which CR they are about. */
  #latest: Mask | undefined;

  constructor(log: Logger) {
    this.log = this.#wrap(log, {});
  }

  /** The call, with what it is given and what it goes on to read noted. */
  noting(call: HookCall): HookCall {
    const { cr, children, cross, read } = call;
    const [key, mask] = [keyOf(cr.metadata), new Mask()];
    const secrets: KubeObject[] = [];
    const note = (objects: KubeObject[]) => {
      for (const object of objects) mask.note(object);
      if (!mask.isEmpty) this.#latest = this.#masks.set(key, mask);
    };
    const noteRead = (objects: KubeObject[]) => {
      note(objects);
      for (const object of objects) if (object.kind === "Secret") secrets.push(object);
      if (secrets.length > 0) this.#read.set(key, secrets);
      return objects;
    };
    note([cr, ...children, ...Object.values(cross.found).flat() as KubeObject[], ...this.#read.get(key) ?? []]);
    for (const { metadata } of [cr, ...children]) mask.addName(keyOf(metadata));
    return { ...call, read: (query) => read(query).then(noteRead) };
  }

  /** For an error that later reconciles repeat, which won't know what the call read. */
  masked(key: string, error: unknown): Error {
    return new Error(this.#masks.get(key)?.text(messageOf(error)) ?? messageOf(error));
  }

  #wrap(log: Logger, context: LogFields): Logger {
    const at = (level: Exclude<keyof Logger, "with">) => (message: string, fields?: LogFields) => {
      const key = fields?.key ?? context.key;
      const mask = key === undefined ? this.#latest : this.#masks.get(String(key));
      if (mask) log[level](mask.text(String(message)), fields && maskedFields(fields, mask));
      else log[level](message, fields);
    };
    return {
      debug: at("debug"),
      info: at("info"),
      warn: at("warn"),
      error: at("error"),
      with: (fields) => this.#wrap(log.with(fields), { ...context, ...fields }),
    };
  }
}

function maskedFields(fields: LogFields, mask: Mask): LogFields {
  function replace(_key: string, value: unknown): unknown {
    if (value instanceof Error || typeof value === "bigint") return mask.text(messageOf(value));
    return typeof value === "string" ? mask.text(value) : value;
  }
  try {
    return JSON.parse(JSON.stringify(fields, replace));
  } catch {
    // A cycle must not make logging throw.
    return { key: fields.key };
  }
}
