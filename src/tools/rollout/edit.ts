import { UserError } from "../../common/errors.ts";
import type { Client } from "../../kube/client.ts";
import { keyOf } from "../../kube/objects.ts";
import { retryOnConflict } from "../../kube/retry.ts";
import { RECORDS } from "../../metadata/record.ts";
import { formatRollout, revisionIn, ROLLOUT_KEY, rolloutIn, type RolloutState } from "../../metadata/rollout.ts";
import type { StoredRollout } from "./find.ts";

const MANAGER = "orkestra-rollout";

/** Changes the state, whatever the leader writes meanwhile. `before` is the state that the change was made to. */
export function editRollout(
  client: Client,
  found: StoredRollout,
  change: (state: RolloutState) => RolloutState,
): Promise<{ before: RolloutState; after: RolloutState }> {
  const { name, namespace } = found.object.metadata;
  return retryOnConflict(async (isRetry) => {
    // A list, so that the commands need no permission to get.
    const object = isRetry
      ? (await client.list(RECORDS, { namespace, fieldSelector: `metadata.name=${name}` })).items[0]
      : found.object;
    if (!object) throw new UserError(`The ControllerRevision ${keyOf({ name, namespace })} has just been deleted`);
    const before = rolloutIn(object);
    if (before.newest !== found.state.newest) {
      const { number } = revisionIn(before, before.newest);
      throw new UserError(`Revision ${number} has just arrived, so nothing was changed. Look at it first`);
    }
    const after = change(before);
    if (after !== before) {
      const { resourceVersion } = object.metadata;
      const metadata = { resourceVersion, annotations: { [ROLLOUT_KEY]: formatRollout(after) } };
      await client.patch(RECORDS, { name, namespace }, { metadata }, { fieldManager: MANAGER });
    }
    return { before, after };
  });
}
