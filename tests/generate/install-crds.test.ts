import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { parseClean } from "../katalog/support.ts";
import { useCluster } from "../support/cluster.ts";
import { useGroup } from "./support.ts";

const cluster = await useCluster();
const withField = (name) => ({ schema: { spec: { [name]: "string" } } });
const fieldsOf = (crd) => Object.keys(crd.spec.versions[0].schema.openAPIV3Schema.properties.spec.properties);
const patch = (name, body) => cluster.kubectl(["patch", "crd", name, "--type=merge", "-p", JSON.stringify(body)]);

describe("installing CRDs", () => {
  it("lets replicas race, then writes only changes and keeps others' fields", async () => {
    const { install, live, name, writes } = await useGroup(cluster);
    const race = (entry) => Promise.all([1, 2, 3, 4].map(() => install([entry])));
    await race({ schema: { spec: { a: "string" }, shortNames: ["bl"] } });
    assert.ok((await live()).status.conditions.some(({ type, status }) => type === "Established" && status === "True"));

    const webhook = { conversionReviewVersions: ["v1"], clientConfig: { url: `${cluster.server}/unused` } };
    const conversion = { strategy: "Webhook", webhook };
    await patch(name, { spec: { conversion } });
    await race(withField("b"));
    const updated = await live();
    assert.deepEqual([fieldsOf(updated), updated.spec.names.shortNames], [["b"], undefined]);
    assert.deepEqual(updated.spec.conversion, conversion);

    writes.length = 0;
    await install([withField("b")]);
    assert.deepEqual(writes, []);
  });

  it("writes none if one would drop a stored version or is invalid", async () => {
    const { install, live, writes } = await useGroup(cluster);
    await install([{}]);
    writes.length = 0;
    await assert.rejects(install([{ kind: "Wiki" }, { version: "v2" }]), /"blogs\..*It would drop version "v1"/);
    await assert.rejects(install([{ kind: "Wiki" }, { namespaced: false }]), /spec.scope.*immutable/);
    assert.deepEqual(writes, []);
    await install([{}, { version: "v2" }, { version: "v3alpha1" }]);
    await install([{}, { version: "v2" }]);
    assert.deepEqual((await live()).status.storedVersions, ["v1", "v2"]);
  });

  it("leaves another Katalog's or instance's CRD alone", async () => {
    const { install, writes } = await useGroup(cluster);
    await install([withField("a")]);
    for (const other of [{ katalog: "other" }, { instance: "blue" }]) {
      await install([withField("a")], other);
      await assert.rejects(install([withField("b")], other), /managed by the Katalog "blogs" of instance "default"/);
    }
    assert.equal(writes.length, 1);
  });

  it("lets only one of two racing Katalogs have a CRD", async () => {
    const { install, live } = await useGroup(cluster);
    const names = ["a", "b"];
    const results = await Promise.allSettled(names.map((katalog) => install([withField(katalog)], { katalog })));
    assert.deepEqual(fieldsOf(await live()), names.filter((_, index) => results[index].status === "fulfilled"));
  });

  it("adopts, if told to, what neither a Katalog nor Helm has claimed, and marks it against pruning", async () => {
    const { install, live, name, text } = await useGroup(cluster);
    await cluster.apply((await parseClean(text([withField("a")]))).entry.crd);
    await cluster.kubectl(["annotate", "crd", name, "meta.helm.sh/release-name=shop"]);
    await assert.rejects(install([withField("b")], { adopts: true }), /managed by the Helm release/);
    await cluster.kubectl(["annotate", "crd", name, "meta.helm.sh/release-name-"]);
    await install([withField("a")], { adopts: true });
    assert.equal((await live()).metadata.annotations["kustomize.toolkit.fluxcd.io/prune"], "disabled");
    await install([withField("b")]);
    assert.deepEqual(fieldsOf(await live()), ["b"]);
    await assert.rejects(install([withField("c")], { adopts: true, katalog: "other" }), /managed by the Katalog/);
  });

  it("takes over from kubectl only when invited, and never undoes a later edit", async () => {
    const { install, live, name, text, writes } = await useGroup(cluster);
    const { crd } = (await parseClean(text([withField("a")]))).entry;
    await cluster.kubectl(["apply", "--filename=-"], { input: JSON.stringify(crd) });
    await install([withField("a")]);
    await assert.rejects(install([withField("b")]), /managed by "kubectl-client-side-apply".*adopt:default\/blogs/);
    await cluster.kubectl(["annotate", "crd", name, "meta.helm.sh/release-name=shop"]);
    await assert.rejects(install([withField("b")]), /managed by the Helm release "shop"/);
    assert.deepEqual(writes, []);

    await cluster.kubectl(["annotate", "crd", name, "orkestra.orkspace.io/installed-by=adopt:default/blogs"]);
    await install([withField("a")]);
    await install([withField("b")]);
    assert.deepEqual(fieldsOf(await live()), ["b"]);

    await patch(name, { spec: { versions: crd.spec.versions } });
    await assert.rejects(install([withField("b")]), /Something else has changed it.*spec.versions.*kubectl-patch/);
    assert.deepEqual(fieldsOf(await live()), ["a"]);
  });
});
