import type { Context, Router } from "@oakserver/oak";
import { suggestion } from "../common/suggest.ts";
import { CR_STATES, type CrQuery, LARGEST_PAGE, type OperatorDetails } from "../controller/details.ts";
import type { OperatorView, ReloadReport, RuntimeView } from "../controller/view.ts";
import { type Answer, jsonAnswer } from "./answer.ts";
import type { Caller } from "./callers/caller.ts";
import type { Verdict } from "./callers/token-reviewer.ts";
import { fieldsFor, refusalOf, reloadFor, type Reviewer, verdictOf } from "./callers/visibility.ts";
import type { Dashboard } from "./dashboard/mod.ts";
import { openApiDocument, PATHS } from "./openapi.ts";
import { type Probed, PROBES } from "./probes.ts";

type Reply = Pick<Context, "response">;

export interface Routed extends Probed {
  /** Without it, no token is accepted. */
  reviewer?: Reviewer;
}

export interface RouteState {
  caller: Caller;
}

type Asked = Reply & { state: RouteState };

export function addRoutes(router: Router<RouteState>, routed: Routed): void {
  const { runtime, reviewer } = routed;
  const verdictOn = ({ state }: Asked, name: string) => verdictOf(state.caller, name, runtime, reviewer);

  /** Whether the caller may see each entry's CRs, by name, and as much of the reload report as it may see. */
  async function judgeAll(context: Asked): Promise<{ verdicts: Map<string, Verdict>; reload?: ReloadReport }> {
    const names = runtime.operators().map(({ name }) => name);
    const all = await Promise.all(names.map((name) => verdictOn(context, name)));
    const seesAll = context.state.caller.kind === "local" || (all.length > 0 && all.every((one) => one === "allowed"));
    return {
      verdicts: new Map(names.map((name, at) => [name, all[at]!])),
      reload: reloadFor(seesAll, runtime.reloadReport),
    };
  }

  /** Undefined after replying that there is no such entry, or that the caller may not see its CRs. */
  async function inspectorOf(context: Asked, name: string): Promise<OperatorView["inspector"] | undefined> {
    const operator = findOperator(context, runtime, name, "info");
    const verdict = operator && await verdictOn(context, name);
    if (verdict && verdict !== "allowed") return void send(context, refusalOf(verdict));
    return operator?.inspector;
  }

  let dashboard: Promise<Dashboard> | undefined;
  router.get("/", async (context) => {
    const { request, response, state } = context;
    const { verdicts, reload } = await judgeAll(context);
    const visible = runtime.operators().filter(({ name }) => verdicts.get(name) === "allowed");
    if (visible.length === 0 && state.caller.kind !== "local") {
      const refused = verdicts.values().find((verdict) => verdict !== "allowed");
      return send(context, refusalOf(refused ?? "unauthenticated"));
    }
    // Loaded on demand, so that a runtime that nobody looks at doesn't pay for it.
    dashboard ??= import("./dashboard/mod.ts").then(({ Dashboard }) => new Dashboard());
    const { status, headers, html } = await (await dashboard).render(
      { name: runtime.name, leader: runtime.leader, operators: () => visible },
      reload,
      request.url.searchParams,
      new Date(),
    );
    response.status = status;
    for (const [name, value] of Object.entries(headers)) response.headers.set(name, value);
    response.body = html;
  });
  router.get("/openapi.json", (context) => reply(context, 200, openApiDocument()));
  for (const [path, probe] of PROBES) router.get(path, async (context) => send(context, await probe(routed)));
  router.get("/katalog", async (context) => {
    const { verdicts, reload } = await judgeAll(context);
    reply(context, 200, { ...overviewOf(runtime, verdicts), reload });
  });
  router.get("/katalog/:crd", async (context) => {
    const operator = findOperator(context, runtime, context.params.crd, "info");
    if (!operator) return;
    const verdict = await verdictOn(context, operator.name);
    reply(context, 200, fieldsFor(verdict, { ...operator.report(), ...operator.inspector.details() }));
  });
  router.get("/katalog/:crd/cr", async (context) => {
    const inspector = await inspectorOf(context, context.params.crd);
    const query = inspector && readQuery(context.request.url.searchParams);
    if (typeof query === "string") reply(context, 400, { error: query });
    else if (query) reply(context, 200, inspector.crs(query));
  });
  router.get("/katalog/:crd/cr/:first/:second?", async (context) => {
    const { crd, first, second } = context.params;
    const inspector = await inspectorOf(context, crd);
    const key = second ? `${first}/${second}` : first;
    const cr = await inspector?.cr(key);
    if (inspector) reply(context, cr ? 200 : 404, cr ?? { error: `"${crd}" has no CR "${key}"` });
  });
  router.get("/katalog/:crd/health", async (context) => {
    const report = findOperator(context, runtime, context.params.crd, "health")?.report();
    if (!report) return;
    const { name, state, healthy, reason, totalReconciles, errorRate, lastError } = report;
    const health = { name, state, healthy, reason, totalReconciles, errorRate, lastError };
    reply(context, healthy ? 200 : 503, fieldsFor(await verdictOn(context, name), health));
  });
}

