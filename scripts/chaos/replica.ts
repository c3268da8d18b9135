import { rename, writeFile } from "node:fs/promises";
import { Semaphore } from "../../src/common/semaphore.ts";
import type { ServerProcess } from "../bench/support/server-process.ts";
import type { Relay } from "./relay.ts";

const EXIT_WITHIN_MS = 45_000;

/** One ServiceAccount, relay and Katalog file, and the succession of processes that use them. */
export class Replica {
  readonly name: string;
  readonly relay: Relay;
  /** Exits that nobody asked for, and shutdowns that failed. */
  readonly mishaps: string[] = [];
  readonly #launch: () => Promise<ServerProcess>;
  readonly #file: string;
  readonly #turn = new Semaphore(1);
  #process: ServerProcess | undefined;

  constructor(name: string, relay: Relay, launch: () => Promise<ServerProcess>, file: string) {
    this.#file = file;
    this.name = name;
    this.relay = relay;
    this.#launch = launch;
  }

  get process(): ServerProcess | undefined {
    return this.#process;
  }

  /** A process that is running reloads it. */
  async give(katalog: string): Promise<void> {
    await writeFile(`${this.#file}.new`, katalog);
    await rename(`${this.#file}.new`, this.#file);
  }

  /** Faults and releases take turns, so that neither finds the replica half started or paused by the other. */
  inTurn(work: () => Promise<void>): Promise<void> {
    return this.#turn.run(work);
  }

  restart(signal: "SIGTERM" | "SIGKILL", meanwhile?: () => Promise<void>): Promise<void> {
    return this.inTurn(async () => {
      await this.stop(signal);
      await meanwhile?.();
      await this.start();
    });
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
