// Removes a kind's stored rollouts, with their revisions.
import type { Failure, InstanceEditOptions } from "../../kube/bulk-edit.ts";
import { ApiError } from "../../kube/errors.ts";
import { type ApiResource, keyOf, resourceName } from "../../kube/objects.ts";
import { RECORDS } from "../../metadata/record.ts";
import { type RolloutState, secretNames } from "../../metadata/rollout.ts";
import { SECRETS } from "../../rollout/revision-secrets.ts";
import { isOfKind, listRollouts, overlap, readable, stateIn, type StoredRollout } from "../rollout/find.ts";

const WIDER = "Its runtime watches other namespaces too. A release without --namespace removes it";

export type ReleaseOptions = InstanceEditOptions & { runtimeNamespace?: string };

export type RolloutChanges = {
  /** The ControllerRevisions that were removed or passed on, with their Secrets. */
  rollouts: string[];
  /** Those that were not, and why. */
  rolloutsLeft: Failure[];
};

export async function removeRollouts(kind: ApiResource, options: ReleaseOptions): Promise<RolloutChanges> {
  const changes: RolloutChanges = { rollouts: [], rolloutsLeft: [] };
  const resource = resourceName(kind);
  const objects = await listRollouts(options.client, options.runtimeNamespace).catch((error) => {
    if (!(error instanceof ApiError)) throw error;
    changes.rolloutsLeft.push({ object: resource, reason: error.message });
    return [];
  });
  for (const { metadata } of objects.filter((object) => isOfKind(object, resource) && !stateIn(object))) {
    changes.rolloutsLeft.push({ object: keyOf(metadata), reason: "It is damaged, and may be another instance's" });
  }
  for (const found of readable(objects, resource).filter(({ state }) => isReached(state, options))) {
    const object = keyOf(found.object.metadata);
    const reason = isCovered(found.state, options) ? await remove(found, options) : WIDER;
    if (reason) changes.rolloutsLeft.push({ object, reason });
    else changes.rollouts.push(object);
  }
  return changes;
}

/** Gives the refusal, if there is one. The state goes last, so that running this again finds what is left. */
export async function remove({ object, state }: StoredRollout, options: ReleaseOptions): Promise<string | undefined> {
  const { name, namespace, uid } = object.metadata;
  if (options.dryRun) return undefined;
  try {
    for (const secret of secretsOf(name, state)) await options.client.delete(SECRETS, { name: secret, namespace });
    await options.client.delete(RECORDS, { name, namespace }, { uid });
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    return error.message;
  }
}

/** Whoever wrote a state can't have other Secrets deleted by naming them in it. */
export function secretsOf(object: string, { revisions, garbage = [] }: RolloutState): string[] {
  const current = revisions.flatMap(({ contents }) => contents ? secretNames(object, contents) : []);
  return [...current, ...garbage.filter((name) => name.startsWith(`${object}-`))];
}

export function isReached(state: RolloutState, { instance, namespaces }: ReleaseOptions): boolean {
  return state.instance === instance && overlap(state.namespaces, namespaces);
}

/** Whether the release reaches every CR that the state is about. */
export function isCovered(state: RolloutState, { namespaces }: ReleaseOptions): boolean {
  return !namespaces || !!state.namespaces?.every((namespace) => namespaces.includes(namespace));
}
