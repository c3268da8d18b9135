import assert from "node:assert/strict";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { it } from "node:test";
import { parseAllDocuments } from "yaml";
import { ROOT } from "../cli/ork.ts";
import { useFolder } from "../reload/support.ts";
import { afterTest } from "../support/cleanup.ts";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { compile, katalogOf, useOperator } from "../support/operator.ts";
import { compileAll, useWebhooks } from "../support/webhooks.ts";
import { missingIn, useAccount } from "./rbac-support.ts";

const cluster = await useCluster();
const EXAMPLES = join(ROOT, "katalogs");

async function repairs(op, kind, name, namespace = op.namespace) {
  await op.until(kind, name, undefined, namespace);
  await op.patch(kind, name, [{ op: "replace", path: "/spec/template/spec/containers/0/image", value: "drift" }], {
    namespace,
  });
  await op.until(kind, name, ({ spec }) => spec.template.spec.containers[0].image !== "drift", namespace);
}

async function remakes(op, kind, name, namespace = op.namespace) {
  const { uid } = (await op.until(kind, name, undefined, namespace)).metadata;
  await op.delete(kind, name, { namespace });
  await op.until(kind, name, ({ metadata }) => metadata.uid !== uid, namespace);
}

/** Creates a CR, lets `disturb` at its children, and deletes it. */
async function lifeOf(op, cr, disturb) {
  const { kind, metadata: { name } } = await op.apply(cr);
  await op.ready(name, kind);
  await disturb();
  await op.delete(kind, name);
  await op.gone(kind, name);
}

async function repairsDeployments(op) {
  const deployments = await op.list("Deployment");
  assert.notDeepEqual(deployments, []);
  for (const { metadata } of deployments) await repairs(op, "Deployment", metadata.name);
  for (const { metadata } of await op.list("Service")) await remakes(op, "Service", metadata.name);
}

const serves = (op, [cr]) => lifeOf(op, cr, () => repairsDeployments(op));

const CASES = [
  { name: "website", exercise: serves },
  { name: "website", rolesOnly: true, exercise: serves },
  { name: "microservice", exercise: serves },
  { name: "preview", exercise: serves },
  {
    name: "versioned-website",
    exercise: (op, [old]) => serves(op, [old]),
  },
  {
    name: "komposer",
    file: "production.yaml",
    shard: true,
    exercise: (op, _, samples) => serves(op, samples("microservice/cr.yaml")),
  },
  {
    name: "postgres",
    async exercise(op, [cr]) {
      const storageClass = { kind: "StorageClass", metadata: { name: op.id }, provisioner: "example.invalid/disk" };
      await op.apply({ ...storageClass, allowVolumeExpansion: true });
      await lifeOf(op, { ...cr, spec: { ...cr.spec, storageClass: op.id } }, async () => {
        await op.until("PersistentVolumeClaim", "data-shop-0", ({ status }) => status.phase === "Bound");
        await op.patch("Postgres", "shop", { spec: { storage: "3Gi" } });
        await op.until("PersistentVolumeClaim", "data-shop-0", ({ spec }) => spec.resources.requests.storage === "3Gi");
        await repairs(op, "StatefulSet", "shop");
      });
      await op.delete("StorageClass", op.id);
    },
  },
  {
    name: "backup",
    exercise: (op, [cr]) => lifeOf(op, cr, () => op.until("Backup", "orders", ({ status }) => !!status.catalogueEntry)),
  },
  {
    name: "governance",
    // Otherwise it would judge every other test's Deployments.
    isNarrow: true,
    async exercise(op, [careless]) {
      await op.apply(careless);
      await eventually(async () => assert.equal((await op.events("ValidationWarning")).length, 4));
      await op.delete("Deployment", "careless");
    },
  },
  {
    name: "platform",
    async exercise(op, [project, environment, secret], samples) {
      await op.apply(secret);
      await op.apply(project);
      await op.apply(environment);
      await op.ready(op.id, "Environment");
      await op.apply(samples("platform/application.yaml")[0]);
      await repairs(op, "Deployment", "checkout-deployment", op.id);
      await op.patch("Role", "owner", { rules: [] }, { namespace: op.id });
      await op.until("Role", "owner", ({ rules }) => rules?.length === 2, op.id);
      await remakes(op, "RoleBinding", "owners", op.id);
      await op.delete("Application", "checkout", { namespace: op.id });
      await op.gone("Application", "checkout", op.id);
      await op.delete("Environment", op.id);
      await eventually(async () => (await op.get("Namespace", op.id))?.status.phase !== "Active");
    },
  },
];

/** A copy of the examples with the test's own API group and names. */
function copyExamples(op, catalogue) {
  const files = readdirSync(EXAMPLES, { recursive: true }).filter((file) => /\.(yaml|ts)$/.test(file));
  const rewritten = (file) =>
    readFileSync(join(EXAMPLES, file), "utf8").replace(/\b(apps|data|demo|platform)\.orkestra\.io/g, op.group)
      .replaceAll("platform-system", op.namespace).replaceAll("payments-staging", op.id)
      .replace("http://127.0.0.1:8091", catalogue);
  return useFolder(Object.fromEntries(files.map((file) => [file, rewritten(file)])));
}

