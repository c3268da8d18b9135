import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { planOf } from "../plan/support.ts";
import { CONTAINERS, containersOf } from "../reconcile/children-support.ts";
import { deletions, operate, settle, stalledBy, untilEvent } from "../safety/support.ts";
import { afterTest } from "../support/cleanup.ts";
import { useCluster } from "../support/cluster.ts";

const cluster = await useCluster();

const WEB = { name: "web", image: "web:1", env: "{{ .spec.env }}" };
const variables = (...names) => names.map((name) => ({ name, value: "set" }));
const untilVariables = (op, kind, ...names) =>
  op.until(kind, "web", (live) => assert.deepEqual(containersOf(live)[0].env ?? [], variables(...names)));
const part = ({ group }, options) => ({
  onReconcile: {
    custom: [{ apiVersion: `${group}/v1`, kind: "Part", metadata: { name: "p" }, spec: "{{ .spec }}", ...options }],
  },
});

describe("a rollback by hand", () => {
  for (const [kind, list] of [["Deployment", "deployments"], ["StatefulSet", "statefulSets"]]) {
    it(`of a ${kind} is undone with all that it brought back, and a restart isn't`, async () => {
      const op = await operate(cluster, { onReconcile: { [list]: [WEB] } });
      await settle(op, "a", { env: variables("KEPT", "OLD") });
      await settle(op, "a", { env: variables("KEPT") });
      await op.kubectl("rollout", "undo", `${kind}/web`);
      await untilVariables(op, kind, "KEPT");
      await untilEvent(op, "DriftRepaired", /env\[OLD\] changed by "kubectl"/);

      await op.kubectl("rollout", "restart", `${kind}/web`);
      await op.kubectl("set", "env", `${kind}/web`, "ADDED=set");
      await settle(op, "a", { env: variables("KEPT", "NEW") });
      await op.assertQuiet();
      const { template } = (await op.get(kind, "web")).spec;
      assert.ok(template.metadata.annotations["kubectl.kubernetes.io/restartedAt"]);
      assert.deepEqual(template.spec.containers[0].env.map(({ name }) => name).sort(), ["ADDED", "KEPT", "NEW"]);
    });
  }

  it("from a saved copy is undone in a workload, but no key is taken out of a ConfigMap", async () => {
    const op = await operate(cluster, {
      onReconcile: { deployments: [WEB], configMaps: [{ name: "web", data: "{{ .spec.data }}" }] },
    });
    await settle(op, "a", { env: variables("KEPT", "OLD"), data: { kept: "1", old: "1" } });
    const copies = await Promise.all(["Deployment", "ConfigMap"].map((kind) => op.get(kind, "web")));
    await settle(op, "a", { env: variables("KEPT"), data: { kept: "2" } });
    for (const { metadata: { managedFields: _, resourceVersion: __, ...metadata }, ...saved } of copies) {
      await op.replace({ ...saved, metadata });
    }
    await untilVariables(op, "Deployment", "KEPT");
    await op.until("ConfigMap", "web", ({ data }) => assert.deepEqual(data, { kept: "2", old: "1" }));
  });
});

