import { getPath, withPath } from "../common/json.ts";
import type { Entry, Katalog } from "../katalog/katalog.ts";
import type { KubeObject } from "../kube/objects.ts";

/** Set by the server. Another cluster would refuse a saved manifest that still has them. */
const SERVER_FIELDS = ["uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"];

/** Argo CD, Flux and Helm delete what has left their manifests, and a CRD takes all of its objects with it. */
const KEEP_ANNOTATIONS = {
  "argocd.argoproj.io/sync-options": "Prune=false,Delete=false",
  "kustomize.toolkit.fluxcd.io/prune": "disabled",
  "helm.sh/resource-policy": "keep",
};

export function keptFromPruning(crd: KubeObject): KubeObject {
  return withPath(crd, ["metadata", "annotations"], { ...KEEP_ANNOTATIONS, ...crd.metadata.annotations });
}

export function withoutServerFields(manifest: KubeObject): KubeObject {
  return SERVER_FIELDS.reduce((object, field) => withPath(object, ["metadata", field], undefined), manifest);
}

/** The Katalog as if it supplied only these CRDs. Every entry stays, since any may declare its kind's conversion. */
export function withOnlyCrds(katalog: Katalog, names: readonly string[]): Katalog {
  const isNamed = ({ crd }: Entry) => names.includes(String(getPath(crd, ["metadata", "name"])));
  return { ...katalog, entries: katalog.entries.map((entry) => isNamed(entry) ? entry : { ...entry, crd: undefined }) };
}

/** The CRDs that a Katalog supplies by `schema` or `crdFile`, each once. */
export function crdsOf({ entries }: Katalog): KubeObject[] {
  const crds = entries.flatMap(({ crd }) => crd ? [crd as KubeObject] : []);
  return [...new Map(crds.map((crd) => [crd.metadata.name, crd])).values()]
    .map((crd) => withPath(withoutServerFields(crd), ["status"], undefined));
}

export function entriesOfKind(entries: readonly Entry[], { group, kind }: { group: string; kind: string }): Entry[] {
  return entries.filter(({ apiTypes }) => apiTypes.group === group && apiTypes.kind === kind);
}
