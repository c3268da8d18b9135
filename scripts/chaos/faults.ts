import { sleep, systemClock } from "../../src/common/clock.ts";
import { until } from "../bench/support/until.ts";
import type { Random } from "./random.ts";
import type { Replica } from "./replica.ts";
import type { Rig } from "./rig.ts";
import type { Outage } from "./verify-writers.ts";

const LEASE_MS = 4000;
/** Shorter than the defaults, so that a run holds more takeovers and each has less margin. */
export const LEASE_ARGUMENTS = [`--lease-duration=${LEASE_MS}ms`, "--renew-deadline=2500ms", "--retry-period=500ms"];

const KINDS = ["kill", "terminate", "pause", "cut", "silence", "restart"] as const;
type Kind = typeof KINDS[number];

/** Deals faults one after another, in shuffled rounds that hold each kind once. */
export class Faults {
  readonly counts: Record<Kind, number> = { kill: 0, terminate: 0, pause: 0, cut: 0, silence: 0, restart: 0 };
  readonly outages: Outage[] = [];
  readonly #rig: Rig;
  readonly #random: Random;
  readonly #signal: AbortSignal;

  constructor(rig: Rig, random: Random, signal: AbortSignal) {
    this.#rig = rig;
    this.#random = random;
    this.#signal = signal;
  }

  /** The first round is always finished, and always hits a leader for longer than its Lease. */
  async run(stop: AbortSignal, report: (fault: string) => void): Promise<void> {
    for (let round = 0;; round++) {
      for (const kind of this.#random.shuffled(KINDS)) {
        if (round > 0 && stop.aborted) return;
        const mayMiss = round > 0 && this.#random.percent(25);
        const holdMs = round > 0 ? this.#random.below(2 * LEASE_MS) : LEASE_MS + 1500;
        const order = this.#random.shuffled(this.#rig.replicas);
        const leader = await until("a leader", () => firstLeader(order), { signal: this.#signal });
        // A new leader gets a moment to start writing, so that the fault finds requests in flight.
        await this.#wait(200 + this.#random.below(round > 0 ? 3000 : 500));
        const victim = mayMiss ? order[0]! : leader;
        report(kind === "restart" ? "restart the API server" : `${kind} ${victim.name}`);
        await this.#inflict(kind, victim, holdMs);
        this.counts[kind]++;
      }
    }
  }

  async #inflict(kind: Kind, victim: Replica, holdMs: number): Promise<void> {
    switch (kind) {
      case "kill":
      case "terminate":
        return victim.restart(kind === "kill" ? "SIGKILL" : "SIGTERM");
      case "pause":
        return victim.inTurn(async () => {
          await this.#hold({ kind, replica: victim.name }, holdMs, () => victim.process?.signal("SIGSTOP"));
          victim.process?.signal("SIGCONT");
        });
      case "cut":
        return victim.relay.cut();
      case "silence":
        await this.#hold({ kind, replica: victim.name }, holdMs, () => victim.relay.setSilent(true));
        return victim.relay.setSilent(false);
      case "restart":
        return this.#rig.plane.restartApiServer();
    }
  }

  async #hold(outage: Pick<Outage, "kind" | "replica">, holdMs: number, begin: () => void): Promise<void> {
    const from = Date.now();
    begin();
    await this.#wait(holdMs);
    this.outages.push({ ...outage, from, to: Date.now() });
  }

  async #wait(ms: number): Promise<void> {
    await sleep(systemClock, ms, this.#signal);
    this.#signal.throwIfAborted();
  }
}

/** The replicas' own word only aims the faults. No check relies on it. */
export async function firstLeader(replicas: readonly Replica[]): Promise<Replica | undefined> {
  for (const replica of replicas) {
    if (replica.process && JSON.parse(await replica.process.read("/katalog")).leader) return replica;
  }
}
