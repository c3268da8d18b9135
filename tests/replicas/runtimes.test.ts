import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { isForRollout } from "../support/operator.ts";
import { accountFor, childNamed, isWork, LEASE_VERBS, PATIENT, useReplicas } from "./support.ts";

const cluster = await useCluster();

describe("several runtimes in one cluster", () => {
  it("have their own Leases and children when their Katalogs or instances differ", async () => {
    const op = await useReplicas(cluster, ["Ant", "Bee"]);
    const selecting = (team) => [`${op.entry(childNamed("ant"), "Ant")}\nlabelSelector: team=${team}`];
    const runtimes = {
      "red-ant": await op.replica("red", { entries: selecting("red") }),
      "blue-ant": await op.replica("blue", { entries: selecting("blue"), instance: `${op.instance}-blue` }),
      "red-bee": await op.replica("bees", { entries: [op.entries[1]], name: "bees" }),
    };
    for (const team of ["red", "blue"]) await op.put(team, { v: "1" }, { kind: "Ant", labels: { team } });
    await op.put("red", { v: "1" }, { kind: "Bee" });
    for (const child of Object.keys(runtimes)) await op.until("ConfigMap", child);
    await op.renewals(5);
    await Promise.all(Object.values(runtimes).map(({ runtime }) => op.resyncs(3, runtime)));
    await op.delete("Ant", "red");
    await op.gone("Ant", "red");
    for (const [child, { proxy }] of Object.entries(runtimes)) {
      assert.deepEqual([...new Set(proxy.writes({ resource: "configmaps" }).map(({ name }) => name))], [child]);
    }
    assert.deepEqual((await op.list("Lease")).map(({ spec }) => spec.holderIdentity).sort(), ["bees", "blue", "red"]);
  });

  it("each keep to their namespaces, with only Roles", async () => {
    const op = await useReplicas(cluster);
    await Promise.all([op.namespace, await cluster.namespace("op")].map(async (namespace) => {
      const token = await accountFor(cluster, op, namespace, LEASE_VERBS);
      const replica = await op.replica(namespace, { token, namespaces: [namespace], election: { namespace } });
      await op.put("a", { v: namespace }, { namespace });
      await op.until("ConfigMap", "a-app", ({ data }) => data.v === namespace, namespace);
      await replica.is("healthy");
      const reached = replica.proxy.matching((request) =>
        request.resource && request.resource !== "customresourcedefinitions" && !isForRollout(request)
      );
      assert.deepEqual([...new Set(reached.map((request) => request.namespace))], [namespace]);
    }));
  });

  it("run side by side on different namespaces, and take turns on overlapping ones", async () => {
    const op = await useReplicas(cluster);
    const [second, third] = await Promise.all([cluster.namespace("op"), cluster.namespace("op")]);
    const narrow = await op.replica("narrow", { namespaces: [op.namespace], election: PATIENT });
    const apart = await op.replica("apart", { namespaces: [third], election: PATIENT });
    await Promise.all([narrow.is("healthy"), apart.is("healthy")]);
    const wide = await op.replica("wide", { namespaces: [op.namespace, second], election: PATIENT });
    await wide.is("standby");
    await op.converges("1");
    await op.renewals();
    assert.deepEqual([wide.reports()[0].leader, wide.proxy.writes()], ["narrow", []]);
    await narrow.stop();
    await op.converges("2");
  });

  it("name the Lease permission that they lack, and write nothing", async () => {
    const op = await useReplicas(cluster);
    await op.put("a", { v: "1" });
    for (const verb of ["list", "create"]) {
      const token = await accountFor(cluster, op, op.namespace, LEASE_VERBS.filter((other) => other !== verb));
      const replica = await op.replica(verb, { token, namespaces: [op.namespace] });
      await eventually(() => assert.match(replica.reports()[0].reason, new RegExp(`cannot ${verb} resource "leases"`)));
      await replica.is("degraded");
      assert.deepEqual(replica.proxy.matching(isWork), []);
      await replica.stop();
    }
  });
});
