import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { converterOf, edited, site } from "./support.ts";

const SCHEMAS = {
  v1:
    `{ spec: { image: string, size: string, theme: { type: string, enum: [default, dark] }, tags: "[]string", db: { host: string, pool: integer } } }`,
  v2:
    `{ spec: { image: string, replicas: integer, seo: { enabled: boolean }, tags: "[]string", db: { host: string } } }`,
};
const PATHS = `
  - { from: v1, to: v2, copy: true, spec: { replicas: "{{ .spec.size }}", seo: { enabled: false } } }
  - { from: v2, to: v1, copy: true, spec: { size: "{{ .spec.replicas }}", theme: default } }`;
const convert = await converterOf(SCHEMAS, PATHS);

function keptOf({ metadata }) {
  return Object.values(metadata.annotations ?? {}).map((text) => JSON.parse(text));
}

describe("conversion", () => {
  it("types values by the target's schema, and keeps nothing that the way back restores", () => {
    const converted = convert(site("v1", { image: "1.20", size: "9007199254740993", theme: "default" }), "v2");
    assert.deepEqual(converted, site("v2", { image: "1.20", replicas: 9007199254740993n, seo: { enabled: false } }));
  });

  it("stores what it keeps in a form that must never change", () => {
    assert.deepEqual(convert(site("v1", { theme: "dark" }), "v2").metadata.annotations, {
      "conversion.orkestra.orkspace.io/85694e1cf7cabaa19ff8c1042c0212ba":
        '{"v":1,"version":"v1","path":["spec","theme"],"value":"dark","via":"v2","base":"1c28f2eb0958c3d15db1f0f0e7f2b899"}',
    });
  });

  it("restores absence, and leaves an object with no spec without one", () => {
    assert.deepEqual(convert(convert(site("v1", { image: "a" }), "v2"), "v1"), site("v1", { image: "a" }));
    assert.deepEqual(convert(site("v1"), "v2"), site("v2"));
  });

  it("leaves out and keeps a field that can't be converted, until it is edited in the other version", () => {
    const original = site("v1", { image: "a", size: "large", theme: "dark" });
    const { object, problems } = convert.converter.convert(original, "v2");
    assert.deepEqual(problems, ['spec.replicas: Expected an integer, got "large"']);
    assert.deepEqual(object.spec, { image: "a", seo: { enabled: false } });
    assert.deepEqual(convert(object, "v1"), original);
    assert.deepEqual(convert(edited(object, { replicas: 4 }), "v1").spec, { image: "a", size: "4", theme: "dark" });
  });

  it("drops a kept field with the map that it was in, but not when that map appears", () => {
    const withHost = convert(site("v1", { db: { host: "h", pool: 5 } }), "v2");
    assert.equal(convert(edited(withHost, { db: undefined }), "v1").spec.db, undefined);
    assert.deepEqual(convert(edited(withHost, { db: { host: "i" } }), "v1").spec.db, { host: "i", pool: 5 });
  });

  it("keeps data across a change to a path's constant", async () => {
    const stored = convert(site("v1", { theme: "dark" }), "v2");
    const later = await converterOf(SCHEMAS, PATHS.replace("theme: default", "theme: null"));
    assert.equal(later(stored, "v1").spec.theme, "dark");
  });

  it("restores only what the schema accepts, and ignores malformed annotations", () => {
    const stored = convert(site("v1", { theme: "dark" }), "v2");
    const [[key, text]] = Object.entries(stored.metadata.annotations);
    const forge = (forged) =>
      convert.converter.convert({ ...stored, metadata: { name: "s", annotations: { [key]: forged } } }, "v1");
    const refused = forge(text.replace('"dark"', '"neon"'));
    assert.equal(refused.object.spec.theme, "default");
    assert.match(refused.problems[0], /spec\.theme of v1 was dropped: the schema doesn't accept it/);
    for (
      const forged of ["{", "[]", text.replace('"spec","theme"', '"metadata","name"'), text.replace('"v":1', '"v":2')]
    ) {
      const { metadata, spec } = forge(forged).object;
      assert.deepEqual([metadata.name, spec.theme, metadata.annotations[key]], ["s", "default", forged]);
    }
  });

  it("drops what the annotations have no room for, and says so", () => {
    const annotations = { full: "x".repeat(262_144 - 4 - 100) };
    const { object, problems } = convert.converter.convert(
      site("v1", { theme: "dark" }, { metadata: { name: "s", annotations } }),
      "v2",
    );
    assert.deepEqual(object.metadata.annotations, annotations);
    assert.match(problems[0], /spec\.theme of v1 was dropped: the annotations have no room/);
  });

  it("replaces the spec without copy, passes the status through, and copies where no path leads back", async () => {
    const schema = `{ spec: { a: string, b: string }, status: { url: string } }`;
    const replace = await converterOf(
      { v1: schema, v2: schema },
      `- { from: v1, to: v2, spec: { a: "{{ .spec.a | upper }}" } }`,
    );
    const converted = replace(site("v1", { a: "x", b: "y" }, { status: { url: "u" } }), "v2");
    assert.deepEqual([converted.spec, converted.status.url], [{ a: "X" }, "u"]);
    assert.deepEqual(replace(site("v2", { a: "P", b: "q" }), "v1").spec, { a: "P", b: "q" });
    assert.deepEqual(replace(edited(converted, { a: "Z" }), "v1").spec, { a: "Z", b: "y" });
  });

  it("doesn't take the server's defaults for an edit", async () => {
    const defaulting = await converterOf(
      { v1: "{ spec: { n: integer, x: string } }", v2: "{ spec: { n: integer = 3 } }" },
      "- { from: v1, to: v2, copy: true }",
    );
    const stored = defaulting(site("v1", { x: "kept" }), "v2");
    assert.deepEqual(stored.spec, { n: 3 });
    assert.deepEqual(keptOf(stored).map(({ path }) => path.join(".")).sort(), ["spec.n", "spec.x"]);
    assert.deepEqual(defaulting(stored, "v1").spec, { x: "kept" });
  });

  it("chains paths, and finds kept data when the paths form a ring", async () => {
    const schemas = {
      v1: "{ spec: { a: string, old: string } }",
      v2: "{ spec: { b: string } }",
      v3: "{ spec: { c: string } }",
    };
    const step = (from, to, source, target) =>
      `- { from: ${from}, to: ${to}, spec: { ${target}: "{{ .spec.${source} }}" } }\n`;
    const ring = await converterOf(
      schemas,
      step("v1", "v2", "a", "b") + step("v2", "v3", "b", "c") + step("v3", "v1", "c", "a"),
    );
    const original = site("v1", { a: "x", old: "y" });
    assert.deepEqual(ring(original, "v3").spec, { c: "x" });
    assert.deepEqual(ring(ring(ring(original, "v2"), "v3"), "v1"), original);
  });

  it("names the versions when asked for an unknown one", () => {
    assert.throws(() => convert(site("v1", {}), "v9"), /Site has no version "v9". It has: v2, v1/);
  });
});
