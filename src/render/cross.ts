import type { Json } from "../common/json.ts";
import { suggestion } from "../common/suggest.ts";
import type { Entry } from "../katalog/katalog.ts";
import { itemsAt, nodeAt, type SourceNode, textAt } from "../katalog/source.ts";
import type { KindQuery } from "../kube/builtin-kinds.ts";
import { mapOf, STRING } from "../kube/field-type.ts";
import { keyOf, type KubeObject, type ObjectName, splitApiVersion } from "../kube/objects.ts";
import type { KindInfo } from "../kube/openapi.ts";
import type { Compiler } from "../expression/compiler.ts";
import { asAccepted, type Gate } from "./denials.ts";
import { Pending, type Place, RenderError } from "../expression/errors.ts";
import { evaluate, evaluateText, type Scope } from "../expression/evaluate.ts";
import { type Path, readsOf, type Value } from "../expression/expression.ts";
import { groupKindOf, NAMESPACE } from "../metadata/marks.ts";
import { nameProblem } from "../metadata/names.ts";
import { isFixed, namespaceError, namespaceProblem } from "./namespace-rules.ts";
import { isChosen, mayChoose, notOffered } from "./offers.ts";
import { checkField, WITHIN_SELECTOR } from "../expression/widening.ts";
import { matchesQuery, type World } from "./world.ts";

export interface CrossRead extends Place {
  readonly as: string;
  readonly kind: KindQuery;
  readonly name?: Value;
  readonly namespace?: Value;
  readonly matchLabels?: Value;
  readonly reads: readonly Path[];
}

export function compileCross(box: SourceNode | undefined, entries: readonly Entry[], compiler: Compiler): CrossRead[] {
  const names = new Set<string>();
  return itemsAt(box, "cross").flatMap((node, index) => {
    const field = `cross[${index}]`;
    const kind = kindRead(node, entries, compiler);
    const as = textAt(node, "as");
    if (!as) return [];
    if (names.has(as)) compiler.diagnostics.error(node.origin, `Two reads are named "${as}"`, 'Set a different "as"');
    names.add(as);
    const [name, namespace, matchLabels] = ["name", "namespace", "matchLabels"].map((key) =>
      compiler.valueAt(nodeAt(node, "selector"), key, `${field}.selector`)
    );
    return [{
      field,
      origin: node.origin,
      as,
      kind,
      name,
      namespace,
      matchLabels,
      reads: readsOf(name, namespace, matchLabels),
    }];
  });
}

function kindRead(node: SourceNode, entries: readonly Entry[], compiler: Compiler): KindQuery {
  const [crd, apiVersion] = [textAt(node, "crd"), textAt(node, "apiVersion")];
  if (crd === undefined) return { ...apiVersion && splitApiVersion(apiVersion), kind: textAt(node, "kind") };
  const entry = entries.find(({ name }) => name === crd);
  if (!entry) {
    const hint = suggestion(crd, entries.map(({ name }) => name));
    compiler.diagnostics.error(nodeAt(node, "crd")?.origin, `No enabled entry is named "${crd}"`, hint);
  }
  return entry?.apiTypes ?? {};
}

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
    const labels = evaluate(read.matchLabels, mapOf(STRING), { ...scope, narrowing: WITHIN_SELECTOR });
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
