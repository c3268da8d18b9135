import assert from "node:assert/strict";
import { serveOperations } from "../../src/http/operations.ts";
import { afterTest } from "../support/cleanup.ts";
import { useOperator } from "../support/operator.ts";

export const HOSTILE = `<script>document.title="pwned"</script><img src=x onerror=alert(1)>\x1b[31m`;

/** A running runtime with a ready CR, one whose child is in conflict, and one that a rule denies with hostile text. */
export async function useScene(cluster) {
  const op = await useOperator(cluster);
  await Promise.all([op.crd("Base"), op.crd()]);
  await op.apply({ kind: "ConfigMap", metadata: { name: "blocked-config" } });
  const { runtime } = await op.start([
    op.entry("", "Base"),
    op.entry(`
    dependsOn: [base]
    validation: { rules: [{ field: spec.note, notExists: true, message: "{{ .spec.note }}" }] }
    operatorBox:
      onCreate:
        secrets: [{ id: login, once: true, data: { password: "{{ randomHex 16 }}" } }]
      onReconcile:
        configMaps: [{ id: config, after: [login], data: { copy: "{{ .children.login.data.password }}" } }]
        serviceAccounts: [{ after: [config] }]`),
  ]);
  const server = await serveOperations({ listen: { host: "127.0.0.1", port: 0 }, runtime, log: op.log });
  afterTest(() => server.close());
  await Promise.all([op.put("fine"), op.put("blocked"), op.put("rude", { note: HOSTILE })]);
  await Promise.all([op.ready("fine"), op.condition("blocked", "Stalled"), op.condition("rude", "Stalled")]);
  await op.resyncs(1);
  return Object.assign(op, {
    server,
    async read(path, status = 200) {
      const response = await fetch(server.url + path);
      const text = await response.text();
      assert.equal(response.status, status, text);
      return response.headers.get("content-type").includes("json") ? JSON.parse(text) : text;
    },
  });
}
