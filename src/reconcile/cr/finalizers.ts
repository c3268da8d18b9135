import { isBuiltinGroup } from "../../kube/builtin-kinds.ts";
import type { Child } from "../../render/render.ts";
import type { CrWriter } from "./cr-writer.ts";

/** Saves the state and puts the finalizers on, in one write, before anything that would need cleaning up. */
export async function protect(writer: CrWriter, children: readonly Child[]): Promise<void> {
  const { revision, hasHooks, cr, marks, state, kind } = writer;
  const present = cr.metadata.finalizers ?? [];
  const needsOurs = revision.onDelete.jobs.length > 0 || hasHooks || present.includes(marks.finalizer) ||
    (isBuiltinGroup(kind.resource.group)
      ? children.some(({ ownership }) => !ownership.reference)
      : revision.children.length > 0);
  const extra = revision.entry.finalizers || [];
  const wanted = revision.entry.finalizers === false ? [] : [...needsOurs ? [marks.finalizer] : [], ...extra];
  const kept = present.filter((name) =>
    wanted.includes(name) || (name !== marks.finalizer && !state.finalizers.includes(name))
  );
  await writer.save({ finalizers: extra }, { finalizers: [...new Set([...kept, ...wanted])] });
}
