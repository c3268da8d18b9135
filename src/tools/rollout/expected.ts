import type { Revision } from "../../compile/revision.ts";
import { readHookModules } from "../../hooks/modules.ts";
import { Diagnostics, errorOf } from "../../katalog/diagnostics.ts";
import { settingsHashOf } from "../../rollout/advance.ts";
import { revisionIdOf } from "../../rollout/revision-format.ts";

/** What a runtime stores once it has loaded an entry. */
export interface Expected {
  readonly id: string;
  /** The hash of its `rollout`, which may lift a halt without making a revision. */
  readonly settings: string;
}

export async function expectedOf(revision: Revision): Promise<Expected> {
  const { hooks, rollout } = revision.entry;
  const diagnostics = new Diagnostics();
  const read = hooks && await readHookModules(hooks.module, hooks.origin, diagnostics);
  if (diagnostics.failed) throw errorOf(diagnostics.errors);
  return { id: revisionIdOf(revision, read?.modules), settings: settingsHashOf(rollout) };
}
