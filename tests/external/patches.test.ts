import assert from "node:assert/strict";
import { test } from "node:test";
import { formatReplaced, replacedKeyOf } from "../../src/metadata/patch-marks.ts";
import { useAccount } from "../generate/rbac-support.ts";
import { planOf } from "../plan/support.ts";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { compile, katalogOf, snapshotOf, useOperator } from "../support/operator.ts";

const cluster = await useCluster();

async function setUp() {
  const op = await useOperator(cluster);
  await op.crd();
  return op;
}

const entryOf = (op, patches, resync = "0") =>
  op.entry(`operatorBox: { onReconcile: { patches: [${patches.replaceAll("\n", " ")}] } }`, "App", { resync });

const ON_MAP = '{ apiVersion: v1, kind: ConfigMap, metadata: { name: "{{ .spec.name }}" }, data: "{{ .spec.data }}" }';
const FORCED = ON_MAP.replace("{ api", "{ force: true, api");

const map = (op, data, name = "shared") => op.apply({ kind: "ConfigMap", metadata: { name }, data }, "helm");
const has = (op, data, name = "shared") => op.until("ConfigMap", name, (found) => assert.deepEqual(found.data, data));
const put = (op, name, data, target = "shared") => op.put(name, { name: target, data });

async function remove(op, name) {
  await op.delete("App", name);
  await op.gone("App", name);
}

/** All but what any write changes. */
function contentOf({ metadata: { resourceVersion: _, generation: __, managedFields, ...metadata }, ...rest }) {
  const owners = managedFields.filter(({ subresource }) => !subresource);
  const { "deployment.kubernetes.io/revision": ___, ...annotations } = metadata.annotations ?? {};
  return {
    ...rest,
    status: undefined,
    metadata: { ...metadata, annotations },
    owners: Object.fromEntries(owners.map(({ manager, operation, fieldsV1 }) => [`${manager} ${operation}`, fieldsV1])),
  };
}

test("CRs share an object, and each takes off its own fields, also after a restart", async () => {
  const op = await setUp();
  const entry = entryOf(op, ON_MAP);
  const { proxy, manifests } = await useAccount(cluster, op, snapshotOf(await compile(katalogOf(entry))));
  const rules = manifests.flatMap(({ rules = [] }) => rules).filter(({ resources }) =>
    resources.includes("configmaps")
  );
  assert.deepEqual(rules.flatMap(({ verbs }) => verbs).sort(), ["get", "list", "patch", "watch"]);
  const start = () => op.start(entry, { kubeconfig: proxy.kubeconfig });
  const original = await map(op, { theirs: "1" });
  await map(op, { theirs: "2" }, "other");
  await start();
  const names = ["a", "b", "c", "d"];
  await Promise.all(names.map((name) => put(op, name, { [name]: "x", both: "same", theirs: "1" })));
  await has(op, { theirs: "1", a: "x", b: "x", c: "x", d: "x", both: "same" });
  for (const name of names) await op.ready(name);

  await op.stop();
  await put(op, "a", { renamed: "x" });
  await put(op, "b", { b: "x" }, "other");
  await op.delete("App", "c");
  await start();
  await has(op, { theirs: "1", renamed: "x", d: "x", both: "same" });
  await has(op, { theirs: "2", b: "x" }, "other");

  await op.start(op.entry("operatorBox: { onReconcile: {} }"), { kubeconfig: proxy.kubeconfig });
  await eventually(async () => assert.deepEqual(contentOf(await op.get("ConfigMap", "shared")), contentOf(original)));
  await has(op, { theirs: "2" }, "other");
});

test("a patch waits for its object, is repaired by watch, and costs nothing at rest", async () => {
  const op = await setUp();
  await op.start(entryOf(op, ON_MAP));
  await put(op, "a", { a: "x" });
  assert.match((await op.condition("a", "Reconciling")).message, /waiting for ConfigMap \S+\/shared to exist/);
  await map(op, { theirs: "1" });
  await op.ready("a");
  await op.patch("ConfigMap", "shared", { data: { a: null } });
  await has(op, { theirs: "1", a: "x" });
  await op.delete("ConfigMap", "shared");
  await op.condition("a", "Reconciling");
  assert.equal(await op.get("ConfigMap", "shared"), undefined);
  await map(op, { theirs: "2" });
  await has(op, { theirs: "2", a: "x" });
  await op.ready("a");

  await op.stop();
  const mark = op.proxy.requests.length;
  await op.start(entryOf(op, ON_MAP, "100ms"));
  await map(op, { theirs: "3" });
  await op.resyncs();
  assert.deepEqual(op.proxy.requests.slice(mark).filter(({ name }) => name === "shared"), []);
  await op.delete("ConfigMap", "shared");
  await remove(op, "a");
  assert.equal(await op.get("ConfigMap", "shared"), undefined);
});

