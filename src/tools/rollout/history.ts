import { type Client, listObjects } from "../../kube/client.ts";
import { ignoring } from "../../kube/errors.ts";
import type { ApiResource } from "../../kube/objects.ts";
import { marksOf } from "../../metadata/marks.ts";
import { pinnable, revisionOfCr, type RolloutState, type StoredRevision, targetOf } from "../../metadata/rollout.ts";
import { readState } from "../../metadata/state.ts";
import { reportOf } from "../../rollout/report.ts";

const ANY_CR = { apiVersion: "", kind: "", metadata: { name: "" } };

export type HistoryItem = Omit<StoredRevision, "contents" | "grants" | "outcome"> & {
  /** For the revision that the CRs are headed for, its phase. */
  outcome?: string;
  /** Absent where the CRs can't be listed. */
  crs?: number;
  /** Whether a CR that is on another revision may be pinned to it. */
  pinnable: boolean;
};

/** The oldest first. */
export async function historyOf(
  client: Client,
  state: RolloutState,
  kind: ApiResource | undefined,
): Promise<HistoryItem[]> {
  const serving = kind && await revisionsOfCrs(client, state, kind).catch(ignoring(403, 404));
  const open = pinnable(state, ANY_CR);
  return state.revisions.map(({ contents: _, grants: __, ...revision }) => ({
    ...revision,
    outcome: revision.id === targetOf(state) ? reportOf(state).phase : revision.outcome,
    crs: serving?.filter((id) => id === revision.id).length,
    pinnable: open.some(({ id }) => id === revision.id),
  }));
}

/** The entry's selectors aren't known here, so its CRs are told by their claims. One with no children may claim none. */
async function revisionsOfCrs(client: Client, state: RolloutState, kind: ApiResource): Promise<string[]> {
  const marks = marksOf(state.instance);
  const listed = listObjects(client, kind, { namespaces: kind.namespaced ? state.namespaces : undefined });
  const crs = await Array.fromAsync(listed, (cr) => {
    const { uid, katalog } = readState(cr, marks);
    return { claim: uid === cr.metadata.uid ? katalog : undefined, revision: revisionOfCr(state, cr) };
  });
  const byClaim = Map.groupBy(crs, ({ claim }) => claim);
  return (byClaim.get(state.katalog) ?? byClaim.get(undefined) ?? []).map(({ revision }) => revision);
}
