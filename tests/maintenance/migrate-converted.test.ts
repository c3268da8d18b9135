import assert from "node:assert/strict";
import { afterEach, describe, it } from "node:test";
import { stringifyJson } from "../../src/common/json.ts";
import { useCluster } from "../support/cluster.ts";
import { eventually, waitFor } from "../support/eventually.ts";
import { cleanUp, katalogOf, useKind } from "./fixture.ts";

const cluster = await useCluster();
const SERIAL = 2n ** 53n + 1n;
const NAMES = Array.from({ length: 100 }, (_, index) => `site-${String(index).padStart(2, "0")}`);

describe("ork migrate, with conversion", () => {
  afterEach(cleanUp);

  it("loses nothing of 100 objects when interrupted once, and apply works after the old version is dropped", async () => {
    const kind = await useKind(cluster);
    function applyAll(version, specOf) {
      const items = NAMES.map((name, index) => kind.manifest(version, name, specOf(index)));
      const input = stringifyJson({ apiVersion: "v1", kind: "List", items });
      const flags = ["--server-side", "--validate=false", "--field-manager=gitops", "--filename=-"];
      return cluster.kubectl(["apply", ...flags], { input });
    }
    const specsAt = async (version) => (await kind.list(version)).map(({ spec }) => spec);
    const oldSpec = (size) => ({ image: "1.20", size, theme: `theme-${size}`, serial: SERIAL });
    await kind.run(katalogOf(kind, ["v1alpha1"]));
    await applyAll("v1alpha1", oldSpec);
    await kind.run(katalogOf(kind, ["v1alpha1", "v1"]));
    await eventually(async () => (await specsAt("v1"))[1].replicas === 1);

    const held = { verb: "patch", name: "site-40" };
    const letGo = kind.proxy.hang(held);
    const first = kind.start("migrate", "site-v1", "--file", "site.yaml", "--concurrency", "1");
    await waitFor(() => kind.proxy.matching(held)[0]);
    first.stop("SIGINT");
    await first.printed("stderr", /Stopping once/);
    letGo();
    const interrupted = await first.ended;
    assert.match(interrupted.stdout, /^Rewrote 41 of 100 /);
    assert.equal(interrupted.code, 1);
    assert.deepEqual(await kind.storedVersions(), ["v1alpha1", "v1"]);

    const second = await kind.ork("migrate", "site-v1", "--file", "site.yaml", "--output", "json");
    const { complete, rewritten, unownedFields, storedVersions } = JSON.parse(second.stdout);
    assert.deepEqual([complete, rewritten, storedVersions], [true, 59, ["v1"]]);
    assert.deepEqual(unownedFields, ["spec.theme of v1alpha1"]);
    assert.deepEqual(await specsAt("v1alpha1"), NAMES.map((_, index) => oldSpec(index)));

    // With the runtime gone too, an object that still needed conversion could not be read.
    await (await kind.run(katalogOf(kind, ["v1"]))).stop();
    await eventually(() => assert.rejects(kind.list("v1alpha1"), { code: 404 }));
    assert.deepEqual(await specsAt("v1"), NAMES.map((_, replicas) => ({ image: "1.20", replicas, serial: SERIAL })));
    await assert.rejects(kind.apply("other", "v1", "site-07", { replicas: 1 }), /conflict with "gitops"/);
    await applyAll("v1", () => ({ image: "1.21", serial: SERIAL }));
    assert.deepEqual(await specsAt("v1"), NAMES.map(() => ({ image: "1.21", serial: SERIAL })));
  });

  it("needs no Katalog, and leaves a renamed field free for the next apply", async () => {
    const kind = await useKind(cluster);
    await kind.run(katalogOf(kind, ["v1alpha1"]));
    await kind.apply("gitops", "v1alpha1", "a", { size: 2 });
    await kind.apply("gitops", "v1alpha1", "b", { image: "nginx", size: 2, theme: "dark" });
    await kind.run(katalogOf(kind, ["v1alpha1", "v1"]));
    await eventually(async () => (await kind.get("v1", "a")).spec.replicas === 2);

    const { code, stderr } = await kind.ork("migrate", kind.name);
    assert.equal(code, 0);
    assert.match(stderr, /spec\.size of v1alpha1, spec\.theme of v1alpha1\. If any was renamed, --file/);
    assert.deepEqual((await kind.apply("gitops", "v1", "a", { replicas: 3 })).spec, { replicas: 3 });
    await kind.apply("gitops", "v1", "b", { image: "httpd", replicas: 3 });
    assert.deepEqual((await kind.get("v1alpha1", "b")).spec, { image: "httpd", size: 3, theme: "dark" });
  });
});
