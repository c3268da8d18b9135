// Works out which objects a CR's declarations stand for, before any of their contents is rendered.
import type { JsonObject } from "../common/json.ts";
import type { Entry } from "../katalog/katalog.ts";
import { listOf, STRING } from "../kube/field-type.ts";
import { keyOf, type KubeObject, type ObjectName, splitApiVersion } from "../kube/objects.ts";
import type { KindInfo } from "../kube/openapi.ts";
import type { LinkedChild } from "./child-graph.ts";
import { type ChildPlan, declaredKind } from "./child-plan.ts";
import { Pending, RenderError } from "./errors.ts";
import { bind, evaluate, evaluateText, iterate, type Scope } from "./evaluate.ts";
import { literalText, type Value } from "./expression.ts";
import { groupKindOf, NAMESPACE } from "./marks.ts";
import { fitName, nameProblem } from "./names.ts";
import { isFixed, namespaceError } from "./namespace-rules.ts";
import type { World } from "./world.ts";

export const MAX_CHILDREN = 1000;

export interface Target {
  readonly kind: KindInfo;
  readonly groupKind: string;
  readonly name: ObjectName;
  /** Unique across kinds. */
  readonly key: string;
  readonly live?: KubeObject;
}

/** One element of one declaration. */
export interface Slot {
  readonly plan: LinkedChild;
  /** What `forEach` adds to the scope. */
  readonly bindings?: JsonObject;
  readonly target?: Target;
  /** Why there is no target, or why it may not be used. It matters only if the slot isn't skipped. */
  readonly obstacle?: Pending | RenderError;
  /** Set where even the kind is known, but not the name. */
  readonly groupKind?: string;
  /** Set where `forEach` itself failed, so there are no elements to judge conditions on. */
  readonly isWholeLoop?: boolean;
}

export class KindMissing extends Pending {}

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

export function slotsOf(plan: LinkedChild, scope: Scope, subject: Subject): Slot[] {
  if (!plan.forEach) return elementSlots({ plan }, scope, subject);
  let elements: JsonObject[];
  try {
    // `.value` counts as the loop's, so a field of that name on the CR must not show through.
    elements = iterate(plan.forEach, scope).map((bindings) => ({ value: null, ...bindings }));
  } catch (error) {
    return [{ plan, obstacle: asObstacle(error), groupKind: literalGroupKind(plan), isWholeLoop: true }];
  }
  checkCount(elements.length, plan);
  const slots: Slot[] = [];
  for (const bindings of elements) {
    slots.push(...elementSlots({ plan, bindings }, bind(scope, bindings), subject));
    checkCount(slots.length, plan);
  }
  return slots;
}

export function checkCount(count: number, plan: LinkedChild): void {
  if (count > MAX_CHILDREN) throw new RenderError(plan, `A render is limited to ${MAX_CHILDREN} children`);
}

export function literalGroupKind(plan: ChildPlan): string | undefined {
  const kind = declaredKind(plan);
  return kind && groupKindOf(kind);
}

function asObstacle(error: unknown): Pending | RenderError {
  if (error instanceof Pending || error instanceof RenderError) return error;
  throw error;
}

function elementSlots(slot: Slot, scope: Scope, subject: Subject): Slot[] {
  const { plan } = slot;
  try {
    const kind = kindOf(plan, scope, subject.world);
    const groupKind = groupKindOf(kind.resource);
    const name = nameOf(plan, kind, scope, subject);
    const namespaces = namespacesOf(plan, kind, scope, subject.cr);
    checkCount(namespaces.length, plan);
    return namespaces.map((namespace) => {
      const target = { kind, groupKind, name: { name, namespace }, key: childKey(groupKind, { name, namespace }) };
      const obstacle = placementProblem(plan, target, subject);
      return { ...slot, groupKind, obstacle, target: { ...target, live: subject.world.child(kind, target.name) } };
    });
  } catch (error) {
    return [{ ...slot, obstacle: asObstacle(error), groupKind: literalGroupKind(plan) }];
  }
}

