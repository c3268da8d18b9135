// The parts of a live CustomResourceDefinition that installing, migrating and releasing use.
import { asList, asObject, getPath, type Json, type JsonObject } from "../common/json.ts";
import type { ApiResource, KubeObject } from "../kube/objects.ts";

export interface CrdVersion {
  name: string;
  served: boolean;
  schema: Json | undefined;
  resource: ApiResource;
}

export interface Crd {
  object: KubeObject;
  name: string;
  group: string;
  kind: string;
  plural: string;
  versions: CrdVersion[];
  storage: CrdVersion;
  /** The versions in which objects may be stored. */
  storedVersions: string[];
  hasWebhook: boolean;
}

export function describeCrd(object: KubeObject): Crd {
  const spec = asObject(object.spec);
  const names = asObject(spec.names);
  const identity = { group: String(spec.group), kind: String(names.kind), plural: String(names.plural) };
  const declared = asList(spec.versions).map(asObject);
  const versions = declared.map((version) => ({
    name: String(version.name),
    served: version.served === true,
    schema: getPath(version, ["schema", "openAPIV3Schema"]),
    resource: {
      ...identity,
      version: String(version.name),
      namespaced: spec.scope === "Namespaced",
      hasStatus: getPath(version, ["subresources", "status"]) !== undefined,
    },
  }));
  return {
    ...identity,
    object,
    name: object.metadata.name,
    versions,
    storage: versions[declared.findIndex(({ storage }) => storage === true)]!,
    storedVersions: asList(getPath(object, ["status", "storedVersions"])).map(String),
    hasWebhook: getPath(spec, ["conversion", "strategy"]) === "Webhook",
  };
}

export function conditionOf(crd: KubeObject | undefined, type: string): JsonObject | undefined {
  return asList(getPath(crd, ["status", "conditions"])).map(asObject).find((condition) => condition.type === type);
}

/** A CRD that is not established can't have any stored objects. */
export function isEstablished(crd: KubeObject | undefined): boolean {
  return conditionOf(crd, "Established")?.status === "True";
}

export function schemaOfVersion({ versions }: Crd, version: string): Json | undefined {
  return versions.find(({ name }) => name === version)?.schema;
}
