import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { useOperator } from "../support/operator.ts";
import { configMap, hasValue, inState, removeCrd } from "./support.ts";

const cluster = await useCluster();

const READER = `${configMap("{{ .cross.source.data.value }}")}
  cross: [{ apiVersion: v1, kind: ConfigMap, selector: { name: "{{ .spec.source }}" }, as: source }]`;

function putSource(op, name, value) {
  return op.apply({ kind: "ConfigMap", metadata: { name }, data: { value } });
}

function watchesOnSources(op, expected) {
  const open = () => op.proxy.openWatches().flatMap(({ query }) => query.fieldSelector ?? []).sort();
  return eventually(() => assert.deepEqual(open(), expected.map((name) => `metadata.name=${name}`)));
}

describe("shared watches", () => {
  it("give each operator the paths that it reads, even one that joins late, and outlast either", async () => {
    const op = await useOperator(cluster);
    const entry = (kind, path) =>
      op.entry(
        `
        operatorBox:
          onCreate:
            services: [{ id: svc, port: "80", reconcile: true }]
          status:
            fields: [{ path: seen, value: "{{ .children.svc.spec.${path} }}" }]`,
        kind,
      );
    await Promise.all([op.crd(), op.crd("Late")]);
    await op.start([entry("App", "type"), entry("Late", "sessionAffinity")]);
    await op.put("web");
    await op.put("late", {}, { kind: "Late" });
    await op.until("Late", "late", ({ status }) => status?.seen === "None");
    await op.stop();

    await op.patch("Service", "late-svc", { spec: { sessionAffinity: "ClientIP" } });
    const join = op.proxy.hang({ name: `lates.${op.group}` });
    await op.start([entry("App", "type"), entry("Late", "sessionAffinity")]);
    await inState(op, "app", "healthy");
    join();
    await op.until("Late", "late", ({ status }) => status.seen === "ClientIP");
    await op.until("App", "web", ({ status }) => status?.seen === "ClusterIP");
    await eventually(() => op.proxy.openWatches({ resource: "services" }).length === 1);
    await op.assertQuiet();

    await removeCrd(op, "Late");
    await inState(op, "late", "waiting");
    await op.delete("Service", "web-svc");
    await op.until("Service", "web-svc");
  });

  it("for cross last as long as a CR reads them", async () => {
    const op = await useOperator(cluster);
    await Promise.all([op.crd(), putSource(op, "one", "1"), putSource(op, "two", "2")]);
    await op.start(op.entry(READER, "App", { resync: "0" }));
    for (const name of ["a", "b"]) await op.put(name, { source: "one" }).then(() => op.ready(name));
    await watchesOnSources(op, ["one"]);
    await op.put("a", { source: "two" });
    await hasValue(op, "a", "2");
    await putSource(op, "one", "changed");
    await hasValue(op, "b", "changed");
    await watchesOnSources(op, ["one", "two"]);
    await op.put("b", { source: "two" });
    await watchesOnSources(op, ["two"]);
    for (const name of ["a", "b"]) await op.delete("App", name);
    await watchesOnSources(op, []);
  });

  it("for cross show in health when they break, and wake their readers when they first work", async () => {
    const op = await useOperator(cluster);
    await op.crd();
    const onSource = ({ query }) => !!query.fieldSelector;
    const allow = op.proxy.answer(onSource, 403, { message: "No sources" });
    await op.start(op.entry(`queue: { backoff: { initial: 1h, max: 1h } }\n${READER}`));
    await op.put("a", { source: "absent" });
    assert.match((await op.condition("a", "Ready", "False")).message, /No sources/);
    assert.equal(op.report().state, "healthy");
    allow();
    await eventually(async () =>
      assert.doesNotMatch((await op.condition("a", "Ready", "False")).message, /No sources/)
    );

    await watchesOnSources(op, ["absent"]);
    op.proxy.answer(onSource, 403, { message: "No sources" });
    op.proxy.endWatches(onSource);
    await inState(op, "app", "degraded", /Cannot watch configmaps: .*No sources/);
  });
});
