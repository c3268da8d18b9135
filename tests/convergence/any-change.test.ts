// Takes one child of each kind from manifest to manifest. After each step it must equal what the API server makes of
// that manifest alone, or its CR must name the field and a way out that works.
import assert from "node:assert/strict";
import { describe, it } from "node:test";
import * as fc from "fast-check";
import { leavesOf } from "../../src/common/leaves.ts";
import { changesBetween } from "../../src/tools/plan/fields.ts";
import { mergeOver } from "../../src/common/merge.ts";
import { mapPooled } from "../../src/common/pool.ts";
import { apiVersionOf } from "../../src/kube/objects.ts";
import { fuzzing } from "../fuzz/support.ts";
import { afterTest } from "../support/cleanup.ts";
import { useCluster } from "../support/cluster.ts";
import { condition, useOperator } from "../support/operator.ts";
import { KINDS } from "./kinds.ts";

const cluster = await useCluster();

const RANDOM_STEPS = 4;
const SET_BY_CLUSTER = /^(orkestra\.orkspace\.io|deployment\.kubernetes\.io|deprecated\.daemonset|pv\.kubernetes\.io)/;

/** An order of `count` alternatives in which each follows each other one. */
function everyPair(count) {
  const order = [0];
  for (let a = 0; a < count; a++) {
    for (let b = a + 1; b < count; b++) order.push(...order.at(-1) === a ? [] : [a], b, a);
  }
  return order;
}

/** Each step has an alternative for every feature. */
function tableSteps(features) {
  const first = features.map(() => 0);
  return features.flatMap(({ length }, at) => everyPair(length).map((choice) => first.with(at, choice)));
}

function randomSteps(features) {
  const step = fc.tuple(...features.map(({ length }) => fc.nat(length - 1)));
  return features.length > 1 ? fc.sample(fc.noBias(step), fuzzing(RANDOM_STEPS)) : [];
}

/** Without what the cluster allocates or keeps for itself. */
function comparable({ metadata, status: _, ...rest }) {
  const own = (map = {}) => Object.fromEntries(Object.entries(map).filter(([key]) => !SET_BY_CLUSTER.test(key)));
  const content = structuredClone({ ...rest, labels: own(metadata.labels), annotations: own(metadata.annotations) });
  delete content.spec?.volumeName;
  if (rest.kind !== "Service") return content;
  const { spec } = content;
  if (spec.clusterIP && spec.clusterIP !== "None") spec.clusterIP = spec.clusterIPs = "allocated";
  spec.healthCheckNodePort &&= "allocated";
  for (const port of spec.ports) port.nodePort &&= "allocated";
  // A headless Service without a selector is given both families, but only when it is created.
  if (spec.clusterIP === "None") spec.ipFamilies = spec.ipFamilyPolicy = "allocated";
  return content;
}

/** The child's fields all come from the CR, which can also ask for `recreate`. */
function childrenFor(resource, name) {
  const { base, features } = KINDS[resource.kind];
  const fields = [base, ...Object.values(features).flat()].flatMap(Object.keys);
  const manifest = {
    ...Object.fromEntries(fields.map((field) => [field, `{{ .spec.child.${field} }}`])),
    apiVersion: apiVersionOf(resource),
    kind: resource.kind,
    metadata: {
      name,
      labels: "{{ .spec.child.metadata.labels }}",
      annotations: "{{ .spec.child.metadata.annotations }}",
    },
  };
  return [false, true].map((recreate) => ({
    when: [{ field: "metadata.name", equals: resource.kind.toLowerCase() }, {
      field: "spec.recreate",
      equals: recreate,
    }],
    readyWhen: ["{{ true }}"],
    recreate,
    manifest,
  }));
}

