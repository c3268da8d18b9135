import assert from "node:assert/strict";
import { test } from "node:test";
import { systemClock } from "../../src/common/clock.ts";
import { useAccount } from "../generate/rbac-support.ts";
import { planOf } from "../plan/support.ts";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { compile, katalogOf, snapshotOf, useOperator } from "../support/operator.ts";
import { useServer } from "./support.ts";

const cluster = await useCluster();

async function setUp(reply) {
  const op = await useOperator(cluster);
  await op.crd();
  return { op, api: await useServer(reply) };
}

/** The real clock, whose timers can be brought forward. */
function movableClock() {
  const timers = new Set();
  let ahead = 0;
  return {
    ...systemClock,
    date: () => new Date(Date.now() + ahead),
    after(ms, callback) {
      const timer = { ms, fire: () => (cancel(), timers.delete(timer) && callback()) };
      timers.add(timer);
      const cancel = systemClock.after(ms, timer.fire);
      return () => (timers.delete(timer), cancel());
    },
    /** Fires only the timers that were set for about this long. */
    async skip(ms) {
      const due = () => [...timers].filter((timer) => timer.ms <= ms && timer.ms > ms * 0.99);
      await eventually(() => due().length > 0);
      ahead += ms;
      for (const timer of due()) timer.fire();
    },
  };
}

const askAgain = (op, name) =>
  op.patch("App", name, { metadata: { annotations: { "orkestra.orkspace.io/request-test": "{}" } } });

test("an answer reaches children and status, and is asked for again only when cacheFor has passed", async () => {
  let count = 0;
  const { op, api } = await setUp(() => [200, { count: ++count }]);
  const entry = op.entry(
    `
    operatorBox:
      onReconcile:
        external: [{ name: flags, url: "${api.url}/{{ .spec.id }}", cacheFor: 2h }]
        configMaps: [{ name: settings, data: { count: "{{ .external.flags.json.count }}" } }]
      status: { fields: [{ path: count, value: "{{ .external.flags.json.count }}" }] }`,
    "App",
    { resync: "0" },
  );
  const clock = movableClock();
  await op.start(entry, { clock });
  await op.put("a", { id: "x" });
  await op.ready("a");
  await op.put("a", { id: "x", other: true });
  await op.ready("a");
  await op.delete("ConfigMap", "settings");
  await op.until("ConfigMap", "settings", ({ data }) => data.count === "1");
  assert.deepEqual(api.lines(), ["GET /x"]);

  await clock.skip(7_200_000);
  await op.until("App", "a", ({ status }) => status.count === 2);
  await op.put("a", { id: "y" });
  await op.until("ConfigMap", "settings", ({ data }) => data.count === "3");
  assert.deepEqual(api.lines(), ["GET /x", "GET /x", "GET /y"]);
});

for (const continueOnError of [false, true]) {
  test(`a failure takes nothing away, with continueOnError: ${continueOnError}`, async () => {
    const { op, api } = await setUp(() => [200, { on: true, names: ["one"] }]);
    const entry = op.entry(`
      operatorBox:
        deleteWhen: ["{{ not .external.flags.json.on }}", "{{ .external.flags.error }}"]
        onReconcile:
          external: [{ name: flags, url: "${api.url}", continueOnError: ${continueOnError} }]
          configMaps:
            - { name: "on", when: ["{{ .external.flags.json.on }}"] }
            - { name: plain, data: { a: "{{ .spec.a }}" } }
          serviceAccounts: [{ name: "{{ .item }}", forEach: { field: "{{ .external.flags.json.names | default list }}" } }]
          roles:
            - { name: "on", when: ["{{ .external.flags.json.on }}"], rules: [] }
            - { name: "{{ .item }}", forEach: { field: "{{ .external.flags.json.names | default list }}" }, rules: [] }
          patches:
            - { apiVersion: v1, kind: ConfigMap, metadata: { name: theirs }, data: { a: b }, when: ["{{ .external.flags.json.on }}"] }
        status: { fields: [{ path: error, value: "{{ .external.flags.error }}" }] }`);
    await op.apply({ kind: "ConfigMap", metadata: { name: "theirs" } });
    await op.start(entry);
    await op.put("a", { a: "1" });
    await op.ready("a");

    api.reply = () => [503, { on: false, names: [] }];
    const mark = op.proxy.requests.length;
    await op.start(entry);
    await op.put("a", { a: "2" });
    const error = `GET ${api.url}: the server answered 503 Service Unavailable`;
    if (continueOnError) {
      await op.ready("a");
      assert.equal((await op.get("App", "a")).status.error, error);
    } else {
      const { reason, message } = await op.condition("a", "Reconciling");
      assert.deepEqual([reason, message], ["CallFailed", `The call "flags" failed: ${error}`]);
    }
    await op.resyncs(1);
    assert.deepEqual(op.proxy.requests.slice(mark).filter(({ method }) => method === "DELETE"), []);
    assert.equal((await op.get("ConfigMap", "plain")).data.a, continueOnError ? "2" : "1");
    assert.deepEqual((await op.get("ConfigMap", "theirs")).data, { a: "b" });

    api.reply = () => [200, { on: false, names: [] }];
    for (const [kind, name] of [["ConfigMap", "on"], ["ServiceAccount", "one"], ["Role", "on"], ["Role", "one"]]) {
      await op.gone(kind, name);
    }
    await op.until("ConfigMap", "theirs", ({ data }) => !data);
    await op.ready("a");
  });
}

