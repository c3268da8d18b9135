import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { planOf } from "../plan/support.ts";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { countOf, DAY, markOf, PREFIX, useAging, valuesOf } from "./support.ts";

const cluster = await useCluster();

function entry({ rotateAfter = `rotateAfter: "{{ .spec.rotateAfter }}"`, secrets = "", workloads = "" } = {}) {
  return `
    validation: { rules: [{ field: spec.bad, exists: false, message: is bad }] }
    operatorBox:
      onReconcile:
        secrets:
          - id: password
            name: password
            once: true
            ${rotateAfter}
            data: { user: "app{{ mod .rotation.count 2 }}", password: "{{ randomAlphanumeric 32 }}" }
          ${secrets}
        ${workloads}
      status:
        fields:
          - { path: rotations, value: "{{ .children.password.rotation.count }}" }
          - { path: rotating, value: "{{ .children.password.rotation.inProgress }}" }`;
}

const statefulSet = (id) =>
  `statefulSets: [{ name: db, image: a, restartOn: [${id}], readyWhen: ["{{ true }}"],
           patch: { spec: { updateStrategy: { type: OnDelete } } } }]`;
const settled = (op, rotations, rotating = false) =>
  op.until("App", "a", ({ status }) => status?.rotations === rotations && status.rotating === rotating);
const secretWrites = (op) => op.proxy.writes({ resource: "secrets" });

