// The OpenAPI description of the routes. A test holds it to what they really answer.
import type { JsonObject } from "../common/json.ts";
import { VERSION } from "../common/version.ts";
import { CR_STATES, DEFAULT_PAGE, LARGEST_PAGE } from "../controller/details.ts";
import { PHASES } from "../metadata/rollout.ts";

const text = { type: "string" };
const count = { type: "integer", minimum: 0 };
const number = { type: "number" };
const flag = { type: "boolean" };
const time = { type: "string", description: "RFC 3339" };

const oneOf = (...values: readonly string[]): JsonObject => ({ type: "string", enum: [...values] });
const listOf = (items: JsonObject): JsonObject => ({ type: "array", items });
const ref = (name: string): JsonObject => ({ $ref: `#/components/schemas/${name}` });

/** A name that ends in `?` is optional. */
function objectOf(fields: Record<string, JsonObject>): JsonObject {
  const properties = Object.entries(fields).map(([name, schema]) => [name.replace("?", ""), schema]);
  const required = Object.keys(fields).filter((name) => !name.endsWith("?"));
  return { type: "object", properties: Object.fromEntries(properties), required };
}

const health = {
  name: text,
  state: oneOf("waiting", "starting", "healthy", "standby", "degraded", "stopped"),
  healthy: flag,
  "reason?": text,
  totalReconciles: count,
  errorRate: number,
  "lastError?": { type: ["string", "null"] },
  "rollout?": ref("Rollout"),
};
const rates = { perSecond: number, p95Ms: number };
const report = {
  ...health,
  "description?": text,
  gvk: text,
  "leader?": text,
  workers: count,
  workersActive: count,
  resync: text,
  dependsOn: listOf(text),
  queueDepth: count,
  resourceCount: count,
  conversion: objectOf({
    enabled: flag,
    total: count,
    success: count,
    failures: count,
    avgLatencyMs: number,
    p95LatencyMs: number,
  }),
  counts: objectOf(Object.fromEntries(CR_STATES.map((state) => [state, count]))),
};
const due = { name: text, trigger: oneOf("change", "schedule", "when", "rotation", "request"), "message?": text };
const begun = { ...due, run: count, startedAt: time, "step?": text };

const summary = {
  "operation?": text,
  name: text,
  "namespace?": text,
  state: oneOf(...CR_STATES),
  "reason?": text,
  "message?": text,
  "createdAt?": time,
};
const refusal = objectOf({
  cause: text,
  errors: listOf(objectOf({ message: text, "position?": text, "hint?": text })),
});

const SCHEMAS: JsonObject = {
  Error: objectOf({ error: text, "hint?": text }),
  Probe: objectOf({ status: oneOf("alive", "ready", "starting", "stopping") }),
  Health: objectOf(health),
  Rollout: objectOf({
    phase: oneOf(...PHASES),
    needsAction: flag,
    "message?": text,
    "problem?": text,
    "id?": text,
    revision: count,
    target: count,
    stable: count,
    total: count,
    updated: count,
    ready: count,
    held: count,
    "heldCrs?": listOf(text),
    wave: count,
    waves: count,
    "soakEndsAt?": time,
    "pausedBy?": oneOf("command", "katalog", "older replica"),
    "undoneBy?": oneOf("command", "failure"),
    "waitingFor?": objectOf({ cr: text, "child?": text, reason: text, message: text }),
    "failure?": objectOf({
      revision: count,
      cause: oneOf("stalled", "timeout"),
      reason: text,
      at: time,
      "childKind?": text,
      "cr?": text,
      "child?": text,
      "message?": text,
    }),
    "deletions?": objectOf({
      crs: count,
      kinds: { type: "object", additionalProperties: count },
      "isEstimate?": flag,
      "children?": listOf(objectOf({ cr: text, kind: text, name: text, action: oneOf("delete", "recreate") })),
    }),
  }),
  Katalog: objectOf({
    name: text,
    healthy: flag,
    leader: flag,
    total: count,
    crds: listOf({
      anyOf: [objectOf({ ...report, activity: objectOf(rates) }), { ...objectOf({ name: text }), maxProperties: 1 }],
    }),
    dependencies: { type: "object", additionalProperties: listOf(text) },
    "reload?": objectOf({
      generation: count,
      loadedAt: time,
      refused: { anyOf: [refusal, { type: "null" }] },
      warnings: listOf(text),
    }),
  }),
  Operator: objectOf({
    ...report,
    activity: objectOf({
      ...rates,
      stepSeconds: count,
      samples: listOf(objectOf({ reconciles: count, errors: count, p95Ms: number })),
    }),
    "settings?": { type: "object", additionalProperties: { type: ["string", "number", "boolean"] } },
    "sources?": listOf(text),
    "recentErrors?": listOf(objectOf({ at: time, object: text, message: text })),
  }),
  CrPage: objectOf({ total: count, offset: count, limit: count, items: listOf(objectOf(summary)) }),
  Cr: objectOf({
    ...summary,
    "generation?": count,
    "revision?": count,
    conditions: listOf(
      objectOf({ type: text, status: text, "reason?": text, "message?": text, "lastTransitionTime?": time }),
    ),
    children: listOf(objectOf({
      key: text,
      kind: text,
      name: text,
      "namespace?": text,
      state: oneOf("failed", "waiting", "ready", "undeclared"),
      "message?": text,
      after: listOf(text),
      "crd?": text,
    })),
    "operations?": objectOf({
      "current?": objectOf({ ...begun, "attempt?": count, "failedStep?": text }),
      "waiting?": listOf(objectOf(due)),
      "recent?": listOf(objectOf({ ...begun, endedAt: time, result: oneOf("Succeeded", "Failed", "Abandoned") })),
    }),
    history: listOf(objectOf({ at: time, type: oneOf("Normal", "Warning"), reason: text, message: text })),
  }),
};

