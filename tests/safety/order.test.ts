import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { planOf } from "../plan/support.ts";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { jobsMade, names, operate, settle } from "./support.ts";

const cluster = await useCluster();

const DENIED = { message: 'admission webhook "guard" denied the request' };

describe("the steps of a reconcile", () => {
  it("put a Job on record before a prune, which may be slow or never end", async () => {
    const job = {
      name: "j",
      image: "a",
      patch: { spec: { ttlSecondsAfterFinished: 0 } },
      when: ["{{ eq .spec.v 2 }}"],
    };
    const op = await operate(cluster, { onReconcile: { configMaps: [{ name: "c-{{ .spec.v }}" }], jobs: [job] } });
    await settle(op, "a", { v: 1 });
    const deletion = { verb: "delete", resource: "configmaps" };
    const release = op.proxy.hang(deletion);
    await op.put("a", { v: 2 });
    await eventually(() => op.proxy.matching(deletion).length > 0);
    const records = (await op.list("ControllerRevision")).map(({ metadata }) => JSON.stringify(metadata.annotations));
    release();
    assert.match(records.join(), new RegExp(`${op.namespace}/j`));
    assert.equal(jobsMade(op), 1);
  });

  it("store the Katalog's claim before a prune", async () => {
    const op = await operate(cluster, { onReconcile: { configMaps: [{ name: "x" }, { name: "y" }] } });
    await settle(op, "a");
    await op.stop();
    const state = JSON.parse((await op.get("App", "a")).metadata.annotations[op.stateKey]);
    await op.patch("App", "a", {
      metadata: { annotations: { [op.stateKey]: JSON.stringify({ ...state, katalog: undefined }) } },
    });
    const claim = { verb: "patch", resource: "apps", status: 409 };
    op.proxy.answer({ verb: "patch", resource: "apps" }, 409);
    await op.start(op.entryFor({ onReconcile: { configMaps: [{ name: "x" }] } }));
    await eventually(() => op.proxy.matching(claim).length > 0);
    assert.deepEqual(await names(op, "ConfigMap"), ["x", "y"]);
  });

  it("revoke a binding while another that points at someone else's role can't be deleted", async () => {
    const subjects = [{ kind: "ServiceAccount", name: "default" }];
    const rules = [{ apiGroups: [""], resources: ["pods"], verbs: ["get"] }];
    const op = await operate(cluster, {
      onReconcile: {
        roles: [{ name: "own", rules, when: ["{{ .spec.own }}"] }, { name: "fixed", rules }],
        roleBindings: [
          { name: "stuck", roleRef: { name: "own" }, subjects },
          { name: "other", roleRef: { name: "fixed" }, subjects, when: ["{{ .spec.other }}"] },
        ],
      },
    });
    await settle(op, "a", { own: true, other: true });
    await op.put("a", { own: false, other: true });
    await op.gone("Role", "own");
    const stuck = { verb: "delete", resource: "rolebindings", name: "stuck" };
    op.proxy.answer(stuck, 403, DENIED);
    await op.apply({ kind: "Role", metadata: { name: "own" }, rules });
    await eventually(() => op.proxy.matching(stuck).length > 0);
    await op.put("a", { own: false, other: false });
    await op.gone("RoleBinding", "other");
  });

  it("that came before a failure are still in a plan", async () => {
    const op = await operate(cluster, {
      onReconcile: { configMaps: [{ name: "x", data: { a: "1" } }], secrets: [{ name: "s" }] },
    });
    await settle(op, "a");
    await op.stop();
    op.proxy.answer({ verb: "patch", resource: "apps" }, 403, DENIED);
    const { lines } = await planOf(op, op.entryFor({ onReconcile: { configMaps: [{ name: "x", data: { a: "2" } }] } }));
    assert.deepEqual(lines, ["change ConfigMap x", "fail App a", "prune Secret s"]);
  });
});
