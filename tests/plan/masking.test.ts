import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { describe, it } from "node:test";
import { useCluster } from "../support/cluster.ts";
import { useOperator } from "../support/operator.ts";
import { planOf } from "./support.ts";

const cluster = await useCluster();

const CROSS = "cross: [{ apiVersion: v1, kind: Secret, as: db, selector: { name: db } }]";
const PASSWORD = ".cross.db.data.password | b64dec";

function body(version) {
  return `
    operatorBox:
      ${CROSS}
      vars: { loud: "{{ ${PASSWORD} | upper }}" }
      onReconcile:
        secrets: [{ name: own, data: { token: "literal-token-${version}" } }]
        configMaps:
          - { id: first, name: first, data: { loud: "{{ .vars.loud }}", plain: "v${version}" } }
          - { name: second, data: { copy: "{{ .children.first.data.loud | b64enc }}" } }
        deployments:
          - name: web
            image: web:${version}
            env: { SUM: "{{ ${PASSWORD} | sha256sum }}" }`;
}

function assertHidden(plan, texts) {
  const shown = plan.text + JSON.stringify([plan.groups, plan.notes]);
  const forms = texts.flatMap((text) => [text, text.toUpperCase()])
    .flatMap((
      text,
    ) => [text, btoa(text), createHash("sha256").update(text).digest("hex")]);
  assert.deepEqual(forms.filter((form) => shown.includes(form)), []);
}

async function withSecret(password) {
  const op = await useOperator(cluster);
  await op.crd();
  await op.put("a");
  await op.apply({ kind: "Secret", metadata: { name: "db" }, data: { password: btoa(password) } });
  return op;
}

describe("a plan's masks", () => {
  it("cover Secrets and all that derives from them, and leave the rest readable", async () => {
    const op = await withSecret("first-password");
    await op.start(op.entry(body(1)));
    await op.ready("a");
    await op.stop();
    await op.apply({ kind: "Secret", metadata: { name: "db" }, data: { password: btoa("second-password") } });
    const plan = await planOf(op, op.entry(body(2)));
    assertHidden(plan, [
      "first-password",
      "second-password",
      "literal-token-1",
      "literal-token-2",
    ]);
    for (
      const field of ["data.token", "data.loud", "data.copy", "env[SUM].value"]
    ) {
      assert.ok(plan.text.includes(`${field}: (masked) → (masked)`), plan.text);
    }
    assert.match(plan.text, /data\.plain: "v1" → "v2"/);
    assert.match(plan.text, /image: "web:1" → "web:2"/);
  });

  it("cover what refusals, render errors and the status would repeat", async () => {
    const op = await withSecret("not a label");
    const planWith = (section) => planOf(op, op.entry(`operatorBox: { ${CROSS}, ${section} }`));
    const refused = await planWith(`onCreate: { configMaps: [
      { name: derived, labels: { a: "{{ ${PASSWORD} | upper }}" } },
      { name: random, once: true, labels: { a: "!random-{{ randAlphaNum 12 }}" } } ] }`);
    for (const name of ["derived", "random"]) {
      assert.match(refused.of("ConfigMap", name).message, /value: \(masked\)/);
    }
    assertHidden(refused, ["not a label", "!random-"]);

    const unrendered = await planWith(
      `onCreate: { configMaps: [{ name: "{{ ${PASSWORD} | upper }}" }] }`,
    );
    assert.equal(unrendered.of("App", "a").reason, "RenderFailed");
    assertHidden(unrendered, ["not a label"]);

    const status = await planWith(
      `status: { fields: [{ path: hint, value: "{{ ${PASSWORD} | upper }}" }] }`,
    );
    assert.match(status.text, /status\.hint: \(none\) → \(masked\)/);
  });
});
