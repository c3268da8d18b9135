import { parseDuration } from "../common/duration.ts";
import { isObject, type Json, type JsonObject, narrowInteger, setKey } from "../common/json.ts";
import { nearest } from "../common/suggest.ts";
import { quote } from "../katalog/diagnostics.ts";
import type { HookOutput } from "./runner.ts";

const KEYS = ["values", "resources", "status", "requeueAfter"];
const MAX_DEPTH = 100;
const MAX_VALUES = 1_000_000;
const MAX_RESOURCES = 1000;

/** What came of a call. */
export interface Returned {
  value: unknown;
  statusReads: string[][];
}

export function outputOf({ value, statusReads }: Returned): HookOutput {
  return { ...checkResult(value), ...statusReads.length > 0 && { statusReads } };
}

/** Checks and copies a result. Any fault refuses all of it, since using a part could prune children. */
export function checkResult(returned: unknown): HookOutput {
  if (returned === undefined || returned === null) return {};
  if (!isObject(returned)) refuse(`it must be an object or nothing, not ${describe(returned)}`);
  const result = toJson(returned, [], { values: 0 }) as JsonObject;
  for (const key of Object.keys(result).filter((key) => !KEYS.includes(key))) {
    const near = nearest(key, KEYS);
    refuse(`${quote(key)} is not one of ${KEYS.join(", ")}${near ? `. Did you mean "${near}"?` : ""}`);
  }
  const { values, resources, status, requeueAfter } = result;
  return {
    ...isGiven(values) && { values: objectOf(values, "values") },
    ...isGiven(resources) && { resources: resourcesOf(resources) },
    ...isGiven(status) && { status: objectOf(status, "status") },
    ...isGiven(requeueAfter) && { requeueAfterMs: delayOf(requeueAfter) },
  };
}

function isGiven(value: Json | undefined): value is NonNullable<Json> {
  return value !== undefined && value !== null;
}

function objectOf(value: Json, field: string): JsonObject {
  return isObject(value) ? value : refuse(`${field} must be an object, not ${describe(value)}`);
}

function resourcesOf(value: Json): JsonObject[] {
  if (!Array.isArray(value)) refuse(`resources must be a list, not ${describe(value)}`);
  if (value.length > MAX_RESOURCES) refuse(`resources has ${value.length} items, and the limit is ${MAX_RESOURCES}`);
  return value.map((item, index) => objectOf(item, `resources[${index}]`));
}

function delayOf(value: Json): number {
  const ms = typeof value === "string" ? parseDuration(value) : value;
  if (typeof ms === "number" && ms > 0) return ms;
  refuse(`requeueAfter must be a duration such as "30s" or milliseconds, above zero, not ${describe(value)}`);
}

function toJson(value: unknown, path: (string | number)[], count: { values: number }): Json {
  if (path.length > MAX_DEPTH) refuse(`${path[0]} contains itself, or is nested more than ${MAX_DEPTH} levels deep`);
  if (++count.values > MAX_VALUES) refuse(`it holds more than ${MAX_VALUES} values`);
  if (value === null || typeof value === "string" || typeof value === "boolean") return value;
  if (typeof value === "number" && Number.isFinite(value)) return value;
  if (typeof value === "bigint") return narrowInteger(value);
  if (value instanceof Date && !Number.isNaN(value.getTime())) return value.toISOString();
  if (Array.isArray(value)) return Array.from(value, (item, index) => toJson(item, [...path, index], count));
  if (!isObject(value) || tagOf(value) !== "Object") {
    const field = path.map((key) => typeof key === "number" ? `[${key}]` : `.${key}`).join("").slice(1);
    refuse(`${field || "it"} is ${describe(value)}, which JSON cannot hold`);
  }
  const copy: JsonObject = {};
  for (const [key, item] of Object.entries(value)) {
    if (item !== undefined) setKey(copy, key, toJson(item, [...path, key], count));
  }
  return copy;
}

function tagOf(value: unknown): string {
  return Object.prototype.toString.call(value).slice("[object ".length, -1);
}

function describe(value: unknown): string {
  if (typeof value === "string") return quote(value);
  if (typeof value === "function") return "a function";
  if (Array.isArray(value)) return "a list";
  if (!isObject(value)) return String(value);
  return tagOf(value) === "Object" ? "an object" : `an instance of ${tagOf(value)}`;
}

function refuse(reason: string): never {
  throw new Error(`Cannot use the reconcile hook's result: ${reason}`);
}
