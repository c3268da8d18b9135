import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { start } from "../../mod.ts";
import { clientOf, NO_VIEW } from "../../src/hooks/client.ts";
import { useAccount } from "../generate/rbac-support.ts";
import { afterTest } from "../support/cleanup.ts";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { compile, condition, katalogOf, recordingLogger, useOperator } from "../support/operator.ts";
import { errorsOf } from "../time/support.ts";
import { folderOf, useRunner } from "./support.ts";

const cluster = await useCluster();

/** Puts the answer to each query in the spec, or its error, in the status. */
const ASKING = `export async function reconcile({ cr, client }) {
  const shown = ({ metadata, data }) => metadata.name + "=" + data.v;
  const ask = (query) => "name" in query
    ? client.get(query).then((found) => found ? shown(found) : "none")
    : client.list(query).then((found) => found.map(shown).join());
  return { status: { answers: await Promise.all(cr.spec.ask.map((query) => ask(query).catch(String))) } };
}`;
const CONFIG_MAPS = { apiVersion: "v1", kind: "ConfigMap" };

/** The runtime has only the rules that are generated for it, and no resync. */
async function operate(op, source, { reads, entry = "", ...more }, hooks) {
  await op.crd();
  const box = JSON.stringify({ ...more, hooks: { module: "./hooks.ts", reads } });
  const text = katalogOf(op.entry(`${entry}\noperatorBox: ${box}`, "App", { resync: "0" }));
  const folder = folderOf({ "katalog.yaml": text, "hooks.ts": source });
  const { proxy } = await useAccount(cluster, op, { ...await compile(text, folder), conversions: [] });
  const log = recordingLogger();
  const options = { kubeconfig: proxy.kubeconfig, instance: op.instance, log, hooks, listen: { port: 0 } };
  const runtime = await start({ katalog: `${folder}/katalog.yaml`, ...options });
  afterTest(() => runtime.stop());
  return { proxy, log, runtime };
}

const config = (op, name, v, metadata) => op.apply({ kind: "ConfigMap", metadata: { name, ...metadata }, data: { v } });
const answers = (op, expected) => op.until("App", "a", ({ status }) => assert.deepEqual(status?.answers, expected));
const failure = (op, pattern) => op.until("App", "a", (cr) => assert.match(condition(cr, "Ready").message, pattern));

