// What the routes, the dashboard and `ork status` show of an operator's CRs. None of it holds an object's data.
import type { ChildStanding } from "../reconcile/inspect.ts";
import type { Runs } from "../reconcile/operations/runs.ts";

/** Worst first, which is the order of lists. `observed` is for objects whose status the runtime doesn't write. */
export const CR_STATES = ["stalled", "retrying", "paused", "deleting", "reconciling", "ready", "observed"] as const;
export type CrState = typeof CR_STATES[number];
export type Counts = Record<CrState, number>;

export type CrSummary = {
  name: string;
  namespace?: string;
  state: CrState;
  /** Why it isn't ready. */
  reason?: string;
  message?: string;
  /** The operation that is running, by its status. */
  operation?: string;
  createdAt?: string;
};

/** Why it isn't ready, or else what it is busy with. */
export function noteOn({ message, operation }: CrSummary): string | undefined {
  return message ?? (operation && `The operation "${operation}" is running`);
}

export const DEFAULT_PAGE = 100;
export const LARGEST_PAGE = 1000;

export type CrQuery = {
  /** Part of `namespace/name`, in any case. */
  search?: string;
  state?: CrState;
  offset?: number;
  limit?: number;
};

export type CrPage = {
  /** How many match the query. */
  total: number;
  offset: number;
  limit: number;
  items: CrSummary[];
};

type ChildReport = Omit<ChildStanding, "groupKind"> & {
  /** The entry that manages it, where it is itself one of this runtime's CRs. */
  crd?: string;
};

export type HistoryItem = { at: string; type: "Normal" | "Warning"; reason: string; message: string };

export type CrReport = CrSummary & {
  generation?: number;
  /** The number of the revision that it is on. */
  revision?: number;
  conditions: { type: string; status: string; reason?: string; message?: string; lastTransitionTime?: string }[];
  /** In dependency order. */
  children: ChildReport[];
  /** Absent until an operation has been due. */
  operations?: Runs;
  /** What this replica has lately done to it or found wrong with it, newest first. */
  history: HistoryItem[];
};

/** One step of time. `p95Ms` is 0 for a step with no reconciles. */
export type ActivitySample = { reconciles: number; errors: number; p95Ms: number };

export type OperatorDetails = {
  counts: Counts;
  /** Over the whole window. The samples are oldest first, and always as many. */
  activity: { stepSeconds: number; perSecond: number; p95Ms: number; samples: ActivitySample[] };
  /** The settings that are in force, by their names in the Katalog. */
  settings: Record<string, string | number | boolean>;
  /** The files and URLs that the entry was written in. */
  sources: string[];
  /** Newest first. */
  recentErrors: { at: string; object: string; message: string }[];
};

export type Branch = { child: ChildReport; below: Branch[] };

/** The children as a tree. One that comes after several goes under the first that isn't ready, else under the last. */
export function branchesOf(children: readonly ChildReport[]): Branch[] {
  const roots: Branch[] = [];
  const placed = new Map<string, Branch>();
  for (const child of children) {
    const awaited = child.after.flatMap((key) => placed.get(key) ?? []);
    const parent = awaited.find((branch) => branch.child.state !== "ready") ?? awaited.at(-1);
    const branch = { child, below: [] };
    (parent?.below ?? roots).push(branch);
    placed.set(child.key, branch);
  }
  return roots;
}

export type RunLine = { title: string; state: string; at?: string; message?: string };

/** What waits, what runs and what has run, as one list. */
export function listRuns({ operations: { current, waiting = [], recent = [] } = {} }: CrReport): RunLine[] {
  const begun = [...current ? [{ ...current, result: "Running", endedAt: current.startedAt }] : [], ...recent];
  return [
    ...waiting.map(({ name, trigger, message }) => ({ title: `${name} (${trigger})`, state: "Waiting", message })),
    ...begun.map(({ name, run, trigger, result, endedAt, step, message }) => ({
      title: `${name} (run ${run}, ${trigger})`,
      state: result,
      at: endedAt,
      message: [step && `Step "${step}"`, message].filter(Boolean).join(": "),
    })),
  ];
}