test("a call with an effect is made once for each request, across restarts, and onDelete's holds the CR", async () => {
  const { op, api } = await setUp(() => [api.requests.length === 1 ? 500 : 201]);
  const entry = op.entry(`
    operatorBox:
      onReconcile:
        external: [{ name: add, url: "${api.url}/sites", method: POST, body: { host: "{{ .spec.host }}" } }]
      onDelete:
        external: [{ name: remove, url: "${api.url}/sites/{{ .spec.host }}", method: DELETE }]
      status: { fields: [{ path: code, value: "{{ .external.add.status }}" }] }`);
  const { proxy } = await useAccount(cluster, op, snapshotOf(await compile(katalogOf(entry))));
  const start = () => op.start(entry, { kubeconfig: proxy.kubeconfig });
  await start();
  for (const host of ["x", "y", "x"]) {
    await op.put("a", { host });
    await op.ready("a");
  }
  await start();
  await op.put("a", { host: "x", other: true });
  await op.ready("a");
  assert.equal((await op.get("App", "a")).status.code, 201);
  assert.deepEqual(api.requests.map(({ body }) => JSON.parse(body).host), ["x", "x", "y", "x"]);
  const keys = api.requests.map(({ headers }) => headers["idempotency-key"]);
  assert.deepEqual(keys.map((key) => keys.indexOf(key)), [0, 0, 2, 3]);

  api.requests.length = 0;
  api.reply = () => [500];
  await op.delete("App", "a");
  assert.match((await op.condition("a", "Ready", "False")).message, /The call "remove" failed/);
  api.reply = () => [204];
  await op.gone("App", "a");
  assert.deepEqual([...new Set(api.lines())], ["DELETE /sites/x"]);
});

test("a token comes from its Secret, and shows nowhere", async () => {
  const TOKEN = "a-very-secret-token";
  const { op, api } = await setUp(({ headers }) => [headers.authorization === `Bearer ${TOKEN}` ? 200 : 401, headers]);
  const entry = op.entry(
    `
    operatorBox:
      onReconcile:
        external: [{ name: me, url: "${api.url}", auth: { secretRef: { name: login, key: token } } }]
      status: { fields: [{ path: body, value: "{{ .external.me.body }}" }] }`,
    "App",
    { resync: "0" },
  );
  const { proxy } = await useAccount(cluster, op, snapshotOf(await compile(katalogOf(entry))));
  await op.start(entry, { kubeconfig: proxy.kubeconfig });
  await op.put("a");
  assert.match((await op.condition("a", "Ready", "False")).message, /the Secret \S+\/login is missing$/);
  assert.deepEqual(api.requests, []);
  await op.apply({ kind: "Secret", metadata: { name: "login" }, stringData: { token: `not-${TOKEN}` } });
  await eventually(async () => assert.match((await op.condition("a", "Ready", "False")).message, /401/));
  await op.apply({ kind: "Secret", metadata: { name: "login" }, stringData: { token: TOKEN } });
  await op.ready("a");
  await eventually(async () => (await op.events("CallFailed")).length > 0);
  const cr = await op.get("App", "a");
  assert.match(cr.status.body, /Bearer \(masked\)/);
  assert.ok(!JSON.stringify([cr, await op.events(), op.log.records]).includes(TOKEN));
});

