import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { useCluster } from "../support/cluster.ts";
import { CONTAINERS, containersOf, operate } from "./children-support.ts";

const cluster = await useCluster();

const WEB = { name: "web", image: "{{ .spec.image }}", replicas: "{{ .spec.replicas }}", env: { V: "{{ .spec.v }}" } };
const IMAGE = "spec.template.spec.containers[0].image";
const web = (ignore) => ({ onReconcile: { deployments: [{ ...WEB, ignore }] } });
const untilV = (op, v) => op.until("Deployment", "web", (live) => containersOf(live)[0].env[0].value === v);

const AUTOSCALED = {
  onReconcile: { deployments: [WEB], hpa: [{ maxReplicas: 9, when: [{ field: "spec.auto", equals: "yes" }] }] },
};

describe("an ignored field", () => {
  it("is set at creation and then left to others, in a container too", async () => {
    const op = await operate(cluster, web(["spec.replicas", IMAGE]), { manualPods: true });
    await op.put("a", { image: "one", replicas: 2, v: "1" });
    await untilV(op, "1");
    await op.put("a", { image: "two", replicas: 3, v: "2" });
    let live = await untilV(op, "2");
    assert.deepEqual([live.spec.replicas, containersOf(live)[0].image], [2, "one"]);

    await op.patch("Deployment", "web", [
      { op: "replace", path: "/spec/replicas", value: 4 },
      { op: "replace", path: `${CONTAINERS}/0/image`, value: "theirs" },
    ]);
    await op.put("a", { image: "two", replicas: 3, v: "3" });
    live = await untilV(op, "3");
    assert.deepEqual([live.spec.replicas, containersOf(live)[0].image], [4, "theirs"]);
    await op.assertQuiet();
  });

  it("keeps its value when another takes its place in the list of ignored fields", async () => {
    const op = await operate(cluster, web(["spec.replicas"]), { manualPods: true });
    for (const v of ["1", "2"]) {
      await op.put("a", { image: "one", replicas: 2, v });
      await untilV(op, v);
    }
    const { generation } = (await op.get("Deployment", "web")).metadata;
    const seen = [];
    op.proxy.before({ verb: "patch", resource: "deployments" }, async () => {
      seen.push((await op.get("Deployment", "web")).spec.replicas);
    });
    await op.restart(web([IMAGE]));
    await op.until("Deployment", "web", ({ metadata }) => metadata.generation > generation);
    await op.assertQuiet();
    assert.deepEqual([...new Set(seen)], [2]);
  });

  it("may be part of an atomic list, whose other parts are still repaired", async () => {
    const rule = { apiGroups: [""], resources: ["pods"], verbs: ["get"] };
    const op = await operate(cluster, {
      onReconcile: { roles: [{ name: "r", rules: [rule], ignore: ["rules[0].verbs"] }] },
    });
    await op.put("a");
    await op.ready("a");
    await op.patch("Role", "r", { rules: [{ ...rule, verbs: ["list"], resources: ["services"] }] });
    await op.until("Role", "r", ({ rules }) => assert.deepEqual(rules, [{ ...rule, verbs: ["list"] }]));
    // Changing only the ignored part is no fight, however often it happens.
    for (let round = 0; round < 12; round++) {
      await op.patch("Role", "r", { rules: [{ ...rule, verbs: [`verb${round}`] }] });
      await op.until(
        "Role",
        "r",
        ({ metadata }) =>
          metadata.managedFields.some((entry) => entry.manager === op.manager && !!entry.fieldsV1["f:rules"]),
      );
    }
    await op.assertQuiet();
    await op.ready("a");
    assert.deepEqual((await op.get("Role", "r")).rules[0].verbs, ["verb11"]);
    await op.patch("Role", "r", { rules: null });
    await op.until("Role", "r", ({ rules }) => assert.deepEqual(rules, [rule]));
  });
});

describe("an autoscaled Deployment", () => {
  it("never dips when the hpa is switched on, and keeps its scale over a restart", async () => {
    const op = await operate(cluster, AUTOSCALED, { manualPods: true });
    await op.put("a", { image: "one", replicas: 4, v: "1" });
    await untilV(op, "1");
    const seen = [];
    op.proxy.before({ verb: "patch", resource: "deployments" }, async () => {
      seen.push((await op.get("Deployment", "web")).spec.replicas);
    });
    await op.put("a", { image: "one", replicas: 4, v: "2", auto: "yes" });
    seen.push((await untilV(op, "2")).spec.replicas);
    assert.deepEqual([...new Set(seen)], [4]);

    await op.kubectl("scale", "deployment/web", "--replicas=5");
    await op.restart();
    await op.put("a", { image: "one", replicas: 4, v: "3", auto: "yes" });
    assert.equal((await untilV(op, "3")).spec.replicas, 5);
    await op.assertQuiet();
  });

  it("keeps a scale that was set in the middle of the handover", async () => {
    const op = await operate(cluster, AUTOSCALED, { manualPods: true });
    await op.put("a", { image: "one", replicas: 4, v: "1" });
    await untilV(op, "1");
    op.proxy.before(
      ({ query }) => query.fieldManager?.startsWith("orkestra-handover"),
      () => op.patch("Deployment", "web", { spec: { replicas: 6 } }, { subresource: "scale" }),
      { times: 1 },
    );
    await op.put("a", { image: "one", replicas: 4, v: "2", auto: "yes" });
    assert.equal((await untilV(op, "2")).spec.replicas, 6);
  });
});
