// Reads and writes the state of rollouts. Where the cluster won't take it, it is kept in memory.
import type { Buffer } from "node:buffer";
import { isFailing } from "../cache/object-cache.ts";
import type { Subscription, WatchPool } from "../cache/watch-pool.ts";
import type { Clock } from "../common/clock.ts";
import { messageOf, UserError } from "../common/errors.ts";
import { shortHash } from "../common/hash.ts";
import type { ElectionScope } from "../election/lease-marks.ts";
import type { Client } from "../kube/client.ts";
import { hasCode } from "../kube/errors.ts";
import { type ApiResource, type KubeObject, type ObjectName, resourceName } from "../kube/objects.ts";
import { marksOf } from "../metadata/marks.ts";
import { labelOf } from "../metadata/policy-names.ts";
import { RECORDS } from "../metadata/record.ts";
import {
  formatRollout,
  ROLLOUT_KEY,
  ROLLOUT_KIND_LABEL,
  rolloutIn,
  type RolloutState,
  runtimeLabel,
  secretNames,
  type StoredRevision,
} from "../metadata/rollout.ts";
import { RevisionSecrets, SECRETS } from "./revision-secrets.ts";

export const UNSTORED_RETRY_MS = 60_000;
/** An object's annotations may have 256 KiB. */
const LONGEST_STATE = 255 * 1024;

interface StoresOptions {
  client: Client;
  clock: Clock;
  watches: WatchPool;
  scope: ElectionScope;
  /** The runtime's own. */
  namespace: string;
}

/** A manager's stores, which share one watch. Each outlasts the controllers that reloads replace. */
export class RolloutStores {
  readonly #options: StoresOptions;
  readonly #stores = new Map<string, RolloutStore>();
  #watch: Subscription | undefined;

  constructor(options: StoresOptions) {
    this.#options = options;
  }

  of(resource: ApiResource): RolloutStore {
    const { watches, scope, namespace } = this.#options;
    const labelSelector = `${ROLLOUT_KEY}=${runtimeLabel(scope)}`;
    this.#watch ??= watches.subscribe(
      { resource: RECORDS, ofChildren: false, namespaces: [namespace], labelSelector },
      {
        paths: [],
        onChange: (before, after) =>
          this.#stores.get((after ?? before)!.metadata.labels![ROLLOUT_KIND_LABEL]!)?.announce(after),
        onState: () => this.#stores.forEach((store) => store.announce()),
      },
    );
    const label = labelOf(resource);
    if (!this.#stores.has(label)) this.#stores.set(label, new RolloutStore(this.#options, resource, this.#watch));
    return this.#stores.get(label)!;
  }

  close(): void {
    this.#watch?.release();
  }
}

export class RolloutStore {
  readonly secrets = new RevisionSecrets();
  /** The revision that the process started with, as opposed to one that a reload brought. */
  startedWith: object | undefined;
  readonly #options: StoresOptions;
  readonly #resource: ApiResource;
  readonly #watch: Subscription;
  readonly #labels: Record<string, string>;
  readonly #listeners = new Set<(isEcho: boolean) => void>();
  #object: KubeObject | undefined;
  /** The last good one. It stays if its object is deleted, which the next save makes up for. */
  #state: RolloutState | undefined;
  /** The text of the last save. */
  #sent: string | undefined;
  #damage: unknown;
  #unstored: { why: string; at: number } | undefined;

  constructor(options: StoresOptions, resource: ApiResource, watch: Subscription) {
    this.#options = options;
    this.#resource = resource;
    this.#watch = watch;
    this.#labels = { [ROLLOUT_KEY]: runtimeLabel(options.scope), [ROLLOUT_KIND_LABEL]: labelOf(resource) };
    this.announce();
  }

  get state(): RolloutState | undefined {
    return this.#state;
  }

  /** Whether the watch has answered, if only with an error. */
  get isRead(): boolean {
    return this.#watch.usable || isFailing(this.#watch);
  }

  /** What holds the state. */
  get object(): KubeObject | undefined {
    return this.#object;
  }

