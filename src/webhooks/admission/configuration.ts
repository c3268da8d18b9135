// Creates, updates or deletes one webhook configuration to match what is wanted.
import { asList, getKey, getPath, type Json, jsonEqual, type JsonObject, withPath } from "../../common/json.ts";
import type { Client } from "../../kube/client.ts";
import { type ApiResource, apiVersionOf, type OwnerReference } from "../../kube/objects.ts";
import { retryOnConflict } from "../../kube/retry.ts";
import { type Marks, RUNTIME_LABEL } from "../../metadata/marks.ts";

const BUNDLE = ["clientConfig", "caBundle"];

export interface Configuration {
  readonly resource: ApiResource;
  readonly name: string;
  readonly webhooks: readonly JsonObject[];
  /** True if `webhooks` may be incomplete, so stored webhooks that it lacks are kept. */
  readonly keepsOthers: boolean;
  readonly owner?: OwnerReference;
}

/** Returns whether it had to write. */
export function ensureConfiguration(client: Client, marks: Marks, wanted: Configuration): Promise<boolean> {
  // Replicas that start together race to write the same thing.
  return retryOnConflict(() => write(client, marks, wanted), [404, 409]);
}

async function write(client: Client, marks: Marks, wanted: Configuration): Promise<boolean> {
  const { resource, name, owner } = wanted;
  const stored = await client.get(resource, { name });
  const present = asList(stored?.webhooks);
  const webhooks = [
    ...wanted.webhooks.map((webhook) => withBundle(webhook, present)),
    ...present.filter((other) => wanted.keepsOthers && !wanted.webhooks.some((webhook) => hasSameName(webhook, other))),
  ];
  if (webhooks.length === 0) {
    if (stored) await client.delete(resource, { name }, { resourceVersion: stored.metadata.resourceVersion });
    return !!stored;
  }
  const base = stored ?? { apiVersion: apiVersionOf(resource), kind: resource.kind, metadata: { name } };
  const labelled = withPath({ ...base, webhooks }, ["metadata", "labels", RUNTIME_LABEL], marks.instance);
  const object = owner ? withPath(labelled, ["metadata", "ownerReferences"], [owner]) : labelled;
  if (jsonEqual(object, stored)) return false;
  const options = { fieldManager: marks.manager };
  await (stored ? client.replace(resource, object, options) : client.create(resource, object, options));
  return true;
}

/** If another tool supplies the certificate, the stored CA bundle is kept, and copied to new webhooks. */
function withBundle(webhook: JsonObject, present: readonly Json[]): JsonObject {
  if (getPath(webhook, BUNDLE)) return webhook;
  return withPath(webhook, BUNDLE, getPath(present.find((other) => hasSameName(webhook, other)) ?? present[0], BUNDLE));
}

function hasSameName(webhook: JsonObject, other: Json): boolean {
  return webhook.name === getKey(other, "name");
}
