// Checks a Katalog against the schemas that only a cluster has. It writes nothing.
import type { Clock } from "../common/clock.ts";
import { silentLogger as log } from "../common/logger.ts";
import { type FindKind, keyOfKind, kindFinder } from "../compile/known-kinds.ts";
import type { Compiled, Revision } from "../compile/revision.ts";
import { Diagnostics, locate } from "../katalog/diagnostics.ts";
import { isBuiltinGroup, type KindQuery } from "../kube/builtin-kinds.ts";
import type { Client } from "../kube/client.ts";
import { pathOfVersion } from "../kube/discovery-versions.ts";
import { Discovery } from "../kube/discovery.ts";
import type { FieldType } from "../kube/field-type.ts";
import { asResource, type KindInfo, OpenApiDocument } from "../kube/openapi.ts";
import { checkRevision, type Schemas } from "./check-revision.ts";
import { kindsNamed } from "./kinds.ts";
import { checkTypes } from "./mod.ts";
import { checkWritten } from "./written/mod.ts";

export interface Cluster {
  client: Client;
  clock: Clock;
  signal?: AbortSignal;
}

/**
 * Checks the entries that `isWanted` picks, and gives the schemas that it used. A Katalog whose kinds are all known
 * offline costs no request. A kind that can't be looked up stays unchecked until `crdMismatchOf` is called.
 */
export async function checkServed(
  { revisions: all, conversions }: Compiled,
  cluster: Cluster,
  diagnostics: Diagnostics,
  isWanted: (revision: Revision) => boolean = () => true,
): Promise<FindKind> {
  const revisions = all.filter(isWanted);
  const known = kindFinder(all);
  const unknown = revisions.flatMap(kindsNamed).map(({ query }) => query).filter((query) => !known(query));
  const served = await lookUp(unknown, cluster);
  const findKind: FindKind = (query) => known(query) ?? served.get(keyOfKind(query));
  if (served.size > 0) {
    checkTypes({ revisions, conversions }, findKind, diagnostics);
    checkWritten(revisions, all, findKind, diagnostics);
  }
  for (const revision of revisions) {
    const kind = known(revision.entry.apiTypes);
    if (!kind || !isBuiltinGroup(kind.resource.group)) continue;
    // The published schemas run to megabytes, so they are read only if an unknown field could prune children.
    if (!firstError(revision, { findKind, servedType: kind.type })) continue;
    const servedType = await publishedType(kind, cluster) ?? kind.type;
    checkRevision(revision, { findKind, servedType }, diagnostics);
  }
  return findKind;
}

async function lookUp(queries: readonly KindQuery[], cluster: Cluster): Promise<Map<string, KindInfo>> {
  const discovery = new Discovery({ ...cluster, log });
  const found = await Promise.all(queries.map(async (query) => {
    const kind = await discovery.find(query, cluster.signal).catch(() => undefined);
    return kind ? [[keyOfKind(query), kind] as const] : [];
  }));
  return new Map(found.flat());
}

async function publishedType({ resource }: KindInfo, { client }: Cluster): Promise<FieldType | undefined> {
  const document = await client.read(`/openapi/v3${pathOfVersion(resource)}`).catch(() => null);
  const type = new OpenApiDocument(document).typeOfKind(resource);
  return type && asResource(type);
}

/** For each revision, the answer for the last schema that it was checked against. */
const mismatches = new WeakMap<Revision, { kind: KindInfo; mismatch: string | undefined }>();

/** Why an entry must not run on its CRD as it is served now, which may have come or changed since it was loaded. */
export function crdMismatchOf(revision: Revision, kind: KindInfo): string | undefined {
  if (isBuiltinGroup(kind.resource.group)) return undefined;
  const last = mismatches.get(revision);
  if (last?.kind === kind) return last.mismatch;
  const known = kindFinder([revision]);
  // An installed CRD may lag behind the Katalog's own, which is harmless unless it decides which children exist.
  const schemas: Schemas = revision.entry.crd
    ? { findKind: known, servedType: kind.type }
    : { findKind: (query) => query === revision.entry.apiTypes ? kind : known(query) };
  const error = firstError(revision, schemas);
  const mismatch = error && `The entry doesn't fit the installed CRD: ${error}`;
  mismatches.set(revision, { kind, mismatch });
  return mismatch;
}

function firstError(revision: Revision, schemas: Schemas): string | undefined {
  const diagnostics = new Diagnostics();
  checkRevision(revision, schemas, diagnostics);
  const [error] = diagnostics.errors;
  return error && `${error.message}${error.origin ? ` (${locate(error.origin)})` : ""}`;
}
