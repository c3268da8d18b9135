// A pure function from a revision, a CR and what is known of the cluster to the children that should exist.
import { topologicalOrder } from "../common/graph.ts";
import { declaresKind, literalGroupKind } from "../compile/child-declaration.ts";
import { identityReads, type LinkedChild } from "../compile/child-graph.ts";
import { everyChild } from "../compile/operations/operation.ts";
import type { Revision } from "../compile/revision.ts";
import { constant } from "../expression/compiler.ts";
import { AwaitsHook, Pending, RenderError } from "../expression/errors.ts";
import { mayBeUnknown, type Scope } from "../expression/evaluate.ts";
import { readsOf } from "../expression/expression.ts";
import { type KubeObject, nameOfKey } from "../kube/objects.ts";
import { JOB, NAMESPACE } from "../metadata/marks.ts";
import { buildChildren, waitOf } from "./build-children.ts";
import { callsAwaited } from "./calls.ts";
import {
  type Candidate,
  candidatesOf,
  childKey,
  KindMissing,
  NoElements,
  type Subject,
  type Target,
} from "./candidates.ts";
import { awaitsReport, isCertain, isCrossKnown, isInDoubt } from "./certainty.ts";
import { type Child, describe } from "./child.ts";
import { ledgerOf } from "./operations/scope.ts";
import { type Patches, renderPatches } from "./patches.ts";
import { podSelectionOf } from "./pod-selection.ts";
import { type Extras, type Resolution, resolveChildren } from "./resolve.ts";
import { targetsAmong } from "./restarts.ts";
import { findSkips, isSwitchedOff, type Skip } from "./skipping.ts";
import type { World } from "./world.ts";

/** A declaration that can't be named yet or that a hook which has not run may switch off, or a call or a patch that waits. */
interface Unplaced {
  readonly key: string;
  readonly field: string;
  readonly waitingFor: string;
  readonly awaitsHook?: boolean;
}

export interface Rendering {
  readonly scope: Scope;
  /** Every element of every declaration, skipped or not. */
  readonly candidates: Resolution["candidates"];
  readonly crossReads: Resolution["crossReads"];
  readonly calls: Resolution["calls"];
  readonly patches: Patches;
  /** In dependency order. Skipped children aren't here. */
  readonly children: readonly Child[];
  readonly unplaced: readonly Unplaced[];
  /** Children that are skipped but must not be pruned. */
  readonly spared: ReadonlySet<string>;
  /** Kinds that must not be pruned, because a declaration of that kind can't be named yet. `*` is every kind. */
  readonly sparedKinds: ReadonlySet<string>;
  /** Only in a rendering of `onDelete` Jobs: the CR's other children. */
  readonly others: readonly Candidate[];
  /** The keys of the steps' Jobs that are to stay. */
  readonly stepJobs: ReadonlySet<string>;
}

/** Renders a CR that `admit` returned. Any failure is a `Stall`, and then nothing at all is to be written. */
export function render(revision: Revision, cr: KubeObject, world: World, extras?: Extras): Rendering {
  const subject = { entry: revision.entry, cr, world };
  return renderCandidates(revision, resolveChildren(revision, subject, extras), subject, [], extras?.isDenied);
}

/** Renders the `onDelete` Jobs, which see the same data as the children did. */
export function renderCleanup(revision: Revision, cr: KubeObject, world: World): Rendering {
  const namesCollide = revision.children.some((child) => declaresKind(child, JOB) && !child.name);
  const subject = { entry: revision.entry, cr, world };
  const resolved = resolveChildren(revision, subject, { calls: revision.calls.filter((call) => call.isForCleanup) });
  const { scope, candidates: regular } = resolved;
  const jobSubject = { ...subject, infix: namesCollide ? "-cleanup" : "" };
  const candidates = new Map(revision.onDelete.jobs.map((job) => [job, candidatesOf(job, scope, jobSubject)]));
  const taken = new Set([...regular.values()].flat().map(({ target }) => target?.key));
  for (const { declaration: job, target } of [...candidates.values()].flat()) {
    if (target && taken.has(target.key)) throw new RenderError(job, `Another child is also ${describe(target)}`);
  }
  const others = [...regular.values()].flat().filter((candidate) =>
    candidate.target?.live || !isSwitchedOff(candidate, scope)
  );
  return renderCandidates({ ...revision, patches: [] }, { ...resolved, candidates }, subject, others);
}

