import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { planOf } from "../plan/support.ts";
import { useCluster } from "../support/cluster.ts";
import { condition } from "../support/operator.ts";
import { CLAIM, command, database, deletions, LEFT_OVER, names, operate, PASSWORD, remove, settle } from "./support.ts";

const cluster = await useCluster();
const crds = { App: {}, Database: {} };

describe("what can't be made again", () => {
  it("is left over when the Katalog drops or renames it, and goes by command or with its CR", async () => {
    const everything = (op) => ({
      onReconcile: {
        secrets: [{ ...PASSWORD, name: "{{ .metadata.name }}" }],
        persistentVolumeClaims: [{ ...CLAIM, name: "{{ .metadata.name }}" }],
        custom: [database(op, "{{ .metadata.name }}")],
        configMaps: [{ name: "{{ .metadata.name }}" }],
      },
    });
    const less = (op) => ({ onReconcile: { custom: [database(op, "{{ .metadata.name }}-renamed")] } });
    const op = await operate(cluster, everything, { crds });
    await Promise.all([settle(op, "a"), settle(op, "b")]);
    const { data } = await op.get("Secret", "a");
    const { lines } = await planOf(op, op.entryFor(less(op)));
    assert.deepEqual(lines.filter((line) => line.endsWith(" a")).sort(), [
      "left-over Database a",
      "left-over PersistentVolumeClaim a",
      "left-over Secret a",
      "prune ConfigMap a",
    ]);

    await op.restart(less);
    const { message } = await op.condition("a", "LeftOver");
    assert.match(message, /Database \S+\/a, PersistentVolumeClaim \S+\/a, Secret \S+\/a\. .* ork prune apps\.\S+ a /);
    await Promise.all([op.ready("a"), op.condition("b", "LeftOver")]);
    await op.assertQuiet();
    const asked = op.proxy.matching({ verb: "list" }).length;
    await op.resyncs();
    assert.equal(op.proxy.matching({ verb: "list" }).length, asked);
    assert.deepEqual(op.proxy.matching({ verb: "delete" }).map(({ resource }) => resource), [
      "configmaps",
      "configmaps",
    ]);
    const { children } = await op.runtime.operators()[0].inspector.cr(`${op.namespace}/a`);
    assert.match(children.find(({ kind }) => kind === "Secret").message, /left over/);

    const prune = (...args) => command(cluster, op, "prune", `apps.${op.group}`, ...args);
    assert.equal((await prune()).stdout.match(/^Left over: /gm).length, 6);
    assert.match((await prune("c")).stderr, /There is no App "c"/);
    assert.equal((await prune("b")).stdout.match(/^Deleted \w+ \S+\/b, of \S+\/b$/gm).length, 3);
    await op.until("App", "b", (cr) => !condition(cr, "LeftOver"));
    assert.deepEqual(await names(op, "Secret"), ["a"]);

    await op.restart(everything);
    const secret = await op.until("Secret", "a", ({ metadata }) => !metadata.labels[LEFT_OVER]);
    assert.deepEqual(secret.data, data);
    await op.until("Database", "a-renamed", ({ metadata }) => !!metadata.labels[LEFT_OVER]);
    await remove(op, "a");
    assert.deepEqual(await names(op, "Database"), ["b", "b-renamed"]);
  });

  it("goes, if it is a custom resource, when its CR gives it up, but not when the Katalog or a name changes", async () => {
    const box = (tier) => (op) => ({
      onReconcile: {
        custom: [
          database(op, "optional", { when: ["{{ .spec.wanted }}"] }),
          database(op, "tiered", { when: [{ field: "spec.tier", equals: tier }] }),
          database(op, "{{ .spec.prefix }}-{{ .item }}", { forEach: { field: "spec.shards" } }),
        ],
      },
    });
    const op = await operate(cluster, box("prod"), { crds });
    const spec = { wanted: true, tier: "prod", prefix: "x", shards: ["a", "b"] };
    await settle(op, "app", spec);
    await settle(op, "app", { ...spec, wanted: false, shards: ["a"] });
    assert.deepEqual(deletions(op).sort(), ["optional", "x-b"]);

    await op.restart(box("prd"));
    await op.condition("app", "LeftOver");
    await settle(op, "app", { ...spec, wanted: false, shards: ["a"], prefix: "y" });
    await op.assertQuiet();
    assert.deepEqual(await names(op, "Database"), ["tiered", "x-a", "y-a"]);
  });
});
