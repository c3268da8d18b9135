import { Buffer } from "node:buffer";
import { isObject, type Json, type JsonObject, parseJson } from "../common/json.ts";
import type { WatchEvent } from "./client.ts";
import { ConnectionError } from "./errors.ts";

export type WatchLine = WatchEvent | { type: "ERROR"; object: JsonObject };

const TYPES: ReadonlySet<unknown> = new Set(["ADDED", "MODIFIED", "DELETED", "BOOKMARK", "ERROR"]);
const NEWLINE = 10;
// Several times the largest object that a server stores, even after JSON's escaping.
const LONGEST_LINE = 32 << 20;

/** Splits a watch's bytes into events, one a line, wherever the chunks happen to end. */
export class WatchDecoder {
  readonly #onLine: (line: WatchLine) => void;
  readonly #longestLine: number;
  #pending: Buffer[] = [];
  #pendingBytes = 0;

  constructor(onLine: (line: WatchLine) => void, longestLine = LONGEST_LINE) {
    this.#onLine = onLine;
    this.#longestLine = longestLine;
  }

  push(chunk: Buffer): void {
    let start = 0;
    for (let end; (end = chunk.indexOf(NEWLINE, start)) >= 0; start = end + 1) {
      this.#hold(chunk.subarray(start, end));
      this.end();
    }
    if (start < chunk.length) this.#hold(chunk.subarray(start));
  }

  /** Decodes what is held, so that a stream which stops inside an event is an error. */
  end(): void {
    const text = (this.#pending.length === 1 ? this.#pending[0]! : Buffer.concat(this.#pending)).toString();
    this.#pending = [];
    this.#pendingBytes = 0;
    if (text.trim() !== "") this.#onLine(decode(text));
  }

  #hold(bytes: Buffer): void {
    this.#pendingBytes += bytes.length;
    if (this.#pendingBytes > this.#longestLine) {
      throw new ConnectionError(`A watch event is longer than ${this.#longestLine} bytes`);
    }
    this.#pending.push(bytes);
  }
}

function decode(text: string): WatchLine {
  let line: Json;
  try {
    line = parseJson(text);
  } catch {
    throw new ConnectionError("A watch event is cut short or is not JSON");
  }
  const valid = isObject(line) && TYPES.has(line.type) && isObject(line.object) &&
    (line.type === "ERROR" || isObject(line.object.metadata));
  if (!valid) throw new ConnectionError("A watch event has no known type or no object");
  return line as unknown as WatchLine;
}
