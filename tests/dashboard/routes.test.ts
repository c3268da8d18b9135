import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

import { it } from "node:test";
import { Ajv2020 } from "ajv/dist/2020.js";
import { parse } from "yaml";
import { ork, startOrk } from "../cli/ork.ts";
import { useCluster } from "../support/cluster.ts";

import { useScene } from "./scene.ts";

const cluster = await useCluster();

it("the routes list and explain CRs as their description says, with no Secret data and no writes", async () => {
  const op = await useScene(cluster);
  const writes = () => op.proxy.writes(({ resource }) => resource !== "events").length;
  const before = writes();
  const names = async (query) =>
    (await op.read(`/katalog/app/cr${query}`)).items.map(({ name, state }) => `${name} ${state}`);
  assert.deepEqual(await names(""), ["blocked stalled", "rude stalled", "fine ready"]);
  assert.deepEqual(await names("?offset=1&limit=1"), ["rude stalled"]);
  assert.deepEqual(await names("?state=ready&search=FI"), ["fine ready"]);
  for (const query of ["limit=0", "limit=1001", "offset=-1", "state=sad"]) {
    await op.read(`/katalog/app/cr?${query}`, 400);
  }
  await op.read("/katalog/app/cr/nowhere/fine", 404);
  await op.read("/?crd=app&cr=nowhere/fine", 404);
  const { children } = await op.read(`/katalog/app/cr/${op.namespace}/blocked`);
  assert.deepEqual(children.map(({ kind, state, after }) => [kind, state, after.length]), [
    ["Secret", "ready", 0],
    ["ConfigMap", "failed", 1],
    ["ServiceAccount", "waiting", 1],
  ]);

  const { password } = (await op.get("Secret", "fine-secret")).data;
  const description = await op.read("/openapi.json");
  // With this, a field that the description lacks fails too.
  const closed = JSON.parse(
    JSON.stringify(description.components).replaceAll('"required":', '"additionalProperties":false,"required":'),
  );
  const ajv = new Ajv2020({ strict: false });
  const answers = [await op.read("/?crd=app"), await op.read(`/?crd=app&cr=${op.namespace}/fine`)];
  for (const [path, { get }] of Object.entries(description.paths).filter(([, { get }]) => get)) {
    const status = path.endsWith("cr/{name}") ? 404 : 200;
    const answer = await op.read(
      path.replace("{crd}", "app").replace("{namespace}", op.namespace).replace("{name}", "fine"),
      status,
    );
    const schema = get.responses[status].content["application/json"]?.schema;
    if (schema) assert.ok(ajv.validate({ ...schema, components: closed }, answer), `${path}: ${ajv.errorsText()}`);
    answers.push(JSON.stringify(answer));
  }
  assert.ok(answers.length > 10);
  for (const secret of [password, atob(password)]) assert.ok(!answers.join().includes(secret));
  assert.equal(writes(), before);

  const exported = [...(await op.read("/metrics")).matchAll(/^# TYPE (\w+) (\w+)/gm)]
    .flatMap(([, name, type]) => type === "histogram" ? [`${name}_bucket`] : [name]);
  const file = (name) => readFileSync(new URL(`../../monitoring/${name}`, import.meta.url), "utf8");
  const { panels, templating } = JSON.parse(file("grafana-dashboard.json"));
  const queries = [
    ...parse(file("alerts.yaml")).groups.flatMap(({ rules }) => rules.map(({ expr }) => expr)),
    ...panels.flatMap(({ targets }) => targets.map(({ expr }) => expr)),
    ...templating.list.map(({ query }) => query),
  ];
  const named = new Set(queries.join(" ").match(/(?<![\w$])[a-z]+(_[a-z0-9]+)+(?![\w(])/g));
  assert.ok(named.size > 10);
  assert.deepEqual([...named].filter((name) => !exported.includes(name)), []);
  assert.match(await op.read("/metrics"), /^orkestra_resources\{crd="[^"]+Kind=App",state="stalled"\} 2$/m);

  // Prometheus sees no increase in a series' first sample, so these must be there before anything is counted.
  const series = await op.read("/metrics");
  assert.match(series, /^orkestra_drift_repairs_total\{crd="[^"]+Kind=App",kind="Secret"\} 0$/m);
  for (const kind of ["App", "Secret"]) {
    assert.ok(series.includes(`orkestra_watch_restarts_total{kind="${kind}",cause="error"} 0\n`), kind);
  }
  assert.ok(series.includes('orkestra_api_requests_total{verb="apply",code="429"} 0\n'));
});

it("ork status shows the three levels, with a CR's escapes made harmless", async () => {
  const op = await useScene(cluster);
  const status = (...args) => ork(["status", "--url", op.server.url, ...args]);
  const [overview, operator, cr, json, unknown] = await Promise.all([
    status(),
    status("app"),
    status("app", "blocked"),
    status("app", `${op.namespace}/fine`, "-o", "json"),
    status("ap"),
  ]);
  assert.match(
    overview.stdout,
    /^app +healthy +2 stalled, 1 ready[^]*Needs attention\n +app +\S+\/blocked +stalled +ConfigMap \S+ already exists/m,
  );
  assert.match(operator.stdout, /rude +stalled .*<script>.*\\u001b\[31m/);
  assert.ok(!`${overview.stdout}${operator.stdout}`.includes("\x1b"));
  assert.match(
    cr.stdout,
    /Secret blocked-secret +ready\n +└ ConfigMap blocked-config +failed +It already exists.*\n {4}└ ServiceAccount/,
  );
  assert.equal(JSON.parse(json.stdout).state, "ready");
  assert.deepEqual([unknown.code, unknown.stderr], [1, 'error: No CRD entry named "ap". Did you mean "app"?\n']);

  const watching = startOrk(["status", "--url", op.server.url, "app", "--watch"]);
  try {
    await watching.printed("stdout", /fine/);
    await op.put("later");
    await watching.printed("stdout", /later +ready/);
    await op.server.close();
    await watching.printed("stderr", /Cannot reach .*nothing is listening there/);
  } finally {
    await watching.stop("SIGINT");
  }
  assert.equal((await watching.ended).code, 0);
});