  /** Whose the state is. */
  get identity(): Pick<RolloutState, "katalog" | "instance" | "resource" | "namespaces"> {
    const { katalog, instance, namespaces } = this.#options.scope;
    return { katalog, instance, resource: resourceName(this.#resource), namespaces: namespaces?.toSorted() };
  }

  /** Why the state is only in memory. */
  get whyUnstored(): string | undefined {
    return this.#object ? undefined : this.#unstored?.why;
  }

  /** Whether `refresh` has to come before the next save. */
  get isInDoubt(): boolean {
    const { clock } = this.#options;
    return !!this.#damage || (!!this.whyUnstored && clock.now() >= this.#unstored!.at + UNSTORED_RETRY_MS);
  }

  /** `isEcho` says that the news is only this replica's own save. */
  listen(listener: (isEcho: boolean) => void, signal: AbortSignal): void {
    this.#listeners.add(listener);
    signal.addEventListener("abort", () => this.#listeners.delete(listener));
  }

  /** For when the watch has news. */
  announce(changed?: KubeObject): void {
    this.#readCache();
    const isEcho = !!this.#sent && changed?.metadata.annotations?.[ROLLOUT_KEY] === this.#sent;
    this.#sent = isEcho ? this.#sent : undefined;
    for (const listener of this.#listeners) listener(isEcho);
  }

  /** Asks the server, since a replica that begins to lead must not act on a state that the last leader has left behind. */
  async refresh(signal: AbortSignal): Promise<void> {
    const { client, namespace } = this.#options;
    const { store } = this.#watch.informer;
    const labelSelector = Object.entries(this.#labels).map((label) => label.join("=")).join();
    const cached = this.#candidates();
    try {
      const { items } = await client.list(RECORDS, { namespace, labelSelector, signal });
      for (const object of cached) {
        if (!items.some(({ metadata }) => metadata.uid === object.metadata.uid)) store.forget(object);
      }
      for (const object of items) store.remember(object);
      this.#unstored = undefined;
    } catch (error) {
      // An API server that is starting refuses everyone for a moment, so the watch must never have worked either.
      const { synced, state } = this.#watch.informer;
      if (!hasCode(error, 403) || this.#object || synced || state.phase !== "broken" || !hasCode(state.error, 403)) {
        throw error;
      }
      this.#noteUnstored(error);
    }
    this.secrets.doubt();
    this.#readCache();
    if (this.#damage) throw this.#damage;
  }

  read({ contents }: StoredRevision, signal: AbortSignal): Promise<Buffer> {
    return contents
      ? this.secrets.read(this.#options.client, this.#name, contents, signal)
      : Promise.reject(new UserError("It has been cleaned up"));
  }

  /** Writes what differs. `state` must come from the present one, with no wait in between. */
  async save(state: RolloutState, client: Client, signal: AbortSignal): Promise<void> {
    const object = this.#object;
    try {
      if (!this.whyUnstored) await this.#write({ ...state, ...this.identity }, client, signal);
    } catch (error) {
      if (object || signal.aborted || hasCode(error, 409)) throw error;
      this.#noteUnstored(error);
    }
    if (!this.#object) this.#state = state;
    this.secrets.keepOnly(this.#state!.revisions);
  }

  /** The one write that needs no Lease. It changes nothing else, and fails if the state has moved on. */
  async answerRollCall(signal: AbortSignal): Promise<void> {
    const { client, scope } = this.#options;
    if (!this.#object || this.#damage) return;
    const annotations = { [ROLLOUT_KEY]: formatRollout({ ...this.#state!, rollCall: undefined }) };
    const metadata = { annotations, resourceVersion: this.#object.metadata.resourceVersion };
    const options = { fieldManager: marksOf(scope.instance).manager, signal };
    this.#watch.informer.store.remember(await client.patch(RECORDS, this.#name, { metadata }, options));
    this.#readCache();
  }

  /** A Secret exists before the state names it, and is named as garbage until it has gone. */
  async #write(state: RolloutState, client: Client, signal: AbortSignal): Promise<void> {
    const { scope, namespace } = this.#options;
    const options = { fieldManager: marksOf(scope.instance).manager, signal };
    const name = this.#name;
    let object = this.#object;
    const secretsOf = ({ revisions = [] }: Partial<RolloutState> = {}) =>
      new Set(revisions.flatMap(({ contents }) => contents ? secretNames(name.name, contents) : []));
    const garbage = [...secretsOf(this.#state).union(new Set(state.garbage)).difference(secretsOf(state))];
    const put = async (garbage: string[] | undefined) => {
      const text = formatRollout({ ...state, garbage });
      if (text === object?.metadata.annotations?.[ROLLOUT_KEY]) return;
      if (text.length > LONGEST_STATE) {
        throw new UserError(
          'There are too many CRs to keep track of. Divide them by --instance, or set "rollout: false"',
        );
      }
      this.#sent = text;
      const metadata = { annotations: { [ROLLOUT_KEY]: text }, resourceVersion: object?.metadata.resourceVersion };
      const fresh = { apiVersion: "apps/v1", kind: RECORDS.kind, data: {}, revision: 0 };
      object =
        await (object
          ? client.patch(RECORDS, name, { metadata }, options)
          : client.create(RECORDS, { ...fresh, metadata: { ...name, ...metadata, labels: this.#labels } }, options));
      this.#watch.informer.store.remember(object);
      this.#readCache();
    };

    await this.secrets.write(client, { ...name, labels: this.#labels }, state.revisions, options);
    await put(garbage.length > 0 ? garbage : undefined);
    for (const name of garbage) await client.delete(SECRETS, { name, namespace }, options);
    await put(undefined);
  }

  #noteUnstored(error: unknown): void {
    const { clock, namespace } = this.#options;
    const needs = hasCode(error, 403) && / cannot \w+ resource /.test(error.message)
      ? `it needs list, watch, create and patch on ${resourceName(RECORDS)}, and get, create and delete on secrets, ` +
        `in the namespace "${namespace}", which "ork generate rbac" grants`
      : messageOf(error);
    const why = `Revisions are kept only in memory, so a restart gives the Katalog to every CR at once: ${needs}`;
    this.#unstored = { why, at: clock.now() };
  }

  #candidates(): KubeObject[] {
    return [...this.#watch.informer.store.values()]
      .filter(({ metadata }) => metadata.labels?.[ROLLOUT_KIND_LABEL] === this.#labels[ROLLOUT_KIND_LABEL])
      .sort((a, b) => a.metadata.name < b.metadata.name ? -1 : 1);
  }

  /** Runtimes that share no namespace have a state each. One whose `--namespace` has changed takes over its old one. */
  #readCache(): void {
    const candidates = this.#candidates();
    if (this.#object && candidates.includes(this.#object)) return;
    const ours = this.identity.namespaces;
    const found = candidates.map((object): { object: KubeObject; state?: RolloutState; error?: unknown } => {
      try {
        return { object, state: rolloutIn(object) };
      } catch (error) {
        return { object, error };
      }
    });
    const match = found.find(({ state }) => state && String(state.namespaces) === String(ours)) ??
      found.find(({ state }) => !ours || (state?.namespaces?.some((one) => ours.includes(one)) ?? true));
    if (this.#object && !match) this.secrets.doubt();
    this.#object = match?.object;
    this.#damage = match?.error;
    this.#state = match?.state ?? this.#state;
  }

  get #name(): ObjectName {
    const { namespace } = this.#options;
    if (this.#object) return { name: this.#object.metadata.name, namespace };
    const taken = this.#candidates().map(({ metadata }) => metadata.name);
    for (let attempt = 0;; attempt++) {
      const hash = shortHash(JSON.stringify([this.identity, attempt])).slice(0, 10);
      const name = `orkestra-rollout-${this.#resource.plural}-${hash}`;
      if (!taken.includes(name)) return { name, namespace };
    }
  }
}
