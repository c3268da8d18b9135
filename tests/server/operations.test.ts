import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { UserError } from "../../src/common/errors.ts";
import { silentLogger } from "../../src/common/logger.ts";
import { serveOperations } from "../../src/http/operations.ts";

const BRIEF = { counts: { ready: 1 }, activity: { perSecond: 2, p95Ms: 3 } };

function operator(name, report = {}, endpoints = {}) {
  const figures = { state: "healthy", healthy: true, dependsOn: [], totalReconciles: 4, errorRate: 0, lastError: null };
  return {
    name,
    endpoints: { enabled: true, health: true, info: true, ...endpoints },
    report: () => ({ name, ...figures, ...report }),
    inspector: { details: () => BRIEF },
  };
}

/** Serves these operators for as long as `test` runs. */
async function serving(operators, test, log = silentLogger) {
  const runtime = {
    name: "shop",
    leader: true,
    serving: true,
    operators: () => operators,
    metrics: () => Promise.resolve({ contentType: "text/plain; version=0.0.4; charset=utf-8", text: "up 1\n" }),
  };
  const { url, close } = await serveOperations({ listen: { host: "127.0.0.1", port: 0 }, runtime, log });
  async function get(path, init) {
    const response = await fetch(`${url}${path}`, init);
    const text = await response.text();
    const body = text && response.headers.get("content-type").startsWith("application/json") ? JSON.parse(text) : text;
    return { status: response.status, headers: response.headers, body };
  }
  try {
    await test({ get, runtime, url });
  } finally {
    await close();
  }
}

describe("the operations routes", () => {
  const waiting = { state: "waiting", healthy: false, reason: "Its CRD is not installed", dependsOn: ["database"] };
  const operators = [operator("database"), operator("website", waiting)];

  it("describe the Katalog and each entry", () =>
    serving(operators, async ({ get }) => {
      assert.deepEqual((await get("/katalog")).body, {
        name: "shop",
        healthy: false,
        leader: true,
        total: 2,
        crds: operators.map((one) => ({ ...one.report(), ...BRIEF })),
        dependencies: { database: [], website: ["database"] },
      });
      assert.deepEqual((await get("/katalog/website/?x=1")).body, { ...operators[1].report(), ...BRIEF });
    }));

  it("answer 503 with the reason for an unhealthy entry only", () =>
    serving(operators, async ({ get }) => {
      assert.equal((await get("/katalog/database/health")).status, 200);
      const { status, body } = await get("/katalog/website/health");
      assert.deepEqual([status, body.state, body.reason, body.totalReconciles], [503, "waiting", waiting.reason, 4]);
    }));

  it("are ready whatever the entries' health, until shutdown begins", () =>
    serving(operators, async ({ get, runtime }) => {
      assert.equal((await get("/readyz")).status, 200);
      runtime.serving = false;
      assert.deepEqual([(await get("/readyz")).status, (await get("/healthz")).status], [503, 200]);
    }));

  it("serve metrics under their own content type", () =>
    serving([], async ({ get }) => {
      const { headers, body } = await get("/metrics");
      assert.deepEqual([headers.get("content-type"), body], ["text/plain; version=0.0.4; charset=utf-8", "up 1\n"]);
    }));

  it("answer a probe alike with a query, a final slash or HEAD", () =>
    serving([], async ({ get }) => {
      for (const path of ["/readyz?verbose", "/readyz/"]) assert.deepEqual((await get(path)).body, { status: "ready" });
      const { status, headers, body } = await get("/metrics", { method: "HEAD" });
      assert.deepEqual([status, headers.get("content-length"), body], [200, "5", ""]);
    }));

  it("answer 404 in JSON for anything unknown", () =>
    serving(operators, async ({ get }) => {
      const hint = 'Did you mean "website"?';
      assert.deepEqual((await get("/katalog/websit")).body, { error: 'No CRD entry named "websit"', hint });
      for (const path of ["/nope", "//katalog", "/katalog/constructor/health"]) {
        const { status, body } = await get(path);
        assert.deepEqual([status, typeof body.error], [404, "string"], path);
      }
    }));

  it("answer 400 for a malformed path", () =>
    serving(operators, async ({ get }) => {
      const { status, body } = await get("/katalog/%E0%A4%A");
      assert.deepEqual([status, body], [400, { error: "The path is malformed" }]);
    }));

  it("hide what an entry's endpoints switch off", () =>
    serving([
      operator("private", { healthy: false }, { enabled: false }),
      operator("no-info", {}, { info: false }),
      operator("no-health", {}, { health: false }),
    ], async ({ get }) => {
      const paths = ["private", "private/health", "no-info", "no-info/health", "no-health", "no-health/health"];
      const replies = await Promise.all(paths.map((path) => get(`/katalog/${path}`)));
      assert.deepEqual(replies.map(({ status }) => status), [404, 404, 404, 200, 200, 404]);
      const { body } = await get("/katalog");
      assert.deepEqual([body.total, body.healthy, body.crds[0]], [2, false, { name: "no-info" }]);
      assert.doesNotMatch(JSON.stringify([body, (await get("/katalog/privat")).body]), /private/);
    }));

  it("take GET and HEAD only", () =>
    serving(operators, async ({ get }) => {
      const head = await get("/katalog", { method: "HEAD" });
      assert.deepEqual([head.status, head.body], [200, ""]);
      for (const method of ["POST", "PUT", "PATCH", "DELETE"]) {
        const { status, headers, body } = await get("/katalog", { method, body: "{}" });
        assert.deepEqual([status, headers.get("allow")], [405, "GET, HEAD"]);
        assert.match(body.error, /read-only/);
      }
    }));

  it("log the cause of a failure, keep it out of the reply, and carry on", () => {
    const logged = [];
    return serving([], async ({ get, runtime }) => {
      runtime.metrics = () => Promise.reject(new Error("Boom"));
      runtime.operators = () => assert.fail("Boom");
      for (const path of ["/metrics", "/katalog"]) {
        const { status, body } = await get(path);
        assert.equal(status, 500);
        assert.doesNotMatch(body.error, /Boom/);
        assert.deepEqual(logged.splice(0), [{ path, error: "Boom" }]);
      }
      assert.equal((await get("/healthz")).status, 200);
    }, { ...silentLogger, error: (_message, fields) => logged.push(fields) });
  });

  it("refuse a taken port in one line", () =>
    serving([], async ({ runtime, url }) => {
      const listen = { host: "127.0.0.1", port: Number(new URL(url).port) };
      const error = await serveOperations({ listen, runtime, log: silentLogger }).catch((error) => error);
      assert.ok(error instanceof UserError);
      assert.equal(error.message, `Cannot listen on "127.0.0.1:${listen.port}": the port is already in use`);
    }));
});
