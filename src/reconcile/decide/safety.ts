// The rules that keep an ordinary mistake from losing data: what may be deleted, and what may be made again.
// They are pure, and docs/data-safety.md says the same in words. In doubt an object stays: a loss can't be undone.
import { asList, getKey, getPath } from "../../common/json.ts";
import { callsRandom } from "../../expression/expression.ts";
import { isBuiltinGroup } from "../../kube/builtin-kinds.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { hasCondition } from "../../metadata/conditions.ts";
import {
  CLAIM,
  CLAIM_POLICY,
  CONFIG_MAP,
  CRON_JOB,
  JOB,
  LEFT_OVER_LABEL,
  NAMESPACE,
  ONCE_LABEL,
  SECRET,
  STATEFUL_SET,
} from "../../metadata/marks.ts";
import { childKey } from "../../render/candidates.ts";
import { isOfKind, referencesIn } from "../../render/references.ts";
import type { Child } from "../../render/child.ts";

export const MOUNTABLE = [SECRET, CONFIG_MAP, "/ServiceAccount"];
const STORAGE = [CLAIM, NAMESPACE, "/PersistentVolume", "apiextensions.k8s.io/CustomResourceDefinition"];
const WORKLOADS = ["apps/Deployment", STATEFUL_SET, "apps/DaemonSet", "apps/ReplicaSet", "/Pod"];

interface Existing {
  readonly key: string;
  readonly groupKind: string;
  readonly words: string;
  readonly live: KubeObject;
}

/** Why an object that a CR owns isn't among its children. */
export type Cause =
  /** Something is missing, wasn't returned or couldn't be written, so it may be wanted after all. */
  | "unknown"
  /** It is declared, and its condition is false. */
  | "switched off"
  /** Nothing declares it, or its CR has gone without being cleaned up after. It may have been renamed. */
  | "undeclared"
  | "owner deleted";

export interface Unwanted extends Existing {
  readonly cause: Cause;
  /** Retained, adopted, orphaned, or the CR itself. */
  readonly outlivesOwner: boolean;
  readonly wasMadeOnce?: boolean;
  /** The CR switched it off or dropped its element, while the Katalog stayed the same. */
  readonly isAskedFor?: boolean;
}

/** A declared child, as far as it may take the place of another. */
export interface Wanted {
  readonly key: string;
  readonly groupKind: string;
  readonly words: string;
  readonly exists: boolean;
  readonly isReady: boolean;
  /** It was first wanted while something that it could replace was no longer. */
  readonly isSuccessor: boolean;
  readonly mounts: ReadonlySet<string>;
}

export type Fate =
  | { readonly is: "keep" | "let go" | "left over" | "delete" }
  | { readonly is: "wait"; readonly until: string };

export function fateOf(child: Unwanted, wanted: readonly Wanted[] = []): Fate {
  const { cause, live } = child;
  if (cause === "unknown") return { is: "keep" };
  if (child.outlivesOwner) return { is: "let go" };
  if (cause === "owner deleted" || live.metadata.deletionTimestamp) return { is: "delete" };
  if (child.wasMadeOnce || STORAGE.includes(child.groupKind) || isLeftOver(live)) return { is: "left over" };
  if (mayHoldData(child) && !child.isAskedFor) return { is: "left over" };
  const until = isRunning(child) ? "it has ended" : awaitedSuccessor(child, wanted);
  return until ? { is: "wait", until } : { is: "delete" };
}

export function isLeftOver(live: KubeObject): boolean {
  return !!live.metadata.labels?.[LEFT_OVER_LABEL];
}

export function isIrreplaceable(child: Pick<Existing, "groupKind" | "live">): boolean {
  return !!child.live.metadata.labels?.[ONCE_LABEL] || STORAGE.includes(child.groupKind) || mayHoldData(child);
}

/** A custom resource may be a database, and a StatefulSet may take its claims along. */
export function mayHoldData({ groupKind, live }: { groupKind: string; live?: KubeObject }): boolean {
  return isCustom(groupKind) || getPath(live, CLAIM_POLICY) === "Delete";
}

