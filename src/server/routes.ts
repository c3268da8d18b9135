import type { Context, Router } from "@oakserver/oak";
import { suggestion } from "../common/suggest.ts";
import { CR_STATES, type CrQuery, type OperatorInsight } from "../runtime/insight.ts";
import type { OperatorView, ReloadReport, RuntimeView } from "../runtime/view.ts";
import { type Answer, jsonAnswer } from "./answer.ts";
import type { Dashboard } from "./dashboard/mod.ts";
import { LARGEST_PAGE, openApiDocument, PATHS } from "./openapi.ts";
import { type Probed, PROBES } from "./probes.ts";

type Reply = Pick<Context, "response">;

export interface Routed extends Probed {
  reloadReport?(): ReloadReport | undefined;
}

export function addRoutes(router: Router, routed: Routed): void {
  const { runtime, reloadReport } = routed;
  let dashboard: Promise<Dashboard> | undefined;
  router.get("/", async ({ request, response }) => {
    // Loaded on demand, so that a runtime that nobody looks at doesn't pay for it.
    dashboard ??= import("./dashboard/mod.ts").then(({ Dashboard }) => new Dashboard());
    const { status, headers, html } = await (await dashboard).render(
      runtime,
      reloadReport?.(),
      request.url.searchParams,
      new Date(),
    );
    response.status = status;
    for (const [name, value] of Object.entries(headers)) response.headers.set(name, value);
    response.body = html;
  });
  router.get("/openapi.json", (context) => reply(context, 200, openApiDocument()));
  for (const [path, probe] of PROBES) router.get(path, async (context) => send(context, await probe(routed)));
  router.get("/katalog", (context) => reply(context, 200, { ...overviewOf(runtime), reload: reloadReport?.() }));
  router.get("/katalog/:crd", (context) => {
    const operator = findOperator(context, runtime, context.params.crd, "info");
    if (operator) reply(context, 200, { ...operator.report(), ...operator.inspector.insight() });
  });
  router.get("/katalog/:crd/cr", (context) => {
    const operator = findOperator(context, runtime, context.params.crd, "info");
    const query = operator && readQuery(context.request.url.searchParams);
    if (typeof query === "string") reply(context, 400, { error: query });
    else if (query) reply(context, 200, operator.inspector.crs(query));
  });
  router.get("/katalog/:crd/cr/:first/:second?", async (context) => {
    const { crd, first, second } = context.params;
    const operator = findOperator(context, runtime, crd, "info");
    const key = second ? `${first}/${second}` : first;
    const cr = await operator?.inspector.cr(key);
    if (operator) reply(context, cr ? 200 : 404, cr ?? { error: `"${crd}" has no CR "${key}"` });
  });
  router.get("/katalog/:crd/health", (context) => {
    const report = findOperator(context, runtime, context.params.crd, "health")?.report();
    if (!report) return;
    const { name, state, healthy, reason, totalReconciles, errorRate, lastError } = report;
    reply(context, healthy ? 200 : 503, { name, state, healthy, reason, totalReconciles, errorRate, lastError });
  });
}

function reply(context: Reply, status: number, body: object): void {
  send(context, jsonAnswer(status, body));
}

export function send({ response }: Reply, { status, contentType, text }: Answer): void {
  response.status = status;
  response.headers.set("content-type", contentType);
  response.body = text;
}

export function replyNoRoute(context: Reply): void {
  reply(context, 404, { error: "No such route", routes: PATHS });
}

/** A hidden entry still counts toward `healthy`, so that the figure can be trusted. */
function overviewOf(runtime: RuntimeView): object {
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
      endpoints.info ? { ...report, ...briefOf(inspector.insight()) } : { name: report.name }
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

function briefOf({ counts, activity: { perSecond, p95Ms } }: OperatorInsight): object {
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
