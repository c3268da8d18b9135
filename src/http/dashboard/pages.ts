// Gathers what each page shows.
import { formatDuration } from "../../common/duration.ts";
import { type ActivitySample, branchesOf, type Counts, CR_STATES, listRuns } from "../../controller/details.ts";
import {
  infoOf,
  type OperatorInfo,
  type OperatorView,
  type ReloadReport,
  type RuntimeView,
} from "../../controller/view.ts";
import { layOut } from "./drawing.ts";
import { link } from "./show.ts";

const PAGE_SIZE = 50;
const MOST_FAILING = 6;
const WORST_FIRST = ["degraded", "stopped", "waiting", "starting", "healthy", "standby"] as const;

interface Page {
  readonly status?: number;
  readonly template: string;
  readonly title: string;
  readonly crumbs: readonly { text: string; href: string }[];
  readonly data: object;
}

/** The runtime, with only the operators that the caller may see. */
export interface Shown extends Pick<RuntimeView, "name" | "leader"> {
  readonly operators: readonly OperatorView[];
  readonly reload?: ReloadReport;
}

export async function pageFor(runtime: Shown, params: URLSearchParams): Promise<Page> {
  const shown = runtime.operators.filter(({ endpoints }) => endpoints.enabled && endpoints.info);
  const [crd, key] = [params.get("crd"), params.get("cr")];
  const home = { text: runtime.name, href: "?" };
  if (!crd) return overviewPage(runtime, shown);
  const operator = shown.find(({ name }) => name === crd);
  if (!operator) return missing(`There is no operator named "${crd}".`, [home]);
  const crumbs = [home, { text: crd, href: link({ crd }) }];
  if (!key) return { template: "operator", title: crd, crumbs, data: operatorData(operator, params) };
  const cr = await operator.inspector.cr(key);
  if (!cr) return missing(`"${key}" does not exist, or "${crd}" doesn't watch it.`, crumbs);
  const { gvk, rollout } = operator.report();
  const data = { crd, cr, rollout, kind: gvk.split("Kind=")[1], branches: branchesOf(cr.children), runs: listRuns(cr) };
  return { template: "cr", title: key, crumbs: [...crumbs, { text: key, href: link({ crd, cr: key }) }], data };
}

/** Who writes, in a few words. */
export function roleOf(runtime: Shown): string {
  const reports = runtime.operators.map((operator) => operator.report());
  const leaders = new Set(reports.flatMap(({ leader }) => leader ?? []));
  if (leaders.size === 0) return runtime.leader ? "Single replica" : "Standby, with no leader yet";
  if (leaders.size > 1) return `Sharded over ${leaders.size} replicas`;
  return runtime.leader ? "This replica leads" : `Standby; ${[...leaders][0]} leads`;
}

function missing(message: string, crumbs: Page["crumbs"]): Page {
  return { status: 404, template: "missing", title: "Not found", crumbs, data: { message, back: crumbs.at(-1)!.href } };
}

function windowOf(operator: OperatorInfo | undefined): string {
  return formatDuration((operator?.activity.samples.length ?? 0) * (operator?.activity.stepSeconds ?? 0) * 1000);
}

function overviewPage(runtime: Shown, shown: readonly OperatorView[]): Page {
  const operators = shown.map(infoOf);
  const sum = (of: (operator: OperatorInfo) => number) =>
    operators.reduce((total, operator) => total + of(operator), 0);
  const counts = Object.fromEntries(CR_STATES.map((state) => [state, sum(({ counts }) => counts[state])])) as Counts;
  const failing = (["stalled", "retrying"] as const).flatMap((state) =>
    shown.filter((_, index) => operators[index]!.counts[state] > 0).flatMap(({ name: crd, inspector }) =>
      inspector.crs({ state, limit: MOST_FAILING }).items.map((cr) => ({ crd, cr }))
    )
  );
  const states = runtime.operators.map((operator) => operator.report().state);
  const data = {
    name: runtime.name,
    state: WORST_FIRST.find((state) => states.includes(state)) ?? "healthy",
    reload: runtime.reload,
    operators,
    failing: failing.slice(0, MOST_FAILING),
    graph: layOut(operators),
    window: windowOf(operators[0]),
    isSharded: new Set(operators.map(({ leader }) => leader)).size > 1,
    totals: {
      counts,
      failing: counts.stalled + counts.retrying,
      healthy: sum(({ healthy }) => Number(healthy)),
      resources: sum(({ resourceCount }) => resourceCount),
      queued: sum(({ queueDepth }) => queueDepth),
      working: sum(({ workersActive }) => workersActive),
      perSecond: sum(({ activity }) => activity.perSecond),
      p95Ms: Math.max(0, ...operators.map(({ activity }) => activity.p95Ms)),
      samples: combine(operators.map(({ activity }) => activity.samples)),
    },
  };
  return { template: "overview", title: runtime.name, crumbs: [], data };
}

function combine([first = [], ...others]: readonly ActivitySample[][]): ActivitySample[] {
  return first.map((sample, step) =>
    others.map((samples) => samples[step]!).reduce((total, { reconciles, errors, p95Ms }) => ({
      reconciles: total.reconciles + reconciles,
      errors: total.errors + errors,
      p95Ms: Math.max(total.p95Ms, p95Ms),
    }), sample)
  );
}

function operatorData(view: OperatorView, params: URLSearchParams): object {
  const state = CR_STATES.find((known) => known === params.get("state"));
  const query = { search: params.get("search") ?? undefined, state };
  const offset = Math.max(0, Number.parseInt(params.get("offset") ?? "") || 0);
  const page = view.inspector.crs({ ...query, offset, limit: PAGE_SIZE });
  const from = (offset: number) => link({ crd: view.name, ...query, offset });
  const operator = infoOf(view);
  const previous = offset > 0 && from(Math.max(0, Math.min(offset, page.total) - PAGE_SIZE));
  const next = offset + PAGE_SIZE < page.total && from(offset + PAGE_SIZE);
  return { operator, query, page, states: CR_STATES, window: windowOf(operator), previous, next };
}
