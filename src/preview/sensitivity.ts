// Works out from the Katalog alone which values come from a Secret or a random function, however indirectly.
import { startsWith } from "../common/field-path.ts";
import { identityReads, type LinkedChild, suppliersOf } from "../plan/child-graph.ts";
import { declaredKind } from "../plan/child-plan.ts";
import type { Path, Value } from "../plan/expression.ts";
import type { Plan } from "../plan/plan.ts";
import { RANDOM_FUNCTIONS } from "../template/mod.ts";
import { mapChildren, withoutParts } from "./rewrite-plan.ts";

const PUBLIC_METADATA = ["name", "namespace", "uid"];

export class Sensitivity {
  /** The plan with every sensitive value left out. What it still renders is safe to show. */
  readonly publicPlan: Plan;
  readonly #plan: Plan;
  readonly #isOfSecrets: boolean;
  readonly #tainted = new Set<LinkedChild>();

  /** `isOfSecrets` is for an entry whose own objects are Secrets. */
  constructor(plan: Plan, isOfSecrets: boolean) {
    this.#plan = plan;
    this.#isOfSecrets = isOfSecrets;
    for (let known = -1; known < this.#tainted.size;) {
      known = this.#tainted.size;
      for (const child of plan.children) {
        const contents = [child.body, child.patch].some((value) => value && this.isSensitive(value));
        if (contents || this.hasSensitiveName(child)) this.#tainted.add(child);
      }
    }
    const hide = (value: Value) => withoutParts(value, (part) => this.isSensitive(part));
    this.publicPlan = mapChildren(plan, (child) => {
      // What is left out may be required, and its absence is no reason to give up on the rest.
      const shorthand = child.shorthand && { ...child.shorthand, required: [] };
      return { ...child, shorthand, body: hide(child.body), patch: child.patch && hide(child.patch) };
    });
  }

  isTainted(child: LinkedChild): boolean {
    return this.#tainted.has(child);
  }

  hasSensitiveName(child: LinkedChild): boolean {
    return this.readsSecret(identityReads(child));
  }

  isSensitive(value: Value): boolean {
    return this.readsSecret(value.reads) || isRandom(value);
  }

  readsSecret(reads: readonly Path[]): boolean {
    return reads.some((path) => this.#leadsToSecret(path));
  }

  #leadsToSecret(path: Path): boolean {
    if (path.at(-2) === "metadata" && PUBLIC_METADATA.includes(path.at(-1)!)) {
      return false;
    }
    const [root, key] = path;
    if (root === undefined) {
      return this.#isOfSecrets || this.readsSecret([["cross"], ["children"]]);
    }
    if (root === "cross") {
      return this.#plan.cross.some(({ as, kind }) => (key ?? as) === as && mayBeSecret(kind));
    }
    if (root !== "children") {
      return this.#isOfSecrets &&
        (root === "data" ||
          startsWith(path, ["metadata", "annotations"].slice(0, path.length)));
    }
    const { children } = this.#plan;
    const named = key === undefined ? [] : suppliersOf(key, children);
    // A key that no declaration names outright is for a kind that a template or a hook chooses.
    if (key !== undefined && named.length === 0) return true;
    return (key === undefined ? children : named).some((child) =>
      mayBeSecret(declaredKind(child)) ||
      (this.#tainted.has(child) && path[2] !== "status")
    );
  }
}

function mayBeSecret(
  query: { kind?: string; plural?: string } | undefined,
): boolean {
  return query?.kind ? query.kind === "Secret" : (query?.plural ?? "secrets") === "secrets";
}

function isRandom(value: Value): boolean {
  if (value.kind === "template") {
    return [...value.template.calls].some((name) => RANDOM_FUNCTIONS.has(name));
  }
  if (value.kind === "list") return value.items.some(isRandom);
  if (value.kind !== "map") return false;
  const parts = value.entries.flatMap(({ key, value }) => typeof key === "string" ? [value] : [key, value]);
  return [...parts, ...value.forEach ? [value.forEach.over] : []].some(
    isRandom,
  );
}
