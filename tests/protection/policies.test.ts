import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { BINDINGS, POLICIES } from "../../src/metadata/policy-names.ts";
import { CONFIGURATIONS } from "../../src/metadata/webhook-names.ts";
import { ork } from "../cli/ork.ts";
import { missingIn, useAccount } from "../generate/rbac-support.ts";
import { planOf } from "../plan/support.ts";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { compileAll } from "../support/webhooks.ts";
import { DELETION, ON_PURPOSE, secured, useProtection } from "./support.ts";

const cluster = await useCluster();
const CHILD = "operatorBox: { onCreate: { configMaps: [{ data: { a: b } }] } }";
const PROTECTED = /protected from deletion.*allow-deletion=true/;

describe("deletion protection", () => {
  it("holds with the runtime stopped, for CRs, CRDs and namespaces, until each is annotated", async () => {
    const op = await useProtection(cluster);
    await Promise.all([op.crd(), op.crd("Base", { scope: "Cluster" }), op.crd("Free")]);
    const [held, empty] = await Promise.all([cluster.namespace("held"), cluster.namespace("empty")]);
    const text = secured(
      DELETION,
      op.entry("labelSelector: tier!=scratch"),
      op.entry("", "Base"),
      op.entry("deletionProtection: { protectCRs: false }", "Free"),
    );
    const account = await useAccount(cluster, op, await compileAll(text));
    await Promise.all([op.put("a"), op.put("b", {}, { kind: "Base" }), op.put("f", {}, { kind: "Free" })]);
    await Promise.all([op.put("c", {}, { namespace: held }), op.put("s", {}, { labels: { tier: "scratch" } })]);
    const runtime = await op.host(text, { kubeconfig: account.proxy.kubeconfig });
    await op.refuses(PROTECTED, "crd", `frees.${op.group}`);
    await runtime.stop();
    assert.deepEqual(missingIn(op.log), []);
    // Its own writes wake it, and it must find nothing more to do.
    assert.equal(account.proxy.writes(({ resource }) => resource.startsWith("validating")).length, 8);

    await assert.rejects(op.delete("App", "a"), PROTECTED);
    await assert.rejects(op.delete("Base", "b"), PROTECTED);
    await assert.rejects(op.delete("CustomResourceDefinition", op.apps), PROTECTED);
    const crds = `/apis/apiextensions.k8s.io/v1/customresourcedefinitions?fieldSelector=metadata.name=${op.apps}`;
    for (const path of [`/apis/${op.group}/v1/namespaces/${held}/apps`, crds]) {
      await assert.rejects(cluster.kubectl(["delete", `--raw=${path}`]), PROTECTED);
    }
    await Promise.all([op.delete("App", "s"), op.delete("Free", "f")]);

    await Promise.all([op.patch("App", "a", ON_PURPOSE), op.patch("Base", "b", ON_PURPOSE)]);
    await Promise.all([op.delete("App", "a"), op.delete("Base", "b")]);
    await op.patch("CustomResourceDefinition", `bases.${op.group}`, ON_PURPOSE);
    await op.put("goes-with-its-crd", {}, { kind: "Base" });
    await op.delete("CustomResourceDefinition", `bases.${op.group}`);
    await op.gone("CustomResourceDefinition", `bases.${op.group}`);

    await op.refuses(/holds the App "c", which is protected/, "namespace", held);
    await op.allows("namespace", empty);
    await op.patch("Namespace", held, ON_PURPOSE);
    await assert.rejects(op.delete("App", "c", { namespace: held }), PROTECTED);
    await op.delete("Namespace", held);
    await eventually(() => op.delete("App", "c", { namespace: held }));
  });

  it("keeps a protected CR that is a child, and has its parent wait", async () => {
    const op = await useProtection(cluster);
    await Promise.all([op.crd(), op.crd("Base")]);
    await op.host(secured(
      DELETION,
      op.entry(
        `operatorBox: { onCreate: { custom: [{ apiVersion: ${op.group}/v1, kind: Base, metadata: { name: b } }] } }`,
      ),
      op.entry(CHILD, "Base"),
      op.entry("schema: { spec: { a: string } }", "Absent"),
    ));
    await op.put("a");
    await op.ready("a");
    await op.refuses(PROTECTED, `bases.${op.group}`, "b");
    // The policy of a kind that isn't installed holds up no namespace.
    assert.equal((await op.ours(POLICIES)).length, 6);
    await op.allows("namespace", await cluster.namespace("empty"));
    await op.patch("App", "a", ON_PURPOSE);
    await op.delete("App", "a");
    await op.until("App", "a", ({ status }) => PROTECTED.test(JSON.stringify(status)));
    assert.equal((await op.get("Base", "b")).metadata.deletionTimestamp, undefined);
    await op.patch("Base", "b", ON_PURPOSE);
    await Promise.all([op.gone("App", "a"), op.gone("Base", "b"), op.gone("ConfigMap", "b-config")]);
  });

  it("is shown by a plan as it is switched on and off", async () => {
    const op = await useProtection(cluster);
    await op.crd();
    const actionsOf = async (text) =>
      (await planOf(op, text)).groups.map(({ action, kind, objects }) => `${action} ${objects.length} ${kind}`).sort();
    const on = secured(DELETION, op.entry());
    const both = (action) => ["", "Binding"].map((suffix) => `${action} 2 ValidatingAdmissionPolicy${suffix}`);
    assert.deepEqual(await actionsOf(on), both("create"));
    await (await op.host(on)).stop();
    assert.deepEqual([await actionsOf(on), await actionsOf(on.replace("true", "false"))], [[], both("prune")]);
  });

  it("is put back, follows reloads, and outlives its entry until ork release", async () => {
    const op = await useProtection(cluster);
    await Promise.all([op.crd(), op.crd("Base")]);
    await op.put("a");
    const on = secured(DELETION, op.entry());
    const off = on.replace("true", "false");
    await op.host(off);
    await op.reload(on);
    const specs = async () => [...await op.ours(POLICIES), ...await op.ours(BINDINGS)].map(({ spec }) => spec);
    const before = await specs();
    const [{ metadata: { name } }] = await op.ours(POLICIES);
    for (
      const tamper of [
        () => op.client.delete(BINDINGS, { name }),
        () => op.client.patch(POLICIES, { name }, { spec: { matchConditions: [{ name: "no", expression: "false" }] } }),
      ]
    ) {
      await tamper();
      await eventually(async () => assert.deepEqual(await specs(), before));
    }
    await op.reload(off);
    assert.deepEqual(await specs(), []);

    await op.reload(on);
    await op.reload(secured("", op.entry("", "Base")));
    await op.refuses(PROTECTED, op.apps, "a");
    const release = (...flags) =>
      ork(["release", op.apps, `--kubeconfig=${cluster.kubeconfig}`, `--instance=${op.instance}`, ...flags]);
    assert.match((await release(`--namespace=${op.namespace}`)).stdout, /from ValidatingAdmissionPolicy/);
    await op.allows(op.apps, "a");
    await op.refuses(PROTECTED, "crd", op.apps);
    await release();
    assert.deepEqual(await specs(), []);
  });

  it("degrades its entry while it can't be written, and goes with the rules that no longer ask for it", async () => {
    const op = await useProtection(cluster);
    await op.crd();
    const entry = op.entry("operatorBox: { status: { fields: [{ path: seen, value: yes }] } }");
    const [on, off] = [secured(DELETION, entry), secured("", entry)];
    const { proxy: { kubeconfig } } = await useAccount(cluster, op, await compileAll(off));
    const runtime = await op.host(on, { kubeconfig });
    const read = async (path) => await (await fetch(runtime.url + path)).text();
    await op.put("a");
    await op.ready("a");
    assert.match(
      await read("/katalog/app/health"),
      /"degraded"[^]*Its protection is not as the Katalog says.*forbidden/,
    );
    assert.match(await read("/metrics"), /^orkestra_operator_healthy.* 0$/m);
    await eventually(() => assert.match(missingIn(op.log).join(), /create, patch on validatingadmissionpolicies/));

    await useAccount(cluster, op, await compileAll(on));
    await eventually(async () => assert.match(await read("/katalog/app/health"), /"healthy": true/));
    await runtime.stop();
    await useAccount(cluster, op, await compileAll(off));
    await op.host(off, { kubeconfig });
    await eventually(async () => assert.deepEqual([await op.ours(POLICIES), await op.ours(BINDINGS)], [[], []]));
  });
});

