import { sleep } from "../common/clock.ts";
import { messageOf } from "../common/errors.ts";
import type { ClusterServices } from "../kube/client.ts";
import type { CompiledKatalog } from "../load/load.ts";
import type { RunSettings } from "./needs.ts";
import { findLacking, requiredOf } from "./review.ts";

/** How long a runtime that fails to start waits for the check, which may explain the failure. */
const WAIT_ON_FAILURE_MS = 3000;

type MonitorOptions = ClusterServices & { settings: RunSettings };

/** Names the missing permissions in the log. Nothing waits for it, and it never fails. */
export class PermissionMonitor {
  readonly #options: MonitorOptions;
  readonly #stopping = new AbortController();
  #queue = Promise.resolve();

  constructor(options: MonitorOptions) {
    this.#options = options;
  }

  check(compiled: CompiledKatalog): void {
    this.#queue = this.#queue.then(() => this.#check(compiled)).catch((error) => {
      if (!this.#stopping.signal.aborted) this.#options.log.info(`Cannot check the permissions: ${messageOf(error)}`);
    });
  }

  /** Gives the check under way a moment to finish. */
  async settle(): Promise<void> {
    const checked = new AbortController();
    this.#queue.then(() => checked.abort());
    await sleep(this.#options.clock, WAIT_ON_FAILURE_MS, checked.signal);
  }

  stop(): void {
    this.#stopping.abort();
  }

  async #check(compiled: CompiledKatalog): Promise<void> {
    const { settings, client, log } = this.#options;
    const needs = await requiredOf(compiled, settings, client);
    const lacking = await findLacking(needs, client, this.#stopping.signal);
    for (const { permission, reason } of lacking) log.warn("A permission is missing", { permission, neededBy: reason });
    if (lacking.length > 0) log.warn('"ork generate rbac", with the flags of this runtime, prints the rules it needs');
  }
}
