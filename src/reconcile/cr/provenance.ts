// Works out whether the state that a CR carries is its own, or came with a copy of another CR.
import { getKey, getPath } from "../../common/json.ts";
import { typeAt } from "../../kube/field-type.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { conditionOf } from "../../metadata/conditions.ts";
import { parseOwnerWords } from "../../metadata/marks.ts";
import { NO_STATE, type State } from "../../metadata/state.ts";
import { takesStatus } from "../../render/status.ts";
import type { Parent } from "../decide/facts.ts";

/** Gets the whole CR from the server, since the cached one lacks most of its `managedFields`. */
type Fetch = () => Promise<KubeObject | undefined>;

/** For a CR whose state doesn't have its uid. */
export async function ownState(parent: Parent, fetch: Fetch): Promise<State> {
  const { cr, state, marks } = parent;
  if (cr.metadata.annotations?.[marks.stateAnnotation] === undefined) return { ...state, unmarked: hasStatus(parent) };
  if (state.uid === undefined && await wasServed(parent, fetch)) return { ...state, unmarked: true };
  return asCopy(state, cr.metadata.name);
}

/** A restore keeps names, so a copy under another name starts afresh. */
function asCopy({ uid, kinds, finalizers, made, former, claims, owner, hookChildren }: State, name: string): State {
  if (owner && parseOwnerWords(owner).name !== name) return { ...NO_STATE, finalizers };
  // A state without a uid doesn't say what was made.
  const unmarked = uid === undefined && kinds.length > 0;
  const restoring = unmarked || made.length > 0;
  return {
    ...NO_STATE,
    kinds,
    finalizers,
    made,
    former,
    claims,
    hookChildren,
    origin: owner ?? "",
    restoring,
    unmarked,
  };
}

function hasStatus({ cr, kind }: Parent): boolean {
  return takesStatus(kind) && (Number(getKey(cr.status, "observedGeneration")) >= 1 || !!conditionOf(cr, "Ready"));
}

/** Whether a runtime has worked on this very object. A status proves it, since a new object can't be given one. */
export async function wasServed(parent: Parent, fetch: Fetch): Promise<boolean> {
  const { kind } = parent;
  if (hasStatus(parent)) return true;
  return !(takesStatus(kind) && typeAt(kind.type, ["status", "observedGeneration"])) && await wroteState(parent, fetch);
}

/** Whether the runtime was the last to write the state. */
export async function wroteState({ marks }: Parent, fetch: Fetch): Promise<boolean> {
  return !!(await fetch())?.metadata.managedFields?.some(({ manager, fieldsV1 }) =>
    manager === marks.manager && getPath(fieldsV1, ["f:metadata", "f:annotations", `f:${marks.stateAnnotation}`])
  );
}
