/** Lets a loop wait until a condition holds. It is tested again whenever a change is announced. */
export class Changes {
  readonly #checks = new Set<() => void>();
  readonly #onChange: () => void;

  /** `onChange` runs before the conditions are tested. */
  constructor(onChange: () => void) {
    this.#onChange = onChange;
  }

  announce(): void {
    this.#onChange();
    for (const check of [...this.#checks]) check();
  }

  /** Resolves once `condition` holds, or `signal` aborts. */
  until(condition: () => boolean, signal: AbortSignal): Promise<void> {
    return new Promise((resolve) => {
      const check = () => {
        if (!signal.aborted && !condition()) return;
        this.#checks.delete(check);
        signal.removeEventListener("abort", check);
        resolve();
      };
      this.#checks.add(check);
      signal.addEventListener("abort", check);
      check();
    });
  }
}
