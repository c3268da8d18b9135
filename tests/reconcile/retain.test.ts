import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { useCluster } from "../support/cluster.ts";
import { assertLetGo, deletions, names, remove, running, settle, stalledBy } from "./lifecycle-support.ts";

const cluster = await useCluster();

function secret(options) {
  return `
    operatorBox:
      vars: { n: "{{ .spec.n | default 1 | toInt }}" }
      onCreate:
        configMaps: [{}]
        secrets: [{ ${options} }]`;
}

function inOwnNamespace(op) {
  return `
    operatorBox:
      onReconcile:
        namespaces: [{ name: ${op.id} }]
        configMaps:
          - { name: plain, namespace: ${op.id} }
          - { name: data, namespace: ${op.id}, retain: true, when: ["{{ not .spec.drop }}"] }`;
}

describe("retain", () => {
  it("lets a once Secret outlive its CR, and a new CR of that name take it back unchanged", async () => {
    const op = await running(cluster, secret('once: true, retain: true, data: { key: "{{ randomHex 16 }}" }'));
    await settle(op, "app");
    const first = await op.get("Secret", "app-secret");
    assert.equal(first.metadata.ownerReferences, undefined);
    await remove(op, "app");
    assertLetGo(await op.get("Secret", "app-secret"));

    await settle(op, "app");
    await op.assertQuiet();
    const { data, metadata: { uid, labels } } = await op.get("Secret", "app-secret");
    assert.deepEqual([data, uid, labels], [first.data, first.metadata.uid, first.metadata.labels]);
  });

  for (const options of ["once: true", "reconcile: true", "reconcile: false"]) {
    it(`can be added to and taken from an existing child with ${options}`, async () => {
      const plain = `${options}, data: { a: b }`;
      const op = await running(cluster, secret(plain));
      await settle(op, "app");
      for (const retain of [true, false, true]) {
        await op.restart(secret(`${plain}, retain: ${retain}`));
        await op.until("Secret", "app-secret", ({ metadata }) => !metadata.ownerReferences === retain);
      }
      await op.assertQuiet();
      await remove(op, "app");
      const kept = await op.get("Secret", "app-secret");
      assertLetGo(kept);
      assert.deepEqual(kept.data, { a: "Yg==" });
    });
  }

  it("counts as soon as the Katalog says it, even for a child that is skipped or a CR that is stalled", async () => {
    const plain = 'reconcile: true, when: ["{{ not .spec.drop }}"]';
    const op = await running(cluster, secret(plain));
    await Promise.all([settle(op, "skipped"), settle(op, "stalled")]);
    await op.stop();
    await op.put("skipped", { drop: true });
    await op.put("stalled", { n: "x" });
    await op.restart(secret(`${plain}, retain: true`), { inWaves: true });
    await op.ready("skipped");
    await stalledBy(op, "stalled", "RenderFailed");
    await remove(op, "stalled");
    for (const name of ["skipped", "stalled"]) assertLetGo(await op.get("Secret", `${name}-secret`));
    assert.deepEqual(deletions(op), ["stalled-config"]);
  });

  for (const scope of ["Namespaced", "Cluster"]) {
    for (const drop of [false, true]) {
      it(`keeps a ${scope} CR's namespace for a child that ${drop ? "was let go before" : "is in it"}`, async () => {
        const op = await running(cluster, inOwnNamespace, { crd: { scope } });
        await settle(op, "app");
        await settle(op, "app", { drop });
        await op.assertQuiet();
        assert.equal((await op.get("Namespace", op.id)).metadata.ownerReferences, undefined);
        op.proxy.answer({ verb: "patch", resource: "namespaces" }, 500, { times: 1 });
        await remove(op, "app");
        assertLetGo(await op.get("Namespace", op.id));
        assert.deepEqual(await names(op, "ConfigMap", op.id), ["data"]);
        await op.delete("Namespace", op.id);
      });
    }
  }
});
