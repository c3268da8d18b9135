// `ork rollout pause`, `resume`, `approve` and `undo`.
import { UserError } from "../../common/errors.ts";
import { harmless } from "../../katalog/diagnostics.ts";
import { revisionIn, type RolloutState, targetOf } from "../../metadata/rollout.ts";
import { approve, pause, resume, undo } from "../../rollout/commands.ts";
import { editRollout } from "../../tools/rollout/edit.ts";
import { notLoaded } from "../../tools/rollout/status.ts";
import type { Terminal } from "../terminal.ts";
import { requireRollout, type RolloutFlags, withTarget } from "./target.ts";
import { deletionLines } from "./views.ts";

const CHANGES = { pause, resume, approve, undo };

export type Verb = keyof typeof CHANGES;

export function steer(verb: Verb, word: string, flags: RolloutFlags, terminal: Terminal): Promise<void> {
  return withTarget(word, flags, terminal, async (target) => {
    const found = requireRollout(target);
    const { client, expected } = target;
    // Whoever names a file means that revision. A pause comes before it.
    if (expected && verb !== "pause" && found.state.newest !== expected.id) {
      throw new UserError(`${notLoaded(found.state, expected)}, so nothing was changed`);
    }
    const { before, after } = await editRollout(client, found, CHANGES[verb]);
    const details = verb === "approve" ? deletionLines(before.progress!.deletions!) : [];
    terminal.print(null, undefined, [harmless(describe(verb, before, after)), ...details]);
  });
}

function describe(verb: Verb, before: RolloutState, after: RolloutState): string {
  const { resource, newest, paused, attempt } = before;
  const number = (id: string) => revisionIn(after, id).number;
  const revision = `revision ${number(targetOf(after))} of ${resource}`;
  switch (verb) {
    case "pause":
      return paused
        ? `The rollout of ${resource} is paused already`
        : `Paused the rollout of ${resource}. No wave starts until it is resumed`;
    case "approve":
      return `Approved ${revision}`;
    case "undo":
      return `Undid revision ${number(newest)}. The CRs go back to ${revision}, until the Katalog changes`;
    case "resume":
      if (paused) return `Ended the pause of ${resource}${attempt?.halt ? ". The rollout is still halted" : ""}`;
      return attempt?.halt ? `Resumed ${revision}, past the CRs that halted it` : `Trying ${revision} again`;
  }
}
