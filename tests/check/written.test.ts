// Where a value that the API server would refuse is reported, in what words, and how gravely.
import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { BUILTIN_RULES } from "../../src/check/written/faults.ts";
import { Diagnostics } from "../../src/katalog/diagnostics.ts";
import { builtinType } from "../../src/kube/builtin-kinds-types.ts";
import { typeAt } from "../../src/kube/field-type.ts";
import { load } from "../../src/load/load.ts";
import { katalogOf } from "../support/operator.ts";

const APP = `name: app
apiTypes: { group: a.io, version: v1, kind: App }
schema: { spec: { on: boolean = false, list: "[]string", tier: { type: string, enum: [a, b] } }, status: { phase: { type: string, enum: [Up] } } }`;
const DB = `name: db
apiTypes: { group: a.io, version: v1, kind: Db }
schema: { spec: { size: integer!, zone: string! } }
mutation: { rules: [{ field: spec.zone, default: z }] }`;

/** "»" marks each place that must be pointed at. */
async function assertReports(body, ...expected) {
  const marked = katalogOf(`${APP}\n${body}`, DB);
  const diagnostics = new Diagnostics();
  await load([{ name: "katalog.yaml", directory: ".", text: marked.replaceAll("»", "") }], {}, diagnostics);
  assert.equal(diagnostics.all.length, expected.length, diagnostics.all.map(({ message }) => message).join("\n"));
  for (const [at, { severity, message }] of diagnostics.all.entries()) {
    assert.equal(`${severity}: ${message}`.slice(0, expected[at].length), expected[at]);
  }
  const offsets = [...marked.matchAll(/»/g)].map(({ index }, before) => index - before);
  assert.deepEqual(diagnostics.all.map(({ origin }) => origin.offset), offsets);
}

const box = (text) => `operatorBox: { ${text} }`;
const children = (text) => box(`onReconcile: { ${text} }`);
const ON = "'{{ .spec.on }}'";
const NAME = "{{ .metadata.name }}";
const TEMPLATE = "template: { metadata: { labels: { app: a } }, spec: { containers: [{ name: c, image: i }] } }";
const deployment = (rest) =>
  `custom: [{ apiVersion: apps/v1, kind: Deployment, metadata: { name: '${NAME}' }, ${rest} }]`;

