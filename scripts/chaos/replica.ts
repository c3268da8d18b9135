import type { ServerProcess } from "../bench/support/server-process.ts";
import type { Relay } from "./relay.ts";

const EXIT_WITHIN_MS = 45_000;

/** One ServiceAccount and relay, and the succession of processes that use them. */
export class Replica {
  readonly name: string;
  readonly relay: Relay;
  /** Exits that nobody asked for, and shutdowns that failed. */
  readonly mishaps: string[] = [];
  readonly #launch: () => Promise<ServerProcess>;
  #process: ServerProcess | undefined;

  constructor(name: string, relay: Relay, launch: () => Promise<ServerProcess>) {
    this.name = name;
    this.relay = relay;
    this.#launch = launch;
  }

  get process(): ServerProcess | undefined {
    return this.#process;
  }

  async start(): Promise<void> {
    const started = this.#process = await this.#launch();
    started.ended.then((outcome) => {
      if (this.#process !== started) return;
      this.#process = undefined;
      this.mishaps.push(`${this.name} ended by itself with ${outcome}`);
    });
  }

  async stop(signal: "SIGTERM" | "SIGKILL"): Promise<void> {
    const running = this.#process;
    if (!running) return;
    this.#process = undefined;
    running.signal(signal);
    const timer = setTimeout(() => running.signal("SIGKILL"), EXIT_WITHIN_MS);
    const outcome = await running.ended;
    clearTimeout(timer);
    if (signal === "SIGTERM" && outcome !== 0) this.mishaps.push(`${this.name} ended with ${outcome} after SIGTERM`);
  }
}
