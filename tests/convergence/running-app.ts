// An app that runs before Orkestra comes to it.
export const APP = { app: "web" };
export const WEB = { name: "web", adopt: true, image: "web:1", port: 8080 };
export const SERVICE = { name: "web", adopt: true, port: 80 };

export function deployment(container = {}, { name = "web", labels = APP, sidecars = [] } = {}) {
  const containers = [...sidecars, { name: "server", image: "web:1", ports: [{ containerPort: 8080 }], ...container }];
  const spec = {
    replicas: 2,
    selector: { matchLabels: labels },
    template: { metadata: { labels }, spec: { containers } },
  };
  return { apiVersion: "apps/v1", kind: "Deployment", metadata: { name }, spec };
}

export function service(port = { port: 80, targetPort: 8080 }) {
  return { apiVersion: "v1", kind: "Service", metadata: { name: "web" }, spec: { selector: APP, ports: [port] } };
}

/** As kubectl's client-side apply, which owns the server's defaults too. */
export async function install(cluster, op, ...items) {
  const input = JSON.stringify({ apiVersion: "v1", kind: "List", items });
  await cluster.kubectl(["apply", "--validate=false", "-f-", "-n", op.namespace], { input });
}

/** All that a restart or a lost route would show in. */
export async function running(op) {
  await op.until("Deployment", "web", ({ spec, status }) => status.availableReplicas === spec.replicas);
  const specs = async (kind) => (await op.list(kind)).map(({ metadata, spec }) => ({ uid: metadata.uid, spec }));
  const kinds = ["Deployment", "ReplicaSet", "Pod", "Service"];
  return Object.fromEntries(await Promise.all(kinds.map(async (kind) => [kind, await specs(kind)])));
}

export async function selectedBy(op, name) {
  const { selector } = (await op.get("Service", name)).spec;
  const pods = await op.list("Pod");
  return pods.filter(({ metadata }) =>
    Object.entries(selector).every(([key, value]) => metadata.labels[key] === value)
  );
}

export function managersOf({ metadata }) {
  return [...new Set(metadata.managedFields.filter(({ subresource }) => !subresource).map(({ manager }) => manager))];
}
