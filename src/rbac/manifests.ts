import type { JsonObject } from "../common/json.ts";
import { leaderLease } from "../election/lease-marks.ts";
import type { Diagnostics } from "../katalog/diagnostics.ts";
import type { KubeObject } from "../kube/objects.ts";
import type { CompiledKatalog } from "../load/load.ts";
import { DEFAULT_INSTANCE } from "../metadata/marks.ts";
import { type Need, needs, RBAC_GROUP, type RunSettings } from "./needs.ts";
import { runtimeNeeds } from "./runtime-needs.ts";

export interface RbacSettings extends RunSettings {
  /** The ServiceAccount's name, in `ownNamespace`. Made from the Katalog's name and the instance unless given. */
  account?: string;
}

/** As the flags give them, which may leave the namespaces open. */
export interface UnplacedSettings extends Omit<RbacSettings, "ownNamespace" | "election"> {
  ownNamespace?: string;
  election?: { namespace?: string; shard: boolean };
}

export function placedIn(ownNamespace: string, { election, ...settings }: UnplacedSettings): RbacSettings {
  return {
    ...settings,
    ownNamespace,
    election: election && { ...election, namespace: election.namespace ?? ownNamespace },
  };
}

type Account = { name: string; namespace: string };

const VERB_ORDER = ["get", "list", "watch", "create", "update", "patch", "delete"];

/** The ServiceAccount first, and then each role with its binding. What the rules can't cover is a warning. */
export function rbacManifests(
  compiled: CompiledKatalog,
  settings: RbacSettings,
  diagnostics: Diagnostics,
): KubeObject[] {
  const { ownNamespace, instance = DEFAULT_INSTANCE } = settings;
  const account = {
    name: settings.account ?? leaderLease({ katalog: compiled.katalog.name, instance }),
    namespace: ownNamespace,
  };
  const admits = settings.admission || compiled.katalog.admission;
  const all = [...runtimeNeeds(compiled, settings, diagnostics), ...admits ? ownerNeeds(account) : []];
  const byNamespace = Map.groupBy(all, ({ namespace }) => namespace ?? "");
  // No role is made for optional permissions alone, since a team may not be allowed to create a ClusterRole.
  const places = [...byNamespace].filter(([, needs]) => needs.some(({ isOptional }) => !isOptional));
  return [
    { apiVersion: "v1", kind: "ServiceAccount", metadata: account },
    ...places.sort(([a], [b]) => a < b ? -1 : 1).flatMap(([namespace, needs]) => grant(account, namespace, needs)),
  ];
}

/** Accounts of one name in two namespaces must not overwrite each other's roles. */
function roleNameOf({ namespace, name }: Account): string {
  return `${namespace}:${name}`;
}

/** The runtime makes its ClusterRole the owner of its webhook configurations. */
function ownerNeeds(account: Account): Need[] {
  const role = { group: RBAC_GROUP, resource: "clusterroles", name: roleNameOf(account) };
  return needs(["get"], role, undefined, { reason: "--admission" });
}

function grant(account: Account, namespace: string, needs: Need[]): KubeObject[] {
  const apiVersion = `${RBAC_GROUP}/v1`;
  const kind = namespace ? "Role" : "ClusterRole";
  const name = roleNameOf(account);
  const metadata = { name, ...namespace && { namespace } };
  const roleRef = { apiGroup: RBAC_GROUP, kind, name };
  return [
    { apiVersion, kind, metadata, rules: rulesOf(needs) },
    { apiVersion, kind: `${kind}Binding`, metadata, roleRef, subjects: [{ kind: "ServiceAccount", ...account }] },
  ];
}

/** Verbs are merged first, then names and then resources, each only among rules that agree in all the rest. */
function rulesOf(needs: readonly Need[]): JsonObject[] {
  let rules: Record<string, string[]>[] = needs.map(({ group, resource, name, verb }) => ({
    apiGroups: [group],
    resources: [resource],
    ...name !== undefined && { resourceNames: [name] },
    verbs: [verb],
  }));
  for (const field of ["verbs", "resourceNames", "resources"]) {
    const groups = Map.groupBy(rules, (rule) => JSON.stringify({ ...rule, [field]: field in rule }));
    rules = Array.from(groups.values(), (alike) => {
      const merged = alike.flatMap((rule) => rule[field] ?? []).sort(field === "verbs" ? byVerb : undefined);
      return merged.length > 0 ? { ...alike[0], [field]: merged } : alike[0]!;
    });
  }
  return rules.sort((a, b) => JSON.stringify(a) < JSON.stringify(b) ? -1 : 1);
}

function byVerb(a: string, b: string): number {
  const rank = (verb: string) => VERB_ORDER.includes(verb) ? VERB_ORDER.indexOf(verb) : VERB_ORDER.length;
  return rank(a) - rank(b) || (a < b ? -1 : 1);
}
