import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { request } from "node:https";
import { connect } from "node:net";
import { describe, it } from "node:test";
import { useCluster } from "../support/cluster.ts";
import { postReview } from "../support/webhooks.ts";
import { review, useSites } from "./support.ts";

const cluster = await useCluster();

describe("the webhook server", () => {
  it("refuses what is malformed or too large, and goes on converting", async () => {
    const op = await useSites(cluster);
    const replica = await op.host(op.entries);
    const ca = await op.bundle();
    const url = `https://127.0.0.1:${replica.port}/convert?timeout=30s`;
    const post = (body, options) => postReview(url, body, { ca, ...options });
    const v1 = `${op.group}/v1`;
    const site = op.site("v1alpha1", "a", { port: "80", count: 2n ** 63n - 1n });

    for (
      const [body, message] of [
        ["", /not JSON/],
        ['{"kind":', /not JSON/],
        ["[]", /not a JSON object/],
        [{ ...review(v1, []), kind: "AdmissionReview" }, /not a ConversionReview/],
        [{ ...review(v1, []), request: null }, /"request.uid" must be a string/],
        [review(7, []), /"request.desiredAPIVersion"/],
        [review(v1, {}), /"request.objects" must be a list/],
        [review(v1, [site, null]), /"request.objects\[1\]"/],
        [review(v1, [{ ...site, metadata: "a" }]), /"request.objects\[0\].metadata"/],
      ]
    ) {
      const { status, body: { error } } = await post(body);
      assert.equal(status, 400, error);
      assert.match(error, message);
    }
    for (
      const [body, message] of [
        [review(`${op.group}/v9`, [site]), /has no version "v9"/],
        [review("other.example/v1", [site]), /to the group "other.example"/],
        [review(v1, [{ ...site, kind: "Blog" }]), /declares no conversion for ".*\/Blog"/],
        [review(v1, [site, { ...site, kind: "Blog" }]), /mixes/],
      ]
    ) {
      const { uid, result } = (await post(body)).body.response;
      assert.deepEqual([uid, result.status], ["0a1b", "Failure"]);
      assert.match(result.message, message);
    }
    assert.equal((await post("", { method: "GET" })).status, 405);
    assert.equal((await postReview(url.replace("convert", "validate"), "{}", { ca })).status, 404);

    // Only the first byte is sent, so the answer can't have waited for the rest.
    const oversized = request(url, { method: "POST", ca, agent: false, headers: { "content-length": 2 ** 27 + 1 } });
    oversized.write("{");
    const refusal = await new Promise((resolve, reject) => oversized.on("response", resolve).on("error", reject));
    assert.equal(refusal.statusCode, 413);
    assert.match(`${Buffer.concat(await refusal.toArray())}`, /limit of 128 MiB/);
    oversized.destroy();

    const batch = Array.from(
      { length: 1200 },
      (_, index) => index % 2 ? op.site("v1", `s${index}`, { port: index }) : site,
    );
    const { convertedObjects } = (await post(review(v1, batch))).body.response;
    assert.deepEqual(
      convertedObjects.map(({ apiVersion, metadata, spec }) => [apiVersion, metadata.name, spec.port, spec.count]),
      batch.map(({ metadata, spec }) => [v1, metadata.name, Number(spec.port), spec.count]),
    );
    const metrics = await (await fetch(`${replica.url}/metrics`)).text();
    assert.match(metrics, /requests_total{kind="Site",from="v1alpha1",to="unknown",result="error"} 1/);

    const silent = connect(replica.port, "127.0.0.1").on("error", () => {}).resume();
    await new Promise((resolve) => silent.on("connect", resolve));
    await replica.stop();
    silent.destroy();
    await assert.rejects(post(review(v1, [])), { code: "ECONNREFUSED" });
  });

  it("stops reading a review of unstated length at the limit", async () => {
    const op = await useSites(cluster);
    const { port } = await op.host(op.entries, { webhooks: { admission: true } });
    const sent = request(`https://127.0.0.1:${port}/validate`, { method: "POST", ca: await op.bundle(), agent: false });
    sent.write(Buffer.alloc(8 * 2 ** 20 + 1, " "));
    const refusal = await new Promise((resolve, reject) => sent.on("response", resolve).on("error", reject));
    assert.equal(refusal.statusCode, 413);
    sent.destroy();
  });

  it("converts until the operators have drained", async () => {
    const op = await useSites(cluster);
    const [entered, release] = [Promise.withResolvers(), Promise.withResolvers()];
    const reconcile = () => (entered.resolve(), release.promise);
    const stopping = new AbortController();
    const { url } = await op.host(op.entries, {
      hooks: new Map([["site-v1", { reconcile }]]),
      signal: stopping.signal,
    });
    try {
      await op.create("v1", "a", { port: 80 });
      await entered.promise;
      stopping.abort();
      assert.deepEqual(await (await fetch(`${url}/readyz`)).json(), { status: "stopping" });
      assert.equal((await op.kubectlGet("v1alpha1", "a")).spec.port, "80");
    } finally {
      stopping.abort();
      release.resolve();
    }
  });
});
