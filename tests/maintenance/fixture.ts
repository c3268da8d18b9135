import { randomBytes } from "node:crypto";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { systemClock } from "../../src/common/clock.ts";
import { silentLogger } from "../../src/common/logger.ts";
import { connect } from "../../src/kube/connect.ts";
import { holdPort, ork, startOrk } from "../cli/ork.ts";
import { eventually } from "../support/eventually.ts";
import { startFaultProxy } from "../support/fault-proxy.ts";

const cleanups = [];

/** Pass this to `afterEach`: within a `describe`, Deno does not run a test's own `after`. */
export async function cleanUp() {
  await Promise.all(cleanups.splice(0).map((cleanup) => cleanup()));
}

/** A kind in an API group of its own, and an empty folder in which `ork` reaches the cluster through a fault proxy. */
export async function useKind(cluster, kind = "Website") {
  const instance = `m${randomBytes(4).toString("hex")}`;
  const group = `${instance}.maintenance.test`;
  const plural = `${kind.toLowerCase()}s`;
  const name = `${plural}.${group}`;
  const namespace = await cluster.namespace("maintenance");
  const folder = await mkdtemp(join(tmpdir(), "ork-maintenance-"));
  const proxy = await startFaultProxy(cluster);
  const { client } = await connect({ kubeconfig: cluster.kubeconfig }, { clock: systemClock, log: silentLogger });
  const options = { cwd: folder, env: { KUBECONFIG: proxy.kubeconfig } };
  const runs = [];
  let runtime;
  let webhookAddress;
  cleanups.push(async () => {
    await Promise.all(runs.map((run) => run.stop("SIGKILL")));
    // A webhook that is gone would hold up the garbage collector for other tests.
    const configurations = "validatingwebhookconfigurations,mutatingwebhookconfigurations";
    const patch = '--patch={"spec":{"conversion":{"strategy":"None","webhook":null}}}';
    if (runs.length > 0) {
      await cluster.kubectl(["delete", configurations, `--selector=orkestra.orkspace.io/runtime=${instance}`]);
      await cluster.kubectl(["patch", "crd", name, "--type=merge", patch], { allowFailure: true });
    }
    await proxy.stop();
    client.close();
    await rm(folder, { recursive: true });
  });

  const at = (version) => ({ group, version, kind, plural, namespaced: true, hasStatus: true });
  const manifest = (version, name, spec, metadata = {}) => ({
    apiVersion: `${group}/${version}`,
    kind,
    metadata: { name, namespace, ...metadata },
    spec,
  });

  /** Takes the properties of each version's spec. The last version is the stored one. */
  async function install(specs) {
    const versions = Object.entries(specs).map(([name, properties], index, all) => ({
      name,
      served: true,
      storage: index === all.length - 1,
      schema: { openAPIV3Schema: { type: "object", properties: { spec: { type: "object", properties } } } },
    }));
    await cluster.apply({
      apiVersion: "apiextensions.k8s.io/v1",
      kind: "CustomResourceDefinition",
      metadata: { name },
      spec: { group, scope: "Namespaced", names: { kind, plural }, versions },
    });
    await eventually(() => client.list(at(versions.at(-1).name)));
  }

  function start(...args) {
    runs.push(startOrk(args, options));
    return runs.at(-1);
  }

  /** Runs this Katalog, as `site.yaml`, in place of the one before. It reaches the cluster without the proxy. */
  async function run(katalog, ...flags) {
    await runtime?.stop();
    await writeFile(join(folder, "site.yaml"), katalog);
    const address = webhookAddress ??= await freeAddress();
    runtime = start(
      ...["run", "--file", "site.yaml", "--install-crds", "--listen", "127.0.0.1:0", "--instance", instance],
      ...["--namespace", namespace, "--kubeconfig", cluster.kubeconfig],
      ...["--webhook-listen", address, "--webhook-url", `https://${address}`, ...flags],
    );
    const [url] = await runtime.printed("stderr", /(?<=url":")http:\/\/[\d.:]+(?=")/);
    await runtime.printed("stderr", /Started \d+ workers/);
    await eventually(async () => {
      const { crds } = await (await fetch(`${url}/katalog`)).json();
      return crds.every(({ healthy }) => healthy);
    });
    return runtime;
  }

  return {
    ...{ instance, group, name, namespace, folder, proxy, client, at, manifest, install, start, run },
    ork: (...args) => ork(args, options),
    crd: () => cluster.get("crd", name),
    storedVersions: async () => (await cluster.get("crd", name)).status.storedVersions,
    apply: (fieldManager, version, ...rest) =>
      client.apply(at(version), manifest(version, ...rest), { fieldManager, force: false }),
    get: (version, name) => client.get(at(version), { name, namespace }),
    list: async (version) => (await client.list(at(version))).items,
  };
}

async function freeAddress() {
  const server = await holdPort(0);
  const { port } = server.address();
  await new Promise((resolve) => server.close(resolve));
  return `127.0.0.1:${port}`;
}

/** A Katalog in which v1 renames `size` to `replicas` and drops `theme`. The last of `versions` has `extra`. */
export function katalogOf({ group }, versions, extra = "") {
  const specs = {
    v1alpha1: "{ image: string, size: integer, theme: string, serial: integer }",
    v1: "{ image: string, replicas: integer, serial: integer }",
  };
  const conversion = `
      conversion:
        paths:
          - { from: v1alpha1, to: v1, copy: true, spec: { replicas: "{{ .spec.size }}" } }
          - { from: v1, to: v1alpha1, copy: true, spec: { size: "{{ .spec.replicas }}" } }`;
  const entries = versions.map((version) => `
    - name: site-${version}
      apiTypes: { group: ${group}, version: ${version}, kind: Website, plural: websites }
      schema: { spec: ${specs[version]} }`);
  return `apiVersion: orkestra.orkspace.io/v1
kind: Katalog
metadata: { name: sites }
spec:
  crds:${entries.join("")}${versions.length > 1 ? conversion : ""}${extra}
`;
}