describe("rotateAfter", () => {
  it("keeps the previous values until every pod has the new ones, and rolls them once", async () => {
    const op = await useAging(cluster);
    await op.run(entry({ workloads: statefulSet("password") }));
    await op.put("a", { rotateAfter: "90d" });
    await op.ready("a");
    const first = valuesOf(await op.get("Secret", "password"));
    const pod = await op.until("Pod", "db-0");
    await op.until("StatefulSet", "db", ({ status }) => status.readyReplicas === 1);
    await op.patch("Secret", "password", { stringData: { mine: "x", "mine.previous": "y" } });
    const before = await op.until("StatefulSet", "db", ({ status }) => status.observedGeneration === 2);

    await op.leap(89 * DAY);
    await op.put("a", { rotateAfter: "90d", other: 1 });
    await op.ready("a");
    assert.equal(countOf(await op.get("Secret", "password")), 0);
    await op.leap(DAY);
    await settled(op, 1, true);
    const { password, ...rest } = valuesOf(await op.get("Secret", "password"));
    const mine = { mine: "x", "mine.previous": "y" };
    assert.notEqual(password, first.password);
    assert.deepEqual(rest, { user: "app1", "user.previous": "app0", "password.previous": first.password, ...mine });
    const rolled = await op.until("StatefulSet", "db", ({ status }) => status.observedGeneration === 3);
    assert.notEqual(markOf(rolled), markOf(before));

    // The old pod still runs, so neither time nor a restart ends this rotation or begins another.
    await op.leap(30 * DAY);
    await op.put("a", { rotateAfter: "1d" });
    await op.run(entry({ workloads: statefulSet("password") }));
    await op.put("a", { rotateAfter: "1d", other: 2 });
    await op.ready("a");
    assert.deepEqual(valuesOf(await op.get("Secret", "password")), { password, ...rest });
    await eventually(async () => assert.match((await op.events("RotationOverdue"))[0].message, /reach StatefulSet/));

    await op.put("a", { rotateAfter: "90d" });
    await op.ready("a");
    await op.delete("Pod", pod.metadata.name);
    await settled(op, 1);
    assert.deepEqual(valuesOf(await op.get("Secret", "password")), { password, user: "app1", ...mine });
    assert.equal((await op.get("StatefulSet", "db")).metadata.generation, 3);
    assert.doesNotMatch(JSON.stringify([await op.events(), op.log.records]), new RegExp(password));
  });

  it("waits for a workload that restarts on a child which reads the Secret", async () => {
    const op = await useAging(cluster);
    const secrets = `- { id: copy, name: copy, data: { url: "{{ .children.password.data.password | b64dec }}" } }`;
    await op.run(entry({ secrets, workloads: statefulSet("copy") }));
    await op.put("a", { rotateAfter: "1d" });
    await op.until("StatefulSet", "db", ({ status }) => status.readyReplicas === 1);
    await op.leap(DAY);
    await op.until("StatefulSet", "db", ({ status }) => status.observedGeneration === 2);
    await settled(op, 1, true);
    await op.delete("Pod", "db-0");
    await settled(op, 1);
    assert.equal(valuesOf(await op.get("Secret", "copy")).url, valuesOf(await op.get("Secret", "password")).password);
  });

  it("ages an existing Secret from its creation, and rotates none that is off, denied or paused", async () => {
    const op = await useAging(cluster);
    await op.run(entry({ rotateAfter: "" }));
    await op.put("a");
    await op.ready("a");
    const first = await op.get("Secret", "password");
    await op.leap(50 * DAY);
    await op.run(entry());
    for (const spec of [{ other: 1 }, { rotateAfter: "60d" }]) {
      await op.put("a", spec);
      await op.ready("a");
    }
    await op.put("a", { rotateAfter: "60d", bad: true });
    await op.condition("a", "Stalled");
    await op.leap(200 * DAY);
    await op.put("a", { rotateAfter: "60d", bad: 2 });
    await op.condition("a", "Stalled");
    await op.put("a", { rotateAfter: "60d" }, { annotations: { [`${PREFIX}paused`]: "true" } });
    await op.condition("a", "Paused");
    assert.deepEqual(await op.get("Secret", "password"), first);

    await op.put("a", { rotateAfter: "60d" });
    await settled(op, 1);
    await op.put("a", { rotateAfter: "10ms" });
    assert.match((await op.condition("a", "Stalled")).message, /rotateAfter.*at least 1s/);
    assert.equal(countOf(await op.get("Secret", "password")), 1);
  });

  it("rotates once although the answer is lost and the cache is behind, and overwrites no edit", async () => {
    const op = await useAging(cluster);
    await op.run(entry({ workloads: statefulSet("password") }));
    await op.put("a", { rotateAfter: "1d" });
    await op.until("StatefulSet", "db", ({ status }) => status.readyReplicas === 1);
    const patches = { resource: "secrets", verb: "patch" };
    const catchUp = op.proxy.delayWatchEvents({ resource: "secrets" });
    op.proxy.before(patches, async () => {
      await op.patch("Secret", "password", { stringData: { password: "by hand" } });
    }, { times: 1 });
    op.proxy.resetMidReply(patches, { times: 2 });
    op.proxy.requests.length = 0;
    await op.leap(DAY);
    const rotated = await op.until("Secret", "password", (secret) => countOf(secret) === 1);
    await op.put("a", { rotateAfter: "1d", other: 1 });
    await op.ready("a");
    catchUp();
    await settled(op, 1, true);
    assert.deepEqual((await op.get("Secret", "password")).data, rotated.data);
    assert.equal(valuesOf(rotated)["password.previous"], "by hand");
    assert.equal(secretWrites(op).filter(({ status }) => status === 200).length, 1);
  });

  it("refuses to overwrite a key of the user's", async () => {
    const op = await useAging(cluster);
    await op.run(entry());
    await op.put("a", { rotateAfter: "1d" });
    await op.ready("a");
    await op.patch("Secret", "password", { stringData: { "password.previous": "mine" } });
    await op.leap(DAY);
    assert.match((await op.condition("a", "Stalled")).message, /would overwrite its key "password.previous"/);
    await op.patch("Secret", "password", { data: { "password.previous": null } });
    await settled(op, 1);
  });

  it("shows in a plan without its values, and costs nothing while it waits", async () => {
    const op = await useAging(cluster);
    await op.run(entry());
    await op.put("a", { rotateAfter: "9d" });
    await Promise.all([settled(op, 0), op.ready("a")]);
    await op.run(entry());
    const atRest = () =>
      eventually(() => {
        const { totalReconciles, queueDepth, workersActive } = op.report();
        return totalReconciles > 0 && queueDepth + workersActive === 0;
      });
    await atRest();
    op.proxy.requests.length = 0;
    await op.leap(8 * DAY);
    await atRest();
    assert.deepEqual(op.proxy.requests.filter(({ resource, query }) => resource === "secrets" && !query.watch), []);

    const before = await op.get("Secret", "password");
    const plan = await planOf(op, op.entryOf(entry({ rotateAfter: "rotateAfter: 7d" })), { clock: op.clock });
    const { message, fields } = plan.of("Secret", "password");
    assert.match(message, /new values, because it is older than its "rotateAfter"/);
    assert.ok(fields.some(({ path }) => path === "data.password") && fields.every(({ masked }) => masked));
    assert.deepEqual(await op.get("Secret", "password"), before);
  });
});

