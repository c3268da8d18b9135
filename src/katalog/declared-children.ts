// An entry's children as they are written, for comparing two versions of it.
import { canonicalJson } from "../common/json.ts";
import { quote } from "./diagnostics.ts";
import { BLOCKS, OTHER_LISTS } from "./shape/children.ts";
import { entriesAt, itemsAt, nodeAt, type SourceNode, textAt, toJson } from "./source.ts";

interface DeclaredChild {
  /** The list that it is in, such as `deployments`. */
  readonly list: string;
  readonly node: SourceNode;
}

export function declaredChildren(entry: SourceNode): DeclaredChild[] {
  return BLOCKS.flatMap((block) => [...entriesAt(entry, "operatorBox", block)]).flatMap(([list, { value }]) =>
    OTHER_LISTS.includes(list)
      ? []
      : itemsAt(value).filter(({ kind }) => kind === "map").map((node) => ({ list, node }))
  );
}

/** What holds a child's name and namespace, in any of its three forms. */
function metadataOf(child: SourceNode): SourceNode {
  return nodeAt(nodeAt(child, "manifest") ?? child, "metadata") ?? child;
}

/** As written. Undefined for the default name. */
export function nameOf(child: SourceNode): string | undefined {
  return textAt(metadataOf(child), "name");
}

/** The same for two children of one list that stand for the same objects. */
export function identityOf(child: SourceNode): string {
  const parts = [
    nodeAt(nodeAt(child, "manifest") ?? child, "kind"),
    ...["name", "namespace"].map((key) => nodeAt(metadataOf(child), key)),
    ...["toNamespaces", "forEach"].map((key) => nodeAt(child, key)),
  ];
  return canonicalJson(parts.map((part) => part ? toJson(part) : null));
}

export function describeChild(child: SourceNode): string {
  const name = textAt(child, "id") ?? nameOf(child);
  return name === undefined ? "the one with the default name" : quote(name);
}

/** The children of `before` whose objects `after` doesn't declare. */
export function childrenLost(before: SourceNode, after: SourceNode): DeclaredChild[] {
  const keyOf = ({ list, node }: DeclaredChild) => `${list} ${identityOf(node)}`;
  const kept = new Set(declaredChildren(after).map(keyOf));
  return declaredChildren(before).filter((child) => !kept.has(keyOf(child)));
}
