import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { locate } from "../../src/katalog/diagnostics.ts";
import { runTestFile } from "../../src/tools/test/run.ts";
import { inFolder } from "../cli/ork.ts";

export const KATALOG = `
apiVersion: orkestra.orkspace.io/v1
kind: Katalog
metadata: { name: notes }
spec:
  crds:
    - name: note
      apiTypes: { group: test.orkestra.io, version: v1, kind: Note, plural: notes }
      restrictedNamespaces: ["kube-*"]
      schema:
        spec: { text: string = "hi", size: integer = 1 }
        status: { text: string }
      validation:
        rules:
          - { field: spec.size, max: 9, message: is too large }
          - { field: spec.size, max: 4, action: warn, message: is rather large }
      operatorBox:
        onCreate:
          secrets:
            - { name: key, once: true, data: { user: admin, digit: "{{ randNumeric 1 }}" } }
        onReconcile:
          configMaps:
            - name: "{{ .spec.text }}"
              data: { text: "{{ .spec.text }}" }
        status:
          fields: [{ path: text, value: "{{ .spec.text }}" }]
`;

/** One case, with its `expect` on the third line. */
export function noteCase(expect, spec = "{}", name = "a note", namespace = "default") {
  return `  - name: ${name}
    cr: { apiVersion: test.orkestra.io/v1, kind: Note, metadata: { name: one, namespace: ${namespace} }, spec: ${spec} }
    expect: ${expect}
`;
}

export function write(folder, name, text) {
  mkdirSync(dirname(join(folder, name)), { recursive: true });
  writeFileSync(join(folder, name), text);
}

export function withKatalog(test) {
  return inFolder({ "katalog.yaml": KATALOG }, test);
}

/** Runs these cases, and gives each failure with its file and line. */
export async function failuresOf(folder, cases, options) {
  write(folder, "a.test.yaml", `cases:\n${cases}`);
  const result = await runTestFile(join(folder, "a.test.yaml"), options);
  return [...result.errors, ...result.cases.flatMap(({ failures }) => failures)].map((failure) => ({
    ...failure,
    at: failure.origin && locate(failure.origin).slice(folder.length + 1).replace(/:\d+$/, ""),
  }));
}
