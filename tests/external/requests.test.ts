import assert from "node:assert/strict";
import { test } from "node:test";
import { Diagnostics } from "../../src/katalog/diagnostics.ts";
import { compileRevisions } from "../../src/compile/revision.ts";
import { answerOf, failureOf } from "../../src/render/http-answer.ts";
import { appKatalog, diagnose, object, renderer } from "../render/rendering.ts";
import { loadKatalog } from "../support/loading.ts";

const API = "https://api.example.com";

async function requestOf(call, spec, { box = "", ...options } = {}) {
  const render = await renderer(`${box}\nonReconcile: { external: [{ name: a, ${call} }] }`);
  return render(spec, options).calls[0].request;
}

test("a CR's text is one segment of the path, or one value of the query", async () => {
  const call = `url: "${API}/sites/{{ .spec.id }}/info?q={{ .spec.id }}&all=1"`;
  for (
    const id of ["../../admin", "a?b=c#d", "@other.example.com/", "a&all=0", "%2e%2e", "a\\..\\b", "ü \r\n", "..."]
  ) {
    const url = new URL((await requestOf(call, { id })).url);
    assert.equal(url.origin, API);
    assert.deepEqual(url.pathname.split("/").map(decodeURIComponent), ["", "sites", id, "info"]);
    assert.deepEqual([...url.searchParams], [["q", id], ["all", "1"]]);
  }
  for (const id of ["..", ".", ""]) await assert.rejects(requestOf(call, { id }), /A segment of the path is/);
  await assert.rejects(requestOf(`url: "${API}/a/.{{ .spec.id }}"`, { id: "." }), /A segment of the path is "\.\."/);
  await assert.rejects(requestOf(call, { id: "x".repeat(9000) }), /longer than the limit of 8 KiB/);
});

test("the Katalog's own text in a URL stays as it is", async () => {
  const urlOf = async (url, box) => (await requestOf(`url: '${url}'`, { id: "a b", path: ["x/", "y"] }, { box })).url;
  assert.equal(await urlOf(`${API}?q={{ .spec.id | urlquery }}&r={{ "" }}`), `${API}/?q=a+b&r=`);
  assert.equal(await urlOf(`${API}/v1{{ range .spec.path }}/{{ . }}{{ end }}`), `${API}/v1/x%2F/y`);
  assert.equal(await urlOf("{{ .vars.api }}/{{ .spec.id }}", `vars: { api: "${API}/v2" }`), `${API}/v2/a%20b`);
});

