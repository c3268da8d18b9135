import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, it } from "node:test";
import { systemClock as clock } from "../../src/common/clock.ts";
import { crdsOf } from "../../src/crds/crds.ts";
import { installCrds } from "../../src/crds/install-crds.ts";
import { inFolder, ork } from "../cli/ork.ts";
import { useCluster } from "../support/cluster.ts";
import { compile, katalogOf, useOperator } from "../support/operator.ts";
import { assertOnlyDryRuns, planOf } from "./support.ts";

const cluster = await useCluster();

const HOOK = `
  import { writeFileSync } from "node:fs";
  writeFileSync("ran", "");
  export function reconcile() { return { values: { word: "hello" } }; }`;

describe("ork plan", () => {
  it("exits with 0 for no changes, 3 for changes when asked, 1 when incomplete and 2 for wrong usage", async () => {
    const op = await useOperator(cluster);
    await op.crd();
    await op.put("a");
    const entry = (value) =>
      op.entry(
        `operatorBox: { onReconcile: { configMaps: [{ data: { a: ${value} } }] } }`,
      );
    await op.start(entry("old"));
    await op.ready("a");
    await op.stop();
    const start = op.proxy.requests.length;
    const plan = (value, ...flags) =>
      ork([
        "plan",
        "-f",
        "-",
        "--kubeconfig",
        op.proxy.kubeconfig,
        "--instance",
        op.instance,
        ...flags,
      ], { input: katalogOf(entry(value)) });
    const [same, changed, unasked, wrong] = await Promise.all([
      plan("old", "--exit-code"),
      plan("new", "--exit-code", "-o", "json"),
      plan("new"),
      plan("new", "--concurrency", "0"),
    ]);
    assert.deepEqual([same.code, changed.code, unasked.code, wrong.code], [
      0,
      3,
      0,
      2,
    ], same.stderr);
    assert.equal(same.stdout, "No changes (1 object checked)\n");
    assert.deepEqual(JSON.parse(changed.stdout).groups[0].objects[0].fields, [{
      path: "data.a",
      old: "old",
      new: "new",
    }]);
    assert.equal(changed.stderr, "");

    const message = 'User "ci" cannot patch resource "configmaps"';
    op.proxy.answer({ verb: "patch", resource: "configmaps" }, 403, { message });
    const forbidden = await plan("new", "--exit-code");
    assert.equal(forbidden.code, 1);
    assert.ok(forbidden.stdout.includes(message), forbidden.stdout);
    assertOnlyDryRuns(op.proxy.requests.slice(start));
  });

  it("runs no hook, and leaves out what depends on one", async () => {
    const op = await useOperator(cluster);
    await op.crd();
    await op.put("a");
    await op.start(
      op.entry(
        "operatorBox: { onReconcile: { configMaps: [{ name: of-the-hook }] } }",
      ),
    );
    await op.ready("a");
    await op.stop();
    const entry = op.entry(`
      operatorBox:
        hooks: { module: ./hooks.ts }
        vars: { greeting: "{{ .hook.word }} there" }
        onReconcile:
          configMaps:
            - { name: plain }
            - { name: filled, data: { a: "{{ .vars.greeting }}" } }
            - { name: "{{ .hook.word }}" }
            - { name: guarded, when: ["{{ not .hook.word }}"] }`);
    await inFolder(
      { "hooks.ts": HOOK, "katalog.yaml": katalogOf(entry) },
      async (cwd) => {
        const flags = [
          "--kubeconfig",
          op.proxy.kubeconfig,
          "--instance",
          op.instance,
        ];
        const { stdout, stderr } = await ork(["plan", ...flags], { cwd });
        assert.match(
          stdout,
          /create ConfigMap\n.*\/plain\n\nNote: The hooks of "app" were not run/,
          stderr + stdout,
        );
        assert.match(stdout, /Plan: 1 to create \(/);
        assert.ok(!existsSync(join(cwd, "ran")));
      },
    );
  });

  it("gives CRs the defaults of a CRD that is yet to be installed", async () => {
    const op = await useOperator(cluster);
    const { katalog } = await compile(katalogOf(op.entry("schema: { spec: { image: string } }")));
    await op.install(crdsOf(katalog)[0]);
    await op.put("a", { image: "web" });
    const box = 'operatorBox: { onReconcile: { configMaps: [{ name: "port-{{ .spec.port }}" }] } }';
    const { lines } = await planOf(op, op.entry(`schema: { spec: { image: string, port: integer = 80 } }\n${box}`));
    assert.deepEqual(lines.filter((line) => /^(create|refuse App)/.test(line)), ["create ConfigMap port-80"]);
  });

  it("says that a CRD is missing or would change", async () => {
    const op = await useOperator(cluster);
    const entry = (fields) => op.entry(`schema: { spec: { ${fields} } }`);
    const missing = await planOf(op, entry("image: string"));
    assert.match(
      missing.text,
      /create CustomResourceDefinition[^]*The CRD for App v1 is not installed/,
    );

    const { katalog } = await compile(katalogOf(entry("image: string")));
    await installCrds(katalog, { client: op.client, clock, log: op.log, instance: op.instance });
    assert.equal(
      (await planOf(op, entry("image: string"))).of(
        "CustomResourceDefinition",
        `apps.${op.group}`,
      ),
      undefined,
    );
    const changed = await planOf(op, entry("image: string, port: integer"));
    assert.match(
      changed.text,
      /change CustomResourceDefinition[^]*port\.type: \(none\) → "integer"/,
    );
  });
});
