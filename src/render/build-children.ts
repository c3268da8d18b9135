// Gives each declared object its manifest, options and ownership, which may all depend on its siblings.
import { getKey, getPath } from "../common/json.ts";
import type { ChildOptions } from "../compile/child-declaration.ts";
import { AwaitsHook, Pending } from "../expression/errors.ts";
import type { Scope } from "../expression/evaluate.ts";
import { literalText, readsOf } from "../expression/expression.ts";
import { apiVersionOf, type KubeObject } from "../kube/objects.ts";
import {
  ADOPTED_LABEL,
  grantsAccess,
  HASH_ANNOTATION,
  JOB,
  NAMESPACE,
  ownerOf,
  RETAIN_ANNOTATION,
  STATEFUL_SET,
} from "../metadata/marks.ts";
import { Budget } from "../template/mod.ts";
import { inheriting } from "./adopted/mod.ts";
import type { Sibling } from "./adopted/siblings.ts";
import type { Candidate, Subject, Target } from "./candidates.ts";
import { awaitedSuccess } from "./certainty.ts";
import { type Child, describe, isRetained, SELECTED_INSTANCE } from "./child.ts";
import { type Contents, contentsOf, type Declared, type Setting } from "./contents.ts";
import { type Desired, desiredOf, FOR_CONTENTS, ownershipFor } from "./desired.ts";
import { renderManifest } from "./manifest.ts";
import type { PodSelection } from "./pod-selection.ts";
import { specInputsOf } from "./spec-inputs.ts";

/** What is known of the declarations that give no `Child`. */
interface Others {
  /** Skipped, but not pruned. */
  readonly leftAlone: readonly Sibling[];
  /** Named or switched by a hook that has not run. */
  readonly undecided: readonly Candidate[];
  readonly podSelection: PodSelection;
  readonly setting: Setting;
}

export function buildChildren(
  groups: Candidate[][],
  { leftAlone, undecided, podSelection, setting }: Others,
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
  const rendered = groups.map((candidates): Declared & Contents & { wait?: ReturnType<typeof waitOf> } => {
    const target = candidates[0]!.target!;
    const options = optionsOf(candidates, target);
    const declared = { candidates, target, options };
    function render(scope: Scope): KubeObject {
      // Both blocks may declare one child. If one declaration waits for the hook, the other alone would be wrong.
      const twin = undecided.find(({ possibleTarget }) => possibleTarget?.key === target.key);
      if (twin) throw twin.obstacle;
      const around = { subject, ownerHash: instanceFor(target), siblings, possibleSiblings, podSelection };
      return renderManifest(candidates, target, scope, around);
    }
    try {
      return { ...declared, ...contentsOf(declared, scope, setting, render) };
    } catch (error) {
      if (!(error instanceof Pending)) throw error;
      return { ...declared, wait: waitOf(error) };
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
  const renderedKeys = new Set(groups.map(([first]) => first!.target!.key));
  const stillThere = leftAlone.filter(({ target }) => target.live && !renderedKeys.has(target.key));
  const manifests = inheriting([...rendered, ...stillThere], podSelection.isUsed, world.marks.manager);
  return rendered.map(({ candidates, target, options: declared, wait, rotation, certificate, restart }, index) => {
    const manifest = manifests[index];
    const options = autoscaled.has(describe(target))
      ? { ...declared, ignore: [...declared.ignore, target.kind.replicasPath ?? ["spec", "replicas"]] }
      : declared;
    const referenced = candidates[0]!.declaration.block !== "onDelete";
    const retain = holdsRetained(target) ? FOR_CONTENTS : !!options.retain;
    const ownership = ownershipFor(target, { retain, referenced }, { cr, owner, marks: world.marks });
    const fixesClaims = target.groupKind === STATEFUL_SET;
    const desired = manifest && desiredOf(manifest, ownership, options, fixesClaims);
    const doubt = desired && doubtOver({ candidates, target, options }, desired, scope);
    const isFixed = !options.reconcile && target.groupKind !== JOB;
    const specInputs = isFixed ? specInputsOf(candidates, options.ignore, scope, budget) : undefined;
    const contents = doubt ? waitOf(doubt) : { desired, ...wait, rotation, certificate, restart };
    return { ...target, candidates, options, ownership, ...contents, specInputs, fixesClaims };
  });
}

/** What a failed call leaves of a manifest will do for a new child, unless that is made for good. It replaces nothing. */
function doubtOver({ candidates, target, options }: Declared, { hash }: Desired, scope: Scope): Pending | undefined {
  if (scope.data.external === undefined) return undefined;
  const isAtStake = target.live
    ? (options.reconcile || options.once) && target.live.metadata.annotations?.[HASH_ANNOTATION] !== hash
    : options.once && target.groupKind !== JOB;
  const contents = candidates.flatMap(({ declaration: { body, patch } }) => readsOf(body, patch));
  return isAtStake ? awaitedSuccess(contents, scope) : undefined;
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

function scaleTargetOf(target: Target, autoscaler: KubeObject | undefined): string | undefined {
  if (target.groupKind !== "autoscaling/HorizontalPodAutoscaler") return undefined;
  const reference = getPath(autoscaler, ["spec", "scaleTargetRef"]);
  return `${getKey(reference, "kind")} ${target.name.namespace}/${getKey(reference, "name")}`;
}

export function waitOf(cause: Error): { waitingFor: string; awaitsHook?: boolean } {
  return { waitingFor: cause.message, ...cause instanceof AwaitsHook && { awaitsHook: true } };
}
