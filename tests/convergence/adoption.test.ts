import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { describe, it } from "node:test";
import { parse } from "yaml";
import { folderWith } from "../komposer/git-support.ts";
import { helm } from "../komposer/helm-support.ts";
import { planOf } from "../plan/support.ts";
import { containersOf } from "../reconcile/children-support.ts";
import { assertLetGo, names, operate, remove, settle, stalledBy, untilEvent } from "../safety/support.ts";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { compile, useOperator } from "../support/operator.ts";
import { APP, deployment, install, managersOf, running, selectedBy, SERVICE, service, WEB } from "./running-app.ts";

const cluster = await useCluster();

describe("the guide to adopting", () => {
  for (const serverSide of [true, false]) {
    it(`moves a release that Helm applied ${serverSide ? "on the server" : "itself"}, and back`, async () => {
      const op = await useOperator(cluster);
      const page = await readFile(new URL("../../docs/adopting.md", import.meta.url), "utf8");
      const blocks = [...page.replaceAll("adopting.example.com", op.group).matchAll(/```\w+\n(.*?)```/gs)];
      const [written, cr, , notice, , forget] = blocks.map(([, text]) => text);
      const katalog = written.replace(/^( +)apiTypes:/m, "$1resync: 200ms\n$&");
      const chart = join(folderWith(), "web");
      helm(["create", chart]);
      const release = ["web", chart, "-n", op.namespace, `--server-side=${serverSide}`, "--disable-openapi-validation"];
      helm(["install", ...release], { KUBECONFIG: cluster.kubeconfig });
      const before = await running(op);

      await op.install((await compile(katalog)).revisions[0].entry.crd);
      await op.apply(parse(cr));
      const plan = await planOf(op, katalog);
      const adopted = ["Deployment", "Service", "ServiceAccount"];
      assert.deepEqual(
        plan.lines.filter((line) => !line.includes("WebApp")),
        adopted.map((kind) => `adopt ${kind} web`),
      );
      assert.deepEqual(plan.of("Deployment", "web").fields.filter(({ path }) => path.startsWith("spec")), []);
      assert.equal(plan.of("Deployment", "web").message, notice.trim());

      await op.start(katalog);
      await op.ready("web", "WebApp");
      await cluster.kubectl([...forget.trim().split(" ").slice(1), "-n", op.namespace]);
      await op.assertQuiet();
      assert.deepEqual(await running(op), before);
      for (const kind of adopted) assert.deepEqual(managersOf(await op.get(kind, "web")), [`orkestra-${op.instance}`]);
      assert.equal(String(helm(["list", "-q", "-n", op.namespace], { KUBECONFIG: cluster.kubeconfig })), "");
      await untilEvent(op, "Undeclared", /containers\[web\]\.livenessProbe$/m);

      await op.start(katalog.replace(/ +probes:\n.*\n/, "").replace(/ +serviceAccountName.*\n/, ""));
      const { spec } = await op.until("Deployment", "web", (live) => !containersOf(live)[0].readinessProbe);
      assert.equal(spec.template.spec.serviceAccountName, undefined);
      assert.equal(spec.template.spec.containers[0].livenessProbe.httpGet.port, "http");

      await op.delete("WebApp", "web");
      await op.gone("WebApp", "web");
      assertLetGo(await op.get("Deployment", "web"));
      helm(["upgrade", "--install", ...release, ...serverSide ? ["--force-conflicts"] : []], {
        KUBECONFIG: cluster.kubeconfig,
      });
      assert.equal((await op.get("Deployment", "web")).metadata.uid, before.Deployment[0].uid);
    });
  }
});

