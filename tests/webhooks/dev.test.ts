import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { dirname, join } from "node:path";
import { describe, it } from "node:test";
import { promisify } from "node:util";
import { startOrk } from "../cli/ork.ts";
import { eventually } from "../support/eventually.ts";

describe("ork dev", () => {
  it("wires up conversion by itself, and admission when asked", async () => {
    const dev = startOrk(["dev", "--file=katalogs/versioned-website/katalog.yaml", "--listen=0", "--admission"]);
    try {
      const [text, kubeconfig] = await dev.printed("stdout", /Kubeconfig: (.*)\n[^]*Ctrl-C/);
      const folder = /export PATH="\$PATH":(.*)/.exec(text)?.[1];
      const program = folder ? join(folder, "kubectl") : "kubectl";
      const flags = [`--kubeconfig=${kubeconfig}`, `--cache-dir=${join(dirname(kubeconfig), "kubectl-cache")}`];
      const kubectl = async (...args) => (await promisify(execFile)(program, [...flags, ...args])).stdout;

      const old = "websites.v1alpha1.demo.orkestra.io";
      assert.equal(await kubectl("get", old, "--output=jsonpath={.items[*].spec.theme}"), "default dark");
      const tooMany = ["patch", old, "old", "--dry-run=server", "--type=merge", '--patch={"spec":{"replicas":21}}'];
      await eventually(() => assert.rejects(kubectl(...tooMany), /denied the request.*replicas/s));
    } finally {
      const { code, stderr } = await dev.stop();
      assert.equal(code, 0, stderr);
      assert.doesNotMatch(stderr, /ERROR/);
    }
  });
});
