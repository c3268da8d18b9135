import { backoffMs } from "../../common/backoff.ts";
import { sleep } from "../../common/clock.ts";
import { messageOf, UserError } from "../../common/errors.ts";
import type { JsonObject } from "../../common/json.ts";
import { Semaphore } from "../../common/semaphore.ts";
import { ControlLoop } from "../../engine/control-loop.ts";
import { Informer } from "../../engine/informer.ts";
import { isBuiltinGroup } from "../../kube/builtin-kinds.ts";
import { CRDS } from "../../kube/discovery.ts";
import { type ApiResource, resourceName } from "../../kube/objects.ts";
import { selectorOfName } from "../../kube/paths.ts";
import { type AdmissionPath, configurationName, CONFIGURATIONS } from "../../metadata/webhook-names.ts";
import type { Catalog } from "./catalog.ts";
import { ensureConfiguration } from "./configuration.ts";
import { entriesAt, type GuardedKinds } from "./guarded-kinds.ts";
import type { AdmissionOptions } from "./options.ts";
import { ownerFinder } from "./owner.ts";
import { webhooksAt } from "./webhooks.ts";

/** Validation is registered first, so that no object is mutated and then stored without validation. */
const PATHS: readonly AdmissionPath[] = ["/validate", "/mutate"];
const POLL = { initialMs: 500, maxMs: 5000, factor: 1.2 };
/** How often to reread what is not watched: children's schemas, and CRDs that RBAC doesn't let us watch. */
const REFRESH_MS = 60_000;
/** Replicas with different Katalogs undo each other's writes during a rollout, so repeated repairs slow down. */
const REPAIR_PAUSE = { initialMs: 50, maxMs: 30_000 };

export type ClientConfig = (path: string) => JsonObject;

/** Keeps the two webhook configurations in step with the Katalog and the cluster's kinds. */
export class Registrar {
  readonly #options: AdmissionOptions;
  readonly #catalog: Catalog;
  readonly #name: string;
  readonly #findOwner: ReturnType<typeof ownerFinder>;
  readonly #watches = new Map<string, { stop: AbortController; done: Promise<void> }>();
  readonly #oneAtATime = new Semaphore(1);
  readonly #loop: ControlLoop;
  #clientConfig: ClientConfig | undefined;
  #polls = 0;
  /** How many writes in a row have come soon after the one before. */
  #repeats = 0;
  #wroteAt = -Infinity;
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
    const failure = "Cannot keep the admission webhooks registered";
    this.#loop = new ControlLoop({ ...options, failure, pass: (signal) => this.#pass(signal) });
  }

  /** Creates or corrects the configurations. Where `clientConfig` gives no `caBundle`, the stored one stays. */
  async register(clientConfig: ClientConfig): Promise<void> {
    this.#clientConfig = clientConfig;
    try {
      await this.#oneAtATime.run(async () => this.#write(await this.#catalog.refresh()));
    } finally {
      this.#markDirty();
    }
  }

  /** Keeps the registration right until `signal` aborts, and then leaves it in place. */
  async run(signal: AbortSignal): Promise<void> {
    await this.#loop.run(signal);
    await this.#watchOnly([]);
  }

  async #pass(signal: AbortSignal): Promise<number> {
    const { clock } = this.#options;
    const { hasWritten, isSettled } = await this.#oneAtATime.run(() => this.#check());
    if (hasWritten) {
      const isRepeat = clock.now() - this.#wroteAt < backoffMs(REPAIR_PAUSE, this.#repeats) + POLL.maxMs;
      this.#repeats = isRepeat ? this.#repeats + 1 : 0;
      this.#wroteAt = clock.now();
      await sleep(clock, backoffMs(REPAIR_PAUSE, this.#repeats), signal);
    }
    this.#polls = isSettled ? 0 : this.#polls + 1;
    return isSettled ? REFRESH_MS : backoffMs(POLL, this.#polls);
  }

  #markDirty(): void {
    this.#isDirty = true;
    this.#loop.wake();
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
      const { failure } = kinds;
      this.#report(failure === undefined ? undefined : `Cannot look up a kind for admission: ${messageOf(failure)}`);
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
      ...custom.map(({ resource }): [ApiResource, string] => [CRDS, resourceName(resource)]),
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
