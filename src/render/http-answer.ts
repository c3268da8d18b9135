// An HTTP call as plain data: what is sent, and what comes of it as templates see it.
import { STATUS_CODES } from "node:http";
import { UserError } from "../common/errors.ts";
import type { Json } from "../common/json.ts";
import type { ExternalCall } from "../compile/external.ts";
import type { HttpCall } from "../compile/http/call.ts";
import { type Pending, recover } from "../expression/errors.ts";
import { Budget, fromJson } from "../template/mod.ts";

/** It has no credential from `auth`, but a template may have put a Secret's value in any part of it. */
export type HttpRequest = {
  readonly method: string;
  readonly url: string;
  /** By lower-case name. */
  readonly headers: Readonly<Record<string, string>>;
  readonly body?: string;
};

/** A token, or the environment variable that has it. */
export type Credential = { readonly token: string; readonly env?: undefined } | { readonly env: string };

/** What a render asks of its World. */
export interface Question {
  readonly call: ExternalCall;
  readonly request: HttpRequest;
  /** `Pending` says which Secret is missing. */
  readonly credential?: Credential | Pending;
  /** Nothing is to be sent for it. */
  readonly isLook: boolean;
}

export type HttpAnswer = {
  /** Zero where there was no answer. */
  readonly status: number;
  readonly body: string;
  /** Absent unless the body is JSON. */
  readonly json?: Json;
  /** Why the call failed, such as `GET https://api.example.com: the server answered 404 Not Found`. Empty if it didn't. */
  readonly error: string;
};

export function answerOf(call: HttpCall, status: number, body: string): HttpAnswer {
  const { expectedStatus } = call;
  const json = recover(() => ({ json: fromJson(body, new Budget()) }), UserError, () => undefined);
  const isExpected = expectedStatus.length > 0 ? expectedStatus.includes(status) : status >= 200 && status < 300;
  const answered = `the server answered ${status} ${STATUS_CODES[status] ?? ""}`.trimEnd();
  const cause = expectedStatus.length > 0 ? `${answered}, not ${expectedStatus.join(" or ")}` : answered;
  return { status, body, ...json, error: isExpected ? "" : failureOf(call, cause).error };
}

export function failureOf({ method, server }: HttpCall, cause: string): HttpAnswer {
  return { status: 0, body: "", error: `${method} ${server}: ${cause}` };
}
