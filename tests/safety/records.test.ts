import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { useCluster } from "../support/cluster.ts";
import { jobsMade, names, operate, remove, settle, untilEvent } from "./support.ts";

const cluster = await useCluster();

const VANISHING = { name: "{{ .metadata.name }}", image: "migrate", patch: { spec: { ttlSecondsAfterFinished: 0 } } };
const BOX = { onReconcile: { jobs: [VANISHING] }, onDelete: { jobs: [{ name: "backup", image: "backup" }] } };
const made = (op) => op.proxy.writes({ resource: "jobs", status: 201 }).map(({ name }) => name);

function forgery(op, { name, uid }, more = {}) {
  const jobs = Object.fromEntries([name, "backup"].map((job) => [`${op.namespace}/${job}`, { result: "succeeded" }]));
  return { [op.stateKey]: JSON.stringify({ v: 1, kinds: ["batch/Job"], jobs, cleaned: uid, ...more }) };
}

describe("what the runtime trusts", () => {
  for (const [words, App] of [["a status", {}], ["no status", { subresource: false }]]) {
    it(`can't be forged, or copied with a CR, where the kind has ${words}`, async () => {
      const op = await operate(cluster, BOX, { crds: { App } });
      const cr = await op.put("a", {}, { annotations: forgery(op, { name: "a" }) });
      await op.until("App", "a", () => made(op).length === 1);
      await op.gone("Job", "a");
      await op.assertQuiet();
      const { annotations, finalizers } = (await op.get("App", "a")).metadata;

      await op.stop();
      await op.patch("App", "a", { metadata: { annotations: forgery(op, cr.metadata) } }, { fieldManager: op.manager });
      await op.delete("App", "a");
      await op.restart();
      await op.gone("App", "a");
      assert.deepEqual(made(op), ["a", "backup"]);

      await op.put("a", {}, { annotations, finalizers });
      await op.until("App", "a", () => made(op).length === 3);
    });
  }

  it("is put back when it is deleted, and is out of reach of a namespace's admin", async () => {
    const op = await operate(cluster, { onReconcile: { jobs: [VANISHING] } });
    await settle(op, "a");
    await op.gone("Job", "a");
    const [name] = await names(op, "ControllerRevision");
    await op.delete("ControllerRevision", name);
    await op.until("ControllerRevision", name);
    await op.restart();
    await op.assertQuiet();
    assert.equal(jobsMade(op), 1);

    await op.kubectl("create", "rolebinding", "tenant", "--clusterrole=admin", "--user=tenant");
    const { stdout } = await op.kubectl("auth", "can-i", "--list", "--as=tenant");
    assert.match(stdout, /^controllerrevisions\.apps .* \[get list watch\]$/m);
  });

  it("stays in the CR while the runtime may not keep records, and moves once it may", async () => {
    const op = await operate(cluster, {});
    const permit = op.proxy.answer({ resource: ["controllerrevisions", "namespaces"] }, 403);
    await op.restart(BOX);
    await settle(op, "a");
    await untilEvent(op, "RecordUnprotected", /needs list and watch on controllerrevisions\.apps/);
    await op.gone("Job", "a");
    await op.restart(BOX);
    await op.assertQuiet();

    permit();
    await op.restart(BOX);
    await op.until("App", "a", ({ metadata }) => !JSON.parse(metadata.annotations[op.stateKey]).jobs);
    await op.assertQuiet();
    await remove(op, "a");
    assert.deepEqual(made(op), ["a", "backup"]);
  });
});
