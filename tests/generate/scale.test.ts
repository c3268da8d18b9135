import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { compileKatalogTemplate } from "../../src/expression/functions.ts";
import { Diagnostics } from "../../src/katalog/diagnostics.ts";
import { load } from "../../src/load/load.ts";
import { Budget } from "../../src/template/mod.ts";
import { ork } from "../cli/ork.ts";
import { assertLines, linesOf } from "../katalog/support.ts";
import { runOrk, useFolder } from "../reload/support.ts";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { katalogOf, useOperator } from "../support/operator.ts";

const cluster = await useCluster();

const SCALE = "{ spec: spec.replicas, status: .status.replicas, selector: status.selector }";
const REPLICAS = "{{ .children.deployment.status.replicas | default 0 }}";
const SELECTOR = "{{ labelSelector .children.deployment }}";

function body(
  { scale = SCALE, spec = "replicas: integer = 1", status = "{}", wanted = "{{ .spec.replicas }}", ...more } = {},
) {
  const { fields = { replicas: REPLICAS, selector: SELECTOR }, rest = "" } = more;
  return `schema: { spec: { tier: string = a, ${spec} }, status: ${status}, scale: ${scale} }
operatorBox:
  onReconcile: { deployments: [{ image: web, replicas: '${wanted}' }] }
  status: { fields: ${JSON.stringify(Object.entries(fields).map(([path, value]) => ({ path, value })))} }
${rest}`;
}

async function loaded(...bodies) {
  const entries = bodies.map((text, at) =>
    `name: e${at}\napiTypes: { group: a.io, version: v${at + 1}, kind: App }\n${text}`
  );
  const diagnostics = new Diagnostics();
  const { katalog } = await load([{ name: "k", directory: ".", text: katalogOf(...entries) }], {}, diagnostics);
  return { versions: katalog.entries[0].crd?.spec.versions, lines: linesOf(diagnostics) };
}

