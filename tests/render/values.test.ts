import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { manifestRenderer, renderer } from "./rendering.ts";

function container(fields) {
  return manifestRenderer("v1", "Pod", `spec: { containers: [{ name: main, ${fields} }] }`).then((run) => (spec) =>
    run(spec).first.spec.containers[0]
  );
}

function freeForm(spec, box) {
  return manifestRenderer("test.io/v1", "Thing", `spec: ${spec}`, box).then((run) => (spec) => run(spec).first.spec);
}

describe("types", () => {
  it("converts a value to what its destination wants", async () => {
    const run = await container(`image: "{{ .spec.n }}", tty: "{{ .spec.flag }}", args: "{{ .spec.args }}",
      ports: [{ containerPort: "{{ .spec.port }}" }], resources: { limits: { cpu: 0.5 } },
      livenessProbe: { tcpSocket: { port: "{{ .spec.port }}" } }, startupProbe: { tcpSocket: { port: http } }`);
    assert.deepEqual(run({ n: 10000000, flag: "true", args: [1, true, null], port: "80" }), {
      name: "main",
      image: "10000000",
      tty: true,
      args: ["1", "true"],
      ports: [{ containerPort: 80 }],
      resources: { limits: { cpu: "0.5" } },
      livenessProbe: { tcpSocket: { port: 80 } },
      startupProbe: { tcpSocket: { port: "http" } },
    });
  });

  it("names the field of what can't be converted", async () => {
    const run = await container(`image: "{{ .spec.image }}", ports: "{{ .spec.ports }}"`);
    for (const containerPort of ["http", 1.5, true, "123456789012345678901"]) {
      assert.throws(
        () => run({ ports: [{ containerPort }] }),
        /ports\[0\]\.containerPort \(katalog.yaml:\d+:\d+\): Exp/,
      );
    }
    assert.throws(() => run({ image: { a: 1 } }), /image .*Expected a string, got a map/);
  });

  it("keeps the text of an unquoted value that is bound for a string", async () => {
    assert.deepEqual((await container("args: [1.10, yes, 007, 1e3]"))().args, ["1.10", "yes", "007", "1e3"]);
  });

  it("keeps types and big integers where there is no schema", async () => {
    const spec = { a: [1, "2", { b: false }], big: 9007199254740993n };
    assert.deepEqual((await freeForm('"{{ .spec }}"'))(spec), spec);
    const run = await freeForm('{ written: 9007199254740993, text: "n{{ .spec.big }}" }');
    assert.deepEqual(run(spec), { written: spec.big, text: "n9007199254740993" });
  });

  it("converts a big integer exactly", async () => {
    const run = await container('securityContext: { runAsUser: "{{ .spec.id }}" }');
    assert.equal(run({ id: "9007199254740993" }).securityContext.runAsUser, 9007199254740993n);
  });

  it("makes labels strings even on a kind with no schema", async () => {
    const run = await renderer(`onCreate:
      custom: [{ apiVersion: a.io/v1, kind: T, metadata: { name: x, labels: { v: 1.10, size: "{{ .spec.n }}" } } }]`);
    const { v, size } = run({ n: 3 }).first.metadata.labels;
    assert.deepEqual([v, size], ["1.10", "3"]);
  });
});

describe("missing values", () => {
  it("leaves out a field, an item or a key, but keeps what is merely false", async () => {
    const run = await freeForm(`{ a: "{{ .spec.x.y.z }}", b: ["{{ .spec.x }}", "{{ .spec.zero }}"],
      "{{ .spec.x }}": 1, c: "{{ .spec.off }}", d: "{{ .spec.empty }}" }`);
    assert.deepEqual(run({ zero: 0, off: false, empty: "" }), { b: [0], c: false, d: "" });
  });

  it("refuses one inside text", async () => {
    const run = await freeForm('{ a: "v{{ .spec.x.y }}" }');
    assert.throws(() => run({}), /\.spec\.x\.y.*default/);
  });
});

describe("structure", () => {
  it("splices lists, and applies $when to each element of $forEach", async () => {
    const run = await container(`env: [{ name: A, value: 1 }, "{{ .spec.env }}",
      { $forEach: { field: spec.map, as: k }, $when: ["{{ .value }}"], name: "{{ .k }}{{ .index }}", value: "{{ .value }}" }],
      securityContext: { $when: [{ field: spec.safe, equals: true }], privileged: false }`);
    assert.deepEqual(run({ env: [{ name: "B", value: 2 }], map: { z: 3, m: "", c: true } }), {
      name: "main",
      env: [["A", "1"], ["B", "2"], ["c0", "true"], ["z2", "3"]].map(([name, value]) => ({ name, value })),
    });
    assert.deepEqual(run({ safe: true }).securityContext, { privileged: false });
  });

  it("lets an inner loop see the outer one", async () => {
    const run = await freeForm(`[{ $forEach: { field: spec.m, as: o },
      all: [{ $forEach: { field: value.ports }, t: "{{ .o }}:{{ .item }}:{{ .value.tag }}" }] }]`);
    assert.deepEqual(run({ m: { a: { tag: "t", ports: [1, 2] } } }), [{ all: [{ t: "a:1:t" }, { t: "a:2:t" }] }]);
  });

  it("evaluates variables in order", async () => {
    const run = await freeForm('"{{ .vars.b }}"', 'vars: { a: "{{ add .spec.n 1 }}", b: { c: "{{ .vars.a }}" } }');
    assert.deepEqual(run({ n: 1 }), { c: 2 });
  });

  it("renders keys, and refuses one that lands on another", async () => {
    const run = await freeForm('{ fixed: 1, "{{ .spec.key }}": 2 }');
    assert.deepEqual(Object.keys(run({ key: "__proto__" })), ["fixed", "__proto__"]);
    assert.throws(() => run({ key: "fixed" }), /"fixed" is rendered twice/);
  });

  it("never reads a CR's data as YAML, a template or a directive", async () => {
    const run = await freeForm('{ text: "a {{ .spec.text }}", data: "{{ .spec.data }}" }');
    const text = '"\nhostNetwork: true\n---\n{{ .metadata.name }}';
    const data = [{ $when: [false], $forEach: { field: "spec" }, a: "{{ 1 }}" }];
    assert.deepEqual(run({ text, data }), { text: `a ${text}`, data });
  });
});

describe("limits", () => {
  const list = (length) => Array.from({ length }, (_, index) => index);

  it("stops at a million steps, across loops", async () => {
    const run = await freeForm("[{ $forEach: { field: spec.l }, a: [{ $forEach: { field: spec.l } }] }]");
    assert.throws(() => run({ l: list(1100) }), /1,000,000 steps/);
  });

  it("charges a condition for the size of its subject", async () => {
    const run = await freeForm("[{ $forEach: { field: spec.l }, $when: [{ field: spec.text, contains: b }] }]");
    assert.throws(() => run({ l: list(200), text: "a".repeat(1e6) }), /1,000,000 steps/);
  });

  it("stops at 3 MiB, across fields", async () => {
    const run = await freeForm('[{ $forEach: { field: spec.l }, a: "{{ .spec.text }}" }]');
    assert.throws(() => run({ l: list(4), text: "a".repeat(1e6) }), /3 MiB/);
  });

  it("stops past 1,000 children", async () => {
    const run = await renderer('onCreate: { configMaps: [{ name: "c{{ .item }}", forEach: { field: spec.l } }] }');
    assert.equal(run({ l: list(1000) }).children.length, 1000);
    assert.throws(() => run({ l: list(1001) }), /limited to 1000 children/);
  });
});
