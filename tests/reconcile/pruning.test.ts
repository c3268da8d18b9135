import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { useCluster } from "../support/cluster.ts";
import { eventually, waitFor } from "../support/eventually.ts";
import { deletions, names, remove, running, settle, stalledBy } from "./lifecycle-support.ts";

const cluster = await useCluster();

const LISTED = `
  operatorBox:
    onReconcile:
      configMaps:
        - { name: "{{ .item }}", forEach: { field: spec.maps }, data: { a: "{{ .spec.a | default 1 | toInt }}" } }`;

describe("pruning", () => {
  it("deletes what was renamed or dropped from a forEach, but not in a pass that failed to render", async () => {
    const op = await running(cluster, LISTED);
    await settle(op, "app", { maps: ["a", "b", "c"] });
    await settle(op, "app", { maps: ["a", "d"] });
    assert.deepEqual(await names(op, "ConfigMap"), ["a", "d"]);
    await waitFor(async () => (await op.events("Pruned"))[0]);

    await op.put("app", { maps: ["Not a name"] });
    await stalledBy(op, "app", "RenderFailed");
    await op.assertQuiet();
    assert.deepEqual(await names(op, "ConfigMap"), ["a", "d"]);
  });

  it("follows a false condition only for a reconciled child that isn't once, a Job, a claim or a namespace", async () => {
    const when = 'when: ["{{ .spec.wanted }}"]';
    const op = await running(cluster, (op) => `
      operatorBox:
        onCreate:
          configMaps:
            - { name: created, ${when} }
            - { name: reconciled, reconcile: true, ${when} }
          secrets: [{ name: once, once: true, data: { a: b }, ${when} }]
        onReconcile:
          jobs: [{ name: job, image: busybox, ${when} }]
          namespaces: [{ name: ${op.id}, ${when} }]
          persistentVolumeClaims: [{ name: claim, storage: 1Gi, readyWhen: ["{{ true }}"], ${when} }]`);
    await settle(op, "app", { wanted: true });
    await settle(op, "app", { wanted: false });
    await op.assertQuiet();
    assert.deepEqual(deletions(op), ["reconciled"]);

    await op.delete("App", "app");
    await eventually(() => deletions(op).length === 6);
  });

  it("deletes a kind that was dropped from the Katalog while the runtime was down, except claims", async () => {
    const op = await running(
      cluster,
      `${LISTED}
      secrets: [{ data: { a: b } }]
      persistentVolumeClaims: [{ storage: 1Gi, readyWhen: ["{{ true }}"] }]`,
    );
    await settle(op, "app", { maps: ["a"] });
    await op.restart(LISTED);
    await op.gone("Secret", "app-secret");
    await op.until("App", "app", ({ metadata }) => !JSON.stringify(metadata.annotations).includes("/Secret"));
    await op.assertQuiet();
    assert.deepEqual(deletions(op), ["app-secret"]);
    await remove(op, "app");
    assert.deepEqual(await names(op, "PersistentVolumeClaim"), []);
  });

  it("spares Endpoints and claims that merely carry a child's labels and annotations", async () => {
    const op = await running(
      cluster,
      `${LISTED}
      persistentVolumeClaims: [{ storage: 1Gi, when: ["{{ false }}"] }]
      resources: [{ manifest: { apiVersion: v1, kind: Endpoints, metadata: { name: own } } }]`,
    );
    await settle(op, "app", { maps: ["a"] });
    const { labels, annotations } = (await op.get("ConfigMap", "a")).metadata;
    const metadata = { name: "copy", labels, annotations };
    const spec = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
    await op.apply({ kind: "Endpoints", metadata });
    await op.apply({ kind: "PersistentVolumeClaim", metadata, spec });
    await op.assertQuiet();
    await remove(op, "app");
    assert.deepEqual(deletions(op).sort(), ["a", "own"]);
  });

  it("spares a replacement that was made between the look and the delete", async () => {
    const op = await running(cluster, LISTED);
    await settle(op, "app", { maps: ["a"] });
    op.proxy.before({ verb: "delete" }, async () => {
      await op.delete("ConfigMap", "a");
      await op.apply({ kind: "ConfigMap", metadata: { name: "a" }, data: { mine: "yes" } });
    }, { times: 1 });
    await settle(op, "app", { maps: [] });
    await remove(op, "app");
    assert.equal(op.proxy.matching({ verb: "delete" })[0].status, 409);
    assert.deepEqual((await op.get("ConfigMap", "a")).data, { mine: "yes" });
  });

  it("keeps a renamed child until its successor exists", async () => {
    const op = await running(
      cluster,
      `
      operatorBox:
        onReconcile:
          secrets: [{ id: gate, readyWhen: ["{{ .spec.open }}"] }]
          configMaps:
            - { name: "{{ .spec.name }}", after: [gate] }
            - { name: extra, when: ["{{ .spec.open }}"] }`,
    );
    await settle(op, "app", { name: "old", open: true });
    await op.put("app", { name: "new", open: false });
    await op.condition("app", "Reconciling");
    assert.deepEqual(await names(op, "ConfigMap"), ["old"]);
    await settle(op, "app", { name: "new", open: true });
    assert.deepEqual(await names(op, "ConfigMap"), ["extra", "new"]);
  });

  it("never takes an app that waits for its database, whatever becomes of that", async () => {
    const op = await running(
      cluster,
      `
      operatorBox:
        onReconcile:
          configMaps:
            - { id: db, name: db, readyWhen: [{ field: self.data.up, equals: "true" }] }
            - { name: after, after: [db], data: { v: "{{ .spec.v | toInt }}" } }
            - { name: when, when: [{ field: children.db.data.up, equals: "true" }] }
            - { name: reads, data: { host: "db://{{ .children.db.data.host }}" } }
            - { name: "named-{{ .children.db.data.host }}" }`,
    );
    await op.put("app", { v: 1 });
    assert.match((await op.condition("app", "Reconciling")).message, /^ConfigMap \S+\/db does not meet .*readyWhen/);
    assert.deepEqual(await names(op, "ConfigMap"), ["db"]);
    await op.patch("ConfigMap", "db", { data: { up: "true", host: "h" } });
    await op.ready("app");

    await op.patch("ConfigMap", "db", { data: { up: "false", host: null } });
    await op.condition("app", "Reconciling");
    await op.put("app", { v: 2 });
    await op.condition("app", "Reconciling");
    assert.equal((await op.get("ConfigMap", "after")).data.v, "1");
    await op.put("app", { v: "two" });
    await stalledBy(op, "app", "RenderFailed");
    await op.assertQuiet();
    assert.deepEqual(deletions(op), []);
    assert.deepEqual(await names(op, "ConfigMap"), ["after", "db", "named-h", "reads", "when"]);

    await op.put("app", { v: 3 });
    await op.patch("ConfigMap", "db", { data: { up: "true" } });
    await op.until("ConfigMap", "after", ({ data }) => data.v === "3");
  });
});
