// Compiles `hooks.reads`: what a hook's client may read. Permissions and `deny` rules have to be known before it runs.
import type { Compiler } from "../expression/compiler.ts";
import type { Place } from "../expression/errors.ts";
import type { Value } from "../expression/expression.ts";
import { quote } from "../katalog/diagnostics.ts";
import { itemsAt, type SourceNode, textAt } from "../katalog/source.ts";
import { findBuiltinKinds } from "../kube/builtin-kinds.ts";
import { splitApiVersion } from "../kube/objects.ts";
import { groupKindOf, NAMESPACE } from "../metadata/marks.ts";
import { nameProblem } from "../metadata/names.ts";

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
    const query = { ...splitApiVersion(apiVersion), kind };
    function fixed(key: string, groupKind: string): Value | undefined {
      const [text, value] = [textAt(node, key), compiler.valueAt(node, key, field)];
      const problem = text && nameProblem(text, groupKind);
      if (problem) compiler.diagnostics.error(value!.origin, `${quote(text)} is not a valid ${key}: ${problem}`);
      return value;
    }
    const [name, namespace] = [fixed("name", groupKindOf(query)), fixed("namespace", NAMESPACE)];
    if (namespace && findBuiltinKinds(query)[0]?.resource.namespaced === false) {
      compiler.diagnostics.error(namespace.origin, `A ${kind} has no namespace, so this would limit nothing`);
    }
    return [{ field, origin: node.origin, kind: query, name, namespace }];
  });
}
