import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { deletions, names, remove, running, settle, stalledBy } from "./lifecycle-support.ts";

const cluster = await useCluster();

function withBackup(timeout = "5m") {
  return `
    operatorBox:
      onReconcile:
        configMaps: [{ id: data, data: { place: here } }]
      onDelete:
        timeout: ${timeout}
        jobs:
          - image: busybox
            backoffLimit: 0
            args: ["{{ .children.data.data.place }}"]
            podAnnotations: { sandbox.orkestra.orkspace.io/outcome: '{{ .spec.outcome | default "succeed" }}' }`;
}

function jobsMade(op) {
  return op.proxy.matching({ resource: "jobs", apply: true, status: 201 });
}

describe("onDelete", () => {
  it("runs its Job once, tracked by label, before the children go", async () => {
    const op = await running(cluster, withBackup());
    await settle(op, "app");
    assert.deepEqual(await names(op, "Job"), []);
    await remove(op, "app");
    const [{ body }, ...more] = jobsMade(op);
    assert.deepEqual([body.spec.template.spec.containers[0].args, body.metadata.ownerReferences, more], [
      ["here"],
      undefined,
      [],
    ]);
    assert.deepEqual([await names(op, "Job"), await names(op, "ConfigMap")], [[], []]);
  });

  it("keeps everything when the Job fails, across a restart, and runs it again once it is deleted", async () => {
    const op = await running(cluster, withBackup());
    await settle(op, "app", { outcome: "fail" });
    await op.delete("App", "app");
    assert.match(
      (await stalledBy(op, "app", "CleanupFailed")).message,
      /app-job failed.*To run it again, run: ork rerun apps\.\S+ \S+ app-job/,
    );
    await op.restart(withBackup());
    await op.assertQuiet();
    assert.deepEqual(deletions(op), []);

    await op.put("app", { outcome: "succeed" });
    await stalledBy(op, "app", "CleanupFailed");
    await op.delete("Job", "app-job");
    await op.gone("App", "app");
    assert.equal(jobsMade(op).length, 2);
  });

  it("says when the timeout has passed, without a resync, and keeps the finalizer", async () => {
    const op = await running(cluster, withBackup("1s"), { manualPods: true, resync: "0" });
    await settle(op, "app");
    await op.delete("App", "app");
    assert.match(
      (await stalledBy(op, "app", "CleanupTimedOut")).message,
      /has not finished, and onDelete.timeout \(1s\)/,
    );
    assert.deepEqual(deletions(op), []);
    const [pod] = await eventually(async () => (await op.list("Pod")).length > 0 && op.list("Pod"));
    await op.patch("Pod", pod.metadata.name, { status: { phase: "Succeeded" } }, { subresource: "status" });
    await op.gone("App", "app");
  });

  it("doesn't hold up the deletion of the CR's namespace, and warns that it couldn't run", async () => {
    const op = await running(cluster, withBackup());
    await settle(op, "app");
    await op.delete("Namespace", op.namespace);
    // As the namespace controller does, whose queue is long while other tests run.
    await remove(op, "app");
    assert.ok(op.log.records.some(({ level, reason }) => level === "warn" && reason === "CleanupSkipped"));
    assert.deepEqual(jobsMade(op), []);
  });

  it("isn't satisfied by an earlier Job of the same name", async () => {
    const op = await running(cluster, "operatorBox: { onCreate: { jobs: [{ image: busybox }] } }");
    await settle(op, "app");
    const { completionTime } = (await op.get("Job", "app-job")).status;
    await op.restart(withBackup());
    await op.gone("Job", "app-job");
    await eventually(() => Date.now() > Date.parse(completionTime) + 1000);
    await remove(op, "app");
    assert.equal(jobsMade(op).length, 2);
  });
});
