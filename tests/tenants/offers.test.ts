import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { object, renderer } from "../render/rendering.ts";
import { useCluster } from "../support/cluster.ts";
import { NAME, serving, settle, stalledBy } from "./support.ts";

const cluster = await useCluster();

const OFFERED = "orkestra.orkspace.io/offered";
const secret = (name, metadata) => object("Secret", name, { data: { k: "dg==" } }, { namespace: "vault", ...metadata });
const copying = (name) => `onReconcile: { secrets: [{ fromSecret: "${name}", fromNamespace: vault }] }`;
const reading = (selector) => `
  cross: [{ apiVersion: v1, kind: Secret, as: s, selector: { namespace: vault, ${selector} } }]
  onReconcile: { configMaps: [{ data: { seen: "{{ toJson .cross.s }}" } }] }`;

describe("an object in another namespace", () => {
  for (const box of [copying("{{ .spec.pick }}"), reading('name: "{{ .spec.pick }}"')]) {
    it(`must be offered where the CR picks its name: ${box.trim().slice(0, 24)}`, async () => {
      const run = await renderer(box);
      const tryWith = (metadata) => run({ pick: "key" }, { observed: [secret("key", metadata)] });
      for (
        const metadata of [
          {},
          { labels: { [OFFERED]: "false" } },
          { annotations: { [`${OFFERED}-to`]: "homes, other-*, [" } },
        ]
      ) assert.throws(() => tryWith(metadata), { reason: "NotOffered", message: /Secret vault\/key is not offered/ });
      for (
        const metadata of [
          { labels: { [OFFERED]: "true" } },
          { annotations: { [OFFERED]: "true" } },
          { labels: { [`${OFFERED}-to`]: "home" } },
          { annotations: { [`${OFFERED}-to`]: "shop, ho*" } },
        ]
      ) assert.match(JSON.stringify(tryWith(metadata).first.data), /dg==/);
    });
  }

  it("can be offered by a list in the Katalog", async () => {
    const run = await renderer(
      copying("{{ .spec.pick }}"),
      "offered: [vault/pull-*, Secret/vault/ca, ConfigMap/vault/key]",
    );
    const tryWith = (pick) => run({ pick }, { observed: [secret(pick)] });
    for (const name of ["pull-a", "ca"]) assert.deepEqual(tryWith(name).first.data, { k: "dg==" });
    for (const name of ["key", "a-pull-a"]) assert.throws(() => tryWith(name), { reason: "NotOffered" });
  });

  it("needs no offer where the Katalog or the CR's namespace decides the name", async () => {
    for (const name of ["home", "{{ .metadata.namespace }}"]) {
      assert.deepEqual((await renderer(copying(name)))({}, { observed: [secret("home")] }).first.data, { k: "dg==" });
    }
    const run = await renderer(copying(NAME));
    assert.throws(() => run({}, { observed: [secret("web")] }), { reason: "NotOffered" });
  });

  it("is left out of a list by labels that the CR picks, unless it is offered", async () => {
    const observed = [
      secret("a", { labels: { team: "x" } }),
      secret("b", { labels: { team: "x", [OFFERED]: "true" } }),
    ];
    const seen = async (team) =>
      JSON.parse(
        (await renderer(reading(`matchLabels: { team: "${team}" }`)))({ team: "x" }, { observed }).first.data.seen,
      )
        .map(({ metadata }) => metadata.name);
    assert.deepEqual([await seen("{{ .spec.team }}"), await seen("x")], [["b"], ["a", "b"]]);
  });

  it("can be offered by the Katalog that makes it", async () => {
    const run = await renderer(`onReconcile: { secrets: [{ labels: { ${OFFERED}: "true" } }] }`);
    assert.equal(run().first.metadata.labels[OFFERED], "true");
  });

  it("is copied once it is offered, and no longer followed once it isn't", async () => {
    const vault = await cluster.namespace("vault");
    const box = { onReconcile: { secrets: [{ name: "copy", fromSecret: "{{ .spec.pick }}", fromNamespace: vault }] } };
    const op = await serving(cluster, { operatorBox: box });
    const put = (k, labels) => op.apply({ ...secret("key", { namespace: vault, labels }), data: { k } });
    await put("YQ==");
    await op.put("app", { pick: "key" });
    await stalledBy(op, "app", "NotOffered");
    assert.equal(await op.get("Secret", "copy"), undefined);
    await put("YQ==", { [OFFERED]: "true" });
    await op.ready("app");
    await put("Yg==");
    await stalledBy(op, "app", "NotOffered");
    assert.deepEqual((await op.get("Secret", "copy")).data, { k: "YQ==" });
  });

  it("is adopted under a name that the CR picks only if it is offered", async () => {
    const shared = await cluster.namespace("shared");
    const child = { name: NAME, namespace: shared, adopt: true, data: { a: "ours" } };
    const op = await serving(cluster, { operatorBox: { onReconcile: { configMaps: [child] } } });
    const put = (labels) =>
      op.apply({ kind: "ConfigMap", metadata: { name: "app", namespace: shared, labels }, data: { a: "theirs" } });
    await put();
    await op.put("app");
    assert.match((await stalledBy(op, "app", "Conflict")).message, /is not offered/);
    await put({ [OFFERED]: "true" });
    await settle(op, "app");
    assert.equal((await op.get("ConfigMap", "app", shared)).data.a, "ours");
  });
});
