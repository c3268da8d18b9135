// The admission policies of one kind, with every default spelled out so that they compare equal to what is stored.
import type { JsonObject } from "../common/json.ts";
import { selectionOf } from "../compile/selection.ts";
import type { Entry } from "../katalog/katalog.ts";
import { CRDS } from "../kube/discovery.ts";
import { type ApiResource, apiVersionOf, type KubeObject, resourceName } from "../kube/objects.ts";
import { RUNTIME_LABEL } from "../metadata/marks.ts";
import {
  ALLOW_DELETION,
  BINDINGS,
  labelOf,
  POLICIES,
  policyNames,
  type Protector,
  PROTECTS_LABEL,
} from "../metadata/policy-names.ts";
import { celField, celValue } from "../webhooks/admission/cel.ts";
import { exemptionConditions } from "../webhooks/admission/exemptions.ts";
import { celSelects } from "../webhooks/admission/selection.ts";

export interface Scope extends Protector {
  /** Every namespace, unless given. */
  readonly namespaces?: readonly string[];
}

/** An entry, and its kind in the entry's version. */
export interface ServedEntry {
  readonly entry: Entry;
  readonly resource: ApiResource;
}

/** One validation of a policy: the requests that it matches, and when it refuses them. */
interface Rule {
  readonly target: Pick<ApiResource, "group" | "plural">;
  readonly operations: readonly string[];
  /** CEL, all of which must hold. */
  readonly refusesIf: readonly string[];
  /** CEL for the text. */
  readonly message: string;
}

const NAMESPACES = { group: "", plural: "namespaces" };
const ON_PURPOSE = `To delete it on purpose, first annotate it with ${ALLOW_DELETION}=true`;

/** Each policy before its binding. `entries` are those of one kind, and the first gives the version to look CRs up in. */
export function policiesOf(entries: readonly ServedEntry[], scope: Scope): KubeObject[] {
  const { resource } = entries[0]!;
  const [ownName, namespacesName] = policyNames(scope, resource);
  const labels = { [RUNTIME_LABEL]: scope.instance, [PROTECTS_LABEL]: labelOf(resource) };
  const kept = entries.filter(({ entry }) => entry.protection?.crs);
  const rules = [
    ...entries.some(({ entry }) => entry.protection?.crd) ? [crdRule(resource)] : [],
    ...kept.length > 0 ? [crRule(kept, scope)] : [],
    ...resource.namespaced ? entries.flatMap((served) => barredNamespaceRule(served, scope) ?? []) : [],
  ];
  return [
    ...rules.length > 0 ? pairOf({ name: ownName, labels }, rules) : [],
    ...kept.length > 0 && resource.namespaced
      ? pairOf({ name: namespacesName, labels }, [namespaceRule(kept, scope)], resource)
      : [],
  ];
}

/** The name is read from the object, since a request for a whole collection has none. */
function crdRule(resource: ApiResource): Rule {
  return {
    target: CRDS,
    operations: ["DELETE"],
    refusesIf: [`oldObject.metadata.name == ${celValue(resourceName(resource))}`, isProtected("oldObject")],
    message: celValue(`This CRD is protected from deletion, which would delete every ${resource.kind}. ${ON_PURPOSE}`),
  };
}

function crRule(entries: readonly ServedEntry[], scope: Scope): Rule {
  const { resource } = entries[0]!;
  const goesWithNamespace = `has(namespaceObject.metadata.deletionTimestamp) && ${allowsDeletion("namespaceObject")}`;
  return {
    target: resource,
    operations: ["DELETE"],
    refusesIf: [
      isSelected("oldObject", entries, scope),
      isProtected("oldObject"),
      ...resource.namespaced ? [`!(${goesWithNamespace})`] : [],
    ],
    message: celValue(`This ${resource.kind} is protected from deletion. ${ON_PURPOSE}`),
  };
}

/** A namespace that is being deleted keeps a protected CR, but loses the CR's children and their data. */
function namespaceRule(entries: readonly ServedEntry[], scope: Scope): Rule {
  const before = `This namespace holds the ${entries[0]!.resource.kind} "`;
  const advice = `To delete all that it holds, first annotate the namespace with ${ALLOW_DELETION}=true`;
  const holdsProtected = [isSelected("params", entries, scope), isProtected("params")];
  return {
    target: NAMESPACES,
    operations: ["DELETE"],
    refusesIf: ["params != null", isProtected("oldObject"), ...holdsProtected],
    message: `${celValue(before)} + string(params.metadata.name) + ${celValue(`", which is protected. ${advice}`)}`,
  };
}

