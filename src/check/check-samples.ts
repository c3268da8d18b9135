// Tries the Katalog on its own sample CRs.
import { entriesOf } from "../common/json.ts";
import { schemaOfKey, schemasOf, violations } from "../conversion/schema.ts";
import { IDENTITY_KEYS } from "../conversion/step.ts";
import type { Diagnostics } from "../katalog/diagnostics.ts";
import type { SourceObject } from "../katalog/objects.ts";
import { apiVersionOf } from "../kube/objects.ts";
import { Stall } from "../expression/errors.ts";
import { offlineWorld, renderOffline } from "../render/offline.ts";
import type { Revision } from "../compile/revision.ts";

export function checkSample(
  { object, node }: SourceObject,
  revisions: readonly Revision[],
  diagnostics: Diagnostics,
): void {
  const revision = revisions.find(({ entry: { apiTypes: { group = "", version = "", kind } } }) =>
    kind === object.kind && apiVersionOf({ group, version }) === object.apiVersion
  );
  if (!revision) return;
  const subject = `The sample ${object.kind} "${object.metadata.name}"`;
  const schema = schemasOf(revision.entry.crd ?? {}).get(revision.entry.apiTypes.version!);
  for (const [key, value] of entriesOf(offlineWorld(revisions, object, []).cr)) {
    if (IDENTITY_KEYS.includes(key)) continue;
    const keySchema = schemaOfKey(schema, key);
    for (const violation of keySchema ? violations(value, keySchema, key) : [`${key} is not in the schema`]) {
      diagnostics.warning(node.origin, `${subject} doesn't fit its CRD: ${violation}`);
    }
  }
  // Templates may need what only the hook can give.
  if (revision.entry.hooks) return;
  try {
    renderOffline(revisions, object, []);
  } catch (error) {
    if (!(error instanceof Stall)) throw error;
    diagnostics.warning(node.origin, `${subject} would be Stalled. ${error.message}`);
  }
}
