// Mistakes that people make. Each is a part of an entry for the schema below, and all that validate says of it.
export const SCHEMA = `{
  spec: { image: string!, replicas: integer = 1, port: integer, debug: boolean = false, host: string, zones: "[]string",
    env: "map[string]string", users: [{ name: string!, email: string }], tls: { secret: string!, issuer: string } },
  status: { url: string } }`.replaceAll("\n", "");

const children = (text) => `operatorBox: { onReconcile: { ${text} } }`;
const app = (fields) => children(`deployments: [{ image: nginx, ${fields} }]`);
const data = (value, options = "") => children(`configMaps: [{ ${options} data: { k: '${value}' } }]`);
const manifest = (text) => children(`resources: [{ manifest: { ${text} } }]`);
const when = (template) => data("v", `when: '${template}',`);
const withVars = (vars, child) => `operatorBox: { vars: ${vars}, onReconcile: { configMaps: [${child}] } }`;
const DEBGU = 'error: .spec has no field "debgu" (Did you mean "debug"?)';
const ISUER = 'error: .spec.tls has no field "isuer" (Did you mean "issuer"?)';
const EMIAL = 'error: .spec.users[] has no field "emial" (Did you mean "email"?)';

export const MISTAKES = [
  ["a misspelling in anyOf", data("v", "anyOf: [{ field: spec.debgu, equals: true }],"), DEBGU],
  ["a misspelling in a name", data("v", `name: '{{ .spec.debgu | default "a" }}',`), DEBGU],
  [
    "a misspelling in a named template",
    when('{{ define "on" }}{{ .spec.debgu }}{{ end }}{{ template "on" . }}'),
    DEBGU,
  ],
  [
    "a misspelling in an included template",
    when('{{ define "on" }}{{ $.cr.spec.debgu }}{{ include "on" . }}{{ end }}{{ include "on" (dict "cr" .) }}'),
    DEBGU,
  ],
  ["a misspelling given to index", when('{{ index $ "spec" "debgu" }}'), DEBGU],
  ["a misspelling given to hasKey", when('{{ hasKey .spec "debgu" }}'), DEBGU],
  ["a misspelling given to dig", when('{{ dig "tls" "isuer" "" .spec }}'), ISUER],
  ["a misspelling after default", when("{{ (.spec.tls | default dict).isuer }}"), ISUER],
  ["a misspelling after coalesce", when('{{ (coalesce .spec.tls (dict "secret" "s")).isuer }}'), ISUER],
  ["a misspelling after a function on lists", when("{{ (.spec.users | reverse | first).emial }}"), EMIAL],
  ["a misspelling after merge", when('{{ (merge .spec.tls (dict "a" 1)).isuer }}'), ISUER],
  ["a misspelt root", when("{{ .sepc.debug }}"), 'error: The CR has no field "sepc" (Did you mean "spec"?)'],
  [
    "a misspelt key of a variable that decides on a child",
    withVars("{ on: { cache: true } }", "{ when: '{{ .vars.on.cahce }}' }"),
    'error: .vars.on declares no field "cahce", and it looks like a misspelling (Did you mean "cache"? If not, declare the field, or read it with "index")',
  ],
  [
    "the same where it decides on none",
    withVars("{ on: { cache: true } }", "{ data: { k: '{{ .vars.on.cahce }}' } }"),
    'warning: .vars.on declares no field "cahce", and it looks like a misspelling (Did you mean "cache"? If not, declare the field, or read it with "index")',
  ],
  ...[["when: '{{ .cross.db }}'", "error"], ["data: { k: '{{ .cross.db.data.k }}' }", "warning"]].map((
    [use, severity],
  ) => [
    `a misspelt key that selects the object in ${use}`,
    `operatorBox: { vars: { of: { cache: c } }, onReconcile: { configMaps: [{ ${use} }] },
      cross: [{ apiVersion: v1, kind: ConfigMap, selector: { name: "{{ .vars.of.cahce }}" }, as: db }] }`,
    `${severity}: .vars.of declares no field "cahce", and it looks like a misspelling (Did you mean "cache"? If not, declare the field, or read it with "index")`,
  ]),
  [
    "a misspelt key of a written list's items",
    withVars(
      "{ all: [{ id: a }, { id: b, wanted: true }] }",
      "{ name: '{{ .item.id }}', forEach: { field: vars.all }, when: '{{ .item.watned }}' }",
    ),
    'error: .vars.all[] declares no field "watned", and it looks like a misspelling (Did you mean "wanted"? If not, declare the field, or read it with "index")',
  ],
  [
    "a newer field inside a shorthand",
    app("securityContext: { runAsUsers: 1 }"),
    'warning: Unknown key "runAsUsers" in onReconcile.deployments[0].securityContext (Did you mean "runAsUser"?)',
  ],
  [
    "an unknown path in another object's status",
    `operatorBox: { cross: [{ crd: app, selector: { matchLabels: { a: b } }, as: peers }], vars: { u: "{{ (first .cross.peers).status.uri }}" } }`,
    'warning: .cross.peers[].status has no field "uri" (Did you mean "url"?)',
  ],
  [
    "an unknown path in another object's spec",
    `operatorBox: { cross: [{ crd: app, selector: { name: a }, as: peer }], vars: { u: "{{ .cross.peer.spec.debgu }}" } }`,
    DEBGU.replace(".spec", ".cross.peer.spec"),
  ],
  [
    "a mutation that only templates see",
    `${data("{{ .spec.size }}")}\nmutation: { rules: [{ field: spec.size, default: 1 }] }`,
    "warning: The schema has no field spec.size, so only templates see what this rule sets",
  ],
  [
    "a mutation that templates see as a part of its parent",
    `${data("{{ toJson .spec }}")}\nmutation: { rules: [{ field: spec.size, default: 1 }] }`,
    "warning: The schema has no field spec.size, so only templates see what this rule sets",
  ],
  [
    "a misspelt mutation whose parent is read",
    `${data("{{ toJson .spec }}")}\nmutation: { rules: [{ field: spec.debgu, default: true }] }`,
    DEBGU,
  ],
  ["a mutation of a misspelt field", "mutation: { rules: [{ field: spec.debgu, default: true }] }", DEBGU],
  [
    "a misspelt field of the CR",
    data("{{ .spec.imgae }}"),
    'error: .spec has no field "imgae" (Did you mean "image"?)',
  ],
  [
    "a field without its spec",
    data("{{ .image }}"),
    'error: The CR has no field "image" (Did you mean ".spec.image"?)',
  ],
  ["Helm's .Values", data("{{ .Values.image }}"), 'error: The CR has no field "Values" (Did you mean ".spec"?)'],
  [
    "a misspelt metadata field",
    data("{{ .metadata.nmae }}"),
    'error: .metadata has no field "nmae" (Did you mean "name"?)',
  ],
  [
    "a misspelling under with",
    data("{{ with .spec.tls }}{{ .secert }}{{ end }}"),
    'error: .spec.tls has no field "secert" (Did you mean "secret"?)',
  ],
  [
    "a misspelling under range",
    data("{{ range .spec.users }}{{ .nam }}{{ end }}"),
    'error: .spec.users[] has no field "nam" (Did you mean "name"?)',
  ],
  [
    "a misspelling through a variable",
    data("{{ range $i, $u := .spec.users }}{{ $u.mail | default 1 }}{{ end }}"),
    'error: .spec.users[] has no field "mail" (Did you mean "email"?)',
  ],
  [
    "the CR's dot inside range",
    data("{{ range .spec.users }}{{ .spec.image }}{{ end }}"),
    'error: .spec.users[] has no field "spec" (Inside "range" and "with", the CR is "$": write $.spec.image)',
  ],
  [
    "a misspelling under forEach",
    data(
      "{{ .user.emial | default 1 }}",
      "name: 'c{{ .index }}', forEach: { field: spec.users, as: user },",
    ),
    'error: .spec.users[] has no field "emial" (Did you mean "email"?)',
  ],
  [
    "a misspelling through vars",
    `operatorBox: { vars: { t: "{{ .spec.tls }}" }, onCreate: { configMaps: [{ data: { k: "{{ .vars.t.isuer }}" } }] } }`,
    'error: .spec.tls has no field "isuer" (Did you mean "issuer"?)',
  ],
  [
    "a misspelt condition field",
    data("v", "when: [{ field: spec.hots, exists: true }],"),
    'error: .spec has no field "hots" (Did you mean "host"?)',
  ],
  [
    "a field of a list",
    data("{{ .spec.users.name }}"),
    'error: .spec.users is a list, so it has no field "name" (Use "range", "first" or "index" to reach its items)',
  ],
  ["a field of a string", data("{{ .spec.image.tag }}"), 'error: .spec.image is a string, so it has no field "tag"'],
  [
    "range over a string",
    data("{{ range .spec.image }}x{{ end }}"),
    'error: .spec.image is a string, so "range" can\'t go through it',
  ],
  [
    "forEach over a number",
    data("v", "name: 'c{{ .index }}', forEach: { field: spec.replicas },"),
    "error: .spec.replicas is an integer, but a loop needs a list or a map",
  ],
  [
    "a number compared with text",
    data('{{ if eq .spec.replicas "3" }}x{{ end }}'),
    'error: "eq" can\'t compare .spec.replicas, an integer, with "3", a string',
  ],
  [
    "an optional field in text",
    data("https://{{ .spec.host }}"),
    'warning: .spec.host is optional, and a CR without it can\'t be rendered (Add "| default …", guard it with "when" or "if", or make it required)',
  ],
  [
    "an optional field given to a function",
    data("{{ .spec.host | upper }}"),
    'warning: .spec.host is optional, and a CR without it can\'t be rendered (Add "| default …", guard it with "when" or "if", or make it required)',
  ],
  [
    "an optional field for a required one",
    children('deployments: [{ image: "{{ .spec.host }}" }]'),
    'warning: .spec.host is optional, but onReconcile.deployments[0].image is required (Add "| default …", or make it required)',
  ],
  [
    "quote on a whole value",
    data("{{ .spec.image | quote }}"),
    'warning: "quote" puts quotation marks into the value of onReconcile.configMaps[0].data.k (Remove "quote": values are never spliced into YAML text, so they need no quoting)',
  ],
  [
    "toYaml for a list",
    app('args: "{{ .spec.zones | toYaml }}"'),
    'error: The result of "toYaml" is a string, but onReconcile.deployments[0].args must be a list (Write just "{{ .the.value }}", which keeps its type, or use "$forEach")',
  ],
  [
    "a map where text goes",
    data("{{ .spec.env }}"),
    "error: .spec.env is a map, but onReconcile.configMaps[0].data.k must be a string (Pipe it to toJson or toYaml for text)",
  ],
  [
    "a boolean where a number goes",
    app('replicas: "{{ .spec.debug }}"'),
    "error: .spec.debug is a boolean, but onReconcile.deployments[0].replicas must be an integer",
  ],
  [
    "a word where a number goes",
    app("replicas: three"),
    'error: onReconcile.deployments[0].replicas: Expected an integer, got "three"',
  ],
  [
    "a string where a list goes",
    app("command: npm start"),
    'error: onReconcile.deployments[0].command: Expected a list, got "npm start"',
  ],
  ["a misspelt shorthand field", app("replcas: 2"), 'error: Unknown key "replcas" (Did you mean "replicas"?)'],
  [
    "a misspelt list of children",
    children("deployment: [{ image: nginx }]"),
    'error: Unknown list of children "deployment" (Did you mean "deployments"?)',
  ],
  [
    "a misspelt field in a manifest",
    manifest(
      "apiVersion: v1, kind: Service, metadata: { name: s }, spec: { clusterIP: None, prots: [] }",
    ),
    'warning: Unknown key "prots" in onReconcile.resources[0].manifest.spec (Did you mean "ports"?)',
  ],
  [
    "a misplaced field in a patch",
    app("patch: { spec: { containers: [] } }"),
    'warning: Unknown key "containers" in onReconcile.deployments[0].patch.spec (Use one of: minReadySeconds, paused, progressDeadlineSeconds, replicas, revisionHistoryLimit, selector, strategy, template)',
  ],
  [
    "a retired apiVersion",
    manifest("apiVersion: extensions/v1beta1, kind: Ingress, metadata: { name: s }"),
    "warning: No built-in kind is known as Ingress (extensions/v1beta1) (Did you mean Ingress (networking.k8s.io/v1)?)",
  ],
  [
    "a misspelt kind",
    manifest("apiVersion: apps/v1, kind: Deploymnet, metadata: { name: s }"),
    "warning: No built-in kind is known as Deploymnet (apps/v1) (Did you mean Deployment (apps/v1)?)",
  ],
  [
    "a kind whose schema is unknown",
    manifest(
      "apiVersion: cert-manager.io/v1, kind: Certificate, metadata: { name: s }",
    ),
    'note: The schema of Certificate (cert-manager.io/v1) is unknown, so its fields are not checked (Add "schema" or "crdFile" to its entry, or use --cluster)',
  ],
  [
    "a misspelt field of a child",
    `operatorBox: { onCreate: { services: [{ port: 1 }] }, status: { fields: [{ path: url, value: "{{ .children.service.spec.clusterIp }}" }] } }`,
    'warning: .children.service.spec has no field "clusterIp" (Did you mean "clusterIP"?)',
  ],
  [
    "a misspelt ignore path",
    app("ignore: [spec.replica]"),
    'warning: Deployment.spec has no field "replica" (Did you mean "replicas"?)',
  ],
  [
    "a misspelt function",
    data("{{ .spec.host | defualt 1 }}"),
    'error: Unknown function "defualt". Did you mean "default"?',
  ],
  ["an unclosed action", data("{{ .spec.image }"), 'error: Unexpected "}" in an action'],
  [
    "a random value that would keep changing",
    children('secrets: [{ data: { p: "{{ randomHex 8 }}" } }]'),
    'error: "randomHex" would give a new value on every reconcile (Use it only in the contents of a child that has "once: true")',
  ],
  ["an id that isn't there", app("after: [db]"), 'error: No child has the id "db" (Give the other child an "id")'],
  [
    "a rule on a misspelt field",
    "validation: { rules: [{ field: spec.replica, max: 3 }] }",
    'error: .spec has no field "replica" (Did you mean "replicas"?)',
  ],
  [
    "a mutation of the wrong type",
    "mutation: { rules: [{ field: spec.port, default: http }] }",
    'error: mutation.rules[0].default: Expected an integer, got "http"',
  ],
];

