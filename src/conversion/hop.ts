import { rememberedHash } from "../common/hash.ts";
import { canonicalJson, getPath, isObject, type Json } from "../common/json.ts";
import type { KubeObject } from "../kube/objects.ts";
import type { Path, Value } from "../expression/expression.ts";
import { startsWith } from "../common/field-path.ts";
import { applyStep, copies, IDENTITY_KEYS, isPlainMap, type Step, templateOf, type Version } from "./step.ts";

/** One field of a step's output, and what it is made from. */
interface Flow {
  readonly output: Path;
  readonly inputs: readonly Path[];
}

const MOST_CACHED = 1000;

/** One direction between two neighbouring versions. */
export class Leg {
  readonly source: Version;
  readonly target: Version;
  readonly #steps: readonly Step[];
  readonly #flows: readonly (readonly Flow[])[];

  constructor(source: Version, steps: readonly Step[]) {
    this.source = source;
    this.target = steps.at(-1)!.target;
    this.#steps = steps;
    this.#flows = steps.map((step) =>
      ["spec", "status"].flatMap((section) => flowsOf(templateOf(step, section), [section]))
    );
  }

  apply(object: KubeObject, problems?: string[]): KubeObject {
    return this.#steps.reduce((source, step) => applyStep(step, source, problems), object);
  }

  /** The target's fields that the source's field at `path` goes into. */
  fedBy(path: Path): Path[] {
    return this.#steps.reduce((paths, step, index) =>
      paths.flatMap((field) => [
        ...copies(step, field[0]!) ? [field] : [],
        ...this.#flows[index]!.filter(({ inputs }) => inputs.some((input) => isExact(input) && overlap(input, field)))
          .map(({ output }) => output),
      ]), [path]);
  }

  /** The source's fields that the target's field at `path` is made from. */
  feeding(path: Path): Path[] {
    return this.#steps.reduceRight((paths, step, index) =>
      paths.flatMap((field) => [
        ...copies(step, field[0]!) ? [field] : [],
        ...this.#flows[index]!.filter(({ output }) => overlap(output, field)).flatMap(({ inputs }) => inputs),
      ]), [path]);
  }
}

/** Tells whether the fields that stand for one of a version's own fields have been edited in the other version. */
export class Hop {
  readonly there: Leg;
  readonly back: Leg;
  readonly #related = new Map<string, { fields: Path[]; isVague: boolean }>();

  constructor(there: Leg, back: Leg) {
    this.there = there;
    this.back = back;
  }

  /**
   * Hashes the fields of `converted` that the field at `path` feeds or is rebuilt from. It depends on which fields the
   * templates read and not on what they do, so kept data survives a change to a constant.
   */
  base(path: Path, converted: KubeObject, rebuilt: KubeObject, hadParent: boolean): string {
    const { fields, isVague } = this.#relatedTo(path);
    const parts: Json[] = [hadParent];
    for (const field of fields) {
      const value = getPath(converted, field);
      if (value !== undefined) parts.push([...field], value);
    }
    // Where a template reads the whole spec, hashing all that would let any edit discard everything.
    if (isVague) parts.push(getPath(rebuilt, path) ?? null);
    return rememberedHash(canonicalJson(parts));
  }

  #relatedTo(path: Path): { fields: Path[]; isVague: boolean } {
    const key = JSON.stringify(path);
    let related = this.#related.get(key);
    if (!related) {
      const all = [...this.there.fedBy(path), ...this.back.feeding(path)].filter(([root = ""]) =>
        !IDENTITY_KEYS.includes(root)
      );
      const exact = new Map(all.filter(isExact).map((field) => [JSON.stringify(field), field]));
      related = { fields: [...exact.keys()].sort().map((field) => exact.get(field)!), isVague: !all.every(isExact) };
      if (this.#related.size >= MOST_CACHED) this.#related.clear();
      this.#related.set(key, related);
    }
    return related;
  }
}

export function hasParent(object: KubeObject, path: Path): boolean {
  return isObject(getPath(object, path.slice(0, -1)));
}

function flowsOf(value: Value | undefined, output: Path): Flow[] {
  if (!value) return [];
  if (!isPlainMap(value)) return [{ output, inputs: value.reads }];
  return value.entries.flatMap((entry) => flowsOf(entry.value, [...output, entry.key as string]));
}

/** Whether the path names a field within a section, and not all of `spec` or `status`. */
function isExact(path: Path): boolean {
  return path.length > 1;
}

function overlap(a: Path, b: Path): boolean {
  return startsWith(a, b) || startsWith(b, a);
}