describe("a rotation with an operation", () => {
  const body = (operations) => `
    operatorBox:
      onReconcile:
        secrets:
          - id: next
            name: next
            once: true
            rotateAfter: "{{ .spec.rotateAfter }}"
            data: { password: "{{ randomAlphanumeric 32 }}" }
          - { id: published, name: published, data: { password: "{{ .children.next.data.password | b64dec }}" } }
          - { id: cert, name: cert, tls: { commonName: db, validFor: 600d } }
        deployments: [{ name: web, image: a, restartOn: [published] }]
      operations: ${operations}`;
  const ROTATE = `[{ name: rotate, trigger: { rotation: next }, holds: [published],
        steps: [{ name: learnt, until: ["{{ eq .spec.learnt .operation.to }}"], timeout: 9000h }] }]`;
  const passwordsOf = async (op, name) => valuesOf(await op.get("Secret", name));
  const running = (op) => op.until("App", "a", ({ status }) => !!status.operations?.current);

  it("publishes the password once the operation has set it, even where both are new to an old Secret", async () => {
    const op = await useAging(cluster);
    await op.run(body("[]"));
    await op.put("a", { learnt: 0 });
    await op.ready("a");
    const { password: old } = await passwordsOf(op, "published");
    await op.stop();
    await op.leap(10 * DAY);
    await op.put("a", { learnt: 0, rotateAfter: "9d" });
    await op.run(body(ROTATE));
    await running(op);
    const { password, "password.previous": previous } = await passwordsOf(op, "next");
    assert.deepEqual([previous, await passwordsOf(op, "published")], [old, { password: old }]);

    await op.put("a", { learnt: 1, rotateAfter: "9d" });
    await op.until("Secret", "next", ({ data }) => !data["password.previous"]);
    assert.deepEqual([await passwordsOf(op, "next"), await passwordsOf(op, "published")], [{ password }, { password }]);
    assert.equal((await op.list("ReplicaSet")).length, 2);
  });

  it("rotates on request, and puts off a renewal only until five sixths of the life", async () => {
    const op = await useAging(cluster);
    await op.run(body(ROTATE));
    await op.put("a", { learnt: 0 });
    await op.ready("a");
    await op.leap(390 * DAY);
    await op.patch("App", "a", { metadata: { annotations: { [`${PREFIX}operate`]: "rotate" } } });
    await running(op);
    await op.leap(100 * DAY);
    await op.put("a", { learnt: 0, other: 1 });
    await op.until("App", "a", ({ status }) => status.observedGeneration === 2);
    assert.equal(countOf(await op.get("Secret", "cert")), 0);
    await op.leap(10 * DAY);
    await op.until("Secret", "cert", (secret) => countOf(secret) === 1);
    assert.equal(countOf(await op.get("Secret", "next")), 1);
  });
});

describe("restartOn", () => {
  it("rolls a workload once for each change of content, and not for metadata or repaired drift", async () => {
    const op = await useAging(cluster);
    const body = (restartOn) => `
      operatorBox:
        onReconcile:
          deployments: [{ name: web, image: "web:{{ .spec.n }}", restartOn: ${restartOn} }]
          configMaps: [{ id: config, name: config, labels: { l: "{{ .spec.label }}" }, data: { n: "{{ .spec.n }}" } }]
          secrets: [{ id: pin, name: pin, data: { pin: "{{ .spec.pin }}" } }]`;
    async function templateAfter(spec) {
      await op.put("a", spec);
      await op.ready("a");
      return (await op.list("ReplicaSet")).length;
    }
    await op.run(body("[]"));
    assert.equal(await templateAfter({ n: 1, pin: 1 }), 1);
    await op.run(body("[config, pin]"));
    assert.equal(await templateAfter({ n: 1, pin: 1, label: "x" }), 2);
    assert.equal(await templateAfter({ n: 1, pin: 1, label: "y" }), 2);
    await op.patch("ConfigMap", "config", { data: { n: "drift" } });
    await op.until("ConfigMap", "config", ({ data }) => data.n === "1");
    await op.delete("ConfigMap", "config");
    await op.until("ConfigMap", "config");
    assert.equal(await templateAfter({ n: 1, pin: 1 }), 2);
    assert.equal(await templateAfter({ n: 2, pin: 2 }), 3);
    assert.equal(await templateAfter({ n: 2, pin: 3 }), 4);
  });
});
