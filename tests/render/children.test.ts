import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { object, renderer } from "./rendering.ts";

describe("blocks and patches", () => {
  it("merges onReconcile over onCreate", async () => {
    const run = await renderer(`
      onReconcile: { configMaps: [{ data: { b: 2 } }] }
      onCreate: { configMaps: [{ data: { a: 1, b: 1 } }, { name: plain }] }`);
    const { first, children } = run();
    assert.deepEqual(first.data, { a: "1", b: "2" });
    assert.deepEqual(children.map(({ options }) => options.reconcile), [true, false]);
  });

  it("refuses one object twice in a block, unless one is skipped", async () => {
    const run = await renderer('onCreate: { configMaps: [{}, { when: "{{ .spec.on }}" }] }');
    assert.deepEqual(run().names, ["web-config"]);
    assert.throws(() => run({ on: true }), /configMaps\[0\] is also ConfigMap home\/web-config/);
  });

  it("merges a patch's lists by name, and removes with null", async () => {
    const run = await renderer(`onCreate:
      pods:
        - image: a
          workingDirectory: /w
          env: { A: 1 }
          volumeMounts: [{ name: v, mountPath: /a }, { name: v, mountPath: /b }]
          patch:
            spec:
              containers:
                - { name: side, image: b }
                - { name: main, workingDir: null, env: "{{ .spec.env }}", volumeMounts: [{ name: w, mountPath: /c }] }`);
    const [main, side] = run({ env: [] }).first.spec.containers;
    assert.deepEqual([main.image, side.image, main.workingDir], ["a", "b", undefined]);
    assert.deepEqual(main.env, [{ name: "A", value: "1" }]);
    assert.deepEqual(main.volumeMounts.map(({ mountPath }) => mountPath), ["/a", "/b", "/c"]);
  });

  it("keeps its marks on a child whose labels are ignored", async () => {
    const run = await renderer("onReconcile: { configMaps: [{ labels: { a: b }, ignore: [metadata.labels] }] }");
    const [{ desired, ownership }] = run().children;
    assert.equal(desired.manifest.metadata.labels.a, "b");
    assert.deepEqual(desired.managed.metadata.labels, ownership.labels);
  });

  it("leaves replicas to an autoscaler for as long as it exists", async () => {
    const run = await renderer(`onCreate:
      deployments: [{ image: a, replicas: 2, reconcile: true }]
      hpa: [{ maxReplicas: 5, when: "{{ .spec.auto }}" }]`);
    const replicas = ({ children }) => children[0].desired.managed.spec.replicas;
    const scaled = run({ auto: true });
    assert.deepEqual([replicas(run()), replicas(scaled)], [2, undefined]);
    assert.equal(replicas(run({}, { observed: [scaled.manifests[1]] })), undefined);
  });

  it("renders a once child only while it is absent", async () => {
    const run = await renderer('onCreate: { secrets: [{ once: true, data: { p: "{{ randomHex 16 }}" } }] }');
    assert.notEqual(run().first.data.p, run().first.data.p);
    assert.deepEqual(run({}, { observed: [run().first] }).manifests, [undefined]);
  });
});

describe("names and keys", () => {
  it("fits default names, keeping them distinct", async () => {
    const run = await renderer("onCreate: { services: [{ port: 80 }], statefulSets: [{ image: a }] }");
    const [a, b] = ["a", "b"].map((end) => run({}, { metadata: { name: `1.${"x".repeat(80)}${end}` } }).names);
    assert.match(a[0], /^[a-z][-a-z0-9]{61}[a-z0-9]$/);
    assert.equal(a[1].length, 52);
    assert.equal(new Set([...a, ...b]).size, 4);
  });

  it("puts the CR's namespace in the default name of a cluster-scoped child", async () => {
    const { first } = (await renderer("onCreate: { namespaces: [{}] }"))();
    assert.deepEqual([first.metadata.name, first.metadata.ownerReferences], ["home-web-ns", undefined]);
  });

  it("refuses an invalid name that is rendered", async () => {
    const run = await renderer('onCreate: { configMaps: [{ name: "{{ .spec.n }}" }] }');
    for (const n of ["../secrets/a", "A", "", "a\n"]) assert.throws(() => run({ n }), /not a valid ConfigMap name/);
  });

  it("refuses reserved keys from a CR, but copies a CR's own labels", async () => {
    const run = await renderer(
      'onCreate: { configMaps: [{ labels: "{{ .metadata.labels }}", annotations: "{{ .spec.a }}" }] }',
    );
    const forged = { "orkestra.orkspace.io/owner": "other" };
    assert.throws(() => run({ a: forged }), /is reserved/);
    const { first, children } = run({}, { metadata: { labels: { ...forged, a: "b" } } });
    assert.deepEqual(first.metadata.labels, { a: "b", ...children[0].ownership.labels });
  });
});