const CASES = {
  "a missing selector": [
    children(deployment(`spec: »{ ${TEMPLATE} }`)),
    'error: onReconcile.custom[0].spec needs "selector"',
  ],
  "a selector that misses its pods": [
    children(deployment(`spec: { selector: { matchLabels: { app: »b } }, ${TEMPLATE} }`)),
    'error: onReconcile.custom[0].spec.selector.matchLabels.app is "b", but the pod template has "a" there',
  ],
  "a Service without a port": [
    box("onCreate: { services: [»{ type: NodePort }] }"),
    "error: onCreate.services[0] needs a port, unless it is headless or an ExternalName",
  ],
  "a schedule": [
    children("cronJobs: [{ image: i, schedule: »61 * * * * }]"),
    'error: onReconcile.cronJobs[0].schedule is not a valid schedule: its minute is "61", and that goes from 0 to 59',
  ],
  "a name that no CR can mend": [
    children(`configMaps: [{ name: »'${NAME}_b' }]`),
    'error: onReconcile.configMaps[0].name is "{{…}}_b", which can never be a valid ConfigMap name: use at most 253',
  ],
  "a field that a shorthand renames": [
    children("deployments: [{ image: i, replicas: 0, port: »0, probes: { liveness: »{ periodSeconds: 1 } } }]"),
    "error: onReconcile.deployments[0].port must be from 1 to 65535, got 0",
    'error: onReconcile.deployments[0].probes.liveness needs "httpGet", "tcpSocket", "exec" or "grpc"',
  ],
  "a label that a shorthand writes twice, once": [
    children("deployments: [{ image: i, labels: { a b: »c } }]"),
    'error: onReconcile.deployments[0].labels has the key "a b", which must be at most 63',
  ],
  "a patch": [
    children("pods: [{ image: i, patch: { spec: { containers: [»{ name: side }] } } }]"),
    'error: onReconcile.pods[0].patch.spec.containers[0] needs "image"',
  ],
  "a missing image, once": [children("pods: [»{ port: 1 }]"), 'error: onReconcile.pods[0] needs "image"'],
  "a cleanup Job": [
    box("onDelete: { jobs: [{ image: i, backoffLimit: »-1 }] }"),
    "error: onDelete.jobs[0].backoffLimit must be at least 0, got -1",
  ],
  "the metadata of an unknown kind": [
    children("custom: [{ apiVersion: b.io/v1, kind: B, metadata: { name: b, labels: { a: »b c } } }]"),
    "error: onReconcile.custom[0].metadata.labels.a must be at most 63",
  ],
  "a custom kind, but for what its mutations fill in": [
    children("custom: [{ apiVersion: a.io/v1, kind: Db, metadata: { name: b }, spec: »{} }]"),
    'error: onReconcile.custom[0].spec needs "size"',
  ],
  "mutations of metadata": [
    `mutation: { rules: [{ field: 'metadata.annotations["a b"]', default: »c }, { field: metadata.labels.a, override: »b c },
      { field: metadata.labels.a/b/c, default: »d, when: ${ON} }] }`,
    'error: mutation.rules[0] has the key "a b", which must be',
    "error: mutation.rules[1].override must be at most 63",
    'warning: mutation.rules[2] has the key "a/b/c"',
  ],
  "what the CR's own schema refuses, as a warning": [
    `mutation: { rules: [{ field: spec.tier, default: »c }] }\n${
      box("status: { fields: [{ path: phase, value: »up }] }")
    }`,
    'warning: mutation.rules[0].default must be one of [a b], got "c"',
    'warning: status.phase must be one of [Up], got "up"',
  ],
  "the labels that cross selects, as a warning": [
    box("cross: [{ crd: db, as: db, selector: { matchLabels: { a: »b c } } }]"),
    "warning: cross[0].selector.matchLabels.a must be at most 63",
  ],
  "children that only some CRs have, as warnings": [
    children(`services: [»{ name: a, when: ${ON} }, »{ name: b, anyOf: [${ON}] }, »{ forEach: { field: spec.list } }]`),
    ...[0, 1, 2].map((at) => `warning: onReconcile.services[${at}] needs a port`),
  ],
  "a child that is skipped along with another, as a warning": [
    children(`configMaps: [{ id: c, when: ${ON} }], services: [»{ labels: { a: '{{ .children.c.metadata.name }}' } }]`),
    "warning: onReconcile.services[0] needs a port",
  ],
  "one object twice in a block": [
    children("configMaps: [{}, »{}]"),
    "error: onReconcile.configMaps[1] is the same object as onReconcile.configMaps[0]",
  ],
  "a child of a cluster-scoped CR that has no namespace": [
    `namespaced: false\n${children("configMaps: [»{}, { namespace: a }], clusterRoles: [{}]")}`,
    'error: onReconcile.configMaps[0] needs a "namespace"',
  ],
  "a part that only some CRs have, as a warning": [
    children(`pods: [{ image: i, volumes: [{ $when: ${ON}, name: »A }] }]`),
    "warning: onReconcile.pods[0].volumes[0].name must be at most 63",
  ],
  "nothing in parts that may exclude each other": [
    children(`pods: [{ image: i, volumes: [{ $when: ${ON}, name: a }, { $when: '{{ not .spec.on }}', name: a }] }]`),
  ],
  "a missing sibling, as a warning": [
    children("ingresses: [»{ host: a }]"),
    "warning: onReconcile.ingresses[0].serviceName can't be rendered. It is needed, because no Service is declared",
  ],
  "only the written values of an adopted object": [
    children(deployment("adopt: true, spec: { replicas: »-1 }")),
    "error: onReconcile.custom[0].spec.replicas must be at least 0",
  ],
  "nothing that the other block supplies": [
    box(`onCreate: { services: [{ port: 0, type: NodePort }] }, onReconcile: { services: [{ port: 1, type: null }] }`),
  ],
  "nothing that the other block may supply": [
    box(`onCreate: { services: [{ name: web, port: 1 }] }, onReconcile: { services: [{ name: '${NAME}' }] }`),
  ],
  "what neither block supplies": [
    box(`onCreate: { services: [{ type: NodePort }] }, onReconcile: { services: [»{ labels: { a: b } }] }`),
    "error: onReconcile.services[0] needs a port",
  ],
  "what the other block supplies to another object": [
    box(`onCreate: { services: [{ name: '${NAME}-a', port: 1 }] }, onReconcile: { services: [»{ name: '${NAME}' }] }`),
    "error: onReconcile.services[0] needs a port",
  ],
  "only a doubt in a choice that a newer Kubernetes may have": [
    children("pods: [{ image: i, probes: { liveness: { ping: »{} } } }]"),
    'warning: Unknown key "ping"',
  ],
};

describe("loading reports", () => {
  for (const [name, [body, ...expected]] of Object.entries(CASES)) it(name, () => assertReports(body, ...expected));
});

it("every rule is about a field that Kubernetes has", () => {
  const unknown = Object.entries(BUILTIN_RULES).flatMap(([definition, rules]) =>
    Object.keys(rules).filter((path) => path !== "self" && !typeAt(builtinType(definition), path.split(".")))
  );
  assert.deepEqual(unknown, []);
});
