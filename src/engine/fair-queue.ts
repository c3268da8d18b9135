/** A set that gives up its members in the order they came. */
export class Fifo<T> extends Set<T> {
  // A fresh iterator would scan past every deleted slot, which makes draining quadratic.
  readonly #cursor = this.values();

  shift(): T | undefined {
    if (this.size === 0) return undefined;
    const member = this.#cursor.next().value as T;
    this.delete(member);
    return member;
  }
}

class Alternating {
  readonly #healthy = new Fifo<string>();
  readonly #others = new Fifo<string>();
  #wasHealthy = false;

  get size(): number {
    return this.#healthy.size + this.#others.size;
  }

  has(key: string): boolean {
    return this.#healthy.has(key) || this.#others.has(key);
  }

  add(key: string, isHealthy: boolean): void {
    (isHealthy ? this.#healthy : this.#others).add(key);
  }

  delete(key: string): boolean {
    return this.#healthy.delete(key) || this.#others.delete(key);
  }

  shift(): string | undefined {
    this.#wasHealthy = this.#healthy.size > 0 && (!this.#wasHealthy || this.#others.size === 0);
    return (this.#wasHealthy ? this.#healthy : this.#others).shift();
  }
}

/**
 * A set of `namespace/name` keys, in which namespaces take turns. Keys that are known to be healthy get every other
 * turn of their namespace, so that they don't wait for a flood of new or failing ones.
 */
export class FairQueue {
  readonly #keys = new Map<string, Alternating>();
  readonly #turns = new Fifo<string>();
  #size = 0;

  get size(): number {
    return this.#size;
  }

  has(key: string): boolean {
    return this.#size > 0 && !!this.#keys.get(namespaceOf(key))?.has(key);
  }

  add(key: string, isHealthy = false): void {
    const namespace = namespaceOf(key);
    const keys = this.#keys.get(namespace) ?? new Alternating();
    if (keys.has(key)) return;
    keys.add(key, isHealthy);
    this.#keys.set(namespace, keys);
    this.#turns.add(namespace);
    this.#size++;
  }

  delete(key: string): void {
    if (this.#size === 0) return;
    const namespace = namespaceOf(key);
    const keys = this.#keys.get(namespace);
    if (!keys?.delete(key)) return;
    this.#size--;
    if (keys.size > 0) return;
    this.#keys.delete(namespace);
    this.#turns.delete(namespace);
  }

  shift(): string | undefined {
    const namespace = this.#turns.shift();
    if (namespace === undefined) return undefined;
    const keys = this.#keys.get(namespace)!;
    const key = keys.shift();
    this.#size--;
    if (keys.size > 0) this.#turns.add(namespace);
    else this.#keys.delete(namespace);
    return key;
  }

  clear(): void {
    this.#keys.clear();
    this.#turns.clear();
    this.#size = 0;
  }
}

function namespaceOf(key: string): string {
  return key.slice(0, key.indexOf("/") + 1);
}
