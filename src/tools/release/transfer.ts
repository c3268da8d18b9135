// Hands a kind's objects to another Katalog. They keep their finalizers and their children.
import { type BulkEdit, type Edit, editOf, type Failure, planEdits, writeEdits } from "../../kube/bulk-edit.ts";
import { type ApiResource, keyOf, resourceName } from "../../kube/objects.ts";
import { marksOf } from "../../metadata/marks.ts";
import { withClaim } from "../../metadata/state.ts";
import { RELEASE_MANAGER } from "./admission.ts";
import { type PassOptions, withRolloutsPassed } from "./pass-rollouts.ts";
import type { RolloutChanges } from "./rollouts.ts";

export type Transfer = RolloutChanges & {
  crd: string;
  to: string;
  dryRun: boolean;
  interrupted: boolean;
  objects: number;
  transferred: string[];
  failures: Failure[];
};

export async function transfer(resource: ApiResource, to: string, options: PassOptions): Promise<Transfer> {
  const { client, instance, dryRun, signal } = options;
  const transferred: string[] = [];
  const bulkEdit: BulkEdit<Edit> = {
    resource,
    plan(object) {
      const annotations = withClaim(object, marksOf(instance), to);
      return annotations && editOf(object, { annotations });
    },
    async write({ name, metadata }) {
      if (!dryRun) await client.patch(resource, name, { metadata }, { fieldManager: RELEASE_MANAGER });
      transferred.push(keyOf(name));
    },
  };
  return await withRolloutsPassed(resource, to, options, async () => {
    const { total, edits } = await planEdits(bulkEdit, client, resource.namespaced ? options.namespaces : undefined);
    const failures = await writeEdits(bulkEdit, edits, options);
    const crd = resourceName(resource);
    return { crd, to, dryRun, interrupted: signal.aborted, objects: total, transferred: transferred.sort(), failures };
  });
}
