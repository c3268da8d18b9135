import { Changes } from "../common/changes.ts";
import { sleep, whenAborted } from "../common/clock.ts";
import { messageOf, UserError } from "../common/errors.ts";
import { jsonEqual } from "../common/json.ts";
import type { Logger } from "../common/logger.ts";
import { VERSION } from "../common/version.ts";
import type { Revision } from "../compile/revision.ts";
import { Controller } from "../controller/controller.ts";
import { stopInOrder } from "../controller/peers.ts";
import { createServices, type Services, type ServicesOptions } from "../controller/services.ts";
import type { MaySee, RefusalCause, ReloadReport, RuntimeView, Watched } from "../controller/view.ts";
import { Election, type ElectionSettings, soleLeadership } from "../election/election.ts";
import type { Rivals } from "../election/rivals.ts";
import type { HookModule } from "../hooks/modules.ts";
import type { HookRunner } from "../hooks/runner.ts";
import type { OperationsServer } from "../http/operations.ts";
import { errorOf, quote } from "../katalog/diagnostics.ts";
import type { Connection } from "../kube/connect.ts";
import type { KatalogReader, KatalogSnapshot, Reading } from "../load/katalog-reader.ts";
import { DEFAULT_INSTANCE, marksOf } from "../metadata/marks.ts";
import { checkNamespaces } from "../reconcile/coverage.ts";
import { serving, type StartHooks } from "../rollout/live-revisions.ts";
import type { ClusterSetup } from "./cluster-setup.ts";
import { diffEntries, type Difference, finalizerWarning, isUnchanged } from "./diff.ts";
import { followFiles } from "./follow-files.ts";
import { type Refusal, ReloadLog } from "./reload-log.ts";

/** Below a pod's default grace period of 30 s. */
const DRAIN_TIMEOUT_MS = 25_000;
/** A Service goes on sending to a pod for a moment after the pod is told to stop. */
const SERVICE_LAG_MS = 5000;

/** `createManager` gives every part. Without the optional ones, a manager runs only its controllers. */
export interface ManagerOptions extends Pick<ServicesOptions, "clock" | "log" | "metrics" | "intercept"> {
  /** Closed when the manager stops. */
  connection: Connection;
  /** Stops the manager. */
  signal: AbortSignal;
  instance?: string;
  /** Every namespace, if empty. */
  namespaces?: readonly string[];
  hooksFor?(revision: Revision, log: Logger, modules: readonly HookModule[]): HookRunner | undefined;
  /** Without it, this is taken to be the only replica. */
  election?: ElectionSettings;
  /** Runtimes outside the election. Nothing is written while one of them leads for the same objects. */
  rivals?: Rivals;
  cluster?: ClusterSetup;
  serveRoutes?(manager: Manager): Promise<OperationsServer>;
  reloading?: Reloading;
  /** Runs once the cluster is set up, or once a rival is found to lead. If it fails, the manager stops. */
  afterStart?(started: { url: string; signal: AbortSignal }): Promise<void> | void;
}

interface Reloading {
  reader: KatalogReader;
  /** Given to follow the files. It says whether a reload has been asked for since it was last called. */
  wasAsked?(): boolean;
  /** Throws to refuse a Katalog. */
  check?(snapshot: KatalogSnapshot): void;
}

/** Holds the running Katalog, and starts, replaces and stops a controller for each of its entries. */
export class Manager implements RuntimeView {
  /** The first Katalog's. Leases and Secrets are named for it, so a reload doesn't change it. */
  readonly name: string;
  readonly #options: ManagerOptions;
  readonly #services: Services;
  readonly #election: Election | undefined;
  readonly #reloads: ReloadLog;
  readonly #failure = new AbortController();
  /** Aborts at a stop or a failure. */
  readonly #signal: AbortSignal;
  /** Cancels the reconciles in flight. */
  readonly #cancel = new AbortController();
  #snapshot: KatalogSnapshot;
  /** Each after those that it depends on. */
  #controllers: Controller[];
  #phase: "starting" | "running" | "stopping" = "starting";
  #lastReload: Promise<unknown> = Promise.resolve();
  /** Resolves when the controllers that reloads have replaced have stopped. */
  #retiring: Promise<unknown> = Promise.resolve();

