import { UserError } from "../common/errors.ts";
import { type KubeObject, splitApiVersion } from "../kube/objects.ts";
import { withDefaults } from "../schema/defaults.ts";
import type { Conversion } from "./conversion.ts";
import { type Converted, Converter } from "./converter.ts";

export function conversionFor(
  conversions: readonly Conversion[],
  { apiVersion, kind }: KubeObject,
): Conversion | undefined {
  const { group } = splitApiVersion(apiVersion);
  return conversions.find((conversion) => conversion.group === group && conversion.kind === kind);
}

/** Converts with the schemas that the Katalog supplies. */
export function convertOffline(conversions: readonly Conversion[], object: KubeObject, version: string): Converted {
  const conversion = conversionFor(conversions, object);
  if (!conversion) throw new UserError(`The Katalog declares no conversion for ${object.kind} (${object.apiVersion})`);
  const converter = new Converter(conversion);
  // The server fills in defaults before it converts, so their absence is nothing to keep.
  const schema = converter.versions.get(splitApiVersion(object.apiVersion).version)?.schema;
  const { status: _, ...defaulted } = withDefaults(object, schema) as KubeObject;
  return converter.convert({ ...defaulted, status: object.status }, version);
}
