import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { compileAll } from "../support/webhooks.ts";
import { sites, useSites } from "./support.ts";

const cluster = await useCluster();

describe("conversion through the API server", () => {
  it("loses nothing when two managers apply at different versions, and counts the work", async () => {
    const op = await useSites(cluster);
    const { url } = await op.host(op.entries);
    const old = { image: "1.20", count: 9007199254740993n, theme: "dark", port: "8080" };
    await op.kubectlApply("old", op.site("v1alpha1", "a", old));
    await op.kubectlApply("new", op.site("v1", "a", { seo: { enabled: true } }));
    await op.kubectlApply("old", op.site("v1alpha1", "a", { ...old, theme: "light" }));

    assert.deepEqual((await op.kubectlGet("v1alpha1", "a")).spec, { ...old, theme: "light" });
    assert.deepEqual((await op.kubectlGet("v1", "a")).spec, {
      image: "1.20",
      count: 9007199254740993n,
      port: 8080,
      seo: { enabled: true },
    });
    for (const name of ["site-v1", "site-v1alpha1"]) {
      const { conversion } = await (await fetch(`${url}/katalog/${name}`)).json();
      assert.deepEqual([conversion.enabled, conversion.failures, conversion.success], [true, 0, conversion.total]);
      assert.ok(conversion.total > 0 && conversion.avgLatencyMs > 0 && conversion.p95LatencyMs > 0);
    }
    const metrics = await (await fetch(`${url}/metrics`)).text();
    assert.match(metrics, /conversion_requests_total{kind="Site",from="v1alpha1",to="v1",result="success"} [1-9]/);
    assert.match(metrics, /conversion_duration_seconds_count{kind="Site",from="v1",to="v1alpha1"} [1-9]/);
    // Prometheus sees no increase in a series' first sample.
    for (const to of ["v1", "unknown"]) {
      assert.ok(
        metrics.includes(`conversion_requests_total{kind="Site",from="v1alpha1",to="${to}",result="error"} 0\n`),
      );
    }
    assert.ok(metrics.includes('conversion_problems_total{kind="Site"} 0\n'));
    assert.deepEqual(await op.events("ConversionProblem"), []);
  });

  it("answers on a cold start before any operator runs, typed by the live CRD", async () => {
    const op = await useSites(cluster);
    await op.host(sites(op.group, { storage: "v1alpha1" }));
    await op.create("v1alpha1", "a", { theme: "dark", port: "80" });
    await op.host(op.entries);

    let early;
    const withoutSchemas = op.entries.map((entry) =>
      entry.replace(/ +schema:\n.*\n?/, "").replace(", plural: sites", "")
    );
    const { url } = await op.host(withoutSchemas, {
      install: false,
      beforeInstall: async () => early = await op.kubectlGet("v1"),
    });
    assert.deepEqual(early.items.map(({ spec }) => spec), [{ port: 80, seo: { enabled: false } }]);
    await eventually(async () => (await (await fetch(`${url}/katalog/site-v1`)).json()).resourceCount === 1);
  });

  it("lists in both versions despite a CR with full annotations and one that breaks a path", async () => {
    const op = await useSites(cluster);
    const { url } = await op.host(sites(op.group, { storage: "v1alpha1" }));
    await op.create("v1alpha1", "broken", { port: "eighty" });
    await op.create("v1alpha1", "full", { theme: "dark" }, { annotations: { a: "x".repeat(262_143) } });
    await op.create("v1alpha1", "plain", { port: "80" });

    const specs = async (version) => (await op.kubectlGet(version)).items.map(({ spec }) => spec);
    const seo = { enabled: false };
    assert.deepEqual(await specs("v1"), [{ seo }, { seo }, { port: 80, seo }]);
    assert.deepEqual(await specs("v1alpha1"), [{ port: "eighty" }, { theme: "dark" }, { port: "80" }]);
    await specs("v1");
    await eventually(async () => {
      const events = await op.events("ConversionProblem");
      const about = (name) => events.filter(({ involvedObject }) => involvedObject.name === name);
      assert.deepEqual([about("broken").length, about("plain").length], [1, 0]);
      assert.match(about("broken")[0].message, /port/);
      assert.match(about("full").map(({ message }) => message).join(), /spec\.theme of v1alpha1 was dropped/);
    });
    assert.match(await (await fetch(`${url}/metrics`)).text(), /conversion_problems_total{kind="Site"} [1-9]/);
  });

  it("follows a change to the live schema, and to the Katalog", async () => {
    const op = await useSites(cluster);
    const { webhooks } = await op.host(op.entries);
    await op.create("v1", "a", { port: 80 });
    const port = "/spec/versions/1/schema/openAPIV3Schema/properties/spec/properties/port/type";
    await op.patch("CustomResourceDefinition", op.crdName, [{ op: "replace", path: port, value: "integer" }]);
    await eventually(async () => assert.equal((await op.read("v1alpha1", "a")).spec.port, 80));

    await webhooks.update(await compileAll(op.entries.map((entry) => entry.replace("theme: default", "theme: plain"))));
    assert.deepEqual((await op.read("v1alpha1", "a")).spec, { port: 80, theme: "plain" });
  });
});
