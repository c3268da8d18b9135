// Tries the Katalog on its own sample CRs.
import { entriesOf } from "../common/json.ts";
import { schemaOfKey, schemasOf, violations } from "../conversion/schema.ts";
import { IDENTITY_KEYS } from "../conversion/step.ts";
import type { Diagnostics } from "../katalog/diagnostics.ts";
import type { SourceObject } from "../katalog/objects.ts";
import { apiVersionOf } from "../kube/objects.ts";
import { Stall } from "../plan/errors.ts";
import { offlineWorld, renderOffline } from "../plan/offline.ts";
import type { Plan } from "../plan/plan.ts";

export function checkSample({ object, node }: SourceObject, plans: readonly Plan[], diagnostics: Diagnostics): void {
  const plan = plans.find(({ entry: { apiTypes: { group = "", version = "", kind } } }) =>
    kind === object.kind && apiVersionOf({ group, version }) === object.apiVersion
  );
  if (!plan) return;
  const subject = `The sample ${object.kind} "${object.metadata.name}"`;
  const schema = schemasOf(plan.entry.crd ?? {}).get(plan.entry.apiTypes.version!);
  for (const [key, value] of entriesOf(offlineWorld(plans, object, []).cr)) {
    if (IDENTITY_KEYS.includes(key)) continue;
    const keySchema = schemaOfKey(schema, key);
    for (const violation of keySchema ? violations(value, keySchema, key) : [`${key} is not in the schema`]) {
      diagnostics.warning(node.origin, `${subject} doesn't fit its CRD: ${violation}`);
    }
  }
  // Templates may need what only the hook can give.
  if (plan.entry.hooks) return;
  try {
    renderOffline(plans, object, []);
  } catch (error) {
    if (!(error instanceof Stall)) throw error;
    diagnostics.warning(node.origin, `${subject} would be Stalled. ${error.message}`);
  }
}
