import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { describe, it } from "node:test";
import { start } from "../../mod.ts";
import { systemClock } from "../../src/common/clock.ts";
import { ROLLOUT_KEY, rolloutIn } from "../../src/metadata/rollout.ts";
import { approve } from "../../src/rollout/commands.ts";
import { useFolder } from "../reload/support.ts";
import { PATIENT, useReplicas } from "../replicas/support.ts";
import { afterTest } from "../support/cleanup.ts";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { katalogOf } from "../support/operator.ts";
import { dryRun, untilRefused } from "../webhooks/admission-support.ts";
import { body, useFleet } from "./support.ts";

const cluster = await useCluster();

const holds = ({ op }, name, value) => op.until("ConfigMap", name, ({ data }) => data.value === value);

/** The library's runtime, on files, in place of the fleet's own. */
async function host(fleet, folder, options = {}) {
  const { op } = fleet;
  await op.stop();
  const common = { kubeconfig: op.proxy.kubeconfig, instance: op.instance, log: op.log };
  const orkestra = await start({ katalog: folder.path("katalog.yaml"), ...common, ...options });
  afterTest(() => orkestra.stop(), { first: true });
  const reaches = (fields) =>
    eventually(async () => {
      const { rollout } = await (await fetch(`${orkestra.url}/katalog/app`)).json();
      assert.deepEqual({ ...rollout, ...fields }, rollout);
      return rollout;
    });
  return { ...orkestra, reaches };
}

