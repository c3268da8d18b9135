import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { X509Certificate } from "node:crypto";
import { describe, it } from "node:test";
import { useCluster } from "../support/cluster.ts";
import { eventually, waitFor } from "../support/eventually.ts";
import { convertSteadily, presented, useSites } from "./support.ts";

const cluster = await useCluster();
const rotate = (what) => ({ metadata: { annotations: { "orkestra.orkspace.io/rotate": what } } });
const content = (text) => ({ data: { "certificates.json": Buffer.from(text).toString("base64") } });

async function twoReplicas() {
  const op = await useSites(cluster);
  const options = { alongside: true, certificateSchedule: { settleMs: 1000, overlapMs: 2000 } };
  const replicas = await Promise.all([op.host(op.entries, options), op.host(op.entries, options)]);
  await op.create("v1", "a", { port: 80 });
  /** Waits until both present the stored leaf, and fails at once if the CRD's bundle doesn't vouch for either. */
  async function agree() {
    const refusals = [];
    await eventually(async () => {
      const { fingerprint256 } = new X509Certificate((await op.stored()).leaf.certificatePem);
      const bundle = await op.bundle();
      const seen = await Promise.all(
        replicas.map(({ port }) => presented(port, bundle).catch((error) => refusals.push(error))),
      );
      return refusals.length > 0 || seen.every((fingerprint) => fingerprint === fingerprint256);
    });
    assert.deepEqual(refusals, []);
  }
  await agree();
  return { op, agree };
}

describe("self-managed certificates", () => {
  it("rotate the leaf and then the CA on two replicas without a failed conversion", async () => {
    const { op, agree } = await twoReplicas();
    const first = await op.stored();
    const finish = convertSteadily(op, "a");
    try {
      await op.editSecret(rotate("leaf"));
      await eventually(async () => (await op.stored()).leaf.keyPem !== first.leaf.keyPem);
      await agree();
      assert.equal(await op.bundle(), first.authority.certificatePem);

      await op.editSecret(rotate("ca"));
      const { authority } = await waitFor(async () => {
        const stored = await op.stored();
        return stored.authority.keyPem !== first.authority.keyPem && stored;
      });
      await agree();
      await eventually(async () => await op.bundle() === authority.certificatePem);
      assert.equal((await op.kubectlGet("v1alpha1", "a")).spec.port, "80");
    } finally {
      await finish();
    }
    assert.deepEqual(op.problems(), []);
  });

  it("survive a Secret that is deleted, damaged or replaced", async () => {
    const { op, agree } = await twoReplicas();
    const first = await op.stored();
    const other = await useSites(cluster);
    await other.host(other.entries, { install: false });
    const foreign = await other.stored();
    const finish = convertSteadily(op, "a");
    try {
      for (
        const damage of [
          () => op.delete("Secret", op.secretName, { namespace: "default" }),
          () => op.editSecret(content("{")),
          () => op.editSecret(content(JSON.stringify({ ...first, leaf: foreign.leaf }))),
        ]
      ) {
        await damage();
        await eventually(async () => assert.deepEqual(await op.stored(), first));
      }
      await op.editSecret(content(JSON.stringify(foreign)));
      await agree();
      assert.equal((await op.stored()).leaf.keyPem, foreign.leaf.keyPem);
    } finally {
      await finish();
    }
  });

  it("leave a later release's Secret alone, and say so", async () => {
    const op = await useSites(cluster);
    await (await op.host(op.entries, { install: false })).stop();
    await op.editSecret(content('{"v":2}'));
    await assert.rejects(op.host(op.entries), /Secret "default\/orkestra-webhooks-\w+": It is in format 2/);
    assert.deepEqual(await op.stored(), { v: 2 });
  });
});
