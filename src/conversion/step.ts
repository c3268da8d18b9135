// Applies one conversion path, declared or implied. kept.ts preserves the fields that it loses.
import { asObject, getKey, isObject, type Json, type JsonObject, setKey } from "../common/json.ts";
import { ANY, type FieldType, typeOfKey } from "../kube/field-type.ts";
import type { KubeObject } from "../kube/objects.ts";
import { coerce, TypeMismatch } from "../schema/coerce.ts";
import { withDefaults } from "../schema/defaults.ts";
import { RenderError } from "../expression/errors.ts";
import { evaluate, type Scope } from "../expression/evaluate.ts";
import type { MapValue, Value } from "../expression/expression.ts";
import { Budget } from "../template/mod.ts";
import type { ConversionPath } from "./conversion.ts";

export interface Version {
  readonly name: string;
  readonly apiVersion: string;
  readonly schema: Json | undefined;
  readonly type: FieldType;
}

export interface Step {
  /** Without a path, the fields that the target's schema accepts are copied. */
  readonly path?: ConversionPath;
  readonly target: Version;
}

export const IDENTITY_KEYS: readonly string[] = ["apiVersion", "kind", "metadata"];

export function templateOf({ path }: Step, section: string): Value | undefined {
  return section === "spec" || section === "status" ? path?.[section] : undefined;
}

export function copies(step: Step, section: string): boolean {
  return !templateOf(step, section) || step.path!.copy;
}

/** A field that can't be converted is left out, and `problems` says why. */
export function applyStep(step: Step, source: KubeObject, problems?: string[]): KubeObject {
  const { target } = step;
  const scope = { data: source, budget: new Budget() };
  const result: KubeObject = { apiVersion: target.apiVersion, kind: source.kind, metadata: source.metadata };
  for (const section in source) {
    const value = source[section];
    const type = IDENTITY_KEYS.includes(section) ? undefined : typeOfKey(target.type, section);
    if (!type || value === undefined) continue;
    const template = templateOf(step, section);
    const copied = copies(step, section) ? fit(value, type) : undefined;
    const converted = template ? fill(template, type, copied, scope, problems) ?? {} : copied;
    if (converted === undefined) continue;
    // The server will add defaults when it reads the object back, and that must not look like an edit.
    setKey(result, section, withDefaults(converted, getKey(getKey(target.schema, "properties"), section)));
  }
  return result;
}

/** Evaluates a template field by field over what was copied, so that one bad field doesn't cost the others. */
function fill(
  value: Value,
  type: FieldType,
  copied: Json | undefined,
  scope: Scope,
  problems?: string[],
): Json | undefined {
  if (isPlainMap(value) && ["object", "map", "any"].includes(type.type)) {
    const result = { ...asObject(copied) };
    for (const entry of value.entries) {
      const key = entry.key as string;
      const fieldType = typeOfKey(type, key);
      const field = fieldType && fill(entry.value, fieldType, getKey(copied, key), scope, problems);
      if (field === undefined) delete result[key];
      else setKey(result, key, field);
    }
    const cameOutEmpty = value.entries.length > 0 && copied === undefined && Object.keys(result).length === 0;
    return cameOutEmpty ? undefined : result;
  }
  try {
    const result = evaluate(value, type, scope);
    return typeof result === "object" ? fit(result, type) : result;
  } catch (error) {
    if (!(error instanceof RenderError)) throw error;
    problems?.push(`${error.place.field}: ${error.problem}`);
    return undefined;
  }
}

export function isPlainMap(value: Value): value is MapValue {
  return value.kind === "map" && value.when.length === 0 && value.entries.every(({ key }) => typeof key === "string");
}

/** `value` without the fields that `type` doesn't allow. */
function fit(value: Json, type: FieldType): Json | undefined {
  if (type.type === "any") return value;
  if (value === null) return undefined;
  if (Array.isArray(value)) {
    const items = type.type === "list" ? value.map((item) => fit(item, type.items)) : [undefined];
    return items.includes(undefined) ? undefined : items as Json[];
  }
  if (!isObject(value)) return fitScalar(value, type);
  if (type.type !== "object" && type.type !== "map") return undefined;
  const result: JsonObject = {};
  for (const key in value) {
    const item = value[key];
    const itemType = typeOfKey(type, key);
    const fitted = itemType && item !== undefined ? fit(item, itemType) : undefined;
    if (fitted !== undefined) setKey(result, key, fitted);
  }
  return result;
}

function fitScalar(value: Json, type: FieldType): Json | undefined {
  try {
    // Either form is valid for int-or-string, so a copy stays as it is.
    return coerce(value, type.type === "int-or-string" && typeof value === "string" ? ANY : type);
  } catch (error) {
    if (error instanceof TypeMismatch) return undefined;
    throw error;
  }
}
