import assert from "node:assert/strict";
import { join } from "node:path";
import { describe, it } from "node:test";
import { readWrites } from "../../scripts/bench/support/audit-log.ts";
import { percentile } from "../../scripts/bench/support/statistics.ts";
import { Random } from "../../scripts/chaos/random.ts";
import { Replica } from "../../scripts/chaos/replica.ts";
import { fingerprintOf, madeTwice, mismatches, orphans, stuck } from "../../scripts/chaos/verify-objects.ts";
import { checkWriters } from "../../scripts/chaos/verify-writers.ts";
import { inFolder } from "../cli/ork.ts";

function object(kind, name, body = {}, metadata = {}) {
  return { apiVersion: "v1", kind, metadata: { name, namespace: "chaos", ...metadata }, ...body };
}

function write(user, name, start, details = {}) {
  return {
    user,
    verb: "patch",
    resource: "configmaps",
    namespace: "chaos",
    name,
    code: 200,
    start,
    end: start + 5,
    ...details,
  };
}

function lease(user, start, details = {}) {
  return write(user, "orkestra-chaos", start, { resource: "leases", ...details });
}

function pods(image) {
  return { spec: { containers: [{ image }] } };
}

describe("the chaos run's checks of objects", () => {
  const model = new Map([
    ["site-1", { revision: "r2", pages: ["a"] }],
    ["vault-2", { revision: "r1" }],
    ["task-3", { revision: "r1" }],
  ]);
  const sound = [
    object("Site", "site-1", { spec: model.get("site-1") }),
    object("Deployment", "site-1", { spec: { replicas: 0, template: pods("site:r2") } }),
    object("ConfigMap", "site-1-a", { data: { page: "a", revision: "r2" } }),
    object("Vault", "vault-2", { spec: model.get("vault-2") }),
    object("Secret", "vault-2", { data: { password: btoa("x".repeat(24)) } }),
    object("ConfigMap", "vault-2", { data: { revision: "r1" } }, { namespace: "chaos-elsewhere" }),
    object("Task", "task-3", { spec: model.get("task-3") }),
    object("ConfigMap", "task-3", { data: { revision: "r1" } }),
    object("Job", "task-3", { spec: { template: pods("task:1") } }),
  ];

  it("pass a sound cluster", () => {
    assert.deepEqual([...mismatches(model, sound, []), ...orphans(model, sound), ...stuck(sound)], []);
  });

  it("find each object that is missing or differs", () => {
    for (const [index, { kind, metadata }] of sound.entries()) {
      const id = `${kind} ${metadata.namespace}/${metadata.name}`;
      assert.deepEqual(mismatches(model, sound.toSpliced(index, 1), []), [`${id} is missing`]);
      const stale = { ...sound[index], data: { revision: "r0" }, spec: { replicas: 0, template: pods("site:r0") } };
      assert.match(mismatches(model, sound.with(index, stale), []).join(), new RegExp(`^${id} has .*, not `));
    }
  });

  it("accept a Job's absence only if it once existed", () => {
    const withJob = (code) =>
      mismatches(model, sound.slice(0, -1), [write("replica-1", "task-3", 0, { resource: "jobs", code })]);
    assert.deepEqual(withJob(201), []);
    assert.deepEqual(withJob(500), ["Job chaos/task-3 is missing"]);
  });

  it("find what a deleted CR or a dropped element left behind", () => {
    const left = [
      object("ConfigMap", "site-1-b"),
      object("ConfigMap", "vault-9", {}, { namespace: "chaos-elsewhere" }),
    ];
    assert.deepEqual(orphans(model, [...sound, ...left]), [
      "ConfigMap chaos/site-1-b should not exist",
      "ConfigMap chaos-elsewhere/vault-9 should not exist",
    ]);
  });

  it("find an object that a finalizer holds", () => {
    const held = object("Vault", "vault-9", {}, { deletionTimestamp: "2026-01-05T09:30:00Z", finalizers: ["a/b"] });
    assert.deepEqual(stuck([...sound, held]), ["Vault chaos/vault-9 is held by a/b"]);
  });

  it("find a once child that was created twice, but not one whose second attempt was refused", () => {
    for (const [resource, kind] of [["secrets", "Secret"], ["jobs", "Job"]]) {
      const attempts = (...codes) => codes.map((code, at) => write("replica-1", "task-3", at, { resource, code }));
      assert.deepEqual(madeTwice(attempts(201, 409), new Map()), []);
      assert.deepEqual(madeTwice(attempts(201, 201), new Map()), [`${kind} chaos/task-3 was made 2 times`]);
    }
  });

  it("find a once child that was seen with another uid or password", () => {
    const secret = (uid, password) => fingerprintOf(object("Secret", "vault-2", { data: { password } }, { uid }));
    const judge = (second) => madeTwice([], new Map([["Secret", new Set([secret("1", "a"), second])]]));
    assert.deepEqual(judge(secret("1", "a")), []);
    assert.deepEqual(judge(secret("2", "a")), ["Secret was made 2 times"]);
    assert.deepEqual(judge(secret("1", "b")), ["Secret was made 2 times"]);
  });
});

