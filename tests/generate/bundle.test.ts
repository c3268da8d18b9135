import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { bundleManifests } from "../../src/tools/generate/bundle/manifests.ts";
import { Diagnostics } from "../../src/katalog/diagnostics.ts";
import { ork, startOrk } from "../cli/ork.ts";
import { useFolder } from "../reload/support.ts";
import { afterTest } from "../support/cleanup.ts";
import { ownCluster, useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { katalogOf } from "../support/operator.ts";
import { compileAll } from "../support/webhooks.ts";

const shared = await useCluster();

const entry = (version, rest) =>
  `name: site-${version}\napiTypes: { group: example.com, version: ${version}, kind: Site }\n${rest}`;
const KATALOG = katalogOf(
  entry("v1", "schema: { spec: { old: string } }"),
  entry(
    "v2",
    `schema: { spec: { new: string } }
conversion:
  paths:
    - { from: v1, to: v2, spec: { new: "{{ .spec.old }}" } }
    - { from: v2, to: v1, spec: { old: "{{ .spec.new }}" } }
validation: { rules: [{ field: spec.new, prefix: ok }] }
operatorBox: { status: { fields: [{ path: seen, value: "{{ .spec.new }}" }] } }`,
  ),
);

describe("a bundle's namespace", () => {
  async function namespacesOf(settings, name = "test") {
    const compiled = await compileAll(KATALOG.replace("name: test", `name: ${name}`));
    const manifests = await bundleManifests(compiled, settings, "ork", new Diagnostics());
    return manifests.filter(({ kind }) => kind === "Namespace").map(({ metadata }) => metadata.name);
  }

  it("is shared with no other bundle", async () => {
    const bundles = [[{}], [{}, "system"], [{ instance: "blue" }], [{ account: "shop" }], [{ account: "shop" }, "b"]];
    const names = (await Promise.all(bundles.map((bundle) => namespacesOf(...bundle)))).flat();
    assert.equal(new Set([...names, "orkestra-system", "shop"]).size, bundles.length + 2);
  });

  it("is not printed if it was given, and can't be watched otherwise", async () => {
    assert.deepEqual(await namespacesOf({ ownNamespace: "orkestra-system" }), []);
    await assert.rejects(namespacesOf({ namespaces: ["orkestra-test-runtime"] }), /deleted along with the bundle/);
  });
});

describe("a bundle", () => {
  it("keeps what the Katalog and its hooks say in a Secret, also over an installation with a ConfigMap", async () => {
    const namespace = await shared.namespace("bundle");
    const folder = useFolder({ "hooks.ts": 'export const reconcile = () => ({ values: { key: "canary-code" } });' });
    const compiled = await compileAll(
      entry("v1", "schema: { spec: { a: string } }") + `
operatorBox:
  vars: { word: canary-variable }
  hooks: { module: ./hooks.ts, args: { key: canary-argument } }
  onCreate: { secrets: [{ data: { a: canary-literal, b: "{{ .vars.word }}" } }] }`,
      folder.root,
    );
    const manifests = await bundleManifests(compiled, { ownNamespace: namespace }, "ork", new Diagnostics());
    const [secret, deployment] = ["Secret", "Deployment"].map((kind) => manifests.find((one) => one.kind === kind));
    assert.doesNotMatch(JSON.stringify(manifests), /canary/);
    assert.equal(Object.values(secret.data).map(atob).join().match(/canary/g).length, 4);

    const { name } = deployment.metadata;
    const earlier = structuredClone(deployment);
    earlier.spec.template.spec.volumes = [{ name: "katalog", configMap: { name } }];
    earlier.spec.template.spec.containers[0].volumeMounts[0].name = "katalog";
    // Written by another manager, whose fields the apply leaves where they are.
    await shared.kubectl(["create", "--validate=false", "--filename=-"], { input: JSON.stringify(earlier) });
    await shared.apply([secret, deployment]);
    const { volumes, containers: [{ volumeMounts }] } =
      (await shared.get("deployment", name, namespace)).spec.template.spec;
    const mounted = volumeMounts.map((mount) => volumes.find((volume) => volume.name === mount.name).secret);
    assert.deepEqual(mounted.map(({ secretName }) => secretName), [name]);
    assert.deepEqual(mounted[0].items.map(({ key }) => key).sort(), Object.keys(secret.data).sort());
  });

  it("installs everything on an empty cluster, costs no data when deleted, and carries on afterwards", async () => {
    const cluster = await ownCluster();
    afterTest(() => cluster.stop());
    const { kubectl } = cluster;
    const folder = useFolder({ "katalog.yaml": KATALOG });
    const { stdout: input } = await ork(["generate", "bundle", "--image=ork", "--admission"], { cwd: folder.root });
    const [namespace, name] = ["orkestra-test-runtime", "orkestra-test"];

    /** No kubelet runs the pod and no proxy its Service, so its command line runs here, on loopback. */
    async function install() {
      await kubectl(["apply", "--server-side", "--filename=-"], { input });
      const [{ args }] = (await cluster.get("deployment", name, namespace)).spec.template.spec.containers;
      folder.save("pod/katalog.yaml", atob((await cluster.get("secret", name, namespace)).data["katalog.yaml"]));
      const pod = startOrk([
        ...args.filter((arg) => !arg.startsWith("--webhook-service"))
          .map((arg) => arg.replace("/etc/orkestra", folder.path("pod"))),
        `--kubeconfig=${await cluster.serviceAccountKubeconfig(namespace, name)}`,
        "--listen=127.0.0.1:0",
        "--webhook-listen=127.0.0.1:0",
      ]);
      afterTest(() => pod.stop(), { first: true });
      await pod.printed("stderr", /Updated ValidatingWebhookConfiguration/);
      return pod;
    }
    const put = (value, where = "default") =>
      cluster.apply(
        { apiVersion: "example.com/v2", kind: "Site", metadata: { name: "a" }, spec: { new: value } },
        where,
      );
    const site = (version) => cluster.get(`sites.${version}.example.com`, "a", "default");
    const reconciled = (value) => eventually(async () => assert.equal((await site("v2")).status.seen, value));

    const pod = await install();
    await eventually(() => put("ok-1"));
    await reconciled("ok-1");
    const bad = ["a", "--namespace=default", "--dry-run=server", "--type=merge", '--patch={"spec":{"new":"bad"}}'];
    await eventually(() => assert.rejects(kubectl(["patch", "sites.v2.example.com", ...bad]), /denied the request/));
    await assert.rejects(put("ok-1", namespace), /quota/);
    const { uid } = (await site("v2")).metadata;

    // The pod outlives its manifests for a moment, and must not put its webhooks back.
    await kubectl(["delete", "--filename=-", "--wait=false"], { input });
    await eventually(async () => (await kubectl(["get", "validatingwebhookconfigurations", "-oname"])).stdout === "");
    assert.doesNotMatch((await pod.stop()).stderr, /A permission is missing/);
    await kubectl(["delete", "--filename=-", "--ignore-not-found", "--timeout=60s"], { input });
    await put("ok-2");

    await install();
    await reconciled("ok-2");
    const { metadata, spec } = await eventually(() => site("v1"));
    assert.deepEqual([metadata.uid, spec], [uid, { old: "ok-2" }]);
  });
});
