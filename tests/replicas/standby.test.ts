import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { postReview } from "../support/webhooks.ts";
import { isForRollout } from "../support/operator.ts";
import { useSites } from "../webhooks/support.ts";
import { isWork, PATIENT, TIMINGS, useReplicas } from "./support.ts";

const cluster = await useCluster();

describe("a standby", () => {
  it("keeps its caches without polling, and takes over with no relist and no rewrite", async () => {
    const op = await useReplicas(cluster);
    const first = await op.replica("first", { election: PATIENT });
    await first.is("healthy");
    const second = await op.replica("second", { election: PATIENT });
    await second.is("standby");
    await op.converges("1");
    await op.ready("a");
    await eventually(() => second.reports()[0].resourceCount === 1 && second.reports()[0].leader === "first");
    await op.renewals(5);
    assert.deepEqual([second.reports()[0].healthy, second.runtime.leader], [true, false]);
    assert.deepEqual(second.proxy.matching({ resource: "leases" }).map(({ verb }) => verb), ["list", "watch"]);

    const seen = second.proxy.requests.length;
    await first.stop();
    await eventually(() => second.reports()[0].totalReconciles >= 3);
    const lists = second.proxy.requests.slice(seen).filter(({ verb, resource }) =>
      verb === "list" && resource !== "leases"
    );
    assert.deepEqual(lists.map(isForRollout), [true]);
    assert.deepEqual(second.proxy.matching(isWork), []);
    assert.deepEqual([await first.changes("released"), await second.changes("acquired")], [1, 1]);
    await op.converges("2");
  });

  it("waits while a stopping leader drains, which renews until it releases", async () => {
    const op = await useReplicas(cluster);
    const first = await op.replica("first", { election: PATIENT });
    await op.converges("1");
    await op.ready("a");
    const second = await op.replica("second", { election: PATIENT });
    await second.is("standby");
    const letGo = first.proxy.hang({ resource: "configmaps", verb: "patch" });
    await op.put("a", { v: "2" });
    await eventually(() => first.proxy.writes({ resource: "configmaps" }).some(({ status }) => !status));
    const stopped = first.stop();
    await op.renewals(5);
    assert.equal(second.runtime.leader, false);
    letGo();
    await stopped;
    assert.equal(first.proxy.writes({ resource: "configmaps" }).at(-1).status, 200);
    const { holderIdentity, leaseDurationSeconds, leaseTransitions } = first.proxy.writes().at(-1).body.spec;
    assert.deepEqual([holderIdentity, leaseDurationSeconds, leaseTransitions], ["", 1, 0]);
    await second.is("healthy");
  });

  it("serves the routes and conversion", async () => {
    const op = await useSites(cluster);
    const replicas = { leaderElect: true, leaseNamespace: op.namespace, timings: { ...TIMINGS, ...PATIENT } };
    const json = async (url) => (await fetch(url)).json();
    const leader = await op.host(op.entries, { replicas });
    await eventually(async () => (await json(`${leader.url}/katalog`)).leader);
    const { url, port } = await op.host(op.entries, { replicas, alongside: true });
    await eventually(async () => assert.equal((await json(`${url}/katalog/site-v1/health`)).state, "standby"));
    const { healthy, leader: leads } = await json(`${url}/katalog`);
    assert.deepEqual([healthy, leads, (await fetch(`${url}/readyz`, { method: "HEAD" })).status], [true, false, 200]);

    const request = {
      uid: "1",
      desiredAPIVersion: `${op.group}/v1`,
      objects: [op.site("v1alpha1", "a", { port: "80" })],
    };
    const review = { apiVersion: "apiextensions.k8s.io/v1", kind: "ConversionReview", request };
    const { body } = await postReview(`https://127.0.0.1:${port}/convert`, review, { ca: await op.bundle() });
    assert.equal(body.response.convertedObjects[0].spec.port, 80);
  });
});
