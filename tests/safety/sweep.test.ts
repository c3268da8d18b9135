import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { assertLetGo, command, forceDelete, LEFT_OVER, names, operate, PASSWORD, settle } from "./support.ts";

const cluster = await useCluster();

const OWN_NAME = "{{ .metadata.name }}";

describe("the children of a CR that has gone", () => {
  it("are swept when its deletion passed the finalizer", async () => {
    const namespace = await cluster.namespace("far");
    const op = await operate(cluster, { onReconcile: { configMaps: [{ name: OWN_NAME, namespace }] } });
    op.proxy.before({ verb: "patch", resource: "configmaps" }, ({ name }) => forceDelete(op, name));
    for (const name of ["a", "b", "c"]) await op.put(name);
    await eventually(() => op.proxy.writes({ resource: "configmaps", status: 201 }).length === 3);
    await eventually(async () => assert.deepEqual(await names(op, "ConfigMap", namespace), []));
  });

  it("are swept at the next start with the care of a prune, and not while the CR is merely unselected", async () => {
    const namespace = await cluster.namespace("far", { manualPods: true });
    const far = { name: OWN_NAME, namespace };
    const op = await operate(cluster, {});
    const box = {
      onReconcile: {
        configMaps: [far, { ...far, name: `${OWN_NAME}-kept`, retain: true }, { ...far, name: `${OWN_NAME}-mounted` }],
        secrets: [{ ...PASSWORD, ...far }],
        jobs: [{ ...far, image: "x", envFrom: [{ configMapRef: { name: `${OWN_NAME}-mounted` } }] }],
      },
    };
    const start = () => op.start(`${op.entryFor(box)}\nlabelSelector: "!aside"`);
    await start();
    await Promise.all(["gone", "aside"].map(async (name) => {
      await op.put(name);
      await op.condition(name, "Reconciling");
    }));
    await op.stop();
    await forceDelete(op, "gone");
    await op.patch("App", "aside", { metadata: { labels: { aside: "yes" } } });
    await start();
    await op.gone("ConfigMap", "gone", namespace);
    await op.until("Secret", "gone", ({ metadata }) => !!metadata.labels[LEFT_OVER], namespace);
    await eventually(async () => assertLetGo(await op.get("ConfigMap", "gone-kept", namespace)));
    assert.deepEqual(await names(op, "Job", namespace), ["aside", "gone"]);
    assert.ok(await op.get("ConfigMap", "gone-mounted", namespace));

    await op.patch("Namespace", namespace, { metadata: { labels: { "sandbox.orkestra.orkspace.io/pods": null } } });
    await Promise.all([op.gone("Job", "gone", namespace), op.gone("ConfigMap", "gone-mounted", namespace)]);
    await settle(op, "other");
    assert.deepEqual(op.proxy.writes({ verb: "delete", name: /^aside/ }), []);
    assert.match(
      (await command(cluster, op, "prune", `apps.${op.group}`, "--all")).stdout,
      /^Deleted Secret \S+\/gone, of \S+\n$/,
    );
  });
});
