// Reads an object's conditions, and puts them into words.
import { asList, asObject, getPath, type Json, type JsonObject } from "../common/json.ts";
import type { KubeObject } from "../kube/objects.ts";

/** Why an object isn't ready. The words leave out counts, since each change to them would cost a status write. */
export interface Unready {
  why: string;
  /** It won't become ready unless something is changed. */
  failed?: boolean;
  /** When it counts as failed if it stays as it is, in milliseconds since 1970. */
  failsAt?: number;
}

export const UNSEEN: Unready = { why: "has not been seen by its controller yet" };

export function conditionsOf(object: Json | undefined): JsonObject[] {
  return asList(getPath(object, ["status", "conditions"])).map(asObject);
}

export function conditionOf(object: Json | undefined, type: string): JsonObject | undefined {
  return conditionsOf(object).find((condition) => condition.type === type);
}

export function hasCondition(object: Json | undefined, type: string, status = "True"): boolean {
  return conditionOf(object, type)?.status === status;
}

export function explain(object: KubeObject, type: string, lead: string): string {
  const { message, reason } = conditionOf(object, type) ?? {};
  return message || reason ? `${lead}: ${message || reason}` : lead;
}

export function failure(object: KubeObject, type: string, lead: string): Unready {
  return { why: explain(object, type, lead), failed: true };
}