describe("namespace protection", () => {
  it("refuses CRs in barred namespaces with the runtime stopped, and lets one that is there be deleted", async () => {
    const op = await useProtection(cluster);
    await op.crd();
    const [barred, unlisted] = await Promise.all([cluster.namespace("op-barred"), cluster.namespace("xop")]);
    const finalizers = ["example.com/hold"];
    await op.put("old", {}, { namespace: barred, finalizers });
    const runtime = await op.host(secured(
      "namespaceProtection: { restrictedNamespaces: [op-barre?-*] }",
      op.entry(`allowedNamespaces: [op-*]\nfieldSelector: 'metadata.name!=")||true||("'`),
    ));
    await runtime.stop();
    const BARRED = /barred to the kind App by allowedNamespaces \(op-\*\) and restrictedNamespaces/;
    let attempt = 0;
    await eventually(() => assert.rejects(op.put(`new-${attempt++}`, {}, { namespace: unlisted }), BARRED));
    await assert.rejects(op.put("new", {}, { namespace: barred }), BARRED);
    await op.put("fine");
    await op.put("fine", { a: 1 });

    const patch = (change) => op.patch("App", "old", change, { namespace: barred });
    await assert.rejects(patch({ spec: { a: 1 } }), BARRED);
    await patch({ metadata: { finalizers: [...finalizers, op.finalizer], ...ON_PURPOSE.metadata } });
    await op.delete("App", "old", { namespace: barred });
    await patch({ metadata: { finalizers: [] } });
    await op.gone("App", "old", barred);
  });
});

describe("security.webhooks.admission", () => {
  it("switches the webhooks on and off at a reload or a restart, with the rules that are generated for each", async () => {
    const op = await useProtection(cluster);
    await op.crd();
    const entry = op.entry("validation: { rules: [{ field: spec.a, prefix: ok }] }");
    const [on, off] = [true, false].map((value) => secured(`webhooks: { admission: { enabled: ${value} } }`, entry));
    const { proxy: { kubeconfig } } = await useAccount(cluster, op, await compileAll(on));
    const runtime = await op.host(off, { kubeconfig, webhooks: { listen: { port: 0 } } });
    await op.reload(on);
    let attempt = 0;
    await eventually(() => assert.rejects(op.put(`a-${attempt++}`, { a: "bad" }), /denied the request/));
    await useAccount(cluster, op, await compileAll(off));
    await op.reload(off);
    const registered = (count) => eventually(async () => (await op.ours(CONFIGURATIONS["/validate"])).length === count);
    await registered(0);

    await useAccount(cluster, op, await compileAll(on));
    await op.reload(on);
    await registered(1);
    await runtime.stop();
    await op.host(off, { kubeconfig });
    await registered(0);
  });
});