  constructor(snapshot: KatalogSnapshot, options: ManagerOptions) {
    const { connection, clock, log, metrics, rivals, cluster, intercept, instance = DEFAULT_INSTANCE } = options;
    const namespaces = options.namespaces?.length ? options.namespaces : undefined;
    const katalog = this.name = snapshot.katalog.name;
    this.#options = options;
    this.#snapshot = snapshot;
    this.#signal = AbortSignal.any([options.signal, this.#failure.signal]);
    this.#reloads = new ReloadLog(options);
    const changes = new Changes(() => {
      this.#services.writers.review(this.#controllers);
      this.#election?.reviewSoon();
    });
    this.#election = options.election && new Election({
      clock,
      ...options.election,
      client: connection.dedicatedClient(),
      log,
      scope: { katalog, instance, namespaces },
      rivals,
      onTransition: (change) => metrics.transitions.inc({ change }),
      isWarm: () => this.#controllers.every((controller) => controller.health().state !== "starting"),
      onChange: () => changes.announce(),
    });
    const leadership = this.#election ?? soleLeadership(clock, rivals);
    const shared = { client: connection.client, clock, log, metrics, cluster, intercept, changes, leadership };
    this.#services = createServices({
      ...shared,
      katalog,
      namespaces,
      ownNamespace: connection.namespace,
      marks: marksOf(instance),
    });
    this.#controllers = snapshot.revisions.map((revision) => this.#controllerFor(revision));
    rivals?.setRevisions(this.#revisions);
    rivals?.listen(() => changes.announce());
    metrics.controllers = () => this.#controllers;
    if (cluster) {
      cluster.webhooks.revisionFor = (entry, cr) =>
        this.#controllers.find(({ name }) => name === entry)?.revisionFor(cr);
    }
  }

  /** Runs until the signal aborts. Resolves once the reconciles in flight have finished and everything is closed. */
  async run(): Promise<void> {
    const { connection, log, cluster, rivals, serveRoutes } = this.#options;
    let server: OperationsServer | undefined;
    try {
      const errors = cluster ? await cluster.errorsOf(this.#snapshot, this.#signal) : [];
      if (errors.length > 0) throw errorOf(errors);
      server = serveRoutes && await serveRoutes(this);
      const about = { katalog: this.name, cluster: connection.client.server, version: VERSION };
      if (server) log.info("Listening", { url: server.url, ...about });
      cluster?.permissions.check(this.#snapshot);
      await this.#operate(server?.url ?? "");
      await this.#lastReload;
      this.#failure.signal.throwIfAborted();
      if (server) log.info("Stopped");
    } catch (error) {
      // A missing permission may explain the failure.
      await cluster?.permissions.settle();
      throw error;
    } finally {
      await Promise.all([cluster?.close(), server?.close()]);
      rivals?.close();
      connection.client.close();
    }
  }

  /** Sets the cluster up once no rival leads, and then runs the controllers and follows the files. */
  async #operate(url: string): Promise<void> {
    const { connection, clock, log, cluster, rivals, reloading, afterStart } = this.#options;
    const signal = this.#signal;
    if (!cluster || !rivals) return await this.#runControllers();
    // Work that a stop cuts short has not failed.
    const fail = (error: unknown) => signal.aborted || this.#failure.abort(error);
    const installed = rivals.whenClear(() => cluster.install(this.#snapshot, signal), signal).catch(fail);
    const announced = Promise.race([installed, rivals.untilOne(signal)])
      .then(() => signal.aborted ? undefined : afterStart?.({ url, signal })).catch(fail);
    await installed;
    if (!signal.aborted) {
      // The webhooks stay open until this has ended.
      const linger = () => connection.inPod && cluster.webhooks.isOpen ? sleep(clock, SERVICE_LAG_MS) : undefined;
      const { reader, wasAsked } = reloading ?? {};
      await Promise.all([
        this.#runControllers(),
        reader && wasAsked && followFiles(this, { reader, wasAsked, clock, log, signal }).catch(fail),
        whenAborted(signal).then(linger),
      ]);
    }
    await announced;
  }

  /** Starts the controllers and the election, and drains them when the signal aborts. */
  async #runControllers(): Promise<void> {
    const { kinds, events, rollouts, clock, log } = this.#services;
    this.#phase = "running";
    const discovering = kinds.run(this.#cancel.signal);
    for (const controller of this.#controllers) controller.start(this.#cancel.signal);
    this.#election?.setRevisions(this.#revisions);
    this.#election?.start();
    await whenAborted(this.#signal);

    this.#phase = "stopping";
    this.#election?.withdraw();
    const cancelDeadline = clock.after(DRAIN_TIMEOUT_MS, () => {
      log.warn("Reconciles are taking too long to finish, so they are being cancelled");
      this.#cancel.abort();
    });
    await Promise.all([stopInOrder(this.#controllers), this.#retiring]);
    cancelDeadline();
    this.#cancel.abort();
    rollouts.close();
    await Promise.all([discovering, events.close()]);
    await this.#election?.leave();
  }

  /** Reads the Katalog again, after any reload under way. Rejects with the reasons if it is refused. */
  reload(): Promise<void> {
    const signal = this.#signal;
    const done = this.#lastReload.then(async () => {
      const reading = !signal.aborted && await this.#options.reloading?.reader.reread({ refetch: true, signal });
      const refusal = reading && await this.offer(reading, true);
      if (signal.aborted) throw new UserError("Cannot reload: the runtime has been stopped");
      if (refusal) throw errorOf(refusal.errors);
    });
    this.#lastReload = done.catch(() => {});
    return done;
  }

  /** Runs the Katalog that was read, or says why the present one keeps running. Calls must not overlap. */
  async offer({ snapshot, diagnostics }: Reading, wasAsked: boolean): Promise<Refusal | undefined> {
    if (this.#signal.aborted) return undefined;
    const next = snapshot && { ...snapshot, katalog: { ...snapshot.katalog, name: this.name } };
    const refusal: Refusal | undefined = next && !diagnostics.failed
      ? await this.#prepare(next)
      : { cause: next?.hadOutage ? "source" : "invalid", errors: diagnostics.errors };
    if (this.#signal.aborted) return undefined;
    if (refusal) this.#reloads.refused(refusal, wasAsked);
    if (refusal || !next) return refusal;
    const difference = await this.#switchTo(next);
    const renamed = `The Katalog is now called ${quote(snapshot.katalog.name)}. ` +
      `The name stays ${quote(this.name)} until a restart, since Leases and Secrets are named for it`;
    const warnings = this.#options.cluster?.warningsFor(next) ?? [];
    if (snapshot.katalog.name !== this.name) warnings.unshift(renamed);
    this.#reloads.accepted({ difference, diagnostics, warnings }, wasAsked);
    return undefined;
  }

  /** Checks a Katalog and readies the cluster for it. No controller changes yet. */
  async #prepare(next: KatalogSnapshot): Promise<Refusal | undefined> {
    const { cluster, reloading } = this.#options;
    let cause: RefusalCause = "settings";
    try {
      checkNamespaces(next.revisions, this.#services.namespaces);
      reloading?.check?.(next);
      cause = "cluster";
      const errors = await cluster?.errorsOf(next, this.#signal, this.#snapshot) ?? [];
      if (errors.length > 0) return { cause, errors };
      await cluster?.update(this.#snapshot, next, this.#signal);
      return undefined;
    } catch (error) {
      return { cause, errors: messageOf(error).split("\n").map((message) => ({ severity: "error", message })) };
    }
  }

  /** Keeps the controllers of unchanged entries and replaces the rest. Resolves once the old ones have stopped. */
  async #switchTo(next: KatalogSnapshot): Promise<Difference | undefined> {
    const [running, before] = [this.#snapshot, this.#controllers];
    const difference = diffEntries(running, next);
    this.#snapshot = next;
    if (!difference) return undefined;
    const after = this.#controllers = next.revisions.map((revision) =>
      before.find(({ name }) => name === revision.entry.name && isUnchanged(name, running, next)) ??
        this.#controllerFor(revision)
    );
    this.#options.rivals?.setRevisions(this.#revisions);
    this.#election?.setRevisions(this.#revisions);
    const retired = before.filter((controller) => !after.includes(controller));
    for (const controller of retired) {
      const warning = finalizerWarning(controller, this.#revisions, this.#services.marks);
      if (warning) this.#services.log.warn(warning, { crd: controller.name });
    }
    // A changed CRD closes its watches only a moment later, when those that would have told of it have been replaced.
    for (const { kind, revision: { entry } } of retired) {
      const { crd } = next.revisions.find((revision) => revision.entry.name === entry.name)?.entry ?? {};
      if (kind && !jsonEqual(crd, entry.crd)) this.#services.kinds.refresh(kind.resource);
    }
    // The new ones start first, so that shared watches stay open. `Writers` lets them write once the old ones are done.
    const added = after.filter((controller) => !before.includes(controller));
    if (this.#phase === "running") added.forEach((controller) => controller.start(this.#cancel.signal));
    this.#services.changes.announce();
    await (this.#retiring = Promise.all([this.#retiring, stopInOrder(retired)]).then(() => {}));
    return difference;
  }

  #controllerFor(revision: Revision): Controller {
    const log = this.#services.log.with({ crd: revision.entry.name });
    const { hookModules, katalog: { version: katalogVersion } } = this.#snapshot;
    const startHooks: StartHooks = ({ revision, modules }) => this.#options.hooksFor?.(revision, log, modules);
    const own = serving({ revision, modules: hookModules.get(revision.entry.name) ?? [] }, startHooks);
    return new Controller({
      own,
      startHooks,
      katalogVersion,
      services: this.#services,
      peers: () => this.#controllers,
    });
  }

  /** Not the snapshot's, since an entry that is given hooks from outside manages its objects too. */
  get #revisions(): Revision[] {
    return this.#controllers.map(({ revision }) => revision);
  }

  /** The Katalog that runs. */
  get snapshot(): KatalogSnapshot {
    return this.#snapshot;
  }

  get reloadReport(): ReloadReport | undefined {
    return this.#options.reloading && this.#reloads.report;
  }

  get leader(): boolean {
    return this.#services.leadership.leads;
  }

  get serving(): boolean {
    return this.#phase !== "stopping";
  }

  /** The controllers, by the name that the routes give them. */
  operators(): readonly Controller[] {
    return this.#controllers;
  }

  watchedBy(entryName: string): Watched {
    const { revision, kind } = this.#controllers.find(({ name }) => name === entryName) ?? {};
    const { group = "*", plural = "*" } = kind?.resource ?? revision?.entry.apiTypes ?? {};
    const namespaces = revision?.entry.namespace ? [revision.entry.namespace] : this.#services.namespaces;
    return { group, plural, namespaces: kind?.resource.namespaced ? namespaces : undefined };
  }

  metrics(maySee?: MaySee): Promise<{ contentType: string; text: string }> {
    return this.#services.metrics.expose(maySee, this.#services.clock.date().getTime());
  }
}
