// Some of the server's defaults follow from another field. It sets them once, so they go stale when that field changes.
import { asList, asText, getKey, getPath, type Json, jsonEqual } from "../../common/json.ts";
import { NETWORK_POLICY } from "../../expression/access-limits.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { type Steps, stepsOf, valueAt } from "../../metadata/field-set.ts";
import { groupKindOfObject } from "../../metadata/marks.ts";
import { containersOf, podPathOf } from "../../metadata/pods.ts";
import type { Desired } from "../../render/desired.ts";

interface Derived {
  readonly steps: Steps;
  /** Undefined where the server would leave the field out. */
  readonly value: Json | undefined;
}

/** The fields that must go for the server to default them anew. The cache's outline of `live` will do. */
export function findStaleDefaults(live: KubeObject, body: KubeObject, { manifest }: Desired, manager: string): Steps[] {
  const before = derivedIn(live);
  return derivedIn(body).filter(({ steps, value }) => {
    const present = valueAt(live, steps);
    if (present === undefined || valueAt(manifest, steps) !== undefined || jsonEqual(present, value)) return false;
    if (value === undefined) return true;
    // An update owns the defaults that came with it, but an apply owns only what it says.
    const owners = live.metadata.managedFields?.filter(({ fieldsV1 }) => getPath(fieldsV1, steps)) ?? [];
    const wasDefault = jsonEqual(present, before.find((other) => String(other.steps) === String(steps))?.value);
    return wasDefault && owners.every((owner) => owner.operation === "Update" || owner.manager === manager);
  }).map(({ steps }) => steps);
}

/** The server copies a pod's `serviceAccountName` to this older field, and back once the newer one has gone. */
export function aliasesOf(dropped: readonly Steps[]): Steps[] {
  return dropped.filter((steps) => steps.at(-1) === "f:serviceAccountName" || steps.at(-1) === "f:serviceAccount")
    .flatMap((steps) => ["f:serviceAccountName", "f:serviceAccount"].map((step) => steps.with(-1, step)));
}

function derivedIn(object: KubeObject): Derived[] {
  if (groupKindOfObject(object) === NETWORK_POLICY) {
    const hasEgress = asList(getKey(object.spec, "egress")).length > 0;
    return [{ steps: stepsOf(["spec", "policyTypes"]), value: hasEgress ? ["Ingress", "Egress"] : ["Ingress"] }];
  }
  // A running Pod's pull policy can't change, though its image can.
  if (!podPathOf(object)?.length) return [];
  const strategies = ["strategy", "updateStrategy"]
    .filter((field) => ["Recreate", "OnDelete"].includes(asText(getPath(object.spec, [field, "type"]))))
    .map((field) => ({ steps: stepsOf(["spec", field, "rollingUpdate"]), value: undefined }));
  const policies = containersOf(object).filter(({ container }) => container.image).map(({ list, container }) => ({
    steps: [...stepsOf(list), `k:${JSON.stringify({ name: container.name })}`, "f:imagePullPolicy"],
    value: isLatest(asText(container.image)) ? "Always" : "IfNotPresent",
  }));
  return [...strategies, ...policies];
}

function isLatest(image: string): boolean {
  const [name = "", digest] = image.split("@");
  const tag = /:([^:/]+)$/.exec(name)?.[1];
  return tag === "latest" || (!tag && !digest);
}
