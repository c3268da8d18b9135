import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { inFolder, ork } from "../cli/ork.ts";
import { useCluster } from "../support/cluster.ts";
import { appKatalog, diagnose } from "./rendering.ts";

describe("loading a Katalog", () => {
  it("takes a list with nearly as many items as a file may have nodes", async () => {
    assert.deepEqual(await diagnose(`vars: { long: [${Array(150_000).fill(1)}] }`), []);
  });

  it("reports every mistake at once, each on the line whose comment names it", async () => {
    const entry = `
      validation:
        rules:
          - { field: children.secret, exists: true } # can't read ".children"
          - { field: spec.a, regex: "(" } # egular expression
      mutation:
        rules:
          - { field: metadata.name, override: a } # can't change "metadata.name"`;
    const box = `
      vars:
        a: "{{ .vars.b }}" # No variable "b"
        b: "{{ randomHex 4 }}" # new value on every reconcile
      cross:
        - { crd: ap, selector: { name: a }, as: c } # No enabled entry
      onCreate:
        deploymnts: [] # Unknown list
        deployments:
          - image: "{{ .spec.image" # nclosed
            replicas: many # Expected an integer
            imag: a # Unknown key "imag"
            probes: { livenes: {} } # Unknown key "livenes"
            name: Web # not a valid Deployment name
            after: [nobody] # No child has the id
            ignore: [metadata] # can't be ignored
            labels: { orkestra.orkspace.io/owner: a } # is reserved
            patch: { metadata: { namespace: b } } # can't change "metadata.namespace"
            env:
              A: "{{ .children.db.x }}" # No child is ".children.db"
              B: "{{ .children.db.y }}" # No child is ".children.db"
              C: "{{ .cross.d }}" # Nothing is read as
              $forEach: { field: spec.l } # only on a list item
        secrets:
          - toNamespaces: [a_b] # not a valid Namespace name
            forEach: { field: spec.l, as: spec } # would hide .spec
            data: { $when: [{ field: spec.a, operator: equal, value: 1 }] } # Unknown operator
        resources:
          - { kind: Pod } # needs "manifest"
        custom:
          - { apiVersion: v1, kind: Pod } # needs "metadata.name"
          - apiVersion: v1
            kind: Pod
            once: true
            $when: "{{ .spec.a }}" # can't leave out a whole child
            spec: { hostNetwrk: true } # Unknown key "hostNetwrk"
            metadata:
              name: a
              namespace: "{{ randomHex 4 }}" # new value on every reconcile`;
    const found = await diagnose(box, entry);
    for (const { message, line } of found) assert.ok(message.includes(line.split(" # ")[1]), `${message}\n${line}`);
    const marked = appKatalog(box, entry).split("\n").filter((line) => line.includes(" # "));
    assert.deepEqual(found.map(({ line }) => line), marked);
    const warnings = found.filter(({ severity }) => severity !== "error");
    assert.deepEqual(warnings.map(({ hint }) => /hostNetwork/.test(hint)), [true]);
  });

  const cycles = {
    after: "configMaps: [{ id: a, after: [b] }], secrets: [{ id: b, after: [a] }]",
    ids: 'configMaps: [{ id: a, data: "{{ .children.b.data }}" }], secrets: [{ id: b, after: [a] }]',
    kinds:
      'configMaps: [{ id: a, data: "{{ .children.secret.data }}" }], secrets: [{ id: b, data: "{{ .children.configmap.data }}" }]',
  };
  for (const [name, children] of Object.entries(cycles)) {
    it(`prints a cycle through ${name}`, async () => {
      const found = await diagnose(`onCreate: { ${children} }`);
      assert.deepEqual(found.map(({ message }) => message), ["Children wait for each other: a → b → a"]);
    });
  }
});

describe("ork render piped to kubectl", () => {
  it("keeps text that YAML could read as something else", async () => {
    const cluster = await useCluster();
    const namespace = await cluster.namespace("render");
    const texts = ["on", "no", "y", "1e3", "007", "1.10"];
    const written = texts.map((text, index) => `W${index}: ${text}`).join(", ");
    const katalog = appKatalog(`onCreate:
      deployments:
        - { name: written, image: a, replicas: 0, env: { ${written} } }
        - { name: given, image: a, replicas: 0, env: "{{ .spec.env }}" }`);
    const env = texts.map((value, index) => ({ name: `G${index}`, value }));
    const input = JSON.stringify({
      apiVersion: "test.io/v1",
      kind: "App",
      metadata: { name: "a", namespace },
      spec: { env },
    });
    const rendered = await inFolder({ "katalog.yaml": katalog }, (cwd) => ork(["render", "--cr", "-"], { cwd, input }));
    assert.equal(rendered.code, 0, rendered.stderr);
    const format = "--output=jsonpath={.spec.template.spec.containers[0].env[*].value};";
    const { stdout } = await cluster.kubectl(["create", "--dry-run=server", "--filename=-", format], {
      input: rendered.stdout,
    });
    assert.equal(stdout.trim(), `${texts.join(" ")};`.repeat(2));
  });
});
