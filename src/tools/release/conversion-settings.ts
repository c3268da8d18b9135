import { getPath } from "../../common/json.ts";
import { type Crd, describeCrd } from "../../crds/crd.ts";
import type { Client } from "../../kube/client.ts";
import { CRDS } from "../../kube/discovery.ts";
import { retryOnConflict } from "../../kube/retry.ts";
import { CONVERSION_ANNOTATION, CONVERTER_LABEL } from "../../webhooks/conversion-record.ts";
import { RELEASE_MANAGER } from "./admission.ts";

/** `needed`: removing it would lose data. `foreign`: Orkestra did not set it. `unneeded`: it could go. */
export type ConversionState = "none" | "needed" | "foreign" | "unneeded" | "removed";

export function conversionStateOf({ hasWebhook, versions, storage, storedVersions, object }: Crd): ConversionState {
  if (!hasWebhook) return "none";
  const served = versions.filter(({ served }) => served).map(({ name }) => name);
  if ([...storedVersions, ...served].some((name) => name !== storage.name)) return "needed";
  const isOurs = object.metadata.managedFields?.some(({ manager = "", fieldsV1 }) =>
    /^orkestra(-|$)/.test(manager) && getPath(fieldsV1, ["f:spec", "f:conversion", "f:webhook"])
  );
  return isOurs ? "unneeded" : "foreign";
}

/** Reads the CRD again, and switches its conversion webhook off if it is still unneeded. */
export function removeConversion({ name }: Crd, client: Client): Promise<ConversionState> {
  return retryOnConflict(async () => {
    const object = await client.get(CRDS, { name });
    const state = object ? conversionStateOf(describeCrd(object)) : "none";
    if (state !== "unneeded") return state;
    const metadata = {
      resourceVersion: object!.metadata.resourceVersion,
      labels: { [CONVERTER_LABEL]: null },
      annotations: { [CONVERSION_ANNOTATION]: null },
    };
    const spec = { conversion: { strategy: "None", webhook: null } };
    await client.patch(CRDS, { name }, { metadata, spec }, { fieldManager: RELEASE_MANAGER });
    return "removed";
  });
}