/** Refuses CRs in barred namespaces, but lets one that is already there lose its finalizers and be deleted. */
function barredNamespaceRule(served: ServedEntry, scope: Scope): Rule | undefined {
  const { entry: { protection }, resource } = served;
  if (!protection?.namespaces) return undefined;
  const { allowed, restricted } = protection.namespaces;
  const barred = [matchesAny(restricted), ...allowed.map((globs) => `!${matchesAny(globs)}`)];
  const limits = [
    ...allowed.map((globs) => `allowedNamespaces (${globs.join(", ")})`),
    ...restricted.length > 0 ? [`restrictedNamespaces (${restricted.join(", ")})`] : [],
  ];
  return {
    target: resource,
    operations: ["CREATE", "UPDATE"],
    refusesIf: [
      barred.join(" || "),
      isSelected("object", [served], scope),
      ...exemptionConditions().map(({ expression }) => String(expression)),
    ],
    message: celValue(`This namespace is barred to the kind ${resource.kind} by ${limits.join(" and ")}`),
  };
}

/** The loader lets a glob hold only what a namespace's name can, and its two wildcards. */
function matchesAny(globs: readonly string[]): string {
  const patterns = globs.map((glob) => glob.replaceAll("*", ".*").replaceAll("?", "."));
  return `request.namespace.matches(${celValue(`^(${patterns.join("|")})$`)})`;
}

function isSelected(object: string, entries: readonly ServedEntry[], { namespaces }: Scope): string {
  const of = { object, namespace: `${object}.metadata.namespace`, version: `${object}.apiVersion.split("/")[1]` };
  return entries
    .map(({ entry, resource }) => celSelects(selectionOf(entry, resource, namespaces), resource.version, of))
    .join(" || ");
}

/** Whether the object is protected. A terminating one is not, since Kubernetes must be able to delete it again. */
function isProtected(object: string): string {
  return `!has(${object}.metadata.deletionTimestamp) && !${allowsDeletion(object)}`;
}

function allowsDeletion(object: string): string {
  return `(${celField(`dyn(${object}.metadata)`, ["annotations", ALLOW_DELETION], '""')} == "true")`;
}

/** With `lookedUp`, the API server tries the rules with each object of that kind in the request's namespace. */
function pairOf(metadata: KubeObject["metadata"], rules: readonly Rule[], lookedUp?: ApiResource): KubeObject[] {
  const apiVersion = apiVersionOf(POLICIES);
  const policy = {
    // A kind that can't be read must not stop the deletion of every namespace in the cluster.
    failurePolicy: lookedUp ? "Ignore" : "Fail",
    ...lookedUp && { paramKind: { apiVersion: apiVersionOf(lookedUp), kind: lookedUp.kind } },
    matchConstraints: {
      matchPolicy: "Equivalent",
      namespaceSelector: {},
      objectSelector: {},
      resourceRules: rules.map(({ target, operations }) => ({
        apiGroups: [target.group],
        apiVersions: ["*"],
        resources: [target.plural],
        operations: [...operations],
        scope: "*",
      })),
    },
    validations: rules.map(validationOf),
  };
  const binding = {
    policyName: metadata.name,
    ...lookedUp && { paramRef: { selector: {}, parameterNotFoundAction: "Allow" } },
    validationActions: ["Deny"],
  };
  return [
    { apiVersion, kind: POLICIES.kind, metadata, spec: policy },
    { apiVersion, kind: BINDINGS.kind, metadata, spec: binding },
  ];
}

function validationOf({ target, operations, refusesIf, message }: Rule): JsonObject {
  const tests = [
    `request.resource.resource == ${celValue(target.plural)}`,
    `request.operation in ${celValue(operations)}`,
    ...refusesIf,
  ];
  const expression = `!(${tests.map((test) => `(${test})`).join(" && ")})`;
  return { expression, messageExpression: message, reason: "Forbidden" };
}
