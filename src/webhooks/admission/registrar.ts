import { sleep } from "../../common/clock.ts";
import { messageOf, UserError } from "../../common/errors.ts";
import type { JsonObject } from "../../common/json.ts";
import { Informer } from "../../engine/informer.ts";
import { isBuiltinGroup } from "../../kube/builtin-kinds.ts";
import type { ApiResource } from "../../kube/objects.ts";
import { selectorOfName } from "../../kube/paths.ts";
import type { Catalog } from "./catalog.ts";
import { ensureConfiguration } from "./configuration.ts";
import { crdNameOf, CRDS, entriesAt, type GuardedKinds } from "./guarded-kinds.ts";
import { type AdmissionPath, configurationName, CONFIGURATIONS } from "../../metadata/webhook-names.ts";
import type { AdmissionOptions } from "./options.ts";
import { ownerFinder } from "./owner.ts";
import { webhooksAt } from "./webhooks.ts";

/** Validation first, so that nothing is mutated and then stored unjudged. */
const PATHS: readonly AdmissionPath[] = ["/validate", "/mutate"];
const FIRST_POLL_MS = 500;
const SLOWEST_POLL_MS = 5000;
/** For what no watch shows: the schemas of children, and CRDs that we may not watch. */
const REFRESH_MS = 60_000;
/** Replicas with different Katalogs undo each other's writes during a rollout, so repeated repairs slow down. */
const REPAIR_PAUSE_MS = { first: 50, longest: 30_000 };

export type ClientConfig = (path: string) => JsonObject;

/** Keeps the two webhook configurations in step with the Katalog and the cluster's kinds. */
export class Registrar {
  readonly #options: AdmissionOptions;
  readonly #catalog: Catalog;
  readonly #name: string;
  readonly #findOwner: ReturnType<typeof ownerFinder>;
  readonly #watches = new Map<string, { stop: AbortController; done: Promise<void> }>();
  #clientConfig: ClientConfig | undefined;
  #turn: Promise<unknown> = Promise.resolve();
  #wake = new AbortController();
  #refreshAt = 0;
  #isDirty = true;
  /** The entries whose kinds were there at the last check. */
  #found = "";
  #lastProblem: string | undefined;

  constructor(options: AdmissionOptions, catalog: Catalog) {
    this.#options = options;
    this.#catalog = catalog;
    this.#findOwner = ownerFinder(options.client);
    this.#name = configurationName(options.marks.instance, options.katalogName);
  }

  async register(clientConfig: ClientConfig): Promise<void> {
    this.#clientConfig = clientConfig;
    try {
      await this.#inTurn(async () => this.#write(await this.#catalog.refresh()));
    } finally {
      this.#markDirty();
    }
  }

  async run(signal: AbortSignal): Promise<void> {
    const { clock } = this.#options;
    signal.addEventListener("abort", () => this.#wake.abort(), { once: true });
    let [pollMs, pauseMs, wroteAt] = [FIRST_POLL_MS, 0, -Infinity];
    while (!signal.aborted) {
      const wake = this.#wake = new AbortController();
      const { hasWritten, isSettled } = await this.#inTurn(() => this.#check());
      if (hasWritten) {
        const isRepeat = clock.now() - wroteAt < pauseMs + SLOWEST_POLL_MS;
        pauseMs = isRepeat ? Math.min(pauseMs * 2, REPAIR_PAUSE_MS.longest) : REPAIR_PAUSE_MS.first;
        wroteAt = clock.now();
        await sleep(clock, pauseMs, signal);
      }
      pollMs = isSettled ? FIRST_POLL_MS : Math.min(pollMs * 1.2, SLOWEST_POLL_MS);
      await sleep(clock, isSettled ? REFRESH_MS : pollMs, wake.signal);
    }
    await this.#watchOnly([]);
  }

  #inTurn<T>(work: () => Promise<T>): Promise<T> {
    const result = this.#turn.then(work);
    this.#turn = result.catch(() => {});
    return result;
  }

  #markDirty(): void {
    this.#isDirty = true;
    this.#wake.abort();
  }

  async #check(): Promise<{ hasWritten: boolean; isSettled: boolean }> {
    const now = this.#options.clock.now();
    const isDue = now >= this.#refreshAt;
    if (isDue) this.#refreshAt = now + REFRESH_MS;
    const wasDirty = this.#isDirty;
    this.#isDirty = false;
    try {
      const kinds = await (isDue ? this.#catalog.refresh() : this.#catalog.load());
      await this.#watchOnly(this.#objectsToWatch(kinds));
      const found = kinds.all.flatMap(({ entries }) => entries.map(({ revision }) => revision.entry.name)).join();
      const hasWritten = (wasDirty || isDue || found !== this.#found) && await this.#write(kinds);
      this.#found = found;
      this.#report(
        kinds.failure === undefined ? undefined : `Cannot look up a kind for admission: ${messageOf(kinds.failure)}`,
      );
      return { hasWritten, isSettled: !kinds.isWaiting };
    } catch (error) {
      this.#isDirty = true;
      this.#report(messageOf(error));
      return { hasWritten: false, isSettled: false };
    }
  }

  #report(problem: string | undefined): void {
    if (problem && problem !== this.#lastProblem) this.#options.log.warn(problem);
    this.#lastProblem = problem;
  }

  async #write({ all, failure }: GuardedKinds): Promise<boolean> {
    const { client, marks, log } = this.#options;
    const name = this.#name;
    let hasWritten = false;
    for (const path of PATHS) {
      if (!this.#clientConfig) break;
      const resource = CONFIGURATIONS[path];
      const webhooks = webhooksAt(path, all, this.#clientConfig(path));
      try {
        const owner = webhooks.length > 0 ? await this.#findOwner() : undefined;
        const wanted = { resource, name, webhooks, keepsOthers: !!failure, owner };
        if (!await ensureConfiguration(client, marks, wanted)) continue;
      } catch (error) {
        throw new UserError(`Cannot register ${resource.kind} "${name}": ${messageOf(error)}`, { cause: error });
      }
      hasWritten = true;
      log.info(`Updated ${resource.kind} "${name}"`, { webhooks: webhooks.length });
    }
    return hasWritten;
  }

  #objectsToWatch({ all }: GuardedKinds): [ApiResource, string][] {
    const custom = all.filter((guarded) =>
      !isBuiltinGroup(guarded.resource.group) && PATHS.some((path) => entriesAt(path, guarded).length > 0)
    );
    return [
      ...PATHS.map((path): [ApiResource, string] => [CONFIGURATIONS[path], this.#name]),
      ...custom.map(({ resource }): [ApiResource, string] => [CRDS, crdNameOf(resource)]),
    ];
  }

  async #watchOnly(objects: readonly [ApiResource, string][]): Promise<void> {
    const { client, clock, log } = this.#options;
    const wanted = new Map(objects.map((object) => [`${object[0].plural}/${object[1]}`, object]));
    for (const [key, [resource, name]] of wanted) {
      if (this.#watches.has(key)) continue;
      const onChange = () => {
        if (resource === CRDS) this.#refreshAt = 0;
        this.#markDirty();
      };
      const informer = new Informer({ client, clock, log, resource, fieldSelector: selectorOfName(name), onChange });
      const stop = new AbortController();
      this.#watches.set(key, { stop, done: informer.run(stop.signal) });
    }
    for (const [key, { stop, done }] of this.#watches) {
      if (wanted.has(key)) continue;
      this.#watches.delete(key);
      stop.abort();
      await done;
    }
  }
}