async function start({ name, file = "katalog.yaml", rolesOnly, isNarrow = rolesOnly, shard = false }, catalogue) {
  const op = await useWebhooks(cluster);
  const folder = copyExamples(op, catalogue);
  const read = (path) => readFileSync(folder.path(path), "utf8");
  const [text, directory] = [read(`${name}/${file}`), folder.path(name)];
  const compiled = await compileAll(text, directory);
  const namespaces = isNarrow ? [op.namespace] : [];
  const [installCrds, admission] = [!rolesOnly, !rolesOnly];
  const election = { namespace: op.namespace, shard };
  const account = await useAccount(cluster, op, compiled, { namespaces, installCrds, admission, election });
  const crds = compiled.revisions.flatMap(({ entry }) => entry.crd ?? []);
  if (rolesOnly) await op.install(crds[0]);
  await op.host(text, {
    directory,
    install: false,
    installCrds,
    cluster: { kubeconfig: account.proxy.kubeconfig },
    flags: { instance: op.instance, namespace: namespaces },
    webhooks: { admission },
    replicas: { leaderElect: true, shard },
  });
  for (const { metadata } of crds) {
    // This only tells the test's helpers the kind's name.
    const { apiVersion, kind, spec } = await op.get("CustomResourceDefinition", metadata.name);
    await op.install({ apiVersion, kind, metadata, spec: { ...spec, conversion: undefined } });
  }
  const samples = (path) => parseAllDocuments(read(path)).map((document) => document.toJS());
  return { op, account, samples };
}

/** The API server's check of owner references refuses a kind until it next refreshes its list of them. */
async function untilOwnersAreKnown() {
  const op = await useOperator(cluster);
  await op.crd("App");
  const entry = op.entry("operatorBox: { onCreate: { configMaps: [{ data: { a: b } }] } }");
  const compiled = { ...await compile(katalogOf(entry)), conversions: [] };
  const { client } = await useAccount(cluster, op, compiled, { namespaces: [op.namespace] });
  const owner = { apiVersion: `${op.group}/v1`, kind: "App", name: "a", uid: "a", blockOwnerDeletion: true };
  const metadata = { name: "probe", namespace: op.namespace, ownerReferences: [owner] };
  const resource = await op.resourceOf("ConfigMap");
  await eventually(() => client.create(resource, { apiVersion: "v1", kind: "ConfigMap", metadata }, { dryRun: true }));
}

it("every example creates, repairs and deletes with only the generated rules", async () => {
  assert.deepEqual(
    [...new Set(CASES.map(({ name }) => name))].sort(),
    readdirSync(EXAMPLES).filter((name) => name !== "package.json").sort(),
  );
  const catalogue = createServer((request, response) => request.resume().on("end", () => response.end()));
  await once(catalogue.listen(0, "127.0.0.1"), "listening");
  afterTest(() => (catalogue.closeAllConnections(), catalogue.close()));
  const running = await Promise.all(CASES.map((item) => start(item, `http://127.0.0.1:${catalogue.address().port}`)));
  await untilOwnersAreKnown();

  const failures = await Promise.all(CASES.map(async ({ name, file, exercise, rolesOnly }, index) => {
    const { op, account: { proxy, manifests }, samples } = running[index];
    const failure = await exercise(op, file ? [] : samples(`${name}/cr.yaml`), samples).then(
      () => [],
      (error) => [error],
    );
    const refused = proxy.matching({ status: 403 }).map(({ verb, path }) => `${verb} ${path}`);
    // No Role can grant a CRD, so the runtime finds no left-over conversion and takes the schema from OpenAPI.
    const path = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
    const ofCrds = [`list ${path}`, `get ${path}/websites.${op.group}`];
    // Nor can one grant the look for admission policies and webhooks that are no longer asked for.
    const needsClusterRole = (request) => ofCrds.includes(request) || /^(get|list) \/apis\/admissionreg/.test(request);
    if (rolesOnly) assert.deepEqual(manifests.map(({ kind }) => kind), ["ServiceAccount", "Role", "RoleBinding"]);
    assert.notDeepEqual(proxy.writes({ resource: "leases" }), []);
    assert.doesNotMatch(JSON.stringify(manifests), /\*|escalate|"bind"/);
    // A namespace that is being deleted refuses new objects with a 403 too, and an Event may still be on its way.
    const lateEvent = `create /apis/events.k8s.io/v1/namespaces/${op.id}/events`;
    // Outside a pod it looks for another leader wherever it may.
    const lookouts = ["", "/namespaces/orkestra-system"].map((at) => `list /apis/coordination.k8s.io/v1${at}/leases`);
    const unexpected = refused.filter((request) =>
      ![lateEvent, ...lookouts].includes(request) && (!rolesOnly || !needsClusterRole(request))
    );
    const problems = [...unexpected, ...missingIn(op.log), ...failure];
    return problems.map((problem) => `${name}: ${problem}`);
  }));
  assert.deepEqual(failures.flat(), []);
});
