import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { claimOf, coversSame, guardsWritesOf, managedKindsOf } from "../../src/election/lease-marks.ts";
import { compile, katalogOf } from "../support/operator.ts";
import { childNamed } from "./support.ts";

async function plansOf(...entries) {
  const texts = entries.map(([apiTypes, more = ""], index) =>
    `\n    name: e${index}\n    apiTypes: { ${apiTypes} }\n    ${more}${childNamed("x")}`
  );
  return (await compile(katalogOf(...texts))).revisions;
}

const SITE = "group: shop.example, version: v1, kind: Site";
const shop = { katalog: "shop", instance: "default" };
const other = { katalog: "other", instance: "default" };

describe("a Lease", () => {
  it("lists the kinds that its Katalog manages whole", async () => {
    const revisions = await plansOf(
      [SITE],
      ["version: v1, kind: Service"],
      ["group: shop.example, version: v1, kind: Cart", "labelSelector: a=b"],
      ["group: shop.example, version: v1, kind: Till", "namespace: one"],
    );
    assert.deepEqual(managedKindsOf(revisions), { "orkestra.orkspace.io/manages": "/Service,shop.example/Site" });
  });

  it("concerns only its own instance, and only if it guards writes", () => {
    assert.equal(guardsWritesOf("default", claimOf(shop, ["*"])), true);
    assert.equal(guardsWritesOf("default", claimOf({ ...shop, instance: "not-default" }, ["*"])), false);
    assert.equal(guardsWritesOf("default", { "orkestra.orkspace.io/election": "shop/default" }), false);
  });

  it("covers a runtime's objects by Katalog, kind and namespace", async () => {
    const revisions = await plansOf([SITE]);
    const covers = (lease, own) => coversSame({ scope: shop, revisions, isElected: false, ...own }, lease);
    assert.equal(covers(claimOf(shop, ["*"])), true);
    assert.equal(covers(claimOf(shop, ["Cart", "Site"])), true);
    assert.equal(covers(claimOf(shop, ["Cart"])), false);

    const inOne = claimOf({ ...shop, namespaces: ["one"] }, ["*"]);
    assert.equal(covers(inOne), true);
    assert.equal(covers(inOne, { scope: { ...shop, namespaces: ["two"] } }), false);
    assert.equal(covers(inOne, { revisions: await plansOf([SITE, "namespace: two"]) }), false);

    const managing = async (apiTypes) => ({ ...claimOf(other, ["*"]), ...managedKindsOf(await plansOf([apiTypes])) });
    assert.equal(covers(await managing(SITE), { isElected: true }), true);
    assert.equal(covers(await managing(SITE.replace("shop", "camp"))), false);
    assert.equal(covers(claimOf(other, ["*"])), false);
    assert.equal(covers(claimOf(other, ["Site"])), true);
    assert.equal(covers(claimOf(other, ["Site"]), { isElected: true }), false);
  });
});
