// Finds where an object names others. Kubernetes has no marker for that, but its field names follow conventions, which
// custom kinds keep too: `secretName`, `configMapKeyRef`, `imagePullSecrets`, or a map with `kind` and `name`.
import { asList, entriesOf, getKey, isObject, type Json } from "../common/json.ts";
import type { ApiResource, KubeObject, ObjectName } from "../kube/objects.ts";

export interface Reference extends ObjectName {
  /** What the object says of the other's kind: the kind itself, its plural, or a field's name without its suffix. */
  readonly by: "kind" | "plural" | "field";
  readonly word: string;
}

const SUFFIX = /(Key)?(Ref|Name|Selector)?s?$/;
const KIND_OF_WORD = new Map([
  ["claim", "persistentvolumeclaim"],
  ["backend", "service"],
  ["volume", "persistentvolume"],
]);

/** A reference without a namespace is from a cluster-scoped object, and may mean any. */
export function referencesIn({ metadata: { namespace: home }, ...content }: KubeObject): Reference[] {
  const found: Reference[] = [];
  function visit(value: Json | undefined, field: string): void {
    if (Array.isArray(value)) return value.forEach((item) => visit(item, field));
    const [name, kind] = isObject(value) ? [value.name, value.kind] : [value];
    if (typeof name === "string") {
      const namespace = String(getKey(value, "namespace") ?? "") || home;
      if (typeof kind === "string") found.push({ by: "kind", word: kind, name, namespace });
      else found.push({ by: "field", word: wordOf(field), name, namespace });
    }
    if (!isObject(value)) return;
    for (const plural of value.resourceNames ? asList(value.resources) : []) {
      const word = String(plural).split("/")[0]!;
      for (const name of asList(value.resourceNames)) {
        found.push({ by: "plural", word, name: String(name), namespace: home });
      }
    }
    for (const [key, item] of entriesOf(value)) visit(item, key);
  }
  for (const [key, value] of entriesOf(content)) visit(value, key);
  return found;
}

function wordOf(field: string): string {
  const word = field.replace(SUFFIX, "");
  return KIND_OF_WORD.get(word) ?? word.toLowerCase();
}

export function isOfKind({ by, word }: Reference, { kind, plural }: Pick<ApiResource, "kind" | "plural">): boolean {
  if (by === "plural") return word === plural || word === "*";
  return by === "kind" ? word === kind : [word, `${word}s`].some((form) => form.endsWith(kind.toLowerCase()));
}

export function refersToObject(reference: Reference, resource: ApiResource, { name, namespace }: ObjectName): boolean {
  return reference.name === name && isOfKind(reference, resource) &&
    (!namespace || !reference.namespace || namespace === reference.namespace);
}
