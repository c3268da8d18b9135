import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { afterEach, describe, it } from "node:test";
import { ROOT } from "../cli/ork.ts";
import { cleanUp, useKind } from "../maintenance/fixture.ts";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";

const cluster = await useCluster();

describe("the versioned-website example", () => {
  afterEach(cleanUp);

  it("goes from v1alpha1 to v1 as the migration guide says, and keeps its children", async () => {
    const site = await useKind(cluster);
    async function read(file) {
      const text = await readFile(join(ROOT, "katalogs/versioned-website", file), "utf8");
      return text.replaceAll("demo.orkestra.io", site.group).replace(/^ *crFiles:.*\n/m, "");
    }
    const katalog = await read("katalog.yaml");
    const samples = await read("cr.yaml");
    const apply = (input) =>
      cluster.kubectl(["apply", "--server-side", "--validate=false", "-n", site.namespace, "-f", "-"], { input });
    const specOf = async (version, name) => (await site.get(version, name)).spec;
    const deployments = async () => {
      const { stdout } = await cluster.kubectl(["get", "deployments", "-n", site.namespace, "-o", "json"]);
      return JSON.parse(stdout).items;
    };
    async function assertBothVersions() {
      const common = { image: "nginx:1.27", replicas: 1 };
      assert.deepEqual(await specOf("v1alpha1", "old"), { ...common, theme: "dark" });
      assert.deepEqual(await specOf("v1", "old"), { ...common, seo: { enabled: false } });
      assert.deepEqual(await specOf("v1alpha1", "new"), { ...common, theme: "default" });
      assert.deepEqual(await specOf("v1", "new"), { ...common, seo: { enabled: true } });
    }

    await site.run(katalog.replace("storageVersion: v1", "storageVersion: v1alpha1"));
    await eventually(() => apply(samples));
    await assertBothVersions();
    const before = await eventually(async () => {
      const found = await deployments();
      assert.deepEqual(found.map(({ spec }) => spec.template.spec.containers[0].env[0].value), ["true", "false"]);
      return found;
    });

    await site.run(katalog);
    const { stdout, stderr } = await site.ork("migrate", "website-v1", "--file", "site.yaml");
    assert.match(stdout, /Removed v1alpha1 from storedVersions/, stderr);
    await assertBothVersions();

    await site.run(
      katalog.replace(/^ {4}- name: website-v1alpha1\n( {6}.*\n)+/m, "").replace(/^ {6}conversion:\n( {8}.*\n)+/m, ""),
    );
    assert.deepEqual((await site.crd()).spec.versions.map(({ name }) => name), ["v1"]);
    await apply(samples.replace("/v1alpha1", "/v1").replace("theme: dark", "replicas: 2"));
    await eventually(async () => {
      const after = await deployments();
      assert.deepEqual(after.map(({ spec }) => spec.replicas), [1, 2]);
      assert.deepEqual(after.map(({ metadata }) => metadata.uid), before.map(({ metadata }) => metadata.uid));
      for (const { metadata } of after) assert.equal(metadata.ownerReferences[0].apiVersion, `${site.group}/v1`);
    });
  });
});
