import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { statusLines } from "../../src/cli/rollout/views.ts";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { EXTRA, useOrk } from "./cli-support.ts";
import { body, useFleet } from "./support.ts";

const cluster = await useCluster();
const STATES = { resource: "controllerrevisions" };

describe("ork rollout", () => {
  it("shows a halt and the history, undoes it, and never reads a Secret", async () => {
    const fleet = await useFleet(cluster, 4);
    const { op } = fleet;
    const { rollout, file, proxy } = await useOrk(cluster, fleet);
    await fleet.annotate("app-03", "revision", "1");
    await fleet.run(body("refuse"));
    await fleet.reaches({ phase: "halted", held: 1 });

    const [text, watched, other, history] = await Promise.all([
      rollout("status"),
      rollout("status", "--watch", "-o", "json"),
      rollout("status", file("next.yaml", body("v3")), "--timeout=200ms"),
      rollout("history"),
    ]);
    assert.deepEqual([text.code, watched.code, other.code, history.code], [1, 1, 1, 0]);
    assert.match(text.stdout, /^\[\+{10}-{20}\] 0\/3 ready, wave 1\/3, halted$/m);
    assert.match(
      text.stdout,
      /Stopped by: +\S+\/app-00\n.*\n +Child: +ConfigMap \S*app-00\n +Held back: +\S+app-03/,
    );
    assert.equal(JSON.parse(watched.stdout).failure.cr, `${op.namespace}/app-00`);
    assert.match(other.stdout, /^The runtime has not yet loaded this Katalog's revision/);
    assert.equal(other.stderr, "error: The rollout is not complete after 200ms\n");
    assert.match(history.stdout, /^1 +\w{12} +app +- +\d+s +complete +3 +yes\n2 .* halted +1 +yes\n$/m);

    // The leader writes the state too, and what it wrote must not be lost.
    proxy.before({ ...STATES, verb: "patch" }, () => fleet.command((state) => ({ ...state, approved: ["Job"] })), {
      times: 1,
    });
    assert.match((await rollout("undo")).stdout, /^Undid revision 2\. The CRs go back to revision 1 /);
    assert.deepEqual(proxy.writes(STATES).slice(0, 1).map(({ status }) => status), [409]);
    const [undone, wanted, again] = await Promise.all([
      rollout("status", "--watch"),
      rollout("status", "--watch", file("bad.yaml", body("refuse"))),
      rollout("undo"),
    ]);
    assert.deepEqual([undone.code, wanted.code, again.code], [0, 1, 1]);
    assert.match(wanted.stderr, /Revision 2 is undone/);
    assert.match(again.stderr, /undone already/);
    assert.deepEqual(await fleet.having("v1"), fleet.names);
    assert.deepEqual(proxy.matching({ resource: "secrets" }), []);
  });

  it("waits for a file's revision through a pause, an approval and broken watches", async () => {
    const fleet = await useFleet(cluster, 6, { first: body("v1", { child: EXTRA }) });
    const { rollout, start, file, proxy, crd } = await useOrk(cluster, fleet);
    const watch = start("rollout", "status", crd, "--watch", file("next.yaml", body("v2")));
    assert.match((await rollout("pause")).stdout, /^Paused/);
    await watch.printed("stdout", /has not yet loaded/);
    await eventually(() => proxy.openWatches(STATES).length === 1);
    proxy.injectWatchError(STATES);
    await fleet.run(body("v2"));
    await watch.printed("stdout", /is paused at 0 of/);
    await eventually(() => proxy.openWatches(STATES).length === 1);
    proxy.cutWatches(STATES);
    assert.match((await rollout("resume")).stdout, /^Ended the pause/);
    await watch.printed("stdout", /delete +ConfigMap +app-05-extra +of \S+\/app-05/);

    const [once, wrong] = await Promise.all([rollout("status"), rollout("approve", file("other.yaml", body("v3")))]);
    assert.deepEqual([once.code, wrong.code], [0, 1]);
    assert.match(wrong.stderr, /has not yet loaded .*so nothing was changed/);
    const { stdout } = await rollout("approve");
    assert.match(
      stdout,
      /^Approved revision 2 .*\n6 children to delete or recreate \(6 ConfigMap\):\n( +delete .*\n){6}$/,
    );
    const ended = await watch.ended;
    assert.equal(ended.code, 0);
    assert.match(ended.stdout, /\[#{30}\] 6\/6 ready, wave 4\/4, complete\nRevision 2 is rolled out\n$/);
    assert.ok(!ended.stdout.includes("\x1b"));
  });

  it("says how to choose among runtimes, and why it finds none", async () => {
    const fleet = await useFleet(cluster, 1);
    const { op } = fleet;
    const { rollout, ork, file, proxy, crd } = await useOrk(cluster, fleet);
    await op.crd("Bot");
    await fleet.run(`labelSelector: team=other\n${body("v1")}`, { name: "other" });
    await fleet.reaches({ phase: "complete" });
    const [several, none, elsewhere, chosen] = await Promise.all([
      rollout("pause"),
      ork("rollout", "history", `bots.${op.group}`),
      rollout("undo", "--namespace=shop"),
      rollout("status", "--katalog=test", "-o", "json"),
    ]);
    assert.match(
      several.stderr,
      /Several runtimes .*\n.* --katalog other --runtime-namespace default\n.* --katalog test /,
    );
    assert.match(none.stderr, /No rollout of bots.* is stored\. The likely causes:/);
    assert.match(elsewhere.stderr, /No rollout of .* matches the flags/);
    assert.deepEqual([several.code, none.code, elsewhere.code, JSON.parse(chosen.stdout).katalog], [1, 1, 1, "test"]);
    assert.deepEqual(proxy.writes({}), []);

    proxy.answer(({ resource, namespace }) => /^(controllerrev|customresourcedef)/.test(resource) && !namespace, 403);
    proxy.answer({ ...STATES, verb: "watch" }, 403, { message: "no watching" });
    const [unwatchable, forbidden, narrow] = await Promise.all([
      rollout("status", "--watch", "--runtime-namespace=default", file("next.yaml", body("v2"))),
      rollout("status"),
      rollout("history", "--katalog=test", "--runtime-namespace=default", "-o", "json"),
    ]);
    assert.match(unwatchable.stderr, /^error: .*no watching.*\n$/);
    assert.match(forbidden.stderr, /may not list .* across the cluster.*--runtime-namespace/);
    assert.deepEqual([JSON.parse(narrow.stdout).crd, JSON.parse(narrow.stdout).revisions[0].crs], [crd, 1]);
  });

  it("shows text from CRs as text", () => {
    const evil = "\x1b[2J\r\nforged\x9b\u202e";
    const failure = { cr: evil, child: evil, reason: evil, message: evil };
    const deletions = {
      crs: 1,
      kinds: { [evil]: 1 },
      children: [{ cr: evil, kind: evil, name: evil, action: "delete" }],
    };
    const counts = { total: 2, updated: 1, ready: 0, wave: 1, waves: 2, held: 1, heldCrs: [evil] };
    const lines = statusLines({ crd: evil, id: evil, phase: "halted", message: evil, failure, deletions, ...counts });
    assert.equal(lines.join("").match(/forged/g).length, 11);
    assert.doesNotMatch(lines.join(""), /[\p{Cc}\p{Cf}]/u);
  });
});
