import { shortHash } from "../common/hash.ts";
import { canonicalJson, type Json } from "../common/json.ts";
import type { HookModule } from "../hooks/modules.ts";
import type { SourceNode } from "../katalog/source.ts";
import type { Plan } from "../plan/plan.ts";

/** The same for two entries that mean the same, wherever and however they were written. */
export function fingerprintOf({ entry, cross }: Plan, modules: readonly HookModule[] = []): string {
  return shortHash(canonicalJson([
    meaningOf(entry.node),
    entry.crd ?? null,
    entry.finalizers,
    cross.map(({ kind }) => ({ ...kind })),
    // Without their paths, since a remote module moves whenever anything that came with it changes.
    modules.map(({ code }) => code),
  ]));
}

function meaningOf(node: SourceNode): Json {
  // `1.10` and `1.1` are one number, but a string field gets the text.
  if (node.kind === "scalar") return `${typeof node.value} ${node.value} ${node.text}`;
  if (node.kind === "list") return node.items.map(meaningOf);
  return Object.fromEntries([...node.entries].map(([key, { value }]) => [key, meaningOf(value)]));
}
