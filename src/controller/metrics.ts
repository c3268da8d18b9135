import { Counter, Gauge, Histogram, Registry } from "prom-client";
import { type Transition, TRANSITIONS } from "../engine/lease-lock.ts";
import { addProcessMetrics } from "./process-metrics.ts";
import { REFUSAL_CAUSES, type RefusalCause } from "./view.ts";

/** What the gauges read of one operator, at each scrape. */
export interface Gauges {
  readonly gvk: string;
  readonly queueDepth: number;
  readonly workersActive: number;
  readonly resourceCount: number;
  readonly healthy: boolean;
  readonly counts: Readonly<Record<string, number>>;
  /** 1 while this replica may write for it. */
  readonly leading: number;
}

const RELOAD_RESULTS = ["applied", "unchanged", "refused"] as const;
const RECONCILE_BUCKETS = [0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30];
const CONVERSION_BUCKETS = [0.00001, 0.000025, 0.00005, 0.0001, 0.00025, 0.0005, 0.001, 0.005, 0.025, 0.1];

export class Metrics {
  readonly #registry = new Registry();
  readonly #requests = this.#counter("orkestra_api_requests_total", "Requests to the API server", ["verb", "code"]);
  readonly #reconciles = this.#counter("controller_reconcile_total", "Reconciles", ["crd", "result"]);
  readonly #repairs = this.#counter("orkestra_drift_repairs_total", "Children that were put back", ["crd", "kind"]);
  readonly #restarts = this.#counter("orkestra_watch_restarts_total", "Watches that were restarted", ["kind", "cause"]);
  readonly #transitions = this.#counter("orkestra_leadership_changes_total", "Leases taken and given up", ["change"]);
  readonly #crds = new Set<string>();
  readonly #durations = new Histogram({
    name: "controller_reconcile_duration_seconds",
    help: "Time per reconcile",
    labelNames: ["crd"],
    buckets: RECONCILE_BUCKETS,
    registers: [this.#registry],
  });
  readonly #admissions = this.#counter("orkestra_admission_requests_total", "Admission reviews", [
    "kind",
    "operation",
    "result",
  ]);
  readonly #conversions = this.#counter("orkestra_conversion_requests_total", "Objects converted", [
    "kind",
    "from",
    "to",
    "result",
  ]);
  readonly #conversionProblems = this.#counter(
    "orkestra_conversion_problems_total",
    "Fields that could not be converted or kept",
    ["kind"],
  );
  readonly #conversionDurations = new Histogram({
    name: "orkestra_conversion_duration_seconds",
    help: "Time to convert one object",
    labelNames: ["kind", "from", "to"],
    buckets: CONVERSION_BUCKETS,
    registers: [this.#registry],
  });
  readonly #reloads = this.#counter("orkestra_reloads_total", "Reloads of the Katalog", ["result"]);
  readonly #refusal = new Gauge({
    name: "orkestra_reload_refused",
    help: "1 while the latest version of the Katalog is refused for this cause",
    labelNames: ["cause"],
    registers: [this.#registry],
  });
  #operators: () => readonly Gauges[] = () => [];

  constructor() {
    this.#gauge("controller_queue_depth", "Keys waiting for a worker", "queueDepth");
    this.#gauge("controller_workers_active", "Reconciles under way", "workersActive");
    this.#gauge("controller_resource_count", "Objects in the cache", "resourceCount");
    this.#gauge("orkestra_operator_healthy", "1 while the entry is healthy or on standby", "healthy");
    const operators = () => this.#operators();
    new Gauge({
      name: "orkestra_resources",
      help: "CRs by state",
      labelNames: ["crd", "state"],
      registers: [this.#registry],
      collect() {
        this.reset();
        for (const { gvk: crd, counts } of operators()) {
          for (const [state, count] of Object.entries(counts)) this.set({ crd, state }, count);
        }
      },
    });
    this.#gauge("orkestra_leader", "1 while this replica may write for the entry", "leading");
    addProcessMetrics(this.#registry);
    for (const result of RELOAD_RESULTS) this.#reloads.inc({ result }, 0);
    for (const change of TRANSITIONS) this.#transitions.inc({ change }, 0);
    this.setRefusal(undefined);
  }

  readGaugesFrom(operators: () => readonly Gauges[]): void {
    this.#operators = operators;
  }

  /** Starts an operator's series at zero, so that the first increase shows as one. */
  addOperator(crd: string): void {
    if (this.#crds.has(crd)) return;
    this.#crds.add(crd);
    this.#durations.zero({ crd });
    for (const result of ["success", "error"]) this.#reconciles.inc({ crd, result }, 0);
  }

  countRequest(verb: string, code: number): void {
    this.#requests.inc({ verb, code });
  }

  countReconcile(crd: string, failed: boolean, durationMs: number): void {
    this.#reconciles.inc({ crd, result: failed ? "error" : "success" });
    this.#durations.observe({ crd }, durationMs / 1000);
  }

  countRepair(crd: string, kind: string): void {
    this.#repairs.inc({ crd, kind });
  }

  countWatchRestart(kind: string, cause: string): void {
    this.#restarts.inc({ kind, cause });
  }

  countTransition(change: Transition): void {
    this.#transitions.inc({ change });
  }

  countAdmission(kind: string, operation: string, result: string): void {
    this.#admissions.inc({ kind, operation, result });
  }

  countConversion(way: { kind: string; from: string; to: string }, failed: boolean, durationMs: number): void {
    this.#conversions.inc({ ...way, result: failed ? "error" : "success" });
    this.#conversionDurations.observe(way, durationMs / 1000);
  }

  countConversionProblems(kind: string, count: number): void {
    this.#conversionProblems.inc({ kind }, count);
  }

  countReload(result: typeof RELOAD_RESULTS[number]): void {
    this.#reloads.inc({ result });
  }

  setRefusal(present: RefusalCause | undefined): void {
    for (const cause of REFUSAL_CAUSES) this.#refusal.set({ cause }, Number(cause === present));
  }

  async expose(): Promise<{ contentType: string; text: string }> {
    return { contentType: this.#registry.contentType, text: await this.#registry.metrics() };
  }

  #counter(name: string, help: string, labelNames: string[]): Counter {
    return new Counter({ name, help, labelNames, registers: [this.#registry] });
  }

  #gauge(name: string, help: string, field: Exclude<keyof Gauges, "gvk" | "counts">): void {
    const operators = () => this.#operators();
    new Gauge({
      name,
      help,
      labelNames: ["crd"],
      registers: [this.#registry],
      collect() {
        this.reset();
        for (const operator of operators()) this.set({ crd: operator.gvk }, Number(operator[field]));
      },
    });
  }
}
