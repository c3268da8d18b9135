import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { systemClock as clock } from "../../src/common/clock.ts";
import { Fights } from "../../src/reconcile/memory/fights.ts";
import { ask } from "../../src/tools/one-cr/ask.ts";
import { rerun } from "../../src/tools/one-cr/rerun.ts";
import { findCr } from "../../src/tools/one-cr/target.ts";
import { ork } from "../cli/ork.ts";
import { operate, REMAKE } from "../reconcile/children-support.ts";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { condition } from "../support/operator.ts";

const cluster = await useCluster();

const NO_RESYNC = { resync: "1h" };
const OUTCOME = { "sandbox.orkestra.orkspace.io/outcome": '{{ .spec.outcome | default "succeed" }}' };
const JOB = { id: "migrate", name: "j", image: "x", backoffLimit: 0, podAnnotations: OUTCOME };

const jobsMade = (op, name) => op.proxy.writes({ resource: "jobs", status: 201, ...name && { name } }).length;
const annotationsOf = async (op) => Object.keys((await op.get("App", "a")).metadata.annotations);

async function targetOf(op, timeoutMs = 30_000) {
  const kind = { resource: await op.resourceOf("App") };
  const signal = new AbortController().signal;
  return { client: op.client, clock, kind, cr: await op.get("App", "a"), timeoutMs, signal };
}