describe("an item of hooks.reads", () => {
  const cases = [
    ["kind: Pod, namespace: Not_One", /is not a valid namespace/, /^Not_One/],
    ["kind: Pod, name: a/b", /is not a valid name/, /^a\/b/],
    ["kind: Node, namespace: here", /A Node has no namespace/, /^here/],
    ['kind: Pod, name: "{{ .spec.pod }}"', /must be plain text/, /^"{{/],
  ];
  for (const [item, message, at] of cases) {
    it(`is refused on loading for ${item}`, async () => {
      const module = `${folderOf({ "hooks.ts": ASKING })}/hooks.ts`;
      const errors = await errorsOf(`hooks: { module: "${module}", reads: [{ apiVersion: v1, ${item} }] }`);
      assert.equal(errors.length, 1);
      assert.match(errors[0].message, message);
      assert.match(errors[0].at, at);
    });
  }
});

describe("a hook's client", () => {
  it("runs the hook again when an answer changes, by watches that end with the last reader", async () => {
    const op = await useOperator(cluster);
    const { proxy } = await operate(op, ASKING, { reads: [CONFIG_MAPS] });
    const labels = { team: "shop" };
    await op.put("a", { ask: [{ kind: "ConfigMap", name: "one" }, { kind: "ConfigMap", labels }] });
    await answers(op, ["none", ""]);
    const reads = () => proxy.matching({ resource: "configmaps" }).filter(({ query }) => !query.watch).length;
    const before = reads();

    await config(op, "one", "1");
    await answers(op, ["one=1", ""]);
    await config(op, "two", "2", { labels });
    await config(op, "one", "3", { labels });
    await answers(op, ["one=3", "one=3,two=2"]);
    await op.delete("ConfigMap", "one");
    await answers(op, ["none", "two=2"]);
    assert.equal(reads(), before);

    const watches = () => proxy.openWatches({ resource: "configmaps" }).length;
    assert.equal(watches(), 2);
    await op.put("a", { ask: [] });
    await eventually(() => assert.equal(watches(), 0));
  });

  it("reads only what is declared, and in other namespaces only what is allowed and offered or named", async () => {
    const op = await useOperator(cluster);
    const [allowed, fixed, other] = await Promise.all(["a", "f", "o"].map((name) => cluster.namespace(name)));
    for (const namespace of [allowed, fixed, other]) {
      await config(op, "private", "1", { namespace });
      await config(op, "offered", "2", { namespace, labels: { "orkestra.orkspace.io/offered": "true" } });
    }
    await operate(op, ASKING, {
      entry: `allowedNamespaces: [${op.namespace}, ${allowed}]`,
      reads: [CONFIG_MAPS, { ...CONFIG_MAPS, namespace: fixed, name: "private" }, {
        apiVersion: `${op.group}/v1`,
        kind: "Missing",
      }],
    });
    const cases = [
      [{ namespace: allowed, name: "offered" }, /^offered=2$/],
      [{ namespace: allowed }, /^offered=2$/],
      [{ namespace: allowed, name: "private" }, /Cannot get ConfigMap "private" in .* is not offered/],
      [{ namespace: fixed, name: "private" }, /^private=1$/],
      [{ namespace: fixed, name: "offered" }, /is not in allowedNamespaces/],
      [{ namespace: other }, /Cannot list ConfigMap in .* is not in allowedNamespaces/],
      [{ namespace: "../x" }, /is not a valid namespace/],
      [{ name: "../x" }, /^none$/],
      [{ labels: { "a,b": "c" } }, /^$/],
      [{ kind: "Secret", name: "key" }, /no item of "hooks.reads" allows it/],
      [{ kind: "Missing" }, /its kind is not installed/],
      [{ name: "" }, /client.get needs text for "name"/],
      [{ labels: {} }, /needs a map of one or more texts for "labels"/],
      [{ label: { a: "b" } }, /client.list takes .*, and not "label"/],
    ];
    await op.put("a", { ask: cases.map(([query]) => ({ kind: "ConfigMap", ...query })) });
    const { status } = await op.until("App", "a", ({ status }) => !!status?.answers);
    for (const [index, [, pattern]] of cases.entries()) assert.match(status.answers[index], pattern);
  });

  it("has the values of the Secrets that it reads masked, as has cross", async () => {
    const op = await useOperator(cluster);
    const secret = { apiVersion: "v1", kind: "Secret" };
    for (const name of ["one", "two"]) {
      await op.apply({ ...secret, metadata: { name }, stringData: { v: `open-${name}` } });
    }
    const source = `export async function reconcile({ client, cross, log }) {
      const text = atob(cross.one.data.v) + " and " + atob((await client.get({ kind: "Secret", name: "two" })).data.v);
      log.warn("Using " + text, { text });
      throw new Error("Refused " + text);
    }`;
    const cross = [{ ...secret, selector: { name: "one" }, as: "one" }];
    const { log } = await operate(op, source, { cross, reads: [{ ...secret, name: "two" }] });
    await op.put("a");
    await failure(op, /Refused \(masked\) and \(masked\)/);
    assert.ok(log.records.some(({ message }) => message === "Using (masked) and (masked)"));
    assert.doesNotMatch(JSON.stringify([log.records, await op.events()]), /open-/);
  });

  it("has them masked too where its last result is used without a call", async () => {
    const op = await useOperator(cluster);
    await op.apply({ kind: "Secret", metadata: { name: "one" }, stringData: { v: "open-one" } });
    const source = `export const reconcile = async ({ client }) =>
      ({ values: { word: atob((await client.get({ kind: "Secret", name: "one" })).data.v) } });`;
    const { runtime } = await operate(op, source, {
      reads: [{ apiVersion: "v1", kind: "Secret" }],
      metrics: [{ name: "word", value: "{{ .spec.n }}", labels: { word: "{{ .hook.word }}" } }],
    });
    const labelAt = (n) =>
      eventually(async () => {
        const text = await (await fetch(`${runtime.url}/metrics`)).text();
        return new RegExp(`^word\\{.*word="(.*?)".*\\} ${n}$`, "m").exec(text)[1];
      });
    await op.put("a", { n: 1 });
    assert.equal(await labelAt(1), "(masked)");
    await op.put("a", { n: 2 }, { annotations: { "orkestra.orkspace.io/paused": "true" } });
    assert.equal(await labelAt(2), "(masked)");
  });

  it("has them masked in the error of a call that broke its thread, which later reconciles repeat", async () => {
    const { runner } = await useRunner({
      "hooks.ts": `export async function reconcile({ client }) {
        Promise.reject(new Error(atob((await client.get({ kind: "Secret", name: "one" })).data.v)));
      }`,
    });
    const secret = { kind: "Secret", metadata: { name: "one" }, data: { v: btoa("open-one") } };
    const view = { ...NO_VIEW, read: () => Promise.resolve([secret]) };
    const call = runner.reconcile({ kind: "App", metadata: { name: "a" } }, [], new AbortController().signal, view);
    await assert.rejects(call, /nothing handled it: \(masked\)/);
  });

  it("may read 100 times in one call", async () => {
    const client = clientOf(() => Promise.resolve([]));
    for (let count = 0; count < 100; count++) await client.list({ kind: "Pod" });
    await assert.rejects(client.list({ kind: "Pod" }), /^Error: Cannot list Pod: one call may read at most 100 times/);
  });

  it("serves a program's own hooks too, with copies, and only during the call", async () => {
    const op = await useOperator(cluster);
    const query = { kind: "ConfigMap", name: "one" };
    let kept;
    async function reconcile({ client }) {
      (await (kept = client).get(query)).data.v = "changed";
      return { status: { answers: [(await client.get(query)).data.v] } };
    }
    await config(op, "one", "1");
    await operate(op, ASKING, { reads: [CONFIG_MAPS] }, { app: { reconcile } });
    await op.put("a");
    await answers(op, ["1"]);
    const first = kept;
    await config(op, "one", "2");
    await answers(op, ["2"]);
    await assert.rejects(first.get(query), /the call that was given this client has ended/);
  });

  it("costs no child on the word of a watch that is behind", async () => {
    const op = await useOperator(cluster);
    const source = `export async function reconcile({ cr, client }) {
      const found = await client.list({ kind: "ConfigMap" });
      const isWanted = found.some(({ metadata }) => metadata.name === cr.spec.source);
      return { resources: isWanted ? [{ apiVersion: "v1", kind: "ServiceAccount", metadata: { name: "child" } }] : [] };
    }`;
    await op.crd();
    const box = JSON.stringify({ hooks: { module: "./hooks.ts", reads: [CONFIG_MAPS] } });
    const text = katalogOf(op.entry(`operatorBox: ${box}`, "App", { resync: "0" }));
    const katalog = `${folderOf({ "katalog.yaml": text, "hooks.ts": source })}/katalog.yaml`;
    const options = { kubeconfig: op.proxy.kubeconfig, instance: op.instance, log: recordingLogger() };
    const runtime = await start({ katalog, ...options });
    afterTest(() => runtime.stop());
    await config(op, "one", "1");
    await op.put("a", { source: "one" });
    const { uid } = (await op.until("ServiceAccount", "child")).metadata;

    const release = op.proxy.delayWatchEvents({ resource: "configmaps" });
    await config(op, "two", "2");
    await op.put("a", { source: "two" });
    await failure(op, /The watch on configmaps is behind the API server/);
    release();
    await op.ready("a");
    assert.equal((await op.get("ServiceAccount", "child")).metadata.uid, uid);

    await op.delete("ConfigMap", "two");
    await op.gone("ServiceAccount", "child");
  });
});

describe("a hook's cross", () => {
  const SOURCE = `export function reconcile({ cr, cross }) {
    const read = (name) => { try { return cross[name]?.data.v ?? "none"; } catch ({ message }) { return message; } };
    return { values: { name: "one" }, status: { answers: cr.spec.ask.map(read) } };
  }
  export async function finalize({ client, log }) {
    log.info("Leaving " + (await client.get({ kind: "ConfigMap", name: "one" })).data.v);
  }`;

  it("follows the objects, tells what isn't known from what isn't there, and holds up no deletion", async () => {
    const op = await useOperator(cluster);
    const cross = [
      { ...CONFIG_MAPS, selector: { name: "one", namespace: '{{ .spec.from | default "" }}' }, as: "plain" },
      { ...CONFIG_MAPS, selector: { name: "{{ .hook.name }}" }, as: "own" },
      { apiVersion: `${op.group}/v1`, kind: "Missing", selector: { name: "x" }, as: "missing" },
    ];
    const { log } = await operate(op, SOURCE, { cross, reads: [CONFIG_MAPS] });
    const ask = ["plain", "own", "missing"];
    const unknown = [
      "Cannot read cross.own: its selector waits for values from the hook",
      "Cannot read cross.missing: its kind is not installed",
    ];
    await op.put("a", { ask });
    await answers(op, ["none", ...unknown]);
    await config(op, "one", "1");
    await answers(op, ["1", ...unknown]);

    await op.put("a", { ask, from: "kube-system" });
    assert.equal((await op.condition("a", "Stalled")).reason, "NamespaceNotAllowed");
    await op.delete("App", "a");
    await op.gone("App", "a");
    assert.ok(log.records.some(({ message }) => message === "Leaving 1"));
  });
});
