import { suggestion } from "../common/suggest.ts";
import { CR_STATES, type CrQuery, LARGEST_PAGE } from "../controller/details.ts";
import { infoOf, type OperatorView, type ReloadReport, type RuntimeView } from "../controller/view.ts";
import { type Answer, jsonAnswer } from "./answer.ts";
import type { Caller } from "./callers/caller.ts";
import type { Verdict } from "./callers/token-reviewer.ts";
import { fieldsFor, refusalOf, reloadFor, verdictOn } from "./callers/visibility.ts";
import { openApiDocument, PATHS } from "./openapi.ts";
import { type Probed, PROBES } from "./probes.ts";

export interface Asked {
  caller: Caller;
  params: Record<string, string | undefined>;
  query: URLSearchParams;
}

export type Route = (asked: Asked) => Answer | Promise<Answer>;
type EntryRoute = (operator: OperatorView, verdict: Verdict, asked: Asked) => Answer | Promise<Answer>;

/** By oak's pattern for the path. */
export function routesOf(probed: Probed): [string, Route][] {
  const { runtime } = probed;

  /** The verdict on each entry, by name, and as much of the reload report as the caller may see. */
  async function judgeAll(caller: Caller): Promise<{ verdicts: Map<string, Verdict>; reload?: ReloadReport }> {
    const names = runtime.operators().map(({ name }) => name);
    const all = await Promise.all(names.map((name) => verdictOn(probed, caller, name)));
    const seesAll = caller.kind === "local" || (all.length > 0 && all.every((one) => one === "allowed"));
    const verdicts = new Map(names.map((name, at) => [name, all[at]!]));
    return { verdicts, reload: reloadFor(seesAll, runtime.reloadReport) };
  }

  /** A route of the entry that the path names. One that the entry hides looks the same as an unknown entry. */
  function ofEntry(endpoint: "info" | "health", route: EntryRoute): Route {
    return async (asked) => {
      const { crd = "" } = asked.params;
      const visible = runtime.operators().filter(({ endpoints }) => endpoints.enabled && endpoints[endpoint]);
      const operator = visible.find(({ name }) => name === crd);
      if (operator) return await route(operator, await verdictOn(probed, asked.caller, crd), asked);
      const hint = suggestion(crd, visible.map(({ name }) => name));
      return jsonAnswer(404, { error: `No CRD entry named "${crd}"`, hint });
    };
  }

  async function dashboard({ caller, query }: Asked): Promise<Answer> {
    const { verdicts, reload } = await judgeAll(caller);
    const operators = runtime.operators().filter(({ name }) => verdicts.get(name) === "allowed");
    if (operators.length === 0 && caller.kind !== "local") {
      return refusalOf(verdicts.values().find((verdict) => verdict !== "allowed") ?? "unauthenticated");
    }
    // Loaded on demand, so that a runtime that nobody looks at doesn't pay for it.
    const { renderPage } = await import("./dashboard/mod.ts");
    return await renderPage({ name: runtime.name, leader: runtime.leader, operators, reload }, query);
  }

  async function overview({ caller }: Asked): Promise<Answer> {
    const { verdicts, reload } = await judgeAll(caller);
    return jsonAnswer(200, { ...overviewOf(runtime, verdicts), reload });
  }

  return [
    ["/", dashboard],
    ["/openapi.json", () => jsonAnswer(200, openApiDocument())],
    ...[...PROBES].map(([path, probe]): [string, Route] => [path, ({ caller }) => probe(probed, caller)]),
    ["/katalog", overview],
    ["/katalog/:crd", ofEntry("info", showOperator)],
    ["/katalog/:crd/cr", ofEntry("info", listCrs)],
    ["/katalog/:crd/cr/:first/:second?", ofEntry("info", showCr)],
    ["/katalog/:crd/health", ofEntry("health", showHealth)],
  ];
}

export function noRoute(): Answer {
  return jsonAnswer(404, { error: "No such route", routes: PATHS });
}

function showOperator(operator: OperatorView, verdict: Verdict): Answer {
  return jsonAnswer(200, fieldsFor(verdict, infoOf(operator)));
}

function showHealth(operator: OperatorView, verdict: Verdict): Answer {
  const { name, state, healthy, reason, totalReconciles, errorRate, lastError, rollout } = operator.report();
  const health = { name, state, healthy, reason, totalReconciles, errorRate, lastError, rollout };
  return jsonAnswer(healthy ? 200 : 503, fieldsFor(verdict, health));
}

function listCrs({ inspector }: OperatorView, verdict: Verdict, asked: Asked): Answer {
  if (verdict !== "allowed") return refusalOf(verdict);
  const query = readQuery(asked.query);
  return typeof query === "string" ? jsonAnswer(400, { error: query }) : jsonAnswer(200, inspector.crs(query));
}

async function showCr({ name, inspector }: OperatorView, verdict: Verdict, { params }: Asked): Promise<Answer> {
  if (verdict !== "allowed") return refusalOf(verdict);
  const key = params.second ? `${params.first}/${params.second}` : params.first!;
  const cr = await inspector.cr(key);
  return cr ? jsonAnswer(200, cr) : jsonAnswer(404, { error: `"${name}" has no CR "${key}"` });
}

function overviewOf(runtime: RuntimeView, verdicts: ReadonlyMap<string, Verdict>): object {
  const shown = runtime.operators().filter(({ endpoints }) => endpoints.enabled);
  const crds = shown.map((operator) => {
    if (!operator.endpoints.info) return { name: operator.name };
    const { counts, activity: { perSecond, p95Ms } } = operator.inspector.details();
    return fieldsFor(verdicts.get(operator.name), { ...operator.report(), counts, activity: { perSecond, p95Ms } });
  });
  const described = shown.filter(({ endpoints }) => endpoints.info);
  const dependencies = Object.fromEntries(described.map((operator) => [operator.name, operator.report().dependsOn]));
  // A hidden entry counts too, so that the figure can be trusted.
  const healthy = runtime.operators().every((operator) => operator.report().healthy);
  return { name: runtime.name, healthy, leader: runtime.leader, total: shown.length, crds, dependencies };
}

/** The query, or what is wrong with it. */
function readQuery(params: URLSearchParams): CrQuery | string {
  const [search, state, offset, limit] = ["search", "state", "offset", "limit"].map((name) => params.get(name));
  const known = CR_STATES.find((candidate) => candidate === state);
  if (state && !known) return `"state" must be one of ${CR_STATES.join(", ")}`;
  if (offset && !/^\d{1,9}$/.test(offset)) return '"offset" must be a whole number';
  if (limit && (!/^[1-9]\d*$/.test(limit) || Number(limit) > LARGEST_PAGE)) {
    return `"limit" must be from 1 to ${LARGEST_PAGE}`;
  }
  return {
    search: search || undefined,
    state: known,
    offset: Number(offset ?? 0),
    limit: limit ? Number(limit) : undefined,
  };
}
