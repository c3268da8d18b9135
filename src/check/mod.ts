import type { Diagnostics } from "../katalog/diagnostics.ts";
import type { Compiled } from "../compile/revision.ts";
import { checkConversionPaths, checkRevision } from "./check-revision.ts";
import { type FindKind, kindFinder } from "../compile/known-kinds.ts";
import { isBuiltinGroup } from "../kube/builtin-kinds.ts";
import { describeDifference, widerQueries } from "./installed.ts";
import { kindsNamed, reportUnknownKind } from "./kinds.ts";
import { checkWritten } from "./written/mod.ts";

/** Finds the mistakes that show only against schemas: the Katalog's own, and those of the built-in kinds. */
export function checkKatalog(compiled: Compiled, diagnostics: Diagnostics): void {
  const findKind = kindFinder(compiled.revisions);
  for (const { query, origin } of compiled.revisions.flatMap(kindsNamed)) {
    if (findKind(query)) continue;
    const near = widerQueries(query).map(findKind).find(Boolean);
    if (!near || isBuiltinGroup(near.resource.group)) reportUnknownKind(query, origin, diagnostics);
    else diagnostics.warning(origin, `The Katalog's CRD ${describeDifference(query, near)}`);
  }
  checkTypes(compiled, findKind, diagnostics);
  checkWritten(compiled.revisions, compiled.revisions, findKind, diagnostics);
}

export function checkTypes({ revisions, conversions }: Compiled, findKind: FindKind, diagnostics: Diagnostics): void {
  for (const revision of revisions) checkRevision(revision, { findKind }, diagnostics);
  for (const conversion of conversions) checkConversionPaths(conversion, findKind, diagnostics);
}
