import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { condition, isForRollout } from "../support/operator.ts";
import { assertLetGo, deletions, names, remove, running, settle, stalledBy } from "./lifecycle-support.ts";

const cluster = await useCluster();

function nearAndFar(op) {
  return `
    operatorBox:
      onReconcile:
        configMaps: [{ name: near }]
        clusterRoles: [{ name: ${op.id}, rules: [] }]`;
}

/** Does what the garbage collector does for `--cascade=orphan`, which it would be slow to do for a new CRD. */
async function orphan(op) {
  await op.delete("App", "app", { propagation: "Orphan" });
  await op.patch("ConfigMap", "near", { metadata: { ownerReferences: null } });
  await dropFinalizer(op, "orphan");
}

function dropFinalizer(op, name) {
  return eventually(async () => {
    const { resourceVersion, finalizers } = (await op.get("App", "app"))?.metadata ?? {};
    const metadata = { resourceVersion, finalizers: finalizers?.filter((other) => other !== name) };
    if (finalizers) await op.patch("App", "app", { metadata });
  });
}

async function assertOrphaned(op) {
  await op.gone("App", "app");
  assertLetGo(await op.get("ConfigMap", "near"));
  assertLetGo(await op.get("ClusterRole", op.id));
  await op.delete("ClusterRole", op.id);
}

