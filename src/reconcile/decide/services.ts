// A Service is the one kind whose fields the server keeps when an update leaves them out.
import { startsWith } from "../../common/field-path.ts";
import { getKey, getPath, withPath } from "../../common/json.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { applyEntryOf } from "../../metadata/field-set.ts";
import type { Desired } from "../../render/desired.ts";

const CLUSTER_IP = ["f:spec", "f:clusterIP"];
const FAMILY_POLICY = ["spec", "ipFamilyPolicy"];

/** Whether a headless Service is to get an address. One that was adopted as headless, and never said so, isn't. */
export function losesHeadless(live: KubeObject, body: KubeObject, { ignored }: Desired, manager: string): boolean {
  if (live.apiVersion !== "v1" || getKey(live.spec, "clusterIP") !== "None") return false;
  if (["clusterIP", "clusterIPs", "externalName"].some((field) => getKey(body.spec, field))) return false;
  if (ignored.some((path) => startsWith(["spec", "clusterIP"], path))) return false;
  const owners = live.metadata.managedFields?.filter(({ fieldsV1 }) => getPath(fieldsV1, CLUSTER_IP)) ?? [];
  return owners.length === 0 || owners.includes(applyEntryOf(live, manager)!);
}

/** A policy on address families that the manifest has dropped goes only if the default is spelled out. */
export function withFamilyPolicy(
  body: KubeObject,
  live: KubeObject,
  { ignored }: Desired,
  manager: string,
): KubeObject {
  const isDropped = live.apiVersion === "v1" && !getPath(body, FAMILY_POLICY) &&
    getPath(applyEntryOf(live, manager)?.fieldsV1, FAMILY_POLICY.map((key) => `f:${key}`)) &&
    !ignored.some((path) => startsWith(FAMILY_POLICY, path));
  const hasFamilies = getKey(body.spec, "type") !== "ExternalName";
  return isDropped && hasFamilies ? withPath(body, FAMILY_POLICY, "SingleStack") : body;
}
