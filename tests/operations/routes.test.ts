import assert from "node:assert/strict";
import { it } from "node:test";
import { Ajv2020 } from "ajv/dist/2020.js";
import { serveOperations } from "../../src/http/operations.ts";
import { afterTest } from "../support/cleanup.ts";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { job, runbook, useRunbook } from "./support.ts";

const cluster = await useCluster();

it("the routes show runs as their description says, and the dashboard keeps a Job's words as text", async () => {
  const book = await useRunbook(cluster, runbook(`[${job("copy")}]`).replace(/trigger: .*/, ""));
  const { op } = book;
  await book.ask("upgrade");
  await book.end("copy", { exitCode: 1, message: "<script>alert(1)</script>" });
  await book.ended(1);
  await book.ask("upgrade --retry");
  await book.atStep("copy");
  await book.ask("upgrade");
  const server = await serveOperations({ listen: { host: "127.0.0.1", port: 0 }, runtime: op.runtime, log: op.log });
  afterTest(() => server.close());
  const read = (path) => fetch(server.url + path).then((response) => response.text());

  const { status } = await op.until("App", "a", ({ status }) => !!status.operations.waiting);
  const cr = await eventually(async () => {
    const cr = JSON.parse(await read(`/katalog/app/cr/${op.namespace}/a`));
    assert.deepEqual(cr.operations, status.operations);
    return cr;
  });
  const { paths, components } = JSON.parse(await read("/openapi.json"));
  const closed = JSON.stringify(components).replaceAll('"required":', '"additionalProperties":false,"required":');
  const { schema } = paths["/katalog/{crd}/cr/{namespace}/{name}"].get.responses[200].content["application/json"];
  const ajv = new Ajv2020({ strict: false });
  assert.ok(ajv.validate({ ...schema, components: JSON.parse(closed) }, cr), ajv.errorsText());

  const page = await read(`/?crd=app&cr=${op.namespace}/a`);
  assert.match(page, /upgrade \(request\)[^]*run 2, request[^]*Running[^]*run 1, request[^]*&lt;script&gt;alert\(1\)/);
  assert.ok(!page.includes("<script>alert"));
  assert.match(await read("/?crd=app"), /The operation &quot;upgrade&quot; is running/);
});
