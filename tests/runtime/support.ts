import assert from "node:assert/strict";
import { afterTest } from "../support/cleanup.ts";
import { eventually } from "../support/eventually.ts";

/** An entry's body with one reconciled ConfigMap, named after the CR. */
export function configMap(value = "{{ .spec.value }}", suffix = "") {
  return `operatorBox:
  onCreate:
    resources:
      - reconcile: true
        manifest: { apiVersion: v1, kind: ConfigMap, metadata: { name: "{{ .metadata.name }}${suffix}" }, data: { value: "${value}" } }`;
}

export function hasValue(op, name, value, namespace?) {
  return op.until("ConfigMap", name, ({ data }) => data.value === value, namespace);
}

export function inState(op, name, state, reason?) {
  return eventually(() => {
    const report = op.report(name);
    assert.equal(report.state, state, report.reason);
    if (reason) assert.match(report.reason, reason);
    return report;
  });
}

export async function removeCrd(op, kind) {
  const name = `${kind.toLowerCase()}s.${op.group}`;
  await op.delete("CustomResourceDefinition", name);
  await op.gone("CustomResourceDefinition", name);
}

export function putMany(op, count, kind = "App") {
  return Promise.all(Array.from({ length: count }, (_, index) => op.put(`cr-${index}`, { value: "a" }, { kind })));
}

/** Holds an entry's reconciles until `open` is called. */
export function gate(crd) {
  const { promise, resolve: open } = Promise.withResolvers();
  afterTest(open, { first: true });
  const { promise: reached, resolve: reach } = Promise.withResolvers();
  return {
    open,
    reached,
    async intercept(call, next) {
      if (call.crd === crd) await (reach(), promise);
      return next();
    },
  };
}

/** An entry whose child is of the kind Part, in the test's group. */
export function withPart(op, optional = false, kind = "App") {
  const body = `
    operatorBox:
      onCreate:
        resources:
          - reconcile: true
            optional: ${optional}
            manifest:
              apiVersion: ${op.group}/v1
              kind: Part
              metadata: { name: "{{ .metadata.name }}" }
              spec: { value: "{{ .spec.value }}" }`;
  return op.entry(body, kind, { resync: "0" });
}
