import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { useCluster } from "../support/cluster.ts";
import { assertLetGo, deletions, operate, remove, settle, untilEvent } from "./support.ts";

const cluster = await useCluster();

describe("an adopted object", () => {
  it("never refers to its CR, and is let go with it or when dropped, unless retain is false", async () => {
    const child = (name, options) => ({ name, adopt: true, data: { v: "ours" }, ...options });
    const staying = [child("adopted"), child("given", { retain: false }), child("made")];
    const op = await operate(cluster, { onReconcile: { configMaps: [...staying, child("dropped")] } });
    for (const name of ["adopted", "given", "dropped"]) await op.apply({ kind: "ConfigMap", metadata: { name } });
    await settle(op, "a");
    assert.deepEqual((await op.get("ConfigMap", "adopted")).data, { v: "ours" });
    assert.deepEqual(
      op.proxy.writes({ name: "adopted" }).filter(({ status, body }) =>
        status === 200 && body.metadata.ownerReferences
      ),
      [],
    );

    await op.restart({ onReconcile: { configMaps: staying } });
    await op.assertQuiet();
    assertLetGo(await op.get("ConfigMap", "dropped"));
    for (const _ of ["the first CR", "one that takes it back"]) {
      await settle(op, "a");
      await remove(op, "a");
      assertLetGo(await op.get("ConfigMap", "adopted"));
    }
    assert.deepEqual(deletions(op).sort(), ["given", "made"]);
  });

  it("can't be the CR itself", async () => {
    const op = await operate(cluster, {});
    await op.start(`
      name: maps
      apiTypes: { group: "", version: v1, kind: ConfigMap }
      namespace: ${op.namespace}
      labelSelector: watched
      resync: 200ms
      operatorBox:
        onReconcile:
          configMaps: [{ name: "{{ .metadata.name }}", adopt: true, when: ["{{ not .data.seen }}"], data: { seen: x } }]`);
    const before = await op.apply({ kind: "ConfigMap", metadata: { name: "c", labels: { watched: "yes" } } });
    await untilEvent(op, "RenderFailed", /It is the ConfigMap itself/);
    await op.assertQuiet();
    assert.deepEqual(await op.get("ConfigMap", "c"), before);
  });
});
