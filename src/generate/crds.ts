import { withPath } from "../common/json.ts";
import type { Katalog } from "../katalog/katalog.ts";
import type { KubeObject } from "../kube/objects.ts";

/** A manifest saved from another cluster has an identity there that any other would refuse. */
const SERVER_FIELDS = ["uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"];

export function withoutServerFields(manifest: KubeObject): KubeObject {
  return SERVER_FIELDS.reduce((object, field) => withPath(object, ["metadata", field], undefined), manifest);
}

/** The CRDs that a Katalog supplies by `schema` or `crdFile`, each once. */
export function crdsOf({ entries }: Katalog): KubeObject[] {
  const crds = entries.flatMap(({ crd }) => crd ? [crd as KubeObject] : []);
  return [...new Map(crds.map((crd) => [crd.metadata.name, crd])).values()]
    .map((crd) => withPath(withoutServerFields(crd), ["status"], undefined));
}
