import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { katalogOf } from "../../scripts/chaos/editions.ts";
import { mismatches, orphans } from "../../scripts/chaos/verify-objects.ts";
import { checkRollouts, unserved } from "../../scripts/chaos/verify-rollouts.ts";
import { compile } from "../support/operator.ts";

function stamp(name, start, details = {}) {
  return { user: "replica-1", verb: "patch", resource: "configmaps", name, code: 200, start, end: start, ...details };
}

function change(verb, name, start) {
  return stamp(name, start, { user: "admin", verb, resource: "sites" });
}

function configMap(name, revision) {
  return { kind: "ConfigMap", metadata: { name, namespace: "chaos" }, data: { revision } };
}

describe("the chaos run's check of rollouts", () => {
  // The number of a CR, modulo 3, is its ring.
  const canaries = ["site-1", "vault-4", "task-7"];
  const sound = [
    ...[...canaries, "site-2", "site-3", "site-10"].map((cr) => stamp(`${cr}-e1`, 0)),
    ...canaries.map((cr) => stamp(`${cr}-e2`, 10)),
    stamp("site-2-e1", 110),
  ];
  const releasesOf = (byRing) => [{ number: 1 }, { number: 2, fault: "stall", byRing, haltedAt: 100 }, { number: 3 }];

  function judge(later, { releases = releasesOf(false), outages = [], opening = sound } = {}) {
    const { pastWave, wrongEdition } = checkRollouts([...opening, ...later], releases, outages);
    return [...pastWave, ...wrongEdition].map((line) => line.replace(/ at \S+Z/, ""));
  }

  it("passes a bad edition that stops at one CR of each entry, and the good one after it", () => {
    const later = [stamp("site-1-e2", 120), stamp("site-1-e3", 200), stamp("site-2-e1", 205), stamp("site-2-e3", 210)];
    assert.deepEqual(checkRollouts([...sound, ...later], releasesOf(false), []), {
      pastWave: [],
      wrongEdition: [],
      reached: 3,
      servedWhileHalted: 1,
    });
  });

  it("finds a second CR on a bad edition, unless the first was deleted or nothing was written", () => {
    assert.deepEqual(judge([stamp("site-2-e2", 120)]), ["replica-1 gave site-2 edition 2, though it harms site-1"]);
    assert.deepEqual(judge([change("delete", "site-1", 115), stamp("site-2-e2", 120)]), []);
    for (const details of [{ isDryRun: true }, { code: 409 }, { verb: "delete" }]) {
      assert.deepEqual(judge([stamp("site-2-e2", 120, details)]), []);
    }
  });

  it("finds a CR of the ring after the harmed one, unless an earlier edition has hurt it", () => {
    const releases = releasesOf(true);
    assert.deepEqual(judge([stamp("site-3-e2", 120), stamp("site-10-e2", 121)], { releases }), []);
    assert.deepEqual(judge([stamp("site-2-e2", 120)], { releases }), [
      "replica-1 gave site-2 edition 2, though it harms ring 1",
    ]);
    const twoBad = releasesOf(false).with(2, { number: 3, fault: "hang", byRing: true });
    const third = ["site-2", ...canaries].map((cr) => stamp(`${cr}-e3`, 200));
    assert.equal(judge(third, { releases: twoBad }).length, 1);
    const hurting = [change("delete", "site-1", 115), stamp("site-2-e2", 120)];
    assert.deepEqual(judge([...hurting, ...third], { releases: twoBad }), []);
  });

  it("lets a new CR start on a bad edition only until it has halted", () => {
    const born = (at) => judge([change("patch", "site-20", at), stamp("site-20-e2", 130)]);
    assert.deepEqual(born(90), []);
    assert.deepEqual(born(120), ["replica-1 gave site-20 edition 2, though it was made after the halt"]);
  });

  it("finds a CR that goes back from a good edition, unless a pause held that write up", () => {
    const back = [stamp("site-2-e3", 200), stamp("site-2-e1", 900, { user: "replica-2" })];
    assert.deepEqual(judge(back), ["replica-2 gave site-2 edition 1, after edition 3"]);
    assert.deepEqual(judge(back, { outages: [{ kind: "pause", replica: "replica-2", from: 150, to: 890 }] }), []);
  });

  it("excuses no other write for following a pause", () => {
    const outages = [{ kind: "pause", replica: "replica-1", from: 1, to: 5 }];
    assert.deepEqual(judge([], { outages }), []);
    assert.equal(judge([stamp("site-2-e2", 120)], { outages }).length, 1);
  });

  it("fails when there is nothing to judge", () => {
    assert.deepEqual(judge([], { opening: sound.slice(0, -2) }), [
      'The audit log has no write of edition 2 for "task" to judge',
      "No earlier edition wrote while one was halted",
    ]);
  });

  it("finds an edit, a deleted stamp and a deleted CR that nobody served", () => {
    const living = new Map(["site-1", "site-2", "site-3"].map((name) => [name, { revision: "r9" }]));
    const objects = [configMap("site-1-e1", "r10"), configMap("site-2-e1", "r8"), { metadata: { name: "vault-4" } }];
    assert.deepEqual(unserved({ living, deleted: ["vault-4", "vault-5"] }, objects), [
      "site-2 has no stamp of r9",
      "site-3 has no stamp of r9",
      "vault-4 is still being deleted",
    ]);
    assert.equal(unserved({ living, deleted: [], edition: 2 }, objects).length, 3);
  });

  it("finds a CR that has not settled on the last edition", () => {
    const model = new Map([["task-3", { revision: "r1" }]]);
    const objects = [configMap("task-3-e2", "r1")];
    assert.ok(mismatches(model, objects, [], 3).includes("ConfigMap chaos/task-3-e3 is missing"));
    assert.deepEqual(orphans(model, objects, 3), ["ConfigMap chaos/task-3-e2 should not exist"]);
    assert.deepEqual(orphans(model, objects, 2), []);
  });

  it("has editions that load", async () => {
    for (const edition of [{}, { fault: "stall", byRing: true }, { fault: "hang" }]) {
      const { revisions } = await compile(katalogOf({ number: 2, ...edition }));
      assert.deepEqual(revisions.map(({ entry }) => entry.rollout.allowDeleting.length), [2, 2, 2]);
    }
  });
});
