import type { Inspector } from "./inspector.ts";

/** Where an operator is in its life. `healthy` and `standby` are the healthy ones. */
export type OperatorState = "waiting" | "starting" | "healthy" | "standby" | "degraded" | "stopped";

/** One operator's figures at one moment, as `/katalog/{crd}` gives them. */
export type OperatorReport = {
  name: string;
  description?: string;
  /** As in `demo.orkestra.io/v1alpha1, Kind=Website`. */
  gvk: string;
  state: OperatorState;
  healthy: boolean;
  /** Why it isn't healthy, or which other runtime it stands by for. */
  reason?: string;
  /** The holder of the Lease that covers it, if there is one. */
  leader?: string;
  workers: number;
  workersActive: number;
  resync: string;
  dependsOn: string[];
  queueDepth: number;
  resourceCount: number;
  totalReconciles: number;
  /** Failed reconciles as a fraction of all. */
  errorRate: number;
  lastError: string | null;
  conversion: ConversionReport;
};

export type ConversionReport = {
  enabled: boolean;
  total: number;
  success: number;
  failures: number;
  avgLatencyMs: number;
  p95LatencyMs: number;
};

/** What stands in a new version's way: its own faults, a source's outage, the flags, or its CRDs and webhooks. */
export const REFUSAL_CAUSES = ["invalid", "source", "settings", "cluster"] as const;
export type RefusalCause = typeof REFUSAL_CAUSES[number];

export type ReloadReport = {
  /** 1 at the start, and one more for each reload that changed an entry. */
  generation: number;
  loadedAt: string;
  /** Why the latest version is not the one that runs. */
  refused: { cause: RefusalCause; errors: { message: string; position?: string; hint?: string }[] } | null;
  /** What a restart would change. */
  warnings: string[];
};

export interface OperatorView {
  readonly name: string;
  readonly endpoints: { enabled: boolean; health: boolean; info: boolean };
  report(): OperatorReport;
  readonly inspector: Pick<Inspector, "insight" | "crs" | "cr">;
}

/** The objects that an entry knows of. What is not known of their kind yet is `*`. */
export interface Watched {
  readonly group: string;
  readonly plural: string;
  /** Every namespace unless given. */
  readonly namespaces?: readonly string[];
}

/** What the routes may read of a running runtime. */
export interface RuntimeView {
  readonly name: string;
  readonly leader: boolean;
  /** False once shutdown has begun. */
  readonly serving: boolean;
  operators(): readonly OperatorView[];
  watchedBy(entryName: string): Watched;
  metrics(): Promise<{ contentType: string; text: string }>;
}

/** A problem from outside the operator, which stops neither it nor those that depend on it. */
export function degradedBy(problem: string | undefined, report: OperatorReport): OperatorReport {
  return problem && report.healthy ? { ...report, state: "degraded", healthy: false, reason: problem } : report;
}

/** The same runtime, with other operators to show. */
export function withOperators(runtime: RuntimeView, operators: RuntimeView["operators"]): RuntimeView {
  return {
    name: runtime.name,
    get leader() {
      return runtime.leader;
    },
    get serving() {
      return runtime.serving;
    },
    operators,
    watchedBy: (name) => runtime.watchedBy(name),
    metrics: () => runtime.metrics(),
  };
}