test("a token may be in a child, and ork reconcile asks again", async () => {
  const { op, api } = await setUp();
  const entry = `
    operatorBox:
      onReconcile:
        external: [{ name: me, url: "${api.url}", auth: { secretRef: { name: login, key: token } } }]
        secrets: [{ name: login, data: { token: its-own-token } }]`;
  await op.start(op.entry(entry, "App", { resync: "0" }));
  await op.put("a");
  await op.ready("a");
  assert.deepEqual(api.requests.map(({ headers }) => headers.authorization), ["Bearer its-own-token"]);
  await askAgain(op, "a");
  await eventually(() => api.requests.length === 2);
});

test("a request that follows from its own answer is held up", async () => {
  const { op, api } = await setUp(() => [200, `${api.requests.length}`]);
  await op.start(op.entry(`
    operatorBox:
      onReconcile:
        external: [{ name: next, url: '${api.url}/{{ .children.last.data.n | default "none" }}', cacheFor: 1h }]
        configMaps: [{ id: last, name: last, data: { n: "{{ .external.next.body }}" } }]`));
  await op.put("a");
  await op.until("App", "a", ({ status }) => /request keeps changing/.test(JSON.stringify(status)));
  await op.resyncs();
  assert.equal(api.requests.length, 11);
});

test("nothing is sent for a denied spec, a paused CR, a plan or a look at a CR", async () => {
  const { op, api } = await setUp(() => [200, { on: true }]);
  const entryOf = (path) =>
    op.entry(`
    validation: { rules: [{ field: spec.id, notEquals: bad }] }
    operatorBox:
      onReconcile:
        external: [{ name: flags, url: "${api.url}/${path}/{{ .spec.id }}", cacheFor: 1h }]
        configMaps: [{ name: "{{ .metadata.name }}", when: ["{{ .external.flags.json.on }}"] }]`);
  await op.start(entryOf("v1"));
  await op.put("denied", { id: "bad" });
  await op.put("paused", { id: "paused" }, { annotations: { "orkestra.orkspace.io/paused": "true" } });
  await op.put("a", { id: "good" });
  await op.ready("a");
  await op.put("a", { id: "bad" });
  for (const name of ["a", "denied"]) await op.condition(name, "Stalled");
  await op.put("a", { id: "good" });
  await op.ready("a");

  const plan = await planOf(op, entryOf("v2"));
  assert.deepEqual(plan.lines.filter((line) => !line.includes("denied")), []);
  assert.match(plan.text, /would make the call "flags", a GET to http:/);
  assert.deepEqual(api.lines(), ["GET /v1/good"]);
});

test("what a failed call leaves of a manifest replaces nothing, unless the manifest reads its error", async () => {
  const { op, api } = await setUp(() => [503]);
  const entry = `
    operatorBox:
      onReconcile:
        external: [{ name: flags, url: "${api.url}", continueOnError: true }]
        configMaps:
          - { name: whole, data: { a: "{{ .external.flags.body }}" } }
          - { name: default, data: { a: '{{ .external.flags.json.a | default "none" }}' } }
          - { name: handled, data: { a: "{{ if .external.flags.error }}down{{ else }}{{ .external.flags.json.a }}{{ end }}" } }
        secrets: [{ name: once, once: true, data: { a: "{{ .external.flags.body }}" } }]
        patches: [{ apiVersion: v1, kind: ConfigMap, metadata: { name: theirs }, data: { a: "{{ .external.flags.body }}" } }]`;
  const values = () =>
    Promise.all(
      ["whole", "default", "handled", "theirs"].map(async (name) => (await op.get("ConfigMap", name)).data?.a),
    );
  async function answer(reply, edit) {
    api.reply = () => reply;
    await op.put("a", { edit });
    const ready = await op.condition("a", "Ready", reply[0] === 200 ? "True" : "False");
    if (reply[0] !== 200) assert.match(ready.message, /is waiting for a good answer to the call "flags"/);
  }
  await op.apply({ kind: "ConfigMap", metadata: { name: "theirs" } });
  await op.start(op.entry(entry, "App", { resync: "0" }));
  await answer([503], 1);
  assert.deepEqual(await values(), ["", "none", "down", undefined]);
  assert.equal(await op.get("Secret", "once"), undefined);
  await answer([200, { a: "1" }], 2);
  assert.deepEqual(await values(), ['{"a":"1"}', "1", "1", '{"a":"1"}']);
  await answer([503, { a: "" }], 3);
  assert.deepEqual(await values(), ['{"a":"1"}', "1", "down", '{"a":"1"}']);
});

