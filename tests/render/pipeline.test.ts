import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { OfflineCluster } from "../../src/render/offline.ts";
import { runPipeline } from "../../src/render/pipeline.ts";
import { assess } from "../../src/render/progress.ts";
import { renderStatus } from "../../src/render/status.ts";
import { compile } from "../support/operator.ts";
import { appKatalog, object, renderer } from "./rendering.ts";

const NOT_RUN = { is: "not run", mayExist: true };
const ran = (values, resources) => ({ is: "ran", output: { values, resources } });

function app(spec) {
  return { apiVersion: "test.io/v1", kind: "App", metadata: { name: "web", namespace: "home" }, spec };
}

async function prepared(box, entry) {
  const { revisions } = await compile(appKatalog(box, entry));
  return new OfflineCluster({ revisions, conversions: [] }).prepare(app({}), []);
}

/** The declarations that are marked as waiting for the hook. */
function awaiting({ children, unplaced }) {
  return [
    ...unplaced.filter(({ awaitsHook }) => awaitsHook).map(({ field }) => field),
    ...children.filter(({ awaitsHook }) => awaitsHook).map(({ candidates }) => candidates[0].declaration.id),
  ].sort();
}

describe("the pipeline's verdict", () => {
  const BOX = 'onReconcile: { configMaps: [{ data: { size: "{{ .spec.size }}", tier: "{{ .spec.tier }}" } }] }';
  const ENTRY = `
    schema: { spec: { size: integer = 1, tier: string } }
    mutation: { rules: [{ field: spec.tier, default: basic }] }
    validation: { rules: [{ field: spec.size, max: 5 }] }`;

  it("falls back on the last accepted spec, and says whether the rules still accept that", async () => {
    const { revision, world } = await prepared(BOX, ENTRY);
    function outcome(size, earlier) {
      const { verdict, render } = runPipeline(revision, app({ size }), world, earlier && app({ size: earlier }));
      const { rendering, stall } = render(NOT_RUN);
      return [verdict, stall?.message ?? rendering.children[0].desired.manifest.data];
    }
    assert.deepEqual(outcome(undefined, 2), ["accepted", { size: "1", tier: "basic" }]);
    assert.deepEqual(outcome(9, 2), ["reverted", { size: "2", tier: "basic" }]);
    assert.deepEqual(outcome(9, 7), ["frozen", { size: "7", tier: "basic" }]);
    assert.deepEqual(outcome(9), ["denied", "spec.size must be at most 5, but it is 9"]);
  });

  it("applies the schema only to a CR that no API server has seen", async () => {
    const { revision, world } = await prepared(BOX, ENTRY);
    const cr = app({ size: 2, colour: "red" });
    assert.equal(runPipeline(revision, cr, world).denial.message, "spec.colour is not in the schema");
    assert.equal(runPipeline(revision, cr, { ...world, apiServer: undefined }).verdict, "accepted");
  });
});

describe("the pipeline's reads", () => {
  const BOX = `
    cross:
      - { apiVersion: v1, kind: ConfigMap, as: shared, selector: { name: shared } }
      - { apiVersion: far.io/v1, kind: Far, as: far, selector: { name: x } }
    onReconcile: { configMaps: [{ data: { a: '{{ required "needs a" .spec.a }}' } }] }`;

  it("lists the objects and the missing kinds, even after a stall", async () => {
    const { revision, world } = await prepared(BOX);
    const shared = object("ConfigMap", "shared");
    const findKind = (query) => query.kind === "Far" ? undefined : world.findKind(query);
    const { render } = runPipeline(revision, app({}), { ...world, findKind, read: () => [shared] });
    const { reads, stall } = render(NOT_RUN);
    assert.match(stall.message, /needs a/);
    assert.deepEqual(reads.map(({ is, query, found }) => [is, query.name ?? query.kind, found]), [
      ["objects", "shared", [shared]],
      ["missing kind", "Far", undefined],
    ]);
  });

  it("lets an exception from the World through", async () => {
    const { revision, world } = await prepared(BOX);
    const loading = new Error("still loading");
    const { render } = runPipeline(revision, app({}), { ...world, read: () => assert.fail(loading) });
    assert.throws(() => render(NOT_RUN), (error) => error === loading);
  });
});

