// A pure function from a Plan, a CR and what is known of the cluster to the children that should exist.
import { topologicalOrder } from "../common/graph.ts";
import { getKey, getPath } from "../common/json.ts";
import { apiVersionOf, keyOf, type KubeObject } from "../kube/objects.ts";
import { Budget } from "../template/mod.ts";
import type { LinkedChild } from "./child-graph.ts";
import { type ChildOptions, declaresKind } from "./child-plan.ts";
import { denialOf, passRules } from "./denials.ts";
import { type Desired, desiredOf, type Ties, tiesOf } from "./desired.ts";
import { Pending, RenderError } from "./errors.ts";
import { mayBeUnknown, type Scope } from "./evaluate.ts";
import { readsOf } from "./expression.ts";
import { renderManifest } from "./manifest.ts";
import { ADOPTED_LABEL, grantsAccess, INSTANCE_LABEL, JOB, NAMESPACE, ownerOf, STATEFUL_SET } from "./marks.ts";
import type { Plan } from "./plan.ts";
import { type PodSelection, podSelectionOf } from "./pod-selection.ts";
import { findSkips, isSwitchedOff, type Skip } from "./skipping.ts";
import { childKey, KindMissing, literalGroupKind, type Slot, slotsOf, type Subject, type Target } from "./slots.ts";
import { type SpecInputs, specInputsOf } from "./spec-inputs.ts";
import { type Extras, type Survey, survey } from "./survey.ts";
import type { World } from "./world.ts";

export const SELECTED_INSTANCE = ["spec", "selector", "matchLabels", INSTANCE_LABEL];

export interface Child extends Target {
  /** The declarations behind it: two where both blocks render it. */
  readonly slots: readonly Slot[];
  readonly options: ChildOptions;
  readonly ties: Ties;
  /** Absent while it waits for a value, and for a `once` child that exists. */
  readonly desired?: Desired;
  readonly waitingFor?: string;
  /** Set on a child that is never updated, other than a Job, if it takes anything from the CR's spec. */
  readonly specInputs?: SpecInputs;
  /** Whether its claim templates are set only at creation. */
  readonly fixesClaims: boolean;
  /** Keys of the children that must be ready first. */
  readonly after: readonly string[];
  /** Keys of the children whose values it reads. */
  readonly inputs: readonly string[];
}

/** A declaration that can't be named yet. */
export interface Unplaced {
  readonly key: string;
  readonly field: string;
  readonly waitingFor: string;
}

export interface Rendering {
  readonly scope: Scope;
  /** Every element of every declaration, skipped or not. */
  readonly slots: Survey["slots"];
  /** In dependency order. Skipped children aren't here. */
  readonly children: readonly Child[];
  readonly unplaced: readonly Unplaced[];
  /** Children that are skipped but must not be pruned. */
  readonly spared: ReadonlySet<string>;
  /** Kinds of which any live child may belong to a declaration that can't be named. `*` is every kind. */
  readonly sparedKinds: ReadonlySet<string>;
  /** Beside `onDelete` Jobs: the CR's other children. */
  readonly others: readonly Slot[];
}

/** The copy of a CR that is rendered: mutated, then validated. `warn` hears of each broken `warn` rule. */
export function admit(plan: Plan, cr: KubeObject, world: World, warn?: (warning: string) => void): KubeObject {
  // Only one version's entry writes, so it answers for the rules of all of them.
  const others = plan.isGated ? plan.gates.filter(({ entry }) => entry !== plan.entry) : [];
  const denial = denialOf(others, cr, world);
  const admitted = passRules(plan.rules, cr, world, warn);
  if (denial) throw denial;
  return admitted;
}

/** Renders a CR that `admit` returned. Any failure is a `Stall`, and then nothing at all is to be written. */
export function render(plan: Plan, cr: KubeObject, world: World, extras?: Extras): Rendering {
  const subject = { entry: plan.entry, cr, world };
  return renderSlots(plan, survey(plan, subject, new Budget(world.meter), extras), subject);
}

/** Renders the `onDelete` Jobs, which see the same data as the children did. */
export function renderCleanup(plan: Plan, cr: KubeObject, world: World): Rendering {
  const namesCollide = plan.children.some((child) => declaresKind(child, JOB) && !child.name);
  const subject = { entry: plan.entry, cr, world };
  const { scope, slots: regular } = survey(plan, subject, new Budget(world.meter));
  const jobSubject = { ...subject, infix: namesCollide ? "-cleanup" : "" };
  const slots = new Map(plan.onDelete.jobs.map((job) => [job, slotsOf(job, scope, jobSubject)]));
  const taken = new Set([...regular.values()].flat().map(({ target }) => target?.key));
  for (const { plan: job, target } of [...slots.values()].flat()) {
    if (target && taken.has(target.key)) throw new RenderError(job, `Another child is also ${describe(target)}`);
  }
  const others = [...regular.values()].flat().filter((slot) => slot.target?.live || !isSwitchedOff(slot, scope));
  return renderSlots(plan, { scope, slots }, subject, others);
}

