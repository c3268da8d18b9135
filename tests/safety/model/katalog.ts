// The Katalogs that histories go through, and what each asks for, worked out without the product's renderer.
// A Katalog is modelled as `{ [role]: { suffix, when } }`. Each child has its role as a label.
import { kindsOfCrd } from "../../../src/kube/openapi.ts";
import { compile } from "../../support/operator.ts";
import { idOf } from "./server.ts";

export const GROUP = "model.test";
export const FAR = "far";

const API_VERSIONS = {
  Deployment: "apps/v1",
  StatefulSet: "apps/v1",
  Job: "batch/v1",
  Database: `${GROUP}/v1`,
  CustomResourceDefinition: "apiextensions.k8s.io/v1",
};

function pod(envFrom, more) {
  const containers = [{ name: "main", image: "main:1", envFrom }];
  return { metadata: { labels: { pod: "main" } }, spec: { containers, ...more } };
}
const workload = (mounts) => ({ selector: { matchLabels: { pod: "main" } }, template: pod(mounts) });
const job = (mounts) => ({ template: pod(mounts, { restartPolicy: "Never" }) });
const claim = () => ({ accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } });
const set = (mounts) => ({
  ...workload(mounts),
  volumeClaimTemplates: [{ metadata: { name: "data" }, spec: claim() }],
});
const fleetingSet = () => ({ ...set(), persistentVolumeClaimRetentionPolicy: { whenDeleted: "Delete" } });

/** In a name, NS is the CR's namespace, VERSION its `spec.version` and ITEM an element of its `spec.shards`. */
export const ROLES = {
  password: { kind: "Secret", block: "onCreate", options: { once: true } },
  config: { kind: "ConfigMap", name: "config-VERSION" },
  web: { kind: "Deployment", name: "web-VERSION", spec: workload, mounts: ["config"] },
  migration: { kind: "Job", name: "migration-VERSION", block: "onCreate", spec: job, mounts: ["config"] },
  store: { kind: "StatefulSet", spec: set, mounts: ["password"] },
  scratch: { kind: "StatefulSet", spec: fleetingSet },
  claim: { kind: "PersistentVolumeClaim", name: "claim-VERSION", spec: claim },
  database: { kind: "Database" },
  versioned: { kind: "Database", name: "database-VERSION" },
  shard: { kind: "Database", name: "shard-ITEM", options: { forEach: { field: "spec.shards" } } },
  space: { kind: "Namespace", name: "space-NS", namespace: null },
  crd: { kind: "CustomResourceDefinition", name: "crd-NS", namespace: null },
  farConfig: { kind: "ConfigMap", name: "far-config-NS", namespace: FAR },
  farClaim: { kind: "PersistentVolumeClaim", name: "far-claim", namespace: FAR, spec: claim },
  farDatabase: { kind: "Database", name: "far-database-NS", namespace: FAR },
  legacy: { kind: "Deployment", spec: workload, options: { adopt: true } },
  backup: { kind: "Job", block: "onDelete", spec: job },
  // With this role the entry has a hook. The child itself is wanted while the hook's `values` say so.
  hook: { kind: "Database", name: "valued" },
};

/** What the hook may return as `resources`. */
export const RETURNED = {
  returnedConfig: { kind: "ConfigMap", name: "returned-config" },
  returnedDatabase: { kind: "Database", name: "returned-database" },
  returnedToken: { kind: "Secret", name: "returned-token", options: { once: true } },
};

const TEMPLATES = { NS: "{{ .metadata.namespace }}", VERSION: "{{ .spec.version }}", ITEM: "{{ .item }}" };

export function manifestOf(role, katalog, words) {
  const { kind, namespace = words.namespace, spec, mounts = [] } = ROLES[role] ?? RETURNED[role];
  const nameOf = (role) =>
    ((ROLES[role] ?? RETURNED[role]).name ?? role).replace(/[A-Z]+/, (word) => words[word]) +
    (katalog[role]?.suffix ?? "");
  const envFrom = mounts.filter((other) => katalog[other])
    .map((other) => ({ [ROLES[other].kind === "Secret" ? "secretRef" : "configMapRef"]: { name: nameOf(other) } }));
  return {
    apiVersion: API_VERSIONS[kind] ?? "v1",
    kind,
    metadata: { name: nameOf(role), ...namespace && { namespace }, labels: { role } },
    ...spec && { spec: spec(envFrom.length > 0 ? envFrom : undefined) },
    ...kind === "Secret" && { stringData: { value: words.secret ?? "{{ randomAlphanumeric 16 }}" } },
  };
}

/** The manifests, by id, that are named for a CR. `isOn` says that their conditions hold too. */
export function declared(katalog, { metadata: { namespace }, spec }, hook) {
  const returned = katalog.hook ? hook.resources ?? [] : [];
  const roles = [...Object.keys(katalog).filter((role) => role !== "backup"), ...returned];
  return new Map(roles.flatMap((role) =>
    (role === "shard" ? spec.shards : [""]).map((ITEM) => {
      const manifest = manifestOf(role, katalog, { namespace, NS: namespace, VERSION: spec.version, ITEM });
      const { when } = katalog[role] ?? {};
      const isOn = (!when || spec[when]) && (role !== "hook" || !!hook.values?.isWanted);
      return [idOf(manifest), { ...manifest, role, isOn }];
    })
  ));
}

function textOf(katalog) {
  // Without this, an entry that has lost its last child would only observe.
  const operatorBox = { status: { fields: [{ path: "phase", value: "Seen" }] } };
  for (const [role, { block = "onReconcile", options }] of Object.entries(ROLES)) {
    if (!katalog[role]) continue;
    const manifest = manifestOf(role, katalog, TEMPLATES);
    if (block === "onDelete") {
      operatorBox.onDelete = { jobs: [{ name: manifest.metadata.name, image: "backup:1", labels: { role } }] };
      continue;
    }
    const when = [katalog[role].when && `{{ .spec.${katalog[role].when} }}`, role === "hook" && "{{ .hook.isWanted }}"];
    const child = { manifest, ...options, ...when.some(Boolean) && { when: when.filter(Boolean) } };
    (operatorBox[block] ??= { resources: [] }).resources.push(child);
  }
  // The module must exist, but is never loaded: the test stands in for it.
  if (katalog.hook) operatorBox.hooks = { module: import.meta.filename };
  const entry = {
    name: "app",
    apiTypes: { group: GROUP, version: "v1", kind: "App" },
    schema: {
      spec: { a: "boolean", b: "boolean", version: "string", shards: "[]string" },
      status: { phase: "string" },
    },
    allowedNamespaces: ["*"],
    // One worker, so that a request that is held up stops them all. No resync, which would hide a lost wake-up.
    workers: 1,
    resync: "0",
    operatorBox,
  };
  const head = { apiVersion: "orkestra.orkspace.io/v1", kind: "Katalog", metadata: { name: "model" } };
  return JSON.stringify({ ...head, spec: { crds: [entry] } });
}

const compilations = new Map();

export async function compiled(katalog) {
  const text = textOf(katalog);
  if (!compilations.has(text)) compilations.set(text, (await compile(text)).revisions[0]);
  const revision = compilations.get(text);
  return { revision, kind: kindsOfCrd(revision.entry.crd)[0] };
}
