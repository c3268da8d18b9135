// What came of an HTTP call, as templates see it.
import { STATUS_CODES } from "node:http";
import { UserError } from "../common/errors.ts";
import type { Json } from "../common/json.ts";
import type { HttpCall } from "../compile/http/call.ts";
import { recover } from "../expression/errors.ts";
import { Budget, fromJson } from "../template/mod.ts";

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
