// Renders an HTTP call to a plain request, and finds its credential. Both are pure.
import { Buffer } from "node:buffer";
import { asText, entriesOf, getKey, isObject, type Json, stringifyJson } from "../common/json.ts";
import { MIB } from "../common/numbers.ts";
import type { HttpCall } from "../compile/http/call.ts";
import { finishUrl } from "../compile/http/url.ts";
import { Pending, RenderError } from "../expression/errors.ts";
import { evaluate, evaluateText, type Scope } from "../expression/evaluate.ts";
import type { Value } from "../expression/expression.ts";
import { findBuiltinKinds } from "../kube/builtin-kinds.ts";
import { ANY } from "../kube/field-type.ts";
import { keyOf, type ObjectName } from "../kube/objects.ts";
import { SECRET } from "../metadata/marks.ts";
import { printValue } from "../template/mod.ts";
import { childKey, type Subject } from "./candidates.ts";
import { readOne, sourceNamespace } from "./cross.ts";
import type { Credential, HttpRequest } from "./http-answer.ts";

/** The Secret that has a call's token isn't there, or lacks the key. */
export class SecretMissing extends Pending {
  /** As a child's. */
  readonly key: string;

  constructor(name: ObjectName, key?: string) {
    super(`the ${key ? `key "${key}" of the ` : ""}Secret ${keyOf(name)}`);
    this.key = childKey(SECRET, name);
  }
}

const LONGEST_HEADER = 8192;
const SECRETS = findBuiltinKinds({ kind: "Secret" })[0]!;

/** Throws `Pending` while a value that it needs isn't there, and a `RenderError` for any other fault. */
export function renderRequest(call: HttpCall, scope: Scope): HttpRequest {
  const url = finishUrl(evaluateText(call.url, scope)!, call.url);
  const headers = [...call.headers].flatMap(([name, value]) => {
    const text = evaluateText(value, scope);
    return text === undefined ? [] : [[name, headerValue(text, value)] as const];
  });
  const value = evaluate(call.body, ANY, { ...scope, keepsNull: true });
  if (value === undefined) return { method: call.method, url, headers: Object.fromEntries(headers) };
  const body = textOf(value, call);
  if (Buffer.byteLength(body) > MIB) throw new RenderError(call.body!, "The body is larger than the limit of 1 MiB");
  const isJson = call.format === "json"
    ? typeof value !== "string" || parses(body)
    : /^\s*[[{]/.test(body) && parses(body);
  if (call.format === "json" && !isJson) {
    throw new RenderError(call.body!, 'The body is not valid JSON. For other text, set the header "Content-Type"');
  }
  const type = isJson && call.format !== "text" ? "application/json" : "text/plain; charset=utf-8";
  return { method: call.method, url, headers: { "content-type": type, ...Object.fromEntries(headers) }, body };
}

function textOf(body: Json, { format }: HttpCall): string {
  if (typeof body === "string") return body;
  if (format !== "form" || !isObject(body)) return stringifyJson(body);
  const fields = entriesOf(body).flatMap(([key, value]) => [value ?? []].flat().map((one) => [key, printValue(one)]));
  return new URLSearchParams(fields).toString();
}

function parses(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/** A line break would start another header, and HTTP gives no meaning to bytes outside ASCII. */
function headerValue(text: string, declared: Value): string {
  const value = text.trim().toWellFormed().replace(/[^ -~]+/g, encodeURIComponent);
  if (value.length > LONGEST_HEADER) throw new RenderError(declared, "The header is longer than the limit of 8 KiB");
  return value;
}

/** The Secret is read as `cross` would read it, within the namespace rules. Throws `Pending` while it is missing. */
export function credentialFor({ auth }: HttpCall, scope: Scope, subject: Subject): Credential | undefined {
  if (!auth?.secretRef) return auth && { env: auth.env! };
  const { secretRef } = auth;
  const name = evaluateText(secretRef.name, scope);
  if (!name) throw new RenderError(secretRef.name, "The Secret has no name");
  const namespace = sourceNamespace(SECRETS, secretRef.namespace, auth, scope, subject);
  const secret = readOne(SECRETS, { name, namespace }, secretRef.name, subject);
  if (!secret) throw new SecretMissing({ name, namespace });
  const token = Buffer.from(asText(getKey(secret.data, secretRef.key)), "base64").toString().trim();
  if (!token) throw new SecretMissing({ name, namespace }, secretRef.key);
  return { token };
}