/** Renders a step's Job under `name`, beside the children in `rendering`. Throws `Pending` while it lacks a value. */
export function renderStepJob(
  revision: Revision,
  { job, name, scope }: { job: LinkedChild; name: string; scope: Scope },
  subject: Subject,
  rendering: Rendering,
): Child {
  const named = { ...job, name: constant(name, job) };
  const candidates = new Map([[named, candidatesOf(named, scope, subject)]]);
  const others = rendering.children.flatMap(({ candidates }) => candidates);
  const { children: [child], unplaced } = renderCandidates(
    { ...revision, patches: [] },
    { ...rendering, scope, candidates, calls: [] },
    subject,
    others,
  );
  if (!child || child.waitingFor) throw new Pending((child ?? unplaced[0])?.waitingFor);
  return child;
}

function renderCandidates(
  revision: Revision,
  resolved: Resolution,
  subject: Subject,
  others: readonly Candidate[] = [],
  isDenied = false,
): Rendering {
  const { scope, candidates } = resolved;
  const unplaced: Unplaced[] = callsAwaited(resolved.calls, candidates)
    .map(({ call, wait }) => ({ key: call.field, field: `The call "${call.name}"`, ...waitOf(wait) }));
  const skips = findSkips(candidates, scope);
  const groups = new Map<string, Candidate[]>();
  const undecided: Candidate[] = [];
  const spared = new Set<string>();
  const sparedKinds = new Set<string>();
  for (const candidate of [...candidates.values()].flat()) {
    const { declaration, target, obstacle } = candidate;
    const skip = skips.get(candidate);
    if (skip && isPrunedBy(skip, candidate)) continue;
    if (!skip) {
      if (obstacle instanceof RenderError) throw obstacle;
      if (target) {
        addToGroup(groups, candidate, target);
        continue;
      }
      unplaced.push({ key: declaration.field, field: declaration.id ?? declaration.field, ...waitOf(obstacle!) });
      if (obstacle instanceof AwaitsHook) undecided.push(candidate);
    }
    if (obstacle instanceof NoElements) continue;
    if (target) spared.add(target.key);
    // A kind that isn't installed may be a misspelling of any other.
    else if (obstacle instanceof KindMissing && !skip) sparedKinds.add("*");
    else if (!(obstacle instanceof KindMissing) || candidate.groupKind) sparedKinds.add(candidate.groupKind ?? "*");
  }
  for (const declaration of candidates.keys()) {
    if (
      mayLackElements(declaration, resolved, skips) || identityReads(declaration).some((path) => isInDoubt(path, scope))
    ) {
      sparedKinds.add(literalGroupKind(declaration) ?? "*");
    }
  }

  function keysOf(declarations: readonly LinkedChild[]): string[] {
    return declarations.flatMap((child) => candidates.get(child) ?? []).filter((candidate) => !skips.has(candidate))
      .map(({ target, declaration }) => target?.key ?? declaration.field);
  }
  const leftAlone = [...skips.keys()].flatMap((candidate) => {
    const { target } = candidate;
    return target && spared.has(target.key) ? [{ target, candidates: [candidate] }] : [];
  });
  // Skipped children count, so that a changed condition relabels no pods. A skipped namespace isn't the CR's, though.
  const family = [...candidates.values(), others].flat()
    .filter((candidate) => candidate.groupKind !== NAMESPACE || candidate.target?.live || !skips.has(candidate));
  const podSelection = podSelectionOf(subject.cr, family, everyChild(revision).length > revision.children.length);
  const isHalted = isDenied || !!subject.cr.metadata.deletionTimestamp;
  const setting = { revision, world: subject.world, isHalted, targetsOf: targetsAmong(candidates, skips) };
  const built = buildChildren([...groups.values()], { leftAlone, undecided, podSelection, setting }, scope, subject);
  const children = built.map((child): Child => {
    const declarations = child.candidates.map(({ declaration }) => declaration);
    const namespace = childKey(NAMESPACE, { name: child.name.namespace ?? "" });
    const after = keysOf(declarations.flatMap(({ awaited }) => awaited)).concat(
      groups.has(namespace) ? namespace : [],
      child.restart?.missing ?? [],
    );
    const inputs = keysOf(declarations.flatMap(({ inputs }) => inputs)).concat(child.restart?.keys ?? []);
    return { ...child, after: after.filter((key) => key !== child.key), inputs };
  });
  const patches = renderPatches(revision.patches, scope, subject, groups);
  for (const { field, wait } of patches.waits) unplaced.push({ key: field, field, ...waitOf(wait) });
  const jobs = Object.values(ledgerOf(subject.world).standings).flatMap(({ jobs = [] }) => jobs);
  const stepJobs = new Set(jobs.map((job) => childKey(JOB, nameOfKey(job))));
  return { ...resolved, children: inOrder(children), patches, unplaced, spared, sparedKinds, others, stepJobs };
}

