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
  /** Why it isn't healthy. */
  reason?: string;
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

export interface OperatorView {
  readonly name: string;
  readonly endpoints: { enabled: boolean; health: boolean; info: boolean };
  report(): OperatorReport;
}

/** What the routes may read of a running runtime. */
export interface RuntimeView {
  readonly name: string;
  readonly leader: boolean;
  /** False once shutdown has begun. */
  readonly serving: boolean;
  operators(): readonly OperatorView[];
  metrics(): Promise<{ contentType: string; text: string }>;
}
