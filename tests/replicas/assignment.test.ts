import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { describe, it } from "node:test";
import * as fc from "fast-check";
import { claimOf, groupLease, leaderLease, memberLease, SERVES } from "../../src/election/lease-marks.ts";
import { assign, groupsOf } from "../../src/election/shards.ts";

const SEEDED = { seed: 6, numRuns: 500 };
const LEASES = [..."abcdefghijk"];
const REPLICAS = ["r1", "r2", "r3", "r4", "r5"];
const holders = fc.dictionary(fc.constantFrom(...LEASES), fc.constantFrom(...REPLICAS))
  .map((held) => new Map(Object.entries(held)));

describe("groups", () => {
  it("join entries by dependsOn, by kind, and by a plural that may be another's kind", () => {
    const entry = (name, apiTypes, ...names) => ({ name, apiTypes, dependsOn: names.map((name) => ({ name })) });
    const groups = groupsOf([
      entry("db", { kind: "Database" }),
      entry("v1", { kind: "Site" }),
      entry("v2", { kind: "Site" }),
      entry("shop", { kind: "Shop" }, "db", "v2"),
      entry("policy", { kind: "Policy" }),
      entry("policies", { plural: "policies" }),
      entry("alone", { kind: "SiteMap" }),
    ]);
    assert.deepEqual(groups.map(({ entries }) => entries.join()), ["db,v1,v2,shop", "policy,policies", "alone"]);
  });
});

describe("the assignment", () => {
  it("is even, and moves no more than it must", async () => {
    await fc.assert(
      fc.property(fc.subarray(REPLICAS, { minLength: 1 }), holders, (live, held) => {
        const assigned = assign(new Map(live.map((name) => [name, LEASES])), held);
        const loads = (map) => live.map((name) => [...map.values()].filter((holder) => holder === name).length);
        assert.ok(Math.max(...loads(assigned)) - Math.min(...loads(assigned)) <= 1);
        const share = (rank) => Math.floor(LEASES.length / live.length) + Number(rank < LEASES.length % live.length);
        const keepable = loads(held).sort((a, b) => b - a).reduce(
          (sum, load, rank) => sum + Math.min(load, share(rank)),
          0,
        );
        assert.equal(LEASES.filter((lease) => assigned.get(lease) === held.get(lease)).length, keepable);
      }),
      SEEDED,
    );
  });

  it("gives each Lease to a replica that can serve it, in any order of input, and then stays put", async () => {
    const members = fc.dictionary(fc.constantFrom(...REPLICAS), fc.subarray(LEASES)).map(Object.entries);
    await fc.assert(
      fc.property(members, holders, (live, held) => {
        const able = new Map(live);
        const assigned = assign(able, held);
        assert.deepEqual(new Set(assigned.keys()), new Set([...able.values()].flat()));
        for (const [lease, holder] of assigned) assert.ok(able.get(holder).includes(lease));
        assert.deepEqual(assign(new Map(live.toReversed()), new Map([...held].reverse())), assigned);
        assert.deepEqual(assign(able, assigned), assigned);
      }),
      SEEDED,
    );
  });
});

describe("what is stored in Leases", () => {
  const shop = { katalog: "shop", instance: "default" };
  const hash = (text, length) => createHash("sha256").update(text).digest("hex").slice(0, length);

  it("keeps its form", () => {
    const scoped = { katalog: "shop", instance: "eu", namespaces: ["b", "a"] };
    assert.equal(leaderLease(shop), "orkestra-shop");
    assert.equal(leaderLease(scoped), `orkestra-shop-eu-${hash("shop/eu/a,b", 8)}`);
    assert.equal(groupLease(shop, ["Database", "Site"]), "orkestra-shop.database-site");
    assert.equal(memberLease(shop, "pod_1"), `orkestra-shop.member-${hash("pod_1", 12)}`);
    assert.equal(SERVES, "orkestra.orkspace.io/serves");
    assert.deepEqual(claimOf(scoped, ["Database", "Site"]), {
      "orkestra.orkspace.io/election": "shop/eu",
      "orkestra.orkspace.io/kinds": "Database,Site",
      "orkestra.orkspace.io/namespaces": "a,b",
    });
  });

  it("tells apart runtimes whose names run together", () => {
    const scopes = [{ instance: "eu" }, { katalog: "shop-eu" }, { katalog: "shop.eu" }, { namespaces: ["eu"] }, {}];
    assert.equal(new Set(scopes.map((scope) => leaderLease({ ...shop, ...scope }))).size, scopes.length);
  });
});
