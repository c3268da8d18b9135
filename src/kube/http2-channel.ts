import type { Buffer } from "node:buffer";
import { type ClientHttp2Session, type ClientHttp2Stream, connect, constants } from "node:http2";
import type { Socket } from "node:net";
import type { Clock } from "../common/clock.ts";
import type { Channel, FailureKind, Receiver, WireRequest } from "./channel.ts";
import { describeNetworkError } from "./dial.ts";
import { surviveGoaway } from "./survive-goaway.ts";

// The default windows of 64 KiB would cost a round trip for every 64 KiB of a list.
const STREAM_WINDOW = 4 << 20;
const CONNECTION_WINDOW = 32 << 20;
// A dead connection is noticed within the pause plus twice the wait for a PING's answer.
const PING_PAUSE_MS = 10_000;
const PING_WAIT_MS = 12_000;

const NOBODY: Receiver = { head() {}, data() {}, end() {}, fail() {} };

/** An HTTP/2 connection that checks its own health with PING, and closes when it goes unused. */
export class Http2Channel implements Channel {
  /** Settles when the server has sent its limits. */
  readonly ready: Promise<void>;
  readonly #socket: Socket;
  readonly #session: ClientHttp2Session;
  readonly #clock: Clock;
  readonly #onClosed: () => void;
  readonly #receivers = new Set<Receiver>();
  #streamLimit = 0;
  #retired = false;
  #closed = false;
  #used = true;
  #heard = false;
  #cancelTimer: () => void;
  #rejectReady: (error: Error) => void = () => {};

  constructor(socket: Socket, origin: string, clock: Clock, onClosed: () => void) {
    this.#socket = socket;
    this.#clock = clock;
    this.#onClosed = onClosed;
    const session = this.#session = connect(origin, {
      createConnection: () => socket,
      settings: { enablePush: false, initialWindowSize: STREAM_WINDOW },
      maxSessionMemory: 256,
    });
    surviveGoaway(session);
    this.ready = new Promise((resolve, reject) => {
      this.#rejectReady = reject;
      session.on("remoteSettings", ({ maxConcurrentStreams }) => {
        if (this.#streamLimit === 0) session.setLocalWindowSize(CONNECTION_WINDOW);
        this.#streamLimit = Math.max(maxConcurrentStreams ?? 100, 1);
        resolve();
      });
    });
    // A server that sheds load sends GOAWAY and still serves the open streams, a watch for minutes. The runtime would
    // `close` the session, and a closed one sends no PING, so a quiet watch couldn't be told from a dead one.
    session.close = () => this.retire();
    session.on("goaway", () => this.#retired = true);
    session.on("error", (error) => this.destroy("broken", describeNetworkError(error)));
    session.on("close", () => this.destroy("broken", "the connection was closed"));
    this.#cancelTimer = clock.after(PING_PAUSE_MS, () => this.#ping());
  }

  get available(): boolean {
    const open = !this.#session.destroyed && this.#socket.writable;
    return open && !this.#retired && this.#receivers.size < this.#streamLimit;
  }

  send({ method, path, headers, body }: WireRequest, receiver: Receiver): () => void {
    const stream = this.#session.request({ ":method": method, ":path": path, ...headers }, { endStream: !body });
    this.#used = true;
    this.#receivers.add(receiver);
    // Deno emits data ahead of the headers that came in the same packet.
    let early: Buffer[] | undefined = [];
    stream.on("response", (reply) => {
      this.#heard = true;
      receiver.head(Number(reply[":status"]), reply);
      for (const chunk of early ?? []) receiver.data(chunk);
      early = undefined;
    });
    stream.on("data", (chunk: Buffer) => {
      this.#heard = true;
      if (early) early.push(chunk);
      else receiver.data(chunk);
    });
    stream.on("end", () => {
      // A reset stream and a lost connection both emit "end" too, but with a code.
      if (early || stream.rstCode) reportReset(stream, receiver);
      else receiver.end();
    });
    stream.on("error", () => reportReset(stream, receiver));
    stream.on("close", () => {
      reportReset(stream, receiver);
      this.#receivers.delete(receiver);
      // Deno keeps a closed stream until a full collection, and through its listeners it would keep the whole reply.
      receiver = NOBODY;
      if (this.#retired) this.retire();
    });
    if (body) stream.end(body);
    return () => stream.close(constants.NGHTTP2_CANCEL);
  }

  retire(): void {
    this.#retired = true;
    if (this.#receivers.size === 0) this.destroy("broken", "the connection was closed");
  }

  destroy(kind: FailureKind, problem: string): void {
    if (this.#closed) return;
    this.#closed = this.#retired = true;
    this.#cancelTimer();
    this.#rejectReady(new Error(problem));
    this.#onClosed();
    for (const receiver of this.#receivers) receiver.fail(kind, problem);
    this.#session.destroy();
    this.#socket.destroy();
  }

  #ping(): void {
    if (!this.#used && this.#receivers.size === 0) return this.retire();
    this.#used = this.#heard = false;
    this.#cancelTimer = this.#clock.after(PING_WAIT_MS, () => {
      if (this.#heard) this.#cancelTimer = this.#clock.after(PING_PAUSE_MS, () => this.#ping());
      else this.destroy("silent", "the connection went silent");
    });
    if (this.#session.destroyed) return;
    this.#session.ping((error) => this.#heard ||= !error);
  }
}

function reportReset(stream: ClientHttp2Stream, receiver: Receiver): void {
  if (stream.rstCode === constants.NGHTTP2_REFUSED_STREAM) receiver.fail("unsent", "the server refused the stream");
  else receiver.fail("broken", "the connection was reset");
}
