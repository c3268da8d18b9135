import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { systemClock } from "../../src/common/clock.ts";
import { Diagnostics, formatDiagnostic } from "../../src/katalog/diagnostics.ts";
import { loadKatalog } from "./loading.ts";
import { findBuiltinKinds } from "../../src/kube/builtin-kinds.ts";
import { connect } from "../../src/kube/connect.ts";
import { Discovery } from "../../src/kube/discovery.ts";
import { splitApiVersion } from "../../src/kube/objects.ts";
import { kindsOfCrd } from "../../src/kube/openapi.ts";
import { compileRevisions } from "../../src/compile/revision.ts";
import { Metrics } from "../../src/controller/metrics.ts";
import { fingerprintOf } from "../../src/load/fingerprint.ts";
import { Manager } from "../../src/manager/manager.ts";
import { eventually, waitFor } from "./eventually.ts";
import { startFaultProxy } from "./fault-proxy.ts";
import { afterTest } from "./cleanup.ts";

export const FREE_FORM = { type: "object", "x-kubernetes-preserve-unknown-fields": true };

export function unique(prefix) {
  return `${prefix}-${randomBytes(4).toString("hex")}`;
}

/** Compiles Katalog text. Any error fails the test, with the diagnostics as its message. */
export async function compile(text, directory = ".") {
  const diagnostics = new Diagnostics();
  const katalog = await loadKatalog([{ name: "katalog.yaml", text, directory }], diagnostics);
  const revisions = compileRevisions(katalog, diagnostics);
  assert.ok(!diagnostics.failed, diagnostics.all.map((found) => formatDiagnostic(found)).join("\n"));
  return { katalog, revisions };
}

/** A compiled Katalog as a manager takes it. To run hooks in threads, give it `hookModules` too. */
export function snapshotOf(compiled) {
  const fingerprints = new Map(compiled.revisions.map((revision) => [revision.entry.name, fingerprintOf(revision)]));
  return { conversions: [], inputs: [], hookModules: new Map(), ...compiled, fingerprints };
}

/** A Katalog of entries, each given as YAML at any indentation. */
export function katalogOf(...entries) {
  const items = entries.map((entry) => dedent(entry).replace(/^/gm, "      ").replace("      ", "    - "));
  const head = "apiVersion: orkestra.orkspace.io/v1\nkind: Katalog\nmetadata: { name: test }\nspec:\n  crds:\n";
  return `${head}${items.join("\n")}\n`;
}

export function dedent(text) {
  const lines = text.split("\n").filter((line) => line.trim());
  const indent = Math.min(...lines.map((line) => line.search(/\S/)));
  return lines.map((line) => line.slice(indent)).join("\n");
}

/** Whether a request is for the state of a rollout or for a revision, which are in the runtime's own namespace. */
export function isForRollout({ name, body, query }) {
  return /^orkestra-rollout-/.test(name ?? body?.metadata?.name) || /\/rollout=/.test(query.labelSelector);
}

export function recordingLogger(records = [], fields = {}) {
  const at = (level) => (message, more) => void records.push({ level, message, ...fields, ...more });
  const levels = { debug: at("debug"), info: at("info"), warn: at("warn"), error: at("error") };
  return { ...levels, records, with: (more) => recordingLogger(records, { ...fields, ...more }) };
}

export function condition(object, type) {
  return object?.status?.conditions?.find((candidate) => candidate.type === type);
}

/**
 * One test's own corner of the shared cluster: a namespace, an API group and a runtime instance that nothing else uses.
 * The runtime runs in this process, behind a fault proxy that logs its requests. All of it stops with the test.
 */
