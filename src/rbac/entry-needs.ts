// What one operator asks of the API server.
import { type ChildDeclaration, declaredKind, declaresKind } from "../compile/child-declaration.ts";
import type { HookRead } from "../compile/hook-reads.ts";
import type { HttpCall } from "../compile/http/call.ts";
import { hasCleanup, needsRecords } from "../compile/needs.ts";
import { everyChild, stepsOf } from "../compile/operations/operation.ts";
import type { Revision } from "../compile/revision.ts";
import { literalText, partOf, type Value } from "../expression/expression.ts";
import { type Diagnostics, quote } from "../katalog/diagnostics.ts";
import type { Entry } from "../katalog/katalog.ts";
import { isBuiltinGroup } from "../kube/builtin-kinds.ts";
import { CRDS } from "../kube/discovery.ts";
import { resourceName } from "../kube/objects.ts";
import { STATEFUL_SET } from "../metadata/marks.ts";
import { DEFAULT_HOME, RECORDS } from "../metadata/record.ts";
import { CLAIM_TEMPLATES } from "../render/desired.ts";
import { escalationNeeds } from "./escalation.ts";
import type { Kind, ResolveKind } from "./kinds.ts";
import { type Cause, type Need, needs, type Reach, type Target, targetOf, WATCH } from "./needs.ts";
import { podNeeds } from "./pod-needs.ts";

export const EVENTS: Target = { group: "events.k8s.io", resource: "events" };
const PODS: Target = { group: "", resource: "pods" };
const CLAIMS: Target = { group: "", resource: "persistentvolumeclaims" };
/** Changing a child's owner references also takes `delete`. */
const CHILD_VERBS = ["get", ...WATCH, "create", "patch", "delete"];
const OWN_RULES = "Grant those in a role of your own";

export interface EntryContext {
  /** `--namespace` */
  readonly reach: Reach;
  readonly resolve: ResolveKind;
  readonly diagnostics: Diagnostics;
}

interface Context extends EntryContext {
  readonly cause: Cause;
  /** The namespaces of the entry's CRs. For a cluster-scoped kind, the same as `reach`. */
  readonly crNamespaces: Reach;
}

export function crdOf(kind: Kind): Target {
  return targetOf(CRDS, resourceName(kind));
}

export function entryNeeds(revision: Revision, outer: EntryContext): Need[] {
  const { name, node: { origin }, apiTypes, namespace, hooks } = revision.entry;
  const kind = outer.resolve(apiTypes, origin);
  const crNamespaces = namespace && kind?.namespaced !== false ? [namespace] : outer.reach;
  const context = { ...outer, crNamespaces, cause: { reason: `entry ${quote(name)}`, origin } };
  const children = everyChild(revision);
  if (hooks) outer.diagnostics.warning(hooks.origin, "No rule covers kinds that only the hook returns", OWN_RULES);
  return [
    ...kind ? ownNeeds(revision, kind, children.length > 0 || !!hooks, context) : [],
    ...children.flatMap((child) => childNeeds(child, children, at(child, context))),
    ...claimNeeds(revision.children, context),
    // A Job's termination message is in its pod.
    ...stepsOf(revision.operations, "job").flatMap((step) =>
      needs(["list"], PODS, outer.reach, at(step, context).cause)
    ),
    ...stepsOf(revision.operations, "http").flatMap(({ call }) => callNeeds(call, context)),
    ...revision.calls.flatMap((call) => callNeeds(call, context)),
    ...revision.patches.flatMap((patch) => patchNeeds(patch, at(patch, context))),
    ...kind ? recordNeeds(revision, kind, context) : [],
    ...[...revision.cross, ...revision.hookReads.map(chosenBy(revision.entry))].flatMap((read) => {
      const kind = context.resolve(read.kind, read.origin);
      return kind ? [...readNeeds(kind, read, at(read, context)), ...schemaNeeds(kind, context)] : [];
    }),
  ];
}

/** With `allowedNamespaces`, a hook may choose the namespace, as a template would. */
function chosenBy({ allowedNamespaces }: Entry): (read: HookRead) => HookRead {
  return (read) => {
    const { field, origin } = read;
    const chosen: Value = { kind: "path", path: ["hook"], field, origin, reads: [["hook"]], liveAliases: [] };
    return read.namespace || !allowedNamespaces ? read : { ...read, namespace: chosen };
  };
}

function at({ origin }: Pick<ChildDeclaration, "origin">, context: Context): Context {
  return { ...context, cause: { ...context.cause, origin } };
}

function ownNeeds({ manages, deleteWhen }: Revision, kind: Kind, hasChildren: boolean, context: Context): Need[] {
  const { cause } = context;
  const reach = kind.namespaced ? context.crNamespaces : undefined;
  const subresource = (name: string) => ({ group: kind.group, resource: `${kind.plural}/${name}` });
  const writesStatus = manages && kind.hasStatus && !isBuiltinGroup(kind.group);
  return [
    ...needs(manages ? ["get", ...WATCH, "patch"] : WATCH, targetOf(kind), reach, cause),
    ...deleteWhen.length > 0 ? needs(["delete"], targetOf(kind), reach, cause) : [],
    ...writesStatus ? needs(["patch"], subresource("status"), reach, cause) : [],
    // A child's owner reference sets blockOwnerDeletion, which some clusters allow only with this.
    ...hasChildren ? needs(["update"], subresource("finalizers"), reach, cause) : [],
    // An entry that only observes never repeats an Event, so it needs no `patch`.
    ...needs(["get", "create", ...manages ? ["patch"] : []], EVENTS, kind.namespaced ? reach : ["default"], cause),
    ...schemaNeeds(kind, context),
  ];
}

