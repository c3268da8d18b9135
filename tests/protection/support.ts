import assert from "node:assert/strict";
import { start } from "../../mod.ts";
import { ALLOW_DELETION, BINDINGS, POLICIES } from "../../src/metadata/policy-names.ts";
import { useFolder } from "../reload/support.ts";
import { afterTest } from "../support/cleanup.ts";
import { eventually } from "../support/eventually.ts";
import { katalogOf, useOperator } from "../support/operator.ts";

export const DELETION = "deletionProtection: { enabled: true }";
export const ON_PURPOSE = { metadata: { annotations: { [ALLOW_DELETION]: "true" } } };

export function secured(security, ...entries) {
  return `${katalogOf(...entries)}security: { ${security} }\n`;
}

/** `useOperator`, plus a runtime that reloads. Its policies are deleted with the test. */
export async function useProtection(cluster) {
  let running;
  // Registered first, so that it runs while `useOperator`'s client is still open.
  afterTest(async () => {
    await running?.stop();
    for (const resource of [BINDINGS, POLICIES]) {
      for (const { metadata } of await op.ours(resource)) await op.client.delete(resource, metadata);
    }
  });
  const op = await useOperator(cluster);
  const folder = useFolder();
  /** Asks for a deletion and has nothing deleted. */
  const tryDelete = (...args) =>
    cluster.kubectl(["delete", ...args, "--dry-run=server", `--namespace=${op.namespace}`]);
  return Object.assign(op, {
    apps: `apps.${op.group}`,
    ours: async (resource) =>
      (await op.client.list(resource, { labelSelector: `orkestra.orkspace.io/runtime=${op.instance}` })).items,
    async host(text, options) {
      folder.save("katalog.yaml", text);
      const { instance, log } = op;
      const katalog = folder.path("katalog.yaml");
      return running = await start({ katalog, kubeconfig: op.proxy.kubeconfig, instance, log, ...options });
    },
    reload(text) {
      folder.save("katalog.yaml", text);
      return running.reload();
    },
    // The API server takes a moment to load a policy.
    refuses: (pattern, ...args) => eventually(() => assert.rejects(tryDelete(...args), pattern)),
    allows: (...args) => eventually(() => tryDelete(...args)),
  });
}
