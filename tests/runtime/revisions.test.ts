import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { Changes } from "../../src/common/changes.ts";
import { systemClock as clock } from "../../src/common/clock.ts";
import { Controller } from "../../src/controller/controller.ts";
import { Metrics } from "../../src/controller/metrics.ts";
import { createServices } from "../../src/controller/services.ts";
import { soleLeadership } from "../../src/election/election.ts";
import { marksOf } from "../../src/metadata/marks.ts";
import { afterTest } from "../support/cleanup.ts";
import { useCluster } from "../support/cluster.ts";
import { compile, katalogOf, useOperator } from "../support/operator.ts";
import { hasValue } from "./support.ts";

const cluster = await useCluster();

/** It has a kind that the newer one lacks, and reads a field of it that the cache would trim for the newer one. */
const OLDER = `
  operatorBox:
    onReconcile:
      services: [{ id: door, name: "{{ .metadata.name }}", port: 80, targetPort: 80 }]
      configMaps:
        - { name: "{{ .metadata.name }}", data: { value: "old {{ .spec.value }} {{ .children.door.spec.type }}" } }`;
const NEWER = `
  operatorBox:
    onReconcile:
      configMaps: [{ name: "{{ .metadata.name }}", data: { value: "new {{ .spec.value }}" } }]`;

/** One controller on both revisions, with the CR "behind" on the older and "ahead" on the newer. */
async function useTwoRevisions() {
  const op = await useOperator(cluster);
  await op.crd();
  const [newer, older] = await Promise.all([NEWER, OLDER].map(async (body) => {
    const { revisions: [revision] } = await compile(katalogOf(op.entry(body, "App", { resync: "0" })));
    return { revision };
  }));
  const onOlder = new Set(["behind"]);
  const services = createServices({
    client: op.client,
    clock,
    log: op.log,
    metrics: new Metrics(),
    katalog: "test",
    marks: marksOf(op.instance),
    leadership: soleLeadership(clock),
    changes: new Changes(() => services.writers.review([controller])),
  });
  const controller = new Controller({
    revisions: [newer, older],
    revisionOf: ({ metadata }) => onOlder.has(metadata.name) ? older : undefined,
    services,
    peers: () => [controller],
  });
  controller.start(new AbortController().signal);
  afterTest(() => controller.stop().then(() => services.events.close()), { first: true });
  await Promise.all([op.put("behind", { value: 1 }), op.put("ahead", { value: 1 })]);
  await hasValue(op, "behind", "old 1 ClusterIP");
  await hasValue(op, "ahead", "new 1");
  await Promise.all([op.ready("behind"), op.ready("ahead")]);
  return { op, controller, onOlder };
}

describe("a controller with two live revisions", () => {
  it("serves each CR from its own: edits, drift and deletion", async () => {
    const { op } = await useTwoRevisions();
    assert.deepEqual((await op.list("Service")).map(({ metadata }) => metadata.name), ["behind"]);

    await Promise.all([op.put("behind", { value: 2 }), op.put("ahead", { value: 2 })]);
    await hasValue(op, "behind", "old 2 ClusterIP");
    await hasValue(op, "ahead", "new 2");

    for (const name of ["behind", "ahead"]) await op.patch("ConfigMap", name, { data: { value: "edited" } });
    const { metadata: { uid } } = await op.get("Service", "behind");
    await op.delete("Service", "behind");
    await op.until("Service", "behind", ({ metadata }) => metadata.uid !== uid);
    await hasValue(op, "behind", "old 2 ClusterIP");
    await hasValue(op, "ahead", "new 2");

    await op.delete("App", "behind");
    await Promise.all(["App", "Service", "ConfigMap"].map((kind) => op.gone(kind, "behind")));
  });

  it("moves an unchanged CR to the other, and prunes what that doesn't declare", async () => {
    const { op, controller, onOlder } = await useTwoRevisions();
    onOlder.delete("behind");
    onOlder.add("ahead");
    controller.requeueAll();
    await hasValue(op, "behind", "new 1");
    await op.gone("Service", "behind");
    await hasValue(op, "ahead", "old 1 ClusterIP");
  });
});
