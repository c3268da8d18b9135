import { Agent, request as startRequest } from "node:http";
import type { Socket } from "node:net";
import type { Clock } from "../common/clock.ts";
import type { Channel, FailureKind, Receiver, WireRequest } from "./channel.ts";
import { describeNetworkError } from "./dial.ts";

// Shorter than servers' idle limits, so that a write seldom races with the server closing the socket.
const IDLE_MS = 4000;

/** An HTTP/1.1 connection: one request at a time, and kept briefly for the next. */
export class Http1Channel implements Channel {
  readonly #socket: Socket;
  readonly #host: string;
  readonly #clock: Clock;
  readonly #onClosed: () => void;
  readonly #agent = new Agent({ keepAlive: true, maxSockets: 1 });
  #receiver: Receiver | undefined;
  #retired = false;
  #cancelIdle: () => void;

  constructor(socket: Socket, host: string, clock: Clock, onClosed: () => void) {
    this.#socket = socket;
    this.#host = host;
    this.#clock = clock;
    this.#onClosed = onClosed;
    Object.assign(this.#agent, { createConnection: () => socket });
    this.#cancelIdle = clock.after(IDLE_MS, () => this.retire());
    // A request in flight hears of this through its own events, after any data that is still buffered.
    socket.on("close", () => this.retire());
  }

  get available(): boolean {
    return !this.#retired && !this.#receiver && this.#socket.writable;
  }

  send({ method, path, headers, body }: WireRequest, receiver: Receiver): () => void {
    const request = startRequest({ agent: this.#agent, method, path, headers: { host: this.#host, ...headers } });
    this.#cancelIdle();
    this.#receiver = receiver;
    const fail = (error: unknown): void => {
      if (this.#receiver === receiver) this.destroy("broken", describeNetworkError(error));
    };
    request.on("error", fail);
    request.on("response", (response) => {
      receiver.head(response.statusCode!, response.headers);
      response.on("data", (chunk) => receiver.data(chunk));
      response.on("error", fail);
      response.on("close", () => fail("the connection was reset"));
      response.on("end", () => {
        if (!response.complete || this.#receiver !== receiver) return;
        this.#receiver = undefined;
        if (this.#retired || response.headers.connection === "close") this.retire();
        else this.#cancelIdle = this.#clock.after(IDLE_MS, () => this.retire());
        receiver.end();
      });
    });
    request.end(body);
    return () => fail("the request was abandoned");
  }

  retire(): void {
    this.#retired = true;
    if (!this.#receiver) this.destroy("broken", "the connection was closed");
  }

  destroy(kind: FailureKind, problem: string): void {
    const receiver = this.#receiver;
    this.#receiver = undefined;
    this.#retired = true;
    this.#cancelIdle();
    this.#onClosed();
    this.#socket.destroy();
    receiver?.fail(kind, problem);
  }
}
