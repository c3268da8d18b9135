// Passes a kind's stored rollouts to another Katalog. Without them, its runtime would change every CR at once.
import { UserError } from "../../common/errors.ts";
import { shortHash } from "../../common/hash.ts";
import { listObjects } from "../../kube/client.ts";
import { hasCode } from "../../kube/errors.ts";
import { type ApiResource, keyOf, resourceName } from "../../kube/objects.ts";
import { retryOnConflict } from "../../kube/retry.ts";
import { marksOf } from "../../metadata/marks.ts";
import { RECORDS } from "../../metadata/record.ts";
import { formatRollout, revisionIn, ROLLOUT_KEY, type RolloutState, runtimeLabel } from "../../metadata/rollout.ts";
import { readState } from "../../metadata/state.ts";
import { pause, resume } from "../../rollout/commands.ts";
import { withNewest } from "../../rollout/history.ts";
import { RevisionSecrets } from "../../rollout/revision-secrets.ts";
import { editRollout } from "../rollout/edit.ts";
import { listRollouts, overlap, readable, type StoredRollout } from "../rollout/find.ts";
import { RELEASE_MANAGER } from "./admission.ts";
import { isCovered, isReached, type ReleaseOptions, remove, type RolloutChanges, secretsOf } from "./rollouts.ts";

export interface PassOptions extends ReleaseOptions {
  /** The namespace in which the other Katalog's runtime will look for this rollout. */
  destinationOf(source: { katalog: string; namespace: string }): string;
}

/** `handOver` runs once the rollouts have passed. They are paused meanwhile, so no wave is chosen from a part of the CRs. */
export async function withRolloutsPassed<T>(
  kind: ApiResource,
  to: string,
  options: PassOptions,
  handOver: () => Promise<T>,
): Promise<T & RolloutChanges> {
  const changes: RolloutChanges = { rollouts: [], rolloutsLeft: [] };
  const toResume: StoredRollout[] = [];
  try {
    const claims = await claimsOn(kind, options.namespaces, options);
    const sources = (await rolloutsOf(kind, options)).filter(({ state }) =>
      state.katalog !== to && isReached(state, options) && (claims.size === 0 || claims.has(state.katalog))
    );
    for (const [at, source] of sources.entries()) {
      const object = keyOf(source.object.metadata);
      const isWhole = isCovered(source.state, options);
      const namespaces = isWhole ? source.state.namespaces : options.namespaces!.toSorted();
      const isFirst = !sources.slice(0, at).some(({ state }) => overlap(state.namespaces, namespaces));
      const state = { ...pause(source.state), katalog: to, namespaces };
      const home = options.destinationOf({ ...source.state, namespace: source.object.metadata.namespace! });
      const passed = isFirst && await retryOnConflict(() => pass(kind, { ...source, state }, home, options));
      if (passed) changes.rollouts.push(object);
      if (passed && !source.state.paused && !options.dryRun) toResume.push(passed);
      const reason = passed
        ? isWhole && await remove(source, options)
        : `The Katalog "${to}" has CRs and a rollout of its own, so these CRs take its revision at once`;
      if (reason) changes.rolloutsLeft.push({ object, reason });
    }
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    throw new UserError(`Cannot pass the rollout on, so no object was handed over: ${error.message}`);
  }
  try {
    return { ...await handOver(), ...changes };
  } finally {
    for (const one of toResume) await editRollout(options.client, one, (state) => state.paused ? resume(state) : state);
  }
}

/** Gives the copy. If the other Katalog has a state already, that is replaced only if it serves no CR. */
async function pass(
  kind: ApiResource,
  source: StoredRollout,
  home: string,
  options: ReleaseOptions,
): Promise<StoredRollout | undefined> {
  const { katalog, namespaces } = source.state;
  const heir = (await rolloutsOf(kind, { ...options, runtimeNamespace: options.runtimeNamespace && home }))
    .find(({ state }) => state.katalog === katalog && overlap(state.namespaces, namespaces));
  if (heir && (await claimsOn(kind, heir.state.namespaces, options)).has(katalog)) return undefined;
  if (options.dryRun) return source;
  return await copy(source, heir, home, options).catch((error) => {
    if (!hasCode(error, 404)) throw error;
    throw new UserError(
      `The namespace "${home}" doesn't exist. Install the other runtime first, or name its namespace with --to-namespace`,
    );
  });
}

/** The Secrets' names begin with their state's, so they are copied too. */
async function copy(
  source: StoredRollout,
  heir: StoredRollout | undefined,
  home: string,
  { client, signal }: ReleaseOptions,
): Promise<StoredRollout> {
  const { metadata } = source.object;
  const suffix = shortHash(`${metadata.uid} ${source.state.katalog} ${source.state.namespaces}`).slice(0, 10);
  const { name, namespace } = heir?.object.metadata ??
    { name: metadata.name.replace(/[^-]*$/, suffix), namespace: home };
  const labels = { ...metadata.labels, [ROLLOUT_KEY]: runtimeLabel(source.state) };
  const writing = { fieldManager: RELEASE_MANAGER, signal };
  // A runtime whose revision stopped being the newest would take itself for an outdated replica.
  const own = heir && { ...revisionIn(heir.state, heir.state.newest), outcome: undefined };
  const state: RolloutState = {
    ...own ? withNewest(source.state, own) : source.state,
    garbage: undefined,
  };

  const secrets = new RevisionSecrets();
  const lacking = state.revisions.filter(({ id }) => id !== own?.id);
  for (const { contents } of lacking) if (contents) await secrets.read(client, metadata, contents, signal);
  secrets.doubt();
  await secrets.write(client, { name, namespace, labels }, lacking, writing);

  if (heir) state.garbage = secretsOf(name, heir.state).filter((secret) => !secretsOf(name, state).includes(secret));
  const annotations = { [ROLLOUT_KEY]: formatRollout(state) };
  const patch = { metadata: { resourceVersion: heir?.object.metadata.resourceVersion, annotations } };
  const object = heir
    ? await client.patch(RECORDS, { name, namespace }, patch, writing)
    : await client.create(RECORDS, { ...source.object, metadata: { name, namespace, labels, annotations } }, writing);
  return { object, state };
}

async function rolloutsOf(kind: ApiResource, options: ReleaseOptions): Promise<StoredRollout[]> {
  const objects = await listRollouts(options.client, options.runtimeNamespace);
  return readable(objects, resourceName(kind)).filter(({ state }) => state.instance === options.instance);
}

/** The Katalogs that have claimed an object. */
async function claimsOn(
  kind: ApiResource,
  namespaces: readonly string[] | undefined,
  { client, instance }: ReleaseOptions,
): Promise<Set<string>> {
  const claims = new Set<string>();
  for await (const cr of listObjects(client, kind, { namespaces: kind.namespaced ? namespaces : undefined })) {
    const { uid, katalog } = readState(cr, marksOf(instance));
    if (katalog !== undefined && uid === cr.metadata.uid) claims.add(katalog);
  }
  return claims;
}