describe("a hook that has not run", () => {
  it("holds back a workload that it names, and whatever takes a default from that", async () => {
    const render = await renderer(`
      onReconcile:
        deployments: [{ id: app, name: "app-{{ .hook.id }}", image: web }]
        hpa: [{ id: scaler, maxReplicas: 3 }]
        services: [{ id: front, name: app-7, port: 80 }]
        configMaps:
          - { id: plain, name: plain, data: { a: b } }
          - { id: later, name: later, after: [app], data: { a: b } }
          - { id: reader, name: reader, data: { a: '{{ .children.app.metadata.name | default "none" }}' } }`);
    const before = render({}, { hook: NOT_RUN });
    assert.deepEqual(awaiting(before), ["app", "front", "reader", "scaler"]);
    assert.deepEqual(before.manifests.flatMap((manifest) => manifest?.metadata.name ?? []).sort(), ["later", "plain"]);
    const unmarked = [...assess(before, before.world)].filter(([, blocker]) => !blocker.awaitsHook);
    assert.deepEqual(unmarked.map(([key]) => key), ["/ConfigMap home/plain"]);

    const { manifests } = render({}, { hook: ran({ id: 7 }) });
    assert.equal(manifests.find(({ kind }) => kind === "HorizontalPodAutoscaler").spec.scaleTargetRef.name, "app-7");
  });

  it("may yet return the workload that an hpa needs", async () => {
    const render = await renderer("onReconcile: { hpa: [{ id: scaler, maxReplicas: 3 }] }");
    assert.deepEqual(awaiting(render({}, { hook: NOT_RUN })), ["scaler"]);
    assert.throws(() => render({}, { hook: ran({}) }), /no Deployment or StatefulSet is declared/);
  });

  it("gives no default for a value, a variable or a cross read that depends on it", async () => {
    const render = await renderer(`
      vars: { size: '{{ .cross.picked.data.size | default "small" }}' }
      cross: [{ apiVersion: v1, kind: ConfigMap, as: picked, selector: { name: "{{ .hook.source }}" } }]
      onReconcile:
        configMaps:
          - { id: direct, name: a, data: { size: '{{ .hook.source | default "small" }}' } }
          - { id: crossed, name: b, data: { size: '{{ .cross.picked.data.size | default "small" }}' } }
          - { id: variable, name: c, data: { size: "{{ .vars.size }}" } }`);
    const observed = [object("ConfigMap", "large", { data: { size: "large" } })];
    const before = render({}, { observed, hook: NOT_RUN });
    assert.deepEqual(awaiting(before), ["crossed", "direct", "variable"]);
    assert.deepEqual(before.manifests, [undefined, undefined, undefined]);
    const sizes = (hook) => render({}, { observed, hook }).manifests.map(({ data }) => data.size);
    assert.deepEqual(sizes(ran({ source: "large" })), ["large", "large", "large"]);
    assert.deepEqual(sizes(ran({})), ["small", "small", "small"]);
  });

  it("leaves a condition open, unless the CR has settled it", async () => {
    const render = await renderer(`
      onCreate:
        secrets: [{ id: half, data: { a: b } }]
      onReconcile:
        secrets: [{ id: rest, when: ["{{ .hook.on }}"], data: { c: d } }]
        configMaps:
          - { id: either, name: same, when: ["{{ .hook.on }}"], data: { a: b } }
          - { id: or, name: same, when: ["{{ not .hook.on }}"], data: { a: c } }
          - { id: settled, when: ["{{ .spec.wanted }}", "{{ .hook.on }}"], data: { a: b } }`);
    const rendering = render({}, { hook: NOT_RUN });
    assert.deepEqual(awaiting(rendering), ["either", "half", "or", "rest"]);
    assert.ok(rendering.sparedKinds.has("/ConfigMap"));
  });

  it("leaves readiness and the status fields that read it as they are", async () => {
    const { revision, world } = await prepared(`
      onReconcile: { configMaps: [{ readyWhen: ["{{ .hook.done }}"], once: true }] }
      status:
        fields: [{ path: id, value: '{{ .hook.id | default "none" }}' }, { path: name, value: "{{ .metadata.name }}" }]`);
    const live = { ...world, child: (_, { name }) => object("ConfigMap", name) };
    const cr = { ...app({}), status: { id: "7" } };
    const { rendering } = runPipeline(revision, cr, live).render(NOT_RUN);
    assert.deepEqual([...assess(rendering, live).values()].map(({ awaitsHook }) => awaitsHook), [true]);
    const { scope } = rendering;
    const { status } = renderStatus({ declared: revision.status, cr, type: world.kind.type, scope, now: new Date(0) });
    assert.deepEqual([status.id, status.name], ["7", "web"]);
  });

  it("changes nothing for an entry that has no hook", async () => {
    const render = await renderer(`onReconcile: { configMaps: [{ data: { a: '{{ .hook.a | default "b" }}' } }] }`);
    assert.deepEqual(render({}, { hook: { is: "not run" } }).first.data, { a: "b" });
  });
});
