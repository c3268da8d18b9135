import { UserError } from "../common/errors.ts";
import { type KubeObject, splitApiVersion } from "../kube/objects.ts";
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
  return new Converter(conversion).convert(object, version);
}
