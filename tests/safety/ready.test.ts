import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { useCluster } from "../support/cluster.ts";
import { deletions, follow, operate, PASSWORD, REMAKE, remove, settle, stalledBy, USES_PASSWORD } from "./support.ts";

const cluster = await useCluster();

const valueOf = async (op) => (await op.get("Secret", "password"))?.data.value;
const DATABASE = { name: "db", ...USES_PASSWORD, volumeClaimTemplates: [{ storageSize: "1Gi" }] };

describe("a generated value that was deleted", () => {
  it("is not replaced while its user exists, until it is put back or a new one is asked for", async () => {
    const op = await operate(cluster, { onReconcile: { secrets: [PASSWORD], deployments: [USES_PASSWORD] } });
    await settle(op, "a");
    const value = await valueOf(op);
    await op.stop();
    await op.delete("Secret", "password");
    await op.restart();
    const { message } = await stalledBy(op, "a", "GeneratedValueLost");
    assert.match(message, /Secret \S+\/password .* Deployment \S+\/a-deployment may have been set up with it/);
    await op.assertQuiet();
    assert.equal(await valueOf(op), undefined);

    const [, key, owner] = /annotation (\S+)=(\S+)\. /.exec(message);
    await op.apply({ kind: "Secret", metadata: { name: "password", annotations: { [key]: owner } }, data: { value } });
    await op.nudge("a");
    await op.ready("a");
    assert.equal(await valueOf(op), value);

    await op.delete("Secret", "password");
    await follow(cluster, (await stalledBy(op, "a", "GeneratedValueLost")).message);
    await op.until("App", "a", ({ metadata }) => !metadata.annotations[REMAKE]);
    await op.ready("a");
    assert.notEqual(await valueOf(op), value);
    await op.delete("Secret", "password");
    await stalledBy(op, "a", "GeneratedValueLost");
  });

  it("with its CR is not replaced for a new CR that finds the old claims", async () => {
    const op = await operate(cluster, { onReconcile: { secrets: [PASSWORD], statefulSets: [DATABASE] } });
    await settle(op, "a");
    await remove(op, "a");
    await op.put("a");
    await stalledBy(op, "a", "GeneratedValueLost");
    await op.until("StatefulSet", "db");
    await op.resyncs();
    await op.assertQuiet();
    assert.equal(await valueOf(op), undefined);
  });
});

describe("a spec that can't be applied", () => {
  it("to a claim template is not called ready, while the rest is applied", async () => {
    const volumeClaimTemplates = [{ storageSize: "{{ .spec.size }}", storageClass: "{{ .spec.class }}" }];
    const op = await operate(cluster, {
      onReconcile: { statefulSets: [{ name: "db", image: "db:{{ .spec.v }}", replicas: 0, volumeClaimTemplates }] },
    });
    const spec = { v: 1, size: "2Gi", class: "slow" };
    await settle(op, "a", spec);
    await op.put("a", { ...spec, v: 2, class: "fast" });
    assert.match((await stalledBy(op, "a", "NotApplied")).message, /storageClassName of the claim template "data"/);
    assert.equal((await op.get("StatefulSet", "db")).spec.template.spec.containers[0].image, "db:2");
    await op.put("a", { ...spec, size: "1Gi" });
    assert.match((await stalledBy(op, "a", "NotApplied")).message, /size, which can only grow/);
    await settle(op, "a", { ...spec, size: "2048Mi" });
  });

  it("to a child that is never updated is not called ready, until it is undone or accepted", async () => {
    const box = (text) => ({
      onCreate: {
        configMaps: [{ name: "c", data: { text, a: "{{ .spec.a }}", b: "{{ .spec.b }}" }, ignore: ["data.b"] }],
        secrets: [{ ...PASSWORD, data: { ...PASSWORD.data, user: "{{ .spec.user }}" } }],
      },
    });
    const op = await operate(cluster, box("first"));
    const spec = { a: "1", b: "1", user: "x" };
    await settle(op, "a", spec);
    await op.restart(box("second"));
    await settle(op, "a", { ...spec, b: "2", other: 1, user: undefined });

    await op.put("a", { ...spec, a: "2" });
    assert.match((await stalledBy(op, "a", "NotApplied")).message, /ConfigMap \S+\/c .* the change to spec\.a has/);
    await settle(op, "a", spec);
    await op.put("a", { ...spec, user: "y" });
    await follow(cluster, (await stalledBy(op, "a", "NotApplied")).message);
    await op.ready("a");
    await op.assertQuiet();
    assert.deepEqual(deletions(op), []);
  });
});
