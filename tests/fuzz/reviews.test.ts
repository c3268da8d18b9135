import assert from "node:assert/strict";
import { Agent } from "node:https";
import { describe, it } from "node:test";
import * as fc from "fast-check";
import { stringifyJson } from "../../src/common/json.ts";
import { formatKept, keyOfKept } from "../../src/conversion/kept.ts";
import { afterTest } from "../support/cleanup.ts";
import { useCluster } from "../support/cluster.ts";
import { postReview, useWebhooks } from "../support/webhooks.ts";
import { assertClear, fuzz, mutatedJson, mutatedText, ODD_VALUE } from "./support.ts";

const cluster = await useCluster();
const DEEP = "(a deeply nested value)";

function entriesOf({ group }) {
  const head = (version) =>
    `name: site-${version}\napiTypes: { group: ${group}, version: ${version}, kind: Site, plural: sites }`;
  return [
    `${head("v1")}\nschema: { spec: { size: integer, theme: string } }`,
    `${head("v2")}
schema: { spec: { size: integer, tier: string } }
conversion:
  storageVersion: v2
  paths: [{ from: v1, to: v2, copy: true }, { from: v2, to: v1, spec: { size: "{{ .spec.size }}" } }]
validation: { rules: [{ field: spec.size, max: 20 }] }
mutation: { rules: [{ field: spec.tier, default: basic }] }
operatorBox: { onReconcile: { configMaps: [{ data: { size: "{{ .spec.size }}" } }] } }`,
  ];
}

function reviewsOf({ group, namespace }) {
  const kept = { version: "v1", path: ["spec", "theme"], value: "dark", via: "v2", base: "abc" };
  const metadata = {
    name: "web",
    namespace,
    labels: { a: "b" },
    finalizers: ["a/b"],
    annotations: { [keyOfKept(kept)]: formatKept(kept) },
    ownerReferences: [{ uid: "1", controller: true }],
    managedFields: [{ manager: "someone", fieldsV1: {} }],
  };
  const site = (version, size) => ({ apiVersion: `${group}/${version}`, kind: "Site", metadata, spec: { size } });
  const conversions = [["v1", "v2"], ["v2", "v1"]].map(([from, to]) => ({
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "ConversionReview",
    request: { uid: "1", desiredAPIVersion: `${group}/${to}`, objects: [site(from, 1)] },
  }));
  const admissions = [["CREATE", "v1"], ["UPDATE", "v1"], ["UPDATE", "v2"]].map(([operation, version]) => ({
    apiVersion: "admission.k8s.io/v1",
    kind: "AdmissionReview",
    request: { uid: "1", operation, namespace, object: site(version, 2), oldObject: site(version, 1) },
  }));
  return { convert: conversions, validate: admissions, mutate: admissions };
}

function damaged(reviews) {
  const nested = (depth) => '{"a":'.repeat(depth) + "1" + "}".repeat(depth);
  const values = fc.oneof({ arbitrary: ODD_VALUE, weight: 4 }, fc.constant(DEEP));
  return fc.oneof(mutatedText(reviews.map((review) => stringifyJson(review)), [...'[]{}",9\\']), {
    weight: 4,
    arbitrary: fc.tuple(mutatedJson(reviews, values), fc.constantFrom(900, 9000))
      .map(([review, depth]) => stringifyJson(review).replaceAll(`"${DEEP}"`, nested(depth))),
  });
}

describe("a damaged review", () => {
  it("gets a verdict or a clear 400, for conversion, validation and mutation", async () => {
    const op = await useWebhooks(cluster);
    const { port } = await op.host(entriesOf(op), { webhooks: { admission: true } });
    const { spec } = await op.get("CustomResourceDefinition", `sites.${op.group}`);
    const agent = new Agent({ keepAlive: true, ca: atob(spec.conversion.webhook.clientConfig.caBundle) });
    afterTest(() => agent.destroy(), { first: true });
    for (const [path, reviews] of Object.entries(reviewsOf(op))) {
      const post = (review) => postReview(`https://127.0.0.1:${port}/${path}`, review, { agent });
      const { response } = (await post(reviews[0])).body;
      assert.ok(response.allowed ?? response.convertedObjects);
      await fuzz(300, damaged(reviews), async (text) => {
        const { status, body } = await post(text);
        assert.ok(
          status === 200 || status === 400,
          `${status}: ${op.log.records.findLast(({ error }) => error)?.error}`,
        );
        const message = body.error ?? body.response.status?.message ?? body.response.result?.message;
        if (message !== undefined) assertClear(message);
      });
    }
  });
});
