import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { katalogOf, useOperator } from "../support/operator.ts";
import { entryOf, holds, runOrk, useFolder } from "./support.ts";

const cluster = await useCluster();

describe("a reload", () => {
  it("restarts only what changed, refuses a faulty version whole, and deletes nothing", async () => {
    const op = await useOperator(cluster);
    await Promise.all([op.crd("App"), op.crd("Bot")]);
    await Promise.all([op.put("a"), op.put("b", {}, { kind: "Bot" })]);
    const [app, bot] = [(...rest) => entryOf(op, "App", ...rest), (...rest) => entryOf(op, "Bot", ...rest)];
    const folder = useFolder({ "katalog.yaml": katalogOf(app("1.1"), bot("one")) });
    const run = await runOrk(op, folder);
    const save = (text) => run.after(() => folder.save("katalog.yaml", text));
    await Promise.all([op.ready("a"), op.ready("b", "Bot"), run.settled()]);
    const seen = op.proxy.requests.length;
    const since = () => op.proxy.requests.slice(seen).filter(({ resource }) => resource !== "events");

    const moved = await save(`# A comment\n${katalogOf(bot('"one"'), app("1.1"))}`);
    assert.equal(moved.message, "No entry has changed");
    assert.deepEqual(since().filter(({ method }) => method !== "GET"), []);

    assert.equal((await save(katalogOf(app("1.10"), bot("one")))).restarted, "app");
    await holds(op, "a-app", "1.10");
    assert.deepEqual(since().filter(({ path }) => /\/bots|b-bot/.test(path)), []);

    assert.equal((await save(katalogOf(app("two"), bot("one", "workers: many")))).cause, "invalid");
    const { refused, generation } = (await run.overview()).reload;
    assert.equal(generation, 2);
    assert.match(refused.errors[0].message, /workers/);
    assert.match(refused.errors[0].position, /^katalog\.yaml:\d+:\d+$/);
    assert.ok(
      run.records().some(({ level, position }) => level === "ERROR" && position === refused.errors[0].position),
    );
    assert.match(await run.metrics(), /^orkestra_reload_refused\{cause="invalid"\} 1$/m);
    await op.put("c");
    await holds(op, "c-app", "1.10");

    assert.equal((await save(katalogOf(app("two", "namespace: elsewhere"), bot("one")))).cause, "settings");

    const removal = await save(katalogOf(app("1.10")).replace("name: test", "name: other"));
    assert.deepEqual([removal.removed, removal.restarted], ["bot", undefined]);
    const { name, reload, crds } = await run.overview();
    assert.deepEqual([name, reload.refused, crds.map(({ name }) => name)], ["test", null, ["app"]]);
    assert.match(reload.warnings[0], /"other".*stays "test" until a restart/);
    assert.ok(
      run.records().some(({ message }) => message.includes(`ork release bots.${op.group} --instance ${op.id}`)),
    );
    assert.deepEqual((await op.get("Bot", "b")).metadata.finalizers, [op.finalizer]);
    assert.deepEqual(since().filter(({ method }) => method === "DELETE"), []);
    const metrics = await run.metrics();
    assert.doesNotMatch(metrics, /^orkestra_reload_refused.* 1$/m);
    assert.match(metrics, /^orkestra_reloads_total\{result="refused"\} 2$/m);
    assert.match(metrics, /^orkestra_reloads_total\{result="applied"\} 2$/m);
  });

  it("reads paths that the cache had trimmed", async () => {
    const op = await useOperator(cluster);
    await op.crd();
    await op.apply({ kind: "ConfigMap", metadata: { name: "shared" }, data: { first: "one", second: "two" } });
    await op.put("a", { first: "uno", second: "dos" });
    const reading = (key) =>
      katalogOf(op.entry(`
        operatorBox:
          cross: [{ apiVersion: v1, kind: ConfigMap, selector: { name: shared }, as: shared }]
          onCreate:
            configMaps:
              - { name: out, data: { value: "{{ .cross.shared.data.${key} }} {{ .spec.${key} }}" }, reconcile: true }
            serviceAccounts:
              - { name: out, labels: { first: a, second: b } }
          status:
            fields: [{ path: label, value: "{{ .children.serviceaccount.metadata.labels.${key} }}" }]`));
    const folder = useFolder({ "katalog.yaml": reading("first") });
    const run = await runOrk(op, folder);
    await holds(op, "out", "one uno");
    await op.until("App", "a", ({ status }) => status?.label === "a");
    const before = op.proxy.requests.length;

    // The change may well come before the first look at the files.
    folder.save("katalog.yaml", reading("second"));
    await holds(op, "out", "two dos");
    await op.until("App", "a", ({ status }) => status?.label === "b");
    const writes = op.proxy.requests.slice(before).filter(({ method, resource }) =>
      method !== "GET" && resource === "configmaps"
    );
    assert.equal(writes.length, 1);
    await eventually(() => run.verdicts().at(-1)?.restarted === "app");
  });
});
