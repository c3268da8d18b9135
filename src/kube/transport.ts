import { Buffer } from "node:buffer";
import type { IncomingHttpHeaders } from "node:http";
import type { Clock } from "../common/clock.ts";
import { formatDuration } from "../common/duration.ts";
import { type Access, displayUrl } from "./access.ts";
import { ChannelPool } from "./channel-pool.ts";
import type { FailureKind, Receiver, WireRequest } from "./channel.ts";
import type { Credential } from "./credentials.ts";
import { describeNetworkError } from "./dial.ts";
import { ConnectionError } from "./errors.ts";

export interface ApiRequest {
  /** For metrics: get, list, watch, create, update, apply, patch or delete. */
  verb: string;
  method: string;
  path: string;
  accept?: string;
  body?: { type: string; text: string };
  signal: AbortSignal | undefined;
  /** Runs before each attempt. What it throws ends the request. */
  guard?: () => void;
  /** Takes a successful reply's body as it comes. What it throws ends the request. */
  stream?: { deadlineMs: number; open(): void; data(chunk: Buffer): void };
}

export interface Reply {
  status: number;
  headers: IncomingHttpHeaders;
  text: string;
}

export interface TransportServices {
  clock: Clock;
  /** Called once for each attempt that wasn't aborted or turned away unread. `code` is 0 when there was no answer. */
  onResponse?(verb: string, code: number): void;
}

type Destination = Pick<Access, "endpoint" | "credentials" | "headers">;

class TransportError extends ConnectionError {
  readonly kind: FailureKind;

  constructor(kind: FailureKind, message: string) {
    super(message);
    this.kind = kind;
  }
}

const DEADLINE_MS = 30_000;
/** A refused stream is routine: GOAWAY turns away whatever was on its way, and may meet the same request again. */
const RESEND_DELAYS_MS = { broken: [0, 250], unsent: [0, 0, 10, 50, 100, 250, 500, 1000] };
const MOST_POSTPONEMENTS = 10;
const LONGEST_POSTPONEMENT_MS = 60_000;
const MOST_DIALS = 20;

/** Sends requests with credentials and deadlines, and repeats those that are safe to repeat. */
export class Transport {
  readonly server: string;
  readonly #access: Destination;
  readonly #role: string;
  readonly #services: TransportServices;
  readonly #pool: ChannelPool;
  readonly #prefix: string;
  /** Ends whatever a request is waiting for. */
  readonly #waits = new Set<(error: unknown) => void>();
  #closed = false;

  constructor(access: Destination, services: TransportServices, role = "API server") {
    this.#role = role;
    this.server = displayUrl(access.endpoint.url);
    this.#access = access;
    this.#services = services;
    this.#pool = new ChannelPool(access.endpoint, services.clock);
    this.#prefix = access.endpoint.url.pathname.replace(/\/+$/, "");
  }

