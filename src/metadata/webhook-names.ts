// These names are stored in clusters, and `ork release` finds the registration by them.
import { shortHash } from "../common/hash.ts";
import { builtinResource } from "../kube/builtin-kinds.ts";
import type { ApiResource } from "../kube/objects.ts";

export type AdmissionPath = "/validate" | "/mutate";

export const CONFIGURATIONS: Readonly<Record<AdmissionPath, ApiResource>> = {
  "/validate": builtinResource("ValidatingWebhookConfiguration"),
  "/mutate": builtinResource("MutatingWebhookConfiguration"),
};

/** The name of both configurations. The hash keeps apart pairs that read alike, such as `a-b`, `c` and `a`, `b-c`. */
export function configurationName(instance: string, katalogName: string): string {
  const words = `${instance}-${katalogName}`.toLowerCase().slice(0, 100).match(/[a-z\d]+/g) ?? [];
  return ["orkestra", ...words, shortHash(`${instance}/${katalogName}`).slice(0, 8)].join("-");
}

/** A kind's webhook in each configuration. Several entries with no conversion have one each: see `isWebhookOf`. */
export function webhookName({ group, plural }: Pick<ApiResource, "group" | "plural">): string {
  return `${plural}.${group || "core"}.orkestra.orkspace.io`;
}

/** Whether a webhook is the kind's own, or that of one of its versions. */
export function isWebhookOf(name: string, resource: Pick<ApiResource, "group" | "plural">): boolean {
  return [name, name.slice(name.indexOf(".") + 1)].includes(webhookName(resource));
}

export interface SecretOwner {
  instance: string;
  katalog: string;
}

export function certificateSecretName({ instance, katalog }: SecretOwner): string {
  return `orkestra-webhooks-${shortHash(`${instance}/${katalog}`)}`;
}
