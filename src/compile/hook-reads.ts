// Compiles `hooks.reads`: what a hook's client may read. Permissions and `deny` rules have to be known before it runs.
import type { Compiler } from "../expression/compiler.ts";
import type { Place } from "../expression/errors.ts";
import type { Value } from "../expression/expression.ts";
import { itemsAt, type SourceNode, textAt } from "../katalog/source.ts";
import { splitApiVersion } from "../kube/objects.ts";

export interface HookRead extends Place {
  readonly kind: { readonly group: string; readonly version: string; readonly kind: string };
  /** Literals, where the Katalog fixes them. */
  readonly name?: Value;
  readonly namespace?: Value;
}

export function compileHookReads(entry: SourceNode, compiler: Compiler): HookRead[] {
  return itemsAt(entry, "operatorBox", "hooks", "reads").flatMap((node, index) => {
    const field = `hooks.reads[${index}]`;
    const [apiVersion, kind] = [textAt(node, "apiVersion"), textAt(node, "kind")];
    if (!apiVersion || !kind) return [];
    const [name, namespace] = ["name", "namespace"].map((key) => compiler.valueAt(node, key, field));
    return [{ field, origin: node.origin, kind: { ...splitApiVersion(apiVersion), kind }, name, namespace }];
  });
}
