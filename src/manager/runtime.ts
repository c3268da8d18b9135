import { hostname } from "node:os";
import { type Clock, whenAborted } from "../common/clock.ts";
import type { Logger } from "../common/logger.ts";
import { EventRecorder } from "../engine/event-recorder.ts";
import { matchesQuery } from "../kube/builtin-kinds.ts";
import type { Connection } from "../kube/connect.ts";
import { Discovery } from "../kube/discovery.ts";
import { DEFAULT_INSTANCE, groupKindOf, KEY_PREFIX, marksOf } from "../metadata/marks.ts";
import type { Revision } from "../compile/revision.ts";
import type { HookRunner } from "../hooks/runner.ts";
import { KindCatalog } from "../engine/kind-catalog.ts";
import { WatchPool } from "../cache/watch-pool.ts";
import { Changes } from "../common/changes.ts";
import { checkNamespaces, reportsStatus } from "../reconcile/coverage.ts";
import { Election, type ElectionSettings, requireTerm, soleLeadership } from "../election/election.ts";
import type { Metrics } from "../controller/metrics.ts";
import { Operator } from "../controller/operator.ts";
import type { Rivals } from "../election/rivals.ts";
import type { Interceptor, Services } from "../controller/services.ts";
import { degradedBy, type OperatorReport, type RuntimeView, type Watched, withOperators } from "../controller/view.ts";
import { Writers } from "../controller/writers.ts";

/** Below a pod's default grace period of 30 s. */
const DRAIN_TIMEOUT_MS = 25_000;

export interface RuntimeOptions {
  name: string;
  /** Each after those that it depends on. */
  revisions: readonly Revision[];
  connection: Connection;
  clock: Clock;
  log: Logger;
  metrics: Metrics;
  instance?: string;
  /** Every namespace, if empty. */
  namespaces?: readonly string[];
  /** Gives an entry's hooks, if it has any. They are closed when it stops. */
  hooksFor?(revision: Revision, log: Logger): HookRunner | undefined;
  intercept?: Interceptor;
  misfitOf?: Services["misfitOf"];
  /** Without it, this is taken to be the only replica. */
  election?: ElectionSettings;
  /** The runtimes outside its election that it stands by for. */
  rivals?: Rivals;
  conversionReport?: Services["conversionReport"];
  /** What is wrong with an entry that its operator can't know. It shows in `view` and in the metrics. */
  problemOf?(entryName: string): string | undefined;
}

