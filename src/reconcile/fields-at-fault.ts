import { type Json, jsonEqual } from "../common/json.ts";
import { leavesOf } from "../common/leaves.ts";
import type { ApiError } from "../kube/errors.ts";
import { KEY_PREFIX } from "../metadata/marks.ts";

const MOST_FIELDS = 5;

/**
 * The fields that a refused update would have changed, within what the server blames. That may be all of `spec`,
 * nothing, or a name from its own code, such as `spec.persistentvolumesource`. Fields that it names itself are left out.
 */
export function fieldsAtFault({ causes, message }: ApiError, before: Json, after: Json): string[] {
  const [old, next] = [leavesOf(before), leavesOf(after)];
  // For a StatefulSet or a Pod, the server lists the fields that may change.
  const isAllowed = (path: string) =>
    message.includes(`'${path.split(/[.[]/)[1]}'`) || message.includes(`\`${path.replace(/\[.*?\]/g, "[*]")}\``);
  const changed = [...new Set([...old.keys(), ...next.keys()])]
    .filter((path) => !jsonEqual(old.get(path), next.get(path)) && !path.includes(KEY_PREFIX) && !isAllowed(path));

  function within(field: string): string[] {
    if (changed.includes(field)) return [];
    const below = changed.filter((path) => !field || path.startsWith(`${field}.`) || path.startsWith(`${field}[`));
    return below.length > 0 || !field ? below : within(field.replace(/(^|\.)[^.]*$/, ""));
  }
  const blamed = causes.flatMap(({ field }) => field || []);
  return [...new Set((blamed.length > 0 ? blamed : [""]).flatMap(within))].slice(0, MOST_FIELDS);
}