describe("schema.scale", () => {
  it("takes each spelling of a path, and types the status fields", async () => {
    const nested = { "pods.count": REPLICAS, selector: SELECTOR };
    const { versions: [version], lines } = await loaded(
      body({ scale: "{ spec: .spec.replicas, status: pods.count, selector: selector }", fields: nested }),
    );
    assert.deepEqual(lines, []);
    assert.deepEqual(version.subresources.scale, {
      specReplicasPath: ".spec.replicas",
      statusReplicasPath: ".status.pods.count",
      labelSelectorPath: ".status.selector",
    });
    const { pods, selector } = version.schema.openAPIV3Schema.properties.status.properties;
    assert.deepEqual([pods.type, pods.properties.count, selector], ["object", { type: "integer" }, { type: "string" }]);
  });

  const scaleOf = (spec, status = "replicas") => ({ scale: `{ spec: ${spec}, status: ${status} }` });
  const writing = (replicas, selector = SELECTOR) => ({ fields: { replicas, selector } });
  for (
    const [options, pattern] of [
      [{ scale: "{ spec: spec.replicas }" }, /error: .*"status"/],
      [scaleOf("'a b'"), /error: .*a path such as spec\.replicas/],
      [
        scaleOf("spec.replcas"),
        /^k:8:\d+ error: .*"spec\.replcas", which is not in "schema\.spec" \| Did you mean "replicas"/,
      ],
      [
        scaleOf("spec.tier"),
        /error: Field "scale\.spec" needs a field of type integer, but "spec\.tier" has the type string/,
      ],
      [scaleOf("status.replicas"), /error: Field "scale\.spec" must be a field under spec/],
      [scaleOf("'spec.pools[0].size'"), /error: .*can't go through a list/],
      [
        scaleOf("replicas", "ready"),
        /error: .*"status\.ready", which is not in "schema\.status" or "operatorBox\.status/,
      ],
      [{ status: "{ replicas: string }" }, /error: Field "scale\.status" needs a field of type integer/],
      [
        { scale: "{ spec: replicas, status: replicas, selector: replicas }" },
        /error: Field "scale\.selector" needs a field of type string/,
      ],
      [writing("many"), /error: status\.replicas: Expected an integer/],
      [writing("{{ .spec.tier }}"), /error: \.spec\.tier is a string, but "scale\.status" needs/],
      [writing("{{ .spec.replicas }}/3"), /error: status\.replicas must be an integer/],
      [
        writing(REPLICAS, "{{ .children.deployment.spec.selector }}"),
        /error: .* is a map, but status\.selector must be a string/,
      ],
      [{ status: "{ replicas: integer }", fields: { selector: SELECTOR } }, /warning: Nothing writes status\.replicas/],
      [{ spec: "replicas: integer" }, /warning: spec\.replicas is optional/],
      [{ wanted: "{{ .spec.replicas | default 2 }}" }, /warning: "default" also replaces 0/],
      [
        { rest: "mutation: { rules: [{ field: spec.replicas, override: 2 }] }" },
        /warning: This rule undoes every scaling/,
      ],
    ]
  ) it(`reports ${JSON.stringify(options)}`, async () => assertLines((await loaded(body(options))).lines, pattern));

  it("belongs to each version, and warns if the highest has none", async () => {
    const { versions, lines } = await loaded(body(), "schema: { spec: { replicas: integer } }");
    assert.deepEqual(versions.map(({ name, subresources }) => [name, !!subresources.scale]), [["v2", false], [
      "v1",
      true,
    ]]);
    assertLines(lines, /note: Entry "e0" writes/, /warning: "kubectl scale" uses the highest version, and v2 has no/);
  });
});

describe("labelSelector", () => {
  const selectorOf = (given) => compileKatalogTemplate("{{ labelSelector .given }}").value({ given }, new Budget());

  it("prints a selector, and gives nil for one that would select everything", () => {
    const matchExpressions = [{ key: "c", operator: "NotIn", values: ["x", "y"] }, {
      key: "d",
      operator: "DoesNotExist",
    }];
    assert.equal(selectorOf({ matchLabels: { b: "2", a: "1" }, matchExpressions }), "a=1,b=2,c notin (x,y),!d");
    assert.equal(selectorOf({ metadata: {}, spec: { selector: { "a.io/b": "c" } } }), "a.io/b=c");
    assert.deepEqual([null, {}, { metadata: {} }, { matchLabels: {} }].map(selectorOf), [null, null, null, null]);
  });

  it("lets no text add a term", () => assert.throws(() => selectorOf({ a: "b,c!=d" }), /no label can have/));
});

it("a reload adds the subresource, and kubectl scales a CR through it", async () => {
  const op = await useOperator(cluster);
  const rest = `mutation: { rules: [{ field: spec.replicas, default: 2 }] }
validation: { rules: [{ field: spec.replicas, max: 5 }] }`;
  const katalog = (scale) => katalogOf(op.entry(body({ scale, rest })));
  const folder = useFolder({ "katalog.yaml": katalog("null") });
  const run = await runOrk(op, folder, ["--install-crds"]);
  await op.resourceOf("App", `${op.group}/v1`);
  await op.apply({ apiVersion: `${op.group}/v1`, kind: "App", metadata: { name: "a" }, spec: {} });
  await op.until("Deployment", "a-deployment");
  await run.settled();

  folder.save("next.yaml", katalog(SCALE));
  const flags = [`--kubeconfig=${cluster.kubeconfig}`, `--instance=${op.instance}`, `--namespace=${op.namespace}`];
  const { stdout } = await ork(["plan", "--file=next.yaml", ...flags], { cwd: folder.root });
  assert.match(stdout, /scale\.specReplicasPath.*\.spec\.replicas/);
  assert.match(
    (await run.after(() => (folder.save("katalog.yaml", katalog(SCALE)), run.hangUp()))).message,
    /^Reloaded/,
  );

  const path = `/apis/${op.group}/v1/namespaces/${op.namespace}/apps/a`;
  const scaleTo = (count) =>
    cluster.kubectl(["scale", `apps.${op.group}/a`, `--replicas=${count}`, `-n=${op.namespace}`]);
  async function assertRuns(count) {
    await op.until("Deployment", "a-deployment", ({ spec }) => spec.replicas === count);
    await eventually(async () => assert.equal((await op.client.read(`${path}/scale`)).status.replicas, count));
  }
  await eventually(() => scaleTo(3));
  await assertRuns(3);
  const { status: { selector } } = await op.client.read(`${path}/scale`);
  const pods = await op.client.list(await op.resourceOf("Pod"), { namespace: op.namespace, labelSelector: selector });
  assert.equal(pods.items.length, 3);
  const { managedFields } = (await op.client.read(path)).metadata;
  assert.deepEqual(managedFields.filter(({ manager, fieldsV1 }) => /^ork/.test(manager) && fieldsV1["f:spec"]), []);

  await scaleTo(9);
  await eventually(async () => assert.match(JSON.stringify((await op.client.read(path)).status), /ValidationFailed/));
  await assertRuns(3);

  await scaleTo(0);
  await assertRuns(0);
  assert.equal((await op.client.read(path)).spec.replicas, 0);
});

it("an hpa finds a custom child, and the field that it scales by is left to it", async () => {
  const op = await useOperator(cluster);
  const pool = op.entry(
    "schema: { spec: { size: integer!, tier: string }, status: { size: integer }, scale: { spec: size, status: size } }",
    "Pool",
  );
  const diagnostics = new Diagnostics();
  const { katalog } = await load([{ name: "k", directory: ".", text: katalogOf(pool) }], {}, diagnostics);
  const resource = await op.install(katalog.entries[0].crd);
  await op.crd();
  await op.start(op.entry(`
    operatorBox:
      onReconcile:
        custom:
          - { apiVersion: ${op.group}/v1, kind: Pool, metadata: { name: p }, spec: { size: 2, tier: "{{ .spec.tier }}" } }
        hpa:
          - { name: by-kind, scaleTargetRef: { kind: Pool }, maxReplicas: 5 }
          - { name: by-name, scaleTargetRef: { kind: Pool, name: p }, maxReplicas: 5 }`));
  await op.put("a", { tier: "x" });
  await op.until("Pool", "p");
  await op.patch("Pool", "p", { status: { conditions: [{ type: "Ready", status: "True" }], observedGeneration: 1 } }, {
    subresource: "status",
  });
  for (const name of ["by-kind", "by-name"]) {
    const { spec } = await op.until("HorizontalPodAutoscaler", name);
    assert.deepEqual(spec.scaleTargetRef, { apiVersion: `${op.group}/v1`, kind: "Pool", name: "p" });
  }
  await op.put("a", { tier: "y" });
  await op.until("Pool", "p", ({ spec }) => spec.tier === "y" && spec.size === 2);
  const scaling = { fieldManager: "autoscaler", type: "merge", subresource: "scale" };
  await op.client.patch(resource, { name: "p", namespace: op.namespace }, { spec: { replicas: 4 } }, scaling);
  await op.put("a", { tier: "z" });
  await op.until("Pool", "p", ({ spec }) => spec.tier === "z" && spec.size === 4);
  await op.assertQuiet();
});
