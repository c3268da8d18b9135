import { checkServed } from "../check/served.ts";
import type { Clock } from "../common/clock.ts";
import { messageOf, UserError } from "../common/errors.ts";
import { jsonEqual } from "../common/json.ts";
import type { Logger } from "../common/logger.ts";
import { childrenLost } from "../katalog/declared-children.ts";
import { type Diagnostic, Diagnostics, errorOf, locate, quote } from "../katalog/diagnostics.ts";
import { groupKindOf } from "../metadata/marks.ts";
import type { Revision } from "../compile/revision.ts";
import type { Metrics } from "../controller/metrics.ts";
import type { RefusalCause, ReloadReport } from "../controller/view.ts";
import type { Hosting } from "./host.ts";
import type { KatalogReader, Version } from "../load/katalog-reader.ts";
import { logDiagnostics } from "../load/log-diagnostics.ts";
import type { Rollout } from "./rollout.ts";

export interface ReloaderOptions {
  reader: KatalogReader;
  rollout: Rollout;
  clock: Clock;
  log: Logger;
  metrics: Metrics;
  /** Throws if the version doesn't suit the flags or options. */
  check(version: Version): void;
}

export interface Reading {
  /** Undefined if reading it threw. */
  version?: Version;
  diagnostics: Diagnostics;
}

export interface Refusal {
  cause: RefusalCause;
  errors: readonly Diagnostic[];
}

/** Decides whether a new version runs, and keeps the account that the log, the routes and the metrics give. */
export class Reloader {
  readonly #options: ReloaderOptions;
  readonly #name: string;
  #generation = 1;
  #loadedAt: Date;
  #refusal: Refusal | undefined;
  #warnings: string[] = [];
  #queue: Promise<unknown> = Promise.resolve();

  constructor(options: ReloaderOptions) {
    this.#options = options;
    this.#name = options.rollout.running.katalog.name;
    this.#loadedAt = options.clock.date();
  }

  /** The files that the running version came from. */
  get inputs(): readonly string[] {
    return this.#options.rollout.running.inputs;
  }

  report(): ReloadReport {
    return {
      generation: this.#generation,
      loadedAt: this.#loadedAt.toISOString(),
      refused: this.#refusal ? { cause: this.#refusal.cause, errors: errorsOf(this.#refusal) } : null,
      warnings: this.#warnings,
    };
  }

