// What an API server does to objects before the runtime sees them.
import { Buffer } from "node:buffer";
import { asObject, entriesOf, isObject, type Json } from "../../common/json.ts";
import type { Conversion } from "../../conversion/conversion.ts";
import { conversionFor, convertOffline } from "../../conversion/offline.ts";
import { violations } from "../../conversion/schema.ts";
import { apiVersionOf, type KubeObject, splitApiVersion } from "../../kube/objects.ts";
import { groupKindOfObject } from "../../metadata/marks.ts";
import { type Convert, schemaFor, withSchemaDefaults } from "../../render/offline.ts";
import type { Revision } from "../../compile/revision.ts";

const UID = "00000000-0000-0000-0000-000000000000";
const UNCHECKED = { "x-kubernetes-preserve-unknown-fields": true };

/** Where a kind declares no conversion, only `apiVersion` changes. `warn` hears of what couldn't be converted. */
export function servedBy(conversions: readonly Conversion[], warn: (problem: string) => void): Convert {
  return (cr, version) => {
    if (!conversionFor(conversions, cr)) {
      return { ...cr, apiVersion: apiVersionOf({ ...splitApiVersion(cr.apiVersion), version }) };
    }
    const { object, problems } = convertOffline(conversions, cr, version);
    problems.forEach((problem) => warn(problem));
    return object;
  };
}

/** Why the CR's schema would refuse it. */
export function schemaRefusals(revisions: readonly Revision[], cr: KubeObject): string[] {
  const schema = schemaFor(revisions, cr);
  if (!isObject(schema)) return [];
  const properties = { ...asObject(schema.properties), apiVersion: UNCHECKED, kind: UNCHECKED, metadata: UNCHECKED };
  const object = withoutNulls(withSchemaDefaults(revisions, cr));
  return [...violations(object, { ...schema, properties })];
}

/** The server drops a null field rather than refuse it. */
function withoutNulls(value: Json): Json {
  if (Array.isArray(value)) return value.map(withoutNulls);
  if (!isObject(value)) return value;
  const kept = entriesOf(value).filter(([, item]) => item !== null);
  return Object.fromEntries(kept.map(([key, item]) => [key, withoutNulls(item)]));
}

export function withIdentity(cr: KubeObject): KubeObject {
  return { ...cr, metadata: { uid: UID, generation: 1, ...cr.metadata } };
}

/** A stored Secret has only `data`. */
export function asStored(object: KubeObject): KubeObject {
  if (groupKindOfObject(object) !== "/Secret" || !isObject(object.stringData)) return object;
  const encoded = entriesOf(object.stringData).map(([key, text]) => [key, Buffer.from(`${text}`).toString("base64")]);
  return { ...object, stringData: undefined, data: { ...asObject(object.data), ...Object.fromEntries(encoded) } };
}
