import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { useAccount } from "../generate/rbac-support.ts";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { compileAll, useWebhooks } from "../support/webhooks.ts";

const cluster = await useCluster();
const CRD = "CustomResourceDefinition";
const OLD = { old: "a", theme: "dark", tag: "1.10" };
const NEW = { new: "b", seo: true };

/** A kind with an object stored in each of two versions, whose runtime has stopped. */
async function useSites() {
  const op = await useWebhooks(cluster);
  const entry = (kind, version, spec) =>
    `name: ${kind.toLowerCase()}-${version}\napiTypes: { group: ${op.group}, version: ${version}, kind: ${kind} }\n` +
    `schema: { spec: { ${spec} } }\n`;
  const v1 = entry("Site", "v1", "old: string, theme: string, tag: string");
  const v2 = entry("Site", "v2", "new: string, seo: boolean");
  const converting = [
    v1,
    `${v2}conversion:
  paths:
    - { from: v1, to: v2, spec: { new: "{{ .spec.old }}" } }
    - { from: v2, to: v1, spec: { old: "{{ .spec.new }}", tag: 1.10 } }`,
  ];
  const at = (version) => ({ group: op.group, version, kind: "Site", plural: "sites", namespaced: true });
  const id = (name) => ({ name, namespace: op.namespace });
  const create = (version, name, spec) =>
    eventually(() =>
      op.client.create(at(version), { apiVersion: `${op.group}/${version}`, kind: "Site", metadata: id(name), spec })
    );
  const specsAt = async (version) => (await op.client.list(at(version))).items.map(({ spec }) => spec);
  await op.host(v1);
  await create("v1", "a", OLD);
  const replica = await op.host(converting);
  await create("v2", "b", NEW);
  await replica.stop();

  /** Writes each object through the version that it was not made in, and reads both in both. */
  async function assertWhole(mark) {
    for (const [version, name] of [["v2", "a"], ["v1", "b"]]) {
      await eventually(() => op.client.patch(at(version), id(name), { metadata: { labels: { mark } } }));
    }
    await eventually(async () => assert.deepEqual(await specsAt("v1"), [OLD, { old: "b", tag: "1.10" }]));
    await eventually(async () => assert.deepEqual(await specsAt("v2"), [{ new: "a" }, NEW]));
  }
  return { op, v1, v2, converting, other: entry("Shop", "v1", "a: string"), name: `sites.${op.group}`, assertWhole };
}

describe("a runtime that restarts without a conversion", () => {
  it("goes on converting, whether the section, a version's entry or the whole kind has gone", async () => {
    const { op, v1, v2, other, assertWhole } = await useSites();
    for (const [index, entries] of [[v1, v2], [v1], [v2], [other]].entries()) {
      for (const installCrds of [false, true]) {
        // Without a URL, each start has another address.
        await op.host(entries, { install: false, installCrds, webhooks: { url: undefined } });
        await assertWhole(`${index}-${installCrds}`);
      }
    }
  });

  it("does so with rules that were generated again, and with rules that name only its CRD", async () => {
    const { op, converting, other, assertWhole } = await useSites();
    const election = { namespace: op.namespace, shard: false };
    const regenerated = await useAccount(cluster, op, await compileAll(other), { account: "new", election });
    const earlier = await useAccount(cluster, op, await compileAll(converting), { account: "old" });
    const role = earlier.manifests.find(({ kind }) => kind === "ClusterRole");
    const isWide = ({ resources, resourceNames }) => resources.includes("customresourcedefinitions") && !resourceNames;
    await op.apply({ ...role, rules: role.rules.filter((rule) => !isWide(rule)) });
    await eventually(async () => assert.rejects(earlier.client.list(await op.resourceOf(CRD), { limit: 1 })));
    // An account's certificates are in its own namespace, so the first start there needs a CRD that it may patch.
    await op.host(converting, { install: false, cluster: { kubeconfig: earlier.proxy.kubeconfig } });
    for (const [mark, { proxy }] of Object.entries({ earlier, regenerated })) {
      await op.host(other, { install: false, cluster: { kubeconfig: proxy.kubeconfig } });
      await assertWhole(mark);
    }
  });

  it("leaves alone a CRD that has been pointed elsewhere", async () => {
    const { op, v1, v2, name } = await useSites();
    const url = `${op.webhookUrl}/elsewhere`;
    await op.patch(CRD, name, { spec: { conversion: { webhook: { clientConfig: { url } } } } });
    const { webhooks } = await op.host([v1, v2], { install: false });
    assert.equal(webhooks.isOpen, false);
    assert.equal((await op.get(CRD, name)).spec.conversion.webhook.clientConfig.url, url);
  });
});
