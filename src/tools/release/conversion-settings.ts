import { getPath } from "../../common/json.ts";
import type { Client } from "../../kube/client.ts";
import { retryOnConflict } from "../../kube/retry.ts";
import { CONVERSION_ANNOTATION, CONVERTER_LABEL } from "../../webhooks/conversion-record.ts";
import { type Crd, crdResource, describeCrd } from "../../crds/crd.ts";

/** `needed`: removing it would lose data. `foreign`: Orkestra did not set it. `unneeded`: it could go. */
export type ConversionStanding = "none" | "needed" | "foreign" | "unneeded" | "removed";

export function standingOfConversion(
  { hasWebhook, versions, storage, storedVersions, object }: Crd,
): ConversionStanding {
  if (!hasWebhook) return "none";
  const inUse = new Set([
    storage.name,
    ...storedVersions,
    ...versions.filter(({ served }) => served).map(({ name }) => name),
  ]);
  if (inUse.size > 1) return "needed";
  const isOurs = object.metadata.managedFields?.some(({ manager = "", fieldsV1 }) =>
    /^orkestra(-|$)/.test(manager) && getPath(fieldsV1, ["f:spec", "f:conversion", "f:webhook"])
  );
  return isOurs ? "unneeded" : "foreign";
}

/** Judges the CRD afresh, and writes only if it is still the one that was judged. */
export function removeConversion(
  { name }: Crd,
  client: Client,
  fieldManager: string,
): Promise<ConversionStanding> {
  return retryOnConflict(async () => {
    const object = await client.get(crdResource(), { name });
    const standing = object ? standingOfConversion(describeCrd(object)) : "none";
    if (standing !== "unneeded") return standing;
    const metadata = {
      resourceVersion: object!.metadata.resourceVersion,
      labels: { [CONVERTER_LABEL]: null },
      annotations: { [CONVERSION_ANNOTATION]: null },
    };
    const spec = { conversion: { strategy: "None", webhook: null } };
    await client.patch(crdResource(), { name }, { metadata, spec }, { fieldManager });
    return "removed";
  });
}
