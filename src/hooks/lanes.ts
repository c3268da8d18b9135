import { unlessAborted } from "./call.ts";

/** Runs a limited number of tasks at once, and the others in the order in which they came. */
export class Lanes {
  readonly #waiting = new Set<() => void>();
  #free: number;

  constructor(count: number) {
    this.#free = count;
  }

  async run<T>(signal: AbortSignal, task: () => Promise<T>): Promise<T> {
    const { promise, resolve: admit } = Promise.withResolvers<void>();
    this.#waiting.add(admit);
    this.#admitNext();
    try {
      await unlessAborted(promise, signal);
      return await task();
    } finally {
      if (!this.#waiting.delete(admit)) this.#free++;
      this.#admitNext();
    }
  }

  #admitNext(): void {
    const [admit] = this.#waiting;
    if (!admit || this.#free === 0) return;
    this.#free--;
    this.#waiting.delete(admit);
    admit();
  }
}
