import { hostname } from "node:os";
import { type Clock, whenAborted } from "../common/clock.ts";
import { UserError } from "../common/errors.ts";
import type { Logger } from "../common/logger.ts";
import { EventRecorder } from "../engine/event-recorder.ts";
import type { Connection } from "../kube/connect.ts";
import { Discovery } from "../kube/discovery.ts";
import { typeAt } from "../kube/field-type.ts";
import type { KindInfo } from "../kube/openapi.ts";
import { DEFAULT_INSTANCE, groupKindOf, KEY_PREFIX, marksOf } from "../plan/marks.ts";
import type { Plan } from "../plan/plan.ts";
import type { HookRunner } from "../reconcile/hooks.ts";
import { KindCatalog } from "../reconcile/kind-catalog.ts";
import { WatchPool } from "../reconcile/watch-pool.ts";
import { takesStatus } from "../reconcile/write-status.ts";
import { Changes } from "./changes.ts";
import type { Metrics } from "./metrics.ts";
import { Operator } from "./operator.ts";
import type { Interceptor, Services } from "./services.ts";
import type { RuntimeView } from "./view.ts";
import { Writers } from "./writers.ts";

/** Below a pod's default grace period of 30 s. */
const DRAIN_TIMEOUT_MS = 25_000;

export interface RuntimeOptions {
  name: string;
  /** Each after those that it depends on. */
  plans: readonly Plan[];
  connection: Connection;
  clock: Clock;
  log: Logger;
  metrics: Metrics;
  instance?: string;
  /** Every namespace, if empty. */
  namespaces?: readonly string[];
  /** Gives an entry's hooks, if it has any. They are closed when it stops. */
  hooksFor?(plan: Plan, log: Logger): HookRunner | undefined;
  intercept?: Interceptor;
  conversionReport?: Services["conversionReport"];
}

/** Hosts the operators: starts them in dependency order, and stops them in reverse. */
export class Runtime implements RuntimeView {
  readonly name: string;
  readonly leader = true;
  readonly #services: Services;
  readonly #changes = new Changes(() => this.#services.writers.review(this.#operators));
  readonly #operators: Operator[];
  #serving = true;

  constructor(options: RuntimeOptions) {
    const { connection: { client }, clock, log, metrics } = options;
    const marks = marksOf(options.instance ?? DEFAULT_INSTANCE);
    const namespaces = options.namespaces?.length ? options.namespaces : undefined;
    checkNamespaces(options.plans, namespaces);
    const kinds = new KindCatalog({ discovery: new Discovery({ client, clock, log }), clock, log });
    const onWatchRestart: Services["onWatchRestart"] = (resource, cause) => {
      metrics.countWatchRestart(resource.kind, cause);
      // A change to a CRD ends its watches, and one made during an outage goes unannounced.
      if (cause === "closed" || cause === "expired") kinds.refresh(resource);
    };
    this.name = options.name;
    this.#services = {
      client,
      clock,
      log,
      metrics,
      marks,
      namespaces,
      kinds,
      events: new EventRecorder({
        client,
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
      intercept: options.intercept ?? ((_, next) => next()),
      reportsStatus: (kind) => this.#reportsStatus(kind),
      onWatchRestart,
    };
    this.#operators = options.plans.map((plan) => {
      const hooks = options.hooksFor?.(plan, log.with({ crd: plan.entry.name }));
      return new Operator({
        plan: hooks ? { ...plan, manages: true } : plan,
        hooks,
        services: this.#services,
        changes: this.#changes,
        blockedBy: (operator) => this.#blockedBy(operator),
      });
    });
    // Where two entries turn out to be for one kind, the one that runs comes last, and so sets the gauges.
    metrics.readGaugesFrom(() =>
      this.#operators.toSorted((a, b) => Number(a.started) - Number(b.started)).map((operator) => operator.report())
    );
  }

  get serving(): boolean {
    return this.#serving;
  }

  operators(): readonly Operator[] {
    return this.#operators;
  }

  metrics(): Promise<{ contentType: string; text: string }> {
    return this.#services.metrics.expose();
  }

  /** Runs until `signal` aborts, and resolves once the reconciles in flight have finished. */
  async run(signal: AbortSignal): Promise<void> {
    const { kinds, events, clock, log } = this.#services;
    const abort = new AbortController();
    const following = kinds.run(abort.signal);
    for (const operator of this.#operators) operator.start(abort.signal);
    await whenAborted(signal);

    this.#serving = false;
    const cancelDeadline = clock.after(DRAIN_TIMEOUT_MS, () => {
      log.warn("Reconciles are taking too long to finish, so they are being cancelled");
      abort.abort();
    });
    await this.#stopOperators();
    cancelDeadline();
    abort.abort();
    await Promise.all([following, events.close()]);
  }

  /** Each stops once those that depend on it have, so a slow one holds up only what it depends on. */
  async #stopOperators(): Promise<void> {
    const stopped = new Map<Operator, Promise<void>>();
    for (const operator of this.#operators.toReversed()) {
      const dependents = [...stopped].filter(([other]) =>
        other.plan.entry.dependsOn.some(({ name }) => name === operator.name)
      );
      stopped.set(operator, Promise.all(dependents.map(([, done]) => done)).then(() => operator.stop()));
    }
    await Promise.all(stopped.values());
  }

  #blockedBy(operator: Operator): string | undefined {
    const twins = this.#operators.filter((other) => other.kind && other.gvk === operator.gvk);
    const twin = twins.find(({ started }) => started) ?? twins[0];
    if (twin && twin !== operator) return `The entry "${twin.name}" is for the same kind and version`;
    for (const { name, condition } of operator.plan.entry.dependsOn) {
      const dependency = this.#operators.find((other) => other.name === name);
      const isMet = condition === "started" ? dependency?.started : dependency?.health().state === "healthy";
      if (!isMet) return `It depends on "${name}", which is not ${condition} yet`;
    }
    return undefined;
  }

  #reportsStatus(kind: KindInfo): boolean {
    return takesStatus(kind) && typeAt(kind.type, ["status", "conditions"]) !== undefined &&
      this.#operators.some(({ plan: { manages, entry }, kind: own }) =>
        manages && !entry.labelSelector && !entry.fieldSelector && !entry.namespace &&
        own && groupKindOf(own.resource) === groupKindOf(kind.resource)
      );
  }
}

function checkNamespaces(plans: readonly Plan[], namespaces: readonly string[] | undefined): void {
  for (const { entry: { name, namespace } } of plans) {
    if (!namespace || !namespaces || namespaces.includes(namespace)) continue;
    throw new UserError(
      `The entry "${name}" watches "${namespace}", which is outside --namespace (${namespaces.join(", ")})`,
    );
  }
}
