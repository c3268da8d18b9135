import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, it } from "node:test";
import { start } from "../../mod.ts";
import { claimOf } from "../../src/election/lease-marks.ts";
import { inFolder, startOrk } from "../cli/ork.ts";
import { afterTest } from "../support/cleanup.ts";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { katalogOf } from "../support/operator.ts";
import { CRD, useSites } from "../webhooks/support.ts";
import { useReplicas } from "./support.ts";

const cluster = await useCluster();

/** Access reviews store nothing. */
const stored = ({ proxy }) => proxy.writes(({ resource }) => !resource.endsWith("reviews")).map(({ path }) => path);

/** These runtimes have a real clock, so the Lease outlasts any test. An empty holder releases it. */
function lead(op, holderIdentity, annotations = claimOf({ katalog: "test", instance: op.instance }, ["*"])) {
  const spec = { holderIdentity, leaseDurationSeconds: 3600, renewTime: new Date().toISOString().replace("Z", "000Z") };
  return op.apply({ kind: "Lease", metadata: { name: "leader", annotations }, spec });
}

describe("a hosted runtime beside a leader", () => {
  it("installs no CRD, certificate or webhook until the leader has gone", async () => {
    const op = await useSites(cluster);
    await lead(op, "pod-1");
    await inFolder({ "katalog.yaml": katalogOf(...op.entries) }, async (cwd) => {
      const flags = ["--listen=127.0.0.1:0", "--webhook-listen=127.0.0.1:0", "--install-crds", "--admission"];
      const run = startOrk(["run", ...flags, `--kubeconfig=${op.proxy.kubeconfig}`, `--instance=${op.instance}`], {
        cwd,
      });
      afterTest(() => run.stop("SIGKILL"));
      const [url] = await run.printed("stderr", /(?<=url":")http:\/\/[\d.:]+(?=")/);
      await run.printed("stderr", /Standing by, and writing nothing: .*pod-1/);
      const { state, reason } = await (await fetch(`${url}/katalog/site-v1/health`)).json();
      const expected = `"pod-1" leads for the Katalog "test", with the Lease ${op.namespace}/leader`;
      assert.deepEqual([state, reason, stored(op)], ["standby", expected, []]);

      await lead(op, "");
      const { input } = await run.printed("stderr", /Started \d+ workers/);
      assert.match(input, /Carrying on[^]*Serving webhooks/);
      assert.equal((await op.settings()).strategy, "Webhook");
      await op.delete(CRD, op.crdName);
      await op.gone(CRD, op.crdName);
      assert.equal((await run.stop()).code, 0);
    });
  });

  it("leaves a CRD's conversion to a leader that appears later", async () => {
    const op = await useSites(cluster);
    await op.host(op.entries);
    await lead(op, "pod-1");
    await eventually(() => op.problems().some(({ message }) => message.startsWith("Standing by")));
    const before = stored(op);
    const clientConfig = { url: "https://127.0.0.1:1/convert" };
    await op.patch(CRD, op.crdName, { spec: { conversion: { webhook: { clientConfig } } } });
    await eventually(() => op.problems().some(({ error }) => /^Cannot write: "pod-1" leads/.test(error)));
    assert.deepEqual([stored(op), (await op.settings()).webhook.clientConfig.url], [before, clientConfig.url]);
  });

  it("resolves start(), and stops without having written", async () => {
    const op = await useReplicas(cluster);
    await op.put("a", { v: "1" });
    await lead(op, "pod-1");
    const { instance, log, proxy: { kubeconfig } } = op;
    const orkestra = await start({ katalog: { text: katalogOf(...op.entries) }, kubeconfig, instance, log });
    afterTest(orkestra.stop, { first: true });
    const { leader, state } = await (await fetch(`${orkestra.url}/katalog/app`)).json();
    await orkestra.stop();
    assert.deepEqual([leader, state, stored(op)], ["pod-1", "standby", []]);
  });

  it("refuses a reload that adds another Katalog's kind, and keeps working", async () => {
    const op = await useReplicas(cluster, ["Ant", "Bee"]);
    const { instance, log, proxy: { kubeconfig } } = op;
    const claim = claimOf({ katalog: "bees", instance }, ["*"]);
    await lead(op, "pod-1", { ...claim, "orkestra.orkspace.io/manages": `${op.group}/Bee` });
    await inFolder({ "katalog.yaml": katalogOf(op.entries[0]) }, async (folder) => {
      const katalog = join(folder, "katalog.yaml");
      const orkestra = await start({ katalog, kubeconfig, instance, log });
      afterTest(orkestra.stop, { first: true });
      writeFileSync(katalog, katalogOf(...op.entries));
      await assert.rejects(orkestra.reload(), /"pod-1" leads for the Katalog "bees"/);
      await op.converges("1", "Ant");
    });
  });
});
