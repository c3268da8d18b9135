import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import process from "node:process";
import { describe, it } from "node:test";
import { systemClock } from "../../src/common/clock.ts";
import { loadModules } from "../../src/hooks/modules.ts";
import { ThreadRunner } from "../../src/hooks/thread-runner.ts";
import { ROOT } from "../cli/ork.ts";
import { useCluster } from "../support/cluster.ts";
import { useExample } from "./example.ts";
import { afterTest } from "../support/cleanup.ts";

const cluster = await useCluster();

async function startCatalogue() {
  const flags = process.versions.deno ? ["run", "-A"] : [];
  const child = spawn(process.execPath, [...flags, "katalogs/backup/catalogue.ts", "0"], { cwd: ROOT });
  const closed = once(child, "close");
  afterTest(() => (child.kill(), closed));
  const [line] = await once(child.stdout, "data");
  return new URL(String(line).trim());
}

describe("the backup example", () => {
  it("runs its Job once, registers the archive once, and takes it out on deletion", async () => {
    const catalogue = await startCatalogue();
    const entries = async () => (await fetch(catalogue)).json();
    const rewrite = (_op, text) => text.replace("http://127.0.0.1:8091", catalogue.origin);
    const op = await useExample(cluster, "backup", { rewrite });
    const modules = await loadModules(join(ROOT, "katalogs/backup/hooks.ts"));
    await op.run({
      hooksFor: ({ entry }, log) => new ThreadRunner({ ...entry.hooks, modules, clock: systemClock, log }),
    });
    await op.apply((await op.samples())[0]);

    const done = ({ status }) => status?.phase === "Succeeded" && !!status.catalogueEntry;
    const { metadata: { uid }, status } = await op.until("Backup", "orders", done);
    const archive = `orders-${uid}.tar.gz`;
    const job = await op.get("Job", "orders-job");
    assert.ok(job.spec.template.spec.containers[0].command.includes(`/target/${archive}`));
    assert.equal(status.completedAt, job.status.completionTime);
    const entry = { name: "orders", namespace: op.namespace, source: "orders-data", target: "archives", archive };
    assert.deepEqual(await entries(), [{ ...entry, completedAt: status.completedAt }]);
    await op.ready("orders", "Backup");
    await op.assertQuiet();

    await op.delete("Job", "orders-job", { propagation: "Background" });
    await op.gone("Job", "orders-job");
    await op.resyncs();
    assert.deepEqual(await op.list("Job"), []);
    assert.ok(done(await op.get("Backup", "orders")));
    assert.equal(op.log.records.filter(({ message }) => message === "Registered the backup").length, 1);

    await op.delete("Backup", "orders");
    await op.gone("Backup", "orders");
    assert.deepEqual(await entries(), []);
  });
});
