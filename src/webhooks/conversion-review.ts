import { setImmediate as letOthersRun } from "node:timers/promises";
import { UserError } from "../common/errors.ts";
import { asObject, isObject, type Json, type JsonObject } from "../common/json.ts";
import { type KubeObject, splitApiVersion } from "../kube/objects.ts";
import { groupKindOfObject } from "../metadata/marks.ts";
import type { ServedKind } from "./served-kind.ts";

const API_VERSION = "apiextensions.k8s.io/v1";
const KIND = "ConversionReview";
/** Objects converted before yielding to the event loop, so that a long list doesn't block probes and other reviews. */
const OBJECTS_A_TURN = 500;

interface ConversionRequest {
  uid: string;
  desiredAPIVersion: string;
  objects: KubeObject[];
}

/** `kinds` is by `group/Kind`. Throws a `UserError` if the review is malformed. */
export async function answerConversion(
  review: JsonObject,
  kinds: ReadonlyMap<string, ServedKind>,
): Promise<JsonObject> {
  const request = requestOf(review);
  let response: JsonObject;
  try {
    response = { uid: request.uid, result: { status: "Success" }, convertedObjects: await convertAll(request, kinds) };
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    response = { uid: request.uid, result: { status: "Failure", message: error.message } };
  }
  return { apiVersion: API_VERSION, kind: KIND, response };
}

async function convertAll(
  { desiredAPIVersion, objects }: ConversionRequest,
  kinds: ReadonlyMap<string, ServedKind>,
): Promise<KubeObject[]> {
  if (!objects[0]) return [];
  const groupKind = groupKindOfObject(objects[0]);
  const kind = kinds.get(groupKind);
  const { group, version } = splitApiVersion(desiredAPIVersion);
  if (!kind) throw new UserError(`The Katalog declares no conversion for "${groupKind}"`);
  if (group !== kind.conversion.group) throw new UserError(`Cannot convert "${groupKind}" to the group "${group}"`);
  const converter = await kind.converterTo(version);
  const converted: KubeObject[] = [];
  for (const object of objects) {
    if (groupKindOfObject(object) !== groupKind) {
      throw new UserError(`The review mixes "${groupKind}" with "${groupKindOfObject(object)}"`);
    }
    if (converted.push(kind.convert(converter, object, version)) % OBJECTS_A_TURN === 0) await letOthersRun();
  }
  return converted;
}

function requestOf({ apiVersion, kind, request }: JsonObject): ConversionRequest {
  if (apiVersion !== API_VERSION || kind !== KIND) throw new UserError(`The review is not a ${KIND} of ${API_VERSION}`);
  const { uid, desiredAPIVersion, objects } = asObject(request);
  if (typeof uid !== "string") throw lacks("uid", "a string");
  if (typeof desiredAPIVersion !== "string") throw lacks("desiredAPIVersion", "a string");
  if (!Array.isArray(objects)) throw lacks("objects", "a list");
  return { uid, desiredAPIVersion, objects: objects.map(objectOf) };
}

function objectOf(object: Json, index: number): KubeObject {
  if (!isObject(object) || typeof object.apiVersion !== "string" || typeof object.kind !== "string") {
    throw lacks(`objects[${index}]`, 'an object with "apiVersion" and "kind"');
  }
  // To merge an apply, the API server also converts parts of objects, which may have no metadata.
  if (!isObject(object.metadata ??= {})) throw lacks(`objects[${index}].metadata`, "an object");
  return object as KubeObject;
}

function lacks(field: string, what: string): UserError {
  return new UserError(`The review's "request.${field}" must be ${what}`);
}
