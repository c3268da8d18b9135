// Which children templates see with their pods.
import type { Diagnostics } from "../katalog/diagnostics.ts";
import { itemsAt, type SourceNode } from "../katalog/source.ts";
import { POD_OF_KIND } from "../metadata/pods.ts";
import { declaredKind, type Form, literalGroupKind } from "./child-declaration.ts";

/** `enrich` on the child, or on its `operatorBox`, where it is for each of the workloads. */
export function showsPods(
  node: SourceNode,
  box: SourceNode | undefined,
  form: Form,
  diagnostics: Diagnostics,
): boolean {
  const kind = declaredKind(form);
  const mayRunPods = !kind || POD_OF_KIND.has(literalGroupKind(form));
  const [own] = itemsAt(node, "enrich");
  if (own && !mayRunPods) {
    const hint = 'Put "enrich" on a Deployment, StatefulSet, DaemonSet, ReplicaSet, Job, CronJob or Pod';
    diagnostics.error(own.origin, `A ${kind!.kind} has no pods`, hint);
  }
  return mayRunPods && (!!own || itemsAt(box, "enrich").length > 0);
}