async function walk(op, kind) {
  const { base, features } = KINDS[kind];
  const resource = await op.resourceOf(kind);
  const alternatives = Object.values(features);
  let last;
  const random = await randomSteps(alternatives);
  for (const step of [...tableSteps(alternatives), ...random]) {
    if (String(step) === String(last)) continue;
    if (random.indexOf(step) % 2 === 1) await shareEverything(op, kind);
    const child = step.reduce((all, choice, at) => mergeOver(all, alternatives[at][choice]), base);
    const changed = Object.keys(features).filter((_, at) => step[at] !== last?.[at]);
    const about = `${kind}, changing ${changed.join(", ")} from ${last} to ${step}`;
    const metadata = {
      ...child.metadata,
      name: `${op.id}-alone`,
      ...resource.namespaced && { namespace: op.namespace },
    };
    const manifest = { ...child, apiVersion: apiVersionOf(resource), kind, metadata };
    const alone = await op.client.create(resource, manifest, { dryRun: true });

    const stalled = await outcomeOf(op, kind, { child, recreate: false });
    if (stalled) {
      const { reason, message } = stalled;
      assert.equal(reason, "ImmutableField", `${about}: ${message}`);
      const allowed = changed.flatMap((feature) => features[feature].fields ?? []);
      assert.ok(allowed.some((field) => message.includes(field)), `${about}: ${message}`);
      assert.match(message, /Undo the change, or /);
      assert.equal(await outcomeOf(op, kind, { child, recreate: true }), undefined, about);
    }
    const [actual, expected] = [comparable(await op.get(kind, op.id)), comparable(alone)];
    const differences = JSON.stringify(changesBetween(leavesOf(actual), leavesOf(expected)));
    assert.deepEqual(actual, expected, `${about}: ${differences}`);
    last = step;
  }
}

/** Leaves another manager owning every field, defaults included, as one that made or restored the object does. */
async function shareEverything(op, kind) {
  await op.patch(kind, op.id, { metadata: { managedFields: [{}] } });
  await op.until(
    kind,
    op.id,
    ({ metadata }) => metadata.managedFields?.some(({ operation }) => operation === "Apply") ?? false,
  );
}

/** Undefined once the CR is ready, or else its `Stalled` condition. */
async function outcomeOf(op, kind, spec) {
  const name = kind.toLowerCase();
  await op.patch("App", name, [{ op: "add", path: "/spec", value: spec }]);
  const isSo = (cr, type) =>
    condition(cr, type)?.status === "True" && condition(cr, type).observedGeneration === cr.metadata.generation;
  const cr = await op.until("App", name, (cr) => isSo(cr, "Ready") || isSo(cr, "Stalled"));
  return isSo(cr, "Ready") ? undefined : condition(cr, "Stalled");
}

describe("a change of manifest", () => {
  it("ends in what the new one alone would make, or is refused with its field and a way out", async () => {
    const op = await useOperator(cluster, { manualPods: true });
    const kinds = Object.keys(KINDS);
    const custom = Object.entries(KINDS).filter(([, { schema }]) => schema);
    await Promise.all([op.crd(), ...custom.map(([kind, { schema }]) => op.crd(kind, { spec: schema }))]);
    await cluster.untilPublished(`${op.group}/v1`);
    const resources = await Promise.all(kinds.map((kind) => op.resourceOf(kind)));
    for (const { kind } of resources.filter(({ namespaced }) => !namespaced)) {
      afterTest(() => op.delete(kind, op.id), { first: true });
    }
    const box = { onReconcile: { resources: resources.flatMap((resource) => childrenFor(resource, op.id)) } };
    const start = (resync) => op.start(op.entry(`operatorBox: ${JSON.stringify(box)}`, "App", { resync }));
    await start("0");

    await Promise.all(kinds.map((kind) => op.put(kind.toLowerCase())));
    const faults = await mapPooled(kinds, 4, (kind) => walk(op, kind).then(() => [], (error) => error.message));
    assert.deepEqual(faults.flat(), []);
    const before = await Promise.all(custom.map(([kind]) => op.get("App", kind.toLowerCase())));
    await start("200ms");
    // With a custom child, the state has a hash of the entry, which the new resync changes.
    for (const { metadata: { name, resourceVersion } } of before) {
      await op.until("App", name, ({ metadata }) => metadata.resourceVersion !== resourceVersion);
    }
    await op.assertQuiet();
  });
});
