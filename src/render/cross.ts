// Reads other objects for `cross` and for copies, within the namespace rules.
import type { Json } from "../common/json.ts";
import type { CrossRead } from "../compile/cross.ts";
import type { Gate } from "../compile/rules.ts";
import type { Entry } from "../katalog/katalog.ts";
import { mapOf, STRING } from "../kube/field-type.ts";
import { keyOf, type KubeObject, type ObjectName } from "../kube/objects.ts";
import type { KindInfo } from "../kube/openapi.ts";
import { asAccepted } from "./denials.ts";
import { Pending, type Place, RenderError } from "../expression/errors.ts";
import { evaluate, evaluateText, type Scope } from "../expression/evaluate.ts";
import type { Value } from "../expression/expression.ts";
import { groupKindOf, NAMESPACE } from "../metadata/marks.ts";
import { nameProblem } from "../metadata/names.ts";
import { isFixed, namespaceError, namespaceProblem } from "./namespace-rules.ts";
import { isChosen, mayChoose, notOffered } from "./offered-objects.ts";
import { checkField, WITHIN_SELECTOR } from "../expression/access-limits.ts";
import { matchesQuery, type World } from "./world.ts";

interface Reader {
  entry: Entry;
  cr: KubeObject;
  world: World;
}

/** What `.cross.<as>` is: an object, a list, or undefined while there is none. */
export function readCross(
  read: CrossRead,
  scope: Scope,
  reader: Reader & { gates: readonly Gate[] },
): Json | undefined {
  const kind = reader.world.findKind(read.kind);
  if (!kind) return undefined;
  try {
    const namespace = sourceNamespace(kind, read.namespace, read, scope, reader);
    const name = evaluateText(read.name, scope);
    const accepted = (object: KubeObject | undefined) => object && asAccepted(reader.gates, object, reader.world);
    if (!read.matchLabels) return name ? accepted(readOne(kind, { name, namespace }, read.name!, reader)) : undefined;
    const labels = evaluate(read.matchLabels, mapOf(STRING), { ...scope, limits: WITHIN_SELECTOR });
    checkField("matchLabels", read.matchLabels, labels, WITHIN_SELECTOR);
    const isAllowed = ({ metadata }: KubeObject) =>
      namespace !== undefined || !metadata.namespace ||
      !namespaceProblem(reader.entry, reader.cr, { namespace: metadata.namespace, fixed: false, role: "source" });
    const needsOffer = isChosen(read.name) || isChosen(read.matchLabels);
    const query = { namespace, name, labels: labels as Record<string, string> };
    return reader.world.read(kind, query)
      .filter((object) => isAllowed(object) && (!needsOffer || mayChoose(object, reader)))
      .flatMap((object) => accepted(object) ?? []).filter((object) => matchesQuery(object, query))
      .sort((a, b) => keyOf(a.metadata) < keyOf(b.metadata) ? -1 : 1);
  } catch (error) {
    if (error instanceof Pending) return undefined;
    throw error;
  }
}

/** The namespace to read from, once the namespace rules have allowed it. */
export function sourceNamespace(
  kind: KindInfo,
  declared: Value | undefined,
  place: Place,
  scope: Scope,
  { entry, cr }: Reader,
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
export function readOne(
  kind: KindInfo,
  { name, namespace }: ObjectName,
  declared: Value,
  reader: Reader,
): KubeObject | undefined {
  if (kind.resource.namespaced && !namespace) {
    throw new RenderError(declared, `Name the namespace of the ${kind.resource.kind}: a cluster-scoped CR has none`);
  }
  // No object has such a name, and it must not get into a request's path or selector.
  if (nameProblem(name, groupKindOf(kind.resource))) return undefined;
  const [found] = reader.world.read(kind, { name, namespace });
  if (found && isChosen(declared) && !mayChoose(found, reader)) throw notOffered(found, declared, reader.cr);
  return found;
}
