import assert from "node:assert/strict";
import { afterEach, describe, it } from "node:test";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { cleanUp, katalogOf, useKind } from "./fixture.ts";

const cluster = await useCluster();
const OPERATOR = `
      validation:
        rules: [{ field: spec.serial, max: 9 }]
      operatorBox:
        finalizers: [example.test/extra]
        onReconcile:
          configMaps: [{ data: { image: "{{ .spec.image }}" } }]`;
const FOREIGN = "example.test/foreign";

function release(kind, ...flags) {
  return kind.ork("release", kind.name, "--instance", kind.instance, ...flags);
}

function untilHeld(kind, version, count) {
  return eventually(async () => {
    const held = (await kind.list(version)).filter(({ status }) => status?.observedGeneration === 1);
    return held.length === count;
  });
}

describe("ork release", () => {
  afterEach(cleanUp);

  it("frees a CR that was deleted after its entry was dropped, and leaves what is not ours", async () => {
    const kind = await useKind(cluster);
    const katalog = katalogOf(kind, ["v1"], OPERATOR);
    await kind.run(katalog);
    await kind.apply("gitops", "v1", "doomed", { image: "nginx", serial: 1 });
    await kind.apply("gitops", "v1", "kept", { image: "nginx", serial: 1 }, { finalizers: [FOREIGN] });
    await untilHeld(kind, "v1", 2);
    await kind.run(katalog.replace("site-v1", "blog").replace("Website, plural: websites", "Blog, plural: blogs"));
    await cluster.kubectl(["delete", kind.name, "doomed", "--namespace", kind.namespace, "--wait=false"]);

    const wrong = await kind.ork("release", kind.name);
    assert.match(wrong.stderr, new RegExp(`on 2 of the objects\\. To remove it, add --instance ${kind.instance}`));
    assert.match((await release(kind, "--namespace", "default")).stdout, /from 0 of 0 objects/);
    assert.match((await release(kind, "--dry-run")).stdout, /^Would remove the finalizers from 2 of 2 objects/);
    assert.deepEqual(kind.proxy.writes({}), []);

    const late = () => kind.apply("late", "v1", "kept", undefined, { finalizers: ["example.test/late"] });
    kind.proxy.before({ verb: "patch", name: "kept" }, late, { times: 1 });
    const { code, stdout } = await release(kind, "--output", "json");
    const { released, terminating, restored } = JSON.parse(stdout);
    assert.deepEqual([code, released.length, terminating, restored], [0, 2, [`${kind.namespace}/doomed`], []]);
    assert.equal(await kind.get("v1", "doomed"), undefined);
    assert.deepEqual((await kind.get("v1", "kept")).metadata.finalizers, [FOREIGN, "example.test/late"]);
    assert.deepEqual(kind.proxy.writes({ verb: "delete" }).map(({ resource }) => resource), [
      "secrets",
      "controllerrevisions",
    ]);
  });

  it("warns of a running runtime, and opens admission once that has stopped", async () => {
    const kind = await useKind(cluster);
    const runtime = await kind.run(katalogOf(kind, ["v1"], OPERATOR), "--admission");
    const tooHigh = () => kind.client.create(kind.at("v1"), kind.manifest("v1", "b", { serial: 10 }), { dryRun: true });
    await eventually(() => kind.apply("gitops", "v1", "a", { image: "nginx", serial: 1 }));
    await untilHeld(kind, "v1", 1);
    assert.match((await release(kind)).stderr, new RegExp(`still running, and has put .* on ${kind.namespace}/a`));

    await runtime.stop();
    const restarted = await kind.run(katalogOf(kind, ["v1"], OPERATOR), "--admission");
    await eventually(() => assert.rejects(tooHigh(), /denied the request/));
    await restarted.stop();
    const partial = await release(kind, "--namespace", kind.namespace);
    assert.match(partial.stdout, /from ValidatingWebhookConfiguration\/orkestra-/);
    assert.doesNotMatch(partial.stderr, /still running/);
    await eventually(tooHigh);

    assert.match((await release(kind)).stdout, /from ValidatingWebhookConfiguration\/orkestra-/);
    const selector = `--selector=orkestra.orkspace.io/runtime=${kind.instance}`;
    assert.equal((await cluster.kubectl(["get", "validatingwebhookconfigurations", selector, "-oname"])).stdout, "");
  });

  it("works while conversion is down, and leaves that until one version is served and stored", async () => {
    const kind = await useKind(cluster);
    const runtime = await kind.run(katalogOf(kind, ["v1alpha1", "v1"], OPERATOR));
    await eventually(() => kind.apply("gitops", "v1alpha1", "a", { image: "nginx", size: 2, serial: 1 }));
    await untilHeld(kind, "v1", 1);
    await runtime.stop();

    const { code, stderr } = await release(kind, "--file", "site.yaml");
    assert.match(stderr, /conversion webhook is left in place/);
    assert.equal(code, 0);
    const { finalizers, managedFields } = (await kind.get("v1", "a")).metadata;
    assert.equal(finalizers, undefined);
    assert.ok(managedFields.some(({ manager }) => manager === "gitops"));
    assert.equal((await kind.crd()).spec.conversion.strategy, "Webhook");

    const index = (await kind.crd()).spec.versions.findIndex(({ name }) => name === "v1alpha1");
    const patch = JSON.stringify([{ op: "replace", path: `/spec/versions/${index}/served`, value: false }]);
    await cluster.kubectl(["patch", "crd", kind.name, "--type=json", `--patch=${patch}`]);
    assert.match((await release(kind)).stdout, /Removed the conversion webhook/);
    assert.deepEqual((await kind.crd()).spec.conversion, { strategy: "None" });
  });

  it("frees objects of a built-in kind", async () => {
    const { ork, instance, namespace } = await useKind(cluster);
    const metadata = { name: "held", namespace, finalizers: [`orkestra.orkspace.io/cleanup-${instance}`] };
    await cluster.apply({ apiVersion: "v1", kind: "ConfigMap", metadata });
    assert.equal((await ork("release", "ConfigMap", "--instance", instance, "--namespace", namespace)).code, 0);
    assert.equal((await cluster.get("configmap", "held", namespace)).metadata.finalizers, undefined);
  });
});
