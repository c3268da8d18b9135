import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import process from "node:process";
import { describe, it } from "node:test";
import { promisify } from "node:util";
import * as fc from "fast-check";
import { formatKept, keptAnnotations, parseKept } from "../../src/conversion/kept.ts";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { useOperator } from "../support/operator.ts";
import { useWebhooks } from "../support/webhooks.ts";
import { dryRun, untilRefused, useAdmission } from "./admission-support.ts";

const cluster = await useCluster();

function entriesFor(group) {
  return [
    `name: old
apiTypes: { group: ${group}, version: v1alpha1, kind: Site }
schema: { spec: { image: string, size: string, theme: string } }
validation: { rules: [{ field: spec.theme, notEquals: neon }] }
operatorBox: { onCreate: { configMaps: [{ data: { shadowed: "is {{ .metadata.labels.absent }}" } }] } }`,
    `name: new
apiTypes: { group: ${group}, version: v1, kind: Site }
schema: { spec: { image: string, replicas: integer, seo: boolean, tier: string } }
mutation: { rules: [{ field: spec.tier, override: "for-{{ .spec.image }}", when: [{ field: spec.image, exists: true }] }] }
validation: { rules: [{ field: spec.replicas, max: 10, when: [{ field: spec.replicas, exists: true }] }] }
operatorBox: { onCreate: { deployments: [{ image: "{{ .spec.image }}" }] } }
conversion:
  storageVersion: v1
  paths:
    - { from: v1alpha1, to: v1, spec: { image: "{{ .spec.image }}", replicas: "{{ .spec.size }}", seo: false } }
    - { from: v1, to: v1alpha1, spec: { image: "{{ .spec.image }}", size: "{{ .spec.replicas }}", theme: plain } }`,
  ];
}

async function sites() {
  const op = await useOperator(cluster);
  const hooks = await useAdmission(op, entriesFor(op.group), { cluster });
  await hooks.installCrds();
  await hooks.start();
  const site = (version, spec, name = "a") => ({
    apiVersion: `${op.group}/${version}`,
    kind: "Site",
    metadata: { name, namespace: op.namespace },
    spec,
  });
  const trySite = (version, spec) => dryRun(op, site(version, spec));
  await untilRefused(() => trySite("v1alpha1", { image: "web", size: "12" }), /spec.replicas must be at most 10/);
  await eventually(async () => assert.equal((await trySite("v1", { image: "web", replicas: 1 })).spec.tier, "for-web"));
  const resources = {
    v1: await op.resourceOf("Site", `${op.group}/v1`),
    v1alpha1: await op.resourceOf("Site", `${op.group}/v1alpha1`),
  };
  for (const version in resources) await cluster.untilPublished(`${op.group}/${version}`);
  const read = (version, name = "a") => op.client.get(resources[version], { name, namespace: op.namespace });
  const kubectl = (args, object) => cluster.kubectl([...args, "--filename=-"], { input: JSON.stringify(object) });
  return { op, site, trySite, resources, read, kubectl };
}

function exported({ metadata: { name, namespace, annotations }, ...rest }, more = {}) {
  return { ...rest, metadata: { name, namespace, annotations, ...more } };
}

