import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { useCluster } from "../support/cluster.ts";
import { condition, FREE_FORM } from "../support/operator.ts";
import { operate } from "./children-support.ts";
import { names, stalledBy } from "./lifecycle-support.ts";

const cluster = await useCluster();

const CONDITIONS = { ...FREE_FORM, properties: { conditions: { type: "array", items: FREE_FORM } } };
const setStatus = (op, kind, name, status) => op.patch(kind, name, { status }, { subresource: "status" });
const untilSays = (op, pattern) => op.until("App", "a", (cr) => assert.match(condition(cr, "Ready").message, pattern));

describe("a CR's Ready", () => {
  it("waits for a custom child's report on its present generation, as do after, isReady and readyWhen", async () => {
    const database = (op, name, options) => ({
      ...{ apiVersion: `${op.group}/v1`, kind: "Database", metadata: { name }, spec: { size: "{{ .spec.size }}" } },
      ...options,
    });
    const op = await operate(cluster, (op) => ({
      onReconcile: {
        custom: [
          database(op, "plain", { id: "db" }),
          database(op, "ruled", { readyWhen: [{ field: "self.status.phase", equals: "Up" }] }),
        ],
        configMaps: [
          { name: "later", after: ["db"], data: { size: "{{ .spec.size }}" } },
          { name: "guarded", when: ["{{ isReady .children.db }}"] },
        ],
      },
    }), { crds: { App: {}, Database: { status: CONDITIONS } }, resync: "0" });
    const report = (name, observedGeneration) =>
      setStatus(op, "Database", name, {
        phase: "Up",
        conditions: [{ type: "Ready", status: "True", observedGeneration }],
      });
    await op.put("a", { size: 1 });
    await untilSays(op, /plain has reported no condition yet/);
    assert.deepEqual(await names(op, "ConfigMap"), []);
    await Promise.all([report("plain", 1), report("ruled", 1)]);
    await op.ready("a");
    assert.deepEqual(await names(op, "ConfigMap"), ["guarded", "later"]);

    await op.put("a", { size: 2 });
    await untilSays(op, /plain has not been seen by its controller yet/);
    assert.equal((await op.get("ConfigMap", "later")).data.size, "1");
    await report("plain", 2);
    await untilSays(op, /ruled has not been seen by its controller yet/);
    await report("ruled", 2);
    await op.ready("a");
  });

  it("names a crash loop and a CRD's clash of names, and each clears by itself", async () => {
    const crd = (op) => ({
      apiVersion: "apiextensions.k8s.io/v1",
      kind: "CustomResourceDefinition",
      metadata: { name: `others.${op.group}` },
      spec: {
        group: op.group,
        scope: "Namespaced",
        names: { kind: "Other", plural: "others", shortNames: ["{{ .spec.short }}"] },
        versions: [{ name: "v1", served: true, storage: true, schema: { openAPIV3Schema: FREE_FORM } }],
      },
    });
    const pod = {
      apiVersion: "v1",
      kind: "Pod",
      metadata: { name: "pod", annotations: { "sandbox.orkestra.orkspace.io/outcome": "fail" } },
      spec: { containers: [{ name: "main", image: "app" }] },
    };
    const op = await operate(cluster, (op) => ({ onReconcile: { custom: [crd(op), pod] } }), { resync: "0" });
    await op.put("a", { short: "apps" });
    await untilSays(op, /others.* has a name that is taken: "apps" is already in use/);
    await stalledBy(op, "a", "ChildFailed");
    await op.put("a", { short: "free" });
    await untilSays(op, /pod has containers in CrashLoopBackOff: main/);
    await stalledBy(op, "a", "ChildFailed");
    await setStatus(op, "Pod", "pod", { conditions: [{ type: "Ready", status: "True" }] });
    await op.ready("a");
  });

  it("counts a Job whose condition has turned false, until it is deleted", async () => {
    const job = { name: "job", image: "job", backoffLimit: 0 };
    const op = await operate(cluster, {
      onCreate: {
        jobs: [
          { ...job, id: "job", when: [{ field: "spec.mode", equals: "first" }] },
          { ...job, when: [{ field: "spec.mode", equals: "second" }] },
        ],
        configMaps: [{ name: "later", after: ["job"] }],
      },
    }, { manualPods: true, resync: "0" });
    await op.put("a", { mode: "first" });
    await op.until("Job", "job", ({ status }) => status.active === 1);
    await op.put("a", { mode: "none" });
    assert.match((await op.condition("a", "Reconciling")).message, /job has not finished/);
    const [pod] = await op.list("Pod");
    await setStatus(op, "Pod", pod.metadata.name, { phase: "Failed" });
    await stalledBy(op, "a", "ChildFailed");
    assert.deepEqual(await names(op, "ConfigMap"), []);

    await op.put("a", { mode: "second" });
    await stalledBy(op, "a", "ChildFailed");
    await op.put("a", { mode: "none" });
    await op.delete("Job", "job");
    await op.ready("a");
  });

  it("waits for a Job that is no longer declared, until that has ended in either way", async () => {
    const jobs = [{ name: "job-{{ .item }}", image: "job", backoffLimit: 0, forEach: { field: "spec.jobs" } }];
    const op = await operate(cluster, { onReconcile: { jobs } }, { manualPods: true, resync: "0" });
    await op.put("a", { jobs: ["old"] });
    await op.until("Job", "job-old", ({ status }) => status.active === 1);
    await op.put("a", { jobs: [] });
    await untilSays(op, /job-old is no longer declared, and has not finished/);
    const [pod] = await op.list("Pod");
    await setStatus(op, "Pod", pod.metadata.name, { phase: "Failed" });
    await op.ready("a");
  });
});
