import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { ork, startOrk } from "../cli/ork.ts";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { useGroup } from "./support.ts";
import { afterTest } from "../support/cleanup.ts";

const cluster = await useCluster();

const BLOG = {
  schema: {
    spec: {
      image: "string!",
      replicas: "integer = 1",
      port: "int-or-string = http",
      cache: { tuning: { size: "number = 0.5" } },
      login: { user: "string!", shell: "string = sh" },
      authors: [{ name: "string!", admin: "boolean = false" }],
      env: "map[string]string = {}",
      extra: "object",
      anything: "any",
      theme: { type: "string", enum: ["light", "dark"], default: "light" },
    },
    status: { seen: { count: "integer" } },
    columns: { Replicas: "spec.replicas" },
  },
  operatorBox: {
    status: {
      fields: [
        { path: "seen.count", value: "3" },
        { path: "seen.image", value: "{{ .spec.image }}" },
        { path: "status.deep.er", value: [1] },
      ],
    },
  },
};

describe("a generated CRD", () => {
  it("is accepted as printed, and defaults and validates CRs", async () => {
    const { group, name, text } = await useGroup(cluster);
    const { stdout, stderr, code } = await ork(["generate", "crd", "-f", "-"], { input: text([BLOG]) });
    assert.deepEqual([code, stderr], [0, ""]);
    await cluster.apply(stdout);
    await cluster.untilEstablished(name);
    const namespace = await cluster.namespace("crds");
    const blog = (spec) => ({ apiVersion: `${group}/v1`, kind: "Blog", metadata: { name: "a", namespace }, spec });
    await assert.rejects(cluster.apply(blog(undefined)), /spec: Required|required field "spec"/);
    await assert.rejects(cluster.apply(blog({})), /spec.image: Required|required field "image"/);

    const given = { image: "web", extra: { a: [1] }, anything: 2 };
    await cluster.apply(blog({ ...given, authors: [{ name: "n" }] }));
    const { spec, status } = await cluster.get(name, "a", namespace);
    const defaults = { replicas: 1, port: "http", cache: { tuning: { size: 0.5 } }, env: {}, theme: "light" };
    assert.deepEqual(spec, { ...given, ...defaults, authors: [{ name: "n", admin: false }] });
    assert.deepEqual(status, { observedGeneration: -1 });
    assert.match((await cluster.kubectl(["get", name, "-n", namespace])).stdout, /^NAME +REPLICAS +READY +AGE\na +1 /);
  });

  it("is installed by run --install-crds, and holds all of the status", async () => {
    const { group, name, text } = await useGroup(cluster);
    const namespace = await cluster.namespace("crds");
    const args = ["run", "-f", "-", "--listen=127.0.0.1:0", "--kubeconfig", cluster.kubeconfig, "-n", namespace];
    const run = startOrk([...args, "--install-crds"], { input: text([BLOG]) });
    afterTest(() => run.stop());
    await run.printed("stderr", /Installed a CRD/);
    await cluster.untilEstablished(name);
    const metadata = { name: "a", namespace };
    await cluster.apply({ apiVersion: `${group}/v1`, kind: "Blog", metadata, spec: { image: "web" } });
    await eventually(async () => {
      const { conditions, ...status } = (await cluster.get(name, "a", namespace)).status;
      assert.deepEqual(status, { observedGeneration: 1, seen: { count: 3, image: "web" }, deep: { er: [1] } });
      assert.equal(conditions[0].status, "True");
    });

    const input = text([{ version: "v2" }]);
    const refused = await ork(args, { input, env: { ORK_INSTALL_CRDS: "true" } });
    assert.equal(refused.code, 1);
    assert.match(refused.stderr, /error: Cannot install the CRD .* would drop version "v1"/);

    const off = startOrk(args, { input, env: { ORK_INSTALL_CRDS: "false" } });
    afterTest(() => off.stop());
    await off.printed("stderr", /"Blog-v2"/);
    assert.equal((await off.stop()).code, 0);
  });
});