describe("another writer's", () => {
  it("fix that the Katalog has taken up goes when the Katalog drops it, in one write that the plan shows", async () => {
    const box = { onReconcile: { deployments: [WEB] } };
    const op = await operate(cluster, box);
    await settle(op, "a", { env: variables("A") });
    for (const value of variables("FIX", "THEIRS")) {
      await op.patch("Deployment", "web", [{ op: "add", path: `${CONTAINERS}/0/env/-`, value }]);
    }
    await settle(op, "a", { env: variables("A", "FIX") });
    const { generation } = (await op.get("Deployment", "web")).metadata;

    await op.stop();
    await op.put("a", { env: variables("A") });
    const { fields } = (await planOf(op, op.entryFor(box))).of("Deployment", "web");
    assert.deepEqual(fields.map(({ path }) => path.replace(/.*\.env/, "")), ["[FIX].name", "[FIX].value"]);
    await op.restart();
    await op.ready("a");
    await untilVariables(op, "Deployment", "A", "THEIRS");
    await op.assertQuiet();
    assert.equal((await op.get("Deployment", "web")).metadata.generation, generation + 1);
  });

  it("new order of variables is put right", async () => {
    const op = await operate(cluster, { onReconcile: { deployments: [WEB] } });
    await settle(op, "a", { env: variables("A", "B") });
    await op.patch("Deployment", "web", [{ op: "move", from: `${CONTAINERS}/0/env/1`, path: `${CONTAINERS}/0/env/0` }]);
    await untilVariables(op, "Deployment", "A", "B");
    await untilEvent(op, "DriftRepaired", /had the order of spec\.template\.spec\.containers\[0\]\.env changed/);

    const swapped = op.entryFor({ onReconcile: { deployments: [{ ...WEB, env: variables("B", "A") }] } });
    assert.deepEqual((await planOf(op, swapped)).of("Deployment", "web").fields, [
      { path: "spec.template.spec.containers[main].env (order)", old: ["A", "B"], new: ["B", "A"] },
    ]);
  });

  it("larger claim is never a reason to recreate it, and nor is a smaller one in the CR", async () => {
    const claim = { name: "data", storage: "{{ .spec.size }}", storageClassName: "{{ .spec.class }}", recreate: true };
    const op = await operate(cluster, { onReconcile: { persistentVolumeClaims: [claim] } });
    await op.apply({
      kind: "StorageClass",
      metadata: { name: op.id },
      provisioner: "example.com/test",
      allowVolumeExpansion: true,
    });
    afterTest(() => op.delete("StorageClass", op.id), { first: true });
    await settle(op, "a", { size: "1Gi", class: op.id });
    await op.patch("PersistentVolumeClaim", "data", { spec: { resources: { requests: { storage: "2Gi" } } } });
    await op.put("a", { size: "500Mi", class: op.id });
    await stalledBy(op, "a", "ImmutableField");
    assert.deepEqual(deletions(op), []);
  });

  it("larger value of a field that only grows is reported, and is no reason to recreate", async () => {
    const size = { type: "integer", "x-kubernetes-validations": [{ rule: "self >= oldSelf", message: "grows" }] };
    const crds = { App: {}, Part: { spec: { type: "object", properties: { size } } } };
    const op = await operate(cluster, (op) => part(op, { recreate: true, readyWhen: ["{{ true }}"] }), { crds });
    await settle(op, "a", { size: 1 });
    await op.patch("Part", "p", { spec: { size: 2 } });
    assert.match((await stalledBy(op, "a", "ImmutableField")).message, /Someone else has changed it/);
    assert.deepEqual(deletions(op), []);
  });

  it("half of a union goes, but not its other fields, nor a lock, nor data that is over a limit", async () => {
    const text = { type: "string" };
    const rules = (...rules) => ({ "x-kubernetes-validations": rules.map((rule) => ({ rule, message: "no" })) });
    const spec = {
      type: "object",
      properties: {
        ...Object.fromEntries(["git", "oci", "note", "lock", "size"].map((name) => [name, text])),
        store: {
          type: "object",
          properties: { disk: text, bucket: text, note: text },
          not: { required: ["disk", "bucket"] },
        },
        tags: { type: "object", additionalProperties: text, maxProperties: 1 },
      },
      ...rules("!has(self.git) || !has(self.oci)", "!has(self.lock) || self.size == oldSelf.size"),
    };
    const op = await operate(cluster, part, { crds: { App: {}, Part: { spec } } });
    await settle(op, "a", { size: "1" });
    const theirs = { note: "n", lock: "l", tags: { theirs: "t" } };
    await op.patch("Part", "p", { spec: { ...theirs, git: "g", store: { disk: "d", note: "n" } } });
    const ours = { size: "1", oci: "o", store: { bucket: "b" } };
    await settle(op, "a", ours);
    const expected = { ...theirs, ...ours, store: { bucket: "b", note: "n" } };
    assert.deepEqual((await op.get("Part", "p")).spec, expected);

    await op.put("a", { ...ours, size: "2" });
    assert.match((await stalledBy(op, "a", "ImmutableField")).message, /The change is to spec\.size\. Undo the change/);
    await op.put("a", { ...ours, tags: { ours: "o" } });
    assert.match((await stalledBy(op, "a", "Refused")).message, /spec\.tags: Too many/);
    assert.deepEqual((await op.get("Part", "p")).spec, expected);
  });

  it("aggregated rules and injected CA survive every update, until the manifest says otherwise", async () => {
    const labels = { v: "{{ .spec.v }}" };
    const op = await operate(cluster, ({ id }) => {
      const webhook = { name: "none.example.com", sideEffects: "None", admissionReviewVersions: ["v1"] };
      const hooks = { webhooks: [{ ...webhook, clientConfig: { url: "https://127.0.0.1:1", caBundle: "Cg==" } }] };
      const custom = [
        {
          apiVersion: "rbac.authorization.k8s.io/v1",
          kind: "ClusterRole",
          aggregationRule: "{{ .spec.aggregate }}",
          rules: [],
        },
        { apiVersion: "admissionregistration.k8s.io/v1", kind: "ValidatingWebhookConfiguration", ...hooks },
      ];
      return { onReconcile: { custom: custom.map((child) => ({ ...child, metadata: { name: id, labels } })) } };
    });
    afterTest(() => op.delete("ValidatingWebhookConfiguration", op.id), { first: true });
    const rules = [{ apiGroups: [""], resources: ["pods"], verbs: ["get"] }];
    await op.apply({ kind: "ClusterRole", metadata: { name: `${op.id}-part`, labels: { part: op.id } }, rules });
    const aggregate = { clusterRoleSelectors: [{ matchLabels: { part: op.id } }] };
    await settle(op, "a", { v: "1", aggregate });
    await op.until("ClusterRole", op.id, (role) => assert.deepEqual(role.rules, rules));
    const bundle = { op: "add", path: "/webhooks/0/clientConfig/caBundle", value: btoa("a CA") };
    await op.patch("ValidatingWebhookConfiguration", op.id, [bundle]);

    await settle(op, "a", { v: "2", aggregate });
    await op.assertQuiet();
    assert.ok(op.proxy.writes({ resource: "clusterroles" }).every(({ body }) => !body.rules));
    assert.equal(
      (await op.get("ValidatingWebhookConfiguration", op.id)).webhooks[0].clientConfig.caBundle,
      bundle.value,
    );
    await settle(op, "a", { v: "3" });
    assert.deepEqual((await op.get("ClusterRole", op.id)).rules ?? [], []);
  });
});

describe("a manifest that repeats keys", () => {
  it("is taken, as kubectl takes it", async () => {
    const env = [{ name: "A", value: "1" }, { name: "B", value: "b" }, { name: "A", value: "2" }];
    const spec = {
      containers: [{
        name: "web",
        image: "web:1",
        env,
        ports: [{ containerPort: 80 }, { containerPort: 80, protocol: "TCP", name: "http" }],
      }],
      imagePullSecrets: [{ name: "registry" }, { name: "registry" }],
      hostAliases: [{ ip: "10.0.0.1", hostnames: ["a"] }, { ip: "10.0.0.1", hostnames: ["b"] }],
    };
    const op = await operate(cluster, {
      onReconcile: { custom: [{ apiVersion: "v1", kind: "Pod", metadata: { name: "p" }, spec }] },
    });
    await settle(op, "a");
    await op.assertQuiet();
    const stored = (await op.get("Pod", "p")).spec;
    assert.deepEqual(stored.containers[0].env, [env[2], env[1]]);
    assert.deepEqual(stored.hostAliases, [{ ip: "10.0.0.1", hostnames: ["a", "b"] }]);
  });
});