function json(description: string, schema: string): JsonObject {
  return { description, content: { "application/json": { schema: ref(schema) } } };
}

function plain(description: string, mediaType: string): JsonObject {
  return { description, content: { [mediaType]: {} } };
}

const NOT_FOUND = { 404: json("There is no such entry or CR, or the entry hides this route", "Error") };
const CLOSED = {
  401: json("The caller is not on loopback, and has no valid token", "Error"),
  403: json("The token may not list the kind", "Error"),
  429: json("Too many tokens are being checked", "Error"),
  503: json("The runtime cannot check tokens", "Error"),
};
const TOKEN = {
  type: "http",
  scheme: "bearer",
  description: "A Kubernetes token that may list an entry's kind. Without one, a caller that is not on loopback gets " +
    "no CR, and no reason, lastError, recentErrors, settings, sources or reload errors. Of a rollout it gets " +
    "no name and no message",
};
const LISTING = { search: text, state: oneOf(...CR_STATES), offset: count };

const ROUTES: Record<string, { summary: string; responses: JsonObject; query?: Record<string, JsonObject> }> = {
  "/": {
    summary: "The dashboard",
    query: { crd: text, cr: text, ...LISTING },
    responses: {
      200: plain("A page", "text/html"),
      404: plain("There is no such entry or CR", "text/html"),
      ...CLOSED,
    },
  },
  "/katalog": { summary: "Every operator", responses: { 200: json("The overview", "Katalog") } },
  "/katalog/{crd}": { summary: "One operator", responses: { 200: json("Its figures", "Operator"), ...NOT_FOUND } },
  "/katalog/{crd}/health": {
    summary: "One operator's health",
    responses: { 200: json("It is healthy", "Health"), 503: json("It is not, and why", "Health"), ...NOT_FOUND },
  },
  "/katalog/{crd}/cr": {
    summary: "An operator's CRs, failing ones first",
    query: { ...LISTING, limit: { type: "integer", minimum: 1, maximum: LARGEST_PAGE, default: DEFAULT_PAGE } },
    responses: { 200: json("One page", "CrPage"), 400: json("The query is wrong", "Error"), ...NOT_FOUND, ...CLOSED },
  },
  "/katalog/{crd}/cr/{namespace}/{name}": {
    summary: "One CR",
    responses: { 200: json("How it stands", "Cr"), ...NOT_FOUND, ...CLOSED },
  },
  "/katalog/{crd}/cr/{name}": {
    summary: "One cluster-scoped CR",
    responses: { 200: json("How it stands", "Cr"), ...NOT_FOUND, ...CLOSED },
  },
  "/healthz": { summary: "Liveness", responses: { 200: json("The process is alive", "Probe") } },
  "/readyz": {
    summary: "Readiness",
    responses: { 200: json("It is serving", "Probe"), 503: json("It is starting or stopping", "Probe") },
  },
  "/metrics": { summary: "Metrics", responses: { 200: plain("Prometheus text", "text/plain") } },
  "/openapi.json": { summary: "This description", responses: { 200: plain("OpenAPI 3.1", "application/json") } },
};

const REVIEWS = { "/convert": "ConversionReview", "/validate": "AdmissionReview", "/mutate": "AdmissionReview" };

export const PATHS: readonly string[] = Object.keys(ROUTES);

export function openApiDocument(): JsonObject {
  const routes = Object.entries(ROUTES).map(([path, { summary, responses, query = {} }]) => {
    const parameters = [
      ...[...path.matchAll(/\{(\w+)\}/g)].map(([, name]) => ({ name, in: "path", required: true, schema: text })),
      ...Object.entries(query).map(([name, schema]) => ({ name, in: "query", schema })),
    ];
    // Loopback needs no token.
    const security = ["/", "/metrics"].includes(path) || path.startsWith("/katalog") ? [{ kubernetes: [] }, {}] : [];
    return [path, { get: { summary, parameters, responses, security } }];
  });
  const host = { default: "127.0.0.1:8443" };
  const reviews = Object.entries(REVIEWS).map(([path, kind]) => [path, {
    servers: [{ url: "https://{host}", description: "The webhook port", variables: { host } }],
    post: {
      summary: "For the API server only",
      requestBody: { ...plain(`A Kubernetes ${kind}, v1`, "application/json"), required: true },
      responses: {
        200: plain(`The ${kind}, with its response`, "application/json"),
        400: { description: "The review is malformed" },
        413: { description: "The review is too large" },
      },
    },
  }]);
  return {
    openapi: "3.1.0",
    info: { title: "Orkestra", version: VERSION, license: { name: "Apache-2.0", identifier: "Apache-2.0" } },
    paths: Object.fromEntries([...routes, ...reviews]),
    components: { schemas: SCHEMAS, securitySchemes: { kubernetes: TOKEN } },
  };
}
