// Finds the paths that affect an entry's children by searching its text, since merging comes before compiling.
import { canonicalJson } from "../common/json.ts";
import { declaredChildren, identityOf } from "../katalog/declared-children.ts";
import { nodeAt, type SourceNode, toJson } from "../katalog/source.ts";

const PATH = /\b(?:vars|spec|metadata)(?:\.[\w-]+)+/g;

/** Tells whether a path is read by a child's conditions, loop or name, directly or through variables. */
export function decidersOf(entry: SourceNode): (path: string) => boolean {
  const pathsIn = (text: string) => text.match(PATH) ?? [];
  const textOf = (node: SourceNode | undefined) => node ? canonicalJson(toJson(node)) : "";
  const read = new Set(
    declaredChildren(entry).flatMap(({ node }) =>
      pathsIn([identityOf(node), textOf(nodeAt(node, "when")), textOf(nodeAt(node, "anyOf"))].join())
    ),
  );
  for (const path of read) {
    const [root, name] = path.split(".");
    if (root === "vars") pathsIn(textOf(nodeAt(entry, "operatorBox", "vars", name!))).forEach((more) => read.add(more));
  }
  return (path) => [...read].some((other) => `${other}.`.startsWith(`${path}.`) || path.startsWith(`${other}.`));
}
