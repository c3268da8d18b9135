// AdmissionReview, in and out.
import { Buffer } from "node:buffer";
import { UserError } from "../../common/errors.ts";
import {
  asObject,
  getKey,
  isObject,
  type Json,
  type JsonObject,
  nestsDeeperThan,
  stringifyJson,
} from "../../common/json.ts";
import type { KubeObject } from "../../kube/objects.ts";

const ENVELOPE = { apiVersion: "admission.k8s.io/v1", kind: "AdmissionReview" };
const OPERATIONS = ["CREATE", "UPDATE", "DELETE", "CONNECT"];
/** Limits nesting, because comparing and patching are recursive. */
const MOST_LEVELS = 1000;

export interface Change {
  readonly object: KubeObject;
  /** Absent on creation. */
  readonly old?: KubeObject;
}

export interface AdmissionRequest {
  readonly uid: string;
  readonly operation: string;
  /** Absent for deletions and subresources, which rules don't apply to. */
  readonly change?: Change;
}

export interface Decision {
  readonly denials?: readonly string[];
  readonly warnings?: readonly string[];
  readonly patch?: JsonObject[];
}

export function parseReview({ apiVersion, kind, request }: JsonObject): AdmissionRequest {
  if (apiVersion !== ENVELOPE.apiVersion || kind !== ENVELOPE.kind) {
    throw new UserError(`Expected an ${ENVELOPE.kind} of "${ENVELOPE.apiVersion}"`);
  }
  const { uid, operation, subResource, object, oldObject, namespace } = asObject(request);
  if (typeof uid !== "string" || !uid) throw new UserError('The review has no "request.uid"');
  if (typeof operation !== "string" || !OPERATIONS.includes(operation)) {
    throw new UserError(`"request.operation" must be one of ${OPERATIONS.join(", ")}`);
  }
  if (subResource || (operation !== "CREATE" && operation !== "UPDATE")) return { uid, operation };
  const written = parseObject(object, "request.object");
  // A client may give the namespace in the URL alone. A Namespace's own name comes in the same field.
  const lacksNamespace = typeof namespace === "string" && namespace && written.kind !== "Namespace";
  const change = {
    object: lacksNamespace ? { ...written, metadata: { namespace, ...written.metadata } } : written,
    old: operation === "UPDATE" ? parseObject(oldObject, "request.oldObject") : undefined,
  };
  return { uid, operation, change };
}

function parseObject(value: Json | undefined, field: string): KubeObject {
  const { apiVersion, kind, metadata } = asObject(value);
  if (typeof apiVersion !== "string" || typeof kind !== "string" || !isObject(metadata)) {
    throw new UserError(`"${field}" must be an object with "apiVersion", "kind" and "metadata"`);
  }
  if (nestsDeeperThan(value, MOST_LEVELS)) {
    throw new UserError(`"${field}" nests deeper than the limit of ${MOST_LEVELS} levels`);
  }
  const shapes: [keys: string[], expected: string, fits: (value: Json) => boolean][] = [
    [["name", "generateName", "namespace"], "text", isText],
    [["labels", "annotations"], "a map of text", (map) => isObject(map) && Object.values(map).every(isText)],
    [["ownerReferences", "managedFields"], "a list of maps", (list) => Array.isArray(list) && list.every(isObject)],
  ];
  for (const [keys, expected, fits] of shapes) {
    const wrong = keys.find((key) => (getKey(metadata, key) ?? null) !== null && !fits(metadata[key]!));
    if (wrong) throw new UserError(`"${field}.metadata.${wrong}" must be ${expected}`);
  }
  // To Kubernetes, a null here is the same as nothing.
  const present = Object.fromEntries(Object.entries(metadata).filter(([, field]) => field !== null));
  return { ...asObject(value), metadata: present } as KubeObject;
}

function isText(value: Json | undefined): boolean {
  return typeof value === "string";
}

export function formatReview(uid: string, { denials = [], warnings = [], patch = [] }: Decision): JsonObject {
  const response: JsonObject = { uid, allowed: denials.length === 0 };
  // A 400 tells a controller, ours included, that the same request is not worth repeating.
  if (denials.length > 0) response.status = { code: 400, message: [...new Set(denials)].join("; ") };
  // Warnings travel as headers, and the API server drops one that has a control character.
  if (warnings.length > 0) response.warnings = [...new Set(warnings)].map((text) => text.replace(/\p{Cc}+/gu, " "));
  if (patch.length > 0) {
    response.patchType = "JSONPatch";
    response.patch = Buffer.from(stringifyJson(patch)).toString("base64");
  }
  return { ...ENVELOPE, response };
}