describe("a stored revision", () => {
  it("is in immutable Secrets only, however large, which go once it is unused", async () => {
    const password = randomBytes(600_000).toString("base64");
    const fleet = await useFleet(cluster, 2, { first: body("v1", { more: `  vars: { password: "${password}" }` }) });
    const first = await fleet.secrets();
    assert.deepEqual(first.map(({ immutable }) => immutable), [true, true]);
    assert.ok(JSON.stringify(await fleet.stateObject()).length < 5000);

    await fleet.run(body("v2", { rollout: { paused: true } }));
    await fleet.reaches({ phase: "paused", pausedBy: "katalog" });
    await fleet.op.put("app-01", { suffix: "!" });
    await holds(fleet, "app-01", "v1!");
    await fleet.run(body("v2"));
    await fleet.reaches({ phase: "complete", revision: 2 });
    await fleet.run(body("v3"));
    await fleet.reaches({ phase: "complete", revision: 3 });
    await eventually(async () => assert.equal((await fleet.secrets()).length, 2));
    assert.ok(!(await fleet.secrets()).some(({ metadata }) => metadata.name === first[0].metadata.name));
  });

  it("is not run once its Secret has been replaced, and its CRs are left alone until their wave", async () => {
    const fleet = await useFleet(cluster, 3);
    const { op } = fleet;
    const [{ metadata: { name, namespace, labels }, type }] = await fleet.secrets();
    await fleet.run(body("v2", { rollout: { soak: "1h" } }));
    await fleet.reaches({ phase: "soaking" });
    await op.stop();
    const { data } = (await fleet.secrets()).find(({ metadata }) => metadata.name !== name);
    await op.delete("Secret", name, { namespace });
    await op.apply({ kind: "Secret", metadata: { name, namespace, labels }, type, data });

    await fleet.run(body("v2", { rollout: { soak: "1h" } }));
    await eventually(() => assert.match(op.report().reason, /Cannot load revision 1.*Secret .* was altered/));
    await op.delete("App", "app-02");
    await op.gone("App", "app-02");
    assert.deepEqual(await fleet.having("v1"), ["app-01"]);
    await fleet.run(body("v2"));
    await fleet.reaches({ phase: "complete", problem: undefined });
    await holds(fleet, "app-01", "v2");
  });

  it("is written again, with its state, if they are deleted while a runtime has them", async () => {
    const fleet = await useFleet(cluster, 2);
    await fleet.run(body("refuse"));
    await fleet.reaches({ phase: "halted" });
    const object = await fleet.stateObject();
    for (const { kind, metadata } of [...await fleet.secrets(), object]) {
      await fleet.op.delete(kind, metadata.name, { namespace: metadata.namespace });
    }
    await eventually(async () => assert.equal((await fleet.secrets()).length, 2));
    await fleet.run(body("refuse"));
    await fleet.op.put("app-01", { suffix: "!" });
    await holds(fleet, "app-01", "v1!");
  });

  it("stays in force when --namespace changes, and holds the entry while its state is damaged", async () => {
    const fleet = await useFleet(cluster, 2);
    const { op } = fleet;
    await fleet.run(body("refuse"), { namespaces: [op.namespace] });
    await fleet.reaches({ phase: "halted", revision: 2 });
    await op.stop();
    const { metadata: { name, namespace, annotations } } = await fleet.stateObject();
    const store = (text) =>
      op.patch("ControllerRevision", name, { metadata: { annotations: { [ROLLOUT_KEY]: text } } }, { namespace });
    await store("{}");
    await op.put("app-01", { suffix: "!" });
    await fleet.run(body("refuse"));
    await eventually(() => assert.match(op.report().reason, new RegExp(`${name} holds a damaged rollout`)));
    assert.deepEqual(await fleet.notReady(), ["app-00"]);
    await store(annotations[ROLLOUT_KEY]);
    await holds(fleet, "app-01", "v1!");
  });

  it("has its hooks, and a changed hook runs only for the CRs of a wave", async () => {
    const fleet = await useFleet(cluster, 6);
    const hook = (word, resources) => `
      import { appendFileSync } from "node:fs";
      import { word } from "./word.ts";
      export function reconcile({ cr, args }) {
        appendFileSync(args.calls, word + " " + cr.metadata.name + "\\n");
        const named = (name) => ({ apiVersion: "v1", kind: "ConfigMap", metadata: { name }, data: { word } });
        return { resources: ${resources}.map((suffix) => named(cr.metadata.name + suffix)) }; // ${word}
      }`;
    const folder = useFolder({ "hook.ts": hook("one", '["-hook"]'), "word.ts": 'export const word: string = "one";' });
    const more = `  hooks: { module: ./hook.ts, args: { calls: ${JSON.stringify(folder.path("calls"))} } }`;
    const save = (value, rollout) =>
      folder.save("katalog.yaml", katalogOf(fleet.entry(body(value, { more, rollout }))));
    save("v1");
    let runtime = await host(fleet, folder);
    await runtime.reaches({ phase: "complete", revision: 2 });

    // With the same hook, what it last returned shows that no child changes.
    save("v{{ 1 }}");
    await runtime.reload();
    await runtime.reaches({ phase: "complete", revision: 3, total: 0 });

    await runtime.stop();
    save("v1", { soak: "1h" });
    folder.save("hook.ts", hook("two", "[]"));
    folder.save("word.ts", 'export const word = "two";');
    runtime = await host(fleet, folder);
    const { deletions } = await runtime.reaches({ phase: "awaitingApproval" });
    assert.deepEqual([deletions.crs, deletions.children.map(({ name }) => name)], [6, ["app-00-hook"]]);
    await fleet.command(approve);
    await runtime.reaches({ phase: "soaking", updated: 1 });
    await fleet.op.gone("ConfigMap", "app-00-hook");
    await fleet.op.patch("ConfigMap", "app-05-hook", { data: { word: "drifted" } });
    await fleet.op.until("ConfigMap", "app-05-hook", ({ data }) => data.word === "one");
    const calls = readFileSync(folder.path("calls"), "utf8").split("\n");
    assert.deepEqual([...new Set(calls.filter((call) => call.startsWith("two")))], ["two app-00"]);
  });

  it("judges its own CRs at admission", async () => {
    const fleet = await useFleet(cluster, 2);
    const { op } = fleet;
    const rule = (suffix) =>
      `validation:\n  rules: [{ field: spec.suffix, notEquals: "${suffix}", message: "not ${suffix}" }]`;
    const folder = useFolder({ "katalog.yaml": katalogOf(fleet.entry(body("v1", { more: rule("x") }))) });
    const listen = { port: 0 };
    const runtime = await host(fleet, folder, { webhooks: { admission: true, listen } });
    afterTest(() =>
      cluster.kubectl([
        "delete",
        "validatingwebhookconfigurations",
        "-l",
        `orkestra.orkspace.io/runtime=${op.instance}`,
      ])
    );
    await runtime.reaches({ phase: "complete", revision: 2 });
    folder.save("katalog.yaml", katalogOf(fleet.entry(body("v1", { more: rule("") }))));
    await runtime.reload();
    await runtime.reaches({ phase: "halted", revision: 3, updated: 1 });
    await untilRefused(() => dryRun(op, { kind: "App", spec: { suffix: "x" } }), /not x/);
    await dryRun(op, { kind: "App", spec: { suffix: "" } });
    const edit = (name, suffix) => op.patch("App", name, { spec: { suffix, more: 1 } }, { dryRun: true });
    await edit("app-01", "");
    await edit("app-00", "x");
    await assert.rejects(edit("app-01", "x"), /not x/);
  });
});

