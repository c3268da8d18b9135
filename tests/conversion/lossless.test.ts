import assert from "node:assert/strict";
import { it } from "node:test";
import * as fc from "fast-check";
import { converterOf, edited, site } from "./support.ts";

const convert = await converterOf(
  {
    v1:
      `{ spec: { image: string, size: string, theme: string, schedule: string, extra: object, ports: [{ port: integer, note: string }] } }`,
    v2:
      `{ spec: { image: string, replicas: integer, seo: { enabled: boolean, title: string }, cron: "map[string]string", ports: [{ port: integer }] } }`,
    v3: `{ spec: { container: string, replicas: integer, region: string } }`,
  },
  `
  - { from: v1, to: v2, copy: true, spec: { replicas: "{{ .spec.size }}", seo: { enabled: false }, cron: "{{ .spec.schedule | cronToMap }}" } }
  - { from: v2, to: v1, copy: true, spec: { size: "{{ .spec.replicas }}", theme: default, schedule: "{{ .spec.cron | cronFromAny }}" } }
  - { from: v2, to: v3, copy: true, spec: { container: "{{ .spec.image }}" } }
  - { from: v3, to: v2, copy: true, spec: { image: "{{ .spec.container }}" } }`,
);

const text = fc.oneof(
  fc.constantFrom("1.20", "007", "yes", "", "default", "3"),
  fc.string({ unit: "grapheme", maxLength: 5 }),
);
const integer = fc.oneof(fc.integer(), fc.bigInt({ min: 2n ** 53n + 1n, max: 2n ** 63n - 1n }));
const partial = (fields) => fc.record(fields, { requiredKeys: [], noNullPrototype: true });
const FIELDS = {
  v1: {
    image: text,
    size: text,
    theme: text,
    schedule: fc.constantFrom("0 3 * * *", "@hourly", "nonsense"),
    extra: fc.dictionary(fc.constantFrom("a", "b.c", "0", "__proto__"), fc.oneof(integer, text, fc.constant({})), {
      noNullPrototype: true,
    }),
    ports: fc.array(partial({ port: integer, note: text }), { maxLength: 2 }),
  },
  v2: {
    image: text,
    replicas: integer,
    seo: partial({ enabled: fc.boolean(), title: text }),
    cron: partial({ minute: fc.constantFrom("5", "*"), hour: text }),
    ports: fc.array(partial({ port: integer }), { maxLength: 2 }),
  },
  v3: { container: text, replicas: integer, region: text },
};
/** Fields that no other version has a counterpart for, so nothing done there may change them. */
const OWN = { v1: ["theme", "extra"], v2: ["seo"], v3: ["region"] };

const version = fc.constantFrom("v1", "v2", "v3");
const write = version.chain((name) =>
  fc.record({
    version: fc.constant(name),
    changes: partial(
      Object.fromEntries(
        Object.entries(FIELDS[name]).map(([key, value]) => [key, fc.option(value, { nil: undefined })]),
      ),
    ),
    storage: version,
  })
);

it("any sequence of reads, edits and changes of storage version loses nothing", async () => {
  const property = fc.property(fc.array(write, { minLength: 1, maxLength: 8 }), (writes) => {
    let stored = site(writes[0].version, {});
    const lastWritten = new Map();
    for (const { version, changes, storage } of writes) {
      const written = edited(convert(stored, version), changes);
      stored = convert(written, storage);
      lastWritten.set(version, written.spec);
      assert.deepEqual(convert(stored, version).spec, written.spec);
      for (const [other, spec] of lastWritten) {
        const read = convert(stored, other);
        for (const key of OWN[other]) assert.deepEqual(read.spec[key], spec[key], `${other} lost ${key}`);
        assert.deepEqual(convert(read, storage).spec, stored.spec);
      }
      const image = written.spec[version === "v3" ? "container" : "image"];
      assert.deepEqual([convert(stored, "v1").spec.image, convert(stored, "v3").spec.container], [image, image]);
    }
  });
  await fc.assert(property, { seed: 4, numRuns: 1000 });
});