export function describe({ kind, name }: Pick<Target, "kind" | "name">): string {
  return `${kind.resource.kind} ${keyOf(name)}`;
}

function renderSlots(plan: Plan, { scope, slots }: Survey, subject: Subject, others: readonly Slot[] = []): Rendering {
  const skips = findSkips(slots, scope);
  const groups = new Map<string, Slot[]>();
  const unplaced: Unplaced[] = [];
  const spared = new Set<string>();
  const sparedKinds = new Set<string>();
  for (const slot of [...slots.values()].flat()) {
    const { plan, target, obstacle } = slot;
    const skip = skips.get(slot);
    if (!skip && obstacle instanceof RenderError) throw obstacle;
    if (!skip && target) {
      addToGroup(groups, slot, target);
      continue;
    }
    if (!skip) unplaced.push({ key: plan.field, field: plan.id ?? plan.field, waitingFor: obstacle!.message });
    if (skip && isPrunedBy(skip, slot)) continue;
    if (target) spared.add(target.key);
    // A kind that isn't installed may be a misspelling of any other.
    else if (obstacle instanceof KindMissing && !skip) sparedKinds.add("*");
    else if (!(obstacle instanceof KindMissing) || slot.groupKind) sparedKinds.add(slot.groupKind ?? "*");
  }
  for (const plan of slots.keys()) {
    if (mayLackElements(plan, { scope, slots }, skips)) sparedKinds.add(literalGroupKind(plan) ?? "*");
  }

  function keysOf(declarations: readonly LinkedChild[]): string[] {
    return declarations.flatMap((child) => slots.get(child) ?? []).filter((slot) => !skips.has(slot))
      .map(({ target, plan }) => target?.key ?? plan.field);
  }
  const leftAlone = [...skips.keys()].flatMap(({ target }) => target && spared.has(target.key) ? [target] : []);
  // Skipped children count, so that a condition restarts no pods. A namespace that is skipped isn't the CR's, though.
  const family = [...slots.values(), others].flat()
    .filter((slot) => slot.groupKind !== NAMESPACE || slot.target?.live || !skips.has(slot));
  const podSelection = podSelectionOf(subject.cr, family, plan.onDelete.jobs.length > 0);
  const children = buildChildren([...groups.values()], leftAlone, scope, subject, podSelection).map((child): Child => {
    const namespace = childKey(NAMESPACE, { name: child.name.namespace ?? "" });
    const after = [
      ...keysOf(child.slots.flatMap(({ plan }) => plan.awaited)),
      ...groups.has(namespace) ? [namespace] : [],
    ];
    const inputs = keysOf(child.slots.flatMap(({ plan }) => plan.inputs));
    return { ...child, after: after.filter((key) => key !== child.key), inputs };
  });
  return { scope, slots, children: inOrder(children), unplaced, spared, sparedKinds, others };
}

/** Whether a declaration loops over other objects that aren't all there. Waiting for them is not absence. */
function mayLackElements(plan: LinkedChild, { scope, slots }: Survey, skips: ReadonlyMap<Slot, Skip>): boolean {
  const reads = readsOf(plan.forEach?.over, plan.toNamespaces);
  return reads.filter((path) => mayBeUnknown(path, scope.data)).some(([root, key]) => {
    if (root === "hook") return true;
    if (root === "cross") return key !== undefined && getPath(scope.data, [root, key]) === undefined;
    return plan.inputs.flatMap((input) => slots.get(input) ?? []).some((slot) =>
      !skips.has(slot) && !slot.target?.live
    );
  });
}

/** Only now is it known which children go in a declared namespace, and which declarations are one child. */
function inOrder(children: Child[]): Child[] {
  if (children.every(({ after }) => after.length === 0)) return children;
  const byKey = new Map(children.map((child) => [child.key, child]));
  const { order, cycle } = topologicalOrder(children, ({ after }) => after.flatMap((key) => byKey.get(key) ?? []));
  if (!cycle) return order;
  throw new RenderError(cycle[0]!.slots[0]!.plan, `Children wait for each other: ${cycle.map(describe).join(" → ")}`);
}

function isPrunedBy(skip: Skip, { plan, groupKind }: Slot): boolean {
  return skip === "unwanted" && plan.options.reconcile && !plan.options.once && groupKind !== JOB;
}

