import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { parseAllDocuments } from "yaml";
import { rbacManifests } from "../../src/rbac/manifests.ts";
import { Diagnostics } from "../../src/katalog/diagnostics.ts";
import { inFolder, ork } from "../cli/ork.ts";
import { katalogOf } from "../support/operator.ts";
import { compileAll } from "../support/webhooks.ts";

const APP = "apiTypes: { group: example.com, version: v1, kind: App, plural: apps }";
const CHILD = "get,list,watch,create,patch,delete";

/** `on(resource)` gives its rules as `PLACE VERBS NAMES`. */
async function generate(box, settings = {}, head = APP) {
  const compiled = await compileAll(`name: app\n${head}\n${box && `operatorBox: ${JSON.stringify(box)}`}`);
  const diagnostics = new Diagnostics();
  const manifests = rbacManifests(compiled, { ownNamespace: "ork", ...settings }, diagnostics);
  const on = (resource) =>
    manifests.flatMap(({ metadata, rules = [] }) =>
      rules.filter(({ resources }) => resources.includes(resource)).map(({ verbs, resourceNames = [] }) =>
        `${metadata.namespace ?? "cluster"} ${verbs} ${resourceNames}`.trim()
      )
    ).sort();
  return { manifests, on, warnings: diagnostics.all.map(({ message }) => message) };
}

describe("the generated rules", () => {
  it("let an observer only watch and record Events", async () => {
    const { manifests, warnings } = await generate("", {}, "apiTypes: { kind: Deployment }");
    assert.deepEqual(manifests[1].rules, [
      {
        apiGroups: ["admissionregistration.k8s.io"],
        resources: ["mutatingwebhookconfigurations", "validatingwebhookconfigurations"],
        resourceNames: ["orkestra-default-test-d1a910fb"],
        verbs: ["get", "list", "watch", "delete"],
      },
      { apiGroups: ["apiextensions.k8s.io"], resources: ["customresourcedefinitions"], verbs: ["list", "watch"] },
      { apiGroups: ["apps"], resources: ["deployments"], verbs: ["list", "watch"] },
      { apiGroups: ["authentication.k8s.io"], resources: ["tokenreviews"], verbs: ["create"] },
      { apiGroups: ["authorization.k8s.io"], resources: ["subjectaccessreviews"], verbs: ["create"] },
      { apiGroups: ["events.k8s.io"], resources: ["events"], verbs: ["get", "create"] },
    ]);
    assert.deepEqual(warnings, []);
  });

  it("let a hook's client watch what hooks.reads declares, and no more", async () => {
    const reads = [{ apiVersion: "v1", kind: "Pod", namespace: "a", name: "x" }, { apiVersion: "v1", kind: "Service" }];
    const box = { hooks: { module: "katalogs/backup/hooks.ts", reads } };
    const { on } = await generate(box, { namespaces: ["a", "b"] }, `${APP}\nnamespace: b`);
    assert.deepEqual([on("pods"), on("services")], [["a list,watch x"], ["b list,watch"]]);
    const choosing = await generate(box, { namespaces: ["a", "b"] }, `${APP}\nnamespace: b\nallowedNamespaces: [a, b]`);
    assert.deepEqual(choosing.on("services"), ["a list,watch", "b list,watch"]);
  });

  it("are Roles with namespaces, and a ClusterRole only for what is cluster-scoped", async () => {
    const box = { onCreate: { configMaps: [{ namespace: "a" }] } };
    const narrow = await generate(box, { namespaces: ["a", "b"] }, `${APP}\nnamespace: b`);
    assert.ok(narrow.manifests.every(({ metadata }) => metadata.namespace));
    assert.deepEqual(narrow.on("apps"), ["b get,list,watch,patch"]);
    assert.deepEqual(narrow.on("configmaps"), [`a ${CHILD}`, `b ${CHILD}`]);
    assert.deepEqual([narrow.on("apps/status"), narrow.on("apps/finalizers")], [["b patch"], ["b update"]]);

    const { on } = await generate(
      box,
      { namespaces: ["a"] },
      `${APP}\nnamespaced: false\nschema: { spec: { a: string } }`,
    );
    assert.deepEqual(on("apps"), ["cluster get,list,watch,patch"]);
    assert.deepEqual(on("events"), ["default get,create,patch", "ork get,create,patch"]);
    assert.deepEqual(on("configmaps"), [`a ${CHILD}`]);
  });

  it("let revisions be stored in the runtime's own namespace, and nowhere else", async () => {
    const box = { onCreate: { configMaps: [{ data: { a: "b" } }] } };
    const stored = async (settings, head = APP) => {
      const { on } = await generate(box, { hasCertificate: true, ...settings }, head);
      return [...on("controllerrevisions"), ...on("secrets")];
    };
    const granted = ["ork list,watch,create,patch", "ork get,create,delete"];
    assert.deepEqual(await stored({}), granted);
    assert.deepEqual(await stored({ namespaces: ["shop"] }), granted);
    assert.deepEqual(await stored({}, `${APP}\nrollout: false`), []);
    assert.deepEqual(await stored({ election: { namespace: "ork" } }, `${APP}\nrollout: false`), granted);
  });

  it("limit copies and cross reads to the name and namespace that are written", async () => {
    const read = (as, kind, selector) => ({ as, apiVersion: "v1", kind, selector });
    const { on, warnings } = await generate(
      {
        cross: [
          read("a", "ConfigMap", { name: "settings", namespace: "shared" }),
          read("b", "Service", { name: "{{ .spec.name }}", namespace: "{{ .spec.from }}" }),
          read("c", "Node", { matchLabels: { a: "b" } }),
        ],
        onCreate: { secrets: [{ fromSecret: "login", fromNamespace: "vault" }] },
      },
      { namespaces: ["shop"] },
      `${APP}\nrollout: false`,
    );
    assert.deepEqual(on("configmaps"), ["shared list,watch settings"]);
    assert.deepEqual(on("services"), ["shop list,watch"]);
    assert.deepEqual(on("nodes"), ["cluster list,watch"]);
    assert.deepEqual(on("secrets"), [`shop ${CHILD}`, "vault list,watch login"]);
    assert.deepEqual(warnings, [
      "A template decides the namespace, so the rules let it read services only in --namespace",
    ]);
  });

  it("change claims only where they can grow", async () => {
    const volumeClaimTemplates = [{ storageSize: "1Gi" }];
    const claims = async (block, set) =>
      (await generate({ [block]: { statefulSets: [{ image: "db", ...set }] } })).on("persistentvolumeclaims");
    assert.deepEqual(await claims("onReconcile", { volumeClaimTemplates }), ["cluster list,watch,patch"]);
    assert.deepEqual(await claims("onCreate", { volumeClaimTemplates }), ["cluster list"]);
    assert.deepEqual(await claims("onReconcile", {}), []);
  });

  it("hold what a literal role grants, and otherwise escalate and bind with a warning", async () => {
    const rule = { apiGroups: [""], resources: ["pods"], verbs: ["get"], resourceNames: ["one"] };
    const grant = (rule, binding = {}) =>
      generate({ onCreate: { roles: [{ name: "reader", rules: [rule] }], roleBindings: [binding] } });
    for (const binding of [{}, { roleRef: { name: "reader" } }]) {
      const held = await grant(rule, binding);
      assert.deepEqual([held.on("pods"), held.on("roles"), held.warnings], [
        ["cluster get one"],
        [`cluster ${CHILD}`],
        [],
      ]);
    }
    for (const verbs of [["*"], ["{{ .spec.verb }}"], "{{ .spec.verbs }}"]) {
      const { on, warnings } = await grant({ ...rule, verbs });
      assert.deepEqual([on("pods"), on("roles")], [[], ["cluster bind,escalate reader", `cluster ${CHILD}`]]);
      assert.deepEqual(warnings, [
        'The account gets "escalate", so it can put any permission in this Role',
        'The account gets "bind", so it can give the Role "reader" to anyone, itself included',
      ]);
    }
    const foreign = await grant(rule, { roleRef: { kind: "ClusterRole", name: "view" } });
    assert.deepEqual(foreign.on("clusterroles"), ["cluster bind view"]);
  });

  it("warn about guessed plurals, unknown groups and kinds that a template decides", async () => {
    const custom = [["Proxy", "a"], ["{{ .spec.kind }}", "b"]]
      .map(([kind, name]) => ({ apiVersion: "net.example.com/v1", kind, metadata: { name } }));
    const { on, warnings } = await generate({ onCreate: { custom } }, {}, "apiTypes: { kind: App }");
    assert.deepEqual(on("proxies"), [`cluster ${CHILD}`]);
    assert.deepEqual(warnings, [
      "The group of App is unknown, so no rule covers it",
      'The plural of Proxy is guessed to be "proxies"',
      "No rule covers kinds that a template decides",
    ]);
  });
});

