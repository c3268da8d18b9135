import assert from "node:assert/strict";
import { test } from "node:test";
import { diagnose, object, renderer } from "../render/rendering.ts";

const OFFERED = { "orkestra.orkspace.io/offered": "true" };

const boxOf = (metadata, rest = "data: { a: b }", kind = "ConfigMap") =>
  `onReconcile: { patches: [{ apiVersion: v1, kind: ${kind}, metadata: { ${metadata} }, ${rest} }] }`;

async function patchesOf(box, { entry, spec, observed } = {}) {
  return (await renderer(box, entry))(spec, { observed }).patches.wanted.map(({ key }) => key);
}

test("a patch is under the namespace rules", async () => {
  const spec = { name: "x", namespace: "far" };
  const far = (labels) => [object("ConfigMap", "x", {}, { namespace: "far", labels })];
  const [fixed, anywhere] = [boxOf("name: x, namespace: far"), boxOf('name: x, namespace: "{{ .spec.namespace }}"')];
  assert.deepEqual(await patchesOf(fixed, { observed: far() }), ["/ConfigMap far/x"]);
  await assert.rejects(patchesOf(fixed, { entry: "restrictedNamespaces: [far]" }), /is in restrictedNamespaces/);
  await assert.rejects(patchesOf(anywhere, { spec }), /may not choose the namespace "far"/);
  assert.deepEqual(await patchesOf(anywhere, { spec, entry: "allowedNamespaces: [far]" }), ["/ConfigMap far/x"]);

  const picked = boxOf('name: "{{ .spec.name }}", namespace: far');
  await assert.rejects(patchesOf(picked, { spec, observed: far() }), /is not offered/);
  assert.deepEqual(await patchesOf(picked, { spec, observed: far(OFFERED) }), ["/ConfigMap far/x"]);

  const ofNamespace = boxOf('name: "{{ .spec.namespace }}", labels: { a: b }', "", "Namespace");
  await assert.rejects(patchesOf(ofNamespace, { spec }), /may not choose the namespace "far"/);
  assert.deepEqual(await patchesOf(ofNamespace, { spec: { namespace: "home" } }), ["/Namespace home"]);
  const ofNode = boxOf('name: "{{ .spec.name }}", labels: { a: b }', "", "Node");
  const node = object("Node", "x", {}, { namespace: undefined });
  await assert.rejects(patchesOf(ofNode, { spec, observed: [node] }), /is not offered/);
});

test("a CR's text sets none of the runtime's own keys, and patches no child", async () => {
  const box = boxOf('name: x, labels: "{{ .spec.labels }}"');
  await assert.rejects(
    patchesOf(box, { spec: { labels: OFFERED } }),
    /A patch can't set orkestra.orkspace.io\/offered/,
  );
  const withChild = boxOf('name: "{{ .spec.name }}"').replace("patches:", "configMaps: [{ name: own }], patches:");
  await assert.rejects(patchesOf(withChild, { spec: { name: "own" } }), /is a child/);
});

test("a bad patch is refused on loading, at its line", async () => {
  for (
    const [box, problem] of [
      [boxOf("name: x, finalizers: [a]"), /can't set metadata.finalizers/],
      [boxOf("name: x, ownerReferences: []"), /can't set metadata.ownerReferences/],
      [boxOf("name: x", "status: { a: b }"), /can't set the status/],
      [boxOf("name: x", "once: true"), /"once" is for children/],
      [boxOf("namespace: x"), /needs "metadata.name"/],
      [boxOf("name: x", "", '"{{ .spec.kind }}"'), /as plain text/],
      [boxOf("name: x", "force: true", "Secret"), /may add to a Secret, but can't replace/],
      [boxOf("name: x", 'data: { a: "{{ randAlpha 3 }}" }'), /new value on every reconcile/],
      [boxOf("name: x", "data: { a: null }"), /can't remove a field/],
      [boxOf("name: x, labels: { orkestra.orkspace.io/offered: 'true' }"), /can't set orkestra/],
      [`${boxOf("name: x")}\nfinalizers: false`, /needs a finalizer/],
      [boxOf("name: x").replace("onReconcile", "onDelete"), /"patches"/],
    ]
  ) {
    const [found] = await diagnose(box);
    assert.match(found?.message ?? "accepted", problem, box);
    assert.match(found.line, /patches/, box);
  }
});
