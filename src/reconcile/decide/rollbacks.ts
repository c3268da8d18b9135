// A workload that is rolled back by hand gets an old pod template, with what its manifest has dropped since.
import { asObject, getPath, type JsonObject } from "../../common/json.ts";
import type { KubeObject, ManagedFieldsEntry } from "../../kube/objects.ts";
import { fieldsBeyond, isLeaf, type Steps, withoutPaths } from "../../metadata/field-set.ts";
import { ADOPTED_LABEL, HASH_ANNOTATION } from "../../metadata/marks.ts";
import type { Desired } from "../../render/desired.ts";

/** `rollout undo` is the one command that writes a pod template under the program's bare name. */
const ROLLOUT_UNDO = /^(kubectl|oc)(\.exe)?$/;
const HASH = ["f:metadata", "f:annotations", `f:${HASH_ANNOTATION}`];
const TEMPLATE = ["f:spec", "f:template"];

/** Whoever wrote an old copy has our hash. Whoever made the object, as a restore does, has the selector too. */
export function rollbacksOf({ apiVersion, metadata }: KubeObject, manager: string): ManagedFieldsEntry[] {
  return (apiVersion === "apps/v1" ? metadata.managedFields ?? [] : []).filter((entry) =>
    entry.operation === "Update" && entry.manager !== manager && getPath(entry.fieldsV1, TEMPLATE) &&
    !getPath(entry.fieldsV1, ["f:spec", "f:selector"]) &&
    (ROLLOUT_UNDO.test(entry.manager ?? "") || getPath(entry.fieldsV1, HASH))
  );
}

/** What rollbacks have brought back that the manifest no longer has. */
export function findRolledBack(live: KubeObject, body: KubeObject, desired: Desired, manager: string): Steps[] {
  // A single value may only have been changed back. On an adopted object, it may be one that was never declared.
  const takesValues = !live.metadata.labels?.[ADOPTED_LABEL];
  return rollbacksOf(live, manager).flatMap(({ fieldsV1 }) => {
    const fields = withoutPaths(asObject(fieldsV1), desired.manifest, desired.ignored);
    return [...fieldsBeyond(fields, body)].filter((steps) => steps[1] === TEMPLATE[1])
      .flatMap((steps) => broughtBack(fields, steps, takesValues));
  });
}

/** An entry has `.` for a map, a list or an item that it added whole. Another's item that it only changed is left be. */
function broughtBack(fields: JsonObject, steps: Steps, takesValues: boolean): Steps[] {
  const below = asObject(getPath(fields, steps));
  if (below["."]) return [steps];
  if (isLeaf(below)) return takesValues ? [steps] : [];
  if (!steps.at(-1)!.startsWith("f:")) return [];
  return Object.keys(below).flatMap((step) => broughtBack(fields, [...steps, step], takesValues));
}
