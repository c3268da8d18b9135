import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { condition } from "../support/operator.ts";
import { operate, REMAKE } from "./children-support.ts";

const cluster = await useCluster();

const PASSWORD = { name: "s", once: true, data: { password: "{{ randAlphaNum 32 }}" } };
const JOB = { id: "migrate", name: "j", image: "migrate" };
const WITH_JOB = {
  onReconcile: { jobs: [JOB] },
  status: { fields: [{ path: "succeeded", value: "{{ .children.migrate.status.succeeded }}" }] },
};

const jobsCreated = (op) => op.proxy.writes({ resource: "jobs", status: 201 }).length;
const deleteJob = (op) => op.delete("Job", "j", { propagation: "Background" });

describe("a generated password", () => {
  it("is the same after resyncs, an edit and a new process, and is never shown", async () => {
    const op = await operate(cluster, { onReconcile: { secrets: [PASSWORD] } });
    await op.put("a");
    const secret = await op.until("Secret", "s");
    await op.put("a", { edited: true });
    await op.ready("a");
    await op.restart();
    await op.assertQuiet();
    assert.deepEqual(await op.get("Secret", "s"), secret);
    const shown = JSON.stringify([op.log.records, await op.events(), await op.get("App", "a"), op.report()]);
    for (const form of [secret.data.password, atob(secret.data.password)]) assert.ok(!shown.includes(form));

    await op.delete("Secret", "s");
    assert.notEqual((await op.until("Secret", "s")).data.password, secret.data.password);
  });

  it("is not replaced when the answer to its creation is lost, or by a process that hasn't seen it", async () => {
    const box = { onReconcile: { secrets: [PASSWORD] } };
    const op = await operate(cluster, box);
    const runtimes = [op.runtime, (await op.start(op.entryFor(box), { alongside: true })).runtime];
    const bothResync = () => Promise.all(runtimes.map((runtime) => op.resyncs(3, runtime)));
    const answers = () =>
      op.proxy.writes({ resource: "secrets", namespace: op.namespace }).map(({ status }) => status).sort();
    await bothResync();
    const release = op.proxy.delayWatchEvents({ resource: "secrets" });
    op.proxy.resetMidReply({ verb: "patch", resource: "secrets" }, { times: 1 });
    await op.put("a");
    const { data } = await op.until("Secret", "s");
    // One refusal is for the retry, and one for the other process.
    await eventually(() => assert.deepEqual(answers(), [201, 409, 409]));
    release();
    await bothResync();
    await op.ready("a");
    await op.assertQuiet();
    assert.deepEqual((await op.get("Secret", "s")).data, data);
    assert.deepEqual(answers(), [201, 409, 409]);
  });
});

describe("a Job", () => {
  it("doesn't run again after it is deleted, the CR is replaced and the runtime restarts", async () => {
    const op = await operate(cluster, WITH_JOB);
    await op.put("a");
    await op.ready("a");
    await deleteJob(op);
    await op.assertQuiet();
    await op.replace({ apiVersion: `${op.group}/v1`, kind: "App", metadata: { name: "a" }, spec: { edited: true } });
    await op.ready("a");
    await op.restart();
    await op.assertQuiet();
    assert.equal(jobsCreated(op), 1);
    assert.equal(String((await op.get("App", "a")).status.succeeded), "1");
  });

  it("that is cleaned up the instant it finishes still counts as done", async () => {
    const op = await operate(cluster, {
      onReconcile: { jobs: [{ ...JOB, patch: { spec: { ttlSecondsAfterFinished: 0 } } }] },
    });
    await op.resyncs();
    const release = op.proxy.delayWatchEvents({ resource: "jobs" });
    await op.put("a");
    await eventually(() => jobsCreated(op) === 1);
    await op.gone("Job", "j");
    release();
    await op.ready("a");
    await op.assertQuiet();
    assert.equal(jobsCreated(op), 1);
  });

  it("that loses its labels is taken back, and one deleted unfinished is reported until it is asked for again", async () => {
    const op = await operate(cluster, WITH_JOB, { manualPods: true });
    await op.put("a");
    await op.condition("a", "Reconciling");
    await op.patch("Job", "j", { metadata: { labels: { "orkestra.orkspace.io/runtime": null } } });
    await op.until("Job", "j", ({ metadata }) => metadata.labels["orkestra.orkspace.io/runtime"] === op.instance);
    await op.condition("a", "Reconciling");

    await deleteJob(op);
    assert.match((await op.condition("a", "Stalled")).message, /deleted before it finished/);
    await op.assertQuiet();
    assert.equal(jobsCreated(op), 1);
    await op.patch("App", "a", { metadata: { annotations: { [REMAKE]: "j" } } });
    await op.until("Job", "j");
    await op.until("App", "a", ({ metadata }) => !metadata.annotations[REMAKE]);
    await op.condition("a", "Reconciling");
    await deleteJob(op);
    await op.condition("a", "Stalled");
    await op.assertQuiet();
    assert.equal(jobsCreated(op), 2);
  });
});

describe("late watch events", () => {
  it("cause one Job and one password, and the status never goes backwards", async () => {
    const op = await operate(cluster, { onReconcile: { jobs: [JOB], secrets: [PASSWORD] } });
    op.proxy.delayWatchEvents({}, 700);
    await op.put("a");
    await op.until("Secret", "s");
    await op.put("a", { edited: true });
    await op.ready("a");
    await op.resyncs(5);
    assert.deepEqual(
      ["jobs", "secrets"].map((resource) => op.proxy.writes({ resource, namespace: op.namespace }).length),
      [1, 1],
    );
    const history = op.proxy.writes({ subresource: "status", status: 200 }).map(({ body }) => condition(body, "Ready"));
    const steps = history.map(({ observedGeneration, status }) => `${observedGeneration} ${status}`);
    assert.deepEqual(steps, steps.toSorted());
    assert.equal(steps.at(-1), "2 True");
  });
});

describe("a tampered state annotation", () => {
  it("is put right, and costs nobody an object", async () => {
    const op = await operate(cluster, { onReconcile: { configMaps: [{ name: "c" }] } });
    await op.put("a");
    await op.ready("a");
    const child = await op.get("ConfigMap", "c");
    const { uid } = (await op.get("App", "a")).metadata;
    const right = `{"v":1,"katalog":"test","kinds":["/ConfigMap"],"uid":"${uid}"}`;
    const theirs = await op.apply({ kind: "Secret", metadata: { name: "s", labels: child.metadata.labels } });
    const forgeries = [
      "{not json",
      "[]",
      '{"kinds":5,"jobs":{"a/b":7,"__proto__":{"result":"x"}},"finalizers":[{}],"cleaned":[]}',
      '{"v":1,"kinds":["/Secret","no.such.group/Thing","../../x",null]}',
      `{"uid":"${uid}","kinds":["/Secret","no.such.group/Thing"],"made":["x",1],"elements":{"__proto__":7}}`,
    ];
    for (const forged of forgeries) {
      await op.patch("App", "a", { metadata: { annotations: { [op.stateKey]: forged } } });
      await op.until(
        "App",
        "a",
        ({ metadata }) => metadata.annotations[op.stateKey] === right,
      );
    }
    await op.assertQuiet();
    assert.deepEqual([await op.get("Secret", "s"), await op.get("ConfigMap", "c")], [theirs, child]);
  });
});
