import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, it } from "node:test";
import { Diagnostics } from "../../src/katalog/diagnostics.ts";
import { assumedCapabilities } from "../../src/komposer/sources/helm-capabilities.ts";
import { KatalogReader } from "../../src/load/katalog-reader.ts";
import { useCluster } from "../support/cluster.ts";
import { folderWith, katalogText, project } from "./git-support.ts";
import { chartFiles } from "./helm-support.ts";

const cluster = await useCluster();
const { gitVersion, minor } = JSON.parse((await cluster.kubectl(["get", "--raw=/version"])).stdout);
const chartYaml = (kubeVersion) => `apiVersion: v2\nname: shop\nversion: 1.0.0\nkubeVersion: "${kubeVersion}"\n`;

function projectFor(kubeVersion, workers = "1", files = {}) {
  return project({ helm: [{ repo: "shop" }] }, {
    ...chartFiles("shop", { under: "shop" }),
    "shop/Chart.yaml": chartYaml(kubeVersion),
    "shop/templates/katalog.yaml": katalogText("shop", workers),
    ...files,
  });
}

async function read({ folder }, kubeconfig) {
  const diagnostics = new Diagnostics();
  const reader = new KatalogReader([join(folder, "komposer.yaml")], { cluster: kubeconfig && { kubeconfig } });
  const { katalog, hadOutage } = await reader.read(diagnostics);
  return {
    workers: katalog.entries[0]?.workers,
    hadOutage,
    errors: diagnostics.all.map(({ message }) => message).join(),
  };
}

describe("the Kubernetes that a chart is rendered for", () => {
  it("is the cluster in use, with its version and its kinds", async () => {
    const isTold = `and (eq .Capabilities.KubeVersion.Version "${gitVersion}")` +
      ' (.Capabilities.APIVersions.Has "apiregistration.k8s.io/v1/APIService")';
    const fitting = projectFor(`<1.${Number(minor) + 1}.0-0`, `{{ if ${isTold} }}7{{ else }}1{{ end }}`);
    assert.deepEqual(await read(fitting, cluster.kubeconfig), { workers: 7, hadOutage: false, errors: "" });
    const { errors, hadOutage } = await read(fitting, join(fitting.folder, "absent"));
    assert.match(errors, /^Cannot import "shop": Cannot read the kubeconfig/);
    assert.ok(hadOutage);
  });

  it("refuses a chart only for a cluster that it does not fit", async () => {
    const old = projectFor(">=1.19.0-0, <1.25.0-0", "{{ .Capabilities.KubeVersion.Minor }}");
    assert.equal((await read(old)).workers, 24);
    const refusal = `incompatible with Kubernetes ${gitVersion}`;
    for (const command of [["plan"], ["run"], ["validate", "--cluster"]]) {
      const { stdout, stderr } = await old.run([...command, "--kubeconfig", cluster.kubeconfig]);
      assert.ok((stdout + stderr).includes(refusal), stderr);
    }
  });

  it("is otherwise that of the built-in kinds, or the nearest that the chart allows", async () => {
    const table = readFileSync(new URL("../../src/kube/builtin-kinds.generated.ts", import.meta.url), "utf8");
    const usual = `v${/Kubernetes (\d+\.\d+)/.exec(table)[1]}.0`;
    const cases = [["", usual], [">= 1.20.0-0", usual], ["!=1.2.3", usual], [">=1.60", "v1.60.0"], [
      "1.21.3",
      "v1.21.3",
    ]];
    for (const [range, expected] of cases) {
      const { kubeVersion, apiVersions } = await assumedCapabilities(folderWith({ "Chart.yaml": chartYaml(range) }));
      assert.equal(kubeVersion, expected, range);
      assert.ok(apiVersions.includes("apps/v1/Deployment"));
    }
  });
});

it("a chart's other templates may be past the limits of a Katalog", async () => {
  const deep = `apiVersion: v1\nkind: ConfigMap\ndeep: ${"[".repeat(200)}${"]".repeat(200)}\n`;
  assert.equal((await read(projectFor("", "3", { "shop/templates/other.yaml": deep }))).errors, "");
});
