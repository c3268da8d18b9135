import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { start } from "../../mod.ts";
import { afterTest } from "../support/cleanup.ts";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { katalogOf, recordingLogger, useOperator } from "../support/operator.ts";
import { entryOf, holds, runOrk, useFolder } from "./support.ts";

const cluster = await useCluster();

const HOOK = `import process from "node:process";
import { word } from "./word.ts";
export function reconcile({ cr }) {
  if (cr.spec.crash) process.exit(1);
  return { status: { word } };
}`;

describe("hooks across reloads", () => {
  it("keep the code that was loaded until a good version comes", async () => {
    const op = await useOperator(cluster);
    await op.crd();
    const folder = useFolder({
      "katalog.yaml": katalogOf(op.entry("operatorBox: { hooks: { module: ./hook.ts } }")),
      "hook.ts": HOOK,
      "word.ts": 'export const word = "one";',
    });
    const run = await runOrk(op, folder);
    await run.settled();
    const says = (name, word) => op.until("App", name, ({ status }) => status?.word === word);

    const refusal = await run.after(() => folder.save("word.ts", 'export { word } from "./later.ts";'));
    assert.equal(refusal.cause, "invalid");
    await op.put("a", { crash: true });
    await eventually(() => run.records().some(({ message }) => message === "The hook's thread will be replaced"));
    await op.put("a", { crash: false });
    await says("a", "one");

    assert.equal((await run.after(() => folder.save("later.ts", 'export const word = "two";'))).restarted, "app");
    await says("a", "two");
  });
});

describe("reload() in the library", () => {
  it("takes turns, rejects a refused version, and won't part an entry from its hooks", async () => {
    const op = await useOperator(cluster);
    await op.crd();
    await op.put("a");
    const folder = useFolder({ "katalog.yaml": katalogOf(entryOf(op, "App", "one")) });
    const log = recordingLogger();
    const orkestra = await start({
      katalog: folder.path("katalog.yaml"),
      kubeconfig: op.proxy.kubeconfig,
      instance: op.instance,
      hooks: { app: { reconcile() {} } },
      log,
    });
    afterTest(() => orkestra.stop());

    folder.save("katalog.yaml", katalogOf(entryOf(op, "App", "two")));
    await Promise.all([orkestra.reload(), orkestra.reload()]);
    assert.deepEqual(log.records.map(({ message }) => message).filter((message) => /^Reloaded/.test(message)), [
      "Reloaded the Katalog",
      "Reloaded the Katalog, and no entry has changed",
    ]);
    await holds(op, "a-app", "two");

    folder.save("katalog.yaml", katalogOf(entryOf(op, "App", "three", "workers: many")));
    await assert.rejects(orkestra.reload(), /katalog\.yaml:\d+:\d+: error: .*workers/);
    folder.save("katalog.yaml", katalogOf(entryOf(op, "App", "three").replace("name: app", "name: other")));
    await assert.rejects(orkestra.reload(), /hooks for "app", but no enabled entry/);
    await orkestra.stop();
    await assert.rejects(orkestra.reload(), /has been stopped/);
  });
});