describe("a pin", () => {
  it("holds a CR on a revision, takes it back or ahead, and ends with a rollout of its own", async () => {
    const fleet = await useFleet(cluster, 3);
    await fleet.annotate("app-00", "revision", "1");
    await fleet.run(body("v2"));
    const { id } = await fleet.reaches({ phase: "complete", revision: 2, total: 2, held: 1 });
    assert.deepEqual(await fleet.having("v1"), ["app-00"]);

    await fleet.run(body("v3", { rollout: { paused: true } }));
    await fleet.annotate("app-01", "revision", "3");
    await holds(fleet, "app-01", "v3");
    await fleet.annotate("app-01", "revision", id);
    await holds(fleet, "app-01", "v2");
    await fleet.annotate("app-02", "revision", "17");
    await eventually(async () =>
      assert.match((await fleet.op.events("UnknownRevision"))[0].message, /\(1, 2, 3\).*stays on revision 2/)
    );
    await fleet.run(body("v3"));
    await fleet.reaches({ phase: "complete", revision: 3, held: 3 });

    for (const name of fleet.names) await fleet.annotate(name, "revision", null);
    await fleet.reaches({ phase: "complete", held: 0 });
    assert.deepEqual(await fleet.having("v3"), fleet.names);
  });

  it("is no way round a newer rule", async () => {
    const fleet = await useFleet(cluster, 1);
    const more = `validation:\n  rules: [{ field: spec.suffix, notEquals: "!", message: "not that" }]`;
    await fleet.run(body("v2", { more }));
    await fleet.reaches({ phase: "complete", revision: 2 });
    await fleet.annotate("app-00", "revision", "1");
    await holds(fleet, "app-00", "v1");
    await fleet.op.put("app-00", { suffix: "!" });
    assert.match((await fleet.op.condition("app-00", "Stalled")).message, /not that/);
    assert.deepEqual(await fleet.having("v1"), ["app-00"]);
  });

  it("can't take a CR back to a role that was withdrawn", async () => {
    const more = `    roles: [{ rules: [{ apiGroups: [""], resources: [secrets], verbs: [get] }] }]`;
    const fleet = await useFleet(cluster, 1, { first: body("v1", { more }) });
    await fleet.run(body("v2"));
    await fleet.reaches({ phase: "complete", revision: 2 });
    await fleet.annotate("app-00", "revision", "1");
    await eventually(async () =>
      assert.match((await fleet.op.events("UnknownRevision"))[0].message, /pinned to \(2\)/)
    );
    assert.deepEqual([await fleet.having("v2"), await fleet.op.list("Role")], [["app-00"], []]);
  });
});

