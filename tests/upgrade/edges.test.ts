// The recording of scripts/upgrade/edges.
import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { assertOnlyMarked, assertRestartWritesNothing, snapshot } from "./unchanged.ts";
import { useRecording } from "./upgrade.ts";
import { PREFIX } from "./v1-format.ts";

const cluster = await useCluster();

const CRS = { Site: ["plain", "broken", "heir"], Note: ["memo"], Hooked: ["scripted"], ConfigMap: ["request"] };

const HEIRS = ["heir", "late-heir"];
const ADOPTED = ["legacy", "antique"];

const createdJobs = (up) => up.writes({ resource: "jobs" }).filter(({ body }) => body?.spec).map(({ name }) => name);

async function stateOf(up, kind, name) {
  return JSON.parse((await up.get(kind, name)).metadata.annotations[`${PREFIX}state-${up.instance}`]);
}

/** Kubernetes collects only what has an owner, so this needn't wait for it. */
async function assertLetGo(up, name, before) {
  const { metadata, spec } = await up.get("Deployment", name);
  const { uid, spec: specBefore } = before[`Deployment ${name}`];
  assert.deepEqual(
    [metadata.uid, spec, metadata.ownerReferences, metadata.deletionTimestamp],
    [uid, specBefore, undefined, undefined],
  );
}

/** An adopted Deployment gets the `retain` annotation. That is a new generation, which its CR waits for, but no new pod. */
function apartFromRetaining(objects) {
  return Object.entries(objects).map(([words, object]) => {
    const [kind, name] = words.split(" ");
    if (kind === "Site" && HEIRS.includes(name)) {
      const conditions = object.status.conditions.map(({ lastTransitionTime: _, ...condition }) => condition);
      return [words, { ...object, status: { ...object.status, conditions } }];
    }
    const isAdopted = kind !== "Pod" && ADOPTED.some((adopted) => name.startsWith(adopted));
    return [words, isAdopted ? { ...object, generation: undefined, hash: undefined } : object];
  }).sort(([a], [b]) => a.localeCompare(b));
}

async function finishDeletions(up) {
  for (const name of ["leaving-last", "torn-last"]) {
    await up.patch("ConfigMap", name, { metadata: { finalizers: null } });
  }
  await up.gone("Site", "leaving");
  await up.gone("Note", "torn");
  for (const place of ["fixed", "chosen"]) {
    await up.gone("ConfigMap", `leaving-${place}`, up.renamed(`recorded-${place}`));
  }
  await up.gone("ClusterRole", `${up.namespace}-leaving`);
}

for (const permissions of ["all permissions", "the permissions that it printed"]) {
  const isLimited = permissions !== "all permissions";
  const useEdges = async () => {
    const up = await useRecording(cluster, "edges");
    if (isLimited) await up.useRecordedPermissions();
    return { up, before: await snapshot(up) };
  };

  describe(`what the first release wrote beyond the examples, with ${permissions}`, () => {
    it("is taken over unchanged, and goes on from where it was", async () => {
      const { up, before } = await useEdges();
      const replica = await up.run();
      assert.deepEqual(apartFromRetaining(await snapshot(up)), apartFromRetaining(before));
      for (const name of ADOPTED) await assertLetGo(up, name, before);
      assertOnlyMarked(up, HEIRS);
      if (isLimited) {
        const warnings = up.log.records.filter(({ level }) => level === "warn").map((line) => JSON.stringify(line));
        assert.match(warnings.join("\n"), /controllerrevisions/);
        assert.match(warnings.join("\n"), /namespaces/);
        await eventually(async () => (await up.events("RecordUnprotected")).length > 0);
      }
      await assertRestartWritesNothing(up, replica);

      await finishDeletions(up);
      assert.deepEqual(createdJobs(up), []);

      // From here on the runtime may keep records, and none of the results is left where an author could edit it.
      up.traffic = up.proxy;
      await up.run();
      for (const [kind, names] of Object.entries(CRS)) {
        for (const name of names) assert.equal((await stateOf(up, kind, name)).jobs, undefined, name);
      }
      await up.run();
      assert.deepEqual(createdJobs(up), []);
    });

    it("keeps a once Secret that the same upgrade drops, and an adopted Deployment whose CR goes", async () => {
      const { up, before } = await useEdges();
      await up.delete("Site", "late-heir");
      const dropped = /^ {10}secrets:\n( {12}.*\n)+/gm;
      await up.run((katalog) => (assert.match(katalog, dropped), katalog.replace(dropped, "")));
      await up.gone("Site", "late-heir");
      await assertLetGo(up, "antique", before);

      const after = await snapshot(up);
      for (const name of ["plain-password", "plain-token", "broken-password", "memo-password", "request-password"]) {
        assert.deepEqual(after[`Secret ${name}`], before[`Secret ${name}`]);
        assert.equal((await up.get("Secret", name)).metadata.labels[`${PREFIX}left-over`], "true", name);
      }

      await up.delete("Site", "heir");
      await up.gone("Site", "heir");
      await assertLetGo(up, "legacy", before);
      await up.delete("Job", "stuck-cleanup");
      await eventually(() => createdJobs(up).includes("stuck-cleanup"));
      assert.deepEqual(createdJobs(up), ["late-heir-cleanup", "heir-cleanup", "stuck-cleanup"]);
    });
  });
}