describe("ork generate rbac", () => {
  const run = (...flags) =>
    inFolder({ "katalog.yaml": katalogOf(`name: app\n${APP}`) }, (cwd) => ork(["generate", "rbac", ...flags], { cwd }));
  const objectsIn = ({ stdout }) => parseAllDocuments(stdout).map((document) => document.toJS());
  const names = (result) =>
    objectsIn(result).map(({ kind, metadata }) => `${kind} ${metadata.namespace}/${metadata.name}`);

  it("elects a leader unless told not to, and follows the flags of run", async () => {
    const [usual, flagged, alone] = await Promise.all([
      run("-n", "shop"),
      run(
        "--shard",
        "--lease-namespace=locks",
        "--admission",
        "--service-account=no",
        "--service-account-namespace=ops",
      ),
      run("--leader-elect=false", "--admission", "--tls-cert=tls.crt", "--instance=blue"),
    ]);
    assert.deepEqual([usual.code, usual.stderr], [0, ""]);
    assert.deepEqual(names(usual), [
      "ServiceAccount orkestra-system/orkestra-test",
      "Role orkestra-system/orkestra-system:orkestra-test",
      "RoleBinding orkestra-system/orkestra-system:orkestra-test",
      "Role shop/orkestra-system:orkestra-test",
      "RoleBinding shop/orkestra-system:orkestra-test",
    ]);
    const rulesIn = (namespace) =>
      objectsIn(flagged).find((role) => role.rules && role.metadata.namespace === namespace).rules;
    assert.deepEqual(rulesIn("locks").map(({ verbs }) => verbs.join()), ["get,list,watch,create,update,delete"]);
    assert.deepEqual(rulesIn("ops").map(({ resources }) => resources.join()), ["secrets", "secrets"]);
    assert.deepEqual(objectsIn(flagged).at(-1).subjects, [{ kind: "ServiceAccount", name: "no", namespace: "ops" }]);
    assert.doesNotMatch(alone.stdout, /leases|secrets/);
    assert.match(alone.stdout, /orkestra-blue-test-/);
  });

  it("refuses flags that run would refuse, and prints nothing", async () => {
    const cases = [
      [["--shard", "--leader-elect=false"], 2, /--shard needs leader election/],
      [["--service-account=Ork"], 2, /lower-case letters/],
      [["--file=missing.yaml"], 1, /missing\.yaml/],
    ];
    await Promise.all(cases.map(async ([flags, code, message]) => {
      const result = await run(...flags);
      assert.deepEqual([result.code, result.stdout], [code, ""]);
      assert.match(result.stderr, message);
    }));
  });
});
