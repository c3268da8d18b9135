// What the routes, the dashboard and `ork status` see of a manager. To users, a controller is an operator.
import type { RolloutReport } from "../rollout/report.ts";
import type { CrPage, CrQuery, CrReport, OperatorDetails } from "./details.ts";

/** `healthy` and `standby` are the healthy ones. */
type OperatorState = "waiting" | "starting" | "healthy" | "standby" | "degraded" | "stopped";

export interface Health {
  state: OperatorState;
  reason?: string;
}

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
  /** Absent for an entry that writes nothing, and until the cluster has been asked. */
  rollout?: RolloutReport;
};

export type OperatorInfo = OperatorReport & OperatorDetails;

export type ConversionReport = {
  enabled: boolean;
  total: number;
  success: number;
  failures: number;
  avgLatencyMs: number;
  p95LatencyMs: number;
};

export const NO_CONVERSION = { enabled: false, total: 0, success: 0, failures: 0, avgLatencyMs: 0, p95LatencyMs: 0 };

/** Why a reload is refused: the Katalog's own faults, a source's outage, the flags, or its CRDs and webhooks. */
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
  readonly endpoints: { enabled: boolean; health: boolean; info: boolean; publicMetrics: boolean };
  report(): OperatorReport;
  readonly inspector: {
    details(): OperatorDetails;
    crs(query: CrQuery): CrPage;
    cr(key: string): Promise<CrReport | undefined>;
  };
}

export function infoOf(operator: OperatorView): OperatorInfo {
  return { ...operator.report(), ...operator.inspector.details() };
}

/** The objects that an entry watches. A group or plural that is not known yet is `*`. */
export interface Watched {
  readonly group: string;
  readonly plural: string;
  /** Every namespace unless given. */
  readonly namespaces?: readonly string[];
}

export type MaySee = (entryName: string) => Promise<boolean>;

export interface RuntimeView {
  readonly name: string;
  readonly leader: boolean;
  /** False once shutdown has begun. */
  readonly serving: boolean;
  readonly reloadReport?: ReloadReport;
  operators(): readonly OperatorView[];
  watchedBy(entryName: string): Watched;
  /** `maySee` is asked about an entry before a series names one of its CRs. */
  metrics(maySee?: MaySee): Promise<{ contentType: string; text: string }>;
}