export async function useOperator(cluster, { manualPods = false, token } = {}) {
  const id = unique("t");
  const group = `${id}.test.orkestra.io`;
  const namespace = await cluster.namespace("op", { manualPods });
  const proxy = await startFaultProxy(cluster, { token });
  const log = recordingLogger();
  const services = { clock: systemClock, log: recordingLogger() };
  const { client } = await connect({ kubeconfig: cluster.kubeconfig }, services);
  const discovery = new Discovery({ client, ...services });
  const crds = [];
  const running = new Set();
  afterTest(async () => {
    await Promise.all([...running].map((stop) => stop()));
    await proxy.stop();
    // The namespace stays: deleting one costs requests for every CRD that any test has installed.
    client.close();
  });

  /** A kind by name: one of this test's CRDs, else a built-in one. */
  async function resourceOf(kind, apiVersion) {
    const own = crds.find((resource) => resource.kind === kind);
    if (own && (!apiVersion || apiVersion === `${own.group}/${own.version}`)) return own;
    const builtin = findBuiltinKinds({ kind, ...apiVersion && splitApiVersion(apiVersion) })[0];
    return (builtin ?? await waitFor(() => discovery.find({ kind, ...splitApiVersion(apiVersion) }))).resource;
  }

  const op = {
    id,
    group,
    namespace,
    instance: id,
    finalizer: `orkestra.orkspace.io/cleanup-${id}`,
    proxy,
    log,
    client,
    resourceOf,
    runtime: undefined,

    /** Installs a CRD in this test's group. Its spec and status are free-form unless schemas are given. */
    async crd(kind = "App", { spec = FREE_FORM, status = FREE_FORM, subresource = true, scope = "Namespaced" } = {}) {
      const plural = `${kind.toLowerCase()}s`;
      const schema = { openAPIV3Schema: { type: "object", properties: { spec, status } } };
      const version = {
        name: "v1",
        served: true,
        storage: true,
        schema,
        subresources: subresource ? { status: {} } : {},
      };
      return await op.install({
        apiVersion: "apiextensions.k8s.io/v1",
        kind: "CustomResourceDefinition",
        metadata: { name: `${plural}.${group}` },
        spec: { group, scope, names: { kind, plural }, versions: [version] },
      });
    },

    /** Applies a CRD and waits until it is served. Its kind then means its storage version. */
    async install(crd) {
      await op.apply(crd);
      const storage = crd.spec.versions.find((version) => version.storage).name;
      const { resource } = kindsOfCrd(crd).find(({ resource }) => resource.version === storage);
      crds.unshift(resource);
      await eventually(() => client.list(resource, { limit: 1 }));
      return resource;
    },

    /** An entry for one of this test's kinds, with `body` as the rest of its YAML. */
    entry(body = "", kind = "App", { resync = "200ms" } = {}) {
      const head =
        `name: ${kind.toLowerCase()}\nresync: ${resync}\napiTypes: { group: ${group}, version: v1, kind: ${kind} }`;
      return `${head}\n${dedent(body)}`;
    },

    /**
     * Starts a runtime on entries or on a whole Katalog, and stops the one before. Most tests need the next reconcile to
     * be on these entries, so they get `rollout: false` unless they have a `rollout` or `inWaves` is set.
     */
    async start(
      entries,
      { directory, kubeconfig = proxy.kubeconfig, alongside = false, name = "test", inWaves = false, ...options } = {},
    ) {
      if (!alongside) await op.stop();
      const text = /^apiVersion:/m.test([entries].flat()[0]) ? entries : katalogOf(...[entries].flat());
      const { katalog, revisions } = await compile(text, directory);
      for (const entry of katalog.entries) if (!inWaves && !entry.node.entries.has("rollout")) entry.rollout = false;
      const connection = options.connection ?? await connect({ kubeconfig }, { clock: systemClock, log });
      const controller = new AbortController();
      const settings = { instance: id, clock: systemClock, log, metrics: new Metrics(), signal: controller.signal };
      const snapshot = snapshotOf({ katalog: { ...katalog, name }, revisions });
      const runtime = op.runtime = new Manager(snapshot, { ...settings, connection, ...options });
      const done = runtime.run();
      const stop = () => (running.delete(stop), controller.abort(), done);
      running.add(stop);
      return { runtime, stop };
    },

    stop: () => Promise.all([...running].map((stop) => stop())),

    report: (name) => op.runtime.operators().find((operator) => !name || operator.name === name).report(),

    /** Applies an object as a user would, in this test's namespace unless it names one. */
    async apply(object, fieldManager = "test") {
      const resource = await resourceOf(object.kind, object.apiVersion);
      const metadata = { ...resource.namespaced && { namespace }, ...object.metadata };
      const apiVersion = resource.group ? `${resource.group}/${resource.version}` : resource.version;
      return client.apply(resource, { apiVersion, ...object, metadata }, { fieldManager, force: true });
    },

    /** Creates or replaces a CR's spec. */
    put: (name, spec = {}, { kind = "App", ...metadata } = {}) =>
      op.apply({ kind, metadata: { name, ...metadata }, spec }),

    async get(kind, name, inNamespace = namespace) {
      const resource = await resourceOf(kind);
      return client.get(resource, { name, namespace: resource.namespaced ? inNamespace : undefined });
    },

    list: async (kind, inNamespace = namespace) =>
      (await client.list(await resourceOf(kind), { namespace: inNamespace })).items,

    async patch(kind, name, patch, { namespace: inNamespace = namespace, ...options } = {}) {
      const resource = await resourceOf(kind);
      const target = { name, namespace: resource.namespaced ? inNamespace : undefined };
      const type = Array.isArray(patch) ? "json" : "merge";
      return client.patch(resource, target, patch, { fieldManager: "someone", type, ...options });
    },

    async delete(kind, name, { namespace: inNamespace = namespace, ...options } = {}) {
      const resource = await resourceOf(kind);
      return client.delete(resource, { name, namespace: resource.namespaced ? inNamespace : undefined }, options);
    },

    /** Waits until the object exists and `check`, if given, passes on it. */
    until: (kind, name, check = () => true, inNamespace = namespace) =>
      eventually(async () => {
        const object = await op.get(kind, name, inNamespace);
        assert.ok(object, `${kind} ${name} does not exist`);
        assert.ok(await check(object) !== false, `${check} fails for ${JSON.stringify({ ...object, metadata: name })}`);
        return object;
      }),

    gone: (kind, name, inNamespace = namespace) =>
      eventually(async () => assert.equal((await op.get(kind, name, inNamespace))?.metadata.name, undefined)),

    /** Waits until a CR has this condition for its present generation, and gives the condition. */
    async condition(name, type, status = "True", kind = "App") {
      const cr = await op.until(
        kind,
        name,
        (cr) =>
          condition(cr, type)?.status === status && condition(cr, type).observedGeneration === cr.metadata.generation,
      );
      return condition(cr, type);
    },

    ready: (name, kind = "App") => op.condition(name, "Ready", "True", kind),

    events: async (reason) => (await op.list("Event")).filter((event) => !reason || event.reason === reason),

    /** Waits until every running entry has been through each of its CRs this many more times. */
    async resyncs(count = 3, runtime = op.runtime) {
      const operators = runtime.operators();
      await eventually(() => operators.every((operator) => operator.report().state !== "starting"));
      const goals = operators.map((operator) => operator.report()).map((report) =>
        report.totalReconciles + count * report.resourceCount
      );
      await eventually(() => operators.every((operator, index) => operator.report().totalReconciles >= goals[index]));
    },

    /** Asserts that nothing but Events is written over several resyncs. */
    async assertQuiet() {
      await op.resyncs(1);
      const before = proxy.requests.length;
      await op.resyncs();
      const writes = proxy.requests.slice(before).filter(({ method, resource }) =>
        method !== "GET" && resource !== "events"
      );
      assert.deepEqual(writes.map(({ method, path }) => `${method} ${path}`), []);
    },
  };
  return op;
}
