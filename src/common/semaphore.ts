import { unlessAborted } from "./clock.ts";

/** Runs a limited number of tasks at once, and the others in the order in which they came. */
export class Semaphore {
  readonly #waiting = new Set<() => void>();
  #free: number;

  constructor(count: number) {
    this.#free = count;
  }

  /** Aborting `signal` gives up the wait, but not a task that has started. */
  async run<T>(task: () => Promise<T>, signal?: AbortSignal): Promise<T> {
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
