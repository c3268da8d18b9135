/** A map that holds at least the `capacity` keys most lately used, and at most twice as many. */
export class RecentMap<V> {
  readonly #capacity: number;
  #young = new Map<string, V>();
  #old = new Map<string, V>();

  constructor(capacity: number) {
    this.#capacity = capacity;
  }

  get(key: string): V | undefined {
    const young = this.#young.get(key);
    if (young !== undefined) return young;
    const old = this.#old.get(key);
    return old === undefined ? undefined : this.set(key, old);
  }

  set(key: string, value: V): V {
    this.#old.delete(key);
    this.#young.set(key, value);
    if (this.#young.size >= this.#capacity) [this.#old, this.#young] = [this.#young, new Map()];
    return value;
  }

  delete(key: string): void {
    this.#young.delete(key);
    this.#old.delete(key);
  }
}
