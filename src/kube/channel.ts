import type { Buffer } from "node:buffer";
import type { IncomingHttpHeaders } from "node:http";

export interface WireRequest {
  method: string;
  path: string;
  headers: Record<string, string | string[]>;
  body: Buffer | undefined;
}

/**
 * Why no complete answer came. `unsent`: the server is known not to have acted, so any request can be sent again.
 * `broken`: the stream or its connection ended early. `silent`: nothing came in time. `unreachable`: no connection.
 */
export type FailureKind = "unsent" | "broken" | "silent" | "unreachable";

/** Only the first `end` or `fail` counts. */
export interface Receiver {
  head(status: number, headers: IncomingHttpHeaders): void;
  data(chunk: Buffer): void;
  end(): void;
  fail(kind: FailureKind, problem: string): void;
}

/** One connection to the API server. */
export interface Channel {
  /** Whether it can take another request now. */
  readonly available: boolean;
  /** Gives a function that abandons the request. */
  send(request: WireRequest, receiver: Receiver): () => void;
  /** Takes no more requests, and closes once those in flight are over. */
  retire(): void;
  /** Closes now, failing the requests in flight. */
  destroy(kind: FailureKind, problem: string): void;
}
