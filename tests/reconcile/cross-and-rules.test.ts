import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { useCluster } from "../support/cluster.ts";
import { waitFor } from "../support/eventually.ts";
import { deletions, names, running, settle, stalledBy } from "./lifecycle-support.ts";

const cluster = await useCluster();

describe("reading other objects", () => {
  it("waits for an object read by name, follows it, and prunes only its elements when it goes", async () => {
    const op = await running(
      cluster,
      `
      operatorBox:
        cross: [{ apiVersion: v1, kind: ConfigMap, selector: { name: "{{ .spec.from }}" }, as: settings }]
        onReconcile:
          secrets: [{ data: { url: "db://{{ .cross.settings.data.host }}" } }]
          serviceAccounts: [{ name: "{{ .item }}", forEach: { field: cross.settings.data } }]`,
      { resync: "0" },
    );
    await op.put("app", { from: "settings" });
    assert.match((await op.condition("app", "Reconciling")).message, /is waiting for .*cross\.settings/);
    for (const host of ["one", "two"]) {
      await op.apply({ kind: "ConfigMap", metadata: { name: "settings" }, data: { host } });
      await op.until("Secret", "app-secret", ({ data }) => atob(data.url) === `db://${host}`);
    }
    await op.ready("app");
    await op.delete("ConfigMap", "settings");
    await op.condition("app", "Reconciling");
    assert.deepEqual(deletions(op), ["host"]);
    assert.deepEqual(await names(op, "Secret"), ["app-secret"]);
  });

  it("follows the list of CRs that match labels", async () => {
    const op = await running(cluster, "", { resync: "0" });
    await op.crd("Peer");
    await op.start([
      op.entry("", "Peer"),
      op.entry(
        `
      operatorBox:
        cross: [{ crd: peer, selector: { matchLabels: { team: "{{ .spec.team }}" } }, as: peers }]
        status:
          fields: [{ path: peers, value: "[{{ range .cross.peers }}{{ .metadata.name }}{{ end }}]" }]`,
        "App",
        { resync: "0" },
      ),
    ]);
    const sees = (peers) => op.until("App", "app", ({ status }) => status?.peers === peers);
    await op.put("app", { team: "red" });
    await sees("[]");
    for (const [name, team] of [["c", "red"], ["b", "blue"], ["a", "red"]]) {
      await op.put(name, {}, { kind: "Peer", labels: { team } });
    }
    await sees("[ac]");
    await op.put("a", {}, { kind: "Peer", labels: { team: "blue" } });
    await sees("[c]");
    await op.delete("Peer", "c");
    await sees("[]");
  });

  it("keeps a copied Secret equal to its source, and keeps the copy when the source goes", async () => {
    const op = await running(
      cluster,
      `
      operatorBox:
        onReconcile:
          secrets: [{ name: copy, fromSecret: source }]`,
      { resync: "0" },
    );
    const type = "example.com/token";
    await op.put("app");
    assert.match((await op.condition("app", "Reconciling")).message, /waiting for its source/);
    for (const data of [{ a: "AP8=", b: "Yg==" }, { a: "YQ==" }]) {
      await op.apply({ kind: "Secret", metadata: { name: "source" }, type, data });
      await op.until("Secret", "copy", (copy) => assert.deepEqual([copy.type, copy.data], [type, data]));
    }
    await op.ready("app");
    await op.delete("Secret", "source");
    await op.condition("app", "Reconciling");
    assert.deepEqual((await op.get("Secret", "copy")).data, { a: "YQ==" });
  });
});

const RULES = `
  mutation:
    rules: [{ field: spec.size, default: 2 }, { field: spec.tier, override: fixed }]
  validation:
    rules:
      - { field: spec.size, min: 1, message: Too small }
      - { field: spec.size, max: 5, message: Rather big, action: warn }
  operatorBox:
    onReconcile:
      configMaps: [{ data: { size: "{{ .spec.size }}", tier: "{{ .spec.tier }}" } }]`;

describe("rules on reconcile", () => {
  it("mutate the copy that is rendered, and a denial stalls the CR and changes nothing", async () => {
    const op = await running(cluster, RULES);
    await settle(op, "app", { tier: "mine" });
    assert.deepEqual((await op.get("App", "app")).spec, { tier: "mine" });
    await op.put("app", { size: 0 });
    assert.match((await stalledBy(op, "app", "ValidationFailed")).message, /Too small/);
    await op.assertQuiet();
    assert.deepEqual((await op.get("ConfigMap", "app-config")).data, { size: "2", tier: "fixed" });
    assert.equal(op.report().state, "healthy");
  });

  it("warn by one Event, even across a restart", async () => {
    const op = await running(cluster, RULES);
    await settle(op, "app", { size: 9 });
    const event = await waitFor(async () => (await op.events("ValidationWarning"))[0]);
    assert.match(event.message, /Rather big/);
    await op.restart(RULES);
    await op.resyncs();
    await op.stop();
    assert.deepEqual(await op.events("ValidationWarning"), [event]);
  });
});