  /** Resolves with the last reply, whatever its status. */
  async send(request: ApiRequest): Promise<Reply> {
    const { credentials } = this.#access;
    const { signal } = request;
    const resends = { broken: 0, unsent: 0 };
    let [postponements, renewed] = [0, false];
    while (true) {
      this.#throwIfStopped(signal);
      let credential = credentials.current();
      if (credential instanceof Promise) credential = await this.#await(credential, signal);
      request.guard?.();
      let reply: Reply;
      try {
        reply = await this.#attempt(request, credential);
      } catch (error) {
        const cause = resendCause(request, error);
        const delay = cause && RESEND_DELAYS_MS[cause][resends[cause]++];
        if (delay === undefined) throw error;
        await this.#pause(delay, signal);
        continue;
      }
      if (reply.status < 400) return reply;
      if (reply.status === 401 && !renewed) {
        renewed = true;
        if (await this.#await(credentials.renew(credential), signal)) continue;
      }
      const delay = retryAfterOf(reply, this.#services.clock);
      if (!(delay <= LONGEST_POSTPONEMENT_MS) || postponements++ === MOST_POSTPONEMENTS) return reply;
      await this.#pause(delay, signal);
    }
  }

  close(): void {
    this.#closed = true;
    for (const interrupt of this.#waits) interrupt(this.#closedError());
    this.#pool.close();
  }

  #attempt(request: ApiRequest, credential: Credential): Promise<Reply> {
    const { clock, onResponse } = this.#services;
    const wire = this.#wireRequest(request, credential);
    return this.#wait<Reply>(request.signal, (resolve, reject) => {
      const chunks: Buffer[] = [];
      let status = 0;
      let headers: IncomingHttpHeaders = {};
      let stream: ApiRequest["stream"];
      let over = false;
      let abandon: (() => void) | undefined;
      function expireIn(ms: number): () => void {
        return clock.after(ms, () => receiver.fail("silent", `timed out after ${formatDuration(ms)}`));
      }
      let cancelDeadline = expireIn(DEADLINE_MS);
      const receiver: Receiver = {
        head(replyStatus, replyHeaders) {
          if (over) return;
          status = replyStatus;
          headers = replyHeaders;
          if (status !== 200 || !(stream = request.stream)) return;
          onResponse?.(request.verb, status);
          cancelDeadline();
          cancelDeadline = expireIn(stream.deadlineMs);
          try {
            stream.open();
          } catch (error) {
            reject(error);
          }
        },
        data(chunk) {
          if (over) return;
          try {
            if (stream) stream.data(chunk);
            else chunks.push(chunk);
          } catch (error) {
            reject(error);
          }
        },
        end() {
          if (over) return;
          abandon = undefined;
          if (!stream) onResponse?.(request.verb, status);
          resolve({ status, headers, text: (chunks.length === 1 ? chunks[0]! : Buffer.concat(chunks)).toString() });
        },
        fail: (kind, problem) => {
          if (over) return;
          if (!stream && kind !== "unsent") onResponse?.(request.verb, 0);
          reject(this.#failure(kind, problem));
        },
      };
      const start = (dials: number): void => {
        if (over) return;
        const channel = this.#pool.find();
        if (channel) abandon = channel.send(wire, receiver);
        else if (dials === MOST_DIALS) receiver.fail("unreachable", "no connection has room for a request");
        else {
          this.#pool.grow().then(() => start(dials + 1))
            .catch((error) => receiver.fail("unreachable", describeNetworkError(error)));
        }
      };
      try {
        this.#pool.useCertificate(credential.certificate);
        start(0);
      } catch (error) {
        queueMicrotask(() => receiver.fail("unsent", describeNetworkError(error)));
      }
      return () => {
        over = true;
        cancelDeadline();
        abandon?.();
      };
    });
  }

  #wireRequest({ method, path, accept, body }: ApiRequest, { authorization }: Credential): WireRequest {
    const headers: WireRequest["headers"] = {
      "user-agent": "orkestra",
      "accept": accept ?? "application/json",
      ...this.#access.headers,
    };
    if (authorization) headers.authorization = authorization;
    const bytes = body && Buffer.from(body.text);
    if (body) {
      headers["content-type"] = body.type;
      // Without a length, HTTP/1.1 drops a DELETE's body, and its preconditions with it.
      headers["content-length"] = String(bytes!.length);
    }
    return { method, path: this.#prefix + path, headers, body: bytes };
  }

  /** A promise that an abort or `close` rejects. `begin` must not settle it at once, and gives its own clean-up. */
  #wait<T>(
    signal: AbortSignal | undefined,
    begin: (resolve: (value: T) => void, reject: (error: unknown) => void) => () => void,
  ): Promise<T> {
    return new Promise((resolve, reject) => {
      this.#throwIfStopped(signal);
      const finish = (): void => {
        if (!this.#waits.delete(interrupt)) return;
        signal?.removeEventListener("abort", onAbort);
        cleanUp();
      };
      function interrupt(error: unknown): void {
        reject(error);
        finish();
      }
      function onAbort(): void {
        interrupt(signal!.reason);
      }
      const cleanUp = begin((value) => {
        resolve(value);
        finish();
      }, interrupt);
      this.#waits.add(interrupt);
      signal?.addEventListener("abort", onAbort);
    });
  }

  #await<T>(promise: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
    // Avoids an unhandled rejection if the wait is aborted before anything awaits the promise.
    promise.catch(() => {});
    return this.#wait(signal, (resolve, reject) => {
      promise.then(resolve, reject);
      return () => {};
    });
  }

  async #pause(ms: number, signal: AbortSignal | undefined): Promise<void> {
    if (ms > 0) await this.#wait<void>(signal, (resolve) => this.#services.clock.after(ms, resolve));
  }

  #throwIfStopped(signal: AbortSignal | undefined): void {
    signal?.throwIfAborted();
    if (this.#closed) throw this.#closedError();
  }

  #closedError(): ConnectionError {
    return this.#failure("unreachable", "the client is closed");
  }

  #failure(kind: FailureKind, problem: string): ConnectionError {
    const { proxy } = this.#access.endpoint;
    const route = `the ${this.#role} at ${this.server}${proxy ? ` through the proxy ${displayUrl(proxy)}` : ""}`;
    const summary = kind === "unreachable" ? "Cannot reach" : "No complete answer from";
    return new TransportError(kind, `${summary} ${route}: ${problem}`);
  }
}

/** A watch is never sent again once it may have delivered events: only its caller knows where to resume. */
function resendCause(request: ApiRequest, error: unknown): "broken" | "unsent" | undefined {
  if (!(error instanceof TransportError)) return undefined;
  if (error.kind === "unsent") return "unsent";
  return error.kind === "broken" && request.method === "GET" && !request.stream ? "broken" : undefined;
}

/** The wait that a reply asks for, or NaN. */
function retryAfterOf({ status, headers }: Reply, clock: Clock): number {
  const value = headers["retry-after"];
  if (!value || (status !== 429 && status < 500)) return NaN;
  return /^\d+$/.test(value) ? Number(value) * 1000 : Date.parse(value) - clock.date().getTime();
}
