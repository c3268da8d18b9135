import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { useCluster } from "../support/cluster.ts";
import { operate } from "./children-support.ts";

const cluster = await useCluster();

const OWNER = "orkestra.orkspace.io/owner";
const RUNTIME = "orkestra.orkspace.io/runtime";
const CONFIG = { name: "c", data: { v: "ours", extra: "{{ .spec.extra }}" } };
const plain = (data, metadata) => ({ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "c", ...metadata }, data });

describe("ownership of a child", () => {
  for (const block of ["onCreate", "onReconcile"]) {
    it(`in ${block} survives the loss of each mark, and of all at once`, async () => {
      const op = await operate(cluster, { [block]: { configMaps: [CONFIG] } }, { resync: "0" });
      await op.put("a");
      await op.ready("a");
      const { labels, annotations, ownerReferences, uid } = (await op.get("ConfigMap", "c")).metadata;
      const untilMarked = () =>
        op.until("ConfigMap", "c", ({ metadata }) => {
          assert.deepEqual(
            [metadata.labels, metadata.annotations?.[OWNER], metadata.ownerReferences, metadata.uid],
            [labels, annotations[OWNER], ownerReferences, uid],
          );
          assert.ok(
            metadata.managedFields.some((entry) => entry.manager === op.manager && entry.operation === "Apply"),
          );
        });
      const losses = [
        { labels: { [OWNER]: null } },
        { labels: { [RUNTIME]: null } },
        { annotations: null },
        { ownerReferences: null },
        { managedFields: [{}] },
        { managedFields: [{}], labels: null },
      ];
      for (const metadata of losses) {
        await op.patch("ConfigMap", "c", { metadata });
        await untilMarked();
      }
      await op.replace(plain({ v: "theirs" }));
      await untilMarked();
      await op.until("ConfigMap", "c", ({ data }) => data.v === (block === "onCreate" ? "theirs" : "ours"));
      await op.ready("a");
    });
  }

  it("still lets a field be dropped after managedFields were wiped", async () => {
    const op = await operate(cluster, { onReconcile: { configMaps: [CONFIG] } });
    await op.put("a", { extra: "soon gone" });
    await op.ready("a");
    await op.patch("ConfigMap", "c", { metadata: { managedFields: [{}] }, data: { theirs: "stays" } });
    await op.until("ConfigMap", "c", ({ metadata }) => !!metadata.managedFields);
    await op.assertQuiet();
    await op.put("a", { other: true });
    await op.until("ConfigMap", "c", ({ data }) => assert.deepEqual(data, { v: "ours", theirs: "stays" }));
    await op.assertQuiet();
  });

  it("is not implied by labels that were copied", async () => {
    const op = await operate(cluster, { onReconcile: { configMaps: [CONFIG] } });
    await op.put("a");
    const { labels, annotations } = (await op.until("ConfigMap", "c")).metadata;
    await op.apply(plain({}, { name: "copy", labels, annotations }));
    await op.assertQuiet();
    await op.delete("App", "a");
    await op.gone("App", "a");
    assert.deepEqual([await op.get("ConfigMap", "c"), !!await op.get("ConfigMap", "copy")], [undefined, true]);
  });

  it("is never taken from a user, whose Secret is untouched and outlives the CR", async () => {
    const op = await operate(cluster, { onReconcile: { secrets: [{ name: "s", data: { v: "ours" } }] } });
    const theirs = await op.apply({ kind: "Secret", metadata: { name: "s" }, data: { v: btoa("theirs") } });
    await op.put("a");
    const { reason, message } = await op.condition("a", "Stalled");
    assert.equal(reason, "Conflict");
    assert.match(message, /^Secret \S+\/s already exists and was not made by this App/);
    await op.assertQuiet();
    await op.delete("App", "a");
    await op.gone("App", "a");
    assert.deepEqual(await op.get("Secret", "s"), theirs);
  });

  it("is not passed on to an object that takes its name during an update", async () => {
    const op = await operate(cluster, { onReconcile: { configMaps: [CONFIG] } });
    await op.put("a");
    await op.ready("a");
    let theirs;
    op.proxy.before({ verb: "patch", resource: "configmaps" }, async () => {
      await op.delete("ConfigMap", "c");
      theirs = await op.apply(plain({ v: "theirs" }));
    }, { times: 1 });
    await op.put("a", { extra: "new" });
    assert.equal((await op.condition("a", "Stalled")).reason, "Conflict");
    assert.deepEqual(await op.get("ConfigMap", "c"), theirs);
  });

  it("is not passed on to an object that takes its name during a deletion", async () => {
    const op = await operate(cluster, { onReconcile: { configMaps: [CONFIG] } });
    await op.put("a");
    await op.ready("a");
    let theirs;
    op.proxy.before({ verb: "delete", resource: "configmaps" }, async () => {
      await op.delete("ConfigMap", "c");
      theirs = await op.apply(plain({ v: "theirs" }));
    }, { times: 1 });
    await op.delete("App", "a");
    await op.gone("App", "a");
    assert.deepEqual(await op.get("ConfigMap", "c"), theirs);
  });

  it("stays with the first of two CRs that render its name, even with adopt, until that one goes", async () => {
    const op = await operate(cluster, { onReconcile: { configMaps: [{ ...CONFIG, adopt: true }] } });
    await op.put("first", { extra: "1" });
    await op.ready("first");
    await op.put("second", { extra: "2" });
    assert.match((await op.condition("second", "Stalled")).message, /already exists and belongs to App first$/);
    await op.assertQuiet();
    assert.equal((await op.get("ConfigMap", "c")).data.extra, "1");
    await op.delete("App", "first");
    await op.gone("App", "first");
    await op.nudge("second");
    await op.until("ConfigMap", "c", ({ data }) => data.extra === "2");
  });

  it("is taken by adopt, which updates only a reconciled child and spares what something else controls", async () => {
    const child = (name) => ({ name, data: { v: "ours" }, adopt: true, retain: false });
    const box = (...names) => ({
      onCreate: { configMaps: [child("kept")] },
      onReconcile: { configMaps: names.map(child) },
    });
    const op = await operate(cluster, box("updated", "held"));
    const data = { v: "theirs", more: "theirs" };
    const { metadata: { uid } } = await op.apply(plain({}, { name: "holder" }));
    const ownerReferences = [{ apiVersion: "v1", kind: "ConfigMap", name: "holder", uid, controller: true }];
    const held = await op.apply(plain(data, { name: "held", ownerReferences }));
    await Promise.all(["kept", "updated"].map((name) => op.apply(plain(data, { name }))));
    const cr = await op.put("a");
    assert.match((await op.condition("a", "Stalled")).message, /held already exists and belongs to ConfigMap holder/);
    await op.assertQuiet();
    assert.deepEqual(op.proxy.writes({ resource: "configmaps" }), []);
    await op.restart(box("updated"));
    await op.ready("a");
    for (const [name, v] of [["kept", "theirs"], ["updated", "ours"]]) {
      const live = await op.get("ConfigMap", name);
      assert.deepEqual([live.data, live.metadata.ownerReferences[0].uid], [{ ...data, v }, cr.metadata.uid]);
    }
    await op.delete("App", "a");
    await op.gone("App", "a");
    assert.equal(await op.get("ConfigMap", "kept"), undefined);
    assert.deepEqual(await op.get("ConfigMap", "held"), held);
  });

  it("that is itself a managed CR leaves both their spec and finalizer", async () => {
    const op = await operate(cluster, {}, { crds: { App: {}, Part: {} } });
    const manifest = {
      apiVersion: `${op.group}/v1`,
      kind: "Part",
      metadata: { name: "p" },
      spec: { extra: "{{ .spec.v }}" },
    };
    await op.start([
      op.entryFor({ onReconcile: { resources: [{ manifest }] } }),
      op.entryFor({ onReconcile: { configMaps: [CONFIG] } }, "Part"),
    ]);
    for (const v of ["one", "two"]) {
      await op.put("a", { v });
      await op.until("ConfigMap", "c", ({ data }) => data.extra === v);
      await op.ready("a");
    }
    await op.assertQuiet();
    for (const [kind, name, spec] of [["App", "a", { v: "two" }], ["Part", "p", { extra: "two" }]]) {
      const live = await op.get(kind, name);
      assert.deepEqual([live.spec, live.metadata.finalizers], [spec, [op.finalizer]]);
    }
    const finalizerWrites = op.proxy.writes(({ body }) => body?.metadata?.finalizers);
    assert.ok(finalizerWrites.length >= 2);
    assert.ok(finalizerWrites.every(({ apply, body }) => !apply && body.metadata.resourceVersion));
  });
});
