// Keeps the Secrets' values that one reconcile has handled out of every text that leaves it. Each CR has its own mask: a
// shared one would let a tenant garble others' messages, or test guesses at their Secrets.
import { Buffer } from "node:buffer";
import { asObject, entriesOf, getKey, isObject, type Json } from "../common/json.ts";
import type { KubeObject } from "../kube/objects.ts";

export const MASK = "(masked)";

/** A shorter text is found inside too many innocent ones, so it must stand alone. */
const SHORTEST_SOUGHT = 6;
/** A still shorter one must be quoted. */
const SHORTEST_WORD = 4;
/** A message may cut a value short, so this much of its start is enough. */
const HEAD = 16;
/** Of a line or a quoted string within a value, such as a token in a file. */
const SHORTEST_PART = 12;
const LONGEST_TEXT = 8192;

export class Mask {
  readonly #secrets = new Set<KubeObject>();
  readonly #computed = new Set<string>();
  readonly #names = new Set<string>();
  #forms: string[] | undefined;

  addSecret(secret: KubeObject): void {
    if (!this.#secrets.has(secret)) this.#forms = undefined;
    this.#secrets.add(secret);
  }

  /** For any object whose values may get into a message. */
  note(object: KubeObject): KubeObject {
    if (object.kind === "Secret") this.addSecret(object);
    return object;
  }

  /** Notes what a template made of a Secret's value or of a random one. */
  addComputed(value: Json | undefined): void {
    if (typeof value === "object" && value) {
      // Of a whole object, these only say which one it is.
      const content = getKey(value, "apiVersion") ? { ...value, apiVersion: null, kind: null, metadata: null } : value;
      return Object.values(content).forEach((item) => this.addComputed(item));
    }
    if (value === undefined || value === null || value === "" || typeof value === "boolean") return;
    if (!this.#computed.has(`${value}`)) this.#forms = undefined;
    this.#computed.add(`${value}`);
  }

  /** Secrets often hold a host or a user that is named after an object, and messages need those names. */
  addName(name: string | undefined): void {
    if (!name || this.#computed.has(name) || this.#names.has(name)) return;
    this.#names.add(name);
    this.#forms = undefined;
  }

  get isEmpty(): boolean {
    return this.#secrets.size + this.#computed.size === 0;
  }

  isComputed(value: Json): boolean {
    return Array.isArray(value) ? value.some((item) => this.isComputed(item)) : this.#computed.has(`${value}`);
  }

  /** Whether a field's value is, or contains, a secret one. */
  covers(value: Json | undefined): boolean {
    if (value === undefined || value === null || this.isEmpty) return false;
    if (Array.isArray(value) || isObject(value)) return Object.values(value).some((item) => this.covers(item));
    const text = `${value}`;
    return this.#sought().some((form) => form === text || (form.length >= SHORTEST_SOUGHT && text.includes(form)));
  }

  readonly text = (whole: string): string => {
    if (this.isEmpty) return whole;
    const text = whole.slice(0, LONGEST_TEXT);
    const hidden = new Uint8Array(text.length + 1);
    const names = [...this.#names].join(" ");
    for (const form of this.#sought()) {
      const head = form.slice(0, HEAD);
      markAll(form, names.includes(head) ? form : head, text, hidden);
    }
    let masked = "";
    for (let at = 0; at < text.length; at++) masked += !hidden[at] ? text[at] : hidden[at - 1] ? "" : MASK;
    return masked.replaceAll(`"${MASK}"`, MASK);
  };

  /** The value with each secret in it masked. */
  value(value: Json): Json {
    if (Array.isArray(value)) return value.map((item) => this.value(item));
    if (isObject(value)) return Object.fromEntries(entriesOf(value).map(([key, item]) => [key, this.value(item)]));
    if (typeof value === "string" && value.length <= LONGEST_TEXT) return this.text(value);
    return typeof value !== "boolean" && this.covers(value) ? MASK : value;
  }

  #sought(): string[] {
    if (this.#forms) return this.#forms;
    const stored = [...this.#secrets].flatMap(({ data, stringData }) => [
      ...Object.values(asObject(data)).flatMap((text) => [`${text}`, Buffer.from(`${text}`, "base64").toString()]),
      ...Object.values(asObject(stringData)).map(String),
    ]);
    const names = [...this.#names].join(" ");
    const forms = new Set([...stored, ...this.#computed].flatMap(formsOf));
    return this.#forms = [...forms].filter((form) => !names.includes(form));
  }
}

/** Masks only whole values, for data that must stay as it is otherwise. */
export function withoutSecrets(text: string, secrets: readonly string[]): string {
  const forms = secrets.filter(({ length }) => length >= SHORTEST_SOUGHT).flatMap(formsOf);
  return forms.flatMap((form) => [form, form.replaceAll("/", "\\/")])
    .reduce((masked, form) => masked.replaceAll(form, MASK), text);
}

/** The ways in which a server, a parser or a hook may repeat a value. */
function formsOf(value: string): string[] {
  const text = value.trim();
  const encoded = [value, text].map((form) => Buffer.from(form).toString("base64"));
  const parts = text.split(/["\n]/).map((part) => part.trim()).filter(({ length }) => length >= SHORTEST_PART);
  const quoted = JSON.stringify(text).slice(1, -1);
  const quotedByGo = quoted.replace(/[&<>]/g, (sign) => `\\u00${sign.charCodeAt(0).toString(16)}`);
  return [text, ...encoded, quoted, quotedByGo, encodeURIComponent(text.toWellFormed()), ...parts];
}

/** Marks each place where `head` stands, and as much of the rest of `form` as follows it. */
function markAll(form: string, head: string, text: string, hidden: Uint8Array): void {
  for (let start = text.indexOf(head); start >= 0;) {
    let end = start + head.length;
    while (end < text.length && text[end] === form[end - start]) end++;
    const around = `${text[start - 1] ?? " "}${text[end] ?? " "}`;
    const standsAlone = form.length >= SHORTEST_WORD ? !/[\p{L}\d]/u.test(around) : around === '""';
    if (form.length >= SHORTEST_SOUGHT || standsAlone) hidden.fill(1, start, end);
    start = text.indexOf(head, end);
  }
}
