// Tries the Katalog on its own sample CRs.
import type { Diagnostics } from "../katalog/diagnostics.ts";
import type { SourceObject } from "../katalog/objects.ts";
import type { OfflineCluster } from "../render/offline.ts";
import { runPipeline } from "../render/pipeline.ts";
import { SchemaRefusal } from "../render/stored.ts";

export function checkSample({ object, node }: SourceObject, cluster: OfflineCluster, diagnostics: Diagnostics): void {
  if (!cluster.revisionFor(object)) return;
  const { revision, world } = cluster.prepare(object, []);
  const subject = `The sample ${object.kind} "${object.metadata.name}"`;
  let admission = runPipeline(revision, object, world);
  if (admission.denial instanceof SchemaRefusal) {
    for (const violation of admission.denial.violations) {
      diagnostics.warning(node.origin, `${subject} doesn't fit its CRD: ${violation}`);
    }
    // Carry on as if the server had taken it, so that one run shows every fault.
    admission = runPipeline(revision, admission.stored, { ...world, apiServer: undefined });
  }
  const { stall } = admission.render({ is: "not run" });
  if (stall) diagnostics.warning(node.origin, `${subject} would be Stalled. ${stall.message}`);
}
