import { schemasOf } from "../conversion/schema.ts";
import { type ElectionScope, leaderLease } from "../election/lease-marks.ts";
import { LEASES } from "../engine/leases.ts";
import type { Diagnostics } from "../katalog/diagnostics.ts";
import { isBuiltinGroup } from "../kube/builtin-kinds.ts";
import { CRDS } from "../kube/discovery.ts";
import type { ApiResource } from "../kube/objects.ts";
import type { CompiledKatalog } from "../load/load.ts";
import { DEFAULT_INSTANCE } from "../metadata/marks.ts";
import { BINDINGS, POLICIES, policyNames } from "../metadata/policy-names.ts";
import { RECORDS } from "../metadata/record.ts";
import { certificateSecretName, configurationName, CONFIGURATIONS } from "../metadata/webhook-names.ts";
import { crdOf, entryNeeds, EVENTS } from "./entry-needs.ts";
import { kindResolver, type ResolveKind } from "./kinds.ts";
import {
  type Cause,
  type Need,
  needs,
  type Reach,
  type RunSettings,
  type Target,
  targetOf,
  WATCH,
  withoutRepeats,
} from "./needs.ts";

const SECRETS: Target = { group: "", resource: "secrets" };
const SECRET_VERBS = ["get", ...WATCH, "update"];
/** To authenticate callers of the HTTP routes. Without these, only loopback callers see CRs' names and messages. */
const CALLER_NEEDS = [
  { group: "authentication.k8s.io", resource: "tokenreviews" },
  { group: "authorization.k8s.io", resource: "subjectaccessreviews" },
].flatMap((target) => needs(["create"], target, undefined, { reason: "the routes' callers", isOptional: true }));

/** Everything that a runtime asks of the API server. What can't be told is a warning. */
export function runtimeNeeds(
  compiled: CompiledKatalog,
  settings: RunSettings,
  diagnostics: Diagnostics,
  served: readonly ApiResource[] = [],
): Need[] {
  const { katalog, revisions } = compiled;
  const reach = settings.namespaces?.length ? settings.namespaces : undefined;
  const scope = { katalog: katalog.name, instance: settings.instance ?? DEFAULT_INSTANCE, namespaces: reach };
  const resolve = kindResolver(katalog.entries, served, diagnostics);
  const admits = settings.admission || katalog.admission;
  const hasWebhooks = admits || compiled.conversions.length > 0;
  return withoutRepeats([
    ...revisions.flatMap((revision) => entryNeeds(revision, { reach, resolve, diagnostics })),
    ...rolloutNeeds(compiled, settings.ownNamespace),
    ...settings.installCrds ? installNeeds(compiled, resolve) : [],
    ...conversionNeeds(compiled, resolve),
    ...leftOverNeeds(compiled, scope, settings),
    ...admits ? admissionNeeds(compiled, scope, resolve) : [],
    ...withdrawalNeeds(scope),
    ...protectionNeeds(compiled, scope, resolve),
    ...CALLER_NEEDS,
    ...hasWebhooks && !settings.hasCertificate ? certificateNeeds(scope, settings.ownNamespace) : [],
    ...settings.election ? electionNeeds(scope, settings.election) : [],
    // No Role will do, since the other namespace may not exist.
    ...settings.watchesAllLeases ? needs(WATCH, targetOf(LEASES), undefined, { reason: "leader election" }) : [],
  ]);
}

/** A POST has no name to authorise, so `create` can't be limited to one. */
function needsToManage(verbs: readonly string[], target: Target, reach: Reach, cause: Cause): Need[] {
  return [...needs(verbs, target, reach, cause), ...needs(["create"], { ...target, name: undefined }, reach, cause)];
}

/**
 * A revision's Secrets are named by their contents, so no rule can name them. An entry with `rollout: false` stores its
 * revisions where it may, so that the change which switches its rollouts on can go in waves.
 */
function rolloutNeeds({ revisions }: CompiledKatalog, ownNamespace: string): Need[] {
  return revisions.filter(({ manages }) => manages).flatMap(({ entry: { rollout, node: { origin } } }) => {
    const cause = { reason: "rollouts", origin, isOptional: !rollout };
    return [
      ...needs([...WATCH, "create", "patch"], targetOf(RECORDS), [ownNamespace], cause),
      ...needs(["get", "create", "delete"], SECRETS, [ownNamespace], cause),
      ...needs(["get", "create", "patch"], EVENTS, [ownNamespace], cause),
    ];
  });
}

/** CRDs are created by apply, so even `create` can be limited to their names. */
function installNeeds({ katalog }: CompiledKatalog, resolve: ResolveKind): Need[] {
  return katalog.entries.flatMap(({ crd, apiTypes, node: { origin } }) => {
    const kind = crd && resolve(apiTypes, origin);
    if (!kind) return [];
    const cause = { reason: "--install-crds", origin };
    return [
      ...needs(["get", "create", "patch"], crdOf(kind), undefined, cause),
      // Objects are listed only when a schema drops fields. Without this permission, such a schema is refused.
      ...needs(["list"], targetOf(kind), undefined, { ...cause, isOptional: true }),
    ];
  });
}

