// What /mutate makes of an object.
import { startsWith } from "../../common/field-path.ts";
import { getPath } from "../../common/json.ts";
import { type KubeObject, splitApiVersion } from "../../kube/objects.ts";
import { guardReads, type Path } from "../../expression/expression.ts";
import { KEY_PREFIX } from "../../metadata/marks.ts";
import { mutate, type Rules } from "../../compile/rules.ts";
import { asSeenByTemplates } from "../../render/world.ts";
import { entriesAt, type GuardedEntry, type GuardedKind, inVersion } from "./guarded-kinds.ts";
import { selects } from "../../compile/selection.ts";

/** On creation the server sets these after mutation: the name too, under `generateName`. */
const SET_LATER = ["name", "uid", "creationTimestamp", "generation"].map((key) => ["metadata", key]);

/** `written` after each entry's mutations, each made in that entry's version. Throws a `Stall` if one fails. */
export function mutated(guarded: GuardedKind, written: KubeObject): KubeObject {
  const { version } = splitApiVersion(written.apiVersion);
  let object = written;
  // What converts badly is left for validation to refuse, since a round trip would hide the problem.
  function tryEntry(entry: GuardedEntry): boolean {
    const there = inVersion(guarded, object, entry.kind.resource.version);
    if (there.problems.length > 0) return false;
    const changed = selects(entry.selection, there.object) ? mutateAs(entry, there.object) : there.object;
    if (changed !== there.object) object = inVersion(guarded, changed, version).object;
    return true;
  }
  // A later entry's mutation may be what makes the object convertible, so those that failed get a second turn.
  entriesAt("/mutate", guarded).filter((entry) => !tryEntry(entry)).forEach(tryEntry);
  return object;
}

function mutateAs({ revision, kind }: GuardedEntry, object: KubeObject): KubeObject {
  const seen = asSeenByTemplates(object);
  const result = mutate(decidable(revision.rules, object), seen, kind.type);
  if (result === seen) return object;
  const metadata = { ...object.metadata };
  for (const map of ["labels", "annotations"] as const) {
    const hidden = Object.entries(metadata[map] ?? {}).filter(([key]) => key.includes(KEY_PREFIX));
    const merged = { ...result.metadata[map], ...Object.fromEntries(hidden) };
    if (metadata[map] || Object.keys(merged).length > 0) metadata[map] = merged;
  }
  return { ...result, metadata };
}

/** Leaves to the reconciler the rules that need what isn't set yet, and those that build on them. */
function decidable(rules: Rules, object: KubeObject): Rules {
  const unknown: Path[] = SET_LATER.filter((path) => !getPath(object, path));
  const mutations = rules.mutations.filter(({ path, value, guard }) => {
    const isBlocked = [path, ...value.reads, ...guardReads(guard)]
      .some((used) => unknown.some((other) => startsWith(used, other) || startsWith(other, used)));
    if (isBlocked) unknown.push(path);
    return !isBlocked;
  });
  return { ...rules, mutations };
}