describe("the commands on one CR", () => {
  it("work for an author who can read no CRD, and delete no Job that the author can't", async () => {
    const op = await operate(cluster, { onReconcile: { jobs: [JOB] } }, NO_RESYNC);
    const metadata = { name: "author" };
    await op.apply({ kind: "ServiceAccount", metadata });
    const rules = [
      { apiGroups: [op.group], resources: ["apps"], verbs: ["get", "list", "watch", "patch"] },
      { apiGroups: ["batch"], resources: ["jobs"], verbs: ["get"] },
    ];
    await op.apply({ kind: "Role", metadata, rules });
    const roleRef = { apiGroup: "rbac.authorization.k8s.io", kind: "Role", ...metadata };
    const subjects = [{ kind: "ServiceAccount", namespace: op.namespace, ...metadata }];
    await op.apply({ kind: "RoleBinding", metadata, roleRef, subjects });
    const kubeconfig = await cluster.serviceAccountKubeconfig(op.namespace, "author");
    const run = (verb, ...rest) =>
      ork([verb, `apps.${op.group}`, `${op.namespace}/a`, ...rest, "--kubeconfig", kubeconfig]);
    await op.put("a");
    await op.ready("a");

    assert.match((await run("pause", "--timeout=30s")).stdout, /^Paused App/);
    assert.equal(condition(await op.get("App", "a"), "Paused").status, "True");
    await assert.rejects(rerun(await targetOf(op), "migrate", false), /is paused. First run: ork resume apps\./);
    assert.match((await run("resume", "--timeout=30s")).stdout, /^Resumed App/);
    assert.equal(condition(await op.get("App", "a"), "Paused"), undefined);
    const [reconciled, refused] = await Promise.all([run("reconcile"), run("rerun", "migrate")]);
    assert.match(reconciled.stdout, /which is ready/);
    assert.deepEqual([reconciled.code, refused.code, jobsMade(op)], [0, 1, 1]);
    assert.match(refused.stderr, /cannot delete resource "jobs"/);
    assert.deepEqual(await annotationsOf(op), [op.stateKey]);
  });

  it("reconcile tries a refused write again, changes no child, and takes back what nobody answers", async () => {
    const configMaps = [
      { name: "copy", data: { all: "{{ toJson .metadata.annotations }}" } },
      { name: "bad", when: ["{{ .spec.bad }}"], data: "{{ .spec.data }}" },
    ];
    const op = await operate(cluster, { onReconcile: { configMaps } }, NO_RESYNC);
    await op.put("a", { bad: false }, { annotations: { team: "x" } });
    await op.ready("a");
    assert.equal((await ask(await targetOf(op))).state, "ready");

    await op.put("a", { bad: true, data: { "no key!": "x" } }, { annotations: { team: "x" } });
    assert.equal((await op.condition("a", "Stalled")).reason, "Refused");
    const tries = () => op.proxy.matching({ resource: "configmaps", status: 422 }).length;
    const before = tries();
    const answer = await ask(await targetOf(op));
    assert.deepEqual([answer.state, tries()], ["stalled", before + 1]);
    assert.match(answer.message, /no key!/);
    assert.equal(op.proxy.writes({ resource: "configmaps", name: "copy" }).length, 1);

    await op.stop();
    await assert.rejects(ask(await targetOf(op, 50)), /No runtime has answered/);
    assert.deepEqual(await annotationsOf(op), [op.stateKey, "team"]);
    await assert.rejects(findCr(op.client, await op.resourceOf("App"), { name: "a" }), /namespaced.*Did you mean op-/);
  });

  it("reconcile is good for one repair of a child that is fought over", () => {
    const fights = new Fights({ now: () => 0 });
    const child = { key: "k", kind: { resource: { kind: "ConfigMap" } }, name: { name: "c" } };
    for (let count = 0; count < 10; count++) fights.noteRepair("k");
    assert.equal(fights.pause(child, "changes").recheckMs, 5_000);
    fights.allowRepairs();
    assert.equal(fights.pause(child, "changes"), undefined);
    fights.noteRepair("k");
    assert.equal(fights.pause(child, "changes").recheckMs, 10_000);
  });

  it("rerun runs a Job once more, whether it has failed, is not seen to go, or has been cleaned up", async () => {
    const op = await operate(cluster, { onReconcile: { jobs: [JOB] } }, NO_RESYNC);
    await op.put("a", { outcome: "fail" });
    await op.condition("a", "Stalled");
    await op.put("a", { outcome: "succeed" });
    const release = op.proxy.delayWatchEvents({ resource: "jobs" });
    const running = rerun(await targetOf(op), "migrate", false);
    await eventually(() => op.proxy.matching({ verb: "get", resource: "jobs", status: 404 }).length > 0);
    release();
    assert.deepEqual((await running).jobs, [{ name: "j", namespace: op.namespace, hasStarted: true }]);
    await op.ready("a");

    await op.delete("Job", "j");
    await op.restart();
    await rerun(await targetOf(op), "j", false);
    await op.ready("a");
    await op.restart();
    await ask(await targetOf(op));
    assert.deepEqual([jobsMade(op), await annotationsOf(op), await op.events("NotRemade")], [3, [op.stateKey], []]);
  });

  it("a request that has outlived its Job's record ends before the Job starts", async () => {
    const op = await operate(cluster, { onReconcile: { jobs: [JOB] } }, NO_RESYNC);
    await op.put("a", {}, { annotations: { [REMAKE]: "j" } });
    await op.until("Job", "j");
    await eventually(() => jobsMade(op) === 1);
    const ended = op.proxy.requests.findIndex(({ body }) => body?.metadata?.annotations?.[REMAKE] === null);
    const started = op.proxy.requests.findIndex(({ resource, status }) => resource === "jobs" && status === 201);
    assert.ok(ended >= 0 && ended < started);
  });

  it("rerun picks among forEach Jobs, says why it won't run one, and retries a failed cleanup", async () => {
    const op = await operate(cluster, {
      onReconcile: {
        configMaps: [{ id: "settings", data: {} }],
        jobs: [
          { id: "seed", name: "seed-{{ .item }}", image: "x", forEach: { field: "spec.parts" } },
          { id: "never", name: "never", image: "x", when: [{ field: "spec.never", exists: true }] },
        ],
      },
      onDelete: { jobs: [{ ...JOB, id: "backup" }] },
    }, NO_RESYNC);
    const again = async (word, all = false) => rerun(await targetOf(op), word, all);
    await op.put("a", { parts: ["x", "y"], outcome: "fail" });
    await op.ready("a");
    await assert.rejects(again("seed"), /2 Jobs: seed-x, seed-y. Name one of them, or add --all/);
    await assert.rejects(again("sede"), /no child "sede". Did you mean "seed"\? Its Jobs are: seed-x \(id seed\)/);
    await assert.rejects(again("settings"), /of the kind ConfigMap/);
    await assert.rejects(again("never"), /would not start/);
    await assert.rejects(again("backup"), /is an onDelete Job/);
    await again("seed", true);
    assert.deepEqual([jobsMade(op, "seed-x"), jobsMade(op, "seed-y")], [2, 2]);

    await op.delete("App", "a");
    await op.condition("a", "Stalled");
    await op.put("a", { parts: ["x", "y"] });
    await assert.rejects(again("seed-x"), /only onDelete Jobs run/);
    await again("backup");
    await op.gone("App", "a");
    assert.equal(jobsMade(op, "j"), 2);
  });

  it("rerun leaves a running Job alone, and another's Job that a forged answer names", async () => {
    const op = await operate(cluster, { onReconcile: { jobs: [JOB] } }, { ...NO_RESYNC, manualPods: true });
    await op.put("a");
    await op.condition("a", "Reconciling");
    await assert.rejects(rerun(await targetOf(op), "migrate", false), /Job \S+ is still running/);

    await op.stop();
    const template = { spec: { restartPolicy: "Never", containers: [{ name: "c", image: "x" }] } };
    await op.apply({ kind: "Job", metadata: { name: "theirs" }, spec: { template } });
    const refused = assert.rejects(rerun(await targetOf(op), "migrate", false), /theirs doesn't belong to App/);
    const key = await eventually(async () => (await annotationsOf(op)).find((key) => key.includes("request")) ?? false);
    for (const value of [JSON.stringify({ answer: { jobs: [{ name: "theirs", namespace: op.namespace }] } }), null]) {
      await op.patch("App", "a", { metadata: { annotations: { [key]: value } } });
    }
    await refused;
  });
});