/** Whether a declaration loops over other objects that aren't all there. Its live children must not be pruned. */
function mayLackElements(declaration: LinkedChild, resolved: Resolution, skips: Map<Candidate, Skip>): boolean {
  const { scope, candidates } = resolved;
  const reads = readsOf(declaration.forEach?.over, declaration.toNamespaces);
  return reads.filter((path) => mayBeUnknown(path, scope.data)).some((path) => {
    if (path[0] === "hook" || awaitsReport(path, scope)) return true;
    if (path[0] === "external") return !isCertain(path, scope);
    if (path[0] === "cross") return !isCrossKnown(path, scope);
    return declaration.inputs.flatMap((input) => candidates.get(input) ?? []).some((candidate) =>
      !skips.has(candidate) && !candidate.target?.live
    );
  });
}

/** Compiling can't give the final order, since namespaces and names are known only after rendering. */
function inOrder(children: Child[]): Child[] {
  if (children.every(({ after }) => after.length === 0)) return children;
  const byKey = new Map(children.map((child) => [child.key, child]));
  const { order, cycle } = topologicalOrder(children, ({ after }) => after.flatMap((key) => byKey.get(key) ?? []));
  if (!cycle) return order;
  const names = cycle.map(describe).join(" → ");
  throw new RenderError(cycle[0]!.candidates[0]!.declaration, `Children wait for each other: ${names}`);
}

function isPrunedBy(skip: Skip, { declaration, groupKind }: Candidate): boolean {
  return skip === "unwanted" && declaration.options.reconcile && !declaration.options.once && groupKind !== JOB;
}

function addToGroup(groups: Map<string, Candidate[]>, candidate: Candidate, target: Target): void {
  const group = groups.get(target.key) ?? [];
  const added = candidate.declaration;
  for (const { declaration } of group) {
    const what = describe(target);
    if (declaration === added) {
      throw new RenderError(added, `Two elements render ${what}: put .item or .index in the name`);
    }
    if (declaration.block === added.block) throw new RenderError(added, `${declaration.field} is also ${what}`);
    if (declaration.options.once || added.options.once) {
      throw new RenderError(added, `${what} is a "once" child, so it can be declared only once`);
    }
  }
  groups.set(target.key, added.block === "onCreate" ? [candidate, ...group] : [...group, candidate]);
}
