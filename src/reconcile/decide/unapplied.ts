// Finds parts of a CR's spec that a child which exists can't be given, so that the CR isn't called ready.
import { startsWith } from "../../common/field-path.ts";
import { asList, asObject, contains, entriesOf, getKey, getPath } from "../../common/json.ts";
import { shellWord } from "../../common/shell.ts";
import { resourceName } from "../../kube/objects.ts";
import { HASH_ANNOTATION, INPUTS_LABEL } from "../../metadata/marks.ts";
import { CLAIM_TEMPLATES } from "../../render/desired.ts";
import type { Blocker } from "../../render/progress.ts";
import { type Child, describe } from "../../render/child.ts";
import { changedFields } from "../../render/spec-inputs.ts";
import { bytesOf, claimName } from "./claims.ts";

export function unapplied(child: Child): Blocker | undefined {
  const message = child.live && (changedInputs(child) ?? changedClaimTemplate(child));
  return message ? { reason: "NotApplied", message, stalled: true } : undefined;
}

function changedInputs(child: Child): string | undefined {
  const { specInputs, desired, options: { once }, kind, name: { name, namespace } } = child;
  const { labels, annotations } = child.live!.metadata;
  if (!specInputs || (!once && (!desired || annotations?.[HASH_ANNOTATION] === desired.hash))) return undefined;
  const fields = changedFields(specInputs, labels?.[INPUTS_LABEL], once);
  if (fields.length === 0) return undefined;
  const accept = ["kubectl", "label", resourceName(kind.resource), name, ...namespace ? ["-n", namespace] : []];
  return `${describe(child)} is never updated, so the change to ${fields.slice(0, 5).join(", ")} has not reached it. ` +
    `Undo the change, or delete it to have it made again. ` +
    `To keep it as it is, run: ${[...accept, `${INPUTS_LABEL}-`].map(shellWord).join(" ")}`;
}

/** Only a larger size reaches the claims of a StatefulSet. */
function changedClaimTemplate(child: Child): string | undefined {
  const { fixesClaims, live, desired, options } = child;
  if (!fixesClaims || !options.reconcile || options.ignore.some((path) => startsWith(CLAIM_TEMPLATES, path))) {
    return undefined;
  }
  for (const template of asList(getPath(desired?.manifest, CLAIM_TEMPLATES))) {
    const made = asList(getPath(live, CLAIM_TEMPLATES)).find((other) => claimName(other) === claimName(template));
    if (!made) continue;
    const [was, is] = [asObject(getKey(made, "spec")), asObject(getKey(template, "spec"))];
    const field = was.storageClassName !== is.storageClassName
      ? "storageClassName"
      : bytesOf(template) < bytesOf(made)
      ? "size, which can only grow,"
      : entriesOf(is).find(([key, value]) => key !== "resources" && !contains(was[key], value))?.[0];
    if (!field) continue;
    return `The ${field} of the claim template "${claimName(template)}" of ${describe(child)} can't change. ` +
      "Undo the change, or move the data and then delete the StatefulSet and its claims";
  }
  return undefined;
}
