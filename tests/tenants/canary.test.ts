import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { inProcessRunner } from "../../src/hooks/in-process-runner.ts";
import { systemClock as clock } from "../../src/common/clock.ts";
import { Mask } from "../../src/metadata/mask.ts";
import { serveOperations } from "../../src/http/operations.ts";
import { useRunner } from "../hooks/support.ts";
import { planOf } from "../plan/support.ts";
import { afterTest } from "../support/cleanup.ts";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { condition, useOperator } from "../support/operator.ts";
import { NAME, serving, settle, yamlOf } from "./support.ts";

const cluster = await useCluster();

const CANARY =
  'canary "7f3a" zebra/kiwi and a tail that is long enough for a message to cut it short, as some of them do';
const WORD = "canary9d41zebra";
const [PLAIN, ENCODED] = ["{{ .cross.s.data.text | b64dec }}", "{{ .cross.s.data.text }}"];
const CROSS = [{ apiVersion: "v1", kind: "Secret", as: "s", selector: { name: "source" } }];
const SOURCE = { kind: "Secret", metadata: { name: "source" }, stringData: { text: CANARY, word: WORD } };

function assertHidden(shown) {
  const text = JSON.stringify(shown);
  const leak = new RegExp(
    `.{0,200}(canary|zebra|${[CANARY, WORD].map((value) => btoa(value).slice(0, 12)).join("|")}).{0,80}`,
    "i",
  );
  assert.equal(leak.exec(text)?.[0], undefined);
}

/** Everything that has left the runtime. */
async function outputOf(op) {
  const server = await serveOperations({ listen: { host: "127.0.0.1", port: 0 }, runtime: op.runtime, log: op.log });
  afterTest(() => server.close());
  const crs = await op.list("App");
  const pages = crs.map(({ metadata }) => `${op.namespace}/${metadata.name}`)
    .flatMap((key) => [`/katalog/app/cr/${key}`, `/?crd=app&cr=${key}`]);
  const paths = ["/katalog", "/katalog/app", "/katalog/app/cr", "/katalog/app/health", "/", "/?crd=app", ...pages];
  const routes = await Promise.all(paths.map(async (path) => {
    const response = await fetch(server.url + path);
    assert.ok([200, 503].includes(response.status), path);
    return response.text();
  }));
  await op.stop();
  const events = (await op.events()).filter(({ involvedObject }) => involvedObject.kind === "App");
  return { crs, routes, events, log: op.log.records };
}

/** Has the API server repeat a ConfigMap's value in its own words. */
async function echoPolicy(op, action) {
  const name = `${op.id}-${action.toLowerCase()}`;
  const resourceRules = [{ apiGroups: [""], apiVersions: ["v1"], operations: ["CREATE"], resources: ["configmaps"] }];
  const namespaceSelector = { matchLabels: { "kubernetes.io/metadata.name": op.namespace } };
  const key = action.toLowerCase();
  const validations = [{
    expression: `!has(object.data) || !('${key}' in object.data)`,
    messageExpression: `'no ' + object.data.${key}`,
  }];
  const apiVersion = "admissionregistration.k8s.io/v1";
  const spec = { matchConstraints: { resourceRules, namespaceSelector }, validations };
  await op.apply({ apiVersion, kind: "ValidatingAdmissionPolicy", metadata: { name }, spec });
  const binding = { policyName: name, validationActions: [action] };
  await op.apply({ apiVersion, kind: "ValidatingAdmissionPolicyBinding", metadata: { name }, spec: binding });
  afterTest(() => cluster.kubectl(["delete", "validatingadmissionpolicy,validatingadmissionpolicybinding", name]));
  const probe = ["create", "configmap", "probe", `--from-literal=${key}=x`, "--dry-run=server", "-n", op.namespace];
  await eventually(async () => assert.match((await cluster.kubectl(probe, { allowFailure: true })).stderr, /no x/));
}

const WORD_OF_SOURCE = "{{ .cross.s.data.word | b64dec }}";
/** By the CR that takes it: a path to failure, and the reason that it ends in. */
const FAULTS = {
  label: ["Refused", "configMaps", { labels: { a: PLAIN } }],
  encoded: ["Refused", "configMaps", { labels: { a: ENCODED } }],
  derived: ["Refused", "configMaps", { labels: { a: "x {{ .cross.s.data.word | b64dec | upper }}" } }],
  key: ["Refused", "configMaps", { data: { [PLAIN]: "x" } }],
  random: ["Refused", "configMaps", { once: true, labels: { a: "! canary{{ randAlphaNum 8 }}" } }],
  policy: ["Refused", "configMaps", { data: { deny: PLAIN } }],
  warning: ["Reconciled", "configMaps", { data: { warn: WORD_OF_SOURCE } }],
  named: ["Reconciled", "configMaps", { name: `made-${WORD_OF_SOURCE}` }],
  conflict: ["Conflict", "secrets", { name: `taken-${WORD_OF_SOURCE}` }],
  name: ["RenderFailed", "configMaps", { name: PLAIN }],
  namespace: ["NamespaceNotAllowed", "configMaps", { namespace: WORD_OF_SOURCE }],
  type: ["RenderFailed", "deployments", { image: "x", replicas: PLAIN }],
  quantity: ["RenderFailed", "deployments", {
    image: "x",
    replicas: "{{ .cross.s.data.word | b64dec | upper | int }}",
  }],
  regex: ["RenderFailed", "configMaps", {
    data: { a: '{{ regexMatch (print "(" (upper (b64dec .cross.s.data.word))) "" }}' },
  }],
  yaml: ["RenderFailed", "configMaps", {
    data: { a: '{{ print "[" (b64dec .cross.s.data.text) | fromYaml | toJson }}' },
  }],
  fail: ["RenderFailed", "configMaps", { data: { a: "{{ fail (b64dec .cross.s.data.text) }}" } }],
};

