import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { start } from "../../mod.ts";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { isForRollout, katalogOf, useOperator } from "../support/operator.ts";
import { configMap, hasValue, inState } from "./support.ts";

const cluster = await useCluster();
const CHOSEN = { labels: { tier: "gold" } };
const SELECTIVE = `labelSelector: tier=gold\n${configMap()}`;

function released(op, name) {
  return op.until("App", name, ({ metadata }) => !metadata.finalizers?.includes(op.finalizer));
}

describe("what an entry watches", () => {
  it("can be a built-in kind, which gets children but no status or finalizer", async () => {
    const op = await useOperator(cluster);
    await op.start(
      `name: services\nresync: 200ms\nnamespace: ${op.namespace}\napiTypes: { kind: Service }\n${
        configMap("{{ .spec.externalName }}")
      }`,
    );
    const service = await op.put("web", { type: "ExternalName", externalName: "a.test" }, { kind: "Service" });
    const child = await hasValue(op, "web", "a.test");
    assert.equal(child.metadata.ownerReferences[0].uid, service.metadata.uid);
    await op.assertQuiet();
    assert.equal(op.report().gvk, "v1, Kind=Service");
    assert.equal((await op.get("Service", "web")).metadata.finalizers, undefined);
    assert.deepEqual(op.proxy.writes({ subresource: "status" }), []);
    await op.delete("Service", "web");
    await op.gone("ConfigMap", "web");
  });

  it("is narrowed by namespace, fieldSelector and --namespace", async () => {
    const op = await useOperator(cluster);
    const [second, third] = await Promise.all([cluster.namespace("op"), cluster.namespace("op"), op.crd()]);
    for (const namespace of [op.namespace, second, third]) {
      await Promise.all(["in", "out"].map((name) => op.put(name, { value: "a" }, { namespace })));
    }
    const touched = async () =>
      (await op.client.list(await op.resourceOf("App"), {})).items.filter(({ status }) => status)
        .map(({ metadata }) => `${metadata.namespace}/${metadata.name}`).sort();

    await op.start(op.entry(`namespace: ${second}\nfieldSelector: metadata.name!=out\n${configMap()}`));
    await op.resyncs();
    assert.deepEqual(await touched(), [`${second}/in`]);

    await op.stop();
    op.proxy.requests.length = 0;
    await op.start(op.entry(configMap()), { namespaces: [op.namespace, second] });
    const expected = [op.namespace, second].flatMap((namespace) => [`${namespace}/in`, `${namespace}/out`]).sort();
    await eventually(async () => assert.deepEqual(await touched(), expected));
    assert.equal(op.report().resourceCount, 4);
    const watched = op.proxy.matching({ verb: ["list", "watch"] }).filter((request) => !isForRollout(request)).map((
      { namespace },
    ) => namespace);
    assert.deepEqual(new Set(watched), new Set([op.namespace, second]));

    const katalog = { text: katalogOf(op.entry(`namespace: ${third}`)) };
    const starting = start({ katalog, namespaces: [second], kubeconfig: cluster.kubeconfig, log: op.log });
    await assert.rejects(starting, /outside --namespace/);
  });

  it("lets go of a CR that leaves the selection, running or stopped, and keeps its children", async () => {
    const op = await useOperator(cluster);
    await op.crd();
    await op.start(op.entry(SELECTIVE));
    await op.put("never", { value: "a" });
    for (const name of ["now", "later", "stays"]) {
      await op.put(name, { value: "a" }, { ...CHOSEN, finalizers: ["example.com/theirs"] });
      await op.ready(name);
    }
    await op.patch("App", "now", { metadata: { labels: null } });
    assert.deepEqual((await released(op, "now")).metadata.finalizers, ["example.com/theirs"]);

    await op.stop();
    await op.patch("App", "later", { metadata: { labels: null } });
    op.proxy.answer(
      ({ verb, resource, query }) => verb === "list" && resource === "apps" && !query.labelSelector,
      403,
      { times: 1 },
    );
    await op.start(op.entry(SELECTIVE));
    await released(op, "later");
    assert.ok((await op.get("App", "stays")).metadata.finalizers.includes(op.finalizer));
    assert.deepEqual(
      (await op.list("ConfigMap")).map(({ metadata }) => metadata.name).filter((name) => !name.startsWith("kube-")),
      ["later", "now", "stays"],
    );

    await op.patch("App", "now", { metadata: CHOSEN, spec: { value: "b" } });
    await hasValue(op, "now", "b");
    for (const name of ["now", "later", "stays"]) await op.patch("App", name, { metadata: { finalizers: null } });
  });

  it("keeps the finalizer of a CR that came back before the watch says so", async () => {
    const op = await useOperator(cluster);
    await op.crd();
    await op.start(op.entry(SELECTIVE, "App", { resync: "0" }));
    await op.put("web", { value: "a" }, CHOSEN);
    await op.ready("web");
    const lookUp = { verb: "get", resource: "apps" };
    const answer = op.proxy.hang(lookUp);
    await op.patch("App", "web", { metadata: { labels: null } });
    await eventually(() => op.proxy.matching(lookUp).length > 0);
    op.proxy.delayWatchEvents({ resource: "apps" });
    await op.patch("App", "web", { metadata: CHOSEN });
    answer();
    await eventually(() => op.report().workersActive === 0);
    assert.deepEqual((await op.get("App", "web")).metadata.finalizers, [op.finalizer]);
  });

  it("runs only one of two entries that turn out to be for one kind", async () => {
    const op = await useOperator(cluster);
    await op.crd();
    await op.start([op.entry(), `name: twin\napiTypes: { group: ${op.group}, plural: apps }`]);
    await inState(op, "app", "healthy");
    await inState(op, "twin", "waiting", /"app" is for the same kind/);
  });
});
