// Makes one HTTP call. No error repeats a path, a query or a server's words, since any of them may hold a secret.
import { Buffer } from "node:buffer";
import type { IncomingMessage } from "node:http";
import process from "node:process";
import { type Clock, withDeadline } from "../../common/clock.ts";
import { formatDuration } from "../../common/duration.ts";
import { UserError } from "../../common/errors.ts";
import { MIB } from "../../common/numbers.ts";
import type { HttpCall } from "../../compile/http/call.ts";
import type { Environment } from "../../kube/access.ts";
import { explainFailure, openUrl } from "../../kube/web.ts";
import { type Mask, withoutSecrets } from "../../metadata/mask.ts";
import { answerOf, type Credential, failureOf, type HttpAnswer, type HttpRequest } from "../../render/http-answer.ts";

export interface SendOptions {
  readonly clock: Clock;
  readonly signal: AbortSignal;
  readonly credential?: Credential;
  /** By lower-case name. The call's own go over them. */
  readonly headers?: Readonly<Record<string, string>>;
  readonly env?: Environment;
  /** Tells which of the request's headers and parameters a template has filled from a Secret. */
  readonly mask?: Mask;
}

/** A call that fails gives an answer with `error`. It throws only when `signal` aborts. */
export async function sendRequest(call: HttpCall, request: HttpRequest, options: SendOptions): Promise<HttpAnswer> {
  const problem = `there was no whole answer within ${formatDuration(call.timeoutMs)}`;
  try {
    return await withDeadline(
      options.clock,
      { ms: call.timeoutMs, problem, outer: options.signal },
      (signal) =>
        exchange(call, request, { ...options, signal }).catch((error) => {
          throw signal.aborted ? new UserError(problem) : error;
        }),
    );
  } catch (error) {
    options.signal.throwIfAborted();
    return failureOf(call, error instanceof UserError ? error.message : explainFailure(error).cause);
  }
}

async function exchange(call: HttpCall, request: HttpRequest, options: SendOptions): Promise<HttpAnswer> {
  const { signal, credential, mask, env = process.env } = options;
  const token = credential && tokenOf(credential, env);
  const header = call.auth?.header;
  const auth = token && (header ? { [header]: token } : { authorization: `Bearer ${token}` });
  const headers: Record<string, string> = { ...options.headers, ...request.headers, ...auth };
  const url = new URL(request.url);
  const { response } = await openUrl(url, {
    ...{ signal, env, headers, method: request.method, staysOnOrigin: true },
    body: request.body === undefined ? undefined : Buffer.from(request.body),
    staysPut: call.expectedStatus.some((status) => status >= 300 && status < 400),
  });
  // Servers quote what they refuse, and a Katalog may well show their answer in a status.
  const secrets = [token, headers.authorization?.split(" ").at(-1)].flatMap((secret) => secret ?? []);
  secrets.push(...[...Object.values(request.headers), ...url.searchParams.values()].filter((one) => mask?.covers(one)));
  return answerOf(call, response.statusCode!, withoutSecrets(await readBody(response), secrets));
}

function tokenOf(credential: Credential, env: Environment): string {
  const token = credential.env === undefined ? credential.token : env[credential.env]?.trim();
  if (!token) throw new UserError(`the runtime's environment has no variable ${credential.env}`);
  if (/[^ -~]/.test(token)) throw new UserError("the token holds a character that is not printable ASCII");
  return token;
}

async function readBody(response: IncomingMessage): Promise<string> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of response) {
    if ((size += chunk.length) > MIB) throw new UserError("the answer is larger than the limit of 1 MiB");
    chunks.push(chunk);
  }
  return new TextDecoder().decode(Buffer.concat(chunks));
}
