import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { useWebhooks } from "../support/webhooks.ts";

const cluster = await useCluster();

describe("a conversion that is no longer declared", () => {
  it("keeps its CRD's CA bundle right while that calls it, and lets it be pointed away", async () => {
    const op = await useWebhooks(cluster);
    const entry = (version) =>
      `name: site-${version}\napiTypes: { group: ${op.group}, version: ${version}, kind: Site, plural: sites }\n` +
      "schema: { spec: { size: integer } }\n";
    const paths = "[{ from: v1, to: v2, copy: true }, { from: v2, to: v1, copy: true }]";
    const { webhooks, compiled: { revisions, conversions } } = await op.host([
      entry("v1"),
      `${entry("v2")}conversion: { storageVersion: v2, paths: ${paths} }`,
    ]);
    const crd = ["CustomResourceDefinition", `sites.${op.group}`];
    const settings = (await op.get(...crd)).spec.conversion;
    const restored = () => op.until(...crd, ({ spec }) => assert.deepEqual(spec.conversion, settings));

    await webhooks.update({ revisions, conversions, leftOver: conversions });
    assert.equal(webhooks.conversionSettingsFor(conversions[0]), undefined);
    await op.patch(...crd, { spec: { conversion: { webhook: { clientConfig: { caBundle: null } } } } });
    await restored();

    await op.patch(...crd, { spec: { conversion: { strategy: "None", webhook: null } } });
    op.proxy.requests.length = 0;
    // A relist shows the runtime the change for certain, and any write would follow at once.
    for (const round of [1, 2]) {
      await eventually(() => op.proxy.openWatches({ resource: "customresourcedefinitions" }).length > 0);
      op.proxy.injectWatchError({ resource: "customresourcedefinitions" });
      await eventually(() =>
        op.proxy.matching(({ verb, query }) => verb === "watch" && query.fieldSelector?.endsWith(crd[1])).length >=
          round
      );
    }
    assert.deepEqual(op.proxy.writes({ resource: "customresourcedefinitions" }), []);

    await webhooks.update({ revisions, conversions });
    await restored();
  });
});
