import { createHash } from "node:crypto";

/** Repeatable choices. Each purpose has its own stream, so that the timing of one can't change another's. */
export class Random {
  readonly #stream: string;
  #drawn = 0;

  constructor(seed: number, purpose: string) {
    this.#stream = `${seed}/${purpose}`;
  }

  /** A whole number from 0 to `limit - 1`. */
  below(limit: number): number {
    return createHash("sha256").update(`${this.#stream}/${this.#drawn++}`).digest().readUInt32BE() % limit;
  }

  percent(chance: number): boolean {
    return this.below(100) < chance;
  }

  pick<T>(items: readonly T[]): T {
    return items[this.below(items.length)]!;
  }

  shuffled<T>(items: readonly T[]): T[] {
    const rest = [...items];
    return items.map(() => rest.splice(this.below(rest.length), 1)[0]!);
  }
}
