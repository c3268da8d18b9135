import type { Context, Router } from "@oakserver/oak";
import { suggestion } from "../common/suggest.ts";
import type { OperatorReport, OperatorView, ReloadReport, RuntimeView } from "../runtime/view.ts";

type Reply = Pick<Context, "response">;

const PATHS = ["/katalog", "/katalog/{crd}", "/katalog/{crd}/health", "/healthz", "/readyz", "/metrics"];

export interface Routed {
  runtime: RuntimeView;
  /** While true, the process is not ready. */
  isStarting?(): boolean;
  reloadReport?(): ReloadReport | undefined;
}

export function addRoutes(router: Router, { runtime, isStarting, reloadReport }: Routed): void {
  router.get("/", (context) => reply(context, 200, { name: runtime.name, routes: PATHS }));
  router.get("/healthz", (context) => reply(context, 200, { status: "alive" }));
  router.get("/readyz", (context) => {
    if (!runtime.serving) reply(context, 503, { status: "stopping" });
    else if (isStarting?.()) reply(context, 503, { status: "starting" });
    else reply(context, 200, { status: "ready" });
  });
  router.get("/metrics", async ({ response }) => {
    const { contentType, text } = await runtime.metrics();
    response.headers.set("content-type", contentType);
    response.body = text;
  });
  router.get("/katalog", (context) => reply(context, 200, { ...overviewOf(runtime), reload: reloadReport?.() }));
  router.get("/katalog/:crd", (context) => {
    const report = reportOn(context, runtime, context.params.crd, "info");
    if (report) reply(context, 200, report);
  });
  router.get("/katalog/:crd/health", (context) => {
    const report = reportOn(context, runtime, context.params.crd, "health");
    if (!report) return;
    const { name, state, healthy, reason, totalReconciles, errorRate, lastError } = report;
    reply(context, healthy ? 200 : 503, { name, state, healthy, reason, totalReconciles, errorRate, lastError });
  });
}

export function reply({ response }: Reply, status: number, body: object): void {
  response.status = status;
  response.headers.set("content-type", "application/json; charset=utf-8");
  response.body = `${JSON.stringify(body, undefined, 2)}\n`;
}

export function replyNoRoute(context: Reply): void {
  reply(context, 404, { error: "No such route", routes: PATHS });
}

/** A hidden entry still counts toward `healthy`, so that the figure can be trusted. */
function overviewOf(runtime: RuntimeView): object {
  const all = runtime.operators().map((operator) => ({ endpoints: operator.endpoints, report: operator.report() }));
  const shown = all.filter(({ endpoints }) => endpoints.enabled);
  return {
    name: runtime.name,
    healthy: all.every(({ report }) => report.healthy),
    leader: runtime.leader,
    total: shown.length,
    crds: shown.map(({ endpoints, report }) => endpoints.info ? report : { name: report.name }),
    dependencies: Object.fromEntries(
      shown.filter(({ endpoints }) => endpoints.info).map(({ report }) => [report.name, report.dependsOn]),
    ),
  };
}

/** The entry's report, or undefined after replying 404. A hidden route looks the same as an unknown one. */
function reportOn(
  context: Reply,
  runtime: RuntimeView,
  name: string,
  route: keyof OperatorView["endpoints"],
): OperatorReport | undefined {
  const visible = runtime.operators().filter(({ endpoints }) => endpoints.enabled && endpoints[route]);
  const operator = visible.find((candidate) => candidate.name === name);
  if (operator) return operator.report();
  const hint = suggestion(name, visible.map((candidate) => candidate.name));
  reply(context, 404, { error: `No CRD entry named "${name}"`, hint });
  return undefined;
}
