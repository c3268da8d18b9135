import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { describe, it } from "node:test";
import { afterTest } from "../support/cleanup.ts";
import { useCluster } from "../support/cluster.ts";
import { katalogOf, useOperator } from "../support/operator.ts";
import { entryOf, holds, runOrk, useFolder } from "./support.ts";

const cluster = await useCluster();

describe("SIGHUP", () => {
  it("alone fetches remote imports again, keeps standard input, and outlasts an outage", async () => {
    const op = await useOperator(cluster);
    await Promise.all([op.crd("App"), op.crd("Bot")]);
    await op.put("a");
    const remote = { status: 200, value: "one", requests: 0 };
    const server = createServer((_, response) => {
      remote.requests++;
      response.writeHead(remote.status).end(katalogOf(entryOf(op, "App", remote.value)));
    }).listen(0, "127.0.0.1");
    afterTest(() => void server.close().closeAllConnections());
    await once(server, "listening");
    const input = "apiVersion: orkestra.orkspace.io/v1\nkind: Komposer\nmetadata: { name: test }\n" +
      `imports: { files: [bot.yaml, "http://127.0.0.1:${server.address().port}/app.yaml"] }`;
    const folder = useFolder({ "bot.yaml": katalogOf(entryOf(op, "Bot", "one")) });
    const run = await runOrk(op, folder, ["--file=-"], { input });
    await run.settled();

    remote.value = "two";
    const edit = await run.after(() => folder.save("bot.yaml", katalogOf(entryOf(op, "Bot", "two"))));
    assert.deepEqual([edit.restarted, remote.requests], ["bot", 1]);

    assert.equal((await run.after(run.hangUp)).restarted, "app");
    await holds(op, "a-app", "two");

    remote.status = 503;
    assert.equal((await run.after(run.hangUp)).cause, "source");
    assert.equal((await run.after(() => Object.assign(remote, { status: 200, value: "three" }))).restarted, "app");

    assert.equal((await run.after(() => folder.save("ork.lock", "damaged: ["))).cause, "invalid");
    assert.equal((await run.stop()).code, 0);
  });
});
