import process from "node:process";
import { Counter, Gauge, Histogram, type LabelValues, Registry } from "prom-client";
import { TRANSITIONS } from "../engine/lease-lock.ts";
import type { RestartCause } from "../engine/watch-loop.ts";
import { addCrMetrics } from "./cr-metrics.ts";
import type { Peer } from "./peers.ts";
import { FAILURE_LABELS, failureLabels, ROLLOUT_GAUGES, type Sample } from "./rollout-metrics.ts";
import { type MaySee, type OperatorReport, REFUSAL_CAUSES, type RefusalCause } from "./view.ts";

const RELOAD_RESULTS = ["applied", "unchanged", "refused"] as const;
const RESTART_CAUSES: readonly RestartCause[] = ["timeout", "closed", "error", "expired"];
const VERBS = ["get", "list", "watch", "create", "update", "apply", "patch", "delete"];
/** Success, and the failures that someone might be alerted to. */
const USUAL_CODES = [0, 200, 401, 403, 409, 422, 429, 500, 503, 504];
const ADMISSION_LABELS = ["kind", "operation", "result"];
/** The labels that say what is converted to what. */
const WAY = ["kind", "from", "to"];
const RECONCILE_BUCKETS = [0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30];
const CONVERSION_BUCKETS = [0.00001, 0.000025, 0.00005, 0.0001, 0.00025, 0.0005, 0.001, 0.005, 0.025, 0.1];