/** Hosts the operators: starts them in dependency order, and stops them in reverse. */
export class Runtime implements RuntimeView {
  readonly name: string;
  readonly view: RuntimeView;
  readonly #election: Election | undefined;
  readonly #rivals: Rivals | undefined;
  readonly #services: Services;
  readonly #changes = new Changes(() => {
    this.#services.writers.review(this.#operators);
    this.#election?.reviewSoon();
  });
  readonly #hooksFor: RuntimeOptions["hooksFor"];
  readonly #abort = new AbortController();
  #operators: Operator[];
  #isRunning = false;
  /** Resolves when the operators that reloads have replaced have stopped. */
  #retiring: Promise<unknown> = Promise.resolve();
  #serving = true;

  constructor(options: RuntimeOptions) {
    const { connection: { client }, clock, log, metrics, rivals } = options;
    const marks = marksOf(options.instance ?? DEFAULT_INSTANCE);
    const namespaces = options.namespaces?.length ? options.namespaces : undefined;
    checkNamespaces(options.revisions, namespaces);
    const kinds = new KindCatalog({ discovery: new Discovery({ client, clock, log }), clock, log });
    const onWatchRestart: Services["onWatchRestart"] = (resource, cause) => {
      metrics.countWatchRestart(resource.kind, cause);
      // A change to a CRD ends its watches, and one made during an outage goes unannounced.
      if (cause === "closed" || cause === "expired") kinds.refresh(resource);
    };
    this.name = options.name;
    this.#hooksFor = options.hooksFor;
    this.#rivals = rivals;
    this.#election = options.election && new Election({
      clock,
      ...options.election,
      client: options.connection.dedicatedClient(),
      log,
      scope: { katalog: options.name, instance: marks.instance, namespaces },
      rivals,
      onTransition: (transition) => metrics.countTransition(transition),
      isWarm: () => this.#operators.every((operator) => operator.health().state !== "starting"),
      onChange: () => this.#changes.announce(),
    });
    const leadership = this.#election ?? soleLeadership(clock, rivals);
    this.#services = {
      katalog: options.name,
      leadership,
      client,
      clock,
      log,
      metrics,
      marks,
      namespaces,
      kinds,
      events: new EventRecorder({
        client: client.guarded(() => requireTerm(leadership.leads)),
        clock,
        log,
        controller: `${KEY_PREFIX}${marks.manager}`,
        instance: hostname(),
      }),
      watches: new WatchPool({
        client,
        clock,
        log,
        marks,
        onRestart: onWatchRestart,
        onPresence: (resource) => kinds.refresh(resource),
      }),
      writers: new Writers(log),
      conversionReport: options.conversionReport,
      misfitOf: options.misfitOf,
      intercept: options.intercept ?? ((_, next) => next()),
      reportsStatus: (kind) => reportsStatus(this.#operators, kind),
      onWatchRestart,
    };
    this.#operators = options.revisions.map((revision) => this.#operatorOf(revision));
    rivals?.setPlans(this.#revisions);
    rivals?.listen(() => this.#changes.announce());
    const reportOf = (operator: Operator): OperatorReport =>
      degradedBy(options.problemOf?.(operator.name), operator.report());
    this.view = withOperators(this, () =>
      this.#operators.map((operator) => {
        const { name, endpoints, inspector } = operator;
        return { name, endpoints, inspector, report: () => reportOf(operator) };
      }));
    // Where two entries turn out to be for one kind, the one that runs comes last, and so sets the gauges.
    metrics.readGaugesFrom(() =>
      this.#operators.toSorted((a, b) => Number(a.started) - Number(b.started)).map((operator) => ({
        ...reportOf(operator),
        get counts() {
          return operator.inspector.insight().counts;
        },
        leading: Number(!!leadership.termOf(operator.name)),
      }))
    );
  }

  get leader(): boolean {
    return this.#services.leadership.leads;
  }

  get serving(): boolean {
    return this.#serving;
  }

  operators(): readonly Operator[] {
    return this.#operators;
  }

  watchedBy(entryName: string): Watched {
    const operator = this.#operators.find(({ name }) => name === entryName);
    const { entry } = operator?.revision ?? {};
    const { group = "*", plural = "*" } = operator?.kind?.resource ?? entry?.apiTypes ?? {};
    const namespaces = entry?.namespace ? [entry.namespace] : this.#services.namespaces;
    return { group, plural, namespaces: operator?.kind?.resource.namespaced ? namespaces : undefined };
  }

  metrics(): Promise<{ contentType: string; text: string }> {
    return this.#services.metrics.expose();
  }

  /** Runs until `signal` aborts, and resolves once the reconciles in flight have finished. */
  async run(signal: AbortSignal): Promise<void> {
    const { kinds, events, clock, log } = this.#services;
    const abort = this.#abort;
    this.#isRunning = true;
    const following = kinds.run(abort.signal);
    for (const operator of this.#operators) operator.start(abort.signal);
    this.#election?.setPlans(this.#revisions);
    this.#election?.start();
    await whenAborted(signal);

    this.#serving = false;
    this.#election?.withdraw();
    const cancelDeadline = clock.after(DRAIN_TIMEOUT_MS, () => {
      log.warn("Reconciles are taking too long to finish, so they are being cancelled");
      abort.abort();
    });
    await Promise.all([stopInOrder(this.#operators), this.#retiring]);
    cancelDeadline();
    abort.abort();
    await Promise.all([following, events.close()]);
    await this.#election?.leave();
  }

  /** Throws if the plans don't suit the runtime's settings. */
  check(revisions: readonly Revision[]): void {
    checkNamespaces(revisions, this.#services.namespaces);
  }

  /** Keeps the operators whose entries are unchanged and replaces the rest. Resolves once the old ones have stopped. */
  async update(revisions: readonly Revision[], isUnchanged: (entryName: string) => boolean): Promise<void> {
    this.check(revisions);
    if (!this.#serving) return;
    const before = this.#operators;
    const after = this.#operators = revisions.map((revision) =>
      before.find(({ name }) => name === revision.entry.name && isUnchanged(name)) ?? this.#operatorOf(revision)
    );
    this.#rivals?.setPlans(this.#revisions);
    this.#election?.setPlans(this.#revisions);
    const retired = before.filter((operator) => !after.includes(operator));
    for (const operator of retired) this.#warnOfFinalizers(operator);
    // Started first, the new ones keep the watches on children open. `Writers` holds them back until the old ones have finished.
    for (const operator of after) if (this.#isRunning && !before.includes(operator)) operator.start(this.#abort.signal);
    this.#changes.announce();
    await (this.#retiring = Promise.all([this.#retiring, stopInOrder(retired)]).then(() => {}));
  }

  get #revisions(): Revision[] {
    return this.#operators.map(({ revision }) => revision);
  }

  #operatorOf(revision: Revision): Operator {
    const hooks = this.#hooksFor?.(revision, this.#services.log.with({ crd: revision.entry.name }));
    return new Operator({
      revision: hooks ? { ...revision, manages: true } : revision,
      hooks,
      services: this.#services,
      changes: this.#changes,
      blockedBy: (operator) => this.#blockedBy(operator),
      managerOf: (groupKind) =>
        this.#operators.find(({ revision, kind }) =>
          revision.manages && kind && groupKindOf(kind.resource) === groupKind
        ),
    });
  }

  #warnOfFinalizers({ name, revision, kind }: Operator): void {
    if (!revision.manages || !kind) return;
    const { group, plural } = kind.resource;
    const isStillManaged = this.#operators.some(({ revision: { manages, entry: { apiTypes } } }) =>
      manages && matchesQuery(kind.resource, { ...apiTypes, version: undefined })
    );
    if (isStillManaged) return;
    const { instance } = this.#services.marks;
    const command = `ork release ${group ? `${plural}.${group}` : plural}${
      instance === DEFAULT_INSTANCE ? "" : ` --instance ${instance}`
    }`;
    this.#services.log.warn(
      `No entry manages ${plural} any more. Nothing was deleted, but they keep our finalizer, so deleting one waits for "${command}"`,
      { crd: name },
    );
  }

  #blockedBy(operator: Operator): string | undefined {
    if (operator.misfit) return operator.misfit;
    const twins = this.#operators.filter((other) => other.kind && other.gvk === operator.gvk);
    const twin = twins.find(({ started }) => started) ?? twins[0];
    if (twin && twin !== operator) return `The entry "${twin.name}" is for the same kind and version`;
    for (const { name, condition } of operator.revision.entry.dependsOn) {
      const dependency = this.#operators.find((other) => other.name === name);
      const isMet = condition === "started" ? dependency?.started : dependency?.health().state === "healthy";
      if (!isMet) return `It depends on "${name}", which is not ${condition} yet`;
    }
    return undefined;
  }
}

/** Each stops once those that depend on it have, so a slow one holds up only what it depends on. */
async function stopInOrder(operators: readonly Operator[]): Promise<void> {
  const stopped = new Map<Operator, Promise<void>>();
  for (const operator of operators.toReversed()) {
    const dependents = [...stopped].filter(([other]) =>
      other.revision.entry.dependsOn.some(({ name }) => name === operator.name)
    );
    stopped.set(operator, Promise.all(dependents.map(([, done]) => done)).then(() => operator.stop()));
  }
  await Promise.all(stopped.values());
}
