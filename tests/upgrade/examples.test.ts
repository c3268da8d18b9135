import assert from "node:assert/strict";
import { once } from "node:events";
import { readdir } from "node:fs/promises";
import { createServer } from "node:http";
import { describe, it } from "node:test";
import { afterTest } from "../support/cleanup.ts";
import { useCluster } from "../support/cluster.ts";
import { condition } from "../support/operator.ts";
import { assertOnlyMarked, assertRestartWritesNothing, snapshot } from "./unchanged.ts";
import { FIXTURES, useRecording } from "./upgrade.ts";

const cluster = await useCluster();
const examples = (await readdir(FIXTURES)).map((file) => file.replace(".json", "")).filter((name) => name !== "edges");

/** Stands in for the backup example's, which has been told of its backup already. */
async function startCatalogue() {
  const requests = [];
  const server = createServer(({ method, url }, response) => (requests.push(`${method} ${url}`), response.end()));
  await once(server.listen(0, "127.0.0.1"), "listening");
  afterTest(() => server.close().closeAllConnections());
  return { requests, origin: `http://127.0.0.1:${server.address().port}` };
}

describe("what the first release wrote for an example", () => {
  for (const example of examples.sort()) {
    it(`is taken over unchanged: ${example}`, async () => {
      const catalogue = await startCatalogue();
      const up = await useRecording(cluster, example, [["http://127.0.0.1:8091", catalogue.origin]]);
      if (example === "platform") {
        // The upgrade step for a Secret that a CR picks in another namespace.
        const [{ metadata: { namespace } }] = up.objects.filter(({ metadata }) => metadata.name === "registry-login");
        await up.patch("Secret", "registry-login", {
          metadata: { labels: { "orkestra.orkspace.io/offered": "true" } },
        }, { namespace });
      }
      const before = await snapshot(up);
      const crs = up.objects.filter(({ apiVersion }) => apiVersion.includes(up.group));
      for (const cr of crs) assert.equal(condition(cr, "Ready").status, "True");

      const replica = await up.run();
      assert.deepEqual(await snapshot(up), before);
      assertOnlyMarked(up);
      assert.deepEqual(up.log.records.filter(({ level }) => level === "warn" || level === "error"), []);
      for (const { kind, metadata: { name, namespace, uid } } of crs) {
        const { annotations } = (await up.get(kind, name, namespace)).metadata;
        assert.equal(JSON.parse(annotations[`orkestra.orkspace.io/state-${up.instance}`]).uid, uid);
      }

      await assertRestartWritesNothing(up, replica);
      assert.deepEqual(catalogue.requests, []);
    });
  }
});
