import { Ajv } from "ajv";
import assert from "node:assert/strict";
import { test } from "node:test";
import { parse } from "yaml";
import { editorSchemaText } from "../../src/tools/generate/editor-schema/mod.ts";
import { inFolder, ork } from "../cli/ork.ts";
import { appKatalog } from "../render/rendering.ts";
import { failuresOf } from "../testing/support.ts";

const API = "https://api.example.com";
const KATALOG = appKatalog(
  `
  onReconcile:
    external:
      - { name: flags, url: "${API}/{{ .spec.host }}", cacheFor: 5m }
      - { name: add, url: "${API}", method: POST, body: { host: "{{ .spec.host }}" } }
    deployments: [{ name: web, image: web, replicas: "{{ .external.flags.json.replicas }}" }]
    patches: [{ apiVersion: v1, kind: ConfigMap, metadata: { name: routes }, data: { host: "{{ .spec.host }}" } }]
  onDelete:
    external: [{ name: remove, url: "${API}/{{ .external.add.json.id }}", method: DELETE }]`,
  "schema: { spec: { host: string } }",
);
const CR = "{ apiVersion: test.io/v1, kind: App, metadata: { name: a, namespace: home }, spec: { host: a b } }";
const GOOD = "{ flags: { json: { replicas: 3 } }, add: { status: 201, json: { id: x } } }";

async function failures(external, rest) {
  const cases = `  - { name: it, cr: ${CR}, external: ${external}, ${rest.replaceAll("\n", " ")} }`;
  const found = await inFolder({ "katalog.yaml": KATALOG }, (folder) => failuresOf(folder, cases));
  return found.map(({ message, hint }) => [message, hint].filter(Boolean).join(". "));
}

test("a case gives answers, and expects requests and patches", async () => {
  const passing = `
    expect: {
      children: [{ kind: Deployment, spec: { replicas: 3 } }],
      calls: [{ url: "${API}/a%20b" }, { name: add, method: POST, json: { host: a b } }],
      patches: [{ kind: ConfigMap, data: { host: a b } }],
      onDelete: { calls: [{ url: "${API}/x" }] } },
    steps: [
      { external: { flags: { status: 503 } },
        expect: { pruned: [], updated: [], status: { conditions: [{ type: Ready, reason: CallFailed }] } } },
      { external: ${GOOD.replace("3", "4")}, expect: { updated: [{ kind: Deployment }] } }]`;
  assert.deepEqual(await failures(GOOD, passing), []);
  const failing = "expect: { calls: [{ name: add }], patches: [{ data: { host: b } }], onDelete: { calls: [] } }";
  assert.deepEqual(await failures(GOOD, failing), [
    "The calls differ",
    "The patches differ",
    "When the CR is deleted, the calls differ",
  ]);
});

test("a case says which answer is missing, has failed or is misnamed", async () => {
  const expect = "expect: { children: [{ kind: Deployment }] }";
  assert.match((await failures("{}", expect))[0], /needs the answer to the call "flags"/);
  assert.match((await failures("{ flags: { error: no route } }", expect))[0], /The call "flags" failed: .*no route/);
  assert.deepEqual(await failures("{ flag: {} }", expect), ['No call is named "flag". Did you mean "flags"?']);
});

test("ork render notes the requests and the patches, and prints neither them nor what needs an answer", async () => {
  const files = { "katalog.yaml": KATALOG, "cr.yaml": CR };
  const { code, stdout, stderr } = await inFolder(files, (cwd) => ork(["render", "--cr", "cr.yaml"], { cwd }));
  assert.deepEqual([code, stdout.trim()], [0, ""]);
  assert.ok(stderr.includes(`The call "add" is POST ${API}/ with {"host":"a b"}`), stderr);
  assert.ok(stderr.includes('ConfigMap home/routes is patched with {"data":{"host":"a b"}}'), stderr);
});

test("the schema for editors knows both lists", () => {
  const ajv = new Ajv({ allowUnionTypes: true, allowMatchingProperties: true, inlineRefs: false });
  const check = ajv.compile(JSON.parse(editorSchemaText()));
  assert.ok(check(parse(KATALOG)), JSON.stringify(check.errors));
  for (const [right, wrong] of [["cacheFor", "cachedFor"], ["patches: [{", "patches: [{ force: [],"]]) {
    assert.ok(!check(parse(KATALOG.replace(right, wrong))), wrong);
  }
});