/** Without the CRD, discovery takes the schema from the OpenAPI document. */
function schemaNeeds(kind: Kind, { cause }: Context): Need[] {
  return isBuiltinGroup(kind.group) ? [] : needs(["get"], crdOf(kind), undefined, { ...cause, isOptional: true });
}

/** Not limited to names, since pruning must also delete children that an earlier Katalog named differently. */
function childNeeds(child: ChildDeclaration, siblings: readonly ChildDeclaration[], context: Context): Need[] {
  const { resolve, diagnostics, cause } = context;
  const query = declaredKind(child);
  if (!query) diagnostics.warning(child.origin, "No rule covers kinds that a template decides", OWN_RULES);
  const kind = query && resolve(query, child.origin);
  if (!kind) return [];
  const reach = kind.namespaced ? context.reach : undefined;
  const written = child.toNamespaces ? undefined : literalText(child.namespace);
  return [
    ...needs(CHILD_VERBS, targetOf(kind), reach, cause),
    ...schemaNeeds(kind, context),
    ...podNeeds(child, reach, cause),
    ...child.source ? readNeeds(kind, child.source, context) : [],
    ...escalationNeeds(child, siblings, { reach: kind.namespaced && written ? [written] : reach, cause, diagnostics }),
  ];
}

function claimNeeds(children: readonly ChildDeclaration[], { reach, cause }: Context): Need[] {
  const sets = children.filter((child) => declaresKind(child, STATEFUL_SET));
  const withClaims = sets.find(({ body, patch, shorthand }) =>
    partOf(body, shorthand ? ["volumeClaimTemplates"] : CLAIM_TEMPLATES) ?? partOf(patch, CLAIM_TEMPLATES)
  );
  if (!withClaims) return [];
  // One StatefulSet may be declared in both blocks, with its claims in only one.
  const verbs = sets.some(({ options }) => options.reconcile) ? [...WATCH, "patch"] : ["list"];
  return needs(verbs, CLAIMS, reach, { ...cause, origin: withClaims.origin });
}

function recordNeeds(revision: Revision, kind: Kind, { crNamespaces, resolve, cause }: Context): Need[] {
  const reach = kind.namespaced ? crNamespaces : [DEFAULT_HOME];
  const mayBeInOtherNamespace = (child: ChildDeclaration) => {
    const query = declaredKind(child);
    return child.namespace ?? child.toNamespaces ?? (query && resolve(query, child.origin)?.namespaced === false);
  };
  const hasRecords = needsRecords(revision) || (kind.namespaced && revision.children.some(mayBeInOtherNamespace));
  return [
    ...hasRecords ? needs(CHILD_VERBS, targetOf(RECORDS), reach, cause) : [],
    // A Role can grant this for its own namespace.
    ...hasCleanup(revision) ? needs(["get"], { group: "", resource: "namespaces" }, reach, cause) : [],
  ];
}

/** Without `create` and `delete`, and for the object's name alone where that is written out. */
function patchNeeds(patch: ChildDeclaration, context: Context): Need[] {
  const { resolve, cause, diagnostics } = context;
  const kind = resolve(declaredKind(patch)!, patch.origin);
  if (!kind) return [];
  const reads = readNeeds(kind, patch, context);
  const written = kind.namespaced ? literalText(patch.namespace) : undefined;
  const reach = written
    ? [written]
    : kind.namespaced
    ? patch.namespace ? context.reach : context.crNamespaces
    : undefined;
  return [
    ...reads,
    ...needs(["get", "patch"], targetOf(kind, literalText(patch.name)), reach, cause),
    ...schemaNeeds(kind, context),
    ...escalationNeeds(patch, [], { reach, cause, diagnostics }),
  ];
}

/** The Secret that holds a call's token is watched, like one that `cross` reads. */
export function callNeeds({ auth }: HttpCall, context: Context): Need[] {
  const kind = auth?.secretRef && context.resolve({ group: "", kind: "Secret" }, auth.origin);
  return kind ? readNeeds(kind, auth.secretRef, at(auth, context)) : [];
}

/** What reading another object needs. A built-in kind is watched by name, and any other kind in all the runtime's namespaces. */
function readNeeds(kind: Kind, read: { name?: Value; namespace?: Value }, context: Context): Need[] {
  const { reach, crNamespaces, cause, diagnostics } = context;
  const isBuiltin = isBuiltinGroup(kind.group);
  const target = targetOf(kind, isBuiltin && literalText(read.name) || undefined);
  if (!kind.namespaced) return needs(WATCH, target, undefined, cause);
  const written = literalText(read.namespace);
  const isTemplated = !!read.namespace && written === undefined;
  if (isTemplated && reach) {
    const decider = read.namespace!.field.startsWith("hooks.") ? "The hook" : "A template";
    const message = `${decider} decides the namespace, so the rules let it read ${kind.plural} only in --namespace`;
    diagnostics.warning(read.namespace!.origin, message, "Grant list and watch in any other that it may choose");
  }
  const places = written ? [written] : isTemplated ? reach && [...reach, ...crNamespaces ?? []] : crNamespaces;
  const isShared = !isBuiltin && (!reach || places?.every((namespace) => reach.includes(namespace)));
  return needs(WATCH, target, isShared ? reach : places, cause);
}