function reply(context: Reply, status: number, body: object): void {
  send(context, jsonAnswer(status, body));
}

export function send({ response }: Reply, { status, contentType, text }: Answer): void {
  response.status = status;
  response.headers.set("content-type", contentType);
  if (status === 401) response.headers.set("www-authenticate", "Bearer");
  response.body = text;
}

export function replyNoRoute(context: Reply): void {
  reply(context, 404, { error: "No such route", routes: PATHS });
}

/** A hidden entry still counts toward `healthy`, so that the figure can be trusted. */
function overviewOf(runtime: RuntimeView, verdicts: ReadonlyMap<string, Verdict>): object {
  const all = runtime.operators().map((operator) => ({
    endpoints: operator.endpoints,
    inspector: operator.inspector,
    report: operator.report(),
  }));
  const shown = all.filter(({ endpoints }) => endpoints.enabled);
  return {
    name: runtime.name,
    healthy: all.every(({ report }) => report.healthy),
    leader: runtime.leader,
    total: shown.length,
    crds: shown.map(({ endpoints, inspector, report }) =>
      endpoints.info
        ? fieldsFor(verdicts.get(report.name), { ...report, ...briefOf(inspector.details()) })
        : { name: report.name }
    ),
    dependencies: Object.fromEntries(
      shown.filter(({ endpoints }) => endpoints.info).map(({ report }) => [report.name, report.dependsOn]),
    ),
  };
}

/** Undefined after replying 404. A hidden route looks the same as an unknown one. */
function findOperator(
  context: Reply,
  runtime: RuntimeView,
  name: string,
  route: keyof OperatorView["endpoints"],
): OperatorView | undefined {
  const visible = runtime.operators().filter(({ endpoints }) => endpoints.enabled && endpoints[route]);
  const operator = visible.find((candidate) => candidate.name === name);
  if (operator) return operator;
  const hint = suggestion(name, visible.map((candidate) => candidate.name));
  reply(context, 404, { error: `No CRD entry named "${name}"`, hint });
  return undefined;
}

function briefOf({ counts, activity: { perSecond, p95Ms } }: OperatorDetails): object {
  return { counts, activity: { perSecond, p95Ms } };
}

/** The query, or what is wrong with it. */
function readQuery(params: URLSearchParams): CrQuery | string {
  const [search, state, offset, limit] = ["search", "state", "offset", "limit"].map((name) =>
    params.get(name) || undefined
  );
  const known = CR_STATES.find((candidate) => candidate === state);
  if (state && !known) return `"state" must be one of ${CR_STATES.join(", ")}`;
  if (offset && !/^\d{1,9}$/.test(offset)) return '"offset" must be a whole number';
  if (limit && (!/^[1-9]\d*$/.test(limit) || Number(limit) > LARGEST_PAGE)) {
    return `"limit" must be from 1 to ${LARGEST_PAGE}`;
  }
  return { search, state: known, offset: Number(offset ?? 0), limit: limit ? Number(limit) : undefined };
}