function kindOf(plan: LinkedChild, scope: Scope, world: World): KindInfo {
  const [apiVersion, kind] = [evaluateText(plan.apiVersion, scope), evaluateText(plan.kind, scope)];
  if (!apiVersion || !kind) throw new RenderError(plan, 'The manifest needs "apiVersion" and "kind"');
  const found = world.findKind({ ...splitApiVersion(apiVersion), kind });
  if (!found) throw new KindMissing(`the kind ${kind} (${apiVersion}) to be installed`);
  return found;
}

function nameOf(plan: LinkedChild, { resource }: KindInfo, scope: Scope, { cr, infix = "" }: Subject): string {
  const groupKind = groupKindOf(resource);
  const name = evaluateText(plan.name, scope);
  if (name === undefined) {
    if (!plan.shorthand) throw new RenderError(plan.name ?? plan, 'The manifest needs "metadata.name"');
    const prefix = !resource.namespaced && cr.metadata.namespace ? `${cr.metadata.namespace}-` : "";
    return fitName(`${prefix}${cr.metadata.name}${infix}${plan.shorthand.suffix}`, groupKind);
  }
  const problem = nameProblem(name, groupKind);
  if (problem) {
    throw new RenderError(plan.name!, `${quote(name)} is not a valid ${resource.kind} name: ${problem} (see dnsName)`);
  }
  return name;
}

function namespacesOf(plan: LinkedChild, kind: KindInfo, scope: Scope, cr: KubeObject): (string | undefined)[] {
  if (!kind.resource.namespaced) return [undefined];
  const namespaces = plan.toNamespaces
    ? (evaluate(plan.toNamespaces, listOf(STRING), scope) ?? []) as string[]
    : [evaluateText(plan.namespace, scope) || cr.metadata.namespace];
  for (const namespace of namespaces) {
    const place = plan.toNamespaces ?? plan.namespace ?? plan;
    if (namespace === undefined) throw new RenderError(place, 'It needs a "namespace": a cluster-scoped CR has none');
    const problem = nameProblem(namespace, NAMESPACE);
    if (problem) throw new RenderError(place, `${quote(namespace)} is not a valid namespace: ${problem}`);
  }
  return [...new Set(namespaces)];
}

function placementProblem(plan: LinkedChild, target: Target, { entry, cr, world }: Subject): RenderError | undefined {
  if (target.key === childKey(groupKindOf(world.kind.resource), cr.metadata)) {
    const problem = `It is the ${cr.kind} itself, which can't be its own child. Rename it, or use a mutation rule`;
    return new RenderError(plan.name ?? plan, problem);
  }
  const isNamespace = target.groupKind === NAMESPACE;
  const namespace = isNamespace ? target.name.name : target.name.namespace;
  if (namespace === undefined) return undefined;
  const declared = isNamespace ? plan.name : plan.toNamespaces ?? plan.namespace;
  const place = declared ?? plan;
  if (!isNamespace && world.namespaces && !world.namespaces.includes(namespace)) {
    const problem = `Namespace "${namespace}" is outside this runtime's --namespace (${world.namespaces.join(", ")})`;
    return new RenderError(place, problem, "NamespaceNotAllowed");
  }
  // Making a new namespace reaches nobody's data; taking over an existing one would.
  const fixed = (isNamespace && !plan.options.adopt) || isChosenByAuthor(declared, namespace);
  return namespaceError(entry, cr, { namespace, fixed, role: "target", place });
}

function isChosenByAuthor(declared: Value | undefined, namespace: string): boolean {
  if (declared?.kind === "list" && declared.items.some((item) => literalText(item) === namespace)) return true;
  return isFixed(declared);
}

function quote(text: string): string {
  return JSON.stringify(text.length > 80 ? `${text.slice(0, 80)}…` : text);
}