describe("forEach", () => {
  it("goes through lists and sorted maps, judging each element", async () => {
    const run = await renderer(`onCreate:
      configMaps:
        - name: "{{ .zone }}-{{ .index }}"
          forEach: { field: spec.z, as: zone }
          when: [{ field: item, notEquals: skip }]
          data: { v: "{{ .value }}" }`);
    assert.deepEqual(run({ z: ["b", "skip", "a"] }).names, ["b-0", "a-2"]);
    assert.deepEqual(run({ z: { b: 1, a: 2 } }).manifests.map(({ data }) => data.v), ["2", "1"]);
    assert.deepEqual(run().names, []);
    assert.throws(() => run({ z: "a" }), /Expected a list or a map/);
  });

  it("refuses elements that share a name", async () => {
    const run = await renderer("onCreate: { configMaps: [{ forEach: { field: spec.z } }] }");
    assert.throws(() => run({ z: [1, 2] }), /put .item or .index in the name/);
  });
});

describe("skipping", () => {
  it("needs all of when and one of anyOf", async () => {
    const run = await renderer(
      'onCreate: { configMaps: [{ when: ["{{ .spec.a }}"], anyOf: ["{{ .spec.b }}", "{{ .spec.c }}"] }] }',
    );
    assert.deepEqual([{ a: 1 }, { b: 1 }, { a: 1, c: 1 }].map((spec) => run(spec).names.length), [0, 0, 1]);
  });

  it("spares from pruning all but a reconciled child", async () => {
    const run = await renderer(`
      onCreate: { configMaps: [{ name: created, when: "{{ .spec.on }}" }] }
      onReconcile:
        configMaps: [{ name: kept-equal, when: "{{ .spec.on }}" }, { name: single, once: true, when: "{{ .spec.on }}" }]
        jobs: [{ image: a, when: "{{ .spec.on }}" }]`);
    assert.deepEqual([...run().spared], [
      "/ConfigMap home/created",
      "/ConfigMap home/single",
      "batch/Job home/web-job",
    ]);
  });

  it("skips readers and satisfies after", async () => {
    const run = await renderer(`onCreate:
      configMaps:
        - { name: reader, data: { a: "{{ .children.a.data.x }}" } }
        - { name: later, after: [a] }
        - { name: a, id: a, when: "{{ .spec.on }}" }`);
    assert.deepEqual(run().children.map(({ name, after }) => [name.name, after]), [["later", []]]);
    assert.deepEqual(run({ on: true }).children.at(-1).after, ["/ConfigMap home/a"]);
  });

  it("lets a condition on an object that can't be looked up prevent only creation", async () => {
    const run = await renderer(`
      cross: [{ apiVersion: v1, kind: Secret, selector: { name: "{{ .children.service.spec.clusterIP }}" }, as: s }]
      onReconcile:
        configMaps: [{ when: ["{{ .cross.s }}", "{{ .spec.on }}"] }]
        services: [{ port: 1, when: ["{{ false }}"] }]`);
    const observed = [object("ConfigMap", "web-config")];
    assert.deepEqual(run({ on: true }).names, []);
    assert.deepEqual(run({ on: true }, { observed }).names, ["web-config"]);
    const off = run({}, { observed });
    assert.deepEqual([off.names, off.spared.size], [[], 0]);
  });

  it("waits for a kind, unless the child is optional", async () => {
    const run = await renderer(`onCreate:
      custom:
        - { apiVersion: a.io/v1, kind: A, metadata: { name: a }, optional: true }
        - { apiVersion: a.io/v1, kind: B, metadata: { name: b } }`);
    const { unplaced } = run({}, { world: { findKind: () => undefined } });
    assert.deepEqual(unplaced.map(({ waitingFor }) => waitingFor), ["the kind B (a.io/v1) to be installed"]);
  });
});

describe("order", () => {
  it("puts a declared namespace before what goes in it", async () => {
    const run = await renderer("onCreate: { configMaps: [{ namespace: n1 }], namespaces: [{ name: n1 }] }");
    assert.deepEqual(run().names, ["n1", "web-config"]);
  });

  it("refuses a namespace that waits for its own contents", async () => {
    const run = await renderer(
      "onCreate: { configMaps: [{ id: c, namespace: n1 }], namespaces: [{ name: n1, after: [c] }] }",
    );
    assert.throws(run, /wait for each other: ConfigMap n1\/web-config → Namespace n1 → ConfigMap/);
  });
});
