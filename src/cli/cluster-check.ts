// What `validate --cluster` asks of a cluster. It writes nothing.
import { checkInstalled, describeDifference, widerQueries } from "../check/installed.ts";
import { kindsNamed } from "../check/kinds.ts";
import { checkServed } from "../check/served.ts";
import { systemClock as clock } from "../common/clock.ts";
import { messageOf } from "../common/errors.ts";
import { silentLogger as log } from "../common/logger.ts";
import { type FindKind, kindFinder } from "../compile/known-kinds.ts";
import type { Diagnostics } from "../katalog/diagnostics.ts";
import { connect, type Connection } from "../kube/connect.ts";
import { Discovery } from "../kube/discovery.ts";
import type { ClusterTarget } from "../kube/find-access.ts";
import type { CompiledKatalog } from "../load/load.ts";
import { findLacking, requiredOf } from "../rbac/review.ts";

/** Reports what the cluster lacks and what its schemas refuse, and gives those schemas. */
export async function checkCluster(
  compiled: CompiledKatalog,
  flags: ClusterTarget,
  diagnostics: Diagnostics,
): Promise<FindKind> {
  const connection = await connect(flags, { clock, log });
  const { client } = connection;
  try {
    const discovery = new Discovery({ client, clock, log });
    for (const { query, origin, isOptional } of compiled.revisions.flatMap(kindsNamed)) {
      if (await discovery.find(query)) continue;
      const near = (await Promise.all(widerQueries(query).map((wider) => discovery.find(wider)))).find(Boolean);
      const problem = near ? describeDifference(query, near) : `doesn't serve ${query.kind ?? query.plural}`;
      const hint = near ? "Update its CRD, or the Katalog" : "Install its CRD first";
      diagnostics[isOptional ? "note" : "warning"](origin, `The cluster ${problem}`, hint);
    }
    const { revisions } = compiled;
    await checkInstalled(revisions, kindFinder(revisions), (query) => discovery.find(query), diagnostics);
    await checkPermissions(compiled, connection, diagnostics);
    return await checkServed(compiled, { client, clock }, diagnostics);
  } finally {
    client.close();
  }
}

/** Warns of each permission that a plain `ork run` needs and these credentials lack. */
async function checkPermissions(
  compiled: CompiledKatalog,
  { client, namespace }: Connection,
  diagnostics: Diagnostics,
): Promise<void> {
  try {
    const needs = await requiredOf(compiled, { ownNamespace: namespace }, client);
    for (const { permission, reason, origin } of await findLacking(needs, client)) {
      const hint = `It is needed by ${reason}. "ork generate rbac" prints the rules`;
      diagnostics.warning(origin, `A permission is missing: ${permission}`, hint);
    }
  } catch (error) {
    diagnostics.warning(undefined, `Cannot check the permissions: ${messageOf(error)}`);
  }
}
