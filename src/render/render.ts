// A pure function from a revision, a CR and what is known of the cluster to the children that should exist.
import { topologicalOrder } from "../common/graph.ts";
import { getKey, getPath } from "../common/json.ts";
import { type ChildOptions, declaresKind, literalGroupKind } from "../compile/child-declaration.ts";
import type { LinkedChild } from "../compile/child-graph.ts";
import type { Revision } from "../compile/revision.ts";
import { AwaitsHook, Pending, RenderError } from "../expression/errors.ts";
import { mayBeUnknown, type Scope } from "../expression/evaluate.ts";
import { literalText, readsOf } from "../expression/expression.ts";
import { apiVersionOf, keyOf, type KubeObject } from "../kube/objects.ts";
import {
  ADOPTED_LABEL,
  grantsAccess,
  INSTANCE_LABEL,
  JOB,
  NAMESPACE,
  ownerOf,
  RETAIN_ANNOTATION,
  STATEFUL_SET,
} from "../metadata/marks.ts";
import { Budget } from "../template/mod.ts";
import { inheriting } from "./adopted/mod.ts";
import type { Sibling } from "./adopted/siblings.ts";
import {
  type Candidate,
  candidatesOf,
  childKey,
  KindMissing,
  NoElements,
  type Subject,
  type Target,
} from "./candidates.ts";
import { awaitsReport, isCrossKnown } from "./certainty.ts";
import { type Desired, desiredOf, FOR_CONTENTS, type Ownership, ownershipFor } from "./desired.ts";
import { renderManifest } from "./manifest.ts";
import { type PodSelection, podSelectionOf } from "./pod-selection.ts";
import { type Extras, type Resolution, resolveChildren } from "./resolve.ts";
import { findSkips, isSwitchedOff, type Skip } from "./skipping.ts";
import { type SpecInputs, specInputsOf } from "./spec-inputs.ts";
import type { World } from "./world.ts";

export const SELECTED_INSTANCE = ["spec", "selector", "matchLabels", INSTANCE_LABEL];

export interface Child extends Target {
  /** The declarations behind it: two where both blocks render it. */
  readonly candidates: readonly Candidate[];
  readonly options: ChildOptions;
  readonly ownership: Ownership;
  /** Absent while it waits for a value, and for a `once` child that exists. */
  readonly desired?: Desired;
  readonly waitingFor?: string;
  /** What it waits for is a hook that has not run. */
  readonly awaitsHook?: boolean;
  /** Set on a child that is never updated, other than a Job, if it takes anything from the CR's spec. */
  readonly specInputs?: SpecInputs;
  /** Whether its claim templates are set only at creation. */
  readonly fixesClaims: boolean;
  /** Keys of the children that must be ready first. */
  readonly after: readonly string[];
  /** Keys of the children whose values it reads. */
  readonly inputs: readonly string[];
}

/** A declaration that can't be named yet, or that a hook which has not run may switch off. */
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
  /** In dependency order. Skipped children aren't here. */
  readonly children: readonly Child[];
  readonly unplaced: readonly Unplaced[];
  /** Children that are skipped but must not be pruned. */
  readonly spared: ReadonlySet<string>;
  /** Kinds that must not be pruned, because a declaration of that kind can't be named yet. `*` is every kind. */
  readonly sparedKinds: ReadonlySet<string>;
  /** Only in a rendering of `onDelete` Jobs: the CR's other children. */
  readonly others: readonly Candidate[];
}

/** Renders a CR that `admit` returned. Any failure is a `Stall`, and then nothing at all is to be written. */
export function render(revision: Revision, cr: KubeObject, world: World, extras?: Extras): Rendering {
  const subject = { entry: revision.entry, cr, world };
  return renderCandidates(revision, resolveChildren(revision, subject, extras), subject);
}

