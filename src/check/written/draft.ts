// A draft is what a value comes to with no CR: JSON, with a hole wherever a template or a condition decides.
import { asList, entriesOf, getKey, isObject, type Json, type JsonObject, setKey } from "../../common/json.ts";
import { recover } from "../../expression/errors.ts";
import type { MapValue, Templated, Value } from "../../expression/expression.ts";
import { ANY, type FieldType, listOf, typeOfKey } from "../../kube/field-type.ts";
import { coerce, shapedAs, TypeMismatch } from "../../schema/coerce.ts";

/** Alone, it is any value or none. In text, it is any text. In a key, it says that the map may have other keys. */
export const HOLE = "\0";

/** Each more would multiply the fillings to try. */
const MOST_HOLES = 4;

export function hasHole(value: Json | undefined): boolean {
  return typeof value === "string" && value.includes(HOLE);
}

export function isOpen(map: JsonObject): boolean {
  return Object.keys(map).some(hasHole);
}

export function isConditional({ when, forEach }: MapValue): boolean {
  return when.length > 0 || !!forEach;
}

/** A map with `$when` or `$forEach` is a hole, unless it is one of `present`. */
export function draftOf(value: Value, declared: FieldType, present: readonly MapValue[] = []): Json {
  if (value.kind === "template") return skeletonOf(value) === HOLE ? unknownOf(declared) : skeletonOf(value);
  if (value.kind === "path") return unknownOf(declared);
  // A template that doesn't compile, and a value of the wrong type, have been reported.
  if (value.kind === "literal") {
    if (value.value === null) return value.text === undefined ? unknownOf(declared) : null;
    if (declared.type === "string" && value.text !== undefined) return value.text;
    return recover(() => coerce(value.value, declared), TypeMismatch, () => unknownOf(declared));
  }
  const type = shapedAs(declared, value.kind);
  if (value.kind === "list") {
    if (type.type !== "list" && type.type !== "any") return unknownOf(declared);
    const itemType = type.type === "list" ? type.items : ANY;
    return value.items.flatMap((item): Json[] => {
      const isSpliced = item.kind === "list" && itemType.type !== "list" && itemType.type !== "any";
      const draft = draftOf(item, isSpliced ? listOf(itemType) : itemType, present);
      return isSpliced ? asList(draft) : draft === null ? [] : [draft];
    });
  }
  const fits = type.type === "object" || type.type === "map" || type.type === "any";
  if (!fits || (isConditional(value) && !present.includes(value))) return unknownOf(declared);
  const draft: JsonObject = {};
  for (const entry of value.entries) {
    const key = typeof entry.key === "string" ? entry.key : skeletonOf(entry.key);
    setKey(draft, key, draftOf(entry.value, typeOfKey(type, key) ?? ANY, present));
  }
  return isOpen(draft) ? { ...unknownFields(type), ...draft } : draft;
}

/** Its written text, with a hole for each action or block. */
export function skeletonOf({ template }: Templated): string {
  const text = template.tree.body.map((statement) => statement.kind === "text" ? statement.text : HOLE).join("");
  return text.includes(HOLE) ? text.replace(/\0+/g, HOLE) : HOLE;
}

/** It has the type's outline, so that a shorthand's expansion carries the hole along and adds no default for it. */
function unknownOf(type: FieldType): Json {
  if (type.type === "list") return [unknownOf(type.items)];
  return type.type === "object" || type.type === "map" ? { ...unknownFields(type), [HOLE]: HOLE } : HOLE;
}

function unknownFields(type: FieldType): JsonObject {
  return Object.fromEntries([...type.type === "object" ? type.fields.keys() : []].map((key) => [key, HOLE]));
}

/** For a draft that is laid over something unknown, which may supply whatever it lacks. */
export function loosened(draft: Json): Json {
  if (Array.isArray(draft)) return [...draft.map(loosened), HOLE];
  if (!isObject(draft)) return draft;
  return Object.fromEntries([...entriesOf(draft).map(([key, item]) => [key, loosened(item)]), [HOLE, HOLE]]);
}

/** What `mergeOver` would give, as far as the holes let it be known. */
export function overlay(base: Json | undefined, over: Json): Json {
  if (base === HOLE) return loosened(over);
  if (isObject(base) && isObject(over)) {
    if (isOpen(over)) return { ...over, ...loosened(over) as JsonObject };
    const merged = { ...base };
    const absent = isOpen(base) ? HOLE : undefined;
    for (const [key, item] of entriesOf(over)) setKey(merged, key, overlay(getKey(base, key) ?? absent, item));
    return merged;
  }
  if (!Array.isArray(base) || !Array.isArray(over) || base.length === 0) return over;
  const names = [base, over].map((list) => list.map((item) => hasHole(item) ? HOLE : getKey(item, "name")));
  if (names.flat().some((name) => typeof name !== "string")) return over;
  if (names.some((list) => list.some(hasHole) || new Set(list).size < list.length)) return loosened(over);
  const byName = new Map(base.map((item) => [getKey(item, "name"), item]));
  for (const item of over) byName.set(getKey(item, "name"), overlay(byName.get(getKey(item, "name")), item));
  return [...byName.values()];
}

/** Whether some way to fill the holes passes. `fillers` must stand for all the ways that could. */
export function mayPass(text: string, passes: (text: string) => boolean, fillers = ["a", ""]): boolean {
  if (!text.includes(HOLE)) return passes(text);
  if (text.split(HOLE).length > MOST_HOLES + 1) return mayPass(withFewerHoles(text), passes, fillers);
  return fillers.some((filler) => mayPass(text.replace(HOLE, filler), passes, fillers));
}

/** One hole stands for all that lies between the last ones. */
function withFewerHoles(text: string): string {
  const pieces = text.split(HOLE);
  return [...pieces.slice(0, MOST_HOLES), pieces.at(-1)].join(HOLE);
}

/** False only if the two differ however their holes are filled. */
export function mayBeEqual(a: string, b: string): boolean {
  if (!hasHole(a) && !hasHole(b)) return a === b;
  const [one, other] = [a.split(HOLE), b.split(HOLE)];
  const [head, otherHead, tail, otherTail] = [one[0]!, other[0]!, one.at(-1)!, other.at(-1)!];
  return (head.startsWith(otherHead) || otherHead.startsWith(head)) &&
    (tail.endsWith(otherTail) || otherTail.endsWith(tail));
}
