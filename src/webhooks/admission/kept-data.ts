// Refuses hand edits of the annotations in which conversion keeps data, but not the changes that conversion makes.
import { getKey, getPath, jsonEqual, withPath } from "../../common/json.ts";
import { type Kept, keptAnnotations, parseKept } from "../../conversion/kept.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { stepsOf } from "../../metadata/field-set.ts";
import { type GuardedKind, inVersion } from "./guarded-kinds.ts";
import { mutated } from "./mutation.ts";

/** One refusal for each annotation that was added or changed by hand. Removing one is what a plain PUT does. */
export function keptDataEdits(guarded: GuardedKind, object: KubeObject, old: KubeObject): string[] {
  const before = (key: string) => getKey(old.metadata.annotations, key);
  const suspects = keptAnnotations(object).filter(([key, text]) => text !== before(key) && isFromClient(object, key));
  if (suspects.length === 0) return [];
  const untouched = suspects.reduce((result, [key]) => withPath(result, pathOf(key), before(key)), object);
  const afterOurRules = mutated(guarded, untouched);

  function valueIn(source: KubeObject, { version, path }: Kept) {
    return getPath(inVersion(guarded, source, version).object, path);
  }
  /** A file that was exported earlier brings annotations that have since been renewed or discarded. */
  function hasNoEffect(key: string, kept: Kept): boolean {
    if (!guarded.converter?.versions.has(kept.version)) return before(key) === undefined;
    const value = valueIn(object, kept);
    if (before(key) === undefined && jsonEqual(value, valueIn(untouched, kept))) return true;
    return jsonEqual(value, kept.value) && jsonEqual(value, valueIn(old, kept));
  }
  return suspects.flatMap(([key, text]) => {
    const kept = parseKept(key, text);
    if (getPath(afterOurRules, pathOf(key)) === text || (kept && hasNoEffect(key, kept))) return [];
    const advice = kept ? `: change ${kept.path.join(".")} in ${kept.version} instead` : "";
    return [`The annotation "${key}" keeps data for another version and can't be edited${advice}`];
  });
}

function pathOf(key: string): string[] {
  return ["metadata", "annotations", key];
}

/**
 * Server-side apply converts the object to and fro, which may rewrite the annotations. No manager owns what that
 * writes, while the server has already recorded a client as the owner of whatever it changed.
 */
function isFromClient({ metadata: { managedFields } }: KubeObject, key: string): boolean {
  return !managedFields?.length ||
    managedFields.some(({ fieldsV1 }) => getPath(fieldsV1, stepsOf(pathOf(key))) !== undefined);
}