function conversionNeeds({ conversions }: CompiledKatalog, resolve: ResolveKind): Need[] {
  return conversions.flatMap(({ group, kind: name, origin, entries }) => {
    const kind = resolve({ group, kind: name }, entries[0]?.node.origin ?? origin);
    if (!kind) return [];
    const cause = { reason: `the conversion of ${name}`, origin };
    return [
      ...needs(["get", ...WATCH, "patch"], crdOf(kind), undefined, cause),
      // The API server sends objects of every namespace, whichever are watched.
      ...needs(["get", "create"], EVENTS, kind.namespaced ? undefined : ["default"], cause),
    ];
  });
}

/** To keep serving a conversion that has left the Katalog while its CRD still needs it. */
function leftOverNeeds(
  { katalog }: CompiledKatalog,
  scope: ElectionScope,
  { hasCertificate, ownNamespace }: RunSettings,
): Need[] {
  const cause = { reason: "conversions that are no longer declared", isOptional: true };
  // Creating can't be limited to the one Secret, so it is granted only where a conversion is likely.
  const secretNeeds = katalog.entries.some(({ crd }) => crd && schemasOf(crd).size > 1) ? needsToManage : needs;
  return [
    ...needs(WATCH, targetOf(CRDS), undefined, cause),
    ...hasCertificate ? [] : secretNeeds(SECRET_VERBS, secretOf(scope), [ownNamespace], cause),
  ];
}

function admissionNeeds({ katalog }: CompiledKatalog, scope: ElectionScope, resolve: ResolveKind): Need[] {
  const cause = { reason: "--admission" };
  const verbs = ["get", ...WATCH, "update", "delete"];
  const kinds = katalog.entries.flatMap(({ apiTypes, node }) => resolve(apiTypes, node.origin) ?? []);
  return [
    ...configurationsOf(scope).flatMap((target) => needsToManage(verbs, target, undefined, cause)),
    ...kinds.filter(({ group }) => !isBuiltinGroup(group))
      .flatMap((kind) => needs(["get", ...WATCH], crdOf(kind), undefined, cause)),
  ];
}

/** To delete the webhook configurations, even if RBAC is regenerated before the runtime switches admission off. */
function withdrawalNeeds(scope: ElectionScope): Need[] {
  const cause = { reason: "admission that is switched off", isOptional: true };
  return configurationsOf(scope).flatMap((target) => needs(["get", ...WATCH, "delete"], target, undefined, cause));
}

function configurationsOf({ instance, katalog }: ElectionScope): Target[] {
  return Object.values(CONFIGURATIONS).map((resource) => targetOf(resource, configurationName(instance, katalog)));
}

/** An entry without protection still gets `delete`, to remove policies from when it had some. */
function protectionNeeds({ katalog }: CompiledKatalog, scope: ElectionScope, resolve: ResolveKind): Need[] {
  return katalog.entries.flatMap(({ name, apiTypes, protection, node: { origin } }) => {
    const kind = resolve(apiTypes, origin);
    if (!kind || isBuiltinGroup(kind.group)) return [];
    const cause = { reason: `the protection of entry "${name}"`, origin, isOptional: !protection };
    const verbs = protection ? ["create", "patch", "delete"] : ["delete"];
    return [
      ...[POLICIES, BINDINGS].flatMap((resource) => [
        ...needs(WATCH, targetOf(resource), undefined, cause),
        ...policyNames(scope, kind).flatMap((name) => needs(verbs, targetOf(resource, name), undefined, cause)),
      ]),
      // Kubernetes lets a policy look up only what its author may read.
      ...protection?.crs && kind.namespaced ? needs(["get"], targetOf(kind), undefined, cause) : [],
    ];
  });
}

function certificateNeeds(scope: ElectionScope, namespace: string): Need[] {
  return needsToManage(SECRET_VERBS, secretOf(scope), [namespace], { reason: "the webhooks' certificates" });
}

function secretOf(scope: ElectionScope): Target {
  return { ...SECRETS, name: certificateSecretName(scope) };
}

/** Replicas watch all Leases to find other runtimes. Shard Leases have random names, so no rule can name them. */
function electionNeeds(scope: ElectionScope, { namespace, shard }: NonNullable<RunSettings["election"]>): Need[] {
  const cause = { reason: "leader election" };
  return [
    ...needs(["get", ...WATCH, "create"], targetOf(LEASES), [namespace], cause),
    ...shard
      ? needs(["update", "delete"], targetOf(LEASES), [namespace], cause)
      : needs(["update"], targetOf(LEASES, leaderLease(scope)), [namespace], cause),
  ];
}