describe("adopting with shorthands", () => {
  it("keeps selectors and names, for new siblings too, and after the workload is made again", async () => {
    const patch = { spec: { template: { spec: { containers: [{ name: "main", workingDir: "/srv" }] } } } };
    const op = await operate(cluster, {
      onReconcile: {
        deployments: [{ ...WEB, image: "{{ .spec.image }}", env: { A: "a", B: "b" }, patch }],
        services: [SERVICE, { name: "second", port: 81, targetPort: "main" }],
        ingresses: [{ name: "web", serviceName: "web" }],
        pdb: [{ name: "web", minAvailable: 1 }],
      },
    });
    const sidecars = [{ name: "proxy", image: "proxy:1" }];
    const env = [{ name: "B", value: "b" }, { name: "THEIRS", value: "t" }, { name: "A", value: "a" }];
    const ports = [{ name: "http", containerPort: 8080 }];
    await install(
      cluster,
      op,
      deployment({ workingDir: "/srv", ports, env }, { sidecars }),
      service({ port: 80, targetPort: "http" }),
    );
    const before = await running(op);
    await settle(op, "a", { image: "web:1" });
    await op.assertQuiet();
    const after = await running(op);
    assert.deepEqual({ ...after, Service: after.Service.slice(1) }, before);
    assert.deepEqual([after.Service[0].spec.selector, after.Service[0].spec.ports[0].targetPort], [APP, "http"]);
    assert.deepEqual((await op.get("PodDisruptionBudget", "web")).spec.selector, { matchLabels: APP });
    assert.deepEqual((await op.get("Ingress", "web")).spec.rules[0].http.paths[0].backend.service.port, { number: 80 });
    assert.ok(!JSON.stringify((await op.get("Service", "web")).metadata.annotations).includes("last-applied"));

    await op.restart();
    await settle(op, "a", { image: "other:2" });
    const images = containersOf(await op.get("Deployment", "web")).map(({ name, image }) => `${name} ${image}`);
    assert.deepEqual(images, ["proxy proxy:1", "server other:2"]);

    await op.delete("Deployment", "web");
    await op.until("Deployment", "web", (live) => containersOf(live)[0].name === "main");
    for (const name of ["web", "second"]) {
      await eventually(async () => {
        const { targetPort } = (await op.get("Service", name)).spec.ports[0];
        const served = (await selectedBy(op, name)).map(({ spec: { containers: [one] } }) =>
          `${one.name} ${one.ports?.[0].name}`
        );
        assert.deepEqual(served, [`main ${targetPort}`]);
      });
    }
    assert.deepEqual((await op.get("Service", "web")).spec, before.Service[0].spec);
  });

  it("keeps a StatefulSet's Service and claims, a headless Service and a policy's pods", async () => {
    const volumeClaimTemplates = [{ storageSize: "1Gi", storageClass: "{{ .spec.class }}", mountPath: "/data" }];
    const op = await operate(cluster, {
      onReconcile: {
        statefulSets: [{ ...WEB, volumeClaimTemplates }],
        services: [SERVICE],
        networkPolicies: [{ name: "web", adopt: true }],
      },
    });
    const set = { ...deployment({ volumeMounts: [{ name: "data", mountPath: "/data" }] }), kind: "StatefulSet" };
    const claim = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
    Object.assign(set.spec, {
      replicas: 1,
      serviceName: "peers",
      volumeClaimTemplates: [{ metadata: { name: "data" }, spec: claim }],
    });
    const headless = service();
    headless.spec.clusterIP = "None";
    const policy = { apiVersion: "networking.k8s.io/v1", kind: "NetworkPolicy", metadata: { name: "web" } };
    await install(cluster, op, set, headless, { ...policy, spec: { podSelector: { matchLabels: APP } } });
    const specs = () =>
      Promise.all(["StatefulSet", "Service", "NetworkPolicy"].map(async (kind) => (await op.get(kind, "web")).spec));
    const before = await specs();
    await op.put("a", { class: "other" });
    await stalledBy(op, "a", "NotApplied");
    assertLetGo(await op.get("Service", "web"));
    await settle(op, "a", { other: true });
    await op.assertQuiet();
    assert.deepEqual(await specs(), before);
  });

  it("asks which workload a new Service is for, if one of several is adopted", async () => {
    const box = (selector) => ({
      onReconcile: {
        deployments: [WEB, { name: "worker", image: "worker:1" }],
        services: [{ name: "front", port: 80, selector }],
      },
    });
    const op = await operate(cluster, box());
    await install(cluster, op, deployment());
    await op.put("a");
    assert.match((await op.condition("a", "Stalled")).message, /would select the workloads web, worker/);
    assertLetGo(await op.get("Deployment", "web"));
    await op.restart(box(APP));
    await op.ready("a");
    assert.deepEqual((await op.get("Service", "front")).spec.selector, APP);
  });
});

