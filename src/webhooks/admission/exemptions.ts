// Updates that skip admission, so that neither a rule nor an outage can block a finalizer change or a deletion.
// Each test is written twice: as CEL, which works while the runtime is down, and for a review that arrives anyway.
import { asObject, getKey, type Json, jsonEqual, type JsonObject } from "../../common/json.ts";
import { KEY_PREFIX, OWNER_KEY } from "../../metadata/marks.ts";
import { celField, celValue } from "./cel.ts";
import type { Change } from "./messages.ts";

const MAPS = ["labels", "annotations"] as const;
/** Left out of the general comparison. The first six may change freely, and the rest have their own checks. */
const METADATA_APART = [
  "finalizers",
  "managedFields",
  "resourceVersion",
  "generation",
  "uid",
  "creationTimestamp",
  "ownerReferences",
  ...MAPS,
];

export function isExempt({ object, old }: Change): boolean {
  if (!old) return false;
  if (old.metadata.deletionTimestamp) return true;
  const [is, was] = [object.metadata, old.metadata];
  const isOurChild = is.annotations?.[OWNER_KEY] !== undefined;
  return isSame(object, old, (key) => key === "metadata") &&
    isSame(is, was, (key) => METADATA_APART.includes(key)) &&
    MAPS.every((map) => isSame(is[map], was[map], (key) => key.startsWith(KEY_PREFIX))) &&
    // The garbage collector must be able to take any reference off.
    (is.ownerReferences ?? []).every((reference) =>
      (isOurChild && (reference.controller || reference.kind === "Namespace")) ||
      was.ownerReferences?.some((other) => jsonEqual(reference, other))
    );
}

function isSame(a: Json | undefined, b: Json | undefined, isIgnored: (key: string) => boolean): boolean {
  return [...Object.keys(asObject(a)), ...Object.keys(asObject(b))]
    .every((key) => isIgnored(key) || jsonEqual(getKey(a, key), getKey(b, key)));
}

/** Match conditions that hold unless `isExempt` does. */
export function exemptionConditions(): JsonObject[] {
  const [references, oldReferences] = inBoth("ownerReferences", "[]");
  const isOurChild = `${celValue(OWNER_KEY)} in ${inBoth("annotations", "{}")[0]}`;
  const unchanged = [
    celSame(["object", "oldObject"], 'k == "metadata"'),
    celSame(["object.metadata", "oldObject.metadata"], `k in ${celValue(METADATA_APART)}`),
    ...MAPS.map((map) => celSame(inBoth(map, "{}"), `k.startsWith(${celValue(KEY_PREFIX)})`)),
    `${references}.all(r, (${isOurChild} && (has(r.controller) && r.controller || r.kind == "Namespace")) || r in ${oldReferences})`,
  ];
  return [
    { name: "not-being-deleted", expression: "oldObject == null || !has(oldObject.metadata.deletionTimestamp)" },
    { name: "not-only-bookkeeping", expression: `oldObject == null || !(${unchanged.join(" && ")})` },
  ];
}

function inBoth(key: string, fallback: string): [string, string] {
  return [celField("object.metadata", [key], fallback), celField("oldObject.metadata", [key], fallback)];
}

function celSame([a, b]: [string, string], isIgnored: string): string {
  return `${a}.all(k, ${isIgnored} || (k in ${b} && ${a}[k] == ${b}[k])) && ${b}.all(k, ${isIgnored} || k in ${a})`;
}
