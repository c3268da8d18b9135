// Works out from the Katalog alone which values come from a Secret or a random function, however indirectly.
import { startsWith } from "../common/field-path.ts";
import { callsRandom, type Path, type Value } from "../expression/expression.ts";
import { declaredKind } from "./child-declaration.ts";
import { identityReads, type LinkedChild, suppliersOf } from "./child-graph.ts";
import type { Revision } from "./revision.ts";

const PUBLIC_METADATA = ["name", "namespace", "uid"];

export class Sensitivity {
  static readonly #known = new WeakMap<Revision, Sensitivity>();
  readonly #revision: Revision;
  /** The entry's own objects are Secrets. */
  readonly #isOfSecrets: boolean;
  readonly #tainted = new Set<LinkedChild>();
  readonly #answers = new WeakMap<readonly Path[], boolean>();

  static of(revision: Revision): Sensitivity {
    if (!this.#known.has(revision)) this.#known.set(revision, new Sensitivity(revision));
    return this.#known.get(revision)!;
  }

  private constructor(revision: Revision) {
    this.#revision = revision;
    this.#isOfSecrets = mayBeSecret(revision.entry.apiTypes);
    for (let known = -1; known < this.#tainted.size;) {
      known = this.#tainted.size;
      for (const child of revision.children) {
        const contents = [child.body, child.patch].some((value) => value && this.#judge(value));
        if (contents || this.#readsSecret(identityReads(child))) this.#tainted.add(child);
      }
    }
  }

  isTainted(child: LinkedChild): boolean {
    return this.#tainted.has(child);
  }

  /** Every render asks this for every template, so answers are cached: by `reads`, which a value's parts share. */
  isSensitive(value: Value): boolean {
    if (!this.#answers.has(value.reads)) this.#answers.set(value.reads, this.#judge(value));
    return this.#answers.get(value.reads)!;
  }

  #judge(value: Value): boolean {
    return this.#readsSecret(value.reads) || callsRandom(value);
  }

  #readsSecret(reads: readonly Path[]): boolean {
    return reads.some((path) => this.#leadsToSecret(path));
  }

  /** A call reads only earlier ones, so this ends. */
  #mayBeEchoed(name: string | undefined): boolean {
    return this.#revision.calls.some((call) => (name ?? call.name) === call.name && this.#readsSecret(call.reads));
  }

  #leadsToSecret(path: Path): boolean {
    if (path.at(-2) === "metadata" && PUBLIC_METADATA.includes(path.at(-1)!)) return false;
    const [root, key] = path;
    const { children, cross } = this.#revision;
    if (root === undefined) return this.#isOfSecrets || this.#readsSecret([["cross"], ["children"], ["external"]]);
    // A server may repeat what it was sent.
    if (root === "external") return path[2] !== "status" && path[2] !== "error" && this.#mayBeEchoed(key);
    if (root === "cross") return cross.some(({ as, kind }) => (key ?? as) === as && mayBeSecret(kind));
    if (root !== "children") {
      return this.#isOfSecrets &&
        (root === "data" || startsWith(path, ["metadata", "annotations"].slice(0, path.length)));
    }
    const named = key === undefined ? [] : suppliersOf(key, children);
    // An undeclared key is for a kind that a template or a hook chooses, which may be a Secret.
    if (key !== undefined && named.length === 0) return true;
    if (path[2] === "rotation" && named.every(({ ages, id }) => ages && id === key)) return false;
    return (key === undefined ? children : named).some((child) =>
      mayBeSecret(declaredKind(child)) || (this.#tainted.has(child) && path[2] !== "status" && path[2] !== "pods")
    );
  }
}

function mayBeSecret(query: { kind?: string; plural?: string } | undefined): boolean {
  return query?.kind ? query.kind === "Secret" : (query?.plural ?? "secrets") === "secrets";
}
