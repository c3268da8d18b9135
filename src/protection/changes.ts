// Compares the policies that a Katalog asks for with those in the cluster. It writes nothing.
import { contains, getPath, jsonEqual } from "../common/json.ts";
import type { Entry } from "../katalog/katalog.ts";
import { findBuiltinKinds, isBuiltinGroup, matchesQuery } from "../kube/builtin-kinds.ts";
import { type Client, listObjects } from "../kube/client.ts";
import { readServedVersions } from "../kube/discovery-versions.ts";
import { hasCode } from "../kube/errors.ts";
import { type ApiResource, type KubeObject, resourceName } from "../kube/objects.ts";
import { kindsOfCrd } from "../kube/openapi.ts";
import { RUNTIME_LABEL } from "../metadata/marks.ts";
import { BINDINGS, POLICIES, policyNames, PROTECTS_LABEL } from "../metadata/policy-names.ts";
import { policiesOf, type Scope, type ServedEntry } from "./policies.ts";

/** At least one of `live` and `wanted` is there. */
export interface PolicyChange {
  readonly entries: readonly string[];
  readonly resource: ApiResource;
  readonly name: string;
  readonly live?: KubeObject;
  readonly wanted?: KubeObject;
}

export interface Comparison {
  readonly changes: readonly PolicyChange[];
  /** Whether any policy is wanted or stored. */
  readonly isInUse: boolean;
  /** Whether a protected entry's kind is unknown so far. */
  readonly isWaiting: boolean;
}

export function policySelector(instance: string): string {
  return `${RUNTIME_LABEL}=${instance},${PROTECTS_LABEL}`;
}

/** The policies of a kind that has left the Katalog stay, as its finalizers do, until `ork release`. */
export async function comparePolicies(
  entries: readonly Entry[],
  scope: Scope,
  client: Client,
  signal?: AbortSignal,
): Promise<Comparison> {
  const wantsProtection = entries.some(({ protection }) => protection);
  const labelSelector = policySelector(scope.instance);
  const list = (resource: ApiResource) => Array.fromAsync(listObjects(client, resource, { labelSelector, signal }));
  const hasCustomKind = wantsProtection ||
    entries.some(({ crd, apiTypes }) => crd || findBuiltinKinds(apiTypes).length === 0);
  const policies = !hasCustomKind ? [] : await list(POLICIES).catch((error) => {
    // A runtime that protects nothing needs no permission, and no cluster that has policies.
    if (wantsProtection || !hasCode(error, 403, 404)) throw error;
    return [];
  });
  if (!wantsProtection && policies.length === 0) return { changes: [], isInUse: false, isWaiting: false };

  const stored = [...policies, ...await list(BINDINGS)];
  const served = await findKinds(entries, client);
  const changes = [...Map.groupBy(served, ({ resource }) => resourceName(resource)).values()].flatMap((ofKind) => {
    const asked = policiesOf(ofKind.toSorted((a, b) => Number(isStored(b)) - Number(isStored(a))), scope);
    const names = ofKind.map(({ entry }) => entry.name);
    return policyNames(scope, ofKind[0]!.resource).flatMap((name) => {
      const pair = [POLICIES, BINDINGS].map((resource) => {
        const isIt = ({ kind, metadata }: KubeObject) => kind === resource.kind && metadata.name === name;
        return { entries: names, resource, name, live: stored.find(isIt), wanted: asked.find(isIt) };
      });
      // A binding is created after its policy and deleted before it, so that listing policies finds anything half done.
      return (pair[0]!.wanted ? pair : pair.toReversed()).filter(differs);
    });
  });
  const isWaiting = entries.some((entry) => entry.protection && !served.some((found) => found.entry === entry));
  return { changes, isInUse: true, isWaiting };
}

function differs({ live, wanted }: PolicyChange): boolean {
  if (!live || !wanted) return live !== wanted;
  return !jsonEqual(live.spec, wanted.spec) || !contains(live.metadata.labels, wanted.metadata.labels!);
}

/** A CRD that the Katalog supplies is protected from the moment that it is installed. */
async function findKinds(entries: readonly Entry[], client: Client): Promise<ServedEntry[]> {
  const versions = entries.every(({ crd }) => crd) ? [] : await readServedVersions(client);
  const served = versions.flatMap(({ resources }) => resources ?? []);
  return entries.flatMap((entry) => {
    const known = entry.crd ? kindsOfCrd(entry.crd).map(({ resource }) => resource) : served;
    const resource = known.find((candidate) => matchesQuery(candidate, entry.apiTypes));
    return resource && !isBuiltinGroup(resource.group) ? [{ entry, resource }] : [];
  });
}

/** Whether the entry is for the storage version, which is preferred because it can be read while conversion is down. */
function isStored({ entry: { crd }, resource }: ServedEntry): boolean {
  const versions = getPath(crd, ["spec", "versions"]);
  return Array.isArray(versions) && versions.some((one) => contains(one, { name: resource.version, storage: true }));
}
