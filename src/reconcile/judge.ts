// Decides which spec a pass works from: the CR's own, or the last accepted one while that is denied.
import { mutate } from "../compile/rules.ts";
import { Stall } from "../expression/errors.ts";
import type { KubeObject } from "../kube/objects.ts";
import { isDeniedToo } from "../render/denials.ts";
import { admit } from "../render/render.ts";
import { asSeenByTemplates } from "../render/world.ts";
import { Budget } from "../template/mod.ts";
import { type Accepted, acceptedFrom, packed, restored, unpacked } from "./accepted.ts";
import type { Pass } from "./pass.ts";
import { unlessStalled } from "./retention.ts";

/** `cr` is the copy that is rendered. */
export type Verdict =
  | { readonly is: "accepted"; readonly cr: KubeObject; readonly denial?: undefined }
  /** `cr` is an earlier spec, which the rules still accept. */
  | { readonly is: "reverted"; readonly cr: KubeObject; readonly denial: Stall }
  /** `cr` is an earlier spec, which the rules have come to deny too. */
  | { readonly is: "frozen"; readonly cr: KubeObject; readonly denial: Stall }
  | { readonly is: "denied"; readonly cr: KubeObject; readonly denial: Stall };

/** Writes nothing. `pass.record` must have been read. */
export function judge(pass: Pass, warn?: (warning: string) => void): Promise<Verdict> {
  const { revision } = pass.context;
  function mutated(cr: KubeObject): KubeObject {
    const seen = asSeenByTemplates(cr);
    return unlessStalled(() => mutate(revision.rules, seen, pass.kind.type, new Budget(pass.meter))) ?? seen;
  }
  return pass.withCaches((): Verdict => {
    try {
      return { is: "accepted", cr: admit(revision, pass.cr, pass, warn) };
    } catch (denial) {
      if (!(denial instanceof Stall)) throw denial;
      const accepted = lastAccepted(pass);
      const earlier = accepted && restored(accepted, pass.cr);
      if (!earlier) return { is: "denied", cr: mutated(pass.cr), denial };
      const is = isDeniedToo(revision.gates, earlier, pass.cr, pass) ? "frozen" : "reverted";
      return { is, cr: mutated(earlier), denial };
    }
  });
}

/** Another replica may have accepted a later one, so the record has the last word. */
function lastAccepted({ cr, memory: { accepted, lacksRecord }, record, state }: Pass): Accepted | undefined {
  const remembered = accepted && acceptedFrom(accepted);
  return lacksRecord || remembered?.digest === record.accepted
    ? remembered
    : unpacked(state.accepted, cr, record.accepted);
}

/** Stages the last accepted spec in the state, and gives its digest for the record. */
export function keepAccepted(pass: Pass, verdict: Verdict): string | undefined {
  const { cr, memory, state, context: { revision } } = pass;
  memory.accepted = !revision.isGated ? undefined : verdict.is === "accepted" ? cr : memory.accepted;
  const accepted = !revision.isGated ? undefined : verdict.is === "accepted" ? acceptedFrom(cr) : lastAccepted(pass);
  if (accepted || state.accepted) {
    pass.stage({ accepted: accepted && !memory.lacksRecord ? packed(accepted, cr, state.accepted) : undefined });
  }
  // It stays while the copy is missing, since whoever took that away may put it back.
  return accepted?.digest ?? (revision.isGated ? pass.record.accepted : undefined);
}
