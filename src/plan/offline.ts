// Rendering from files, with no cluster.
import { UserError } from "../common/errors.ts";
import { asList, getKey, getPath } from "../common/json.ts";
import type { Entry } from "../katalog/katalog.ts";
import { findBuiltinKinds, type KindQuery } from "../kube/builtin-kinds.ts";
import { ANY } from "../kube/field-type.ts";
import { type KubeObject, splitApiVersion } from "../kube/objects.ts";
import { type KindInfo, kindsOfCrd } from "../kube/openapi.ts";
import { guessPlural } from "./child-graph.ts";
import { withDefaults } from "./defaults.ts";
import { DEFAULT_INSTANCE, groupKindOf, groupKindOfObject, marksOf } from "./marks.ts";
import type { Plan } from "./plan.ts";
import { admit, describe, render } from "./render.ts";
import { matchesQuery, type World } from "./world.ts";

function matchesKind(query: KindQuery, known: KindQuery): boolean {
  return (["group", "version", "kind", "plural"] as const).every((part) =>
    query[part] === undefined || known[part] === undefined || query[part] === known[part]
  );
}

/** A kind as the built-in table or the Katalog's own CRDs know it. */
export function knownKind(query: KindQuery, entries: readonly Entry[]): KindInfo | undefined {
  const declared = entries.flatMap(({ crd }) => crd ? kindsOfCrd(crd) : []);
  return declared.find(({ resource }) => matchesKind(query, resource)) ?? findBuiltinKinds(query)[0];
}

function assumedKind({ group = "", version = "v1", kind = "", plural }: KindQuery): KindInfo {
  return {
    resource: { group, version, kind, plural: plural ?? guessPlural(kind), namespaced: true, hasStatus: true },
    type: ANY,
  };
}

export function planFor(plans: readonly Plan[], cr: KubeObject): Plan {
  const query = { ...splitApiVersion(cr.apiVersion), kind: cr.kind };
  const plan = plans.find(({ entry }) => matchesKind(query, entry.apiTypes));
  if (plan) return plan;
  const known = plans.map(({ entry: { apiTypes: { group, version, kind } } }) =>
    version ? `${kind} (${group ? `${group}/` : ""}${version})` : kind
  );
  throw new UserError(`No entry is for ${cr.kind} (${cr.apiVersion}). The Katalog has: ${known.join(", ") || "none"}`);
}

/** The CR as the API server would store it, and a World in which only `observed` exists. */
export function offlineWorld(
  plans: readonly Plan[],
  written: KubeObject,
  observed: readonly KubeObject[],
): { plan: Plan; cr: KubeObject; world: World } {
  const entries = plans.map(({ entry }) => entry);
  const plan = planFor(plans, written);
  const findKind = (query: KindQuery) => knownKind(query, entries) ?? assumedKind(query);
  const kind = findKind({ ...splitApiVersion(written.apiVersion), kind: written.kind });
  const namespace = kind.resource.namespaced ? written.metadata.namespace ?? "default" : undefined;
  const version = asList(getPath(plan.entry.crd, ["spec", "versions"]))
    .find((candidate) => getKey(candidate, "name") === kind.resource.version);
  const defaulted = withDefaults(written, getPath(version, ["schema", "openAPIV3Schema"])) as KubeObject;
  function read({ resource }: KindInfo): KubeObject[] {
    return observed.filter((object) => groupKindOfObject(object) === groupKindOf(resource)).map((object) =>
      resource.namespaced ? { ...object, metadata: { namespace, ...object.metadata } } : object
    );
  }
  const world: World = {
    marks: marksOf(DEFAULT_INSTANCE),
    kind,
    findKind,
    child: (kind, name) => read(kind).find((object) => matchesQuery(object, name)),
    read: (kind, query) => read(kind).filter((object) => matchesQuery(object, query)),
    reportsStatus: () => false,
  };
  return { plan, cr: { ...defaulted, metadata: { ...defaulted.metadata, namespace } }, world };
}

/** The children of one CR, and notes on those that can't be shown. */
export function renderOffline(
  plans: readonly Plan[],
  written: KubeObject,
  observed: readonly KubeObject[],
): { manifests: KubeObject[]; notes: string[] } {
  const { plan, cr, world } = offlineWorld(plans, written, observed);
  const notes: string[] = [];
  const { children, unplaced } = render(
    plan,
    admit(plan, cr, world, (warning) => notes.push(`Warning: ${warning}`)),
    world,
  );
  for (const { field, waitingFor } of unplaced) notes.push(`${field} is waiting for ${waitingFor}`);
  for (const child of children.filter(({ desired }) => !desired)) {
    notes.push(
      `${describe(child)} ${child.waitingFor ? `is waiting for ${child.waitingFor}` : "exists, and is made only once"}`,
    );
  }
  return { manifests: children.flatMap(({ desired }) => desired?.manifest ?? []), notes };
}
