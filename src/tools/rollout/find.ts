// Finds the ControllerRevisions in which runtimes keep their rollouts. Their names are opaque, so labels lead to them.
import { UserError } from "../../common/errors.ts";
import { shortHash } from "../../common/hash.ts";
import { shellWord } from "../../common/shell.ts";
import { type Client, listObjects } from "../../kube/client.ts";
import { ApiError, hasCode } from "../../kube/errors.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { RECORDS } from "../../metadata/record.ts";
import { ROLLOUT_KEY, ROLLOUT_KIND_LABEL, rolloutIn, type RolloutState, runtimeLabel } from "../../metadata/rollout.ts";

export interface StoredRollout {
  readonly object: KubeObject;
  readonly state: RolloutState;
}

/** Which runtime is meant. What is left out may be anything. */
export interface Runtime {
  readonly instance: string;
  readonly katalog?: string;
  /** Its `--namespace`. */
  readonly namespaces?: readonly string[];
  /** The namespace that it runs in. */
  readonly runtimeNamespace?: string;
}

/** Those of every kind and runtime. */
export async function listRollouts(client: Client, runtimeNamespace: string | undefined): Promise<KubeObject[]> {
  const namespaces = runtimeNamespace ? [runtimeNamespace] : undefined;
  try {
    const labelSelector = `${ROLLOUT_KEY},${ROLLOUT_KIND_LABEL}`;
    return await Array.fromAsync(listObjects(client, RECORDS, { labelSelector, namespaces }));
  } catch (error) {
    if (!hasCode(error, 403)) throw error;
    throw new ApiError(
      403,
      runtimeNamespace
        ? `You may not list controllerrevisions.apps in the namespace "${runtimeNamespace}", where the rollout is kept`
        : "You may not list controllerrevisions.apps across the cluster, which is how the rollout is found. " +
          "Name the namespace that the runtime runs in with --runtime-namespace",
    );
  }
}

/** Undefined for one that is damaged. */
export function stateIn(object: KubeObject): RolloutState | undefined {
  try {
    return rolloutIn(object);
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
  }
}

export function isOfKind({ metadata }: KubeObject, resource: string): boolean {
  return metadata.labels?.[ROLLOUT_KIND_LABEL] === shortHash(resource);
}

export function readable(objects: Iterable<KubeObject>, resource: string): StoredRollout[] {
  return [...objects].filter((object) => isOfKind(object, resource)).flatMap((object) => {
    const state = stateIn(object);
    return state?.resource === resource ? [{ object, state }] : [];
  });
}

/** Whether two values of `--namespace` share a namespace. */
export function overlap(some: readonly string[] | undefined, others: readonly string[] | undefined): boolean {
  return !some || !others || some.some((namespace) => others.includes(namespace));
}

/** The one rollout of a kind that belongs to this runtime, if there is one. `resource` is `plural.group`. */
export function chooseRollout(
  objects: readonly KubeObject[],
  resource: string,
  runtime: Runtime,
): StoredRollout | undefined {
  const { instance, katalog, namespaces } = runtime;
  const matching = readable(objects, resource).filter(({ state }) =>
    state.instance === instance && state.katalog === (katalog ?? state.katalog) &&
    (!namespaces || new Set(namespaces).symmetricDifference(new Set(state.namespaces)).size === 0)
  );
  if (matching.length > 1) {
    throw new UserError(`Several runtimes have a rollout of ${resource}. Choose one with:${choicesOf(matching)}`);
  }
  if (matching[0]) return matching[0];
  // A damaged state doesn't say whose it is, so it is blamed only if no other fits.
  for (const object of objects.filter((object) => isOfKind(object, resource))) {
    if (!katalog || object.metadata.labels?.[ROLLOUT_KEY] === runtimeLabel({ instance, katalog })) rolloutIn(object);
  }
  return undefined;
}

export function explainAbsence(objects: readonly KubeObject[], resource: string, runtime: Runtime): string {
  const others = readable(objects, resource);
  if (others.length > 0) {
    return `No rollout of ${resource} matches the flags. Those that are stored take:${choicesOf(others)}`;
  }
  const where = runtime.runtimeNamespace ? ` in the namespace "${runtime.runtimeNamespace}"` : "";
  return [
    `No rollout of ${resource} is stored${where}. The likely causes:`,
    "No runtime has run an entry for the kind, or only an earlier release has",
    "The entry only observes: it has no children, status or hooks",
    'The runtime may not store revisions. Its log names what it lacks, and "ork generate rbac" prints the rules',
    ...where ? ["The runtime runs in another namespace"] : [],
  ].join("\n  - ");
}

function choicesOf(rollouts: readonly StoredRollout[]): string {
  return rollouts.map(({ object, state: { instance, katalog, namespaces } }) => {
    const flags = { instance, katalog, "runtime-namespace": object.metadata.namespace, namespace: namespaces?.join() };
    const words = Object.entries(flags).flatMap(([flag, value]) => value ? [`--${flag} ${shellWord(value)}`] : []);
    return `\n  ${words.join(" ")}`;
  }).sort().join("");
}
