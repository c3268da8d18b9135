import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { compileConversions } from "../../src/conversion/conversion.ts";
import { keyOfKept } from "../../src/conversion/kept.ts";
import { Diagnostics } from "../../src/katalog/diagnostics.ts";
import { loadKatalog } from "../support/loading.ts";
import { describeCrd } from "../../src/crds/crd.ts";
import { fieldMovesOf } from "../../src/crds/managed-fields/field-moves.ts";
import { repairManagedFields } from "../../src/crds/managed-fields/repair.ts";

const TEXT = { type: "string" };
const MAP = { type: "object", additionalProperties: TEXT };
const object = (properties) => ({ type: "object", properties });
const list = (key) => ({
  type: "array",
  items: object({ name: TEXT, port: { type: "integer" } }),
  ...key && { "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": [key] },
});
const SPECS = {
  v1alpha1: { size: TEXT, theme: TEXT, env: MAP, ports: list("name"), hosts: list("name"), links: list() },
  v1: {
    scale: object({ size: TEXT }),
    vars: MAP,
    endpoints: list("port"),
    hosts: list(),
    links: list("name"),
    seo: TEXT,
  },
};
const crd = describeCrd({
  metadata: { name: "sites.example.test" },
  spec: {
    group: "example.test",
    names: { kind: "Site", plural: "sites" },
    versions: Object.entries(SPECS).map(([name, spec]) => ({
      name,
      storage: name === "v1",
      schema: { openAPIV3Schema: object({ spec: object(spec) }) },
    })),
  },
});
const text = `
apiVersion: orkestra.orkspace.io/v1
kind: Katalog
metadata: { name: sites }
spec:
  crds:
    - name: site
      apiTypes: { group: example.test, version: v1, kind: Site, plural: sites }
      conversion:
        paths:
          - from: v1alpha1
            to: v1
            copy: true
            spec: { scale: { size: "{{ .spec.size }}" }, vars: "{{ .spec.env }}", endpoints: "{{ .spec.ports }}" }
`;
const diagnostics = new Diagnostics();
const [conversion] = compileConversions(await loadKatalog([{ name: "k.yaml", text }], diagnostics), diagnostics);
const ITEMS = [{ name: "web", port: 80 }, { name: "admin", port: 81 }];
const SPEC = {
  scale: { size: "2" },
  vars: { A: "1", B: "2" },
  endpoints: ITEMS,
  hosts: ITEMS,
  links: ITEMS,
  seo: "on",
};
const ITEM = { ".": {}, "f:name": {}, "f:port": {} };

function repair(fieldsV1, moves = fieldMovesOf(crd, conversion)) {
  const managedFields = [{ manager: "a", operation: "Apply", apiVersion: "example.test/v1alpha1", fieldsV1 }];
  const site = { apiVersion: "example.test/v1", kind: "Site", metadata: { name: "a", managedFields }, spec: SPEC };
  return repairManagedFields(site, crd, moves);
}

describe("repairing managedFields", () => {
  for (
    const [what, before, after] of [
      ["a field that moved", { "f:size": {} }, { "f:scale": { "f:size": {} } }],
      ["one key of a renamed map", { "f:env": { ".": {}, "f:A": {} } }, { "f:vars": { "f:A": {} } }],
      ["an item of a renamed list with new keys", { "f:ports": { 'k:{"name":"web"}': ITEM } }, {
        "f:endpoints": { 'k:{"port":80}': ITEM },
      }],
      ["a list that became atomic", { "f:hosts": { 'k:{"name":"web"}': ITEM } }, { "f:hosts": {} }],
      ["a list that became keyed", { "f:links": {} }, {
        "f:links": { 'k:{"name":"web"}': ITEM, 'k:{"name":"admin"}': ITEM },
      }],
      ["a map, and not what others put in it", { ".": {}, "f:size": {} }, { ".": {}, "f:scale": { "f:size": {} } }],
    ]
  ) {
    it(`follows ${what}`, () => {
      const { managedFields, unowned } = repair({ "f:spec": before });
      assert.deepEqual([managedFields[0].fieldsV1, unowned], [{ "f:spec": after }, []]);
    });
  }

  it("leaves no empty spec behind, which would mean owning all of it", () => {
    const labels = { "f:metadata": { "f:labels": { "f:team": {} } } };
    const { managedFields, unowned } = repair({ ...labels, "f:spec": { "f:theme": {} } });
    assert.deepEqual([managedFields[0].fieldsV1, unowned], [labels, ["spec.theme of v1alpha1"]]);
  });

  it("keeps an entry when nothing can be followed without a Katalog", () => {
    const { managedFields, unowned } = repair({ "f:spec": { "f:size": {} } }, fieldMovesOf(crd, undefined));
    assert.deepEqual(managedFields.map(({ apiVersion }) => apiVersion), ["example.test/v1"]);
    assert.deepEqual(unowned, ["spec.size of v1alpha1"]);
  });

  it("gives a field to whoever owned the annotation that kept it", () => {
    const key = keyOfKept({ version: "v1", path: ["spec", "seo"] });
    const { managedFields } = repair({ "f:metadata": { "f:annotations": { [`f:${key}`]: {} } } });
    assert.deepEqual(managedFields[0].fieldsV1, { "f:spec": { "f:seo": {} } });
  });
});
