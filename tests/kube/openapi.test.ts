import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { typeAt } from "../../src/kube/field-type.ts";
import { asResource, kindsOfCrd, OpenApiDocument, typeOfSchema } from "../../src/kube/openapi.ts";

function kindAt(type, path) {
  return typeAt(type, path.split("."))?.type;
}

function object(properties, extra = {}) {
  return { type: "object", properties, ...extra };
}

describe("typeOfSchema", () => {
  it("reads scalars, lists and maps", () => {
    const type = typeOfSchema(object({
      ratio: { type: "number" },
      port: { "x-kubernetes-int-or-string": true, anyOf: [{ type: "integer" }, { type: "string" }] },
      zones: { type: "array", items: { type: "string" } },
      flags: { type: "object", additionalProperties: { type: "boolean" } },
      free: { type: "object", additionalProperties: true },
    }));
    assert.deepEqual(
      ["ratio", "port", "zones.0", "flags.a", "free.a.b", "other", "constructor"].map((path) => kindAt(type, path)),
      ["number", "int-or-string", "string", "boolean", "any", undefined, undefined],
    );
  });

  it("has room for unknown fields only where the server keeps them", () => {
    const keep = { "x-kubernetes-preserve-unknown-fields": true };
    const type = typeOfSchema(object({
      anything: keep,
      pruned: { type: "object" },
      mixed: object({ known: object({ size: { type: "integer" } }) }, keep),
    }));
    assert.deepEqual(
      ["anything", "pruned.a", "mixed.a", "mixed.known.size", "mixed.known.a"].map((path) => kindAt(type, path)),
      ["any", undefined, "any", "integer", undefined],
    );
  });

  it("gives merge keys only for a list of type map", () => {
    const list = (listType) =>
      typeOfSchema({ type: "array", "x-kubernetes-list-type": listType, "x-kubernetes-list-map-keys": ["a", "b"] });
    assert.deepEqual(list("map").keys, ["a", "b"]);
    assert.equal(list("atomic").keys, undefined);
  });

  it("gives a root and an embedded resource their full metadata", () => {
    const embedded = object({}, { "x-kubernetes-embedded-resource": true });
    const type = asResource(typeOfSchema(object({ metadata: { type: "object" }, embedded })));
    for (const path of ["kind", "apiVersion", "metadata.labels.a", "embedded.kind", "embedded.metadata.name"]) {
      assert.equal(kindAt(type, path), "string", path);
    }
    assert.equal(kindAt(type, "spec"), undefined);
  });

  it("allows anything where there is no schema", () => {
    assert.equal(typeOfSchema(undefined).type, "any");
    assert.equal(kindAt(asResource(typeOfSchema(undefined)), "spec.a"), "any");
  });
});

describe("kindsOfCrd", () => {
  it("gives each served version, and the storage version even when that isn't served", () => {
    const versions = [
      { name: "v1", served: false, storage: true },
      { name: "v2", served: true, subresources: { status: {} } },
      { name: "v3", served: true },
    ];
    const spec = { group: "a.test", scope: "Cluster", names: { kind: "Box", plural: "boxes" }, versions };
    const common = { group: "a.test", kind: "Box", plural: "boxes", namespaced: false };
    assert.deepEqual(kindsOfCrd({ spec }).map(({ resource, storageVersion }) => [resource, storageVersion]), [
      [{ ...common, version: "v2", hasStatus: true }, "v1"],
      [{ ...common, version: "v3", hasStatus: false }, "v1"],
    ]);
  });
});

describe("OpenApiDocument", () => {
  it("follows references, even to the definition itself", () => {
    const tree = { group: "a.test", version: "v1", kind: "Tree" };
    const schemas = {
      Tree: object({ next: { allOf: [{ $ref: "#/components/schemas/Tree" }] }, size: { type: "integer" } }, {
        "x-kubernetes-group-version-kind": [tree],
      }),
    };
    const document = new OpenApiDocument({ components: { schemas } });
    assert.equal(kindAt(document.typeOfKind(tree), "next.next.size"), "integer");
    assert.equal(document.typeOfKind({ ...tree, kind: "Bush" }), undefined);
  });
});
