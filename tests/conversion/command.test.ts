import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { ork } from "../cli/ork.ts";

const FILE = ["--file", "katalogs/versioned-website/katalog.yaml"];
const OLD = `{"apiVersion":"demo.orkestra.io/v1alpha1","kind":"Website","metadata":{"name":"a"},
  "spec":{"image":"1.20","replicas":9007199254740993,"theme":"dark"}}`;

describe("ork convert", () => {
  it("goes there and back through YAML with every value unchanged", async () => {
    const there = await ork(["convert", ...FILE, "--cr", "-", "--to", "v1"], { input: OLD });
    assert.match(there.stdout, /image: "1.20"\n {2}replicas: 9007199254740993\n {2}seo:\n {4}enabled: false\n$/);
    const back = await ork(["convert", ...FILE, "--cr", "-", "--to", "v1alpha1", "-o", "json"], {
      input: there.stdout,
    });
    assert.equal(back.stdout.replace(/\s/g, ""), OLD.replace(/\s/g, ""));
  });

  it("names the versions that there are", async () => {
    const { code, stdout, stderr } = await ork(["convert", ...FILE, "--cr", "-", "--to", "v2"], { input: OLD });
    assert.deepEqual([code, stdout], [1, ""]);
    assert.match(stderr, /Website has no version "v2". It has: v1, v1alpha1/);
  });
});

it("ork validate names the writer and what only an annotation preserves", async () => {
  const { code, stderr } = await ork(["validate", ...FILE]);
  assert.equal(code, 0);
  assert.match(stderr, /Entry "website-v1" writes/);
  assert.match(stderr, /only an annotation preserves spec\.theme/);
});
