// Fields that stay on an object when an update leaves them out, however it is sent.
import { startsWith } from "../../common/field-path.ts";
import { getKey, getPath, withPath } from "../../common/json.ts";
import type { Path } from "../../expression/expression.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { applyEntryOf, stepsOf } from "../../metadata/field-set.ts";
import { ADOPTED_LABEL, groupKindOfObject } from "../../metadata/marks.ts";
import type { Desired } from "../../render/desired.ts";

const CLUSTER_IP = ["f:spec", "f:clusterIP"];
const FAMILY_POLICY = ["spec", "ipFamilyPolicy"];

/** Whether a headless Service is to get an address. One that was adopted as headless, and never said so, isn't. */
export function losesHeadless(live: KubeObject, body: KubeObject, { ignored }: Desired, manager: string): boolean {
  if (groupKindOfObject(live) !== "/Service" || getKey(live.spec, "clusterIP") !== "None") return false;
  if (["clusterIP", "clusterIPs", "externalName"].some((field) => getKey(body.spec, field))) return false;
  if (ignored.some((path) => startsWith(["spec", "clusterIP"], path))) return false;
  const owners = live.metadata.managedFields?.filter(({ fieldsV1 }) => getPath(fieldsV1, CLUSTER_IP)) ?? [];
  return owners.length > 0 ? owners.includes(applyEntryOf(live, manager)!) : !live.metadata.labels?.[ADOPTED_LABEL];
}

/** The manifest's managed part, with the default spelled out for what would otherwise stay. */
export function withResets({ managed, ignored }: Desired, live: KubeObject, manager: string): KubeObject {
  const isLeftOut = (path: Path) => !getPath(managed, path) && !ignored.some((other) => startsWith(path, other));
  const isDropped = (path: Path) => isLeftOut(path) && !!getPath(applyEntryOf(live, manager)?.fieldsV1, stepsOf(path));
  switch (groupKindOfObject(live)) {
    case "/Service":
      return isDropped(FAMILY_POLICY) && getKey(managed.spec, "type") !== "ExternalName"
        ? withPath(managed, FAMILY_POLICY, "SingleStack")
        : managed;
    case "rbac.authorization.k8s.io/ClusterRole":
      return isDropped(["aggregationRule"]) && isLeftOut(["rules"]) ? { ...managed, rules: [] } : managed;
    default:
      return managed;
  }
}
