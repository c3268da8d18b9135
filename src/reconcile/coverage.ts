// What a set of entries watches and writes for. `ork plan` must judge that as the runtime does.
import { UserError } from "../common/errors.ts";
import type { Revision } from "../compile/revision.ts";
import { matchesQuery } from "../kube/builtin-kinds.ts";
import { typeAt } from "../kube/field-type.ts";
import type { KindInfo } from "../kube/openapi.ts";
import { takesStatus } from "../render/status.ts";

export function checkNamespaces(revisions: readonly Revision[], namespaces: readonly string[] | undefined): void {
  for (const { entry: { name, namespace } } of revisions) {
    if (!namespace || !namespaces || namespaces.includes(namespace)) continue;
    throw new UserError(
      `The entry "${name}" watches "${namespace}", which is outside --namespace (${namespaces.join(", ")})`,
    );
  }
}

/** Whether one of the entries writes the conditions of every object of a kind. */
export function reportsStatus(
  entries: readonly { revision: Revision; kind: KindInfo | undefined }[],
  kind: KindInfo,
): boolean {
  return takesStatus(kind) && typeAt(kind.type, ["status", "conditions"]) !== undefined &&
    entries.some(({ revision: { manages, entry }, kind: own }) =>
      manages && !entry.labelSelector && !entry.fieldSelector && !entry.namespace &&
      // An entry that is still starting has not looked its kind up.
      matchesQuery(kind.resource, { ...own?.resource ?? entry.apiTypes, version: undefined })
    );
}
