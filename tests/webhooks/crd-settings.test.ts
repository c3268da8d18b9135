import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { crdsOf } from "../../src/crds/crds.ts";
import { parseWebhookService } from "../../src/webhooks/settings.ts";
import { useCluster } from "../support/cluster.ts";
import { eventually, waitFor } from "../support/eventually.ts";
import { compileAll } from "../support/webhooks.ts";
import { CRD, useSites } from "./support.ts";
import { afterTest } from "../support/cleanup.ts";

const cluster = await useCluster();
const CRDS = "customresourcedefinitions";
const NONE = { spec: { conversion: { strategy: "None", webhook: null } } };

/** Records the CRD's strategy and number of versions at each change from now on. */
async function historyOf(op) {
  const resource = await op.resourceOf(CRD);
  const selection = { fieldSelector: `metadata.name=${op.crdName}` };
  const { resourceVersion } = await op.client.list(resource, selection);
  const [history, stop] = [new Set(), new AbortController()];
  const options = { ...selection, resourceVersion, timeoutSeconds: 60, signal: stop.signal };
  op.client.watch(resource, options, ({ type, object: { spec } }) => {
    if (type !== "BOOKMARK") history.add(`${spec.versions.length} by ${spec.conversion.strategy}`);
  }).catch((error) => history.add(error.message));
  afterTest(() => stop.abort());
  return history;
}

describe("a CRD's conversion settings", () => {
  it("come with the install, and are not written again after a restart", async () => {
    const op = await useSites(cluster);
    const history = await historyOf(op);
    await op.host(op.entries);
    await eventually(() => assert.deepEqual([...history], ["2 by Webhook"]));
    assert.equal((await op.settings()).webhook.clientConfig.url, `${op.webhookUrl}/convert`);
    assert.equal(await op.bundle(), (await op.stored()).authority.certificatePem);
    // The record of the paths follows the install.
    await waitFor(async () => (await op.get(CRD, op.crdName)).metadata.labels?.["orkestra.orkspace.io/converted-by"]);

    const before = op.writes(CRDS, "secrets").length;
    await op.host(op.entries);
    await op.create("v1alpha1", "a", {});
    assert.deepEqual(op.writes(CRDS, "secrets").slice(before), []);
  });

  it("are there before a second version is, and outlast a Katalog that stops converting", async () => {
    const op = await useSites(cluster);
    await op.host(op.entries[0]);
    const history = await historyOf(op);
    await op.host(op.entries);
    await op.host(
      op.entries.map((entry) =>
        entry.replace("image: string", "image: string, tag: string").split("    conversion:")[0]
      ),
    );
    await eventually(() => history.has("2 by Webhook"));
    assert.deepEqual([...history].filter((state) => !state.endsWith("Webhook")), []);
    assert.equal((await op.settings()).strategy, "Webhook");
  });

  it("are set on a CRD that arrives later, which is not brought back once deleted", async () => {
    const op = await useSites(cluster);
    const { compiled } = await op.host(op.entries, { install: false });
    await op.install(crdsOf(compiled.katalog)[0]);
    await eventually(async () => (await op.settings()).strategy === "Webhook");
    await op.delete(CRD, op.crdName);
    await op.gone(CRD, op.crdName);
    const before = op.writes(CRDS).length;
    await op.editSecret({ metadata: { annotations: { "orkestra.orkspace.io/rotate": "ca" } } });
    await waitFor(async () => (await op.stored()).next);
    await op.host(op.entries, { install: false });
    assert.equal(await op.get(CRD, op.crdName), undefined);
    // A patch may be sent before the watch tells of the deletion.
    assert.deepEqual(op.writes(CRDS).slice(before).filter(({ status }) => status < 300), []);
  });

  it("are set on someone else's identical CRD by an install, and move from a URL to a Service", async () => {
    const op = await useSites(cluster);
    await op.install(crdsOf((await compileAll(op.entries)).katalog)[0]);
    await op.host(op.entries);
    assert.equal((await op.settings()).strategy, "Webhook");

    const bundle = await op.bundle();
    await op.host(op.entries, {
      webhooks: { url: undefined, service: parseWebhookService(`${op.namespace}/ork:8443`) },
    });
    const { caBundle: _, ...config } = (await op.settings()).webhook.clientConfig;
    assert.deepEqual(config, { service: { namespace: op.namespace, name: "ork", port: 8443, path: "/convert" } });
    assert.deepEqual((await op.stored()).leaf.hosts, ["127.0.0.1", `ork.${op.namespace}.svc`]);
    assert.equal(await op.bundle(), bundle);
  });

  it("are restored, but not in a loop with a writer that keeps undoing them", async () => {
    const op = await useSites(cluster);
    await op.host(op.entries);
    const right = await op.settings();
    const logged = (verb) => op.log.records.filter(({ message }) => message.startsWith(`${verb} a CRD's conv`)).length;
    const putRight = () => logged("Set") + logged("Restored");
    // The first round counts as setting them, if it comes before the keeper's first look.
    for (let round = 0; round < 4 && logged("Restored") < 3; round++) {
      const before = putRight();
      await op.patch(CRD, op.crdName, NONE);
      await eventually(() => putRight() > before);
      assert.deepEqual(await op.settings(), right);
    }
    await op.patch(CRD, op.crdName, NONE);
    const warning = await waitFor(() => op.problems().find(({ message }) => /keeps changing a CRD/.test(message)));
    assert.match(warning.managers, /someone/);
    assert.equal((await op.settings()).strategy, "None");
  });
});