function addToGroup(groups: Map<string, Slot[]>, slot: Slot, target: Target): void {
  const group = groups.get(target.key) ?? [];
  for (const { plan } of group) {
    if (plan === slot.plan) {
      throw new RenderError(plan, `Two elements render ${describe(target)}: put .item or .index in the name`);
    }
    if (plan.block === slot.plan.block) throw new RenderError(slot.plan, `${plan.field} is also ${describe(target)}`);
    if (plan.options.once || slot.plan.options.once) {
      throw new RenderError(slot.plan, `${describe(target)} is a "once" child, so it can be declared only once`);
    }
  }
  groups.set(target.key, slot.plan.block === "onCreate" ? [slot, ...group] : [...group, slot]);
}

function buildChildren(
  groups: Slot[][],
  leftAlone: readonly Target[],
  scope: Scope,
  subject: Subject,
  podSelection: PodSelection,
): Omit<Child, "after" | "inputs">[] {
  const { cr, world } = subject;
  const owner = ownerOf(cr);
  const siblings = groups.map((slots) => {
    const { kind: { resource }, name, live } = slots[0]!.target!;
    const isWorkload = slots.some(({ plan }) => plan.shorthand?.isWorkload);
    const selected = isWorkload ? getPath(live, SELECTED_INSTANCE) : undefined;
    return { apiVersion: apiVersionOf(resource), kind: resource.kind, ...name, isWorkload, selected };
  });
  const selecting = siblings.filter(({ selected }) => typeof selected === "string");
  /** A selector can't change, so workloads that were restored into another namespace keep the one that they came with. */
  function instanceFor({ name: { name, namespace } }: Target): string {
    const near = selecting.filter((sibling) => sibling.namespace === namespace);
    return String((near.find((sibling) => sibling.name === name) ?? near[0])?.selected ?? owner.hash);
  }
  const rendered = groups.map((slots) => {
    const target = slots[0]!.target!;
    const options = optionsOf(slots, target);
    if (options.once && target.live) return { slots, target, options };
    try {
      return {
        slots,
        target,
        options,
        manifest: renderManifest(slots, target, scope, {
          subject,
          ownerHash: instanceFor(target),
          siblings,
          podSelection,
        }),
      };
    } catch (error) {
      if (!(error instanceof Pending)) throw error;
      return { slots, target, options, waitingFor: error.message };
    }
  });
  const autoscaled = new Set([
    ...rendered.map(({ target, manifest }) => scaleTargetOf(target, manifest ?? target.live)),
    ...leftAlone.map((target) => scaleTargetOf(target, target.live)),
  ]);
  const budget = new Budget(world.meter);
  return rendered.map(({ slots, target, options: declared, manifest, waitingFor }) => {
    const options = autoscaled.has(describe(target))
      ? { ...declared, ignore: [...declared.ignore, ["spec", "replicas"]] }
      : declared;
    const referenced = slots[0]!.plan.block !== "onDelete";
    const ties = tiesOf(target, { retain: !!options.retain, referenced }, { cr, owner, marks: world.marks });
    const fixesClaims = target.groupKind === STATEFUL_SET;
    const desired = manifest && desiredOf(manifest, ties, options, fixesClaims);
    const isFixed = !options.reconcile && target.groupKind !== JOB;
    const specInputs = isFixed ? specInputsOf(slots, options.ignore, scope, budget) : undefined;
    return { ...target, slots, options, ties, desired, waitingFor, specInputs, fixesClaims };
  });
}

function optionsOf(slots: readonly Slot[], target: Target): ChildOptions {
  const all = slots.map(({ plan }) => plan.options);
  const once = target.groupKind === JOB || all.some(({ once }) => once);
  // Left as it was made, a role or a binding would go on granting what has been withdrawn.
  const isAccess = grantsAccess(target.groupKind);
  return {
    once,
    reconcile: !once && (isAccess || all.some(({ reconcile }) => reconcile)),
    retain: isRetained(slots, !!target.live?.metadata.labels?.[ADOPTED_LABEL]),
    adopt: all.some(({ adopt }) => adopt),
    recreate: isAccess || all.some(({ recreate }) => recreate),
    ignore: all.flatMap(({ ignore }) => ignore),
  };
}

/** An object that was there before its CR outlives it too, unless the Katalog says `retain: false`. */
export function isRetained(slots: readonly Slot[], isAdopted: boolean): boolean {
  const declared = slots.map(({ plan }) => plan.options.retain);
  return declared.includes(true) || (isAdopted && !declared.includes(false));
}

function scaleTargetOf(target: Target, autoscaler: KubeObject | undefined): string | undefined {
  if (target.groupKind !== "autoscaling/HorizontalPodAutoscaler") return undefined;
  const reference = getPath(autoscaler, ["spec", "scaleTargetRef"]);
  return `${getKey(reference, "kind")} ${target.name.namespace}/${getKey(reference, "name")}`;
}
