import type { Clock } from "../common/clock.ts";
import { messageOf } from "../common/errors.ts";
import type { Logger } from "../common/logger.ts";
import type { Client } from "../kube/client.ts";
import type { Compiled, RunSettings } from "./needs.ts";
import { findLacking, requiredOf } from "./review.ts";

/** How long a runtime that fails to start waits for the check, which may explain the failure. */
const WAIT_ON_FAILURE_MS = 3000;

interface MonitorOptions {
  settings: RunSettings;
  client: Client;
  clock: Clock;
  log: Logger;
}

/** Names the missing permissions in the log. Nothing waits for it, and it never fails. */
export class PermissionMonitor {
  readonly #options: MonitorOptions;
  readonly #stopping = new AbortController();
  #queue = Promise.resolve();

  constructor(options: MonitorOptions) {
    this.#options = options;
  }

  check(compiled: Compiled): void {
    this.#queue = this.#queue.then(() => this.#check(compiled)).catch((error) => {
      if (!this.#stopping.signal.aborted) this.#options.log.info(`Cannot check the permissions: ${messageOf(error)}`);
    });
  }

  /** Gives the check under way a moment to finish. */
  async settle(): Promise<void> {
    const { promise: timedOut, resolve } = Promise.withResolvers<void>();
    const cancel = this.#options.clock.after(WAIT_ON_FAILURE_MS, resolve);
    await Promise.race([this.#queue, timedOut]);
    cancel();
  }

  stop(): void {
    this.#stopping.abort();
  }

  async #check(compiled: Compiled): Promise<void> {
    const { settings, client, log } = this.#options;
    const needs = await requiredOf(compiled, settings, client);
    const lacking = await findLacking(needs, client, this.#stopping.signal);
    for (const { permission, reason } of lacking) log.warn("A permission is missing", { permission, neededBy: reason });
    if (lacking.length > 0) log.warn('"ork generate rbac", with the flags of this runtime, prints the rules it needs');
  }
}
