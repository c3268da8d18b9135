// What an adopted object came with must survive all that happens to it later.
import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { containersOf } from "../reconcile/children-support.ts";
import { assertLetGo, deletions, operate, settle, stalledBy } from "../safety/support.ts";
import { useCluster } from "../support/cluster.ts";
import { APP, deployment, install, running, SERVICE, service, WEB } from "./running-app.ts";

const cluster = await useCluster();

const HTTP = { ports: [{ name: "http", containerPort: 8080 }] };
const TO_MAIN = { ...SERVICE, targetPort: "main" };
const PROXY = { name: "proxy", image: "proxy:1" };

async function routeOf(op, name = "web") {
  const { selector, ports } = (await op.get("Service", name)).spec;
  return [selector, ports[0].targetPort];
}

describe("a Service in front of an adopted workload", () => {
  it("keeps its pods while that waits for a value or is switched off", async () => {
    const op = await operate(cluster, {
      cross: [{ apiVersion: "v1", kind: "ConfigMap", selector: { name: "{{ .spec.from }}" }, as: "from" }],
      onCreate: {
        deployments: [{ ...WEB, when: ["{{ not .spec.off }}"], env: { V: "{{ .cross.from.metadata.name }}" } }],
      },
      onReconcile: { services: [TO_MAIN, { name: "front", port: 80, targetPort: "main" }] },
    });
    await install(cluster, op, deployment(HTTP), service({ port: 80, targetPort: "http" }));
    await op.apply({ kind: "ConfigMap", metadata: { name: "there" } });
    for (const spec of [{ from: "there" }, { from: "missing" }, { from: "there", off: true }]) {
      const { metadata: { generation } } = await op.put("a", spec);
      await op.until("App", "a", ({ status }) => status?.observedGeneration === generation);
      assert.deepEqual([await routeOf(op), await routeOf(op, "front")], [[APP, "http"], [APP, "http"]]);
    }
  });

  it("points at a number where the running pods name no port", async () => {
    const op = await operate(cluster, { onReconcile: { deployments: [WEB], services: [TO_MAIN] } });
    const metrics = { name: "metrics", containerPort: 9090, protocol: "TCP" };
    await install(cluster, op, deployment({ ports: [metrics] }), service());
    await settle(op, "a");
    assert.deepEqual(await routeOf(op), [APP, 8080]);
    assert.deepEqual(containersOf(await op.get("Deployment", "web"))[0].ports.filter(({ name }) => name), [metrics]);
  });

  it("goes back to the selector that it came with, after a narrower one and after drift", async () => {
    const op = await operate(cluster, {
      onReconcile: { deployments: [WEB], services: [{ ...SERVICE, selector: "{{ .spec.selector | default dict }}" }] },
    });
    await install(cluster, op, deployment(), service());
    await settle(op, "a", { selector: { track: "canary" } });
    assert.deepEqual(await routeOf(op), [{ ...APP, track: "canary" }, 8080]);
    await settle(op, "a", { other: true });
    assert.deepEqual(await routeOf(op), [APP, 8080]);
    await op.patch("Service", "web", { spec: { selector: { app: "mistake" } } });
    await op.until("Service", "web", ({ spec }) => assert.deepEqual(spec.selector, APP));
  });
});

describe("what was never declared", () => {
  it("stays through a rollback, and when the rest of its block is dropped", async () => {
    const web = { ...WEB, env: "{{ .spec.env }}", securityContext: "{{ .spec.security }}" };
    const op = await operate(cluster, { onReconcile: { deployments: [web] } });
    const env = [{ name: "USER", value: "u" }, { name: "DSN", value: "$(USER)@db" }, { name: "THEIRS", value: "prod" }];
    const securityContext = { runAsUser: 5, readOnlyRootFilesystem: true };
    await install(cluster, op, deployment({ env, securityContext }, { sidecars: [PROXY] }));
    const before = await running(op);
    await settle(op, "a", { env: { DSN: "$(USER)@db", USER: "u" }, security: { runAsUser: 5 } });
    assert.deepEqual(await running(op), before);

    const edit = (path, value) => ({ op: "replace", path: `/spec/template/spec/containers/${path}`, value });
    const { metadata } = await op.patch("Deployment", "web", [
      edit("0/image", "proxy:2"),
      edit("1/env/2/value", "oops"),
    ]);
    await op.until("Deployment", "web", ({ status }) => status.observedGeneration >= metadata.generation);
    await op.kubectl("rollout", "undo", "deployment/web");
    await settle(op, "a", { env: { USER: "u" } });
    const [proxy, server] = containersOf(await op.get("Deployment", "web"));
    assert.deepEqual([proxy.image, server.env, server.securityContext], ["proxy:1", [env[0], env[2]], {
      readOnlyRootFilesystem: true,
    }]);
  });

  it("stays beside a manifest that only adds a sidecar, and in a role that declares no rules", async () => {
    const manifest = { ...deployment(), spec: { template: { spec: { containers: [PROXY] } } } };
    const op = await operate(cluster, ({ id }) => ({
      onReconcile: { resources: [{ adopt: true, manifest }], clusterRoles: [{ name: id, adopt: true }] },
    }));
    const rules = [{ apiGroups: [""], resources: ["pods"], verbs: ["get"] }];
    await op.apply({ kind: "ClusterRole", metadata: { name: op.id }, rules });
    await install(cluster, op, deployment());
    await settle(op, "a");
    assert.deepEqual(containersOf(await op.get("Deployment", "web")).map(({ name }) => name), ["server", "proxy"]);
    assert.deepEqual((await op.get("ClusterRole", op.id)).rules, rules);
  });

  it("keeps an Ingress's shorthand from adopting one that has more paths", async () => {
    const op = await operate(cluster, {
      onReconcile: { ingresses: [{ name: "web", adopt: true, host: "a", serviceName: "web" }] },
    });
    const paths = [{ path: "/", pathType: "Prefix", backend: { service: { name: "web", port: { number: 80 } } } }];
    const put = (...hosts) =>
      op.apply({
        kind: "Ingress",
        metadata: { name: "web" },
        spec: { rules: hosts.map((host) => ({ host, http: { paths } })) },
      });
    await put("a", "b");
    await op.put("a");
    assert.match((await stalledBy(op, "a", "RenderFailed")).message, /has 2 paths, and it would lose some/);
    assertLetGo(await op.get("Ingress", "web"));
    const { spec } = await put("a");
    await settle(op, "a", { again: true });
    assert.deepEqual((await op.get("Ingress", "web")).spec, spec);
  });
});

describe("an adopted workload that is recreated", () => {
  it("is deleted once, and keeps its selector and its Service's name", async () => {
    const patch = { spec: { podManagementPolicy: "{{ .spec.policy }}" } };
    const op = await operate(cluster, { onReconcile: { statefulSets: [{ ...WEB, recreate: true, patch }] } });
    const set = { ...deployment(), kind: "StatefulSet" };
    await install(cluster, op, { ...set, spec: { ...set.spec, replicas: 1, serviceName: "peers" } });
    await settle(op, "a");
    await settle(op, "a", { policy: "Parallel" });
    const { spec } = await op.get("StatefulSet", "web");
    assert.deepEqual([spec.selector.matchLabels, spec.serviceName, deletions(op)], [APP, "peers", ["web"]]);
    assert.equal(op.proxy.matching({ verb: "delete" }).length, 1);
  });
});
