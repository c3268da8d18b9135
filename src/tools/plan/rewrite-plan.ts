// Variants of a Plan that leave out what a preview can't know or mustn't show.
import { childReads, identityReads, type LinkedChild } from "../../compile/child-graph.ts";
import type { Revision } from "../../compile/revision.ts";
import { type Path, readsOf, type Value } from "../../expression/expression.ts";

const HOOK: Path = ["hook"];

/** What a holdup says when its child waits only because no hook has run. */
export const FOR_THE_HOOK = "waiting for .hook.";

function mapChildren(
  revision: Revision,
  change: (child: LinkedChild) => LinkedChild,
): Revision {
  const changed = new Map(
    revision.children.map((child) => [child, { ...change(child) }]),
  );
  const relink = (children: readonly LinkedChild[]) => children.map((child) => changed.get(child)!);
  for (const child of changed.values()) {
    const { awaited, inputs, suppliers } = child;
    Object.assign(child, { awaited: relink(awaited), inputs: relink(inputs), suppliers: suppliers.map(relink) });
  }
  return { ...revision, children: relink(revision.children), order: relink(revision.order) };
}

/** Whatever reads a hook's values waits for them, where otherwise it would be rendered as if they were empty. */
export function withoutHookValues(revision: Revision): Revision {
  const unknownCross = new Set<string>();
  function needsHook(reads: readonly Path[]): boolean {
    return reads.some(([root = "hook", key]) =>
      root === "hook" ||
      (root === "cross" &&
        (key === undefined ? unknownCross.size > 0 : unknownCross.has(key)))
    );
  }
  for (const read of revision.cross) {
    if (needsHook(read.reads)) unknownCross.add(read.as);
  }
  const known = {
    ...revision,
    vars: revision.vars.filter(({ value }) => !needsHook(value.reads)),
    cross: revision.cross.filter(({ as }) => !unknownCross.has(as)),
  };
  return mapChildren(known, (child) => {
    if (
      !needsHook([
        ...childReads(child),
        ...readsOf(child.source?.name, child.source?.namespace),
      ])
    ) return child;
    const { field, origin } = child;
    const unknown: Value = { kind: "path", path: [...HOOK, ""], liveAliases: [HOOK], reads: [], field, origin };
    const waiting = { body: unknown, source: undefined, guard: { when: [], anyOf: [] }, readyWhen: [] };
    const unnamed = needsHook(identityReads(child)) &&
      { apiVersion: unknown, forEach: undefined };
    return { ...child, ...waiting, ...unnamed };
  });
}
