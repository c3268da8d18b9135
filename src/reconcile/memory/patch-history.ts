import type { Clock } from "../../common/clock.ts";
import type { JsonObject } from "../../common/json.ts";
import type { Blocker } from "../../render/progress.ts";
import { Fights } from "./fights.ts";

const MOST_FORMER = 100;

/** How a patch stood on one version of its object. */
interface Standing {
  readonly hash: string;
  readonly resourceVersion: string | undefined;
  /** Its fields, as the server stores them. */
  readonly part?: JsonObject;
  readonly blocker?: Blocker;
}

/** One CR's patches, by their objects' keys, so that those at rest cost no request. */
export class PatchHistory {
  readonly fights: Fights;
  /** Someone has asked for a reconcile, in which `force` takes a field again. */
  mayRetake = false;
  #standings: Map<string, Standing> | undefined;
  /** Of the CR, at each patch's last write. */
  #generations: Map<string, number | undefined> | undefined;

  constructor(clock: Clock) {
    this.fights = new Fights(clock);
  }

  lastOf(key: string, hash: string): Standing | undefined {
    const standing = this.#standings?.get(key);
    return standing?.hash === hash ? standing : undefined;
  }

  note(key: string, standing: Standing): void {
    (this.#standings ??= new Map()).set(key, standing);
  }

  /** A write that no edit has asked for may be part of a fight, or of a loop. */
  noteWrite(key: string, generation: number | undefined): void {
    const generations = this.#generations ??= new Map();
    if (generations.has(key) && generations.get(key) === generation) this.fights.noteRepair(key);
    generations.set(key, generation);
  }

  tryAgain(): void {
    this.#standings = undefined;
    this.mayRetake = true;
    this.fights.allowRepairs();
  }

  /** A patch that has just come off is remembered, since its condition may be one that it turns false itself. */
  keepOnly(wanted: readonly { key: string }[], results: readonly { key: string; blocker?: Blocker }[]): void {
    const keys = new Set(wanted.map(({ key }) => key));
    for (const key of this.#standings?.keys() ?? []) if (!keys.has(key)) this.#standings!.delete(key);
    const former = [...this.#generations?.keys() ?? []].filter((key) => !keys.has(key));
    for (const key of former.slice(0, -MOST_FORMER)) this.#generations!.delete(key);
    const blockers = new Map(results.flatMap(({ key, blocker }) => blocker ? [[key, blocker]] : []));
    this.fights.end([...wanted, ...former.map((key) => ({ key }))], blockers);
    this.mayRetake = false;
  }
}
