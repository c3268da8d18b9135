import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../cli/ork.ts";

/** The versioned Website example, in an API group and a namespace of its own. */
export async function versionedWebsite(cluster) {
  const instance = `d${randomBytes(4).toString("hex")}`;
  const group = `${instance}.dist.test`;
  const namespace = await cluster.namespace("dist");
  const read = (name) =>
    readFileSync(join(ROOT, "katalogs/versioned-website", name), "utf8").replaceAll("demo.orkestra.io", group);
  return {
    group,
    namespace,
    katalog: read("katalog.yaml").replace(/^ *crFiles:.*\n/m, ""),
    runArguments: (file, kubeconfig) => [
      "run",
      `--file=${file}`,
      `--kubeconfig=${kubeconfig}`,
      "--install-crds",
      `--namespace=${namespace}`,
      `--instance=${instance}`,
      "--listen=127.0.0.1:0",
      "--webhook-listen=127.0.0.1:0",
    ],
    applySamples: () => cluster.apply(read("cr.yaml"), namespace),
    /** To be called while the runtime still runs, which the CRs' finalizers need. */
    uninstall: () =>
      cluster.kubectl(["delete", "crd", `websites.${group}`, "--ignore-not-found", "--timeout=30s"], {
        allowFailure: true,
      }),
  };
}
