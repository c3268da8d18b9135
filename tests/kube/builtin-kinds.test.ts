import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { describe, it } from "node:test";
import { generateTable, TABLE_FILE } from "../../scripts/generate-builtin-kinds.ts";
import { systemClock } from "../../src/common/clock.ts";
import { silentLogger } from "../../src/common/logger.ts";
import { builtinType } from "../../src/kube/builtin-kinds-types.ts";
import { builtinKindNames, findBuiltinKinds, isBuiltinGroup } from "../../src/kube/builtin-kinds.ts";
import { connect } from "../../src/kube/connect.ts";
import { readServedVersions } from "../../src/kube/discovery-versions.ts";
import { typeAt } from "../../src/kube/field-type.ts";
import { apiVersionOf } from "../../src/kube/objects.ts";
import { useCluster } from "../support/cluster.ts";

const cluster = await useCluster();

function versionsOf(query) {
  return findBuiltinKinds(query).map(({ resource }) => apiVersionOf(resource));
}

describe("the table of built-in kinds", () => {
  it("equals what the real API server gives", async () => {
    const { client } = await connect({ kubeconfig: cluster.kubeconfig }, { clock: systemClock, log: silentLogger });
    try {
      // The server labels the APIs that it started with, which tells them from other tests' CRDs.
      const selector = encodeURIComponent("kube-aggregator.kubernetes.io/automanaged=onstart");
      const { items } = await client.read(`/apis/apiregistration.k8s.io/v1/apiservices?labelSelector=${selector}`);
      const groups = new Set(["apiregistration.k8s.io", ...items.map(({ spec }) => spec.group ?? "")]);
      const versions = (await readServedVersions(client)).filter(({ group }) => groups.has(group));
      assert.equal(await generateTable(client, versions), await readFile(TABLE_FILE, "utf8"));
    } finally {
      client.close();
    }
  });

  it("finds a kind by any of its names, at the preferred version unless one is given", () => {
    assert.deepEqual(findBuiltinKinds({ plural: "deployments" }).map(({ resource }) => resource), [
      { group: "apps", version: "v1", kind: "Deployment", plural: "deployments", namespaced: true, hasStatus: true },
    ]);
    assert.deepEqual(versionsOf({ kind: "HorizontalPodAutoscaler" }), ["autoscaling/v2"]);
    assert.deepEqual(versionsOf({ kind: "HorizontalPodAutoscaler", version: "v1" }), ["autoscaling/v1"]);
    assert.deepEqual(versionsOf({ kind: "Event" }), ["v1", "events.k8s.io/v1"]);
    assert.deepEqual(versionsOf({ kind: "Event", group: "" }), ["v1"]);
    assert.deepEqual(versionsOf({ kind: "Deployment", group: "" }), []);
  });

  it("knows the types of fields and the keys of lists", () => {
    const at = (path) => typeAt(builtinType("core.v1.Container"), path.split("."));
    assert.deepEqual(
      ["ports.0.containerPort", "livenessProbe.httpGet.port", "resources.limits.cpu", "tty"].map((path) =>
        at(path).type
      ),
      ["integer", "int-or-string", "quantity", "boolean"],
    );
    assert.deepEqual([at("ports").keys, at("args").keys], [["containerPort", "protocol"], undefined]);
    assert.equal(at("imag"), undefined);
  });

  it("resolves every type that any kind reaches, recursive ones included", () => {
    const seen = new Set(findBuiltinKinds({}).map(({ type }) => type));
    for (const type of seen) {
      for (const child of [type.items, type.values, ...type.fields?.values() ?? []]) if (child) seen.add(child);
    }
    const schema = builtinType("apiextensions.v1.JSONSchemaProps");
    assert.ok(seen.has(schema));
    assert.equal(typeAt(schema, ["properties", "a", "not"]), schema);
  });

  it("refuses an unknown definition", () => {
    assert.throws(() => builtinType("constructor"), /Unknown built-in definition "constructor"/);
  });

  it("tells Kubernetes' own groups from others under k8s.io", () => {
    const groups = ["", "networking.k8s.io", "gateway.networking.k8s.io"];
    assert.deepEqual(groups.map(isBuiltinGroup), [true, true, false]);
    assert.deepEqual(builtinKindNames().filter((name) => name === "Event"), ["Event"]);
  });
});