  /** Reads everything again once the calls before have finished, and rejects if that version is refused. */
  reload(hosting: Hosting): Promise<void> {
    const done = this.#queue.then(async () => {
      const reading = hosting.signal.aborted ? undefined : await this.read({ refetch: true, signal: hosting.signal });
      const refusal = reading && await this.offer(reading, hosting, { wasAsked: true });
      if (hosting.signal.aborted) throw new UserError("Cannot reload: the runtime has been stopped");
      if (refusal) throw errorOf(refusal.errors);
    });
    this.#queue = done.catch(() => {});
    return done;
  }

  /** Resolves once no call of `reload` is under way. */
  async idle(): Promise<void> {
    await this.#queue;
  }

  async read({ refetch, signal }: { refetch: boolean; signal: AbortSignal }): Promise<Reading> {
    const { reader } = this.#options;
    const diagnostics = new Diagnostics();
    if (refetch) reader.forgetDownloads();
    try {
      return { version: await reader.read(diagnostics, signal), diagnostics };
    } catch (error) {
      diagnostics.error(undefined, `Cannot read the Katalog: ${messageOf(error)}`);
      return { diagnostics };
    }
  }

  /** For a version that may be half written: whether it lacks children of a running entry, which it then logs. */
  holdsBack({ version, diagnostics }: Reading): boolean {
    if (!version || diagnostics.failed) return false;
    const { rollout, log } = this.#options;
    const running = new Map(rollout.running.katalog.entries.map(({ name, node }) => [name, node]));
    const shrunk = version.katalog.entries
      .filter(({ name, node }) => running.has(name) && childrenLost(running.get(name)!, node).length > 0);
    if (shrunk.length === 0) return false;
    log.info("Waiting in case the Katalog is half written, since it lacks children. SIGHUP loads it at once", {
      entries: shrunk.map(({ name }) => name).join(","),
    });
    return true;
  }

  /** Runs the version, or says why not. Calls must not overlap. Unless it `wasAsked` for, only news is logged. */
  async offer(reading: Reading, hosting: Hosting, { wasAsked }: { wasAsked: boolean }): Promise<Refusal | undefined> {
    const { version, diagnostics } = reading;
    const next = version && { ...version, katalog: { ...version.katalog, name: this.#name } };
    if (hosting.signal.aborted) return undefined;
    const refusal = next && !diagnostics.failed ? await this.#prepare(next, hosting) : refusalOf(reading);
    if (hosting.signal.aborted) return undefined;
    if (refusal) this.#refuse(refusal, wasAsked);
    else if (next) await this.#accept(next, reading, wasAsked);
    return refusal;
  }

  async #prepare(next: Version, hosting: Hosting): Promise<Refusal | undefined> {
    let cause: RefusalCause = "settings";
    try {
      this.#options.check(next);
      cause = "cluster";
      const errors = await this.#checkServed(next, hosting);
      if (errors.length > 0) return { cause, errors };
      await this.#options.rollout.prepare(next, hosting);
      return undefined;
    } catch (error) {
      return { cause, errors: messageOf(error).split("\n").map((message) => ({ severity: "error", message })) };
    }
  }

  /** An entry that hasn't changed is no reason to refuse the others. */
  async #checkServed(next: Version, { connection: { client }, clock, signal }: Hosting): Promise<Refusal["errors"]> {
    const { fingerprints } = this.#options.rollout.running;
    const isChanged = ({ entry: { name } }: Revision) => fingerprints.get(name) !== next.fingerprints.get(name);
    const diagnostics = new Diagnostics();
    await checkServed(next, { client, clock, signal }, diagnostics, isChanged);
    return diagnostics.errors;
  }

  #refuse(refusal: Refusal, wasAsked: boolean): void {
    const { log, metrics } = this.#options;
    const isNews = wasAsked || !this.#refusal || !jsonEqual(errorsOf(this.#refusal), errorsOf(refusal));
    this.#refusal = refusal;
    if (!isNews) return;
    metrics.setRefusal(refusal.cause);
    metrics.countReload("refused");
    for (const { message, ...fields } of errorsOf(refusal)) log.error(message, fields);
    log.error("Refused the new Katalog, so the last good one keeps running", { cause: refusal.cause });
  }

  async #accept(next: Version, { version, diagnostics }: Reading, wasAsked: boolean): Promise<void> {
    const { rollout, log, metrics, clock } = this.#options;
    const difference = await rollout.switchTo(next);
    const warnings = this.#warningsFor(version!.katalog.name);
    for (const warning of warnings) if (!this.#warnings.includes(warning)) log.warn(warning);
    this.#warnings = warnings;
    if (!difference && !wasAsked && !this.#refusal) return log.debug("No entry has changed");
    this.#refusal = undefined;
    logDiagnostics(diagnostics, log);
    metrics.setRefusal(undefined);
    metrics.countReload(difference ? "applied" : "unchanged");
    if (!difference) return log.info("Reloaded the Katalog, and no entry has changed");
    this.#loadedAt = clock.date();
    const names = Object.entries(difference).flatMap(([key, list]) => list.length > 0 ? [[key, list.join(",")]] : []);
    log.info("Reloaded the Katalog", { generation: ++this.#generation, ...Object.fromEntries(names) });
  }

  #warningsFor(name: string): string[] {
    const renamed = `The name stays ${quote(this.#name)} until a restart, since Leases and Secrets are named for it`;
    return [
      ...name === this.#name ? [] : [`The Katalog is now called ${quote(name)}. ${renamed}`],
      ...this.#options.rollout.leftOver.map((conversion) =>
        `The Katalog no longer converts ${groupKindOf(conversion)}, but its CRD may still call this runtime, ` +
        "so the last conversion is served until the CRD has one version"
      ),
    ];
  }
}

function refusalOf({ version, diagnostics }: Reading): Refusal {
  return { cause: version?.hadOutage ? "source" : "invalid", errors: diagnostics.errors };
}

function errorsOf({ errors }: Refusal): NonNullable<ReloadReport["refused"]>["errors"] {
  return errors.map(({ message, origin, hint }) => ({ message, position: origin && locate(origin), hint }));
}
