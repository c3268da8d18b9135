// A role or a binding that can't be updated still loses what it is no longer to grant. It gains nothing, so this is safe
// whatever else has failed.
import { asList, asObject, contains, entriesOf, getKey, type Json, jsonEqual } from "../../common/json.ts";
import { HASH_ANNOTATION } from "../../metadata/marks.ts";
import type { Child } from "../../render/render.ts";
import type { Change } from "../change.ts";
import type { Facts } from "./facts.ts";

/** Gives "all" for a binding to another role, of which nothing can stay. */
export function decideNarrowing({ lookups }: Facts, child: Child): Change[] | "all" {
  const { key, kind: { resource }, name, options, desired, live: cached } = child;
  if (!cached || !desired || cached.metadata.annotations?.[HASH_ANNOTATION] === desired.hash) return [];
  const live = lookups.get(resource, name);
  if (!live || live.metadata.uid !== cached.metadata.uid || live.aggregationRule) return [];
  const wanted = desired.manifest;
  if (wanted.roleRef && !contains(live.roleRef, wanted.roleRef)) return "all";

  const field = live.roleRef ? "subjects" : "rules";
  const [had, given] = [asList(live[field]), asList(wanted[field])];
  const kept = field === "subjects"
    ? had.filter((subject) => given.some((other) => isSameSubject(subject, other, name.namespace)))
    : had.flatMap((rule) => stillGiven(rule, given));
  if (jsonEqual(kept, had) || options.ignore.some(([root]) => root === field)) return [];
  return [{
    is: "narrow",
    key,
    child,
    resource,
    live,
    field,
    kept,
    reason: `it has ${field} that are no longer declared`,
  }];
}

function isSameSubject(a: Json, b: Json, home: string | undefined): boolean {
  return ["kind", "name"].every((key) => getKey(a, key) === getKey(b, key)) &&
    (getKey(a, "namespace") ?? home) === (getKey(b, "namespace") ?? home);
}

/** The parts of a rule that some rule in `given` grants too. */
export function stillGiven(rule: Json, given: readonly Json[]): Json[] {
  const parts = given.flatMap((other) => {
    const lists = entriesOf({ ...asObject(other), ...asObject(rule) })
      .map(([key]) => [key, common(key, getKey(rule, key), getKey(other, key))] as const);
    return lists.every(([, list]) => list.length > 0) ? [Object.fromEntries(lists)] : [];
  });
  if (parts.some((part) => jsonEqual(part, rule))) return [rule];
  return parts;
}

function common(key: string, a: Json | undefined, b: Json | undefined): Json[] {
  const isAll = (list: Json | undefined) => key === "resourceNames" ? list === undefined : asList(list).includes("*");
  return isAll(b) ? asList(a) : isAll(a) ? asList(b) : asList(a).filter((item) => asList(b).includes(item));
}