function isCustom(groupKind: string): boolean {
  return !isBuiltinGroup(groupKind.split("/")[0]!);
}

export function isRunning({ groupKind, live }: Pick<Existing, "groupKind" | "live">): boolean {
  if (groupKind === CRON_JOB) return asList(getKey(live.status, "active")).length > 0;
  return groupKind === JOB && !["Complete", "Failed", "Suspended"].some((type) => hasCondition(live, type));
}

export function mayReplace(next: { groupKind: string }, { groupKind }: { groupKind: string }): boolean {
  return WORKLOADS.includes(groupKind)
    ? WORKLOADS.includes(next.groupKind)
    : MOUNTABLE.includes(groupKind) && next.groupKind === groupKind;
}

function awaitedSuccessor(child: Unwanted, wanted: readonly Wanted[]): string | undefined {
  const unmade = wanted.find(({ groupKind, exists }) => groupKind === child.groupKind && !exists);
  if (unmade && child.cause === "undeclared") return `${unmade.words} exists`;
  const isWorkload = WORKLOADS.includes(child.groupKind);
  if (!isWorkload && child.cause !== "undeclared") return undefined;
  const successors = new Set(
    wanted.filter((next) => next.isSuccessor && mayReplace(next, child)).map(({ key }) => key),
  );
  // Until a workload has rolled out, its old pods mount what was renamed.
  const unready = wanted.find(({ key, groupKind, isReady, mounts }) =>
    !isReady && WORKLOADS.includes(groupKind) && (successors.has(key) || !mounts.isDisjointFrom(successors))
  );
  return unready && `${unready.words} is ready`;
}

/** Whether what a child mounts must stay. `fate` is undefined for a declared child, whose mounts the Katalog decides. */
export function keepsItsMounts(child: Existing, fate: Fate | undefined): boolean {
  return isRunning(child) || (WORKLOADS.includes(child.groupKind) && (fate?.is === "wait" || fate?.is === "left over"));
}

/** Whether a restored CR waits for the child, since one that it made anew would keep the backup's from being restored. */
export function mustBeRestored({ groupKind, options, fixesClaims }: Child): boolean {
  return (options.once && groupKind !== JOB) || groupKind === CLAIM || isCustom(groupKind) || fixesClaims;
}

/** Whether making the child again would give another value. What a hook would give can't be known. */
export function isGenerated({ groupKind, options, candidates }: Child): boolean {
  return options.once && groupKind !== JOB &&
    candidates.some(({ declaration }) =>
      declaration.block === "hook" || declaration.isAuthority || callsRandom(declaration.body) ||
      callsRandom(declaration.patch)
    );
}

/** Whether an object may keep a value that it was once given, whatever it is given now. */
export function mayBeSetUp({ groupKind, live }: { groupKind: string; live?: KubeObject }): boolean {
  return !!live && !live.metadata.deletionTimestamp &&
    (groupKind === CLAIM || groupKind === STATEFUL_SET || isCustom(groupKind));
}

/** Whether `other` exists, and may have been set up with a generated child's value. */
export function mayHaveValueOf(generated: Child, other: Child): boolean {
  const { groupKind, live, desired, after, inputs } = other;
  if (!live || live.metadata.deletionTimestamp) return false;
  if (mayBeSetUp(other) || after.includes(generated.key) || inputs.includes(generated.key)) return true;
  return desired ? mountsOf(desired.manifest).has(generated.key) : groupKind === JOB || WORKLOADS.includes(groupKind);
}

/** The Secrets, ConfigMaps and accounts that an object's pods can't start without, as keys of children. */
export function mountsOf({ apiVersion, kind, metadata, spec }: KubeObject): Set<string> {
  return new Set(
    referencesIn({ apiVersion, kind, metadata, spec }).flatMap((reference) =>
      MOUNTABLE.filter((groupKind) => isOfKind(reference, { kind: groupKind.slice(1), plural: "" }))
        .map((groupKind) => childKey(groupKind, reference))
    ),
  );
}
