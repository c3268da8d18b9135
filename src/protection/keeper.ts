import { messageOf } from "../common/errors.ts";
import { ControlLoop, RepairBackoff } from "../engine/control-loop.ts";
import { Informer } from "../engine/informer.ts";
import type { Entry } from "../katalog/katalog.ts";
import type { ClusterServices } from "../kube/client.ts";
import { hasCode } from "../kube/errors.ts";
import { BINDINGS, POLICIES } from "../metadata/policy-names.ts";
import { comparePolicies, type PolicyChange, policySelector } from "./changes.ts";
import type { Scope } from "./policies.ts";

/** How long `update` waits for the policies. Slower writes continue in the background. */
const LONGEST_WAIT_MS = 5000;
const MISSING_KIND_POLL_MS = 2000;
/** How often to reread each kind's versions, which are not watched. */
const REFRESH_MS = 60_000;

interface KeeperOptions extends ClusterServices {
  scope: Scope;
  fieldManager: string;
}

/** Keeps the admission policies in step with the Katalog, and leaves them in place when it stops. */
export class PolicyKeeper {
  readonly #options: KeeperOptions;
  readonly #loop: ControlLoop;
  readonly #stopping = new AbortController();
  #running: Promise<unknown> | undefined;
  #watching: Promise<unknown> | undefined;
  #entries: readonly Entry[] = [];
  /** The entries whose policies were last known to be correct. Another write for them is a repair. */
  #settled: readonly Entry[] | undefined;
  #repairs: RepairBackoff;
  /** By entry name. */
  #problems = new Map<string, string>();

  constructor(options: KeeperOptions) {
    this.#options = options;
    this.#repairs = new RepairBackoff(options.clock);
    const failure = "Cannot bring the admission policies in step with the Katalog";
    this.#loop = new ControlLoop({ ...options, failure, pass: (signal) => this.#pass(this.#entries, signal) });
  }

  /** Waits a little for the policies to be written. It never rejects: a failure is logged and retried. */
  async update(entries: readonly Entry[], signal: AbortSignal): Promise<void> {
    const { clock, log } = this.#options;
    const wantsProtection = [...this.#entries, ...entries].some(({ protection }) => protection);
    for (const { name, protection } of this.#entries) {
      if (!protection || entries.some((entry) => entry.name === name)) continue;
      log.warn('A kind that no entry names stays protected until "ork release"', { crd: name });
    }
    this.#entries = entries;
    this.#repairs = new RepairBackoff(clock);
    const passed = wantsProtection ? this.#loop.wakeAndWait(LONGEST_WAIT_MS, signal) : this.#loop.wake();
    this.#running ??= this.#loop.run(this.#stopping.signal);
    await passed;
  }

  /** Why an entry's protection is not in force, if it isn't. */
  problemOf(entryName: string): string | undefined {
    const problem = this.#problems.get(entryName);
    return problem && `Its protection is not as the Katalog says: ${problem}`;
  }

  async close(): Promise<void> {
    this.#stopping.abort();
    await this.#running;
    await this.#watching;
  }

  async #pass(entries: readonly Entry[], signal: AbortSignal): Promise<number | undefined> {
    const { client, scope } = this.#options;
    const { changes, isInUse, isWaiting } = await comparePolicies(entries, scope, client, signal).catch((error) => {
      this.#problems = new Map(entries.flatMap(({ name, protection }) => protection ? [[name, messageOf(error)]] : []));
      throw error;
    });
    if (isInUse) this.#watching ??= this.#watch();
    const isRepair = changes.length > 0 && this.#settled === entries;
    const { waitMs } = this.#repairs;
    if (isRepair && waitMs > 0) {
      const problem = "something else keeps changing its admission policy";
      this.#problems = new Map(changes.flatMap(({ entries }) => entries.map((name) => [name, problem])));
      return waitMs;
    }
    this.#settled = undefined;
    await this.#writeAll(changes, signal);
    if (isRepair) this.#repairs.countRepair();
    if (!isWaiting) this.#settled = entries;
    return isWaiting ? MISSING_KIND_POLL_MS : isInUse ? REFRESH_MS : undefined;
  }

  /** One kind's failure doesn't leave the others unprotected. */
  async #writeAll(changes: readonly PolicyChange[], signal: AbortSignal): Promise<void> {
    const problems = new Map<string, string>();
    let failure: unknown;
    for (const change of changes) {
      if (change.entries.some((name) => problems.has(name))) continue;
      await this.#write(change, signal).catch((error) => {
        failure ??= error;
        if (!hasCode(error, 409)) { for (const name of change.entries) problems.set(name, messageOf(error)); }
      });
    }
    this.#problems = problems;
    if (failure) throw failure;
  }

  async #write({ resource, name, live, wanted }: PolicyChange, signal: AbortSignal): Promise<void> {
    const { client, log, fieldManager } = this.#options;
    if (!wanted) await client.delete(resource, { name }, { uid: live?.metadata.uid, signal });
    // Apply, because RBAC can limit that to one name, and can't limit a create.
    else if (!live) await client.apply(resource, wanted, { fieldManager, force: true, signal });
    else {
      // An apply would keep what someone else has added, such as a condition that never holds.
      const patch = [
        { op: "add", path: "/spec", value: wanted.spec },
        { op: "add", path: "/metadata/labels", value: { ...live.metadata.labels, ...wanted.metadata.labels } },
      ];
      await client.patch(resource, { name }, patch, { fieldManager, type: "json", signal });
    }
    log.info(`${wanted ? "Updated" : "Deleted"} ${resource.kind} "${name}"`);
  }

  #watch(): Promise<unknown> {
    const labelSelector = policySelector(this.#options.scope.instance);
    const watch = { ...this.#options, labelSelector, onChange: () => this.#loop.wake() };
    const informers = [POLICIES, BINDINGS].map((resource) => new Informer({ ...watch, resource }));
    return Promise.all(informers.map((informer) => informer.run(this.#stopping.signal)));
  }
}