describe("a Secret's value", () => {
  it("leaves by no failure of a template or a write", async () => {
    const op = await useOperator(cluster);
    const status = {
      type: "object",
      "x-kubernetes-preserve-unknown-fields": true,
      properties: { short: { type: "string", enum: ["a"] } },
    };
    await Promise.all([op.crd("App", { status }), op.apply(SOURCE), echoPolicy(op, "Deny"), echoPolicy(op, "Warn")]);
    await op.apply({ kind: "Secret", metadata: { name: `taken-${WORD}` } });
    const only = (name) => [{ field: "metadata.name", equals: name }];
    const onReconcile = {};
    for (const [name, [, list, child]] of Object.entries(FAULTS)) {
      (onReconcile[list] ??= []).push({ name: NAME, ...child, when: only(name) });
    }
    const entry = op.entry(yamlOf({
      operatorBox: {
        cross: CROSS,
        onReconcile,
        onDelete: { jobs: [{ image: "x", labels: { a: PLAIN }, when: only("cleanup") }] },
        status: {
          fields: [{ path: "short", value: PLAIN, when: only("status") }],
          conditions: [{ type: "Told", message: `It is ${PLAIN}`, when: only("condition") }],
        },
      },
    }));
    const reasons = {
      ...Object.fromEntries(Object.entries(FAULTS).map(([name, [reason]]) => [name, reason])),
      status: "Refused",
    };
    for (const name of [...Object.keys(reasons), "condition", "cleanup"]) await op.put(name);
    const planned = await planOf(op, entry);
    await op.start(entry);
    const ends = (name, reason) => op.until("App", name, (cr) => assert.equal(condition(cr, "Ready")?.reason, reason));
    for (const [name, reason] of Object.entries(reasons)) await ends(name, reason);
    await op.condition("condition", "Told");
    await op.ready("cleanup");
    await op.delete("App", "cleanup");
    await ends("cleanup", "CleanupFailed");

    const output = await outputOf(op);
    assertHidden([output, planned.text, planned.groups, planned.notes]);
    const messageOf = (name) => condition(output.crs.find(({ metadata }) => metadata.name === name), "Ready").message;
    assert.match(messageOf("label"), /ConfigMap .*\/label: metadata\.labels: Invalid value: \(masked\)/);
    assert.match(messageOf("policy"), /denied request: no \(masked\)/);
    assert.match(messageOf("regex"), /configMaps\[\d+\]\.data\.a \(katalog\.yaml:[\d:]+\): \{\{ regexMatch/);
    assert.match(JSON.stringify(output.log), /sent a warning.*no \(masked\)/);
  });

  it("leaves by no diff in a refusal, though the Secret has another value by now", async () => {
    const pods = [{ image: "x", env: { A: WORD_OF_SOURCE } }];
    const op = await serving(cluster, { operatorBox: { cross: CROSS, onReconcile: { pods } } });
    await op.apply(SOURCE);
    await settle(op, "app");
    await op.apply({ ...SOURCE, stringData: { word: "next" } });
    await op.condition("app", "Stalled");
    assertHidden(await outputOf(op));
  });

  it("leaves by no message of a child", async () => {
    const op = await useOperator(cluster);
    await Promise.all([op.crd(), op.crd("Database"), op.apply(SOURCE)]);
    const custom = [{
      apiVersion: `${op.group}/v1`,
      kind: "Database",
      metadata: { name: "db" },
      spec: { password: PLAIN },
    }];
    await op.start(op.entry(yamlOf({ operatorBox: { cross: CROSS, onReconcile: { custom } } })));
    await op.put("app");
    await op.until("Database", "db");
    const conditions = [{ type: "Ready", status: "False", reason: "Login", message: `Cannot use ${CANARY}` }];
    await op.patch("Database", "db", { status: { conditions } }, { subresource: "status" });
    await op.until("App", "app", (cr) => assert.match(condition(cr, "Ready").message, /Cannot use/));
    assertHidden(await outputOf(op));
  });

  it("leaves by no error, log line or result of a hook", async () => {
    const op = await useOperator(cluster);
    await op.crd();
    function reconcile({ cr: { metadata: { name } }, child, log }) {
      const secret = { apiVersion: "v1", kind: "Secret", metadata: { name }, stringData: { text: CANARY } };
      const encoded = child("Secret")?.data.text;
      if (!encoded) return { resources: [secret] };
      log.info(`Using ${atob(encoded)}`, { secret: child("Secret") });
      if (name === "throws") {
        throw new Error(`Cannot log in as ${atob(encoded)} (${encoded}, ${encodeURIComponent(CANARY)})`);
      }
      return {
        resources: [secret, { apiVersion: "v1", kind: "ConfigMap", metadata: { name, labels: { a: CANARY } } }],
      };
    }
    const hooksFor = () => inProcessRunner({ reconcile }, { clock, log: op.log });
    await op.start(op.entry("operatorBox: { onReconcile: {} }"), { hooksFor });
    for (const [name, reason] of [["throws", "ReconcileFailed"], ["returns", "Refused"]]) {
      await op.put(name);
      await op.until("App", name, (cr) => assert.equal(condition(cr, "Ready")?.reason, reason));
    }
    const output = await outputOf(op);
    assertHidden(output);
    assert.match(JSON.stringify(output.log), /Using \(masked\)/);
  });

  it("leaves by no line that a hook's thread prints, nor by its crash", async () => {
    const { run, log } = await useRunner({
      "hooks.ts": `export async function reconcile({ children, log }) {
        const value = atob(children[0].data.word);
        console.log(children[0]);
        log.warn(value, { nested: [{ value }], error: new Error(value) });
        await new Promise(() => setTimeout(() => { throw new Error(value); }));
      }`,
    });
    await assert.rejects(run({}, { children: [{ ...SOURCE, stringData: undefined, data: { word: btoa(WORD) } }] }));
    assertHidden(log.records);
    assert.ok(log.records.filter((record) => JSON.stringify(record).includes("(masked)")).length >= 3);
  });

  it("isn't printed by the plan of a Katalog that no longer reads it", async () => {
    const box = (cross, env) => ({
      operatorBox: { cross, onReconcile: { deployments: [{ name: "web", image: "x", env }] } },
    });
    const op = await serving(
      cluster,
      box(CROSS, { A: "{{ .cross.s.data.word | b64dec | upper }}", B: ENCODED, C: "one" }),
    );
    await op.apply(SOURCE);
    await settle(op, "app");
    const next = op.entryFor(box([], { A: "public", C: "two" }));
    const { text } = await planOf(op, next);
    assertHidden(text);
    assert.match(text, /env\[A\]\.value: \(masked\) → "public"/);
    assert.match(text, /env\[C\]\.value: "one" → "two"/);

    // As the first release left it.
    const state = `orkestra.orkspace.io/state-${op.instance}`;
    await op.patch("App", "app", { metadata: { annotations: { [state]: '{"v":1,"kinds":["apps/Deployment"]}' } } });
    await op.patch("Deployment", "web", { metadata: { labels: { "orkestra.orkspace.io/secret-fields": null } } });
    assertHidden((await planOf(op, next)).text);
  });
});

describe("a mask", () => {
  function maskOf(stringData, ...names) {
    const mask = new Mask();
    names.forEach((name) => mask.addName(name));
    mask.addSecret({ kind: "Secret", metadata: {}, stringData });
    return mask;
  }

  it("hides a short value only where it stands alone", () => {
    assert.equal(maskOf({ a: "1234", b: "no" }).text('1234 12345 no "no"'), "(masked) 12345 no (masked)");
  });

  it("hides a value as Go quotes it", () => {
    assert.equal(maskOf({ a: "a&b<c>d" }).text("a\\u0026b\\u003cc\\u003ed"), "(masked)");
  });

  it("leaves the kind and the name of an object that a template gives whole", () => {
    const mask = new Mask();
    mask.addComputed({ apiVersion: "v1", kind: "Secret", metadata: { name: "source" }, data: { a: "hunter2" } });
    assert.equal(mask.text("Secret source hunter2"), "Secret source (masked)");
  });

  it("hides a line or a quoted part of a file", () => {
    const mask = maskOf({ a: '{"token": "0123456789abcdef"}\nsecond line of it' });
    assert.equal(mask.text("0123456789abcdef, second line of it"), "(masked), (masked)");
  });

  it("leaves the names of objects that a Secret repeats", () => {
    const mask = maskOf(
      { host: "orders-database-primary", url: "orders-database-primary?password=x1" },
      "orders-database-primary",
    );
    assert.equal(
      mask.text("orders-database-primary, orders-database-primary?password=x1"),
      "orders-database-primary, (masked)",
    );
  });
});
