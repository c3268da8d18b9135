// Everything that a cluster needs to run a Katalog, for `kubectl apply`.
import { Buffer } from "node:buffer";
import { basename } from "node:path";
import { UserError } from "../../common/errors.ts";
import { shortHash } from "../../common/hash.ts";
import { type JsonObject, withPath } from "../../common/json.ts";
import type { Diagnostics } from "../../katalog/diagnostics.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { crdsOf } from "../crds.ts";
import { rbacManifests, type RbacSettings } from "../rbac/manifests.ts";
import type { Compiled } from "../rbac/needs.ts";
import { filesOf, KATALOG_FILE } from "./files.ts";
import { podSpec, ROUTES_PORT } from "./pod.ts";

const CONFIG_MAP_LIMIT = 1024 * 1024;
const LONGEST_NAME = 63;
const SERVICE_PORT = 443;

export async function bundleManifests(
  compiled: Compiled,
  settings: RbacSettings,
  image: string,
  diagnostics: Diagnostics,
): Promise<KubeObject[]> {
  const namespace = settings.ownNamespace;
  const rbac = rbacManifests(compiled, settings, diagnostics);
  const account = rbac[0]!.metadata.name;
  const name = serviceName(account);
  const labels = { "app.kubernetes.io/name": "orkestra", "app.kubernetes.io/instance": name };
  const metadata = { name, namespace, labels };
  const hasWebhooks = !!settings.admission || compiled.conversions.length > 0;
  const files = await filesOf(compiled.katalog);
  const items = [...files.keys()].map((path) => ({ key: keyOfFile(path), path }));
  const ports = [
    { name: "routes", port: ROUTES_PORT },
    ...hasWebhooks ? [{ name: "webhooks", port: SERVICE_PORT }] : [],
  ];
  const pod = podSpec(settings, {
    image,
    account,
    labels,
    configMap: { name, items },
    webhookService: hasWebhooks ? name : undefined,
  });
  const selector = { matchLabels: labels };
  return [
    // These two have no labels, so that uninstalling by label can't take the CRs with it.
    { apiVersion: "v1", kind: "Namespace", metadata: { name: namespace } },
    ...crdsOf(compiled.katalog).map((crd) =>
      withConversion(crd, compiled, { namespace, name, port: SERVICE_PORT, path: "/convert" })
    ),
    ...rbac.map((manifest) => withPath(manifest, ["metadata", "labels"], labels)),
    { apiVersion: "v1", kind: "ConfigMap", metadata, data: dataOf(files) },
    {
      apiVersion: "v1",
      kind: "Service",
      metadata,
      spec: { selector: labels, ports: ports.map((port) => ({ ...port, targetPort: port.name })) },
    },
    { apiVersion: "policy/v1", kind: "PodDisruptionBudget", metadata, spec: { maxUnavailable: 1, selector } },
    {
      apiVersion: "apps/v1",
      kind: "Deployment",
      metadata,
      spec: {
        replicas: 2,
        selector,
        strategy: { type: "RollingUpdate", rollingUpdate: { maxUnavailable: 0, maxSurge: 1 } },
        template: { metadata: { labels }, spec: pod },
      },
    },
  ];
}

/** An account's name may be longer than a Service's, have dots or start with a digit. */
function serviceName(account: string): string {
  if (account.length <= LONGEST_NAME && /^[a-z][-a-z0-9]*$/.test(account)) return account;
  return `ork-${account.replaceAll(".", "-").slice(0, LONGEST_NAME - 13)}-${shortHash(account).slice(0, 8)}`;
}

/** A key can't hold a slash, so the volume's items put each file back at its path. */
function keyOfFile(path: string): string {
  return path === KATALOG_FILE ? path : `${shortHash(path).slice(0, 8)}-${basename(path).replace(/[^\w.-]/g, "_")}`;
}

function dataOf(files: ReadonlyMap<string, string>): JsonObject {
  if (Buffer.byteLength([...files.values()].join("")) > CONFIG_MAP_LIMIT) {
    throw new UserError("The Katalog with its CRD files and hooks is larger than a ConfigMap's limit of 1 MiB");
  }
  return Object.fromEntries([...files].map(([path, text]) => [keyOfFile(path), text]));
}

/** Until the runtime adds its `caBundle`, conversions fail. That is safe, where `None` would silently drop fields. */
function withConversion(crd: KubeObject, { conversions }: Compiled, service: JsonObject): KubeObject {
  const converts = conversions.some((conversion) =>
    (conversion.crd as KubeObject | undefined)?.metadata.name === crd.metadata.name
  );
  const conversion = { strategy: "Webhook", webhook: { conversionReviewVersions: ["v1"], clientConfig: { service } } };
  return converts ? withPath(crd, ["spec", "conversion"], conversion) : crd;
}
