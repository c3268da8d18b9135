import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { findBuiltinKinds } from "../../src/kube/builtin-kinds.ts";
import { referencesIn, refersToObject } from "../../src/render/references.ts";
import { useCluster } from "../support/cluster.ts";
import { NAME, names, READ_PODS, remove, serving, settle, stalledBy, untilEvent, user } from "./support.ts";

const cluster = await useCluster();

describe("a reference", () => {
  const refers = (content, kind, name = "x", namespace = "home") =>
    referencesIn({ metadata: { namespace: "home" }, ...content }).some((reference) => {
      const { resource } = findBuiltinKinds({ kind })[0];
      return refersToObject(reference, resource, { name, namespace: resource.namespaced ? namespace : undefined });
    });

  for (
    const [kind, content] of [
      ["ClusterRole", { roleRef: { kind: "ClusterRole", name: "x" } }],
      ["ServiceAccount", { subjects: [{ kind: "ServiceAccount", name: "x", namespace: "home" }] }],
      ["Secret", { rules: [{ resources: ["secrets"], resourceNames: ["x"] }] }],
      ["Pod", { rules: [{ resources: ["pods/exec"], resourceNames: ["x"] }] }],
      ["Service", { spec: { defaultBackend: { service: { name: "x" } } } }],
      ["Service", { spec: { rules: [{ backendRefs: [{ name: "x" }] }] } }],
      ["Secret", { spec: { volumes: [{ name: "v", secret: { secretName: "x" } }] } }],
      ["Secret", { spec: { imagePullSecrets: [{ name: "x" }] } }],
      ["Secret", { spec: { auth: { existingSecret: "x" } } }],
      ["ConfigMap", { spec: { env: [{ valueFrom: { configMapKeyRef: { name: "x" } } }] } }],
      ["PersistentVolumeClaim", { spec: { volumes: [{ persistentVolumeClaim: { claimName: "x" } }] } }],
      ["PersistentVolume", { spec: { volumeName: "x" } }],
      ["StorageClass", { spec: { storageClassName: "x" } }],
      ["Deployment", { spec: { scaleTargetRef: { kind: "Deployment", name: "x" } } }],
    ]
  ) {
    it(`to a ${kind} is found in ${JSON.stringify(content)}`, () => {
      assert.ok(refers(content, kind));
      assert.ok(!refers(content, kind, "y"));
      assert.ok(!refers(content, "Job"));
    });
  }

  it("is not to a namesake of another kind or namespace", () => {
    assert.ok(!refers({ spec: { serviceAccountName: "x" } }, "Service"));
    assert.ok(!refers({ roleRef: { kind: "ClusterRole", name: "x" } }, "Role"));
    assert.ok(!refers({ spec: { secretName: "x" } }, "Secret", "x", "other"));
  });
});

describe("a child that names a sibling", () => {
  const granting = (role = {}) => ({
    operatorBox: {
      onReconcile: {
        clusterRoleBindings: [{ name: `${NAME}-b`, roleRef: { name: NAME }, subjects: [user("tenant")] }],
        clusterRoles: [{ name: NAME, rules: READ_PODS, ...role }],
      },
    },
  });
  const foreignRole = (op) => op.apply({ kind: "ClusterRole", metadata: { name: op.id }, rules: READ_PODS });

  it("isn't written while that is someone else's, and is once the name is free", async () => {
    const op = await serving(cluster, granting());
    await foreignRole(op);
    await op.put(op.id);
    assert.match((await stalledBy(op, op.id, "Conflict")).message, /ClusterRole .* already exists/);
    await op.assertQuiet();
    assert.deepEqual(op.proxy.writes({ resource: "clusterrolebindings" }), []);
    await op.delete("ClusterRole", op.id);
    await op.ready(op.id);
    assert.equal((await op.get("ClusterRoleBinding", `${op.id}-b`)).roleRef.name, op.id);
  });

  it("binds no foreign role when the CR switches its own off, and loses a binding that does", async () => {
    const op = await serving(cluster, granting({ when: ["{{ .spec.own }}"] }));
    await settle(op, op.id, { own: true });
    await op.put(op.id, { own: false });
    await op.gone("ClusterRole", op.id);
    await foreignRole(op);
    await op.gone("ClusterRoleBinding", `${op.id}-b`);
    assert.match((await stalledBy(op, op.id, "Conflict")).message, /ClusterRoleBinding .* refers to it/);
    await op.assertQuiet();
  });

  it("waits whatever its kind, while the others are written", async () => {
    const op = await serving(cluster, {
      operatorBox: {
        onReconcile: {
          ingresses: [{ host: "a.example.com" }],
          hpa: [{ maxReplicas: 2, scaleTargetRef: { kind: "Deployment", name: "web" } }],
          cronJobs: [{ image: "x", schedule: "0 0 1 1 *", volumes: [{ name: "v", secret: { secretName: "key" } }] }],
          roles: [{ rules: [{ apiGroups: [""], resources: ["secrets"], resourceNames: ["key"], verbs: ["get"] }] }],
          services: [{ name: "web", port: 80 }],
          deployments: [{ name: "web", image: "x" }],
          secrets: [{ name: "key", data: { a: "b" } }],
          configMaps: [{ name: "free" }],
        },
      },
    });
    await op.apply({ kind: "Service", metadata: { name: "web" }, spec: { ports: [{ port: 1 }] } });
    await op.apply({ kind: "Secret", metadata: { name: "key" } });
    const template = { metadata: { labels: { a: "b" } }, spec: { containers: [{ name: "c", image: "x" }] } };
    const spec = { replicas: 0, selector: { matchLabels: { a: "b" } }, template };
    await op.apply({ kind: "Deployment", metadata: { name: "web" }, spec });
    await op.put("app");
    await stalledBy(op, "app", "Conflict");
    assert.deepEqual(await names(op, "ConfigMap"), ["free"]);
    for (const kind of ["Ingress", "HorizontalPodAutoscaler", "CronJob", "Role"]) {
      assert.deepEqual(await names(op, kind), [], kind);
    }
  });

  it("doesn't wait for a sibling that comes after it, or that the CR brings itself", async () => {
    const op = await serving(cluster, {
      operatorBox: {
        onReconcile: {
          ingresses: [{ id: "door", readyWhen: ["{{ true }}"], tls: { secretName: "mine" } }],
          services: [{ port: 80, after: ["door"] }],
          secrets: [{ name: "mine", when: ["{{ not .spec.bringsOwn }}"] }],
        },
      },
    });
    await op.apply({ kind: "Secret", metadata: { name: "mine" } });
    await settle(op, "app", { bringsOwn: true });
  });

  it("is no cleanup Job with someone else's Secret, and the CR can still go", async () => {
    const op = await serving(cluster, {
      operatorBox: {
        onCreate: { secrets: [{ name: NAME }], configMaps: [{ name: "seed", once: true }, { name: "plain" }] },
        onDelete: { jobs: [{ image: "x", envFrom: [{ secretRef: { name: NAME } }] }] },
      },
    });
    await op.apply({ kind: "Secret", metadata: { name: "theirs" } });
    await op.put("theirs");
    await stalledBy(op, "theirs", "Conflict");
    await remove(op, "theirs");
    await untilEvent(op, "CleanupSkipped", /Secret .*theirs already exists/);
    assert.deepEqual(op.proxy.writes({ resource: "jobs" }).filter(({ query }) => !query.dryRun), []);
    assert.deepEqual([await names(op, "ConfigMap"), await names(op, "Secret")], [["seed"], ["theirs"]]);
  });
});
