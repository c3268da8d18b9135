// The operations that a dry run has found to be due.
import { asList, getKey, getPath } from "../../common/json.ts";
import { keyOf, type KubeObject } from "../../kube/objects.ts";
import type { Mask } from "../../metadata/mask.ts";
import type { Due } from "../../reconcile/operations/move.ts";
import { describeDue } from "../../reconcile/operations/words.ts";
import type { Finding } from "./findings.ts";

export function operationFindings(cr: KubeObject, due: readonly Due[], mask: Mask): Finding[] {
  const waiting = asList(getPath(cr, ["status", "operations", "waiting"])).map((one) => getKey(one, "name"));
  const key = keyOf(cr.metadata);
  return due.map((one) => ({
    ...{ action: "operate", kind: cr.kind, name: key, owner: key, reason: one.operation.name },
    message: mask.text(`It starts ${describeDue(one)}`),
    already: waiting.includes(one.operation.name) || undefined,
  }));
}
