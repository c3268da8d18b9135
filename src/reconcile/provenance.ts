// Works out whether the state that a CR carries is its own, or came with a copy of another CR.
import { getKey, getPath } from "../common/json.ts";
import { typeAt } from "../kube/field-type.ts";
import { parseOwnerWords } from "../metadata/marks.ts";
import { conditionOf } from "../metadata/readiness.ts";
import { formatState, NO_STATE, type State } from "../metadata/state.ts";
import { takesStatus } from "../render/status.ts";
import type { Pass } from "./pass.ts";

/** Makes `pass.state` this CR's. The next save stores it. */
export async function recogniseState(pass: Pass): Promise<void> {
  const { cr, state, memory } = pass;
  if (state.uid === cr.metadata.uid) return;
  if (cr.metadata.annotations?.[pass.marks.stateAnnotation] === undefined) {
    pass.state = { ...state, unmarked: hasStatus(pass) };
  } else if (state.uid === undefined && await wasServed(pass)) pass.state = { ...state, unmarked: true };
  else pass.state = asCopy(state, cr.metadata.name);
  pass.stage({ uid: cr.metadata.uid });
  memory.state = formatState(pass.state);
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

function hasStatus({ cr, kind }: Pass): boolean {
  return takesStatus(kind) && (Number(getKey(cr.status, "observedGeneration")) >= 1 || !!conditionOf(cr, "Ready"));
}

/** Whether a runtime has worked on this very object. A status proves it, since a new object can't be given one. */
export async function wasServed(pass: Pass): Promise<boolean> {
  const { kind } = pass;
  if (hasStatus(pass)) return true;
  return !(takesStatus(kind) && typeAt(kind.type, ["status", "observedGeneration"])) && await wroteState(pass);
}

/** Whether the runtime was the last to write the state. */
export async function wroteState({ cr, kind, marks, signal, context }: Pass): Promise<boolean> {
  const whole = await context.client.get(kind.resource, cr.metadata, { signal });
  return !!whole?.metadata.managedFields?.some(({ manager, fieldsV1 }) =>
    manager === marks.manager && getPath(fieldsV1, ["f:metadata", "f:annotations", `f:${marks.stateAnnotation}`])
  );
}
