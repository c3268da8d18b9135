import assert from "node:assert/strict";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, it } from "node:test";
import { UserError } from "../../src/common/errors.ts";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { useOperator } from "../support/operator.ts";
import { dryRun, untilRefused, useAdmission } from "./admission-support.ts";
import { afterTest } from "../support/cleanup.ts";

const cluster = await useCluster();

const RULES = `
  mutation:
    rules:
      - { field: spec.replicas, default: 2 }
      - { field: spec.copy, override: "{{ .spec.big }}" }
      - { field: 'spec.odd["a/b~c"]', default: x }
      - { field: metadata.annotations, override: { team: web } }
      - { field: spec.host, default: "{{ .metadata.name }}.example.com" }
      - { field: spec.url, default: "https://{{ .spec.host }}" }
  validation:
    rules:
      - { field: spec.replicas, max: 10 }
      - { field: spec.replicas, max: 4, action: warn, message: "that is\\na lot" }`;

async function guarded(body, options) {
  const op = await useOperator(cluster);
  await op.crd();
  const hooks = await useAdmission(op, op.entry(body), { cluster, ...options });
  return { op, hooks, tryApp: (spec, metadata) => dryRun(op, { kind: "App", spec, metadata }) };
}

describe("admission rules", () => {
  it("mutates, warns and refuses, on dry runs too", async () => {
    const { op, hooks, tryApp } = await guarded(RULES);
    await hooks.start();
    await untilRefused(
      () => tryApp({ replicas: 12 }),
      /denied the request: spec.replicas must be at most 10, but it is 12$/,
    );
    await eventually(async () => assert.equal((await tryApp({})).spec.replicas, 2));

    const big = 2n ** 53n + 1n;
    const state = { [`orkestra.orkspace.io/state-${op.instance}`]: "{}" };
    const stored = await op.put("a", { big, odd: {} }, { annotations: { ...state, old: "x" } });
    const named = { host: "a.example.com", url: "https://a.example.com" };
    assert.deepEqual(stored.spec, { big, copy: big, replicas: 2, odd: { "a/b~c": "x" }, ...named });
    assert.deepEqual(stored.metadata.annotations, { ...state, team: "web" });
    await assert.rejects(op.patch("App", "a", { spec: { replicas: 11 } }), /at most 10/);

    const generated = await tryApp({}, { generateName: "web-" });
    assert.deepEqual(generated.spec, { replicas: 2, odd: { "a/b~c": "x" } });
    const app = { ...stored, metadata: { name: "b", namespace: op.namespace }, spec: { replicas: 5 } };
    assert.match((await cluster.apply(app)).stderr, /Warning: spec.replicas: that is a lot/);
    for (const count of ["App CREATE mutated", "App CREATE allowed", "App UPDATE denied"]) {
      assert.ok(hooks.counted.includes(count), count);
    }
  });

  it("refuses what can't be rendered in the reconciler's words, and passes what waits", async () => {
    const body = `
      operatorBox:
        cross: [{ apiVersion: v1, kind: ConfigMap, selector: { name: shared }, as: shared }]
        onCreate:
          deployments: [{ image: "{{ .spec.image }}" }]
          services: [{ port: 80 }]
          configMaps:
            - { name: "{{ .metadata.name }}-ip", data: { ip: "at {{ .children.service.spec.clusterIP }}" } }
            - { name: "{{ .metadata.name }}-cross", data: { key: "is {{ .cross.shared.data.key }}" } }
            - { name: "{{ .metadata.name }}-copy", fromConfigMap: absent }
          secrets: [{ once: true, data: { seed: "from {{ .spec.seed }}" } }]
          jobs:
            - image: tool
              once: true
              backoffLimit: "{{ if .spec.lucky }}x{{ randomHex 16 }}{{ else }}1{{ end }}"
          custom: [{ apiVersion: absent.example.com/v1, kind: Absent, metadata: { name: a } }]`;
    const { op, hooks, tryApp } = await guarded(body);
    await op.put("early", { seed: "s" });
    await op.start(op.entry(body));
    const { message } = await op.condition("early", "Stalled");
    await op.stop();
    const before = op.proxy.requests.length;
    await hooks.start();
    await untilRefused(() => tryApp({ seed: "s" }), (error) => error.message.endsWith(`request: ${message}`));

    await tryApp({ image: "web", seed: "s" }, { generateName: "web-" });
    await assert.rejects(tryApp({ image: "web" }), /Cannot render onCreate.secrets\[0\]/);
    await op.put("a", { image: "web", seed: "s" });
    await op.put("a", { image: "web" });
    await assert.rejects(
      tryApp({ image: "web", seed: "s", lucky: true }),
      /jobs\[0\].backoffLimit \(\S+\): A value made with a random function doesn't fit here$/,
    );
    const read = op.proxy.requests.slice(before).map(({ resource }) => resource).filter(Boolean);
    assert.deepEqual(
      read.filter((name) => !/webhookconfigurations|customresourcedefinitions|selfsubject/.test(name)),
      [],
    );
  });

  it("passes what waits for a hook, and still judges the other children", async () => {
    const directory = await mkdtemp(join(tmpdir(), "admission-"));
    afterTest(() => rm(directory, { recursive: true }));
    await writeFile(join(directory, "hooks.js"), "export function reconcile() {}");
    const body = `
      operatorBox:
        hooks: { module: ./hooks.js }
        vars: { tag: "v{{ .hook.tag }}" }
        onCreate:
          deployments: [{ name: "app-{{ .hook.id }}", image: "web:{{ .vars.tag }}" }]
          statefulSets: [{ image: "{{ .spec.image }}" }]
          hpa: [{ maxReplicas: 3, scaleTargetRef: { kind: Deployment } }]
          configMaps: [{ data: { token: "is {{ .hook.token }}" } }]`;
    const { hooks, tryApp } = await guarded(body, { directory });
    await hooks.start();
    await untilRefused(() => tryApp({}), /Cannot render onCreate.statefulSets\[0\].image/);
    assert.equal((await tryApp({ image: "db" })).spec.image, "db");
  });

  it("names the fault in a malformed review", async () => {
    const { hooks } = await guarded(RULES);
    const review = (request) => ({ apiVersion: "admission.k8s.io/v1", kind: "AdmissionReview", request });
    const object = { apiVersion: "v1", kind: "Pod", metadata: {} };
    const create = { uid: "1", operation: "CREATE", object };
    for (
      const [malformed, message] of [
        [{}, /Expected an AdmissionReview/],
        [review(null), /"request.uid"/],
        [review({ uid: "1" }), /"request.operation"/],
        [review({ ...create, object: null }), /"request.object" must be/],
        [review({ ...create, operation: "UPDATE" }), /"request.oldObject" must be/],
        [review({ ...create, object: { ...object, metadata: { labels: { a: 1 } } } }), /labels" must be a map of text/],
      ]
    ) {
      const isRight = (error) => error instanceof UserError && message.test(error.message);
      await assert.rejects(hooks.admission.review("/validate", malformed), isRight);
    }
    assert.deepEqual((await hooks.admission.review("/mutate", review(create))).response, { uid: "1", allowed: true });
  });
});
