// Manifests often hold an empty value where a controller is to fill one in. Applying it would undo that controller's work.
import { asList, getPath, type Json, withPath } from "../common/json.ts";
import type { Path } from "../expression/expression.ts";
import type { KubeObject } from "../kube/objects.ts";

const WEBHOOK_BUNDLES = [["webhooks", "*", "clientConfig", "caBundle"]];

/** `*` stands for every item of a list. */
const FILLED: Readonly<Record<string, readonly Path[]>> = {
  "/PersistentVolumeClaim": [["spec", "volumeName"]],
  "/Pod": [["spec", "nodeName"]],
  "/Service": [["spec", "clusterIP"]],
  "/ServiceAccount": [["imagePullSecrets"], ["secrets"]],
  "admissionregistration.k8s.io/MutatingWebhookConfiguration": WEBHOOK_BUNDLES,
  "admissionregistration.k8s.io/ValidatingWebhookConfiguration": WEBHOOK_BUNDLES,
  "apiextensions.k8s.io/CustomResourceDefinition": [["spec", "conversion", "webhook", "clientConfig", "caBundle"]],
  "apiregistration.k8s.io/APIService": [["spec", "caBundle"]],
};

/** `Cg==` is a line break, which kubebuilder's scaffolds have in place of a CA. */
function isPlaceholder(value: Json | undefined): boolean {
  return value === "" || value === "Cg==" || (Array.isArray(value) && value.length === 0);
}

export function withoutPlaceholders(manifest: KubeObject, groupKind: string): KubeObject {
  if (groupKind === "rbac.authorization.k8s.io/ClusterRole" && manifest.aggregationRule) {
    return withPath(manifest, ["rules"], undefined);
  }
  return (FILLED[groupKind] ?? []).flatMap((path) => expanded(path, manifest))
    .reduce((rest, path) => isPlaceholder(getPath(rest, path)) ? withPath(rest, path, undefined) : rest, manifest);
}

function expanded(path: Path, manifest: KubeObject): Path[] {
  const at = path.indexOf("*");
  return at < 0 ? [path] : asList(getPath(manifest, path.slice(0, at))).map((_, index) => path.with(at, String(index)));
}
