import type { TLSSocket } from "node:tls";
import type { Clock } from "../common/clock.ts";
import { formatDuration } from "../common/duration.ts";
import type { Endpoint } from "./access.ts";
import type { Channel } from "./channel.ts";
import type { ClientCertificate } from "./credentials.ts";
import { dial } from "./dial.ts";
import { Http1Channel } from "./http1-channel.ts";
import { Http2Channel } from "./http2-channel.ts";

const DIAL_DEADLINE_MS = 10_000;

/** The connections to one server. Another is opened only when none has room, so watches can't starve requests. */
export class ChannelPool {
  readonly #endpoint: Endpoint;
  readonly #clock: Clock;
  readonly #channels = new Set<Channel>();
  readonly #dials = new Set<AbortController>();
  #certificate: ClientCertificate | undefined;
  #multiplexed = true;
  #sharedDial: Promise<void> | undefined;

  constructor(endpoint: Endpoint, clock: Clock) {
    this.#endpoint = endpoint;
    this.#clock = clock;
  }

  /** A client certificate is fixed when a connection opens, so a new certificate retires every connection. */
  useCertificate(certificate: ClientCertificate | undefined): void {
    if (certificate?.cert === this.#certificate?.cert && certificate?.key === this.#certificate?.key) return;
    this.#certificate = certificate;
    for (const channel of this.#channels) channel.retire();
  }

  find(): Channel | undefined {
    for (const channel of this.#channels) if (channel.available) return channel;
    return undefined;
  }

  /** Adds a connection. Callers share one attempt, unless each will need a connection to itself. */
  grow(): Promise<void> {
    if (!this.#multiplexed) return this.#open();
    return this.#sharedDial ??= this.#open().finally(() => this.#sharedDial = undefined);
  }

  close(): void {
    for (const attempt of this.#dials) attempt.abort(new Error("the client is closed"));
    for (const channel of this.#channels) channel.destroy("unreachable", "the client is closed");
  }

  async #open(): Promise<void> {
    const { url } = this.#endpoint;
    const attempt = new AbortController();
    const late = () => attempt.abort(new Error(`no answer in ${formatDuration(DIAL_DEADLINE_MS)}`));
    const cancelDeadline = this.#clock.after(DIAL_DEADLINE_MS, late);
    this.#dials.add(attempt);
    try {
      const certificate = this.#certificate;
      const socket = await dial(this.#endpoint, { certificate, protocols: ["h2", "http/1.1"] }, attempt.signal);
      this.#multiplexed = (socket as Partial<TLSSocket>).alpnProtocol === "h2";
      const forget = () => void this.#channels.delete(channel);
      const channel: Channel = this.#multiplexed
        ? new Http2Channel(socket, url.origin, this.#clock, forget)
        : new Http1Channel(socket, url.host, this.#clock, forget);
      this.#channels.add(channel);
      const abandon = () => channel.destroy("unreachable", (attempt.signal.reason as Error).message);
      if (attempt.signal.aborted) abandon();
      else attempt.signal.addEventListener("abort", abandon);
      if (channel instanceof Http2Channel) await channel.ready;
      if (certificate !== this.#certificate) channel.retire();
    } finally {
      cancelDeadline();
      this.#dials.delete(attempt);
    }
  }
}
