// What `validate --cluster` asks of a cluster. It writes nothing.
import type { CompiledKatalog } from "../api/compile.ts";
import type { FindKind } from "../check/kinds.ts";
import { kindsNamed } from "../check/mod.ts";
import { systemClock as clock } from "../common/clock.ts";
import { silentLogger as log } from "../common/logger.ts";
import type { Diagnostics } from "../katalog/diagnostics.ts";
import { connect } from "../kube/connect.ts";
import { Discovery } from "../kube/discovery.ts";
import type { KindInfo } from "../kube/openapi.ts";
import type { ClusterFlags } from "./options.ts";

/** Reports what the cluster lacks, and gives its schemas. */
export async function checkCluster(
  compiled: CompiledKatalog,
  flags: ClusterFlags,
  diagnostics: Diagnostics,
): Promise<FindKind> {
  const { client } = await connect(flags, { clock, log });
  try {
    const discovery = new Discovery({ client, clock, log });
    const kinds = new Map<string, KindInfo | undefined>();
    for (const { query, origin, isOptional } of kindsNamed(compiled)) {
      const kind = await discovery.find(query);
      kinds.set(JSON.stringify(query), kind);
      if (!kind) {
        diagnostics[isOptional ? "note" : "warning"](
          origin,
          `The cluster doesn't serve ${query.kind ?? query.plural}`,
          "Install its CRD first",
        );
      }
    }
    return (query) => kinds.get(JSON.stringify(query));
  } finally {
    client.close();
  }
}