test("a CR's text can't start another header, or change a body's structure", async () => {
  const text = 'x", "admin": true, "y": "\\\r\n<é>&b=1';
  const post = (rest) => requestOf(`url: "${API}", method: POST, ${rest}`, { text, size: 3, tags: ["a"] });
  assert.deepEqual(
    (await post('headers: { x-note: "é {{ .spec.size }}\\r\\nHost: a", X-None: "{{ .spec.none }}" }')).headers,
    {
      "x-note": "%C3%A9 3%0D%0AHost: a",
    },
  );
  const json = [
    'body: { text: "{{ .spec.text }}", size: "{{ .spec.size }}", tags: "{{ .spec.tags }}" }',
    `body: '{"text": "{{ .spec.text }}", "size": {{ .spec.size }}, "tags": {{ .spec.tags | toJson }} }'`,
    `body: '{"text": {{ .spec.text }}, "size": {{ .spec.size }}, "tags": {{ .spec.tags }} }'`,
    `body: '{"text": {{ .spec.text | quote }}, "size": 3, "tags": ["a"]}'`,
    'body: "{{ .spec }}"',
    'body: "{{ toJson .spec }}"',
  ];
  for (const body of json) {
    const request = await post(body);
    assert.deepEqual(JSON.parse(request.body), { text, size: 3, tags: ["a"] }, body);
    assert.equal(request.headers["content-type"], "application/json");
  }
  for (const body of ['"a={{ .spec.text }}"', '{ a: "{{ .spec.text }}" }']) {
    const form = await post(`headers: { Content-Type: application/x-www-form-urlencoded }, body: ${body}`);
    assert.deepEqual([...new URLSearchParams(form.body)], [["a", text]]);
  }
  const xml = await post('headers: { Content-Type: text/xml }, body: "<a>{{ .spec.text }}</a>"');
  assert.match(xml.body, /^<a>[^<>"]*<\/a>$/);
  assert.equal((await post('body: "Hello {{ .spec.text }}"')).body, `Hello ${text}`);
  await assert.rejects(post(`body: '{"a": {{ .spec.size }}'`), /not valid JSON/);
  await assert.rejects(post('body: "{{ .spec.size | toString | repeat 1100000 }}"'), /larger than the limit of 1 MiB/);
});

test("the Secret that a CR picks is under the namespace rules", async () => {
  const auth = 'auth: { secretRef: { name: "{{ .spec.name }}", namespace: "{{ .spec.namespace }}", key: token } }';
  const box = `onReconcile: { external: [{ name: a, url: "${API}", ${auth} }] }`;
  const secret = (namespace, labels) =>
    object("Secret", "s", { stringData: { token: "t0ken\n" } }, { namespace, labels });
  function credentialOf(render, namespace, labels) {
    let found;
    const answerTo = ({ credential }) => void (found = credential);
    render({ name: "s", namespace }, { observed: [secret(namespace, labels)], world: { answerTo } });
    return found;
  }
  const [strict, open] = [await renderer(box), await renderer(box, "allowedNamespaces: [home, vault]")];
  assert.deepEqual(credentialOf(strict, "home"), { token: "t0ken" });
  assert.throws(() => credentialOf(strict, "vault"), /may not choose the namespace "vault"/);
  assert.throws(() => credentialOf(open, "vault"), /is not offered/);
  assert.deepEqual(credentialOf(open, "vault", { "orkestra.orkspace.io/offered": "true" }), { token: "t0ken" });
});

test("only a good answer rules a child out", async () => {
  const render = await renderer(`
    vars: { names: "{{ .external.flags.json.names }}" }
    onReconcile:
      external: [{ name: flags, url: "${API}", continueOnError: true }]
      configMaps: [{ name: on, when: ["{{ .external.flags.json.on }}"] }]
      secrets: [{ name: "{{ .item }}", forEach: { field: "{{ .vars.names | default list }}" } }]
      serviceAccounts: [{ name: '{{ .external.flags.json.account | default "plain" }}' }]
  `);
  function keptAfter(answer) {
    const { spared, sparedKinds } = render({}, { world: { answerTo: ({ call }) => answer(call) } });
    return [...spared, ...sparedKinds].map((key) => /\w+/.exec(key)[0]).sort();
  }
  assert.deepEqual(keptAfter((call) => answerOf(call, 200, '{"on": false, "names": []}')), []);
  assert.deepEqual(keptAfter((call) => answerOf(call, 200, "{}")), ["Secret"]);
  const doubts = [
    (call) => answerOf(call, 500, '{"on": false, "names": []}'),
    (call) => answerOf(call, 200, "<html>Sign in</html>"),
    (call) => failureOf(call, "the connection was refused"),
    () => undefined,
  ];
  for (const answer of doubts) assert.deepEqual(keptAfter(answer), ["ConfigMap", "Secret", "ServiceAccount"]);
});

test("a call waits for the child that it reads, and a later call and child for its answer", async () => {
  const render = await renderer(`
    onReconcile:
      external:
        - { name: first, url: '${API}/{{ .children.source.data.id | default "early" }}' }
        - { name: second, url: "${API}/{{ .external.first.body }}" }
      configMaps: [{ name: "{{ .external.second.body }}" }, { id: source, name: source }]
  `);
  const urls = [];
  const answerTo = ({ call, request }) => (urls.push(request.url), answerOf(call, 200, `${call.name}-answer`));
  const { names } = render({}, {
    observed: [object("ConfigMap", "source", { data: { id: "7" } })],
    world: { answerTo },
  });
  assert.deepEqual(urls, [`${API}/7`, `${API}/first-answer`]);
  assert.deepEqual(names.sort(), ["second-answer", "source"]);
});

const HOST = /scheme and the host of a URL must be plain text/;
const MISTAKES = [
  ['url: "{{ .spec.url }}/health"', HOST],
  ['url: "https://{{ .spec.host }}.example.com/"', HOST],
  ['url: "https://example.com{{ .spec.path }}"', HOST],
  ['url: "https://example.com:{{ .spec.port }}/"', HOST],
  ['url: "{{ .vars.chosen }}/a"', HOST],
  ['url: "{{ .vars.api }}{{ .spec.path }}"', HOST],
  ["url: ftp://example.com/a", /must start with http/],
  ['url: "https://me:pw@example.com/"', /can't hold a user or a password/],
  [`url: '${API}/{{ define "a" }}{{ . }}{{ end }}'`, /can't define a template/],
  [`url: "${API}", headers: { Host: other }`, /"Host" is the runtime's to set/],
  [`url: "${API}", headers: { "{{ .spec.name }}": a }`, /not the name of a header/],
  [`url: "${API}", headers: { Authorization: a }, auth: { env: A }`, /set twice/],
  [`url: "${API}", auth: { env: "{{ .spec.variable }}" }`, /must be the name of an environment variable/],
  [`url: "${API}", auth: { header: X-Key }`, /either "secretRef" or "env"/],
  ['url: "http://example.com", auth: { env: A }', /Plain HTTP carries credentials only/],
  [`url: "${API}", body: a`, /A GET request has no body/],
  [`url: "${API}", timeout: 1h`, /at most 2m/],
  [`url: "${API}", cacheFor: 10ms`, /at least 1s/],
  [`url: "${API}", method: POST, body: "{{ toJson . }}"`, /can't read the whole/],
  [`url: "${API}/{{ .external.a.body }}"`, /depends on its own answer/],
  [`url: "${API}/{{ .external.b.body }}"`, /No call is ".external.b"/],
  [`url: "${API}/{{ randAlpha 3 }}"`, /new value on every reconcile/],
];

test("a bad call is refused on loading, at its line", async () => {
  for (const [call, problem] of MISTAKES) {
    const [found] = await diagnose(`
      vars: { api: "${API}", chosen: "{{ .spec.url }}" }
      onReconcile:
        external:
          - { name: a, ${call} }`);
    assert.match(found?.message ?? "accepted", problem, call);
    assert.ok(found.line.includes(call), call);
  }
  const messagesOf = async (box) => (await diagnose(box)).map(({ message }) => message).join("\n");
  const call = `{ name: a, url: "${API}/{{ .children.c.data.a }}" }`;
  assert.match(await messagesOf(`external: [${call}]`), /belong in a block/);
  const child = 'configMaps: [{ id: c, when: ["{{ .external.a.body }}"] }]';
  assert.match(await messagesOf(`onReconcile: { external: [${call}], ${child} }`), /which waits for that child/);
  const late = `onDelete: { external: [{ name: a, url: "${API}" }] }`;
  assert.match(await messagesOf(`${late}\nonReconcile: { ${child} }`), /only that block can read it/);
  assert.match(await messagesOf(`${late}\nfinalizers: false`), /needs a finalizer/);
  assert.equal(
    await messagesOf('onCreate: { external: [{ name: a, url: "http://api.shop.svc", auth: { env: A } }] }'),
    "",
  );
});

test("remote content reads the environment only if it is trusted", async () => {
  const text = appKatalog(`onReconcile: { external: [{ name: a, url: "${API}", auth: { env: HOME } }] }`);
  for (const trusted of [false, true]) {
    const diagnostics = new Diagnostics();
    const file = { name: "katalog.yaml", text, directory: ".", remote: { root: ".", trusted } };
    compileRevisions(await loadKatalog([file], diagnostics), diagnostics);
    const expected = trusted ? [] : ['Remote content may not read the environment variable "HOME"'];
    assert.deepEqual(diagnostics.all.map(({ message }) => message), expected);
  }
});