test("another writer's value stays, and the CR says whose it is", async () => {
  const op = await setUp();
  await map(op, { mode: "theirs" });
  await op.start(entryOf(op, ON_MAP));
  await put(op, "a", { mode: "mine", more: "x" });
  const { reason, message } = await op.condition("a", "Stalled");
  assert.equal(reason, "Conflict");
  assert.match(message, /data\.mode is set by "helm"\. To replace it, set "force: true"/);
  await has(op, { mode: "theirs" });
  await map(op, {});
  await has(op, { mode: "mine", more: "x" });
  await op.ready("a");

  await op.patch("ConfigMap", "shared", { data: { mode: "edited" } });
  assert.match((await op.condition("a", "Stalled")).message, /data\.mode is set by "someone"/);
  await remove(op, "a");
  await has(op, { mode: "edited" });
});

test("a forced value comes back when the last CR that shares the field has gone", async () => {
  const op = await setUp();
  const original = await map(op, { mode: "theirs" });
  await op.start(entryOf(op, FORCED));
  for (const name of ["a", "b"]) {
    await put(op, name, { mode: "one" });
    await op.ready(name);
  }
  await put(op, "a", { mode: "two" });
  assert.match((await op.condition("a", "Stalled")).message, /data\.mode is set by another CR's patch$/);
  await has(op, { mode: "one" });
  await put(op, "b", { mode: "two" });
  for (const name of ["a", "b"]) await op.ready(name);
  await op.start(entryOf(op, FORCED));
  await remove(op, "b");
  await has(op, { mode: "two" });
  await remove(op, "a");
  assert.deepEqual(contentOf(await op.get("ConfigMap", "shared")), contentOf(original));
});

test("a writer that takes a forced field back keeps it, until someone asks", async () => {
  const op = await setUp();
  await map(op, { mode: "first" });
  await op.start(entryOf(op, FORCED));
  await put(op, "a", { mode: "mine" });
  await op.ready("a");
  await map(op, { mode: "second" });
  await op.condition("a", "Stalled");
  await op.start(entryOf(op, FORCED, "100ms"));
  await op.assertQuiet();
  await has(op, { mode: "second" });
  await op.patch("App", "a", { metadata: { annotations: { "orkestra.orkspace.io/request-test": "{}" } } });
  await has(op, { mode: "mine" });
  await remove(op, "a");
  await has(op, { mode: "second" });
});

test("repairs back off where another writer keeps removing a field", async () => {
  const op = await setUp();
  await map(op, {});
  await op.start(entryOf(op, ON_MAP));
  await put(op, "a", { a: "x" });
  for (let round = 0; round <= 10; round++) {
    await has(op, { a: "x" });
    await op.patch("ConfigMap", "shared", { data: { a: null } });
  }
  assert.equal((await op.condition("a", "Stalled")).reason, "FieldContested");
});

const ON_DEPLOYMENT = `{
  force: true, apiVersion: apps/v1, kind: Deployment, metadata: { name: web, labels: { patched: "yes" } },
  spec: { replicas: 0, template: { spec: { tolerations: [{ key: mine, operator: Exists }], containers: [{
    name: main, image: "app:2", env: [{ name: MINE, value: x }], resources: { limits: { cpu: "0.5" } } }] } } } }`;

function deployment(op) {
  const containers = [{ name: "first", image: "a" }, {
    name: "main",
    image: "app:1",
    env: [{ name: "A", value: "1" }],
  }];
  const spec = { containers, tolerations: [{ key: "theirs", operator: "Exists" }] };
  const labels = { app: "web" };
  const body = { selector: { matchLabels: labels }, template: { metadata: { labels }, spec } };
  return op.apply({ kind: "Deployment", metadata: { name: "web" }, spec: body }, "helm");
}

for (const failing of [undefined, 1, 2]) {
  test(`a Deployment is left as it was found${failing ? `, though write ${failing + 1} of that fails` : ""}`, async () => {
    const op = await setUp();
    const original = await deployment(op);
    await op.start(entryOf(op, ON_DEPLOYMENT));
    await op.put("a");
    await op.ready("a");
    const { replicas, template: { spec: { containers: [first, main], tolerations } } } =
      (await op.get("Deployment", "web")).spec;
    assert.deepEqual([replicas, first.name, main.image, tolerations[0].key], [0, "first", "app:2", "mine"]);
    assert.deepEqual([main.env.map(({ name }) => name), main.resources.limits.cpu], [["A", "MINE"], "500m"]);
    if (failing) {
      let writes = 0;
      const mend = op.proxy.answer(
        ({ method, name }) => method === "PATCH" && name === "web" && writes++ >= failing,
        500,
      );
      await op.delete("App", "a");
      await op.condition("a", "Ready", "False");
      await op.stop();
      mend();
      await op.start(entryOf(op, ON_DEPLOYMENT));
      await op.gone("App", "a");
    } else await remove(op, "a");
    assert.deepEqual(contentOf(await op.get("Deployment", "web")), contentOf(original));
  });
}

test("a plan shows what a patch would set and give back, and hides a Secret's values", async () => {
  const op = await setUp();
  await map(op, { mode: "theirs" });
  await op.apply({ kind: "Secret", metadata: { name: "login" }, stringData: { old: "an-old-password" } });
  await put(op, "a", { mode: "mine" });
  const onSecret = "{ apiVersion: v1, kind: Secret, metadata: { name: login }, stringData: { new: a-new-password } }";
  const refused = await planOf(op, entryOf(op, ON_MAP));
  assert.match(refused.text, /data\.mode is set by "helm"/);
  const plan = await planOf(op, entryOf(op, `${FORCED}, ${onSecret}`));
  assert.deepEqual(plan.of("ConfigMap", "shared").fields, [{ path: "data.mode", old: "theirs", new: "mine" }]);
  assert.deepEqual(plan.of("Secret", "login").fields.map(({ path }) => path), ["data.new"]);
  assert.ok(![plan.text, JSON.stringify(plan.groups)].join().match(/password|cGFzc3dvcmQ|YXNzd29yZA|c3N3b3Jk/));

  await op.start(entryOf(op, FORCED));
  await op.ready("a");
  assert.deepEqual((await planOf(op, entryOf(op, FORCED))).lines, []);
  const back = await planOf(op, entryOf(op, ""));
  assert.deepEqual(back.of("ConfigMap", "shared").fields, [{ path: "data.mode", old: "mine", new: "theirs" }]);
});

test("a patch goes when its CR leaves the selection or has lost its record, and stays after an orphaning", async () => {
  const op = await setUp();
  await map(op, {});
  const entry = `${entryOf(op, ON_MAP)}\nlabelSelector: "!ignored"`;
  await op.start(entry);
  for (const name of ["leaves", "lost", "orphans"]) {
    await put(op, name, { [name]: "x" });
    await op.ready(name);
  }
  await op.patch("App", "leaves", { metadata: { labels: { ignored: "yes" } } });
  await op.delete("App", "orphans", { propagation: "Orphan" });
  // The garbage collector takes up to half a minute to hear of a new kind.
  await eventually(async () => {
    const { resourceVersion, finalizers } = (await op.get("App", "orphans"))?.metadata ?? {};
    const metadata = { resourceVersion, finalizers: finalizers?.filter((name) => name !== "orphan") };
    if (finalizers) await op.patch("App", "orphans", { metadata });
  });
  await op.gone("App", "orphans");
  await has(op, { lost: "x", orphans: "x" });
  await op.stop();
  for (const { metadata } of await op.list("ControllerRevision")) await op.delete("ControllerRevision", metadata.name);
  await op.delete("App", "lost");
  await op.start(entry);
  await op.gone("App", "lost");
  await has(op, { orphans: "x" });
});

test("a value that the server leaves out is still its writer's", async () => {
  const op = await setUp();
  const { spec } = await deployment(op);
  await op.apply({ kind: "Deployment", metadata: { name: "web" }, spec: { ...spec, paused: false } }, "helm");
  const patch = "{ apiVersion: apps/v1, kind: Deployment, metadata: { name: web }, spec: { paused: true } }";
  const original = await op.get("Deployment", "web");
  await op.start(entryOf(op, patch));
  await op.put("a");
  assert.match((await op.condition("a", "Stalled")).message, /spec\.paused is set by "helm"/);
  await op.start(entryOf(op, patch.replace("{ api", "{ force: true, api")));
  await op.until("Deployment", "web", ({ spec }) => spec.paused === true);
  await remove(op, "a");
  assert.deepEqual(contentOf(await op.get("Deployment", "web")), contentOf(original));
});

test("a patch doesn't point at an object that has taken its sibling's name", async () => {
  const op = await setUp();
  await op.apply({ kind: "ServiceAccount", metadata: { name: "shared" } });
  await op.apply({ kind: "Secret", metadata: { name: "theirs" } });
  await op.start(op.entry(`
    operatorBox:
      onReconcile:
        secrets: [{ name: "{{ .spec.secret }}" }]
        patches: [{ apiVersion: v1, kind: ServiceAccount, metadata: { name: shared }, secrets: [{ name: "{{ .spec.secret }}" }] }]`));
  await op.put("a", { secret: "own" });
  await op.ready("a");
  assert.deepEqual((await op.get("ServiceAccount", "shared")).secrets, [{ name: "own" }]);
  await op.put("a", { secret: "theirs" });
  assert.equal((await op.condition("a", "Stalled")).reason, "Conflict");
  assert.equal((await op.get("ServiceAccount", "shared")).secrets, undefined);
});

test("an edited annotation puts no rules into a role", async () => {
  const op = await setUp();
  const rulesFor = (resource) => [{ apiGroups: [""], resources: [resource], verbs: ["get"] }];
  const rules = rulesFor("pods");
  const role = { apiVersion: "rbac.authorization.k8s.io/v1", kind: "Role", metadata: { name: "shared" }, rules };
  await op.apply({ ...role, rules: undefined }, "helm");
  await op.start(entryOf(op, JSON.stringify(role)));
  await op.put("a");
  await op.ready("a");
  const { manager } = (await op.get("Role", "shared")).metadata.managedFields.find(({ manager }) => manager !== "helm");
  const forged = formatReplaced([{ steps: ["f:rules"], value: rulesFor("secrets"), writers: [] }]);
  await op.patch("Role", "shared", { metadata: { annotations: { [replacedKeyOf(manager)]: forged } } });
  await remove(op, "a");
  assert.equal((await op.get("Role", "shared")).rules, null);
});

test("CRs that come and go on one object at once take turns", async () => {
  const op = await setUp();
  const original = await map(op, { theirs: "1" });
  const names = Array.from({ length: 20 }, (_, index) => `cr-${index}`);
  await Promise.all(names.map((name) => put(op, name, { [name]: "x" })));
  await op.start(`${entryOf(op, ON_MAP)}\nworkers: 16`);
  await has(op, { theirs: "1", ...Object.fromEntries(names.map((name) => [name, "x"])) });
  await Promise.all(names.map((name) => remove(op, name)));
  assert.deepEqual(contentOf(await op.get("ConfigMap", "shared")), contentOf(original));
  // Putting a patch on takes a read, a trial and a write, and taking it off a read and a write.
  assert.equal(op.proxy.requests.filter(({ name }) => name === "shared").length, names.length * 5);
});

test("a patch that switches itself off backs off", async () => {
  const op = await setUp();
  await map(op, {});
  await op.start(op.entry(`
    operatorBox:
      cross: [{ as: it, apiVersion: v1, kind: ConfigMap, selector: { name: shared } }]
      onReconcile:
        patches:
          - { apiVersion: v1, kind: ConfigMap, metadata: { name: shared }, data: { a: x }, when: ["{{ not .cross.it.data.a }}"] }`));
  await op.put("a");
  assert.equal((await op.condition("a", "Stalled")).reason, "FieldContested");
});

test("a patch doesn't bring back an object that goes just before the write", async () => {
  const op = await setUp();
  await map(op, {});
  await op.start(entryOf(op, ON_MAP));
  let writes = 0;
  // The first is the trial.
  const isWrite = ({ method, name }) => method === "PATCH" && name === "shared" && ++writes === 2;
  op.proxy.before(isWrite, () => op.delete("ConfigMap", "shared"));
  await put(op, "a", { a: "x" });
  await op.until("App", "a", ({ status }) => /shared to exist/.test(JSON.stringify(status)));
  assert.deepEqual([writes, await op.get("ConfigMap", "shared")], [2, undefined]);
});
