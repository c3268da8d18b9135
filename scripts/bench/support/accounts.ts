import { getPath, type JsonObject } from "../../../src/common/json.ts";
import type { Client } from "../../../src/kube/client.ts";
import { type ApiResource, apiVersionOf, type KubeObject, type ObjectName } from "../../../src/kube/objects.ts";
import { resource } from "./resources.ts";

const RBAC = "rbac.authorization.k8s.io";
const SERVICE_ACCOUNTS = resource("", "ServiceAccount");
const TOKEN_SECONDS = 7 * 86_400;

/** Makes a ServiceAccount that may do anything, and gives its token. */
export async function createAccount(client: Client, { name, namespace }: ObjectName): Promise<string> {
  const metadata = { name, namespace };
  await create(client, SERVICE_ACCOUNTS, { metadata });
  await create(client, resource(RBAC, "ClusterRoleBinding", false), {
    metadata: { name },
    roleRef: { apiGroup: RBAC, kind: "ClusterRole", name: "cluster-admin" },
    subjects: [{ kind: "ServiceAccount", ...metadata }],
  });
  const spec = { expirationSeconds: TOKEN_SECONDS };
  const request = { apiVersion: "authentication.k8s.io/v1", kind: "TokenRequest", metadata, spec };
  return String(getPath(await client.create(SERVICE_ACCOUNTS, request, { subresource: "token" }), ["status", "token"]));
}

export function create(
  client: Client,
  kind: ApiResource,
  body: Pick<KubeObject, "metadata"> & JsonObject,
): Promise<KubeObject> {
  return client.create(kind, { apiVersion: apiVersionOf(kind), kind: kind.kind, ...body });
}