describe("replicas that are replaced one at a time", () => {
  for (const shard of [false, true]) {
    it(`keep a halt whichever leads${shard ? ", with --shard" : ""}, until an old one has led for five minutes`, async () => {
      const op = await useReplicas(cluster);
      let aheadMs = 0;
      const clock = { ...systemClock, now: () => systemClock.now() + aheadMs };
      const replica = (identity, value) =>
        op.replica(identity, { entries: op.entry(body(value)), election: { ...PATIENT, shard }, clock, inWaves: true });
      const reaches = ({ reports }, fields) =>
        eventually(() => assert.partialDeepStrictEqual(reports()[0].rollout, fields));
      const values = async () => (await op.list("ConfigMap")).flatMap(({ data }) => data.value ?? []);
      await Promise.all(["a", "b", "c"].map((name) => op.put(name, { suffix: "" })));
      const first = await replica("old-1", "v1");
      await Promise.all(["a", "b", "c"].map((name) => op.ready(name)));
      const bad = await replica("new-1", "refuse");
      await reaches(bad, { phase: "complete", revision: 1 });
      const old = await replica("old-2", "v1");
      await reaches(old, { phase: "complete", revision: 1 });

      // So that the new replica is the one to take over.
      const release = old.proxy.delayWatchEvents({ resource: "leases" });
      await first.stop();
      await reaches(bad, { phase: "halted", revision: 2 });
      await reaches(old, { phase: "halted", revision: 2 });
      release();
      await bad.stop();
      await eventually(() => old.working().length > 0);
      await op.put("b", { suffix: "!" });
      await op.until("ConfigMap", "b", ({ data }) => data.value === "v1!");
      await reaches(old, { phase: "halted", revision: 2, updated: 1 });
      await op.condition("a", "Stalled");

      aheadMs = 5 * 60_000;
      old.runtime.operators()[0].requeueAll();
      await reaches(old, { phase: "complete", revision: 1 });
      assert.deepEqual(await values(), ["v1", "v1!", "v1"]);
      await op.ready("a");
    });
  }

  it("keep the newest revision when an old one restarts and leads, until no new one is left", async () => {
    const op = await useReplicas(cluster);
    let aheadMs = 0;
    const clock = { ...systemClock, now: () => systemClock.now() + aheadMs };
    const replica = (identity, value) =>
      op.replica(identity, { entries: op.entry(body(value)), election: PATIENT, clock, inWaves: true });
    await op.put("a", { suffix: "" });
    const first = await replica("old-1", "v1");
    await op.ready("a");
    await first.stop();
    const leader = await replica("new-1", "v2");
    await holds({ op }, "a", "v2");
    const [standby, old] = [await replica("new-2", "v2"), await replica("old-1", "v1")];
    await Promise.all([standby.is("standby"), old.is("standby")]);
    const isAsking = async () =>
      (await op.list("ControllerRevision"))
        .some((object) => object.metadata.labels[ROLLOUT_KEY] && rolloutIn(object).rollCall);
    function pass(ms) {
      aheadMs += ms;
      old.runtime.operators()[0].requeueAll();
    }

    // So that the old replica is the one to take over.
    standby.proxy.delayWatchEvents({ resource: "leases" });
    await leader.stop();
    const answers = () => standby.proxy.writes(({ resource }) => resource === "controllerrevisions").length;
    await eventually(async () => answers() > 0 && !await isAsking());
    await op.put("a", { suffix: "!" });
    await holds({ op }, "a", "v2!");

    await standby.stop();
    // Its watch may not have shown it the last answer yet.
    await eventually(async () => await isAsking() || (pass(1000), false));
    assert.equal(old.reports()[0].rollout.revision, 2);
    pass(15_000);
    await holds({ op }, "a", "v1!");
  });
});
