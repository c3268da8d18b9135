import { isBuiltinGroup } from "../kube/builtin-kinds.ts";
import type { Rendering } from "../render/render.ts";
import type { Pass } from "./pass.ts";

/** Puts the finalizer on and records the kinds, in one write, before anything that would need cleaning up. */
export async function protect(pass: Pass, { children }: Pick<Rendering, "children">): Promise<void> {
  const { context: { revision, hooks }, cr, marks, state } = pass;
  const present = cr.metadata.finalizers ?? [];
  const hasCleanup = revision.onDelete.jobs.length > 0 || !!hooks || present.includes(marks.finalizer) ||
    (isBuiltinGroup(pass.kind.resource.group)
      ? children.some(({ ownership }) => !ownership.reference)
      : revision.children.length > 0);
  const extra = revision.entry.finalizers || [];
  const wanted = revision.entry.finalizers === false ? [] : [...hasCleanup ? [marks.finalizer] : [], ...extra];
  const kept = present.filter((name) =>
    wanted.includes(name) || (name !== marks.finalizer && !state.finalizers.includes(name))
  );
  const kinds = [...new Set([...state.kinds, ...children.map(({ groupKind }) => groupKind)])];
  await pass.save({ kinds, finalizers: extra }, { finalizers: [...new Set([...kept, ...wanted])] });
}
