// Everything that a cluster needs to run a Katalog, for `kubectl apply`. Deleting it must cost no data, so the CRDs are
// left for the pods to install.
import { Buffer } from "node:buffer";
import { basename } from "node:path";
import { UserError } from "../../../common/errors.ts";
import { shortHash } from "../../../common/hash.ts";
import { type JsonObject, withPath } from "../../../common/json.ts";
import type { Diagnostics } from "../../../katalog/diagnostics.ts";
import type { KubeObject } from "../../../kube/objects.ts";
import { DEFAULT_INSTANCE } from "../../../metadata/marks.ts";
import { placedIn, rbacManifests, type UnplacedSettings } from "../../../rbac/manifests.ts";
import type { CompiledKatalog } from "../../../load/load.ts";
import { filesOf, KATALOG_FILE } from "./files.ts";
import { namespaceManifests, ownNamespaceOf } from "./namespace.ts";
import { podSpec, ROUTES_PORT } from "./pod.ts";

const SECRET_LIMIT = 1024 * 1024;
const LONGEST_NAME = 63;
const SERVICE_PORT = 443;

export async function bundleManifests(
  compiled: CompiledKatalog,
  given: UnplacedSettings,
  image: string,
  diagnostics: Diagnostics,
): Promise<KubeObject[]> {
  const { katalog } = compiled;
  const { instance = DEFAULT_INSTANCE, namespaces = [] } = given;
  const namespace = given.ownNamespace ?? ownNamespaceOf(katalog.name, instance, given.account);
  const isOwn = !given.ownNamespace;
  if (isOwn && [...namespaces, ...katalog.entries.map((entry) => entry.namespace)].includes(namespace)) {
    const problem = `Cannot watch the namespace "${namespace}", which is deleted along with the bundle`;
    throw new UserError(`${problem}: pass --service-account-namespace`);
  }
  const settings = { ...placedIn(namespace, given), installCrds: true, watchesAllLeases: isOwn };
  const rbac = rbacManifests(compiled, settings, diagnostics);
  const account = rbac[0]!.metadata.name;
  const name = serviceName(account);
  const labels = { "app.kubernetes.io/name": "orkestra", "app.kubernetes.io/instance": name };
  const metadata = { name, namespace, labels };
  const files = await filesOf(katalog);
  const items = [...files.keys()].map((path) => ({ key: keyOfFile(path), path }));
  // The webhooks' port is there even without webhooks, since a CRD may still need a conversion that was removed.
  const ports = [{ name: "routes", port: ROUTES_PORT }, { name: "webhooks", port: SERVICE_PORT }];
  const pod = podSpec(settings, { image, account, labels, secret: { secretName: name, items }, service: name });
  const selector = { matchLabels: labels };
  return [
    ...isOwn ? namespaceManifests(katalog, namespace, labels) : [],
    ...rbac.map((manifest) => withPath(manifest, ["metadata", "labels"], labels)),
    // A secret value can be anywhere: in a child, a variable, a chart's values, a hook's arguments or its code.
    { apiVersion: "v1", kind: "Secret", metadata, data: dataOf(files) },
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
        // A pod is ready before it has checked the CRDs, and one that refuses them must not replace a working one.
        minReadySeconds: 20,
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

/** Not `stringData`, from which an apply can never remove a file. */
function dataOf(files: ReadonlyMap<string, string>): JsonObject {
  if (Buffer.byteLength([...files.values()].join("")) > SECRET_LIMIT) {
    throw new UserError("The Katalog with its CRD files and hooks is larger than a Secret's limit of 1 MiB");
  }
  return Object.fromEntries([...files].map(([path, text]) => [keyOfFile(path), Buffer.from(text).toString("base64")]));
}