/** Series start at zero as soon as their labels are known, since Prometheus sees no increase in a first sample. */
export class Metrics {
  readonly #registry = new Registry();
  readonly requests = this.#counter("orkestra_api_requests_total", "Requests to the API server", ["verb", "code"]);
  readonly #reconciles = this.#counter("controller_reconcile_total", "Reconciles", ["crd", "result"]);
  readonly repairs = this.#counter("orkestra_drift_repairs_total", "Children that were put back", ["crd", "kind"]);
  readonly restarts = this.#counter("orkestra_watch_restarts_total", "Watches that were restarted", ["kind", "cause"]);
  readonly transitions = this.#counter("orkestra_leadership_changes_total", "Leases taken and given up", ["change"]);
  readonly #crds = new Set<string>();
  readonly #durations = this.#histogram(
    "controller_reconcile_duration_seconds",
    "Time per reconcile",
    ["crd"],
    RECONCILE_BUCKETS,
  );
  readonly #admissions = this.#counter("orkestra_admission_requests_total", "Admission reviews", ADMISSION_LABELS);
  readonly #conversions = this.#counter("orkestra_conversion_requests_total", "Objects converted", [...WAY, "result"]);
  readonly conversionProblems = this.#counter(
    "orkestra_conversion_problems_total",
    "Fields that could not be converted or kept",
    ["kind"],
  );
  readonly #conversionDurations = this.#histogram(
    "orkestra_conversion_duration_seconds",
    "Time to convert one object",
    WAY,
    CONVERSION_BUCKETS,
  );
  readonly #reloads = this.#counter("orkestra_reloads_total", "Reloads of the Katalog", ["result"]);
  #refusal: RefusalCause | undefined;
  /** What the gauges are read from, at each scrape. */
  controllers: () => readonly Peer[] = () => [];

  constructor() {
    // If two entries are for one kind, the one that works comes last, and so sets the gauges.
    const controllers = () => this.controllers().toSorted((a, b) => Number(a.isWorking) - Number(b.isWorking));
    const ofEach = (name: string, help: string, read: (controller: Peer) => number | boolean) =>
      this.#gauge(name, help, ["crd"], () => controllers().map((one) => [{ crd: one.gvk }, read(one)]));
    const reported = (field: keyof OperatorReport) => (controller: Peer) => Number(controller.report()[field]);
    const refusals = () => REFUSAL_CAUSES.map((cause): Sample => [{ cause }, cause === this.#refusal]);
    const states = ({ gvk: crd, inspector }: Peer) =>
      Object.entries(inspector.details().counts).map(([state, count]): Sample => [{ crd, state }, count]);

    const refused = "1 while the latest version of the Katalog is refused for this cause";
    this.#gauge("orkestra_reload_refused", refused, ["cause"], refusals);
    ofEach("controller_queue_depth", "Keys waiting for a worker", reported("queueDepth"));
    ofEach("controller_workers_active", "Reconciles under way", reported("workersActive"));
    ofEach("controller_resource_count", "Objects in the cache", reported("resourceCount"));
    ofEach("orkestra_operator_healthy", "1 while the entry is healthy or on standby", reported("healthy"));
    this.#gauge("orkestra_resources", "CRs by state", ["crd", "state"], () => controllers().flatMap(states));
    ofEach("orkestra_leader", "1 while this replica may write for the entry", ({ holdsLease }) => holdsLease);
    for (const [name, { help, labels, read }] of Object.entries(ROLLOUT_GAUGES)) {
      this.#gauge(
        name,
        help,
        ["crd", ...labels],
        () =>
          controllers().filter(({ revision }) => revision.manages).flatMap((controller) => {
            const report = controller.report();
            return read(report.rollout ?? {}, report).map((
              [own, value],
            ): Sample => [{ crd: report.gvk, ...own }, value]);
          }),
      );
    }
    this.#addProcessMetrics();
    startAtZero(this.#reloads, { result: RELOAD_RESULTS });
    startAtZero(this.transitions, { change: TRANSITIONS });
    startAtZero(this.requests, { verb: VERBS, code: USUAL_CODES });
  }

  addOperator(crd: string, childKinds: readonly string[]): void {
    if (!this.#crds.has(crd)) this.#durations.zero({ crd });
    this.#crds.add(crd);
    startAtZero(this.#reconciles, { crd: [crd], result: ["success", "error"] });
    startAtZero(this.repairs, { crd: [crd], kind: childKinds });
  }

  addWatch(kind: string): void {
    startAtZero(this.restarts, { kind: [kind], cause: RESTART_CAUSES });
  }

  addAdmission(kind: string): void {
    const result = ["allowed", "mutated", "denied"];
    startAtZero(this.#admissions, { kind: [kind], operation: ["CREATE", "UPDATE"], result });
  }

  addConversion(kind: string, versions: readonly string[]): void {
    startAtZero(this.#conversions, { kind: [kind], from: versions, to: versions, result: ["success", "error"] });
    startAtZero(this.conversionProblems, { kind: [kind] });
  }

  countReconcile(crd: string, failed: boolean, durationMs: number): void {
    this.#reconciles.inc({ crd, result: failed ? "error" : "success" });
    this.#durations.observe({ crd }, durationMs / 1000);
  }

  countAdmission(kind: string, operation: string, result: string): void {
    this.#admissions.inc({ kind, operation, result });
  }

  countConversion(way: { kind: string; from: string; to: string }, failed: boolean, durationMs: number): void {
    this.#conversions.inc({ ...way, result: failed ? "error" : "success" });
    this.#conversionDurations.observe(way, durationMs / 1000);
  }

  /** `cause` is why the reload was refused. */
  countReload(result: typeof RELOAD_RESULTS[number], cause?: RefusalCause): void {
    this.#reloads.inc({ result });
    this.#refusal = cause;
  }

  async expose(maySee?: MaySee, now = Date.now()): Promise<{ contentType: string; text: string }> {
    const registry = Registry.merge([this.#registry, await this.#failuresFor(maySee)]);
    await addCrMetrics(registry, this.controllers(), { maySee, now });
    return { contentType: this.#registry.contentType, text: await registry.metrics() };
  }

  /** Their labels depend on who asks, so each scrape has its own. */
  async #failuresFor(maySee: MaySee | undefined): Promise<Registry> {
    const registry = new Registry();
    const help = "1 for what has halted a rollout, or had it undone";
    const gauge = new Gauge({
      name: "orkestra_rollout_failure",
      help,
      labelNames: FAILURE_LABELS,
      registers: [registry],
    });
    await Promise.all(
      this.controllers().map(async (controller) => {
        const { name, gvk: crd, kind, endpoints } = controller;
        const { rollout } = controller.report();
        if (!rollout?.failure || !kind) return;
        const isNamed = endpoints.enabled && endpoints.info && !!await maySee?.(name);
        const resource = [kind.resource.plural, kind.resource.group].filter(Boolean).join(".");
        gauge.set({ crd, resource, ...failureLabels(rollout.failure, rollout.phase, isNamed) }, 1);
      }),
    );
    return registry;
  }

  /** prom-client's own set samples the event loop every 10 ms, which keeps an idle process busy. */
  #addProcessMetrics(): void {
    const startedAt = Math.round(Date.now() / 1000 - process.uptime());
    const single = (name: string, help: string, read: () => number) =>
      this.#gauge(name, help, [], () => [[{}, read()]]);
    single("process_start_time_seconds", "When the process started, in Unix time", () => startedAt);
    single("process_resident_memory_bytes", "Resident memory", () => process.memoryUsage().rss);
    single("nodejs_heap_size_used_bytes", "JavaScript heap in use", () => process.memoryUsage().heapUsed);
    new Counter({
      name: "process_cpu_seconds_total",
      help: "User and system CPU time",
      registers: [this.#registry],
      collect() {
        const { user, system } = process.cpuUsage();
        this.reset();
        this.inc((user + system) / 1e6);
      },
    });
  }

  #counter<Label extends string>(name: string, help: string, labelNames: Label[]): Counter<Label> {
    return new Counter({ name, help, labelNames, registers: [this.#registry] });
  }

  #histogram(name: string, help: string, labelNames: string[], buckets: number[]): Histogram {
    return new Histogram({ name, help, labelNames, buckets, registers: [this.#registry] });
  }

  /** `read` is called at each scrape. */
  #gauge(name: string, help: string, labelNames: string[], read: () => Sample[]): void {
    new Gauge({
      name,
      help,
      labelNames,
      registers: [this.#registry],
      collect() {
        this.reset();
        for (const [labels, value] of read()) this.set(labels, Number(value));
      },
    });
  }
}

/** For every combination of these values. A series that exists keeps its count. */
function startAtZero(counter: Counter, values: Record<string, readonly (string | number)[]>): void {
  const combinations = Object.entries(values).reduce<LabelValues<string>[]>(
    (partial, [label, choices]) => partial.flatMap((labels) => choices.map((value) => ({ ...labels, [label]: value }))),
    [{}],
  );
  for (const labels of combinations) counter.inc(labels, 0);
}
