import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { crLines } from "../../src/cli/status/views.ts";
import { ork, ROOT } from "../cli/ork.ts";
import { useOrk } from "../rollout/cli-support.ts";
import { useCluster } from "../support/cluster.ts";
import { job, runbook, useRunbook } from "./support.ts";

const cluster = await useCluster();

describe("ork operate", () => {
  it("requests, waits for, retries and abandons runs, which ork status then lists", async () => {
    const book = await useRunbook(cluster, runbook(`[${job("copy", "args: ['{{ .operation.parameters.label }}']")}]`));
    const { op } = book;
    const cli = await useOrk(cluster, book);
    const operate = (...args) => cli.ork("operate", cli.crd, `${op.namespace}/a`, ...args);

    const refused = await operate("upgrade", "--set", "lable=x");
    assert.equal(refused.code, 1);
    assert.match(refused.stderr, /No step of "upgrade" reads the parameter "lable"\. Did you mean "label"/);

    const failing = operate("upgrade", "--set", "label=a b=c", "--wait");
    await book.end("copy", { exitCode: 2, message: "no room" });
    const failed = await failing;
    assert.equal(failed.code, 1);
    assert.match(failed.stderr, /Run 1 of "upgrade" failed at step "copy": Job \S+ failed with exit code 2: no room/);

    const retrying = operate("upgrade", "--retry", "--wait");
    assert.deepEqual((await book.end("copy")).spec.containers[0].args, ["a b=c"]);
    assert.match((await retrying).stdout, /Run 2 of "upgrade" succeeded\n$/);

    await book.ask("upgrade label=x");
    await book.atStep("copy");
    assert.equal((await operate("upgrade", "--abandon", "--wait")).code, 0);
    assert.deepEqual(await book.jobs(), []);

    const lines = crLines(await op.runtime.operators()[0].inspector.cr(`${op.namespace}/a`), false).join("\n");
    assert.match(
      lines,
      /run 3, request\) +Abandoned.*\n.*run 2, request\) +Succeeded.*\n.*run 1, request\) +Failed .*Step "copy": .*no room/,
    );
  });
});

describe("without a cluster", () => {
  const folder = `${ROOT}tests/operations/runbook`;

  it("ork test walks through operations", async () => {
    const { code, stdout } = await ork(["test", folder, "-o", "json"]);
    const { passed, files } = JSON.parse(stdout);
    assert.deepEqual(files[0].cases.filter(({ passed }) => !passed), []);
    assert.ok(code === 0 && passed > 15);
  });

  it("ork render says when each operation runs", async () => {
    const input =
      '{ apiVersion: test.orkestra.io/v1, kind: Db, metadata: { name: a }, spec: { schedule: "0 3 * * *" } }';
    const args = ["render", "-f", `${folder}/katalog.yaml`, "--cr", "-", "--now", "2030-07-01T00:00:00Z"];
    assert.match((await ork(args, { input })).stderr, /The operation "backup" next runs at 2030-07-01T01:00:00Z/);
  });
});
