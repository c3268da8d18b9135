// Traces a fault in a manifest back to the Katalog. A shorthand moves and renames its fields, so this goes by likeness.
import { getKey, type Json } from "../../common/json.ts";
import type { Place } from "../../expression/errors.ts";
import { literalText, partOf, type Path, type Value } from "../../expression/expression.ts";
import { hasHole, skeletonOf } from "./draft.ts";
import type { Fault } from "./part.ts";

interface Written {
  readonly path: Path;
  readonly value: Value;
  /** The map that it is in. */
  readonly owner?: Place;
}

/** The value and all that is in it. */
export function* partsOf(value: Value | undefined, path: Path = [], owner?: Place): Generator<Written> {
  if (!value) return;
  yield { path, value, owner };
  if (value.kind === "list") {
    for (const [index, item] of value.items.entries()) yield* partsOf(item, [...path, `${index}`]);
  }
  for (const { key, value: item } of value.kind === "map" ? value.entries : []) {
    yield* partsOf(item, [...path, typeof key === "string" ? key : skeletonOf(key)], value);
  }
}

/** The written part that has the faulty value, or else the most of its path. Failing both, the path within `whole`. */
export function locateFault(fault: Fault, written: readonly Written[], whole: Place): Place {
  const scores = written.map((part) => likeness(fault, part));
  const best = scores.indexOf(scores.reduce((a, b) => Math.max(a, b), 1));
  if (best >= 0) {
    const { value, owner = whole } = written[best]!;
    return { origin: value.origin, field: (fault.isOfKey ? owner : value).field };
  }
  const path = fault.path.map((key) => isIndex(key) ? `[${key}]` : `.${key}`).join("").slice(1);
  return { origin: whole.origin, field: path ? `${path} of ${whole.field}` : whole.field };
}

function likeness(fault: Fault, { path, value }: Written): number {
  // Merging moves the items of a list, so any index may be any other.
  const differs = path.findLastIndex((key, at) => {
    const other = fault.path.at(at - path.length) ?? "";
    return key !== other && !(isIndex(key) && isIndex(other));
  });
  const shared = path.slice(differs + 1);
  // An `env` map has as its keys what becomes values.
  const isSame = holds(value, fault.value) || (path.at(-1) === fault.value && !hasHole(fault.value));
  const name = getKey(fault.value, "name");
  const isAlike = typeof fault.value === "object" && (value.kind === "map" || value.kind === "list");
  const isRenamed = path.length > 0 && !isIndex(path.at(-1)!) &&
    fault.path.at(-1)?.toLowerCase().includes(path.at(-1)!.toLowerCase());
  if (!isSame && !(isAlike && (isRenamed || !shared.every(isIndex)))) return 0;
  const sameKeys = shared.filter((key, at) => key === fault.path.at(at - shared.length)).length;
  const isMisplaced = typeof name === "string" && (literalText(partOf(value, ["name"])) ?? name) !== name;
  return isMisplaced ? 0 : 1 + 4 * (shared.length + sameKeys) + (differs < 0 ? 2 : 0) + (isRenamed ? 1 : 0);
}

function holds(value: Value, found: Json | undefined): boolean {
  if (value.kind === "template") return skeletonOf(value) === found;
  return value.kind === "literal" && typeof found !== "object" && [value.text, `${value.value}`].includes(`${found}`);
}

function isIndex(key: string): boolean {
  return /^\d+$/.test(key);
}
