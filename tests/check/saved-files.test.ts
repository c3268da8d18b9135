import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, it } from "node:test";
import { inFolder, ork, WEBSITE } from "../cli/ork.ts";

const CLEAN = Object.fromEntries(
  ["katalog.yaml", "crd.yaml", "cr.yaml"].map((name) => [name, readFileSync(join(WEBSITE, name), "utf8")]),
);
const render = (files) => inFolder({ ...CLEAN, ...files }, (cwd) => ork(["render", "--cr", "cr.yaml"], { cwd }));
const everyFile = (save) => Object.fromEntries(Object.entries(CLEAN).map(([name, text]) => [name, save(text)]));
const expected = await render({});

const FROM_KUBECTL = CLEAN["cr.yaml"].replace(
  "  name: hello\n",
  `  name: hello
  namespace: default
  creationTimestamp: "2026-01-02T03:04:05Z"
  resourceVersion: "812"
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: |
      {"kind":"Website"}
`,
) + "status:\n  observedGeneration: 1\n";

describe("files as people save them render like clean ones", () => {
  for (
    const [form, files] of Object.entries({
      "a BOM and CRLF": everyFile((text) => `\uFEFF${text.replaceAll("\n", "\r\n")}`),
      "UTF-16": everyFile((text) => Buffer.from(`\uFEFF${text}`, "utf16le")),
      "a trailing ---": everyFile((text) => `---\n${text}---\n`),
      "the List that kubectl get prints": {
        "cr.yaml": `apiVersion: v1\nkind: List\nitems:\n- ${FROM_KUBECTL.replaceAll("\n", "\n  ")}`,
      },
    })
  ) {
    it(form, async () => {
      assert.match(expected.stdout, /kind: Deployment/);
      assert.deepEqual(await render(files), expected);
    });
  }

  it("or else the message names the cause", async () => {
    const { code, stderr } = await render({ "cr.yaml": CLEAN["cr.yaml"].replace("  image", "\timage") });
    assert.equal(code, 1);
    assert.match(stderr, /cr\.yaml:6:1: error: .*tab/i);
  });
});
