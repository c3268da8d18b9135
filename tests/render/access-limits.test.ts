import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { manifestRenderer, renderer } from "./rendering.ts";

const role = (rules, box) => manifestRenderer("rbac.authorization.k8s.io/v1", "Role", `rules: ${rules}`, box);
const policy = (spec, box) => manifestRenderer("networking.k8s.io/v1", "NetworkPolicy", `spec: { ${spec} }`, box);

const LABELS = { a: "b" };
const PEER = { podSelector: { matchLabels: LABELS } };

/** Each has a renderer, a value of `spec.v` that works, and others that would widen access, as leaving it out does. */
const CASES = {
  "resourceNames": [() => role('[{ resourceNames: "{{ .spec.v }}" }]'), ["a"], [], [null]],
  "one of resourceNames": [() => role('[{ resourceNames: [a, "{{ .spec.v }}"] }]'), "b"],
  "a computed rule": [() => role(`['{{ dict "resourceNames" .spec.v }}']`), ["a"], []],
  "a rule in a variable": [
    () => role('"{{ .vars.r }}"', 'vars: { r: [{ resourceNames: "{{ .spec.v }}" }] }'),
    ["a"],
    [],
  ],
  "a selector": [() => policy('podSelector: "{{ .spec.v }}"'), PEER.podSelector, {}, { matchLabels: {} }],
  "matchLabels": [() => policy('podSelector: { matchLabels: "{{ .spec.v }}" }'), LABELS, {}, { a: "b", c: null }],
  "one label": [() => policy('podSelector: { matchLabels: { a: b, c: "{{ .spec.v }}" } }'), "d"],
  "a label's key": [() => policy('podSelector: { matchLabels: { a: b, "{{ .spec.v }}": c } }'), "d"],
  "a label in a variable": [
    () => policy('podSelector: { matchLabels: "{{ .vars.l }}" }', 'vars: { l: { a: b, c: "{{ .spec.v }}" } }'),
    "d",
  ],
  "the only expressions": [
    () => policy('podSelector: { matchExpressions: "{{ .spec.v }}" }'),
    [{ key: "a", operator: "Exists" }],
    [],
  ],
  "peers": [() => policy('ingress: [{ from: "{{ .spec.v }}" }]'), [PEER], [], [{}]],
  "looped peers": [
    () => policy('ingress: [{ from: [{ $forEach: { field: spec.v }, ipBlock: { cidr: "{{ .item }}" } }] }]'),
    ["10.0.0.0/8"],
    [],
  ],
  "the only peer, under $when": [() => policy('ingress: [{ from: [{ $when: "{{ .spec.v }}", podSelector: {} }] }]'), 1],
  "a port": [() => policy('ingress: [{ ports: [{ port: "{{ .spec.v }}" }] }]'), 80],
  "egress rules": [() => policy('egress: "{{ .spec.v }}"'), [{ to: [PEER] }], [], [{}], [{ to: [] }], [{ to: null }]],
  "policyTypes": [() => policy('policyTypes: "{{ .spec.v }}"'), ["Egress"], []],
  "a shorthand's egress": [
    () => renderer('onCreate: { networkPolicies: [{ podSelector: {}, egress: ["{{ .spec.v }}"] }] }'),
    { to: [PEER] },
    {},
  ],
  "a cross selector": [
    () =>
      renderer(`{ cross: [{ apiVersion: v1, kind: Pod, as: p, selector: { matchLabels: { a: "{{ .spec.v }}" } } }],
        onCreate: { configMaps: [{}] } }`),
    "b",
  ],
};

describe("values that limit access", () => {
  for (const [name, [make, good, ...bad]] of Object.entries(CASES)) {
    it(`refuses to do without ${name}`, async () => {
      const run = await make();
      assert.ok(run({ v: good }).first);
      for (const v of [undefined, ...bad]) assert.throws(() => run({ v }), /widen access/, JSON.stringify(v));
    });
  }

  it("keeps what the author wrote as empty", async () => {
    const run = await policy('podSelector: {}, ingress: [{}, { from: [{ namespaceSelector: {} }] }, "{{ .spec.v }}"]');
    assert.deepEqual(run().first.spec, { podSelector: {}, ingress: [{}, { from: [{ namespaceSelector: {} }] }] });
  });

  it("lets rules go where that denies more", async () => {
    const run = await policy('policyTypes: [Ingress, Egress], ingress: "{{ .spec.v }}", egress: "{{ .spec.v }}"');
    const { podSelector: _, ...spec } = run().first.spec;
    assert.deepEqual(spec, { policyTypes: ["Ingress", "Egress"] });
  });

  it("gives a user's own key no such meaning", async () => {
    const run = await manifestRenderer("v1", "ConfigMap", 'data: { selector: "{{ .spec.v }}" }');
    assert.deepEqual(run().first.data, {});
  });
});
