// Works out which objects a CR's declarations stand for, before any of their contents is rendered.
import { getPath, type JsonObject } from "../common/json.ts";
import { literalGroupKind } from "../compile/child-declaration.ts";
import type { LinkedChild } from "../compile/child-graph.ts";
import { AwaitsHook, Pending, recover, RenderError } from "../expression/errors.ts";
import { bind, evaluate, evaluateText, iterate, type Scope } from "../expression/evaluate.ts";
import { guardReads, literalText, type Value } from "../expression/expression.ts";
import type { Entry } from "../katalog/katalog.ts";
import { listOf, STRING } from "../kube/field-type.ts";
import { keyOf, type KubeObject, type ObjectName, splitApiVersion } from "../kube/objects.ts";
import type { KindInfo } from "../kube/openapi.ts";
import { authorityName } from "../metadata/certificate.ts";
import { groupKindOf, NAMESPACE } from "../metadata/marks.ts";
import { fitName, nameProblem } from "../metadata/names.ts";
import { withRotation } from "../metadata/rotation.ts";
import { MAX_CHILDREN } from "../metadata/state.ts";
import { missingListOf } from "./certainty.ts";
import { isFixed, namespaceError } from "./namespace-rules.ts";
import { withPods } from "./pods.ts";
import type { World } from "./world.ts";

export interface Target {
  readonly kind: KindInfo;
  readonly groupKind: string;
  readonly name: ObjectName;
  /** Unique across kinds. */
  readonly key: string;
  readonly live?: KubeObject;
}

/** One element of one declaration. */
export interface Candidate {
  readonly declaration: LinkedChild;
  /** What `forEach` adds to the scope. */
  readonly bindings?: JsonObject;
  readonly target?: Target;
  /** The live object with its pods or its rotation, where it has those. */
  readonly enriched?: KubeObject;
  /** Why there is no target, or why it may not be used. It matters only if the candidate isn't skipped. */
  readonly obstacle?: Pending | RenderError;
  /** What the target would be, where a condition on a hook that has not run decides whether there is one. */
  readonly possibleTarget?: Target;
  /** Set where the kind is known, even if the name isn't. */
  readonly groupKind?: string;
  /** Set where `forEach` itself failed, so there are no elements to judge conditions on. */
  readonly isWholeLoop?: boolean;
}

export class KindMissing extends Pending {}

/** A loop waits for its list, and it is certain that there is none. So it has no children meanwhile. */
export class NoElements extends Pending {}

/** The CR that is being rendered, with its entry and its World. */
export interface Subject {
  readonly entry: Entry;
  readonly cr: KubeObject;
  readonly world: World;
  /** Goes into default names, before the shorthand's suffix. */
  readonly infix?: string;
}

export function childKey(groupKind: string, name: ObjectName): string {
  return `${groupKind} ${keyOf(name)}`;
}

export function scopeOf(candidate: Candidate, scope: Scope): Scope {
  return candidate.bindings ? bind(scope, candidate.bindings) : scope;
}

export function candidatesOf(declaration: LinkedChild, scope: Scope, subject: Subject): Candidate[] {
  const candidates = namedCandidates(declaration, scope, subject);
  const awaited = scope.needsHook?.(guardReads(declaration.guard));
  if (!awaited) return candidates;
  // The child may turn out to be skipped, so neither its name nor a fault in it counts yet.
  return candidates.map(({ target, ...rest }) => ({
    ...rest,
    possibleTarget: target,
    obstacle: new AwaitsHook(awaited),
  }));
}

function namedCandidates(declaration: LinkedChild, scope: Scope, subject: Subject): Candidate[] {
  const { forEach } = declaration;
  if (!forEach) return elementCandidates({ declaration }, scope, subject);
  let elements: JsonObject[];
  try {
    // `.value` belongs to the loop, so a field of that name on the CR must not show through.
    elements = elementsOf(forEach.over, scope, () => iterate(forEach, scope)).map((bindings) => ({
      value: null,
      ...bindings,
    }));
  } catch (error) {
    return [{ declaration, obstacle: asObstacle(error), groupKind: literalGroupKind(declaration), isWholeLoop: true }];
  }
  checkCount(elements.length, declaration);
  const candidates: Candidate[] = [];
  for (const bindings of elements) {
    candidates.push(...elementCandidates({ declaration, bindings }, bind(scope, bindings), subject));
    checkCount(candidates.length, declaration);
  }
  return candidates;
}

function elementsOf<T>(over: Value, scope: Scope, list: () => T[]): T[] {
  return recover(list, Pending, (cause) => {
    const path = cause instanceof AwaitsHook ? undefined : missingListOf(over, scope);
    if (!path) throw cause;
    // An object whose author has emptied a list is often stored without it.
    if (path[0] === "cross" && path[2] !== "status" && getPath(scope.data, path.slice(0, 2))) return [];
    throw new NoElements(cause.message);
  });
}

export function checkCount(count: number, declaration: LinkedChild): void {
  if (count > MAX_CHILDREN) throw new RenderError(declaration, `A render is limited to ${MAX_CHILDREN} children`);
}

function asObstacle(error: unknown): Pending | RenderError {
  if (error instanceof Pending || error instanceof RenderError) return error;
  throw error;
}