describe("deleting a CR", () => {
  it("removes a Namespace, a ClusterRole and a Secret elsewhere, none of which refers to it", async () => {
    const elsewhere = await cluster.namespace("elsewhere");
    const op = await running(cluster, (op) =>
      `${nearAndFar(op)}
        namespaces: [{ name: ${op.id} }]
        secrets: [{ name: far, namespace: ${elsewhere} }]`);
    await settle(op, "app");
    const far = () =>
      Promise.all([op.get("Namespace", op.id), op.get("ClusterRole", op.id), op.get("Secret", "far", elsewhere)]);
    for (const { metadata } of await far()) assert.equal(metadata.ownerReferences, undefined);
    const [first] = op.proxy.writes((request) =>
      !["events", "controllerrevisions"].includes(request.resource) && !isForRollout(request)
    );
    assert.deepEqual([first.resource, first.body.metadata.finalizers], ["apps", [op.finalizer]]);
    await op.delete("App", "app");
    // The namespace is empty, and its controller's queue is long while other tests run.
    await op.until("Namespace", op.id, ({ metadata }) => !!metadata.deletionTimestamp);
    const input = JSON.stringify({
      apiVersion: "v1",
      kind: "Namespace",
      metadata: { name: op.id },
      spec: { finalizers: [] },
    });
    await cluster.kubectl(["replace", `--raw=/api/v1/namespaces/${op.id}/finalize`, "--filename=-"], {
      input,
      allowFailure: true,
    });
    await op.gone("App", "app");
    assert.deepEqual(await far(), [undefined, undefined, undefined]);
  });

  it("goes in reverse after order, holds no worker, and repairs nothing", async () => {
    const op = await running(
      cluster,
      `
      workers: 1
      operatorBox:
        onReconcile:
          configMaps:
            - { id: db, name: "{{ .metadata.name }}-db", data: { a: b } }
            - { id: skipped, name: skipped, after: [db], when: ["{{ false }}"] }
            - { id: api, name: "{{ .metadata.name }}-api", after: [skipped] }
            - { name: "{{ .metadata.name }}-web", after: [api] }`,
    );
    await settle(op, "app");
    await op.patch("ConfigMap", "app-web", { metadata: { finalizers: ["example.com/hold"] } });
    await op.delete("App", "app");
    await op.until(
      "App",
      "app",
      (cr) => /app-web to be deleted .*example.com\/hold/.test(condition(cr, "Ready").message),
    );
    await op.patch("ConfigMap", "app-db", { data: { a: "changed" } });
    await settle(op, "other");
    await op.assertQuiet();
    assert.equal((await op.get("ConfigMap", "app-db")).data.a, "changed");
    assert.deepEqual(deletions(op), ["app-web"]);

    await op.patch("ConfigMap", "app-web", { metadata: { finalizers: null } });
    await op.gone("App", "app");
    assert.deepEqual(deletions(op), ["app-web", "app-api", "app-db"]);
  });

  it("works when it can't be rendered or is denied", async () => {
    const op = await running(
      cluster,
      `
      validation: { rules: [{ field: spec.n, notEquals: "13" }] }
      operatorBox:
        vars: { n: "{{ .spec.n | toInt }}" }
        onReconcile:
          configMaps: [{ data: { n: "{{ .vars.n }}" } }]`,
    );
    for (const [name, n, reason] of [["broken", "x", "RenderFailed"], ["denied", 13, "ValidationFailed"]]) {
      await settle(op, name, { n: 1 });
      await op.put(name, { n });
      await stalledBy(op, name, reason);
      await remove(op, name);
    }
    assert.deepEqual(await names(op, "ConfigMap"), []);
  });

  it("adds and removes the declared finalizers, and leaves others' alone", async () => {
    const body = (finalizers) => `operatorBox: { finalizers: ${finalizers}, onCreate: { configMaps: [{}] } }`;
    const op = await running(cluster, body("[example.com/a]"));
    const holds = (...wanted) =>
      op.until(
        "App",
        "app",
        ({ metadata }) => assert.deepEqual(metadata.finalizers, ["example.com/theirs", ...wanted]),
      );
    await op.put("app", {}, { finalizers: ["example.com/theirs"] });
    await holds(op.finalizer, "example.com/a");
    await op.restart(body("false"));
    await holds();
    await op.restart(body("[example.com/b]"));
    await holds(op.finalizer, "example.com/b");
    await op.delete("App", "app");
    await holds();
    await op.assertQuiet();
    assert.deepEqual(await names(op, "ConfigMap"), []);
  });

  it("puts a finalizer on a built-in kind only for what a reference can't clean up, and no status", async () => {
    const op = await running(cluster, "");
    await op.start(`
      name: accounts
      apiTypes: { group: "", version: v1, kind: Service }
      namespace: ${op.namespace}
      operatorBox:
        onReconcile:
          configMaps: [{}]
          clusterRoles: [{ rules: [], when: [{ field: metadata.name, equals: far }] }]`);
    for (const name of ["near", "far"]) {
      await op.apply({ kind: "Service", metadata: { name }, spec: { clusterIP: "None" } });
    }
    await op.until("ClusterRole", `${op.namespace}-far-cluster-role`);
    await op.until("ConfigMap", "near-config");
    assert.deepEqual((await op.list("Service")).map(({ metadata }) => metadata.finalizers), [
      [op.finalizer],
      undefined,
    ]);
    await op.delete("Service", "far");
    await op.gone("Service", "far");
    assert.equal(await op.get("ClusterRole", `${op.namespace}-far-cluster-role`), undefined);
    assert.deepEqual(op.proxy.writes({ subresource: "status" }), []);
  });

  for (const [propagation, left] of [["Orphan", 1], ["Foreground", 0]]) {
    it(`follows the garbage collector in the ${propagation} cascade`, async () => {
      const op = await running(cluster, "");
      const entry = `name: s\napiTypes: { group: "", version: v1, kind: Secret }\nnamespace: ${op.namespace}`;
      await op.start(`${entry}\n${nearAndFar(op).replace(/^ {4}/gm, "")}`);
      await op.apply({ kind: "Secret", metadata: { name: "owner" } });
      const children = async () => [await op.get("ConfigMap", "near"), await op.get("ClusterRole", op.id)];
      await eventually(async () => (await children()).every(Boolean));
      await op.delete("Secret", "owner", { propagation });
      await op.gone("Secret", "owner");
      await eventually(async () => assert.equal((await children()).filter(Boolean).length, 2 * left));
      (await children()).filter(Boolean).forEach(assertLetGo);
      await op.delete("ClusterRole", op.id);
    });
  }

  it("lets go of children that were orphaned while the runtime was down", async () => {
    const op = await running(cluster, nearAndFar);
    await settle(op, "app");
    await op.stop();
    await orphan(op);
    await op.restart(nearAndFar);
    await assertOrphaned(op);
  });

  it("doesn't tie an orphan again when it hears of the child before the CR", async () => {
    const op = await running(cluster, nearAndFar);
    await settle(op, "app");
    await op.resyncs(1);
    const release = op.proxy.delayWatchEvents({ resource: "apps" });
    await orphan(op);
    await op.resyncs();
    assert.equal((await op.get("ConfigMap", "near")).metadata.ownerReferences, undefined);
    release();
    await assertOrphaned(op);
  });

  it("deletes no orphan when it hears of the CR before the child", async () => {
    const op = await running(cluster, nearAndFar);
    await settle(op, "app");
    await op.resyncs(1);
    const [children, crs] = ["configmaps", "apps"].map((resource) => op.proxy.delayWatchEvents({ resource }));
    await orphan(op);
    op.proxy.injectWatchError({ resource: "apps" });
    crs();
    await eventually(() => op.proxy.matching({ verb: ["patch", "delete"], resource: "clusterroles" }).length > 1);
    children();
    await assertOrphaned(op);
  });
});
