import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { describe, it } from "node:test";
import { useAccount } from "../generate/rbac-support.ts";
import { calendarClock } from "../support/calendar-clock.ts";
import { afterTest } from "../support/cleanup.ts";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { condition, katalogOf } from "../support/operator.ts";
import { compileAll } from "../support/webhooks.ts";
import { job, runbook, STOP, useRunbook } from "./support.ts";

const cluster = await useCluster();
const UPGRADE = `[${job("dump")}, ${STOP}, ${job("load", "args: ['{{ .steps.dump.json.file }}']")}]`;
const DUMPED = { message: '{"file": "one.sql"}\n' };

describe("a run", () => {
  it("passes results on, and holds, repairs and releases its child, with the generated permissions", async () => {
    const book = await useRunbook(cluster, runbook(UPGRADE));
    const { op } = book;
    const { proxy } = await useAccount(cluster, op, await compileAll(katalogOf(book.entry())));
    await book.run(undefined, { kubeconfig: proxy.kubeconfig });
    await op.put("a", { version: "2" });
    await book.atStep("dump");
    assert.deepEqual(await book.server(), { image: "db:1", state: "up" });
    await book.end("dump", DUMPED);
    await book.atStep("load");
    await op.delete("ConfigMap", "a");
    await book.serves({ image: "db:1", state: "down" });
    assert.equal((await op.condition("a", "Ready", "False")).reason, "OperationRunning");

    assert.deepEqual((await book.end("load")).spec.containers[0].args, ["one.sql"]);
    assert.equal((await book.ended(1)).result, "Succeeded");
    assert.deepEqual(await book.server(), { image: "db:2", state: "up" });
    await op.ready("a");
    assert.equal((await book.jobs()).length, 2);
    // The server refuses an owner reference to a new CRD for a while, so only each request's last answer counts.
    const answers = new Map(proxy.requests.map(({ verb, path, status }) => [`${verb} ${path}`, status]));
    assert.deepEqual([...answers].filter(([, status]) => status === 403), []);
  });

  it("that fails says where and why without a secret, and leaves its child as it was", async () => {
    const more = `
  onCreate:
    secrets: [{ name: key, once: true, data: { password: "{{ randomAlphanumeric 24 }}" } }]`;
    const own = job("own", "envFrom: [{ secretRef: { name: key } }]");
    const other = job("other", "envFrom: [{ secretRef: { name: foreign } }]");
    const book = await useRunbook(cluster, runbook(`[${STOP}, ${own}]\n      onFailure: [${other}]`, { more }));
    const { op } = book;
    const password = atob((await op.get("Secret", "key")).data.password);
    await op.put("a", { version: "2" });
    await book.end("own", { exitCode: 3, message: `cannot log in with ${password}` });
    await book.end("other", { exitCode: 4, message: "a-foreign-secret" });
    const { message } = await op.condition("a", "OperationFailed");
    assert.match(
      message,
      /"upgrade" failed at step "own": Job \S+ failed with exit code 3: cannot log in with \(masked\)/,
    );
    assert.match(message, /step "other" failed too: Job \S+ failed with exit code 4\. Its pod's log says why/);
    assert.match((await op.condition("a", "Stalled")).message, /run: ork operate \S+ \S+ upgrade --retry$/);
    assert.deepEqual(await book.server(), { image: "db:1", state: "up" });
    const told = JSON.stringify([await op.list("ControllerRevision"), await op.events(), op.log.records]);
    assert.ok(!told.includes(password) && !told.includes("a-foreign-secret"));

    await book.ask("upgrade --retry");
    await book.end("own");
    assert.equal((await book.ended(2)).result, "Succeeded");
    await eventually(async () => assert.equal((await book.jobs()).length, 1));
  });

  it("makes each Job once, though the runtime is killed after every write", async () => {
    const steps = `[${job("one")}, ${STOP}, { name: mark, status: { at: "{{ .operation.run }}" } }, ${job("two")}]`;
    const book = await useRunbook(cluster, runbook(steps), { manualPods: false });
    const { op } = book;
    await op.stop();
    await op.put("a", { version: "2" });
    await book.ask("upgrade");
    const isWrite = ({ method, resource, path }) =>
      method !== "GET" && resource !== "events" && path.includes(op.namespace);
    const states = [];
    let kills = 0;
    for (; condition(await op.get("App", "a"), "Ready").observedGeneration < 2 || !await isReady(); kills++) {
      const before = op.proxy.matching(isWrite).length;
      const isLater = (request) => op.proxy.matching(isWrite).indexOf(request) > before;
      const offs = [op.proxy.answer(isLater, 503), op.proxy.resetMidReply(isWrite, { times: 1 })];
      await book.run();
      await eventually(() => op.proxy.matching(isWrite)[before]?.status !== undefined);
      await op.stop();
      for (const off of offs) off();
      states.push(Object.values(await book.server()).join(" "));
    }
    async function isReady() {
      return condition(await op.get("App", "a"), "Ready").status === "True";
    }
    assert.ok(kills >= 12, `${kills} kills`);
    assert.deepEqual(states.filter((state, at) => state !== states[at - 1]), ["db:1 up", "db:1 down", "db:2 up"]);
    assert.equal(op.proxy.writes({ resource: "jobs" }).filter(({ status }) => status !== 503).length, 2);
    const { status } = await op.get("App", "a");
    assert.deepEqual([status.at, status.operations.recent.length, (await book.jobs()).length], [1, 1, 2]);
  });

  it("isn't undone by a new leader whose cache is behind", async () => {
    const book = await useRunbook(cluster, runbook(UPGRADE));
    const { op } = book;
    await op.put("a", { version: "2" });
    await book.atStep("dump");
    await op.stop();
    const [record] = await op.list("ControllerRevision");
    await book.run();
    await book.end("dump", DUMPED);
    await book.atStep("load");
    await op.stop();

    const isList = ({ verb, resource, query }) =>
      verb === "list" && resource === "controllerrevisions" && !/rollout/.test(query.labelSelector);
    const { resourceVersion } = record.metadata;
    const body = {
      apiVersion: "apps/v1",
      kind: "ControllerRevisionList",
      metadata: { resourceVersion },
      items: [record],
    };
    op.proxy.answer(isList, 200, { body: JSON.stringify(body), times: 1 });
    const catchUp = op.proxy.delayWatchEvents({ resource: "controllerrevisions" });
    op.proxy.requests.length = 0;
    await book.run();
    await eventually(() => op.proxy.matching({ verb: "get", name: record.metadata.name }).length > 0);
    catchUp();
    await book.end("load");
    await book.ended(1);
    assert.equal(op.proxy.writes({ resource: "configmaps" }).length, 1);
    assert.deepEqual(op.proxy.writes({ resource: "jobs" }), []);
  });

  it("isn't moved on by a status, a state or a Job that the CR's author writes", async () => {
    const book = await useRunbook(cluster, runbook(UPGRADE));
    const { op } = book;
    await op.put("a", { version: "2" });
    await book.atStep("dump");
    const [real] = await book.jobs("dump");
    await op.stop();
    const operations = { current: null, recent: [{ name: "upgrade", run: 1, result: "Succeeded" }] };
    await op.patch("App", "a", { status: { operations } }, { subresource: "status" });
    await op.patch("App", "a", { metadata: { annotations: null } });
    await op.delete("Job", real.metadata.name);
    await op.gone("Job", real.metadata.name);
    const { name, annotations, ownerReferences, labels } = real.metadata;
    const template = { spec: { restartPolicy: "Never", containers: [{ name: "main", image: "true" }] } };
    await op.apply({ kind: "Job", metadata: { name, annotations, ownerReferences, labels }, spec: { template } });
    await book.run();
    assert.match((await op.condition("a", "OperationFailed")).message, /"dump": Job \S+ was deleted before it ended/);
    assert.equal((await book.ended(1)).result, "Failed");
    assert.deepEqual(await book.server(), { image: "db:1", state: "up" });
  });

  it("ends before its deleted CR goes, unless it is abandoned", async () => {
    const book = await useRunbook(cluster, runbook(UPGRADE));
    const { op } = book;
    await op.put("a", { version: "2" });
    await book.atStep("dump");
    await op.delete("App", "a");
    await book.end("dump", DUMPED);
    await book.atStep("load");
    await book.serves({ image: "db:1", state: "down" });
    assert.match((await op.condition("a", "Ready", "False")).message, /To cut it short, run: .* upgrade --abandon$/);
    await book.ask("upgrade --abandon");
    await op.gone("App", "a");
    assert.deepEqual([await book.jobs(), await book.server()], [[], undefined]);
  });

  it("waits out a refusal of its Job that passes, and fails on one that doesn't", async () => {
    const book = await useRunbook(cluster, runbook(`[${job("one")}, ${job("two")}]`));
    const { op } = book;
    const isJobWrite = ({ method, resource }) => method !== "GET" && resource === "jobs";
    const refuse = (message) => op.proxy.answer(isJobWrite, 403, { message });
    const accept = refuse("cannot set blockOwnerDeletion in this case because cannot find RESTMapping");
    await op.put("a", { version: "2" });
    assert.match((await book.atStep("one")).status.operations.current.message, /its Job to be accepted.*RESTMapping/);
    accept();
    await op.until("App", "a", ({ status }) => /Job \S+ to end/.test(status.operations.current.message));

    refuse("exceeded quota: jobs");
    await book.end("one");
    const { step, message } = await book.ended(1);
    assert.deepEqual([step, message.endsWith("exceeded quota: jobs")], ["two", true]);
  });

  it("doesn't hold up the deletion of its namespace", async () => {
    const book = await useRunbook(cluster, runbook("[{ name: never, until: ['{{ false }}'] }]"));
    const { op } = book;
    await op.put("a", { version: "2" });
    await book.atStep("never");
    await op.delete("Namespace", op.namespace);
    await op.gone("App", "a");
  });

  it("quotes what it waits for, and counts a for though its CR has been deleted", async () => {
    const clock = calendarClock("2030-01-01T00:00:00Z");
    // A reconcile's own deadline is 5 minutes, and must not be taken for this timer.
    const steps = `[${job("one")}, { name: calm, until: [{ field: spec.version, equals: "2", for: 4m }] }]`;
    const book = await useRunbook(cluster, runbook(steps), { clock });
    const { op } = book;
    await op.put("a", { version: "2" });
    await book.atStep("one");
    await op.delete("App", "a");
    await book.end("one");
    assert.match(
      (await book.atStep("calm")).status.operations.current.message,
      /^Waiting for the condition { field: spec.version, equals: "2", for: 4m } \(katalog.yaml:\d+:\d+\)$/,
    );
    await eventually(() => clock.timersAt("2030-01-01T00:04:00Z") === 1);
    await clock.advance(4 * 60_000);
    await op.gone("App", "a");
  });

  it("takes no step while its CR is paused, and counts one that succeeded meanwhile however late", async () => {
    const clock = calendarClock(Date.now());
    const steps = `[${job("one", "", "timeout: 1m")}, ${job("two", "", "timeout: 1m")}]`;
    const book = await useRunbook(cluster, runbook(steps), { clock });
    const { op } = book;
    const pause = (value) =>
      op.patch("App", "a", { metadata: { annotations: { "orkestra.orkspace.io/paused": value } } });
    await op.put("a", { version: "2" });
    await book.atStep("one");
    await pause("true");
    await op.condition("a", "Paused");
    await book.end("one");
    await eventually(async () => !!condition((await book.jobs("one"))[0], "Complete"));
    await clock.advance(3_600_000);
    assert.deepEqual(await book.jobs("two"), []);

    await pause(null);
    await book.atStep("two");
    await eventually(() => clock.timersAt(clock.date().getTime() + 60_000) === 1);
    await clock.advance(60_000);
    assert.match((await book.ended(1)).message, /^after 1m it was still waiting for Job \S+ to end$/);
    assert.deepEqual(await book.jobs("two"), []);
  });

  it("repeats a call with the same key, and keeps a parameter within its place in the URL", async () => {
    const calls = [];
    const server = createServer((request, response) => {
      calls.push([request.url, request.headers["idempotency-key"]]);
      response.writeHead(calls.length === 1 ? 503 : 200).end('{"id": 7}');
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    afterTest(() => server.close().closeAllConnections());
    const url = `http://127.0.0.1:${server.address().port}/jobs/{{ .operation.parameters.name }}`;
    const steps = `[{ name: call, http: { url: "${url}", method: POST }, retries: 1 },
        { name: note, status: { id: "{{ .steps.call.json.id }}" } }]`;
    const book = await useRunbook(cluster, runbook(steps));
    await book.ask("upgrade name=../a?b");
    assert.equal((await book.ended(1)).result, "Succeeded");
    const { status, metadata } = await book.op.get("App", "a");
    assert.deepEqual(calls, Array(2).fill(["/jobs/..%2Fa%3Fb", `${metadata.uid}-1-call-0`]));
    assert.deepEqual([status.id, metadata.annotations["orkestra.orkspace.io/operate"]], [7, undefined]);
  });
});

describe("a trigger", () => {
  it("makes no requests until its schedule comes, and one run makes up for an outage", async () => {
    const clock = calendarClock("2030-01-01T00:00:00Z");
    const more =
      `    - { name: tick, trigger: { schedule: "0 3 * * *" }, steps: [{ name: mark, status: { at: "{{ now }}" } }] }`;
    const book = await useRunbook(cluster, runbook(`[${STOP}]`, { more }), { clock });
    const { op } = book;
    const waitsFor = (time) => eventually(() => clock.timersAt(time) === 1 && op.report().workersActive === 0);
    await waitsFor("2030-01-01T03:00:00Z");
    op.proxy.requests.length = 0;
    await clock.advance(179 * 60_000);
    await waitsFor("2030-01-01T03:00:00Z");
    assert.deepEqual(op.proxy.requests.filter(({ query, path }) => !query.watch && !path.endsWith("/events")), []);
    await clock.advance(60_000);
    assert.equal((await book.ended(1)).startedAt, "2030-01-01T03:00:00Z");

    await op.stop();
    await clock.advance(100 * 3_600_000);
    await book.run();
    await book.ended(2);
    await waitsFor("2030-01-06T03:00:00Z");
    const { status } = await op.get("App", "a");
    assert.deepEqual([status.at, status.operations.recent.length], ["2030-01-05T07:00:00Z", 2]);
  });

  it("sees a change that was made during an outage, and keeps it through a rename", async () => {
    const book = await useRunbook(cluster, runbook(UPGRADE));
    await book.op.stop();
    await book.op.put("a", { version: "2" });
    await book.run(runbook(UPGRADE).replace("name: upgrade", "name: migrate"));
    await book.atStep("dump");
    assert.deepEqual(await book.server(), { image: "db:1", state: "up" });
  });

  it("on a rotation keeps the published password and the previous one until its run has succeeded", async () => {
    const more = `    - { name: rotate, trigger: { rotation: next }, holds: [published], steps: [${job("teach")}] }
  onCreate:
    secrets:
      - { id: next, name: next, once: true, data: { password: "{{ randomAlphanumeric 24 }}" } }
      - { id: published, name: published, reconcile: true, data: { password: "{{ .children.next.data.password | b64dec }}" } }`;
    const book = await useRunbook(cluster, runbook(`[${STOP}]`, { more }));
    const { op } = book;
    const data = async (name) => (await op.get("Secret", name)).data;
    const { password } = await data("published");
    await book.ask("rotate");
    await book.end("teach", { exitCode: 1 });
    await op.condition("a", "Stalled");
    const next = await data("next");
    assert.notEqual(next.password, password);
    assert.deepEqual([next["password.previous"], await data("published")], [password, { password }]);

    await book.ask("rotate --retry");
    await book.end("teach");
    await book.ended(2);
    assert.deepEqual(await data("published"), { password: next.password });
    await eventually(async () => assert.deepEqual(await data("next"), { password: next.password }));
  });
});
