// Managers whose fields become ours: those from before an adoption, and those that have rolled a child back.
import { asObject, getPath, type JsonObject } from "../../common/json.ts";
import { mergeOver } from "../../common/merge.ts";
import type { KubeObject, ManagedFieldsEntry } from "../../kube/objects.ts";
import { fieldsBeyond, ownedPart, type Steps, withoutPaths } from "../../metadata/field-set.ts";
import { HASH_ANNOTATION, OWNER_KEY } from "../../metadata/marks.ts";
import { leavesOf } from "../../common/leaves.ts";
import type { Desired } from "../../render/desired.ts";

/** `rollout undo` is the one command that writes a pod template under the program's bare name. */
const ROLLOUT_UNDO = /^(kubectl|oc)(\.exe)?$/;
const INSTALLERS = /^(helm|kubectl)/;
/** An old copy may have these from a controller, and they aren't ours to judge. */
const NEVER_TAKEN_OFF = [["spec", "replicas"], ["metadata", "finalizers"], ["metadata", "ownerReferences"]];

function ownsAnnotation({ fieldsV1 }: ManagedFieldsEntry, key: string): boolean {
  return !!getPath(fieldsV1, ["f:metadata", "f:annotations", `f:${key}`]);
}

/** The entries that have put an earlier version back. One that made the object, as a restore does, is no such entry. */
export function rollbacksOf({ metadata }: KubeObject, manager: string): ManagedFieldsEntry[] {
  return (metadata.managedFields ?? []).filter((entry) => {
    if (entry.operation !== "Update" || entry.manager === manager || entry.subresource) return false;
    if (ownsAnnotation(entry, HASH_ANNOTATION)) return !ownsAnnotation(entry, OWNER_KEY);
    const spec = asObject(entry.fieldsV1?.["f:spec"]);
    return ROLLOUT_UNDO.test(entry.manager ?? "") && !!spec["f:template"] && !spec["f:selector"];
  });
}

/** What rollbacks have brought back that the manifest no longer has. */
export function findRolledBack(live: KubeObject, body: KubeObject, desired: Desired, manager: string): Steps[] {
  return rollbacksOf(live, manager).flatMap(({ fieldsV1 }) => {
    const fields = withoutPaths(asObject(fieldsV1), desired.manifest, [...desired.ignored, ...NEVER_TAKEN_OFF]);
    return [...fieldsBeyond(fields, body)].flatMap((steps) => exactly(fields, steps));
  });
}

/** Only the entry's own parts of a map or a list, unless it brought the whole of that. */
function exactly(fields: JsonObject, steps: Steps): Steps[] {
  const below = Object.keys(asObject(getPath(fields, steps)));
  return below.length === 0 || below.includes(".")
    ? [steps]
    : below.flatMap((step) => exactly(fields, [...steps, step]));
}

/** Helm, kubectl and whoever wrote what the manifest now declares. A controller that only fills in fields of its own isn't one. */
export function predecessorsOf(live: KubeObject, { managed }: Desired, manager: string): ManagedFieldsEntry[] {
  const declared = leavesOf(managed);
  const rollbacks = rollbacksOf(live, manager);
  return (live.metadata.managedFields ?? []).filter((entry) => {
    if (entry.subresource || entry.manager === manager) return false;
    const written = leavesOf(ownedPart(live, asObject(entry.fieldsV1)));
    return rollbacks.includes(entry) || INSTALLERS.test(entry.manager ?? "") ||
      written.keys().some((path) => declared.has(path) && !path.endsWith("].name"));
  });
}

/**
 * The `managedFields` of `live`, with the fields of `old` in an Update entry of ours. In our Apply entry, those that the
 * manifest doesn't declare would be removed by the next apply.
 */
export function withEntriesTaken(
  live: KubeObject,
  old: readonly ManagedFieldsEntry[],
  manager: string,
): ManagedFieldsEntry[] {
  const entries = live.metadata.managedFields ?? [];
  const isTaken = (entry: ManagedFieldsEntry) =>
    old.includes(entry) || (entry.manager === manager && entry.operation === "Update" && !entry.subresource);
  // A set of fields has a meaning only in its own version.
  const taken = Map.groupBy(entries.filter(isTaken), ({ apiVersion }) => apiVersion).values().map((same) => ({
    ...same[0],
    manager,
    operation: "Update" as const,
    fieldsV1: same.map(({ fieldsV1 }) => asObject(fieldsV1)).reduce(mergeOver),
  }));
  return [...entries.filter((entry) => !isTaken(entry)), ...taken];
}
