import assert from "node:assert/strict";
import { afterEach, describe, it } from "node:test";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { cleanUp, useKind } from "./fixture.ts";

const cluster = await useCluster();
const TEXT = { type: "string" };
const OLD = { image: TEXT, theme: TEXT, size: TEXT };
const NEW = { ...OLD, tier: TEXT };

/** Objects stored at v1alpha1, of a kind that now stores v1 and needs no webhook. */
async function storeOld(names, latest = NEW) {
  const kind = await useKind(cluster);
  await kind.install({ v1alpha1: OLD });
  for (const name of names) await kind.apply("gitops", "v1alpha1", name, { image: "nginx", theme: "dark" });
  await kind.install({ v1alpha1: OLD, v1: latest });
  return kind;
}

function patchCrd(kind, type, patch) {
  return cluster.kubectl(["patch", "crd", kind.name, `--type=${type}`, `--patch=${JSON.stringify(patch)}`]);
}

function storeAt(kind, index) {
  const patch = [0, 1].map((at) => ({ op: "replace", path: `/spec/versions/${at}/storage`, value: at === index }));
  return patchCrd(kind, "json", patch);
}

describe("ork migrate", () => {
  afterEach(cleanUp);

  it("changes nothing in a dry run, and then joins one manager's entries", async () => {
    const kind = await storeOld(["a"]);
    const edit = (version, spec) =>
      kind.client.patch(kind.at(version), { name: "a", namespace: kind.namespace }, { spec }, { fieldManager: "edit" });
    await edit("v1alpha1", { theme: "light" });
    const before = await edit("v1", { size: "large" });
    assert.equal(before.metadata.managedFields.length, 3);

    const dry = await kind.ork("migrate", `Website.${kind.group}`, "--dry-run");
    assert.match(dry.stdout, /^Would rewrite 1 of 1 object .*\nWould remove v1alpha1 from storedVersions\n$/);
    assert.deepEqual(await kind.get("v1", "a"), before);
    assert.deepEqual(await kind.storedVersions(), ["v1alpha1", "v1"]);

    assert.equal((await kind.ork("migrate", kind.name)).code, 0);
    const { spec, metadata } = await kind.get("v1", "a");
    assert.deepEqual([spec, metadata.generation], [before.spec, before.metadata.generation]);
    assert.deepEqual(
      metadata.managedFields.map(({ manager, apiVersion, fieldsV1 }) => [manager, apiVersion, fieldsV1]),
      [
        ["gitops", `${kind.group}/v1`, { "f:spec": { "f:image": {} } }],
        ["edit", `${kind.group}/v1`, { "f:spec": { "f:theme": {}, "f:size": {} } }],
      ],
    );
    assert.deepEqual(await kind.storedVersions(), ["v1"]);
  });

  it("names an object that is refused, keeps a concurrent edit, and trims only once all are done", async () => {
    const kind = await storeOld(["a", "b", "c"]);
    const allow = kind.proxy.answer({ verb: "patch", name: "b" }, 403, { message: "denied by policy" });
    const edit = () => kind.apply("late", "v1alpha1", "a", { image: "nginx" }, { labels: { late: "yes" } });
    kind.proxy.before({ verb: "patch", name: "a" }, edit, { times: 1 });
    const remove = () => kind.client.delete(kind.at("v1"), { name: "c", namespace: kind.namespace });
    kind.proxy.before({ verb: "patch", name: "c" }, remove, { times: 1 });

    const { code, stdout, stderr } = await kind.ork("migrate", kind.name, "-o", "json");
    assert.equal(code, 1);
    assert.match(stderr, new RegExp(`Cannot rewrite "${kind.namespace}/b": .*denied by policy`));
    assert.deepEqual(JSON.parse(stdout).failures.map(({ object }) => object), [`${kind.namespace}/b`]);
    assert.deepEqual(await kind.storedVersions(), ["v1alpha1", "v1"]);
    const { metadata } = await kind.get("v1", "a");
    assert.deepEqual(metadata.managedFields.map(({ manager }) => manager).sort(), ["gitops", "late"]);

    allow();
    kind.proxy.before({ verb: "patch", name: "b" }, edit, { times: 1 });
    const second = await kind.ork("migrate", kind.name, "--concurrency", "1");
    assert.match(second.stderr, /"late" still writes v1alpha1/);
    assert.deepEqual(await kind.storedVersions(), ["v1"]);
  });

  it("does not trim if the storage version changes just before the trim", async () => {
    const kind = await storeOld(["a"]);
    kind.proxy.before({ verb: "patch", subresource: "status" }, () => storeAt(kind, 0), { times: 1 });
    const { code, stderr } = await kind.ork("migrate", kind.name);
    assert.equal(code, 1);
    assert.match(stderr, /storage version changed from "v1" to "v1alpha1"/);
    assert.deepEqual(await kind.storedVersions(), ["v1alpha1", "v1"]);
  });

  it("starts again if the storage version was switched away and back", async () => {
    const kind = await storeOld(["a"]);
    kind.proxy.before({ verb: "patch", subresource: "status" }, async () => {
      await storeAt(kind, 0);
      await kind.apply("gitops", "v1alpha1", "meanwhile", { image: "nginx" });
      await storeAt(kind, 1);
    }, { times: 1 });
    assert.match((await kind.ork("migrate", kind.name)).stdout, /^Rewrote 2 of 2 objects/);
    assert.deepEqual(await kind.storedVersions(), ["v1"]);
  });

  it("repairs objects whose old version was dropped too early", async () => {
    const kind = await storeOld(["a"]);
    await kind.ork("migrate", kind.name);
    await kind.apply("gitops", "v1alpha1", "a", { image: "nginx", theme: "light" });
    await kind.install({ v1: NEW });
    // A dry run, since a write that came before the API server saw the change would leave a second owner.
    const probe = { fieldManager: "other", force: false, dryRun: true };
    const object = kind.manifest("v1", "a", { image: "nginx" });
    await eventually(() => assert.rejects(kind.client.apply(kind.at("v1"), object, probe), { code: 500 }));
    assert.match((await kind.ork("migrate", kind.name)).stdout, /managedFields of 1\nOnly v1 is stored/);
    assert.equal((await kind.apply("gitops", "v1", "a", { image: "httpd" })).spec.theme, undefined);
  });

  it("refuses versions that differ unless a conversion is working", async () => {
    const kind = await storeOld(["a"], { image: TEXT, size: TEXT });
    const without = await kind.ork("migrate", kind.name);
    assert.equal(without.code, 1);
    assert.match(without.stderr, /no conversion webhook, so spec\.theme of v1alpha1 would be lost/);

    // The proxy is there, and its certificate is not one that the API server trusts.
    const webhook = { conversionReviewVersions: ["v1"], clientConfig: { url: `${kind.proxy.server}/convert` } };
    await patchCrd(kind, "merge", { spec: { conversion: { strategy: "Webhook", webhook } } });
    await eventually(() => assert.rejects(kind.get("v1", "a"), /conversion webhook/));
    const broken = await kind.ork("migrate", kind.name);
    await patchCrd(kind, "merge", { spec: { conversion: { strategy: "None", webhook: null } } });
    assert.equal(broken.code, 1);
    assert.match(broken.stderr, /its conversion is not working/);
    assert.deepEqual(kind.proxy.writes({}), []);
  });

  it("says what is wrong with a name or a flag", async () => {
    const [kind, twin] = [await useKind(cluster, "Gazebo"), await useKind(cluster, "Gazebo")];
    for (const each of [kind, twin]) await each.install({ v1: NEW });
    for (
      const [args, code, pattern] of [
        [["gazebos"], 1, new RegExp(`names several kinds.*${twin.name}`)],
        [["gazebbos"], 1, /no CRD "gazebbos"\. Did you mean "gazebos"\?/],
        [["deployments"], 1, /built into Kubernetes/],
        [[kind.name, "--concurrency", "0"], 2, /from 1 to 64/],
      ]
    ) {
      const result = await kind.ork("migrate", ...args);
      assert.match(result.stderr, pattern);
      assert.equal(result.code, code);
    }
  });
});
