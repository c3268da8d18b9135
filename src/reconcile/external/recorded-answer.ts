// What a CR's record keeps of an answer, so that a call with an effect isn't made again after a restart.
import { getPath, isObject, type Json, type JsonObject, stringifyJson, withPath } from "../../common/json.ts";
import { declaredKind } from "../../compile/child-declaration.ts";
import { childReads } from "../../compile/child-graph.ts";
import type { ExternalCall } from "../../compile/external.ts";
import { operationReads } from "../../compile/operations/operation.ts";
import type { Revision } from "../../compile/revision.ts";
import { type Path, readsOf } from "../../expression/expression.ts";
import type { Mask } from "../../metadata/mask.ts";
import type { RecordedCall } from "../../metadata/record.ts";
import type { HttpAnswer } from "../../render/http-answer.ts";

const LARGEST = 4096;

/** The paths among `reads` that lead into the answer's body. */
function pathsInto({ name }: ExternalCall, reads: readonly Path[]): Path[] {
  return reads.filter(([root = "external", key = name, part = "body"]) =>
    root === "external" && key === name && (part === "body" || part === "json")
  );
}

/** Anyone with the `view` role can read a record, so it gets only single values that go to no Secret and no request. */
export function fieldsToRecord(
  call: ExternalCall,
  answer: HttpAnswer,
  { reads, children, onDelete, patches, calls, operations }: Revision,
  mask: Mask,
): JsonObject | undefined {
  const secrets = [...children, ...onDelete.jobs, ...patches].filter((child) =>
    (declaredKind(child)?.kind ?? "Secret") === "Secret"
  );
  const hidden = [
    ...secrets.flatMap(childReads),
    ...readsOf(calls.flatMap(({ headers, body }) => [...headers.values(), ...body ? [body] : []])),
    ...operations.flatMap(operationReads),
  ];
  if (pathsInto(call, hidden).length > 0) return undefined;
  let fields: JsonObject = {};
  for (const path of pathsInto(call, reads)) {
    const isField = path[2] === "json" && path.slice(3).every((key) => !/^\d+$/.test(key));
    const value = getPath(answer, path.slice(2)) ?? null;
    if (!isField || (value && typeof value === "object") || mask.covers(value)) return undefined;
    fields = withPath(fields, path.slice(2), value);
  }
  return stringifyJson(fields).length > LARGEST ? undefined : fields;
}

/** Undefined unless the record has all that the entry reads. */
export function recordedAnswer(
  call: ExternalCall,
  { status, fields }: RecordedCall,
  { reads }: Revision,
): HttpAnswer | undefined {
  const isKept = (value: Json | undefined) => value !== undefined && !isObject(value);
  const isWhole = pathsInto(call, reads).every((path) => isKept(getPath(fields, path.slice(2))));
  return status && isWhole ? { status, body: "", ...withoutNulls(fields ?? {}), error: "" } : undefined;
}

/** A null stands for a field that the answer lacked. */
function withoutNulls(fields: JsonObject): JsonObject {
  return Object.fromEntries(
    Object.entries(fields).flatMap(([key, value]) =>
      value === null ? [] : [[key, isObject(value) ? withoutNulls(value) : value]]
    ),
  );
}
