import type { Call, Expression } from "./tree.ts";

export type Path = readonly string[];

/** Paths longer than any real object's are dropped, so that chained variables can't make compiling quadratic. */
const LONGEST_PATH = 64;

export function extend(path: Path | undefined, keys: Path): Path | undefined {
  return path && path.length + keys.length <= LONGEST_PATH ? [...path, ...keys] : undefined;
}

/** What is known about the variables of one block, while a pass walks the tree. */
export class Scope<T> {
  /** The root-relative path that dot stands for, if known. */
  readonly dot: Path | undefined;
  readonly depth: number;
  readonly #parent: Scope<T> | undefined;
  readonly #variables = new Map<string, T>();

  constructor(dot: Path | undefined, parent?: Scope<T>) {
    this.dot = dot;
    this.depth = parent ? parent.depth + 1 : 0;
    this.#parent = parent;
  }

  declare(name: string, value: T): void {
    this.#variables.set(name, value);
  }

  find(name: string): T | undefined {
    return this.#variables.has(name) ? this.#variables.get(name) : this.#parent?.find(name);
  }
}

/** The leading expressions that are string literals. */
export function literalKeys(keys: readonly Expression[]): string[] {
  const texts: string[] = [];
  for (const key of keys) {
    if (key.kind !== "literal" || typeof key.value !== "string") break;
    texts.push(key.value);
  }
  return texts;
}

/** For a call that looks up keys, which argument it looks in and which are the keys. */
export function lookupOf({ name, args }: Call): { subject: Expression; keys: readonly Expression[] } | undefined {
  if (args.length === 0) return undefined;
  if (name === "dig") return { subject: args.at(-1)!, keys: args.slice(0, -2) };
  return ["index", "get", "hasKey"].includes(name) ? { subject: args[0]!, keys: args.slice(1) } : undefined;
}