describe("the chaos run's check of writers", () => {
  const opening = [
    lease("replica-1", 0),
    ...["site-1", "vault-2", "task-3"].map((name) => write("replica-1", name, 10)),
  ];
  const takeover = [...opening, lease("replica-2", 5000)];
  const pause = { kind: "pause", replica: "replica-1", from: 1000, to: 6000 };

  it("passes an orderly takeover, whatever others write", () => {
    const later = [
      write("replica-2", "site-1", 5010),
      write("admin", "site-1", 5011),
      write("replica-1", "site-1.17", 5012, { resource: "events" }),
    ];
    assert.deepEqual(checkWriters([...takeover, ...later], []), {
      violations: [],
      writes: 4,
      takeovers: 3,
      excused: 0,
    });
  });

  it("finds a write by a former leader, even a refused one", () => {
    const { violations } = checkWriters([...takeover, write("replica-1", "site-1-a", 5010, { code: 409 })], []);
    assert.match(violations.join(), /^replica-1's patch of configmaps\/site-1-a .* while replica-2 held the Lease$/);
  });

  it("finds a write by a replica that lost the race, or holds only another Lease", () => {
    for (const details of [{ code: 409 }, { name: "orkestra-chaos.member-1" }, { name: "orkestra-chaos.vault" }]) {
      const writes = [...opening, lease("replica-2", 20, details), write("replica-2", "site-1", 30)];
      assert.match(checkWriters(writes, []).violations.join(), /while replica-1 held the Lease$/);
    }
  });

  it("lets shards write at the same time", () => {
    const shard = lease("replica-2", 20, { name: "orkestra-chaos.vault" });
    const writes = [...opening, shard, write("replica-2", "vault-2", 30), write("replica-1", "site-1", 31)];
    assert.deepEqual(checkWriters(writes, []).violations, []);
  });

  it("finds a write that is still running when the next leader writes", () => {
    const slow = write("replica-1", "site-1", 4000, { end: 5100 });
    const writes = [...opening, slow, lease("replica-2", 5000), write("replica-2", "site-4", 5010)];
    assert.match(checkWriters(writes, []).violations.join(), /^replica-2's .* overlapped replica-1's /);
  });

  it("excuses only what a pause can have caught on its way out", () => {
    function judge(...later) {
      const { violations, excused } = checkWriters([...takeover, ...later], [pause]);
      return [violations.length, excused];
    }
    assert.deepEqual(judge(write("replica-1", "site-1-a", 6010)), [0, 1]);
    assert.deepEqual(judge(write("replica-1", "site-1-a", 7000)), [1, 0]);
    assert.deepEqual(judge(write("replica-3", "site-1-a", 6010)), [1, 0]);
    assert.deepEqual(judge(write("admin", "site-8", 5500), write("replica-1", "site-8-a", 6010)), [1, 0]);
  });

  it("sees no overlap with a request that failed after a silence cut it in two", () => {
    const silence = { kind: "silence", replica: "replica-1", from: 1000, to: 6000 };
    function overlaps(code, outage) {
      const hanging = write("replica-1", "site-1", 1002, { code, end: 7000 });
      const writes = [...opening, hanging, lease("replica-2", 5000), write("replica-2", "site-1", 5010)];
      return checkWriters(writes, [outage]).violations.length;
    }
    assert.equal(overlaps(500, silence), 0);
    assert.equal(overlaps(200, silence), 1);
    assert.equal(overlaps(500, { ...silence, replica: "replica-3" }), 1);
    assert.equal(overlaps(500, { ...silence, from: 100, to: 900 }), 1);
    assert.equal(overlaps(500, { ...silence, from: 8000, to: 9000 }), 1);
    assert.equal(checkWriters([...takeover, write("replica-1", "site-1-a", 6010)], [silence]).violations.length, 1);
  });

  it("fails when there is nothing to judge", () => {
    assert.deepEqual(checkWriters(opening.slice(0, -1), []).violations, [
      'The audit log has no writes for "task" to judge',
    ]);
  });
});

describe("the chaos run's evidence", () => {
  it("includes rotated audit logs, and the record after a torn one", async () => {
    const record = (name, fraction) =>
      JSON.stringify({
        kind: "Event",
        apiVersion: "audit.k8s.io/v1",
        verb: "patch",
        user: { username: "system:serviceaccount:chaos:replica-1" },
        objectRef: { resource: "secrets", name },
        requestReceivedTimestamp: `1970-01-01T00:00:01.${fraction}Z`,
        stageTimestamp: "1970-01-01T00:00:02.000000Z",
      });
    const files = {
      "audit-1970.jsonl": `${record("first", "000250")}\n`,
      "audit.jsonl": `${record("torn", "000300").slice(0, 90)}${record("second", "000500")}\n{"kind":`,
    };
    const writes = await inFolder(files, (folder) => readWrites(join(folder, "audit.jsonl")));
    assert.deepEqual(writes.map(({ user, name, start }) => [user, name, start]), [
      ["replica-1", "first", 1000.25],
      ["replica-1", "second", 1000.5],
    ]);
  });

  it("includes a crash and a failed shutdown, but not a kill", async () => {
    let exit;
    const replica = new Replica("replica-1", undefined, () => {
      exit = Promise.withResolvers();
      return Promise.resolve({ ended: exit.promise, signal: () => exit.resolve(1) });
    });
    for (const signal of ["SIGKILL", "SIGTERM"]) await replica.start().then(() => replica.stop(signal));
    await replica.start();
    exit.resolve(2);
    await exit.promise;
    assert.deepEqual(replica.mishaps, ["replica-1 ended with 1 after SIGTERM", "replica-1 ended by itself with 2"]);
  });

  it("comes from choices that the seed decides", () => {
    const deal = (seed) => new Random(seed, "faults").shuffled([1, 2, 3, 4, 5, 6]);
    assert.deepEqual(deal(1), deal(1));
    assert.notDeepEqual(deal(1), deal(2));
    assert.deepEqual(deal(2).sort(), [1, 2, 3, 4, 5, 6]);
  });

  it("is summed up by nearest rank", () => {
    assert.deepEqual([0, 50, 95, 100].map((percent) => percentile([10, 9, 100, 2], percent)), [2, 9, 100, 100]);
  });
});
