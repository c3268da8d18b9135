import { systemClock } from "../../src/common/clock.ts";
import { silentLogger } from "../../src/common/logger.ts";
import { installCrds } from "../../src/crds/install-crds.ts";
import { connect } from "../../src/kube/connect.ts";
import { parseClean } from "../katalog/support.ts";
import { unique } from "../support/operator.ts";
import { afterTest } from "../support/cleanup.ts";

/** An API group of the test's own, whose CRDs go when the test ends. `writes` lists what was applied for real. */
export async function useGroup(cluster) {
  const group = `${unique("crds")}.example.com`;
  const services = { clock: systemClock, log: silentLogger };
  const { client } = await connect({ kubeconfig: cluster.kubeconfig }, { ...services, env: {} });
  const name = `blogs.${group}`;
  afterTest(async () => {
    client.close();
    await cluster.kubectl(["delete", "crd", name, `wikis.${group}`, "--ignore-not-found", "--wait=false"]);
  });
  const writes = [];
  const recording = {
    get: (...args) => client.get(...args),
    list: (...args) => client.list(...args),
    patch: (...args) => client.patch(...args),
    apply(resource, object, options) {
      if (!options.dryRun) writes.push(object.metadata.name);
      return client.apply(resource, object, options);
    },
  };

  function text(entries, katalog = "blogs") {
    const crds = entries.map(({ kind = "Blog", version = "v1", ...rest }) => (
      { name: `${kind}-${version}`, apiTypes: { group, version, kind }, schema: {}, ...rest }
    ));
    const header = { apiVersion: "orkestra.orkspace.io/v1", kind: "Katalog", metadata: { name: katalog } };
    return JSON.stringify({ ...header, spec: { crds } }, undefined, 1);
  }

  async function install(entries, { katalog, instance = "default", ...more } = {}) {
    const parsed = await parseClean(text(entries, katalog));
    await installCrds(parsed.katalog, { ...services, client: recording, instance, ...more });
  }

  return { group, name, writes, text, install, live: () => cluster.get("crd", name) };
}
