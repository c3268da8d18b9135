import { asList, asObject, getKey, type Json, type JsonObject } from "../common/json.ts";
import { mapPooled } from "../common/pool.ts";
import type { Client } from "./client.ts";
import { ApiError, hasCode } from "./errors.ts";
import { type ApiResource, apiVersionOf } from "./objects.ts";

export interface GroupVersion {
  group: string;
  version: string;
}

export interface ServedVersion extends GroupVersion {
  /** Undefined when the server couldn't say, which is not the same as none. */
  resources: ApiResource[] | undefined;
}

// The server compares these parameters in order.
const AGGREGATED = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json";
const AT_ONCE = 8;

/** Everything that the server serves, with each group's versions in order of preference. */
export async function readServedVersions(client: Client): Promise<ServedVersion[]> {
  const lists = await Promise.all(["/api", "/apis"].map(async (path) => {
    const reply = asObject(await client.read(path, { accept: AGGREGATED }));
    if (reply.kind === "APIGroupDiscoveryList") return fromAggregated(reply);
    return mapPooled(
      listedVersions(reply),
      AT_ONCE,
      async (one) => ({ ...one, resources: await readOne(client, one) }),
    );
  }));
  return lists.flat();
}

export function pathOfVersion(served: GroupVersion): string {
  return `/${served.group ? "apis" : "api"}/${apiVersionOf(served)}`;
}

function fromAggregated(list: JsonObject): ServedVersion[] {
  return objectsIn(list.items).flatMap((item) =>
    objectsIn(item.versions).map((entry) => {
      const served = { group: String(getKey(item.metadata, "name") ?? ""), version: String(entry.version) };
      const resources = objectsIn(entry.resources).map((resource) => ({
        ...served,
        kind: String(getKey(resource.responseKind, "kind") ?? ""),
        plural: String(resource.resource),
        namespaced: resource.scope === "Namespaced",
        hasStatus: objectsIn(resource.subresources).some(({ subresource }) => subresource === "status"),
      })).filter(({ kind }) => kind !== ""); // A resource that has only subresources has no kind.
      return { ...served, resources: entry.freshness === "Stale" ? undefined : resources };
    })
  );
}

/** The versions in an `APIVersions` (the core group) or an `APIGroupList`. */
function listedVersions(list: JsonObject): GroupVersion[] {
  const core = asList(list.versions).map((version) => ({ group: "", version: String(version) }));
  const named = objectsIn(list.groups).flatMap((group) => {
    const versions = [group.preferredVersion, ...asList(group.versions)].map((entry) => getKey(entry, "version"));
    return [...new Set(versions)].filter((version) => typeof version === "string")
      .map((version) => ({ group: String(group.name), version }));
  });
  return [...core, ...named];
}

async function readOne(client: Client, served: GroupVersion): Promise<ApiResource[] | undefined> {
  try {
    const resources = objectsIn(getKey(await client.read(pathOfVersion(served)), "resources"));
    const names = new Set(resources.map(({ name }) => name));
    return resources.filter(({ name }) => !String(name).includes("/")).map((resource) => ({
      ...served,
      kind: String(resource.kind),
      plural: String(resource.name),
      namespaced: resource.namespaced === true,
      hasStatus: names.has(`${resource.name}/status`),
    }));
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    return hasCode(error, 404) ? [] : undefined;
  }
}

function objectsIn(list: Json | undefined): JsonObject[] {
  return asList(list).map(asObject);
}
