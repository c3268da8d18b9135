import assert from "node:assert/strict";
import { renameSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { describe, it } from "node:test";
import { useCluster } from "../support/cluster.ts";
import { waitFor } from "../support/eventually.ts";
import { katalogOf, useOperator } from "../support/operator.ts";
import { entryOf, holds, runOrk, useFolder } from "./support.ts";

const cluster = await useCluster();

const KOMPOSER = `apiVersion: orkestra.orkspace.io/v1
kind: Komposer
metadata: { name: test }
imports:
  files: [mount/katalog.yaml, "parts/**/*.yaml"]
`;

describe("the files of a running Katalog", () => {
  it("are followed from the first read, through a symlink swap, a new match of a glob and a loss", async () => {
    const op = await useOperator(cluster);
    await Promise.all([op.crd("App"), op.crd("Bot"), op.crd("Cat")]);
    await op.put("a");
    const folder = useFolder({ "komposer.yaml": KOMPOSER, "parts/bot.yaml": katalogOf(entryOf(op, "Bot", "one")) });
    function mount(value) {
      folder.save(`mount/..${value}/katalog.yaml`, katalogOf(entryOf(op, "App", value)));
      symlinkSync(`..${value}`, folder.path("mount/..data_tmp"));
      renameSync(folder.path("mount/..data_tmp"), folder.path("mount/..data"));
    }
    mount("one");
    symlinkSync("..data/katalog.yaml", folder.path("mount/katalog.yaml"));

    // Installing its CRD holds the start up between the first read and the first look.
    const schema = katalogOf(
      op.entry("schema: { spec: { size: integer } }", "Dog").replace("Dog }", "Dog, plural: dogs }"),
    );
    folder.save("parts/dog.yaml", schema);
    const install = { path: /customresourcedefinitions\/dogs/ };
    const release = op.proxy.hang(install);
    const run = await runOrk(op, folder, ["--install-crds"]);
    await waitFor(() => op.proxy.matching(install)[0]);
    assert.equal((await run.after(() => (mount("two"), release()))).restarted, "app");

    assert.equal((await run.after(() => mount("three"))).restarted, "app");
    await holds(op, "a-app", "three");

    const cat = katalogOf(entryOf(op, "Cat", "one"));
    assert.equal((await run.after(() => folder.save("parts/more/cat.yaml", cat))).added, "cat");

    const half = await run.after(() => writeFileSync(folder.path("parts/more/cat.yaml"), cat.slice(0, -20)));
    assert.equal(half.cause, "invalid");
    assert.equal((await run.after(() => rmSync(folder.path("komposer.yaml")))).cause, "invalid");
    assert.match((await run.overview()).reload.refused.errors[0].message, /Cannot read "komposer.yaml"/);
    const mended = await run.after(() => {
      folder.save("parts/more/cat.yaml", cat);
      folder.save("komposer.yaml", KOMPOSER);
    });
    assert.equal(mended.message, "Reloaded the Katalog, and no entry has changed");
    assert.equal((await run.overview()).total, 4);
  });

  it("are waited for when a writer in place has left out children, until it goes on or SIGHUP comes", async () => {
    const op = await useOperator(cluster);
    await op.crd();
    await op.put("a");
    const half = katalogOf(entryOf(op, "App", "one"));
    const whole = `${half}            - { name: last, reconcile: true }\n`;
    const folder = useFolder({ "katalog.yaml": whole });
    const run = await runOrk(op, folder);
    await Promise.all([op.until("ConfigMap", "last"), run.settled()]);
    async function writeHalf(count) {
      writeFileSync(folder.path("katalog.yaml"), half);
      await waitFor(() => run.records().filter(({ message }) => /half written/.test(message))[count]);
    }

    await writeHalf(0);
    const finished = await run.after(() => writeFileSync(folder.path("katalog.yaml"), whole));
    assert.equal(finished.message, "No entry has changed");
    await writeHalf(1);
    assert.equal((await run.overview()).reload.generation, 1);
    run.hangUp();
    await op.gone("ConfigMap", "last");
  });
});
