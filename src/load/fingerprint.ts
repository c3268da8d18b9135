import { shortHash } from "../common/hash.ts";
import { canonicalJson, type Json } from "../common/json.ts";
import type { HookModule } from "../hooks/modules.ts";
import { nodeAt, type SourceNode } from "../katalog/source.ts";
import { isNull } from "../katalog/tree.ts";
import type { Revision } from "../compile/revision.ts";

/** The keys of another entry that decide whether its rules deny an object. */
const GATE_KEYS = ["validation", "mutation", "namespace", "labelSelector", "fieldSelector"];

/** The same for two entries that mean the same, wherever and however they were written. */
export function fingerprintOf({ entry, cross, gates }: Revision, modules: readonly HookModule[] = []): string {
  return shortHash(canonicalJson([
    meaningOf(entry.node),
    entry.crd ?? null,
    entry.finalizers,
    cross.map(({ kind }) => ({ ...kind })),
    gates.map(({ entry: { node, apiTypes } }) => [
      { ...apiTypes },
      ...GATE_KEYS.map((key) => nodeAt(node, key)).map((part) => part ? meaningOf(part) : null),
    ]),
    // Without their paths, since a remote module moves whenever anything that came with it changes.
    modules.map(({ code }) => code),
  ]));
}

export function meaningOf(node: SourceNode): Json {
  if (isNull(node)) return null;
  // `1.10` and `1.1` are one number, but a string field gets the text.
  if (node.kind === "scalar") return `${typeof node.value} ${node.value} ${node.text}`;
  if (node.kind === "list") return node.items.map(meaningOf);
  return Object.fromEntries([...node.entries].map(([key, { value }]) => [key, meaningOf(value)]));
}