function elementCandidates(candidate: Candidate, scope: Scope, subject: Subject): Candidate[] {
  const { declaration } = candidate;
  try {
    const kind = kindOf(declaration, scope, subject.world);
    const groupKind = groupKindOf(kind.resource);
    const declared = nameOf(declaration, kind, scope, subject);
    const name = declaration.isAuthority ? authorityName(declared) : declared;
    const namespaces = namespacesOf(declaration, kind, scope, subject.cr);
    checkCount(namespaces.length, declaration);
    return namespaces.map((namespace) => {
      const target = { kind, groupKind, name: { name, namespace }, key: childKey(groupKind, { name, namespace }) };
      const obstacle = placementProblem(declaration, target, subject);
      const live = subject.world.child(kind, target.name);
      const enriched = live && enrich(declaration, live, subject.world);
      return { ...candidate, groupKind, obstacle, enriched, target: { ...target, live } };
    });
  } catch (error) {
    return [{ ...candidate, obstacle: asObstacle(error), groupKind: literalGroupKind(declaration) }];
  }
}

function enrich({ showsPods, ages, id }: LinkedChild, live: KubeObject, world: World): KubeObject | undefined {
  return ages && id ? withRotation(live) : showsPods ? withPods(live, world) : undefined;
}

function kindOf(declaration: LinkedChild, scope: Scope, world: World): KindInfo {
  const [apiVersion, kind] = [evaluateText(declaration.apiVersion, scope), evaluateText(declaration.kind, scope)];
  if (!apiVersion || !kind) throw new RenderError(declaration, 'The manifest needs "apiVersion" and "kind"');
  const found = world.findKind({ ...splitApiVersion(apiVersion), kind });
  if (!found) throw new KindMissing(`the kind ${kind} (${apiVersion}) to be installed`);
  return found;
}

function nameOf(declaration: LinkedChild, { resource }: KindInfo, scope: Scope, { cr, infix = "" }: Subject): string {
  const groupKind = groupKindOf(resource);
  const name = evaluateText(declaration.name, scope);
  if (name === undefined) {
    if (!declaration.shorthand) {
      throw new RenderError(declaration.name ?? declaration, 'The manifest needs "metadata.name"');
    }
    const prefix = !resource.namespaced && cr.metadata.namespace ? `${cr.metadata.namespace}-` : "";
    return fitName(`${prefix}${cr.metadata.name}${infix}${declaration.shorthand.suffix}`, groupKind);
  }
  const problem = nameProblem(name, groupKind);
  if (!problem) return name;
  const message = `${quote(name)} is not a valid ${resource.kind} name: ${problem} (see dnsName)`;
  throw new RenderError(declaration.name!, message);
}

function namespacesOf(declaration: LinkedChild, kind: KindInfo, scope: Scope, cr: KubeObject): (string | undefined)[] {
  if (!kind.resource.namespaced) return [undefined];
  const { toNamespaces } = declaration;
  const namespaces = toNamespaces
    ? elementsOf(toNamespaces, scope, () => (evaluate(toNamespaces, listOf(STRING), scope) ?? []) as string[])
    : [evaluateText(declaration.namespace, scope) || cr.metadata.namespace];
  for (const namespace of namespaces) {
    const place = declaration.toNamespaces ?? declaration.namespace ?? declaration;
    if (namespace === undefined) throw new RenderError(place, 'It needs a "namespace": a cluster-scoped CR has none');
    const problem = nameProblem(namespace, NAMESPACE);
    if (problem) throw new RenderError(place, `${quote(namespace)} is not a valid namespace: ${problem}`);
  }
  return [...new Set(namespaces)];
}

function placementProblem(declaration: LinkedChild, target: Target, subject: Subject): RenderError | undefined {
  const { entry, cr, world } = subject;
  if (target.key === childKey(groupKindOf(world.kind.resource), cr.metadata)) {
    const problem = `It is the ${cr.kind} itself, which can't be its own child. Rename it, or use a mutation rule`;
    return new RenderError(declaration.name ?? declaration, problem);
  }
  const isNamespace = target.groupKind === NAMESPACE;
  const namespace = isNamespace ? target.name.name : target.name.namespace;
  if (namespace === undefined) return undefined;
  const declared = isNamespace ? declaration.name : declaration.toNamespaces ?? declaration.namespace;
  const place = declared ?? declaration;
  if (!isNamespace && world.namespaces && !world.namespaces.includes(namespace)) {
    const problem = `Namespace "${namespace}" is outside this runtime's --namespace (${world.namespaces.join(", ")})`;
    return new RenderError(place, problem, "NamespaceNotAllowed");
  }
  // Making a new namespace reaches nobody's data; taking over an existing one would.
  const fixed = (isNamespace && !declaration.options.adopt) || isChosenByAuthor(declared, namespace);
  return namespaceError(entry, cr, { namespace, fixed, role: "target", place });
}

function isChosenByAuthor(declared: Value | undefined, namespace: string): boolean {
  if (declared?.kind === "list" && declared.items.some((item) => literalText(item) === namespace)) return true;
  return isFixed(declared);
}

function quote(text: string): string {
  return JSON.stringify(text.length > 80 ? `${text.slice(0, 80)}…` : text);
}
