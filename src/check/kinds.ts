import { nearest } from "../common/suggest.ts";
import type { Diagnostics } from "../katalog/diagnostics.ts";
import type { Origin } from "../katalog/source.ts";
import { builtinKindNames, findBuiltinKinds, isBuiltinGroup, type KindQuery } from "../kube/builtin-kinds.ts";
import { apiVersionOf } from "../kube/objects.ts";
import type { KindInfo } from "../kube/openapi.ts";

/** Undefined where the kind's schema isn't known. */
export type FindKind = (query: KindQuery) => KindInfo | undefined;

/** Groups that Kubernetes once served, and that manifests are still copied from. */
const RETIRED_GROUPS = ["extensions"];

/** A kind that Kubernetes should have and hasn't is an error. Any other may simply be unknown here. */
export function reportUnknownKind(query: KindQuery, origin: Origin, diagnostics: Diagnostics): void {
  const { group, version, kind = query.plural ?? "" } = query;
  const label = group === undefined || version === undefined ? kind : `${kind} (${apiVersionOf({ group, version })})`;
  const [meant] = findBuiltinKinds({ kind: nearest(kind, builtinKindNames()) ?? kind });
  const isOurs = group !== undefined && (isBuiltinGroup(group) || RETIRED_GROUPS.includes(group));
  const hint = meant && `Did you mean ${meant.resource.kind} (${apiVersionOf(meant.resource)})?`;
  if (isOurs && meant) diagnostics.error(origin, `Kubernetes has no ${label}`, hint);
  else if (group === undefined && meant) diagnostics.warning(origin, `No built-in kind is named ${label}`, hint);
  // Beside errors, that would only be noise.
  else if (!diagnostics.failed) {
    diagnostics.note(
      origin,
      `The schema of ${label} is unknown, so its fields are not checked`,
      'Add "schema" or "crdFile" to its entry, or use --cluster',
    );
  }
}