/** What looks much like those, and is right. */
export const SOUND = [
  when('{{ (.spec.tls | default (dict "off" true)).off }}'),
  when("{{ (.spec.env | default .spec.tls).anything }}{{ index .spec.image 0 }}"),
  when('{{ define "on" }}{{ .more | default .debug }}{{ end }}{{ include "on" (dict "debug" .spec.debug) }}'),
  withVars("{ on: { cache: true } }", `{ when: ['{{ index .vars.on "caches" }}', '{{ .vars.on.metrics }}'] }`),
  withVars("{ a1: 1, a2: '{{ .vars.a1 }}' }", "{ when: '{{ .vars.a2 }}' }"),
  children(
    `custom: [{ apiVersion: v1, kind: Endpoints, metadata: { name: e } }], configMaps: [{ when: '{{ .children.endpoints.e.subsets }}' }]`,
  ),
  data("https://{{ .spec.host }}", "when: [{ field: spec.host, exists: true }],"),
  data("{{ .spec.tls.secret }}.pem", 'when: ["{{ .spec.tls }}"],'),
  data("{{ if .spec.host }}https://{{ .spec.host }}{{ end }}{{ with .spec.tls }}/{{ .secret }}{{ end }}"),
  data("{{ if not .spec.host }}none{{ else }}at {{ .spec.host }}{{ end }} {{ .spec.port | default 80 }}"),
  data('{{ if and (hasKey .spec "host") (.spec.host | upper) }}{{ $.spec.host }}!{{ end }}'),
  data(
    '{{ range $k, $v := .spec.env }}{{ $k }}={{ $v }}{{ end }}{{ (index .spec.users 0).name }}{{ index .metadata.labels "a" }}',
  ),
  data("{{ .item }}={{ .value }}", "name: 'c{{ .index }}', forEach: { field: spec.env },"),
  `${data("https://{{ .spec.host }}")}\nmutation: { rules: [{ field: spec.host, default: localhost }] }`,
  `${data("https://{{ .spec.host }}")}\nvalidation: { rules: [{ field: spec.host, exists: true }] }`,
  app('args: [a, "{{ .spec.zones }}"], env: "{{ .spec.env }}", port: "{{ .spec.port }}"'),
  'operatorBox: { status: { fields: [{ path: url, value: "https://{{ .spec.host }}" }] } }',
];
