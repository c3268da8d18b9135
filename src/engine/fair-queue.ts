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

/** A set of `namespace/name` keys. Namespaces take turns, and each gives up its keys in the order they came. */
export class FairQueue {
  readonly #keys = new Map<string, Fifo<string>>();
  readonly #turns = new Fifo<string>();
  #size = 0;

  get size(): number {
    return this.#size;
  }

  has(key: string): boolean {
    return this.#size > 0 && !!this.#keys.get(namespaceOf(key))?.has(key);
  }

  add(key: string): void {
    const namespace = namespaceOf(key);
    const keys = this.#keys.get(namespace) ?? new Fifo();
    if (keys.has(key)) return;
    this.#keys.set(namespace, keys.add(key));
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
