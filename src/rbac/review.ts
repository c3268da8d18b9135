// Asks the API server which of a runtime's needs the caller lacks. Reviews store nothing.
import { asList, getKey, type Json, type JsonObject } from "../common/json.ts";
import { mapPooled } from "../common/pool.ts";
import { Diagnostics, quote } from "../katalog/diagnostics.ts";
import type { Origin } from "../katalog/source.ts";
import { builtinResource } from "../kube/builtin-kinds.ts";
import type { Client } from "../kube/client.ts";
import { readServedVersions } from "../kube/discovery-versions.ts";
import { ApiError } from "../kube/errors.ts";
import type { ObjectMeta } from "../kube/objects.ts";
import type { CompiledKatalog } from "../load/load.ts";
import type { Need, RunSettings, Target } from "./needs.ts";
import { runtimeNeeds } from "./runtime-needs.ts";

const GROUP = "authorization.k8s.io";
/** A rules review needs a namespace. None can have this name, so only cluster-wide rules come back. */
const NO_NAMESPACE = "cluster.wide";
const REVIEWS_AT_ONCE = 4;

export interface Lack {
  /** As in `list, watch on deployments.apps in namespace "shop"`. */
  readonly permission: string;
  readonly reason: string;
  readonly origin?: Origin;
}

/** The permissions that are not optional. Discovery is used only if the Katalog doesn't say enough about a kind. */
export async function requiredOf(compiled: CompiledKatalog, settings: RunSettings, client: Client): Promise<Need[]> {
  const doubts = new Diagnostics();
  let all = runtimeNeeds(compiled, settings, doubts);
  if (doubts.all.length > 0 || compiled.katalog.entries.some(({ crd }) => !crd)) {
    const served = (await readServedVersions(client)).flatMap(({ resources }) => resources ?? []);
    all = runtimeNeeds(compiled, settings, doubts, served);
  }
  return all.filter(({ isOptional }) => !isOptional);
}

/** One review for each namespace. Not every authoriser lists its rules, so what seems missing is asked about singly. */
export async function findLacking(needs: readonly Need[], client: Client, signal?: AbortSignal): Promise<Lack[]> {
  const places = [...Map.groupBy(needs, ({ namespace = NO_NAMESPACE }) => namespace)];
  const unconfirmed = await mapPooled(places, REVIEWS_AT_ONCE, async ([namespace, here]) => {
    const rules = await rulesIn(namespace, client, signal);
    return here.filter((need) => !rules.some((rule) => allows(rule, need)));
  });
  const denied = await mapPooled(unconfirmed.flat(), REVIEWS_AT_ONCE, async (need) => {
    const { verb, group, name, namespace } = need;
    const [resource, subresource] = need.resource.split("/");
    const resourceAttributes = { verb, group, resource, subresource, name, namespace };
    const status = await review("SelfSubjectAccessReview", { resourceAttributes }, client, signal);
    return getKey(status, "allowed") ? [] : [need];
  });
  return [...Map.groupBy(denied.flat(), describeTarget)].map(([target, alike]) => ({
    permission: `${alike.map(({ verb }) => verb).join(", ")} on ${target}`,
    reason: [...new Set(alike.map(({ reason }) => reason))].join(" and "),
    origin: alike[0]!.origin,
  }));
}

/** The cluster-scoped objects for which the caller has been given a verb by name. */
export async function namesAllowed(
  verb: string,
  target: Target,
  client: Client,
  signal?: AbortSignal,
): Promise<string[]> {
  const names = (await rulesIn(NO_NAMESPACE, client, signal)).flatMap((rule) =>
    asList(getKey(rule, "resourceNames")).map(String).filter((name) => allows(rule, { ...target, verb, name }))
  );
  return [...new Set(names)];
}

async function rulesIn(namespace: string, client: Client, signal?: AbortSignal): Promise<Json[]> {
  try {
    return asList(getKey(await review("SelfSubjectRulesReview", { namespace }, client, signal), "resourceRules"));
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    return [];
  }
}

async function review(kind: string, spec: JsonObject, client: Client, signal?: AbortSignal): Promise<Json | undefined> {
  const object = { apiVersion: `${GROUP}/v1`, kind, metadata: {} as ObjectMeta, spec };
  return (await client.create(builtinResource(kind), object, { signal })).status;
}

function allows(rule: Json, { verb, group, resource, name }: Target & { verb: string }): boolean {
  const has = (key: string, value: string) => asList(getKey(rule, key)).some((item) => item === value || item === "*");
  const names = asList(getKey(rule, "resourceNames"));
  return has("verbs", verb) && has("apiGroups", group) && has("resources", resource) &&
    (names.length === 0 || (name !== undefined && names.includes(name)));
}

function describeTarget({ group, resource, name, namespace }: Need): string {
  const [plural, subresource] = resource.split("/");
  const what = `${plural}${group && `.${group}`}${subresource ? `/${subresource}` : ""}`;
  return `${what}${name ? ` "${name}"` : ""} ${namespace ? `in namespace ${quote(namespace)}` : "across the cluster"}`;
}
