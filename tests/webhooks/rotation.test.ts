import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { certificateSecretName } from "../../src/metadata/webhook-names.ts";
import { authoritiesOf } from "../../src/webhooks/certificate-store.ts";
import { advance, DEFAULT_SCHEDULE, firstCertificates } from "../../src/webhooks/rotation.ts";
import { RepairBackoff } from "../../src/engine/control-loop.ts";

const START = Date.parse("2030-01-01T00:00:00Z");
const onDay = (day, more) => ({
  now: START + day * 86_400_000,
  host: "ork.example.com",
  schedule: DEFAULT_SCHEDULE,
  isTrusted: () => false,
  ...more,
});

describe("the rotation schedule", () => {
  it("renews the leaf after two thirds of its life, and drops the names that were only kept for a rollout", async () => {
    const first = await advance(await firstCertificates(onDay(0, { host: "old.example.com" })), onDay(0));
    assert.deepEqual(first.leaf.hosts, ["old.example.com", "ork.example.com"]);
    assert.equal(await advance(first, onDay(59)), first);
    const renewed = await advance(first, onDay(61));
    assert.deepEqual(renewed.leaf.hosts, ["ork.example.com"]);
    assert.equal(renewed.authority, first.authority);
  });

  it("lets a new CA sign only once it is trusted, and keeps the old one while it is presented", async () => {
    const first = await firstCertificates(onDay(0));
    assert.equal((await advance(first, onDay(1200))).next, undefined);
    const announced = await advance(first, onDay(1220));
    assert.equal(announced.authority, first.authority);
    assert.equal(await advance(announced, onDay(1230)), announced);

    const changed = await advance(announced, onDay(1230, { isTrusted: () => true }));
    assert.equal(changed.authority, announced.next);
    assert.deepEqual(authoritiesOf(changed), authoritiesOf(announced));
    assert.equal(await advance(changed, onDay(1230.5)), changed);
    assert.equal(await advance(changed, onDay(1232, { presentedBy: first.authority.certificatePem })), changed);
    assert.deepEqual(authoritiesOf(await advance(changed, onDay(1232))), [changed.authority.certificatePem]);
  });

  it("replaces an expired CA at once", async () => {
    const first = await firstCertificates(onDay(0));
    const revived = await advance(first, onDay(2000));
    assert.notEqual(revived.authority, first.authority);
    assert.equal(await advance(revived, onDay(2000)), revived);
  });

  it("keeps the Secret's name, which clusters store", () => {
    assert.equal(
      certificateSecretName({ instance: "default", katalog: "shop" }),
      "orkestra-webhooks-5be479caf0c09a3b1ddc133b60da8dff",
    );
  });
});

describe("repairs that keep being undone", () => {
  it("slow down to one in 15 minutes, and are prompt again after a quiet spell", () => {
    let now = 0;
    const repairs = new RepairBackoff({ now: () => now });
    const waits = Array.from({ length: 12 }, () => {
      const { waitMs } = repairs;
      now += waitMs;
      repairs.countRepair();
      return waitMs / 1000;
    });
    assert.deepEqual(waits, [0, 0, 0, 10, 20, 40, 80, 160, 320, 640, 900, 900]);
    now += 3_600_000;
    repairs.countRepair();
    assert.equal(repairs.waitMs, 0);
  });
});
