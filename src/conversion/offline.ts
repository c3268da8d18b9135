import { UserError } from "../common/errors.ts";
import { type KubeObject, splitApiVersion } from "../kube/objects.ts";
import { withDefaults } from "../schema/defaults.ts";
import type { Conversion } from "./conversion.ts";
import { type Converted, Converter } from "./converter.ts";

/** Converts with the schemas that the Katalog supplies. */
export function convertOffline(conversions: readonly Conversion[], object: KubeObject, version: string): Converted {
  const { group, version: from } = splitApiVersion(object.apiVersion);
  const conversion = conversions.find((conversion) => conversion.group === group && conversion.kind === object.kind);
  if (!conversion) throw new UserError(`The Katalog declares no conversion for ${object.kind} (${object.apiVersion})`);
  const converter = new Converter(conversion);
  // The server fills in defaults before it converts, so their absence is nothing to keep.
  const schema = converter.versions.get(from)?.schema;
  const { status: _, ...defaulted } = withDefaults(object, schema) as KubeObject;
  return converter.convert({ ...defaulted, status: object.status }, version);
}
