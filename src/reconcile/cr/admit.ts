// Puts a CR through the pipeline's rules, with the last spec that they accepted to fall back on.
import { whenLoaded } from "../../cache/not-loaded.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { type Admission, runPipeline } from "../../render/pipeline.ts";
import type { Run } from "../run.ts";
import { type Accepted, acceptedFrom, packed, restored, unpacked } from "./accepted.ts";

/** Writes nothing. The record must have been read. */
export function admit(run: Run): Promise<Admission> {
  const { writer: { revision, cr }, world, signal } = run;
  function earlier(): KubeObject | undefined {
    const accepted = lastAccepted(run);
    return accepted && restored(accepted, cr);
  }
  return whenLoaded(() => runPipeline(revision, cr, world, earlier), signal);
}

/** Another replica may have accepted a later one, so the record has the last word. */
function lastAccepted({ writer: { cr, state }, memory: { stored }, records }: Run): Accepted | undefined {
  const remembered = stored.accepted && acceptedFrom(stored.accepted);
  const digest = records.record.accepted;
  return records.isForbidden || remembered?.digest === digest ? remembered : unpacked(state.accepted, cr, digest);
}

/** Stages the last accepted spec in the state, and gives its digest for the record. */
export function keepAccepted(run: Run, { verdict }: Admission): string | undefined {
  const { writer, records, memory: { stored } } = run;
  const { cr, state, revision: { isGated } } = writer;
  stored.accepted = !isGated ? undefined : verdict === "accepted" ? cr : stored.accepted;
  const accepted = !isGated ? undefined : verdict === "accepted" ? acceptedFrom(cr) : lastAccepted(run);
  if (accepted || state.accepted) {
    writer.stage({ accepted: accepted && !records.isForbidden ? packed(accepted, cr, state.accepted) : undefined });
  }
  // It stays while the copy is missing, since whoever took that away may put it back.
  return accepted?.digest ?? (isGated ? records.record.accepted : undefined);
}
