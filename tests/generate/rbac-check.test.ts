import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { ork } from "../cli/ork.ts";
import { runOrk, useFolder } from "../reload/support.ts";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { katalogOf, useOperator } from "../support/operator.ts";
import { compileAll, useWebhooks } from "../support/webhooks.ts";
import { missingIn, useAccount } from "./rbac-support.ts";

const cluster = await useCluster();
const STATUS = "operatorBox: { status: { fields: [{ path: seen, value: 'yes' }] } }";
const WITH_SECRET = "operatorBox: { onCreate: { secrets: [{ data: { a: b } }] } }";
const CHILD = "get, list, watch, create, patch, delete";

describe("the check of permissions", () => {
  it("names what is missing, and holds up no operator even while it has no answer", async () => {
    const op = await useWebhooks(cluster);
    await Promise.all([op.crd("App"), op.crd("Bot")]);
    const namespaces = [op.namespace];
    const { proxy } = await useAccount(cluster, op, await compileAll(op.entry(STATUS)), { namespaces });
    const release = proxy.hang({ resource: "selfsubjectrulesreviews" });
    const flags = { instance: op.instance, namespace: namespaces };
    await op.host([op.entry(STATUS), op.entry("", "Bot")], { cluster: { kubeconfig: proxy.kubeconfig }, flags });
    await op.put("a");
    await op.ready("a");
    release();
    await eventually(() =>
      assert.deepEqual(missingIn(op.log), [`list, watch on bots.${op.group} in namespace "${op.namespace}"`])
    );
    assert.equal(op.log.records.find(({ permission }) => permission).neededBy, 'entry "bot"');
    const reviews = ["selfsubjectrulesreviews", "selfsubjectaccessreviews"];
    // The other review of rules is the search for CRDs that it may list by name.
    assert.deepEqual(reviews.map((resource) => proxy.matching({ resource }).length), [2, 2]);
  });

  it("asks singly where rules can't be listed, and explains a start that fails", async () => {
    const op = await useWebhooks(cluster);
    const entry = op.entry("schema: { spec: { a: string } }");
    const { proxy } = await useAccount(cluster, op, await compileAll(entry), { namespaces: [op.namespace] });
    proxy.answer({ resource: "selfsubjectrulesreviews" }, 403);
    const flags = { instance: op.instance, namespace: [op.namespace] };
    const options = { cluster: { kubeconfig: proxy.kubeconfig }, flags, install: false, installCrds: true };
    await assert.rejects(op.host(entry, options), /Cannot install the CRD/);
    assert.deepEqual(missingIn(op.log), [
      `get, create, patch on customresourcedefinitions.apiextensions.k8s.io "apps.${op.group}" across the cluster`,
    ]);
  });

  it("runs again after a reload", async () => {
    const op = await useOperator(cluster);
    await op.crd("App");
    const { proxy } = await useAccount(cluster, op, await compileAll(op.entry(STATUS)), { namespaces: [op.namespace] });
    const folder = useFolder({ "katalog.yaml": katalogOf(op.entry(STATUS)) });
    const run = await runOrk({ ...op, proxy }, folder);
    await op.put("a");
    await op.ready("a");
    const missing = () => missingIn({ records: run.records() });
    assert.deepEqual(missing(), []);
    folder.save("katalog.yaml", katalogOf(op.entry(WITH_SECRET)));
    await eventually(() =>
      assert.deepEqual(missing(), [
        `update on apps.${op.group}/finalizers in namespace "${op.namespace}"`,
        `list, watch, patch on secrets in namespace "${op.namespace}"`,
      ])
    );
  });

  it("is matched by escalate and bind rules that the API server honours", async () => {
    const op = await useOperator(cluster);
    await op.crd("App");
    // Retained children have no owner reference, so nothing waits for the API server to learn the kind.
    const entry = op.entry(`
      operatorBox:
        onReconcile:
          roles: [{ name: all, retain: true, rules: [{ apiGroups: [""], resources: [pods], verbs: ["*"] }] }]
          roleBindings:
            - { name: all, retain: true, subjects: [{ kind: Group, name: team }] }
            - { name: view, retain: true, roleRef: { kind: ClusterRole, name: view } }`);
    const namespaces = [op.namespace];
    const { proxy } = await useAccount(cluster, op, await compileAll(entry), { namespaces });
    await op.start(entry, { kubeconfig: proxy.kubeconfig, namespaces });
    await op.put("a");
    await op.ready("a");
    await op.stop();
    assert.equal((await op.list("RoleBinding")).length, 3);
    assert.deepEqual(proxy.writes({ status: 403 }), []);
  });
});

describe("ork validate --cluster", () => {
  it("adds the cluster's schemas, the kinds that it lacks and the caller's missing permissions", async () => {
    const op = await useOperator(cluster);
    await op.crd("App", { spec: { type: "object", properties: { colour: { type: "string" } } } });
    const entry = (field) =>
      op.entry(`operatorBox: { status: { fields: [{ path: a, value: "{{ .spec.${field} }}" }] } }`);
    const { proxy } = await useAccount(cluster, op, await compileAll(entry("colour")));
    const folder = useFolder({
      "good.yaml": katalogOf(entry("colour")),
      "misspelt.yaml": katalogOf(entry("colur")),
      "more.yaml": katalogOf(op.entry(WITH_SECRET), op.entry("", "Ghost")),
    });
    async function findings(file, ...flags) {
      const { stdout } = await ork(["validate", `--file=${file}`, "--output=json", ...flags], { cwd: folder.root });
      return JSON.parse(stdout).diagnostics.filter(({ severity }) => severity !== "note");
    }
    const flags = ["--cluster", `--kubeconfig=${proxy.kubeconfig}`];
    const [good, offline, misspelt, more] = await Promise.all([
      findings("good.yaml", ...flags),
      findings("misspelt.yaml"),
      findings("misspelt.yaml", ...flags),
      findings("more.yaml", ...flags),
    ]);
    assert.deepEqual([good, offline], [[], []]);
    assert.equal(misspelt.length, 1);
    assert.match(`${misspelt[0].message} ${misspelt[0].hint}`, /colur.*colour/);
    assert.deepEqual(more.map(({ severity, message }) => `${severity}: ${message}`), [
      `warning: A permission is missing: update on apps.${op.group}/finalizers across the cluster`,
      `warning: A permission is missing: ${CHILD} on secrets across the cluster`,
      `warning: A permission is missing: list, watch on ghosts.${op.group} across the cluster`,
      "warning: The cluster doesn't serve Ghost",
    ]);
    assert.ok(more.every(({ position }) => position.startsWith("more.yaml:")));
    assert.deepEqual(proxy.writes(({ resource }) => !resource.startsWith("selfsubject")), []);
  });
});