/** Renders the `onDelete` Jobs, which see the same data as the children did. */
export function renderCleanup(revision: Revision, cr: KubeObject, world: World): Rendering {
  const namesCollide = revision.children.some((child) => declaresKind(child, JOB) && !child.name);
  const subject = { entry: revision.entry, cr, world };
  const { scope, candidates: regular, crossReads } = resolveChildren(revision, subject);
  const jobSubject = { ...subject, infix: namesCollide ? "-cleanup" : "" };
  const candidates = new Map(revision.onDelete.jobs.map((job) => [job, candidatesOf(job, scope, jobSubject)]));
  const taken = new Set([...regular.values()].flat().map(({ target }) => target?.key));
  for (const { declaration: job, target } of [...candidates.values()].flat()) {
    if (target && taken.has(target.key)) throw new RenderError(job, `Another child is also ${describe(target)}`);
  }
  const others = [...regular.values()].flat().filter((candidate) =>
    candidate.target?.live || !isSwitchedOff(candidate, scope)
  );
  return renderCandidates(revision, { scope, candidates, crossReads }, subject, others);
}

export function describe({ kind, name }: Pick<Target, "kind" | "name">): string {
  return `${kind.resource.kind} ${keyOf(name)}`;
}

function renderCandidates(
  revision: Revision,
  resolved: Resolution,
  subject: Subject,
  others: readonly Candidate[] = [],
): Rendering {
  const { scope, candidates } = resolved;
  const skips = findSkips(candidates, scope);
  const groups = new Map<string, Candidate[]>();
  const unplaced: Unplaced[] = [];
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
    if (mayLackElements(declaration, resolved, skips)) {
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
  const podSelection = podSelectionOf(subject.cr, family, revision.onDelete.jobs.length > 0);
  const built = buildChildren([...groups.values()], { leftAlone, undecided, podSelection }, scope, subject);
  const children = built.map((child): Child => {
    const declarations = child.candidates.map(({ declaration }) => declaration);
    const namespace = childKey(NAMESPACE, { name: child.name.namespace ?? "" });
    const after = keysOf(declarations.flatMap(({ awaited }) => awaited)).concat(groups.has(namespace) ? namespace : []);
    const inputs = keysOf(declarations.flatMap(({ inputs }) => inputs));
    return { ...child, after: after.filter((key) => key !== child.key), inputs };
  });
  return { ...resolved, children: inOrder(children), unplaced, spared, sparedKinds, others };
}

function waitOf(cause: Error): Pick<Unplaced, "waitingFor" | "awaitsHook"> {
  return { waitingFor: cause.message, ...cause instanceof AwaitsHook && { awaitsHook: true } };
}

/** Whether a declaration loops over other objects that aren't all there. Its live children must not be pruned. */
function mayLackElements(declaration: LinkedChild, resolved: Resolution, skips: Map<Candidate, Skip>): boolean {
  const { scope, candidates } = resolved;
  const reads = readsOf(declaration.forEach?.over, declaration.toNamespaces);
  return reads.filter((path) => mayBeUnknown(path, scope.data)).some((path) => {
    if (path[0] === "hook" || awaitsReport(path, scope)) return true;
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

/** What is known of the declarations that give no `Child`. */
interface Others {
  /** Skipped, but not pruned. */
  readonly leftAlone: readonly Sibling[];
  /** Named or switched by a hook that has not run. */
  readonly undecided: readonly Candidate[];
  readonly podSelection: PodSelection;
}

function buildChildren(
  groups: Candidate[][],
  { leftAlone, undecided, podSelection }: Others,
  scope: Scope,
  subject: Subject,
): Omit<Child, "after" | "inputs">[] {
  const { cr, world } = subject;
  const owner = ownerOf(cr);
  const siblings = groups.map((candidates) => {
    const { kind: { resource }, name, live } = candidates[0]!.target!;
    const isWorkload = candidates.some(({ declaration }) => declaration.shorthand?.isWorkload);
    const selected = isWorkload ? getPath(live, SELECTED_INSTANCE) : undefined;
    return { apiVersion: apiVersionOf(resource), kind: resource.kind, ...name, isWorkload, selected };
  });
  const possibleSiblings = scope.needsHook && undecided.map(({ declaration, possibleTarget }) => ({
    kind: literalText(declaration.kind),
    isWorkload: declaration.shorthand?.isWorkload,
    ...possibleTarget?.name,
  }));
  const possibleTargets = undecided.flatMap(({ possibleTarget }) => possibleTarget ?? []);
  const selecting = siblings.filter(({ selected }) => typeof selected === "string");
  /** A selector can't change, so workloads that were restored into another namespace keep the one that they came with. */
  function instanceFor({ name: { name, namespace } }: Target): string {
    const near = selecting.filter((sibling) => sibling.namespace === namespace);
    return String((near.find((sibling) => sibling.name === name) ?? near[0])?.selected ?? owner.hash);
  }
  const rendered = groups.map((candidates) => {
    const target = candidates[0]!.target!;
    const options = optionsOf(candidates, target);
    if (options.once && target.live) return { candidates, target, options };
    try {
      // Both blocks may declare one child. If one declaration waits for the hook, the other alone would be wrong.
      if (possibleTargets.some(({ key }) => key === target.key)) throw new AwaitsHook();
      const around = { subject, ownerHash: instanceFor(target), siblings, possibleSiblings, podSelection };
      return { candidates, target, options, manifest: renderManifest(candidates, target, scope, around) };
    } catch (error) {
      if (!(error instanceof Pending)) throw error;
      return { candidates, target, options, wait: waitOf(error) };
    }
  });
  const autoscaled = new Set([
    ...rendered.map(({ target, manifest }) => scaleTargetOf(target, manifest ?? target.live)),
    ...[...leftAlone.map(({ target }) => target), ...possibleTargets].map((target) =>
      scaleTargetOf(target, target.live)
    ),
  ]);
  const withRetained = new Set(
    rendered.filter(({ options }) => options.retain).map(({ target }) => target.name.namespace),
  );
  /** Deleting a namespace deletes its contents. The mark lasts, since a child that was let go can't be seen any more. */
  function holdsRetained({ groupKind, name, live }: Target): boolean {
    return groupKind === NAMESPACE &&
      (withRetained.has(name.name) || live?.metadata.annotations?.[RETAIN_ANNOTATION] === FOR_CONTENTS);
  }
  const budget = new Budget(world.meter);
  const stillThere = leftAlone.filter(({ target }) =>
    target.live && !groups.some(([first]) => first!.target!.key === target.key)
  );
  const manifests = inheriting([...rendered, ...stillThere], podSelection.isUsed, world.marks.manager);
  return rendered.map(({ candidates, target, options: declared, wait }, index) => {
    const manifest = manifests[index];
    const options = autoscaled.has(describe(target))
      ? { ...declared, ignore: [...declared.ignore, target.kind.replicasPath ?? ["spec", "replicas"]] }
      : declared;
    const referenced = candidates[0]!.declaration.block !== "onDelete";
    const retain = holdsRetained(target) ? FOR_CONTENTS : !!options.retain;
    const ownership = ownershipFor(target, { retain, referenced }, { cr, owner, marks: world.marks });
    const fixesClaims = target.groupKind === STATEFUL_SET;
    const desired = manifest && desiredOf(manifest, ownership, options, fixesClaims);
    const isFixed = !options.reconcile && target.groupKind !== JOB;
    const specInputs = isFixed ? specInputsOf(candidates, options.ignore, scope, budget) : undefined;
    return { ...target, candidates, options, ownership, desired, ...wait, specInputs, fixesClaims };
  });
}

function optionsOf(candidates: readonly Candidate[], target: Target): ChildOptions {
  const all = candidates.map(({ declaration }) => declaration.options);
  const once = target.groupKind === JOB || all.some(({ once }) => once);
  // A role or a binding is always updated, or it would go on granting what has been withdrawn.
  const isAccess = grantsAccess(target.groupKind);
  return {
    once,
    reconcile: !once && (isAccess || all.some(({ reconcile }) => reconcile)),
    retain: isRetained(candidates, !!target.live?.metadata.labels?.[ADOPTED_LABEL]),
    adopt: all.some(({ adopt }) => adopt),
    recreate: isAccess || all.some(({ recreate }) => recreate),
    ignore: all.flatMap(({ ignore }) => ignore),
  };
}

/** An adopted object is retained, unless the Katalog says `retain: false`. */
export function isRetained(candidates: readonly Candidate[], isAdopted: boolean): boolean {
  const declared = candidates.map(({ declaration }) => declaration.options.retain);
  return declared.includes(true) || (isAdopted && !declared.includes(false));
}

function scaleTargetOf(target: Target, autoscaler: KubeObject | undefined): string | undefined {
  if (target.groupKind !== "autoscaling/HorizontalPodAutoscaler") return undefined;
  const reference = getPath(autoscaler, ["spec", "scaleTargetRef"]);
  return `${getKey(reference, "kind")} ${target.name.namespace}/${getKey(reference, "name")}`;
}