test("a restart repeats no call whose answer the record may keep, and nor does an edit one in onCreate", async () => {
  const { op, api } = await setUp(() => [201, { id: `id-${api.requests.length}`, token: "a-minted-token" }]);
  const post = (name) => `{ name: ${name}, url: "${api.url}/${name}", method: POST, body: { n: "{{ .spec.n }}" } }`;
  const entry = op.entry(`
    operatorBox:
      onCreate: { external: [${post("account")}, ${post("login")}] }
      onReconcile:
        secrets: [{ name: login, data: { token: "{{ .external.login.json.token }}" } }]
      onDelete:
        external: [{ name: close, url: "${api.url}/account/{{ .external.account.json.id }}", method: DELETE }]
      status:
        fields: [{ path: id, value: '{{ .external.account.json.id }} {{ .external.account.json.plan | default "free" }}' }]`);
  await op.start(entry);
  for (const n of [1, 2]) {
    await op.put("a", { n });
    await op.ready("a");
  }
  assert.deepEqual(api.lines(), ["POST /account", "POST /login"]);
  assert.ok(!JSON.stringify(await op.list("ControllerRevision")).includes("a-minted-token"));

  await op.start(entry);
  await op.put("a", { n: 3 });
  await op.ready("a");
  assert.equal((await op.get("App", "a")).status.id, "id-1 free");
  assert.equal(api.requests[2].headers["idempotency-key"], api.requests[1].headers["idempotency-key"]);
  await op.delete("App", "a");
  await op.gone("App", "a");
  assert.deepEqual(api.lines().slice(2), ["POST /login", "DELETE /account/id-1"]);
});

test("a Secret's value that a template has sent is taken out of the answer", async () => {
  const { op, api } = await setUp(({ url, headers }) => [200, `${url} ${headers["x-key"]} ${headers["x-plain"]}`]);
  await op.apply({
    kind: "Secret",
    metadata: { name: "login" },
    stringData: { a: "first-secret", b: "second secret" },
  });
  await op.start(op.entry(`
    operatorBox:
      cross: [{ as: login, apiVersion: v1, kind: Secret, selector: { name: login } }]
      onReconcile:
        external:
          - name: me
            url: "${api.url}/?key={{ .cross.login.data.b | b64dec }}"
            headers: { X-Key: "{{ .cross.login.data.a | b64dec }}", X-Plain: nothing-secret }
      status: { fields: [{ path: body, value: "{{ .external.me.body }}" }] }`));
  await op.put("a");
  await op.ready("a");
  assert.equal((await op.get("App", "a")).status.body, "/?key=(masked) (masked) nothing-secret");
});

test("a deletion takes back what a server may have done, and doesn't wait for what it has refused", async () => {
  const { op, api } = await setUp(({ url }) => [url === "/refused" ? 422 : 504]);
  await op.start(op.entry(`
    operatorBox:
      onCreate: { external: [{ name: add, url: "${api.url}/{{ .metadata.name }}", method: POST }] }
      onDelete: { external: [{ name: remove, url: "${api.url}/{{ .external.add.json.id }}", method: DELETE }] }`));
  for (const name of ["refused", "unknown"]) {
    await op.put(name);
    await op.condition(name, "Ready", "False");
  }
  await op.delete("App", "refused");
  await op.gone("App", "refused");
  await op.delete("App", "unknown");
  api.reply = () => [200, { id: "7" }];
  await op.gone("App", "unknown");
  assert.deepEqual(api.lines().filter((line) => line.startsWith("DELETE")), ["DELETE /7"]);
});

test("a token that a once Secret has is issued only once", async () => {
  const { op, api } = await setUp(() => [201, { token: "a-minted-token" }]);
  const entry = op.entry(`
    operatorBox:
      onCreate:
        external: [{ name: issue, url: "${api.url}", method: POST, when: ["{{ not .children.login }}"] }]
        secrets: [{ id: login, name: login, once: true, data: { token: "{{ .external.issue.json.token }}" } }]`);
  for (const n of [1, 2]) {
    await op.start(entry);
    await op.put("a", { n });
    await op.ready("a");
  }
  assert.equal(atob((await op.get("Secret", "login")).data.token), "a-minted-token");
  assert.equal(api.requests.length, 1);
});
