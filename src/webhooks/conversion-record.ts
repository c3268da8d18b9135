// A converted CRD carries its own paths, so that a runtime can go on converting after the Katalog has dropped them.
// The label and the annotation are stored, so every later release must keep reading them.
import { shortHash } from "../common/hash.ts";
import { asObject, canonicalJson, getPath, jsonEqual, type JsonObject, jsonObjectIn } from "../common/json.ts";
import { type Conversion, printPaths } from "../conversion/conversion.ts";
import type { KubeObject } from "../kube/objects.ts";
import { KEY_PREFIX } from "../metadata/marks.ts";
import type { SecretOwner } from "../metadata/webhook-names.ts";

export const CONVERTER_LABEL = `${KEY_PREFIX}converted-by`;
export const CONVERSION_ANNOTATION = `${KEY_PREFIX}conversion`;
const FORMAT = 1;

export interface RecordMarks extends JsonObject {
  labels: Record<string, string>;
  annotations: Record<string, string>;
}

export function converterId({ instance, katalog }: SecretOwner): string {
  return shortHash(`${instance}/${katalog}`);
}

export function recordMarks(converter: string, conversion: Conversion, clientConfig: JsonObject): RecordMarks {
  const record = { v: FORMAT, address: addressOf(clientConfig), paths: printPaths(conversion) };
  return { labels: { [CONVERTER_LABEL]: converter }, annotations: { [CONVERSION_ANNOTATION]: canonicalJson(record) } };
}

export function hasMarks({ metadata }: KubeObject, { labels, annotations }: RecordMarks): boolean {
  return metadata.labels?.[CONVERTER_LABEL] === labels[CONVERTER_LABEL] &&
    metadata.annotations?.[CONVERSION_ANNOTATION] === annotations[CONVERSION_ANNOTATION];
}

/** Undefined unless this runtime made the record, and nobody has pointed the CRD elsewhere since. */
export function recordedPaths(converter: string, crd: KubeObject): string | undefined {
  const { labels, annotations } = crd.metadata;
  const clientConfig = getPath(crd, ["spec", "conversion", "webhook", "clientConfig"]);
  if (labels?.[CONVERTER_LABEL] !== converter || !clientConfig) return undefined;
  const { v, address, paths } = jsonObjectIn(annotations?.[CONVERSION_ANNOTATION] ?? "") ?? {};
  const isCurrent = v === FORMAT && jsonEqual(address, addressOf(asObject(clientConfig)));
  return isCurrent && typeof paths === "string" ? paths : undefined;
}

export function addressOf({ caBundle: _, ...address }: JsonObject): JsonObject {
  return address;
}
