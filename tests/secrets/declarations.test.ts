import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { Diagnostics, locate } from "../../src/katalog/diagnostics.ts";
import { load } from "../../src/load/load.ts";
import { inFolder } from "../cli/ork.ts";
import { appKatalog, object, renderer } from "../render/rendering.ts";
import { failuresOf } from "../testing/support.ts";
import { markOf, PREFIX, valuesOf } from "./support.ts";

/** Each with the text that it points at. */
async function problemsIn(box) {
  const [text, diagnostics] = [appKatalog(box), new Diagnostics()];
  await load([{ name: "katalog.yaml", directory: ".", text }], {}, diagnostics);
  return diagnostics.all.map(({ message, origin }) => {
    const [, line, column] = locate(origin).split(":").map(Number);
    return `${message} @ ${text.split("\n")[line - 1].slice(column - 1)}`;
  });
}

const secret = (keys) => `onReconcile: { secrets: [{ id: s, name: s, ${keys} }] }`;
const watching = (list, keys) => `onReconcile: { configMaps: [{ id: c }], ${list}: [{ image: a, ${keys} }] }`;

describe("loading", () => {
  const REFUSED = [
    [secret("rotateAfter: 1d"), /is for a Secret with "once: true" or "tls" @ 1d/],
    ["onCreate: { configMaps: [{ once: true, rotateAfter: 1d }] }", /is for a Secret .* @ 1d/],
    [secret("once: true, rotateAfter: monthly"), /duration of at least 1s.* @ monthly/],
    [secret("once: true, rotateAfter: 0"), /duration of at least 1s.* @ 0/],
    [secret("once: true, rotateAfter: '{{ randNumeric 1 }}d'"), /new value on every reconcile/],
    [secret("once: true, rotateAfter: 1d, data: { a.previous: x }"), /"a.previous" ends in .* @ x/],
    [secret("once: true, rotateAfter: 1d, patch: { immutable: true }"), /immutable Secret .* @ true/],
    [secret("once: true, data: { a: '{{ .rotation.cout }}' }"), /has no field "cout"/],
    [secret("tls: {}"), /must be a map with "commonName" or "dnsNames" @ {}/],
    [secret("tls: { commonName: a, dnsName: b }"), /Unknown key "dnsName"/],
    [secret("tls: { dnsNames: ['a b'] }"), /"a b" is not a host name or an IP address @ 'a b'/],
    [secret("tls: { commonName: a, validFor: 1s }"), /at least 3s.* @ 1s/],
    [secret("tls: { commonName: a }, data: { ca.crt: x }"), /"ca.crt" is written by "tls" @ x/],
    [secret("tls: { commonName: a }, toNamespaces: [b]"), /can't have "toNamespaces"/],
    [secret("tls: { commonName: a }, ignore: [data]"), /can't be ignored @ \[data/],
    [secret("tls: { commonName: '{{ randNumeric 3 }}' }, once: true"), /new value on every reconcile/],
    [secret("tls: { commonName: a } }, { name: s-ca"), /is the same object as .*tls/],
    [watching("deployments", "restartOn: [d]"), /No child has the id "d" @ d/],
    [watching("deployments", "id: d, restartOn: [d]"), /wait for each other/],
    [watching("jobs", "restartOn: [c]"), /is for a Deployment, a StatefulSet or a DaemonSet @ c/],
    [watching("deployments", "once: true, restartOn: [c]"), /is never updated, so it can't be restarted/],
    [watching("deployments", "restartOn: [c], ignore: [spec.template]"), /which are in "ignore"/],
  ];
  for (const [box, expected] of REFUSED) {
    it(`refuses ${box}`, async () => {
      const problems = await problemsIn(box);
      assert.equal(problems.length, 1, problems.join("\n"));
      assert.match(problems[0], expected);
    });
  }

  it("reports a fault in the name or the condition of a certificate once", async () => {
    const box =
      `onCreate: { secrets: [{ name: '{{ .metadata.nam }}', when: ['{{ .metadata.ui }}'], tls: { commonName: a } }] }`;
    assert.equal((await problemsIn(box)).length, 2);
  });

  it("takes tls with once and rotateAfter", async () => {
    assert.deepEqual(await problemsIn(secret("once: true, rotateAfter: 30d, tls: { commonName: a }")), []);
  });
});

describe("rendering", () => {
  it("makes no keys, gives each element an authority, and keeps that from templates", async () => {
    const render = await renderer(`
      onReconcile:
        secrets: [{ name: "{{ .item }}", forEach: { field: spec.names }, tls: { commonName: "{{ .item }}" } }]
        configMaps: [{ name: seen, data: { names: "{{ keys (.children.secrets | default dict) | join \\",\\" }}" } }]`);
    const observed = ["a", "a-ca"].map((name) => object("Secret", name));
    const { names, manifests } = render({ names: ["a", "b"] }, { observed });
    const manifestOf = (name) => manifests[names.indexOf(name)];
    assert.deepEqual(names.toSorted(), ["a", "a-ca", "b", "b-ca", "seen"]);
    assert.deepEqual(valuesOf(manifestOf("b-ca")), { "ca.crt": "<generated>", "ca.key": "<generated>" });
    assert.deepEqual(JSON.parse(manifestOf("b").metadata.annotations[`${PREFIX}certificate`]), {
      commonName: "b",
      dnsNames: ["b"],
      seconds: 365 * 86_400,
    });
    assert.equal(manifestOf("seen").data.names, "a");
  });

  it("refuses a CR's names that no certificate can have", async () => {
    const render = await renderer(secret(`tls: { commonName: "{{ .spec.cn }}", dnsNames: "{{ .spec.names }}" }`));
    assert.throws(() => render({ names: ["a", "b,DNS:c"] }), /dnsNames.*Name 2 is not a host name/);
    assert.throws(() => render({ names: Array.from({ length: 101 }, (_, n) => `h${n}`) }), /limited to 100 names/);
    assert.throws(() => render({ cn: "a\0b" }), /commonName.*printable/);
    assert.throws(() => render({}), /Neither "commonName" nor "dnsNames" gives a name/);
  });

  it("restarts a workload for the children that it names, by a digest that a value alone doesn't give", async () => {
    const render = await renderer(`
      onReconcile:
        secrets: [{ id: pins, name: "{{ .item }}", forEach: { field: spec.names }, once: true }]
        deployments:
          - { name: web, image: a, restartOn: [pins], envFrom: [{ secretRef: { name: a } }] }`);
    const pin = (name, value, uid = name) => object("Secret", name, { stringData: { pin: value } }, { uid });
    const markWith = (...observed) => markOf(render({ names: ["a", "b"] }, { observed }).manifests.at(-1));
    const mark = markWith(pin("a", "1"), pin("b", "1"));
    assert.equal(markWith(pin("a", "1"), pin("b", "2")), mark);
    assert.notEqual(markWith(pin("a", "2"), pin("b", "1")), mark);
    assert.notEqual(markWith(pin("a", "1", "other"), pin("b", "1")), mark);

    const spec = { template: { metadata: { annotations: { [`${PREFIX}restart-on`]: mark } } } };
    assert.equal(markWith({ ...object("Deployment", "web", { spec }), apiVersion: "apps/v1" }), mark);
  });
});

it("ork test walks through a rotation and a renewal", async () => {
  const katalog = appKatalog(`
    onReconcile:
      secrets:
        - { id: key, name: key, once: true, rotateAfter: 10d, data: { n: "{{ .rotation.count }}" } }
        - { id: cert, name: cert, tls: { commonName: web, validFor: 24d } }
      deployments: [{ name: web, image: a, restartOn: [key, cert] }]
    status:
      fields:
        - { path: key, value: "{{ .children.key.rotation }}" }
        - { path: cert, value: "{{ .children.cert.rotation }}" }`);
  const cases = `
  - name: ages
    now: 2030-01-01T00:00:00Z
    cr: { apiVersion: test.io/v1, kind: App, metadata: { name: a } }
    expect: { status: { key: { count: 0, inProgress: false }, cert: { count: 0, expiresAt: "2030-01-25T00:00:00Z" } } }
    steps:
      - { now: +9d, expect: { updated: [] } }
      - now: +1d
        expect:
          updated: [{ name: key, reason: rotateAfter }, { name: web }]
          children: [{ kind: Secret, metadata: { name: key }, data: { n: MQ==, n.previous: MA== } }]
          status: { key: { count: 1, at: "2030-01-11T00:00:00Z", inProgress: true } }
      - observed:
          - apiVersion: apps/v1
            kind: Deployment
            metadata: { name: web }
            status: { replicas: 1, updatedReplicas: 1, availableReplicas: 1 }
        expect: { updated: [{ name: key }], status: { key: { count: 1, inProgress: false } } }
      - now: +6d
        expect:
          updated: [{ name: cert, reason: renewal }, { name: web }]
          status: { cert: { count: 1, expiresAt: "2030-02-10T00:00:00Z" } }
`;
  await inFolder({ "katalog.yaml": katalog }, async (folder) => assert.deepEqual(await failuresOf(folder, cases), []));
});
