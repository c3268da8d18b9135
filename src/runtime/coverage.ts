// What a set of entries watches and writes for. `ork plan` must judge that as the runtime does.
import { UserError } from "../common/errors.ts";
import { typeAt } from "../kube/field-type.ts";
import type { KindInfo } from "../kube/openapi.ts";
import { groupKindOf } from "../plan/marks.ts";
import type { Plan } from "../plan/plan.ts";
import { takesStatus } from "../plan/status.ts";

export function checkNamespaces(plans: readonly Plan[], namespaces: readonly string[] | undefined): void {
  for (const { entry: { name, namespace } } of plans) {
    if (!namespace || !namespaces || namespaces.includes(namespace)) continue;
    throw new UserError(
      `The entry "${name}" watches "${namespace}", which is outside --namespace (${namespaces.join(", ")})`,
    );
  }
}

/** Whether one of the entries writes the conditions of every object of a kind. */
export function reportsStatus(entries: readonly { plan: Plan; kind: KindInfo | undefined }[], kind: KindInfo): boolean {
  return takesStatus(kind) && typeAt(kind.type, ["status", "conditions"]) !== undefined &&
    entries.some(({ plan: { manages, entry }, kind: own }) =>
      manages && !entry.labelSelector && !entry.fieldSelector && !entry.namespace &&
      own && groupKindOf(own.resource) === groupKindOf(kind.resource)
    );
}
