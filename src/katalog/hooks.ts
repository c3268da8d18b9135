import { statSync } from "node:fs";
import { parseDuration } from "../common/duration.ts";
import type { JsonObject } from "../common/json.ts";
import { type Diagnostics, quote } from "./diagnostics.ts";
import { referencedPath } from "./files.ts";
import type { HookSettings } from "./katalog.ts";
import { hooks, mebibytes } from "./shape/hooks.ts";
import { nodeAt, type ScalarNode, type SourceNode, toJson } from "./source.ts";

/** Reads an `operatorBox.hooks` whose shape has been checked. The module is found, but not loaded. */
export function readHooks(node: SourceNode, diagnostics: Diagnostics): HookSettings {
  const { timeout, memory } = hooks.parse(toJson(node));
  const reference = nodeAt(node, "module") as ScalarNode;
  const module = referencedPath(reference);
  if (!isFile(module)) {
    const hint = "Name a TypeScript or JavaScript file. A path starts from the folder of the file that names it";
    diagnostics.error(reference.origin, `There is no hooks module ${quote(reference.text)}`, hint);
  }
  const args = nodeAt(node, "args");
  return {
    module,
    timeoutMs: parseDuration(timeout)!,
    memoryMb: mebibytes(memory),
    args: args ? toJson(args) as JsonObject : {},
    origin: reference.origin,
  };
}

function isFile(path: string): boolean {
  try {
    return statSync(path).isFile();
  } catch {
    return false;
  }
}