describe("a CR's adoptions", () => {
  it("wait for each other's dry runs, and so does a child that names one", async () => {
    const op = await operate(cluster, {
      onReconcile: {
        resources: [{ adopt: true, manifest: deployment({}, { labels: { app: "{{ .spec.app }}" } }) }],
        services: [{ ...SERVICE, targetPort: 9090 }],
        ingresses: [{ name: "web" }],
      },
    });
    await install(cluster, op, deployment(), service());
    const before = await running(op);
    await op.put("a", { app: "other" });
    assert.match(
      (await stalledBy(op, "a", "ImmutableField")).message,
      /^Cannot adopt Deployment \S+web: spec\.selector: /,
    );
    await op.assertQuiet();
    const realWrites = op.proxy.writes({ resource: ["deployments", "services", "ingresses"] }).filter(({ query }) =>
      !query.dryRun
    );
    assert.deepEqual([realWrites, await running(op)], [[], before]);

    await settle(op, "a", { app: "web" });
    assert.equal((await op.get("Service", "web")).spec.ports[0].targetPort, 9090);
    assert.deepEqual(await op.events("DriftRepaired"), []);
    await remove(op, "a");
  });

  it("wait for one that needs a value, unless that value depends on them", async () => {
    const adopted = (name, more) => ({ id: name, name, adopt: true, ...more });
    const op = await operate(cluster, {
      cross: [{ apiVersion: "v1", kind: "ConfigMap", selector: { name: "outside" }, as: "outside" }],
      onReconcile: {
        configMaps: [
          adopted("first"),
          { id: "made", name: "made", after: ["first"], data: { v: "made" } },
          adopted("reader", { data: { v: "{{ .children.made.data.v }} {{ .cross.outside.data.v }}" } }),
          adopted("bystander"),
        ],
      },
    });
    for (const name of ["first", "reader", "bystander"]) await op.apply({ kind: "ConfigMap", metadata: { name } });
    await op.put("a");
    await op.until("ConfigMap", "made");
    await op.condition("a", "Ready", "False");
    await op.assertQuiet();
    for (const name of ["reader", "bystander"]) assertLetGo(await op.get("ConfigMap", name));
    await op.apply({ kind: "ConfigMap", metadata: { name: "outside" }, data: { v: "outside" } });
    await op.ready("a");
    assert.equal((await op.get("ConfigMap", "reader")).data.v, "made outside");
  });

  it("go through where the old manager's field is in the way, and keep its other data", async () => {
    const changed = deployment({
      name: "renamed",
      env: [{ name: "MODE", valueFrom: { fieldRef: { fieldPath: "metadata.name" } } }],
    });
    changed.spec.strategy = { type: "Recreate" };
    const op = await operate(cluster, {
      onReconcile: {
        resources: [changed, service({ port: 81 })].map((manifest) => ({ adopt: true, manifest })),
        secrets: [{ name: "keys", adopt: true, data: "{{ .spec.keys }}" }],
      },
    });
    const secret = {
      apiVersion: "v1",
      kind: "Secret",
      metadata: { name: "keys" },
      data: { a: btoa("a"), b: btoa("b") },
    };
    await install(cluster, op, deployment({ env: [{ name: "MODE", value: "x" }] }), service(), secret);
    await settle(op, "a", { keys: { a: "a" } });
    const { spec } = await op.get("Deployment", "web");
    assert.deepEqual([spec.strategy, spec.template.spec.containers.map(({ name }) => name)], [{ type: "Recreate" }, [
      "renamed",
    ]]);
    assert.deepEqual((await op.get("Service", "web")).spec.ports.map(({ port }) => port), [81]);
    await settle(op, "a", { other: true });
    assert.deepEqual((await op.get("Secret", "keys")).data, { b: btoa("b") });
    assert.deepEqual(await names(op, "Secret"), ["keys"]);
    await op.assertQuiet();
  });
});
