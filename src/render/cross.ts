// Reads other objects for `cross` and for copies, within the namespace rules.
import type { Json } from "../common/json.ts";
import type { CrossRead } from "../compile/cross.ts";
import type { Gate } from "../compile/rules.ts";
import { checkField, WITHIN_SELECTOR } from "../expression/access-limits.ts";
import { Pending, type Place, RenderError } from "../expression/errors.ts";
import { evaluate, evaluateText, type Scope } from "../expression/evaluate.ts";
import type { Value } from "../expression/expression.ts";
import { mapOf, STRING } from "../kube/field-type.ts";
import { keyOf, type KubeObject, type ObjectName } from "../kube/objects.ts";
import type { KindInfo } from "../kube/openapi.ts";
import { groupKindOf, NAMESPACE } from "../metadata/marks.ts";
import { nameProblem } from "../metadata/names.ts";
import type { Candidate, Subject } from "./candidates.ts";
import { asAccepted } from "./denials.ts";
import { isFixed, namespaceError, namespaceProblem } from "./namespace-rules.ts";
import { isChosen, mayChoose, notOffered } from "./offered-objects.ts";
import { matchesQuery } from "./world.ts";

export interface CrossResult {
  /** What `.cross.<as>` is: an object, a list, or undefined while there is none. */
  readonly value?: Json;
  /** It may exist all the same: its kind isn't installed, or its rules deny it. */
  readonly isHidden?: boolean;
}

/** Its selector may throw `Pending`. */
export function readCross(read: CrossRead, scope: Scope, reader: Subject, gates: readonly Gate[]): CrossResult {
  const kind = reader.world.findKind(read.kind);
  if (!kind) return { isHidden: true };
  const namespace = sourceNamespace(kind, read.namespace, read, scope, reader);
  const name = evaluateText(read.name, scope);
  const accepted = (object: KubeObject | undefined) => object && asAccepted(gates, object, reader.world);
  if (!read.matchLabels) {
    const found = name ? readOne(kind, { name, namespace }, read.name!, reader) : undefined;
    const value = accepted(found);
    return { value, isHidden: found && !value };
  }
  const labels = read.labels ?? evaluate(read.matchLabels, mapOf(STRING), { ...scope, limits: WITHIN_SELECTOR });
  if (!read.labels) checkField("matchLabels", read.matchLabels, labels, WITHIN_SELECTOR);
  const isAllowed = ({ metadata }: KubeObject) =>
    namespace !== undefined || !metadata.namespace ||
    !namespaceProblem(reader.entry, reader.cr, { namespace: metadata.namespace, fixed: false, role: "source" });
  const needsOffer = isChosen(read.name) || isChosen(read.matchLabels);
  const query = { namespace, name, labels: labels as Record<string, string> };
  const value = reader.world.read(kind, query)
    .filter((object) => isAllowed(object) && (!needsOffer || mayChoose(object, reader)))
    .flatMap((object) => accepted(object) ?? []).filter((object) => matchesQuery(object, query))
    .sort((a, b) => keyOf(a.metadata) < keyOf(b.metadata) ? -1 : 1);
  return { value };
}

/** The object that a child copies, if it is a copy. Throws `Pending` while that is missing. */
export function sourceOf({ declaration, target }: Candidate, scope: Scope, subject: Subject): KubeObject | undefined {
  if (!declaration.source || !target) return undefined;
  const name = evaluateText(declaration.source.name, scope)!;
  const namespace = sourceNamespace(target.kind, declaration.source.namespace, declaration, scope, subject);
  const source = readOne(target.kind, { name, namespace }, declaration.source.name, subject);
  if (!source) throw new Pending(`its source, ${target.kind.resource.kind} ${keyOf({ name, namespace })}`);
  return source;
}

/** The namespace to read from, once the namespace rules have allowed it. */
export function sourceNamespace(
  kind: KindInfo,
  declared: Value | undefined,
  place: Place,
  scope: Scope,
  { entry, cr }: Subject,
): string | undefined {
  if (!kind.resource.namespaced) return undefined;
  const written = evaluateText(declared, scope);
  const namespace = written || cr.metadata.namespace;
  if (!namespace) return undefined;
  const problem = nameProblem(namespace, NAMESPACE);
  if (problem) throw new RenderError(declared ?? place, `"${namespace}" is not a valid namespace: ${problem}`);
  const fixed = !!written && isFixed(declared);
  const refusal = namespaceError(entry, cr, { namespace, fixed, role: "source", place: declared ?? place });
  if (refusal) throw refusal;
  return namespace;
}

/** `declared` is what gave the name. */
export function readOne(kind: KindInfo, wanted: ObjectName, declared: Value, reader: Subject): KubeObject | undefined {
  const { name, namespace } = wanted;
  if (kind.resource.namespaced && !namespace) {
    throw new RenderError(declared, `Name the namespace of the ${kind.resource.kind}: a cluster-scoped CR has none`);
  }
  // No object has such a name, and it must not get into a request's path or selector.
  if (nameProblem(name, groupKindOf(kind.resource))) return undefined;
  const [found] = reader.world.read(kind, { name, namespace });
  if (found && isChosen(declared) && !mayChoose(found, reader)) throw notOffered(found, declared, reader.cr);
  return found;
}
