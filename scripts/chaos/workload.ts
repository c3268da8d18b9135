import { sleep, systemClock } from "../../src/common/clock.ts";
import type { Client } from "../../src/kube/client.ts";
import { apiVersionOf } from "../../src/kube/objects.ts";
import { until } from "../bench/support/until.ts";
import { HARMED_RING } from "./editions.ts";
import { CR_KINDS, type EntryName, entryOf, HOME, type Model, ringOf, type Spec } from "./model.ts";
import type { Random } from "./random.ts";

const PAGES = ["a", "b", "c"];
const PAUSE_MS = 125;
/** Tasks are the fewest, since each costs a pod. */
const MIX: readonly EntryName[] = ["site", "vault", "site", "vault", "task"];

/**
 * Of the first ten CRs, one of each entry is in the harmed ring. It is left alone, and so stays Ready: a wave that
 * harms no Ready CR may go on.
 */
function isWitness(name: string): boolean {
  return /-\d$/.test(name) && ringOf(name) === HARMED_RING;
}

/** Creates, edits and deletes CRs, and remembers what should exist. Each change is repeated until it is confirmed. */
export class Workload {
  readonly counts = { created: 0, edited: 0, deleted: 0 };
  readonly #model = new Map<string, Spec>();
  readonly #client: Client;
  readonly #random: Random;
  readonly #signal: AbortSignal;

  constructor(client: Client, random: Random, signal: AbortSignal) {
    this.#client = client;
    this.#random = random;
    this.#signal = signal;
  }

  get model(): Model {
    return this.#model;
  }

  async populate(crs: number, mix = MIX): Promise<void> {
    while (this.#model.size < crs) await this.#create(mix);
  }

  /** Never leaves fewer CRs than it began with. */
  async churn(stop: AbortSignal): Promise<void> {
    const least = this.#model.size;
    let name = "";
    while (!stop.aborted) {
      // Changing the same CR again catches its last reconcile in flight.
      if (!this.#model.has(name) || this.#random.percent(70)) {
        name = this.#random.pick([...this.#model.keys()].filter((name) => !isWitness(name)));
      }
      if (this.#random.percent(60)) {
        await this.#apply(name);
        this.counts.edited++;
      } else if (this.#model.size > least) await this.#delete(name);
      else name = await this.#create(MIX);
      await sleep(systemClock, this.#random.below(2 * PAUSE_MS), stop);
    }
  }

  async #create(mix: readonly EntryName[]): Promise<string> {
    const number = this.counts.created++;
    const name = `${mix[number % mix.length]}-${number}`;
    await this.#apply(name);
    return name;
  }

  async #apply(name: string): Promise<void> {
    const kind = CR_KINDS[entryOf(name)!];
    const spec: Spec = { revision: `r${Number(this.#model.get(name)?.revision.slice(1) ?? 0) + 1}` };
    if (kind === CR_KINDS.site) spec.pages = PAGES.filter(() => this.#random.percent(50));
    const cr = {
      apiVersion: apiVersionOf(kind),
      kind: kind.kind,
      metadata: { name, namespace: HOME, labels: { ring: `${ringOf(name)}` } },
      spec,
    };
    await this.#confirm(name, () => this.#client.apply(kind, cr, { fieldManager: "chaos", force: true }));
    this.#model.set(name, spec);
  }

  async #delete(name: string): Promise<void> {
    await this.#confirm(name, () => this.#client.delete(CR_KINDS[entryOf(name)!], { name, namespace: HOME }));
    this.#model.delete(name);
    this.counts.deleted++;
  }

  async #confirm(name: string, change: () => Promise<unknown>): Promise<void> {
    await until(`a change to ${name}`, () => change().then(() => true), { intervalMs: 250, signal: this.#signal });
  }
}
