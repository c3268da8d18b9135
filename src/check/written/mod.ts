// Finds what the API server would refuse, whatever the CR, in the values that a Katalog writes out.
import { type Json, withPath } from "../../common/json.ts";
import { type FindKind, indexByKind } from "../../compile/known-kinds.ts";
import type { Revision } from "../../compile/revision.ts";
import { isUnguarded, type Path, type Value } from "../../expression/expression.ts";
import type { Diagnostics } from "../../katalog/diagnostics.ts";
import { scaleFieldsOf } from "../../katalog/schema/scale.ts";
import { ANY, typeAt } from "../../kube/field-type.ts";
import type { KindInfo } from "../../kube/openapi.ts";
import { checkChildren, type Kinds } from "./children.ts";
import { draftOf, loosened } from "./draft.ts";
import { faultsOf, typeOfKind } from "./faults.ts";
import { locateFault, partsOf } from "./locate.ts";
import { reportAll } from "./report.ts";

/** `all` are the Katalog's entries, of which `revisions` are checked. */
export function checkWritten(
  revisions: readonly Revision[],
  all: readonly Revision[],
  findKind: FindKind,
  diagnostics: Diagnostics,
): void {
  const entriesOf = indexByKind(all, ({ entry }) => entry.apiTypes);
  const kinds: Kinds = {
    find: findKind,
    mutatedIn({ resource }) {
      const entries = entriesOf(resource);
      if (!entries.some(({ entry }) => entry.crd)) return undefined;
      return entries.flatMap(({ rules }) => rules.mutations.map(({ path }) => path));
    },
  };
  for (const revision of revisions) {
    checkChildren(revision, kinds, diagnostics);
    const kind = findKind(revision.entry.apiTypes);
    // Without admission, a mutation changes only the copy that templates see, and the schema has no say in that.
    for (const { path, value, guard } of revision.rules.mutations) {
      checkField(path, value, kind, path[0] === "metadata" && isUnguarded(guard), diagnostics);
    }
    const scaled = scaleFieldsOf(revision.entry).map(({ path }) => path.join("."));
    for (const field of revision.status.fields) {
      const path = ["status", ...field.path];
      if (field.value && kind?.schema) {
        checkField(path, field.value, kind, scaled.includes(path.join(".")), diagnostics);
      }
    }
    for (const { matchLabels } of revision.cross) {
      if (matchLabels) checkField(["metadata", "labels"], matchLabels, undefined, false, diagnostics);
    }
  }
}

/** Checks one value as a field of an object of which nothing else is known. */
function checkField(
  path: Path,
  value: Value,
  kind: KindInfo | undefined,
  stallsAll: boolean,
  diagnostics: Diagnostics,
) {
  // A path through a list would make a map of it.
  if (path[0] !== "metadata" && path.some((key) => /^\d+$/.test(key))) return;
  const draft: Json = withPath({}, path, draftOf(value, typeAt(typeOfKind(kind), path) ?? ANY));
  const owner = { origin: value.origin, field: value.field.replace(/\.\w+$/, "") };
  const findings = faultsOf(loosened(draft), kind)
    .map((fault) => ({ ...fault, place: () => locateFault(fault, [...partsOf(value, path, owner)], value) }));
  reportAll(findings, stallsAll, diagnostics);
}
