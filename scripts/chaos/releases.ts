// Rolls good and bad editions out while the faults go on.
import { sleep, systemClock } from "../../src/common/clock.ts";
import { messageOf, UserError } from "../../src/common/errors.ts";
import { someOf } from "../../src/common/numbers.ts";
import type { KubeObject } from "../../src/kube/objects.ts";
import { revisionIn, rolloutIn, type RolloutState } from "../../src/metadata/rollout.ts";
import { listRollouts } from "../../src/tools/rollout/find.ts";
import { until } from "../bench/support/until.ts";
import { type Edition, FIRST_EDITION, katalogOf, versionOf } from "./editions.ts";
import { CONFIG_MAPS, CR_KINDS, ENTRIES, entryOf, type Model, stampOf } from "./model.ts";
import type { Random } from "./random.ts";
import { listObjects, type Rig } from "./rig.ts";
import { type Release, unserved } from "./verify-rollouts.ts";

const FAULTS = [undefined, "stall", "hang"] as const;
const DELIVERIES = ["reload", "restart", "replace"] as const;
type Delivery = typeof DELIVERIES[number];

/** Longer than a Lease, so that a fault can hand it to a replica of either edition. */
const LONGEST_OVERLAP_MS = 8000;
const WITHIN_MS = 180_000;

export class Releases {
  readonly history: Release[] = [{ ...FIRST_EDITION }];
  readonly counts = { good: 0, stall: 0, hang: 0, reload: 0, restart: 0, replace: 0 };
  /** What was waited for in vain. It ends the releases, since each later one would wait as long. */
  readonly failures: string[] = [];
  readonly #rig: Rig;
  readonly #model: Model;
  readonly #random: Random;
  readonly #signal: AbortSignal;

  constructor(rig: Rig, model: Model, random: Random, signal: AbortSignal) {
    this.#rig = rig;
    this.#model = model;
    this.#random = random;
    this.#signal = signal;
  }

  get latest(): number {
    return this.history.length;
  }

  /** A round has each fault and each delivery once. The first is always finished, and a good edition comes last. */
  async run(durationMs: number, report: (event: string) => void): Promise<void> {
    const deadline = performance.now() + durationMs;
    try {
      for (let round = 0; round === 0 || performance.now() < deadline; round++) {
        const deliveries = this.#random.shuffled(DELIVERIES);
        for (const [index, fault] of this.#random.shuffled(FAULTS).entries()) {
          if (round > 0 && performance.now() >= deadline) break;
          const release = await this.#release(fault, deliveries[index]!, report);
          // Some good editions are superseded on their way.
          if (fault) await this.#followBad(release, report);
          else if (round === 0 || this.#random.percent(70)) await this.#untilServed(release.number);
        }
      }
    } catch (error) {
      if (!(error instanceof UserError) || this.#signal.aborted) throw error;
      this.failures.push(messageOf(error));
    }
    await this.#release(undefined, this.#random.pick(DELIVERIES), report);
  }

  async #release(fault: Edition["fault"], delivery: Delivery, report: (event: string) => void): Promise<Release> {
    const release: Release = { number: this.latest + 1, fault, byRing: this.#random.percent(50) };
    this.history.push(release);
    this.counts[fault ?? "good"]++;
    this.counts[delivery]++;
    report(`edition ${release.number} (${fault ?? "good"}${release.byRing ? ", by ring" : ""}) by ${delivery}`);
    await this.#deliver(katalogOf(release), delivery);
    return release;
  }

  async #deliver(katalog: string, delivery: Delivery): Promise<void> {
    const replicas = this.#random.shuffled(this.#rig.replicas);
    switch (delivery) {
      case "reload":
        for (const replica of replicas) await replica.give(katalog);
        return;
      case "restart": {
        let running = replicas.length;
        const { promise: allStopped, resolve } = Promise.withResolvers<void>();
        await Promise.all(replicas.map((replica) =>
          replica.restart("SIGTERM", async () => {
            if (--running === 0) resolve();
            await allStopped;
            await replica.give(katalog);
          })
        ));
        return;
      }
      case "replace":
        for (const [index, replica] of replicas.entries()) {
          if (index > 0) await sleep(systemClock, this.#random.below(LONGEST_OVERLAP_MS), this.#signal);
          await replica.restart("SIGTERM", () => replica.give(katalog));
        }
    }
  }

  /** Once it has halted, the CRs' edits and deletions must still be served, and their drift repaired. */
  async #followBad(release: Release, report: (event: string) => void): Promise<void> {
    const outcomes = await this.#until(`edition ${release.number} to halt`, () => this.#outcomesOf(release));
    if (outcomes.includes("complete")) {
      throw new UserError(`Edition ${release.number} was rolled out, though it is bad`);
    }
    release.haltedAt = Date.now();
    report(`edition ${release.number} has halted`);
    const stamps = await this.#until("the stamps", () => listObjects(this.#rig.client, [CONFIG_MAPS]));
    const isOld = ({ metadata: { name } }: KubeObject) => {
      const edition = this.history[(stampOf(name)?.edition ?? 0) - 1];
      return !!edition && !edition.fault;
    };
    for (const entry of ENTRIES) {
      const stamp = stamps.find((object) => isOld(object) && entryOf(object.metadata.name) === entry);
      const remove = () => this.#rig.client.delete(CONFIG_MAPS, stamp!.metadata).then(() => true);
      if (stamp) await this.#until(`the deletion of ${stamp.metadata.name}`, remove);
    }
    await this.#untilServed();
  }

  /** Undefined until it has ended in every entry. This only paces the run, and says from when new CRs are spared. */
  async #outcomesOf({ number }: Release): Promise<string[] | undefined> {
    const outcomes: string[] = [];
    for (const state of await this.#states()) {
      const { version, outcome } = revisionIn(state, state.newest);
      if (version === versionOf(number) && (outcome === "halted" || outcome === "complete")) outcomes.push(outcome);
    }
    return outcomes.length === ENTRIES.length ? outcomes : undefined;
  }

  /** What the rollouts say that they are waiting for, to explain a failure. */
  async #holdUps(): Promise<string[]> {
    return (await this.#states()).flatMap(({ progress }) =>
      progress?.waitingFor ? [`A wave waits for ${progress.waitingFor.cr}: ${progress.waitingFor.message}`] : []
    );
  }

  async #states(): Promise<RolloutState[]> {
    return (await listRollouts(this.#rig.client, undefined)).map(rolloutIn);
  }

  /** Waits until every change that has been made so far shows in the cluster, as the work of `edition` if given. */
  async #untilServed(edition?: number): Promise<void> {
    const asked = new Map(this.#model);
    const kinds = [CONFIG_MAPS, ...Object.values(CR_KINDS)];
    const deleted = (await this.#until("the CRs", () => listObjects(this.#rig.client, kinds)))
      .filter(({ metadata }) => metadata.deletionTimestamp).map(({ metadata }) => metadata.name);
    await this.#until(`the CRs to be served after edition ${this.latest}`, async () => {
      const living = new Map([...asked].filter(([name]) => this.#model.has(name)));
      const left = unserved({ living, deleted, edition }, await listObjects(this.#rig.client, kinds));
      if (left.length > 0) throw new Error([someOf(left, 5), ...await this.#holdUps()].join(". "));
      return true;
    });
  }

  #until<T>(what: string, look: () => Promise<T>): Promise<NonNullable<T>> {
    return until(what, look, { intervalMs: 1000, timeoutMs: WITHIN_MS, signal: this.#signal });
  }
}
