// The files that an entry names: its CRD, its samples and its hooks.
import { realpathSync } from "node:fs";
import { isAbsolute, relative, sep } from "node:path";
import { itemsAt, nodeAt, type ScalarNode, type SourceNode } from "../katalog/source.ts";

const REFERENCE_PATHS = [["crdFile"], ["crFiles"], ["operatorBox", "hooks", "module"]] as const;

export function referencesOf(entry: SourceNode): ScalarNode[] {
  return REFERENCE_PATHS.flatMap((path) => [nodeAt(entry, ...path), ...itemsAt(entry, ...path)])
    .filter((node) => node?.kind === "scalar");
}

/** Whether `path` is in `root`, once links have been followed. */
export function isInside(root: string, path: string): boolean {
  const [realRoot, realPath] = [realOf(root), realOf(path)];
  const way = realRoot && realPath ? relative(realRoot, realPath) : relative(root, path);
  return way.split(sep)[0] !== ".." && !isAbsolute(way);
}

function realOf(path: string): string | undefined {
  try {
    return realpathSync(path);
  } catch {
    return undefined;
  }
}
