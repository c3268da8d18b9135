// How a workload's pods are found: by owner references, through the objects that stand between the two.
import { asList, asObject, getKey, getPath } from "../common/json.ts";
import type { KubeObject } from "../kube/objects.ts";
import { CRON_JOB, INSTANCE_LABEL } from "./marks.ts";

export const POD = "/Pod";
export const SELECTOR = ["spec", "selector"];

const GO_BETWEENS = new Map<string | undefined, string>([["apps/Deployment", "ReplicaSet"], [CRON_JOB, "Job"]]);

/** The kind of the objects that a workload of this kind controls. */
export function controlledKind(groupKind: string | undefined): string {
  return GO_BETWEENS.get(groupKind) ?? "Pod";
}

export function controllerUid({ metadata }: KubeObject): string | undefined {
  return metadata.ownerReferences?.find(({ controller }) => controller)?.uid;
}

/** The key of a label that all it controls must have. Its value is left open, so that all CRs can share one watch. */
export function selectedLabel(controller: KubeObject): string | undefined {
  const { matchLabels, matchExpressions } = asObject(getPath(controller, SELECTOR));
  const required = asList(matchExpressions).filter((term) => /^(In|Exists)$/.test(String(getKey(term, "operator"))));
  const keys = [...Object.keys(asObject(matchLabels)), ...required.map((term) => String(getKey(term, "key")))];
  return keys.includes(INSTANCE_LABEL) ? INSTANCE_LABEL : keys.sort()[0];
}
