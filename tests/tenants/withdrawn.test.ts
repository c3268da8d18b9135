import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { stillGiven } from "../../src/reconcile/decide/revoke.ts";
import { planOf } from "../plan/support.ts";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { names, READ_PODS, serving, settle, stalledBy, user, VIEW } from "./support.ts";

const cluster = await useCluster();

const TEAM = [{ apiVersion: "v1", kind: "ConfigMap", as: "team", selector: { name: "team" } }];
const binding = (name, more) => ({ name, roleRef: VIEW, subjects: [user("u")], ...more });
const left = (op, expected) => eventually(async () => assert.deepEqual(await names(op, "RoleBinding"), expected));
const subjectsAre = (op, name, expected) =>
  op.until("RoleBinding", name, ({ subjects = [] }) => assert.deepEqual(subjects.map(({ name }) => name), expected));

describe("access that is withdrawn", () => {
  it("goes whichever block or condition granted it, and comes back with it", async () => {
    const [bySpec, byOther] = [{ when: ["{{ .spec.on }}"] }, {
      when: [{ field: "cross.team.data.on", equals: "yes" }],
    }];
    const op = await serving(cluster, {
      operatorBox: {
        cross: TEAM,
        onCreate: {
          roleBindings: [binding("create", bySpec), binding("once", { once: true, ...bySpec }), binding("always")],
          roles: [{ name: "role", rules: READ_PODS, ...bySpec }],
        },
        onReconcile: {
          roleBindings: [
            binding("cross", byOther),
            binding("kept", { retain: true, ...byOther }),
            binding("owner", { subjects: [user("{{ .cross.team.data.owner }}")] }),
            binding("each-{{ .item }}", { forEach: { field: "cross.team.data" } }),
          ],
        },
      },
    });
    const all = ["always", "create", "cross", "each-on", "each-owner", "kept", "once", "owner"];
    await op.configure("team", { on: "yes", owner: "ann" });
    await settle(op, "app", { on: true });
    await left(op, all);
    await op.assertQuiet();
    await op.put("app", { on: false });
    await op.configure("team", { on: "no", owner: "ann" });
    await left(op, ["always", "each-on", "each-owner", "kept", "owner"]);
    await op.gone("Role", "role");
    await op.delete("ConfigMap", "team");
    await left(op, ["always", "kept"]);
    await op.assertQuiet();
    await op.configure("team", { on: "yes", owner: "ann" });
    await settle(op, "app", { on: true });
    await left(op, all);
  });

  it("goes when subjects or the role change, in onCreate too", async () => {
    const roleRef = { kind: "ClusterRole", name: "{{ .spec.role }}" };
    const roleBindings = [binding("b", { roleRef, subjects: [user("{{ .spec.who }}")] })];
    const op = await serving(cluster, { operatorBox: { onCreate: { roleBindings } } });
    await settle(op, "app", { who: "ann", role: "edit" });
    await settle(op, "app", { who: "bob", role: "edit" });
    await subjectsAre(op, "b", ["bob"]);
    await settle(op, "app", { who: "bob", role: "view" });
    assert.equal((await op.get("RoleBinding", "b")).roleRef.name, "view");
  });

  for (const [fault, reason] of [[{ size: "many" }, "RenderFailed"], [{ size: 0, label: "not a label" }, "Refused"]]) {
    it(`goes though the CR is stalled by ${reason}`, async () => {
      const members = [{ $forEach: { field: "cross.team.data" }, ...user("{{ .item }}") }];
      const op = await serving(cluster, {
        operatorBox: {
          cross: TEAM,
          onReconcile: {
            deployments: [{ id: "web", image: "x", replicas: "{{ .spec.size }}", labels: { a: "{{ .spec.label }}" } }],
            roleBindings: [
              binding("members", { subjects: members, after: ["web"] }),
              binding("each-{{ .item }}", { forEach: { field: "cross.team.data" } }),
            ],
          },
        },
      });
      await op.configure("team", { ann: "", bob: "" });
      await settle(op, "app", { size: 0 });
      await op.put("app", fault);
      await stalledBy(op, "app", reason);
      await op.configure("team", { ann: "" });
      await left(op, ["each-ann", "members"]);
      await subjectsAre(op, "members", ["ann"]);
      await op.assertQuiet();
      await op.configure("team", { ann: "", bob: "" });
      await settle(op, "app", { size: 0 });
      await subjectsAre(op, "members", ["ann", "bob"]);
    });
  }

  it("goes though another binding, its own name or its offer is at fault, and the rest stays", async () => {
    const shared = await cluster.namespace("shared");
    const picked = { ...TEAM[0], as: "picked", selector: { name: "{{ .spec.team }}", namespace: shared } };
    const op = await serving(cluster, {
      operatorBox: {
        cross: [...TEAM, picked],
        vars: { size: "{{ int .spec.size }}" },
        onReconcile: {
          serviceAccounts: [{ id: "account" }],
          roleBindings: [
            binding("gated", { when: ["{{ .cross.team.data.on }}"] }),
            binding("offered", { when: ["{{ .cross.picked.data.on }}"] }),
            binding("each-{{ .item }}", { forEach: { field: "spec.users" } }),
            binding("steady", {
              subjects: [{ kind: "ServiceAccount", name: "{{ .children.account.metadata.name }}" }],
            }),
          ],
        },
      },
    });
    const offer = (labels) =>
      op.apply({ kind: "ConfigMap", metadata: { name: "t", namespace: shared, labels }, data: { on: "yes" } });
    await Promise.all([op.configure("team", { on: "yes" }), offer({ "orkestra.orkspace.io/offered": "true" })]);
    await settle(op, "app", { team: "t", users: ["a"], size: 1 });
    await op.put("app", { team: "t", users: ["a/b"], size: "many" });
    await stalledBy(op, "app", "RenderFailed");
    await left(op, ["gated", "offered", "steady"]);
    await Promise.all([op.configure("team", {}), offer()]);
    await left(op, ["steady"]);
    await op.assertQuiet();
  });

  it("goes when the field that names a subject is cleared", async () => {
    const roleBindings = [binding("b", { subjects: [user("{{ .spec.owner }}"), user("admin")] })];
    const op = await serving(cluster, { operatorBox: { onReconcile: { roleBindings } } });
    await settle(op, "app", { owner: "ann" });
    await op.put("app", { other: 1 });
    await stalledBy(op, "app", "Refused");
    await subjectsAre(op, "b", ["admin"]);
    await op.assertQuiet();
  });

  it("goes when its CR leaves the selection, even while nothing runs, and the other children stay", async () => {
    const op = await serving(cluster, {
      labelSelector: "tier=gold",
      operatorBox: { onReconcile: { roleBindings: [binding("{{ .metadata.name }}")], configMaps: [{}] } },
    });
    for (const name of ["a", "b"]) await op.put(name, {}, { labels: { tier: "gold" } });
    await left(op, ["a", "b"]);
    await op.put("a");
    await left(op, ["b"]);
    await op.ready("b");
    await op.stop();
    await op.put("b");
    await op.restart();
    await left(op, []);
    assert.deepEqual(await names(op, "ConfigMap"), ["a-config", "b-config"]);
  });

  it("is shown by a plan", async () => {
    const box = (on) => ({ operatorBox: { onCreate: { roleBindings: [binding("b", { when: [`{{ ${on} }}`] })] } } });
    const op = await serving(cluster, box(true));
    await settle(op, "app");
    assert.deepEqual((await planOf(op, op.entryFor(box(false)))).lines, ["prune RoleBinding b"]);
  });
});

describe("a rule that can't be updated", () => {
  const rule = (verbs, more) => ({ apiGroups: [""], resources: ["pods"], verbs, ...more });

  it("keeps just what is still given", () => {
    assert.deepEqual(stillGiven(rule(["get"]), [rule(["get", "list"])]), [rule(["get"])]);
    assert.deepEqual(stillGiven(rule(["get", "delete"]), [rule(["get", "list"])]), [rule(["get"])]);
    assert.deepEqual(stillGiven(rule(["*"]), [rule(["get"])]), [rule(["get"])]);
    assert.deepEqual(stillGiven(rule(["get"]), [rule(["list"]), rule(["get"], { resources: ["secrets"] })]), []);
    const named = rule(["get"], { resourceNames: ["a"] });
    assert.deepEqual([stillGiven(rule(["get"]), [named]), stillGiven(named, [rule(["get"])])], [[named], [named]]);
  });
});
