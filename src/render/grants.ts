// Works out which roles and bindings a CR still has a right to. When in doubt they are revoked, unlike other children,
// because they hold no data and one that lingers is a risk.
import { declaredKind, literalGroupKind } from "../compile/child-declaration.ts";
import { childReads, identityReads, type LinkedChild } from "../compile/child-graph.ts";
import type { Revision } from "../compile/revision.ts";
import { catchStall, Stall } from "../expression/errors.ts";
import type { Scope } from "../expression/evaluate.ts";
import { partOf, type Path } from "../expression/expression.ts";
import type { KubeObject } from "../kube/objects.ts";
import { grantsAccess, isRole } from "../metadata/marks.ts";
import { type Candidate, scopeOf } from "./candidates.ts";
import { isInDoubt } from "./certainty.ts";
import type { Child } from "./child.ts";
import { render, type Rendering } from "./render.ts";
import type { Extras } from "./resolve.ts";
import { conditionsAgainst, lacksValue } from "./skipping.ts";
import type { World } from "./world.ts";

export interface Grants {
  readonly children: readonly Child[];
  /** Kinds with a declaration that waits for a sibling or a hook before it can be named. Undefined is any kind. */
  readonly unnamedKinds: ReadonlySet<string | undefined>;
}

export function grantsIn(...renderings: Rendering[]): Grants {
  const children = renderings.flatMap(({ children, scope }) =>
    children.filter(({ groupKind, candidates }) =>
      grantsAccess(groupKind) && candidates.some((candidate) => isGiven(candidate, scope))
    )
  );
  const unnamed = renderings.flatMap(({ candidates, unplaced, scope }) =>
    [...candidates.values()].flat().filter((candidate) =>
      !candidate.target && unplaced.some(({ key }) => key === candidate.declaration.field) && isGiven(candidate, scope)
    )
  );
  const doubted = renderings.flatMap(({ candidates, scope }) =>
    [...candidates.keys()].filter((child) => identityReads(child).some((path) => isInDoubt(path, scope)))
  );
  const unnamedKinds = new Set([...unnamed.map(({ groupKind }) => groupKind), ...doubted.map(literalGroupKind)]);
  return { children, unnamedKinds };
}

/**
 * For a CR that can't be rendered whole. Each declaration is rendered separately, so that a fault in another child
 * neither revokes access nor keeps it. A declaration that fails itself grants nothing.
 */
export function grantsApart(revision: Revision, cr: KubeObject, world: World, values: Extras["values"]): Grants {
  const declared = revision.children.filter((child) => !declaredKind(child) || grantsAccess(literalGroupKind(child)));
  return grantsIn(...declared.flatMap((child) => {
    const rendering = catchStall(() => render(revisionFor(child, revision), cr, world, { values, calls: [] }));
    return rendering instanceof Stall ? [] : rendering;
  }));
}

function isGiven(candidate: Candidate, outer: Scope): boolean {
  const { declaration, isWholeLoop } = candidate;
  const scope = scopeOf(candidate, outer);
  const isKnown = ({ reads }: { reads: readonly Path[] }) =>
    !reads.some((path) => path[0] === "hook" ? scope.data.hook === undefined : isInDoubt(path, scope));
  const failed = isWholeLoop ? [] : conditionsAgainst(declaration, scope);
  if (failed.length > 0 && failed.every(isKnown)) return false;
  // A missing `cross` value revokes the access. A missing sibling doesn't, since it will be created again.
  const reads = childReads(declaration);
  const roots = new Set(reads.map(([root]) => root));
  return !(roots.has("cross") && !roots.has("children") && isKnown({ reads }) && lacksValue(candidate, scope));
}

/** One declaration, with the variables, reads and siblings that it needs. */
function revisionFor(child: LinkedChild, revision: Revision): Revision {
  const kind = literalGroupKind(child);
  const takesOnlyRole = !!child.shorthand && !isRole(kind) && !partOf(child.body, ["roleRef"]);
  const needed = new Set(
    revision.children.filter((other) =>
      other === child || (other.block !== child.block && literalGroupKind(other) === kind) ||
      (takesOnlyRole && isRole(literalGroupKind(other)))
    ),
  );
  for (const { inputs } of needed) inputs.forEach((input) => needed.add(input));
  const reads = [...needed].flatMap(childReads);
  const isRead = (root: string, key: string) =>
    reads.some((path) => (path[0] ?? root) === root && (path[1] ?? key) === key);
  // Each read may use the ones before it.
  for (const read of revision.cross.toReversed()) if (isRead("cross", read.as)) reads.push(...read.reads);
  return {
    ...revision,
    patches: [],
    vars: revision.vars.filter(({ name }) => isRead("vars", name)),
    cross: revision.cross.filter(({ as }) => isRead("cross", as)),
    children: revision.children.filter((other) => needed.has(other)),
    order: revision.order.filter((other) => needed.has(other)),
  };
}