describe("admission with several versions", () => {
  it("applies each entry's rules in its own version, and refuses bad conversions and edits of kept data", async () => {
    const { op, site, trySite, resources, read, kubectl } = await sites();
    await assert.rejects(trySite("v1alpha1", { size: "1" }), /Cannot render onCreate.deployments\[0\].image/);
    await assert.rejects(trySite("v1alpha1", { image: "web", size: "many" }), /Cannot convert to v1: spec.replicas: /);
    await op.apply(site("v1alpha1", { image: "web", size: "1", theme: "dark" }));
    const stored = await read("v1");
    assert.deepEqual(stored.spec, { image: "web", replicas: 1, seo: false, tier: "for-web" });

    const [[key, text]] = keptAnnotations(stored);
    const keeping = (value) => ({ [key]: formatKept({ ...parseKept(key, text), value }) });
    const annotate = (annotations) => op.client.patch(resources.v1, stored.metadata, { metadata: { annotations } });
    await assert.rejects(annotate(keeping("light")), /can't be edited: change spec.theme in v1alpha1 instead$/);
    for (const annotations of [keeping(undefined), { [key]: "junk" }]) {
      await assert.rejects(annotate(annotations), /can't be edited/);
    }
    const forged = exported(stored, { annotations: keeping("light") });
    await assert.rejects(kubectl(["apply", "--server-side", "--force-conflicts"], forged), /can't be edited/);
    const untracked = { ...forged, metadata: { ...stored.metadata, ...forged.metadata, managedFields: [{}] } };
    await assert.rejects(op.client.replace(resources.v1, untracked), /can't be edited/);
    await assert.rejects(dryRun(op, exported(stored, { name: "b", annotations: keeping("neon") })), /spec.theme must/);
    await assert.rejects(
      dryRun(op, exported(stored, { name: "b", annotations: keeping(5) })),
      /Cannot convert to v1alpha1/,
    );
    assert.equal((await read("v1alpha1")).spec.theme, "dark");
    await annotate({ [key]: null });
    await assert.rejects(annotate(keeping("light")), /can't be edited/);
  });

  it("lets every honest way of writing through, in either version", async () => {
    const { op, site, resources, read, kubectl } = await sites();
    const ssa = (manager, object) => op.apply(object, manager);
    await kubectl(["apply"], site("v1alpha1", { image: "web", size: "1", theme: "dark" }));
    await kubectl(["apply"], site("v1", { image: "web", replicas: 2, seo: true }));
    for (const version of ["v1alpha1", "v1"]) {
      const patch = (body, name = "a") => op.client.patch(resources[version], { name, namespace: op.namespace }, body);
      await patch({});
      await patch({ spec: { image: `patched-${version}` } });
      const live = await read(version);
      await kubectl(["replace"], exported({ ...live, spec: { ...live.spec, image: "replaced" } }));
      const target = [
        `sites.${version}.${op.group}/a`,
        `--namespace=${op.namespace}`,
        `--kubeconfig=${cluster.kubeconfig}`,
      ];
      const env = { ...process.env, KUBE_EDITOR: "sed -i s/replaced/edited/" };
      await promisify(execFile)(cluster.kubectlPath, [
        "edit",
        ...target,
        `--cache-dir=${cluster.directory}/kubectl-cache`,
      ], { env });
      assert.equal((await read("v1")).spec.tier, "for-edited");
      const file = exported(await read(version));
      await kubectl(["apply"], file);
      await kubectl(["apply", "--server-side", "--force-conflicts"], file);
      await kubectl(["create"], exported(file, { name: version }));
      await patch({ spec: { image: "copy" } }, version);
      assert.deepEqual((await read("v1", version)).spec, { image: "copy", replicas: 2, seo: true, tier: "for-copy" });
      assert.equal((await read("v1alpha1", version)).spec.theme, "dark");
      await kubectl(["replace"], site(version, file.spec, version));
    }

    await ssa("one", site("v1", { image: "web", replicas: 1, seo: true }, "b"));
    await ssa("two", site("v1alpha1", { theme: "dark" }, "b"));
    await ssa("one", site("v1alpha1", { image: "web2", size: "3" }, "b"));
    await ssa("two", site("v1", { seo: true }, "b"));
    await ssa("one", site("v1", { image: "web3", replicas: 4 }, "b"));
    await ssa("two", site("v1alpha1", { theme: "light" }, "b"));
    assert.deepEqual((await read("v1alpha1", "b")).spec, { image: "web3", size: "4", theme: "light" });
  });

  it("takes no sequence of applies and patches for an edit of kept data", async () => {
    const { op, site, resources, read } = await sites();
    const image = fc.constantFrom("web", "api");
    const withImage = (fields) => fc.record({ image, ...fields }, { requiredKeys: ["image"] });
    const write = fc.oneof(
      fc.tuple(fc.constant("v1"), withImage({ replicas: fc.nat(3), seo: fc.boolean() })),
      fc.tuple(
        fc.constant("v1alpha1"),
        withImage({ size: fc.constantFrom("1", "02"), theme: fc.constantFrom("dark", "plain") }),
      ),
    );
    const steps = fc.array(fc.tuple(fc.constantFrom("one", "two", "patch", "export"), write), {
      minLength: 6,
      maxLength: 6,
    });
    for (const [index, sequence] of (await fc.sample(steps, { seed: 1, numRuns: 25 })).entries()) {
      const { metadata } = await op.apply(site("v1", { image: "web" }, `s${index}`), "one");
      for (const [way, [version, spec]] of sequence) {
        const object = site(version, spec, metadata.name);
        if (way === "patch") await op.client.patch(resources[version], metadata, { spec });
        else if (way !== "export") await op.apply(object, way);
        else await op.apply({ ...exported(await read(version, metadata.name)), spec }, "one");
      }
    }
  });

  it("works in a hosted runtime, beside the reconciler", async () => {
    const op = await useWebhooks(cluster);
    await op.host(entriesFor(op.group), { webhooks: { admission: true } });
    const site = (spec) => ({ apiVersion: `${op.group}/v1alpha1`, kind: "Site", metadata: { name: "a" }, spec });
    await untilRefused(() => dryRun(op, site({ image: "web", theme: "neon" })), /spec.theme must/);
    await op.apply(site({ image: "web", size: "1", theme: "dark" }));
    await eventually(async () => assert.equal((await op.list("Deployment")).length, 1));
    await op.apply(site({ image: "web2", size: "1" }));
    const resource = await op.resourceOf("Site", `${op.group}/v1`);
    const name = { name: "a", namespace: op.namespace };
    const { metadata, spec } = await op.client.get(resource, name);
    assert.deepEqual([metadata.finalizers, spec.tier], [[op.finalizer], "for-web2"]);
    await op.client.delete(resource, name);
    await eventually(async () => assert.equal(await op.client.get(resource, name), undefined));
  });
});
