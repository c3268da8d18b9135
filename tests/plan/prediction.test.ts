import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { inFolder } from "../cli/ork.ts";
import { assertLetGo } from "../reconcile/lifecycle-support.ts";
import { useCluster } from "../support/cluster.ts";
import { isForRollout, useOperator } from "../support/operator.ts";
import { planOf } from "./support.ts";

const cluster = await useCluster();

function box(children) {
  return `operatorBox: { onReconcile: { ${children} } }`;
}

function configMap(name, rest, options = "") {
  return `{ ${options} manifest: { apiVersion: v1, kind: ConfigMap, metadata: { name: "${name}" }, ${rest} } }`;
}

async function running(body, names = ["a"], options = {}) {
  const op = await useOperator(cluster, options);
  await op.crd();
  for (const name of names) await op.put(name);
  await op.start(op.entry(body));
  for (const name of names) await op.ready(name);
  return op;
}

describe("a plan", () => {
  it("shows what doesn't depend on a hook, beside a workload that the hook names and its autoscaler", async () => {
    const op = await useOperator(cluster);
    await op.crd();
    await op.put("a");
    const entry = op.entry(`
      operatorBox:
        hooks: { module: ./hooks.ts }
        onReconcile:
          deployments: [{ name: "{{ .hook.name }}", image: "web:1" }]
          hpa: [{ maxReplicas: 3 }]
          configMaps: [{ name: plain, data: { a: b } }]`);
    const files = { "hooks.ts": 'export const reconcile = () => ({ values: { name: "web" } });' };
    const plan = await inFolder(files, (directory) => planOf(op, entry, { directory }));
    assert.deepEqual(plan.lines, ["change App a", "create ConfigMap plain"]);
  });

  it("predicts what a run then does, and finds no changes before and after", async () => {
    const unchanging = `jobs: [{ name: "{{ .metadata.name }}-job", image: "IMAGE" }]`;
    const before = box(`
      deployments: [{ name: "{{ .metadata.name }}", image: "web:1" }], ${unchanging.replace("IMAGE", "job:1")},
      resources: [
        ${configMap("{{ .metadata.name }}-old", "data: { a: b }")},
        ${configMap("{{ .metadata.name }}-kept", "data: { a: b }", "retain: true,")},
        ${configMap("{{ .metadata.name }}-once", "data: { a: b }", "once: true,")},
        ${
      configMap(
        "{{ .metadata.name }}-fixed",
        "immutable: true, data: { a: b }",
        "recreate: true,",
      )
    } ]`);
    const after = box(`
      deployments: [{ name: "{{ .metadata.name }}", image: "web:2" }], ${unchanging.replace("IMAGE", "job:2")},
      resources: [
        ${configMap("{{ .metadata.name }}-new", "data: { a: b }")},
        ${configMap("{{ .metadata.name }}-once", "data: { a: c }", "once: true,")},
        ${
      configMap(
        "{{ .metadata.name }}-fixed",
        "immutable: true, data: { a: c }",
        "recreate: true,",
      )
    } ]`);
    const op = await running(before, ["a", "b"]);
    await op.delete("Job", "a-job");
    await op.gone("Job", "a-job");
    assert.equal(
      (await planOf(op, op.entry(before))).text,
      "No changes (2 objects checked)\n",
    );

    const versions = async () =>
      (await Promise.all(["App", "ConfigMap"].map((kind) => op.list(kind))))
        .flat().map(({ metadata }) => metadata);
    const untouched = await versions();
    const plan = await planOf(op, op.entry(after));
    assert.deepEqual(await versions(), untouched);
    const expected = (name) => [
      `change Deployment ${name}`,
      `create ConfigMap ${name}-new`,
      `let-go ConfigMap ${name}-kept`,
      `prune ConfigMap ${name}-old`,
      `recreate ConfigMap ${name}-fixed`,
    ];
    assert.deepEqual(plan.lines, [...expected("a"), ...expected("b")].sort());
    assert.equal(plan.groups.length, 5, plan.text);
    assert.deepEqual(plan.of("ConfigMap", "a-fixed").fields, [{ path: "data.a", old: "b", new: "c" }]);
    assert.deepEqual(
      plan.of("Deployment", "a").fields.map((field) => [field.old, field.new]),
      [["web:1", "web:2"]],
    );
    assert.match(
      plan.text,
      /~ 2 Apps: change Deployment\n.*\/a, .*\/b\n(.*\n)?.*\.image: "web:1" → "web:2"\n/,
    );

    const start = op.proxy.requests.length;
    const { uid } = (await op.get("ConfigMap", "a-fixed")).metadata;
    await op.start(op.entry(after));
    await op.resyncs(2);
    for (const name of ["a", "b"]) {
      await op.until(
        "Deployment",
        name,
        ({ status }) => status.observedGeneration === 2,
      );
      await op.ready(name);
    }
    const written = op.proxy.requests.slice(start)
      .filter(({ method, resource, name }) => method !== "GET" && name && !["apps", "events"].includes(resource))
      .filter((request) => !isForRollout(request));
    assert.deepEqual(
      new Set(written.map(({ name }) => name)),
      new Set(plan.lines.map((line) => line.split(" ")[2])),
    );
    assert.notEqual((await op.get("ConfigMap", "a-fixed")).metadata.uid, uid);
    assert.equal(await op.get("ConfigMap", "a-old"), undefined);
    assertLetGo(await op.get("ConfigMap", "a-kept"));
    await op.resyncs(1);
    const settled = await planOf(op, op.entry(after));
    assert.deepEqual(
      settled.lines.filter((line) => !line.startsWith("change App")),
      [],
    );
  });

  it("names refusals, conflicts and waits, and counts none that is so already", async () => {
    const op = await useOperator(cluster, { manualPods: true });
    await op.crd();
    await op.apply({ kind: "ConfigMap", metadata: { name: "taken" } });
    await op.put("conflict", { map: "taken", key: "k" });
    await op.put("invalid", { map: "other", key: "no spaces" });
    await op.put("unrendered", { map: "Not_A_Name", key: "k" });
    const entry = op.entry(box(`
      deployments: [{ id: web, image: "web:1" }],
      services: [{ name: "{{ .metadata.name }}", port: 80, after: [web] }],
      resources: [${configMap("{{ .spec.map }}", 'data: { "{{ .spec.key }}": v }')}]`));
    const plan = await planOf(op, entry);
    assert.deepEqual(
      plan.lines.filter((line) => /^(refuse|wait|fail)/.test(line)),
      [
        "refuse App unrendered",
        "refuse ConfigMap other",
        "refuse ConfigMap taken",
        "wait Service conflict",
        "wait Service invalid",
      ],
    );
    assert.deepEqual(plan.of("App", "conflict").fields, [{
      path: "metadata.finalizers",
      old: [],
      new: [op.finalizer],
    }]);

    await op.start(entry);
    for (
      const [cr, kind, name] of [
        ["conflict", "ConfigMap", "taken"],
        ["invalid", "ConfigMap", "other"],
        ["unrendered", "App", "unrendered"],
      ]
    ) {
      const { reason, message } = await op.condition(cr, "Stalled");
      assert.deepEqual([
        plan.of(kind, name).reason,
        plan.of(kind, name).message,
      ], [reason, message]);
    }
    assert.deepEqual(await op.list("Service"), []);
    const again = await planOf(op, entry);
    assert.equal(again.changes, false, again.text);
    assert.match(again.text, /refuse ConfigMap \(already so\)/);
  });

  it("keeps a newly ignored value, and shows adoption and a change of status", async () => {
    const body = (options, image) =>
      box(
        `deployments: [{ name: web, replicas: 3, image: "${image}", ${options} }]`,
      );
    const op = await running(body("", "web:1"));
    const ignoring = await planOf(
      op,
      op.entry(body("ignore: [spec.replicas]", "web:2")),
    );
    assert.deepEqual(
      ignoring.of("Deployment", "web").fields.map((field) => field.new),
      ["web:2"],
    );

    const withStatus = body("", "web:1").replace(
      "{",
      "{ status: { fields: [{ path: tier, value: gold }] },",
    );
    const status = await planOf(op, op.entry(withStatus));
    assert.deepEqual(status.of("App", "a").fields, [{ path: "status.tier", old: undefined, new: "gold" }]);

    await op.apply({ kind: "ConfigMap", metadata: { name: "theirs" }, data: { a: "b" } });
    const adopting = await planOf(
      op,
      op.entry(
        box(
          `resources: [${configMap("theirs", "data: { a: c }", "adopt: true,")}]`,
        ),
      ),
    );
    assert.deepEqual(adopting.lines, [
      "adopt ConfigMap theirs",
      "prune Deployment web",
    ]);
    assert.match(adopting.text, /data\.a: "b" → "c"/);
  });

  it("leaves claim templates alone, and tries a larger size on the claims", async () => {
    const claim = (storage) => ({ accessModes: ["ReadWriteOnce"], resources: { requests: { storage } } });
    const labels = { app: "db" };
    const body = (size) => {
      const spec = {
        replicas: 0,
        selector: { matchLabels: labels },
        template: { metadata: { labels }, spec: { containers: [{ name: "db", image: "db:1" }] } },
        volumeClaimTemplates: [{ metadata: { name: "data" }, spec: claim(size) }],
      };
      const manifest = { apiVersion: "apps/v1", kind: "StatefulSet", metadata: { name: "db" }, spec };
      return box(`resources: [${JSON.stringify({ manifest })}]`);
    };
    const op = await running(body("1Gi"));
    await op.apply({ kind: "PersistentVolumeClaim", metadata: { name: "data-db-0", labels }, spec: claim("1Gi") });
    const plan = await planOf(op, op.entry(body("2Gi")));
    assert.deepEqual(plan.lines, ["refuse StatefulSet db"]);
    await op.start(op.entry(body("2Gi")));
    assert.equal(
      (await op.condition("a", "Stalled")).message,
      plan.of("StatefulSet", "db").message,
    );
  });

  it("builds on what it would create: a namespace, and a name that two CRs want", async () => {
    const op = await useOperator(cluster);
    await op.crd("App", { scope: "Cluster" });
    await op.put("a");
    await op.put("b");
    const plan = await planOf(
      op,
      op.entry(box(`
        resources: [{ manifest: { apiVersion: v1, kind: Namespace, metadata: { name: "${op.id}-{{ .metadata.name }}" } } }],
        configMaps: [
          { name: inner, namespace: "${op.id}-{{ .metadata.name }}", data: { a: b } },
          { name: shared, namespace: ${op.namespace}, data: { a: b } } ]`)),
    );
    assert.deepEqual(plan.lines.filter((line) => line.includes("ConfigMap")), [
      "create ConfigMap shared",
      `create ConfigMap ${op.id}-a/inner`,
      `create ConfigMap ${op.id}-b/inner`,
      "refuse ConfigMap shared",
    ]);
  });

  it("honours selectors, namespaces and the instance, and bounds its concurrency", async () => {
    const body = box(
      `configMaps: [{ name: "{{ .metadata.name }}", data: { a: b } }]`,
    );
    const op = await running(body, ["a", "b", "c"]);
    await op.patch("App", "a", { metadata: { labels: { tier: "gold" } } });
    const changed = body.replace("a: b", "a: c");
    const selective = await planOf(
      op,
      op.entry(`labelSelector: tier=gold\n${changed}`),
    );
    assert.deepEqual(selective.lines, [
      "change ConfigMap a",
      "let-go App b",
      "let-go App c",
    ]);
    assert.equal(
      (await planOf(op, op.entry(changed), { namespaces: ["default"] }))
        .checked,
      0,
    );
    const stranger = await planOf(op, op.entry(changed), { instance: `${op.id}-other` });
    assert.equal(stranger.of("ConfigMap", "a").reason, "Conflict");

    const serial = await planOf(op, op.entry(changed), { concurrency: 1 });
    const order = serial.requests.filter(({ resource, name }) => resource === "configmaps" && name);
    assert.deepEqual(order.map(({ name }) => name), [
      "a",
      "a",
      "b",
      "b",
      "c",
      "c",
    ]);
  });
});
