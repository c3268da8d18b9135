import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { approve } from "../../src/rollout/commands.ts";
import { planOf } from "../plan/support.ts";
import { useCluster } from "../support/cluster.ts";
import { EXTRA } from "./cli-support.ts";
import { body, useFleet } from "./support.ts";

const cluster = await useCluster();

async function plan({ op, entry }, text) {
  const result = await planOf(op, entry(text));
  const [rollout] = result.rollouts;
  return { ...result, ...rollout, waves: rollout.waves.map((wave) => wave.map((key) => key.split("/")[1])) };
}

/** Runs `start` and the rollout to its end, and gives the CRs of each wave by the order in which they were written. */
async function realWaves(fleet, start) {
  const { proxy, log } = fleet.op;
  const from = proxy.requests.length;
  log.records.length = 0;
  await start();
  await fleet.reaches({ phase: "complete" });
  const writes = proxy.requests.slice(from).filter(({ resource, method, query }) =>
    resource === "configmaps" && method !== "GET" && !query.dryRun
  );
  const order = [...new Set(writes.map(({ name }) => name.replace("-extra", "")))];
  return fleet.waves().map((end, at, ends) => order.slice(ends[at - 1] ?? 0, end).sort());
}

describe("the rollout that ork plan shows", () => {
  it("has the waves and the approval that follow, without the CRs that are held", async () => {
    const labels = (index) => index === 7 ? { env: "dev" } : {};
    const fleet = await useFleet(cluster, 9, { first: body("v1", { child: EXTRA }), labels });
    await fleet.annotate("app-00", "paused", "true");
    await fleet.annotate("app-01", "revision", "1");
    const rollout = { waves: ["env=dev", "50%"] };

    const allowed = await plan(fleet, body("v2", { rollout: { ...rollout, allowDeleting: "ConfigMap" } }));
    assert.equal(allowed.approval, undefined);
    assert.match(allowed.text, /No approval is needed/);
    const planned = await plan(fleet, body("v2", { rollout }));
    assert.match(planned.text, /Rollout of "app", revision 2: 7 CRs in 3 waves\n +Wave 1, 1 CR: \S+app-07\n/);
    assert.match(planned.text, /Approval is needed: it deletes or recreates children of 7 CRs \(7 ConfigMap\)/);
    assert.match(planned.text, /pinned to another revision are left out: \S+app-01\n/);
    assert.deepEqual([planned.held.length, planned.lines.filter((line) => /app-0[01]/.test(line))], [2, []]);

    await fleet.run(body("v2", { rollout }));
    const { deletions, id } = await fleet.reaches({ phase: "awaitingApproval" });
    assert.deepEqual([id, deletions], JSON.parse(JSON.stringify([planned.id, planned.approval])));
    assert.deepEqual(await realWaves(fleet, () => fleet.command(approve)), planned.waves);
    assert.doesNotMatch((await plan(fleet, body("v2", { rollout }))).text, /Rollout of/);
  });

  it("names a halted revision, puts the hurt CR first, and says when all CRs would change at once", async () => {
    const fleet = await useFleet(cluster, 4, { labels: (index) => index === 2 ? { env: "dev" } : {} });
    const bad = body("refuse", { rollout: { waves: ["env=dev"] } });
    await fleet.run(bad);
    await fleet.reaches({ phase: "halted" });

    const same = await plan(fleet, bad);
    assert.deepEqual([same.stopped, same.waves.flat()], ["halted", ["app-00", "app-01", "app-03"]]);
    assert.match(same.text, /This revision is halted, because \S+app-02 stalled.*\n +Wave 2, /);
    assert.equal((await plan(fleet, body("refuse"))).stopped, undefined);
    assert.match(
      (await plan(fleet, body("v3", { rollout: false }))).text,
      /to all CRs at once, since .*rollout: false/,
    );
    const refuse = fleet.op.proxy.answer({ resource: "controllerrevisions" }, 403);
    const blind = await plan(fleet, body("v3"));
    assert.match(blind.text, /as if no rollout were under way\. You may not list[^]*Wave 1, 1 CR: \S+app-00\n/);
    refuse();

    const mended = await plan(fleet, body("v3"));
    assert.deepEqual([mended.waves[0], mended.approval], [["app-02"], undefined]);
    assert.deepEqual(await realWaves(fleet, () => fleet.run(body("v3"))), mended.waves);

    await fleet.op.stop();
    const { name, namespace } = (await fleet.stateObject()).metadata;
    await fleet.op.delete("ControllerRevision", name, { namespace });
    assert.match((await plan(fleet, body("v4"))).text, /to all CRs at once, since no runtime has stored a revision/);
  });
});
