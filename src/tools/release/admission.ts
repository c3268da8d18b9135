// Takes one kind out of an instance's webhook configurations and admission policies, which outlive the runtime.
import { asList, asObject, getKey, getPath, type Json, jsonEqual, withPath } from "../../common/json.ts";
import type { InstanceEditOptions } from "../../kube/bulk-edit.ts";
import { listObjects } from "../../kube/client.ts";
import { ignoring } from "../../kube/errors.ts";
import type { ApiResource, KubeObject } from "../../kube/objects.ts";
import { retryOnConflict } from "../../kube/retry.ts";
import { RUNTIME_LABEL } from "../../metadata/marks.ts";
import { BINDINGS, labelOf, POLICIES, PROTECTS_LABEL } from "../../metadata/policy-names.ts";
import { CONFIGURATIONS, isWebhookOf } from "../../metadata/webhook-names.ts";

export const RELEASE_MANAGER = "orkestra-release";
const NAME_LABEL = "kubernetes.io/metadata.name";

/**
 * Gives the configurations that had the kind, as `Kind/name`. One that is left with no webhook is deleted. With
 * `namespaces`, the kind's webhooks stay on for every other namespace.
 */
export async function releaseAdmission(kind: ApiResource, scope: InstanceEditOptions): Promise<string[]> {
  const released: string[] = [];
  const labelSelector = `${RUNTIME_LABEL}=${scope.instance}`;
  for (const resource of Object.values(CONFIGURATIONS)) {
    for await (const listed of listObjects(scope.client, resource, { labelSelector })) {
      if (await withdraw(kind, resource, listed, scope)) released.push(`${resource.kind}/${listed.metadata.name}`);
    }
  }
  return [...released, ...await releasePolicies(kind, scope)];
}

async function releasePolicies(kind: ApiResource, scope: InstanceEditOptions): Promise<string[]> {
  const { client, instance, namespaces, dryRun } = scope;
  const labelSelector = `${RUNTIME_LABEL}=${instance},${PROTECTS_LABEL}=${labelOf(kind)}`;
  const policies = await client.list(POLICIES, { labelSelector }).catch(ignoring(404));
  const released: string[] = [];
  for (const { metadata: { name }, spec } of policies?.items ?? []) {
    const before = getKey(spec, "matchConstraints") ?? {};
    const matchConstraints = namespaces && exempting(namespaces, before);
    if (matchConstraints === before) continue;
    released.push(`${POLICIES.kind}/${name}`);
    if (dryRun) continue;
    if (matchConstraints) {
      await client.patch(POLICIES, { name }, { spec: { matchConstraints } }, { fieldManager: RELEASE_MANAGER });
    } else for (const resource of [BINDINGS, POLICIES]) await client.delete(resource, { name });
  }
  return released;
}

function withdraw(
  kind: ApiResource,
  resource: ApiResource,
  listed: KubeObject,
  { client, namespaces, dryRun }: InstanceEditOptions,
): Promise<boolean> {
  const { name } = listed.metadata;
  return retryOnConflict(async (isRetry) => {
    const live = isRetry ? await client.get(resource, { name }) : listed;
    if (!live) return false;
    const { uid, resourceVersion } = live.metadata;
    const webhooks = asList(live.webhooks).flatMap((webhook) => {
      if (!isWebhookOf(String(getKey(webhook, "name")), kind)) return [webhook];
      return namespaces ? [exempting(namespaces, webhook)] : [];
    });
    if (jsonEqual(webhooks, asList(live.webhooks))) return false;
    if (dryRun) return true;
    const patch = { metadata: { resourceVersion }, webhooks };
    if (webhooks.length === 0) await client.delete(resource, { name }, { uid, resourceVersion });
    else await client.patch(resource, { name }, patch, { fieldManager: RELEASE_MANAGER });
    return true;
  }, [404, 409]);
}

function exempting(namespaces: readonly string[], webhook: Json): Json {
  const path = ["namespaceSelector", "matchExpressions"];
  const expressions = asList(getPath(webhook, path));
  const exempt = expressions.map(asObject).filter(({ key, operator }) => key === NAME_LABEL && operator === "NotIn")
    .flatMap(({ values }) => asList(values));
  const values = namespaces.filter((namespace) => !exempt.includes(namespace));
  if (values.length === 0) return webhook;
  return withPath(asObject(webhook), path, [...expressions, { key: NAME_LABEL, operator: "NotIn", values }]);
}
