// Lays a Komposer's own entries over the imported ones. Nodes keep their origins, so diagnostics point to the source.
import { jsonEqual } from "../common/json.ts";
import { suggestion } from "../common/suggest.ts";
import { type Diagnostics, locate, quote } from "../katalog/diagnostics.ts";
import { type ListNode, type MapNode, nodeAt, type SourceNode, textAt, toJson } from "../katalog/source.ts";
import { isNull } from "../katalog/tree.ts";
import { referencesOf } from "./references.ts";

const CHILD_LIST = /^operatorBox\.on(Create|Reconcile|Delete)\.\w+$/;

function isSameEntry(a: SourceNode, b: SourceNode): boolean {
  const bases = (entry: SourceNode) =>
    referencesOf(entry).map(({ origin: { file } }) => file.remote?.url ?? file.directory);
  return jsonEqual(toJson(a), toJson(b)) && jsonEqual(bases(a), bases(b));
}

/** An entry that is reached by two ways counts once. */
export function distinct(entries: readonly SourceNode[]): SourceNode[] {
  return [...Map.groupBy(entries, (entry) => textAt(entry, "name")).values()]
    .flatMap((named) =>
      named.filter((entry, index) => named.findIndex((other) => isSameEntry(entry, other)) === index)
    );
}

function isComplete(entry: SourceNode): boolean {
  return !!(nodeAt(entry, "apiTypes", "kind") ?? nodeAt(entry, "apiTypes", "plural") ?? nodeAt(entry, "crdFile"));
}

export function isDisabled(entry: SourceNode): boolean {
  const enabled = nodeAt(entry, "enabled");
  return !!enabled && [false, "false"].includes(toJson(enabled) as string | boolean);
}

/** `allImported` is false if a source failed. An override of something missing is then no further mistake. */
export function overlay(
  imported: readonly SourceNode[],
  inline: readonly SourceNode[],
  allImported: boolean,
  diagnostics: Diagnostics,
): SourceNode[] {
  const byName = Map.groupBy(distinct(imported), (entry) => textAt(entry, "name"));
  const used = new Set<SourceNode>();
  const merged = [...byName].flatMap(([name, entries]) => {
    const [first, second] = entries as [SourceNode, SourceNode?];
    if (name === undefined) return entries;
    const override = inline.find((entry) => textAt(entry, "name") === name);
    if (override) used.add(override);
    if (second && override && isComplete(override)) return [override];
    if (second && !(override && isDisabled(override))) {
      const message = `Two imports define ${quote(name)} differently: ${locate(first.origin)} and ${
        locate(second.origin)
      }`;
      diagnostics.error(
        second.origin,
        message,
        'Import only one, or replace both with a complete entry under "spec.crds"',
      );
    }
    return [override ? mergeNodes(first, override, "") : first];
  });
  const added = inline.filter((entry) => !used.has(entry)).filter((entry) => {
    const name = textAt(entry, "name");
    if (name === undefined || isComplete(entry) || nodeAt(entry, "apiTypes") || byName.has(name)) return true;
    const hint = suggestion(name, [...byName.keys()].filter((known) => known !== undefined));
    if (allImported) {
      diagnostics.error(nodeAt(entry, "name")?.origin, `No import has an entry ${quote(name)} to override`, hint);
    }
    return false;
  });
  return [...merged, ...added];
}

function mergeNodes(base: SourceNode, over: SourceNode, path: string): SourceNode {
  if (base.kind === "map" && over.kind === "map") return mergeMaps(base, over, path);
  return base.kind === "list" && over.kind === "list" && CHILD_LIST.test(path) ? mergeChildren(base, over) : over;
}

function mergeMaps(base: MapNode, over: MapNode, path: string): MapNode {
  const entries = new Map(base.entries);
  for (const [key, entry] of over.entries) {
    const below = entries.get(key)?.value;
    // With nothing to remove, a null stays, since in a patch it has a meaning of its own.
    if (!below) entries.set(key, entry);
    else if (isNull(entry.value)) entries.delete(key);
    else entries.set(key, { ...entry, value: mergeNodes(below, entry.value, path ? `${path}.${key}` : key) });
  }
  return { ...base, entries };
}

/** Children without an id can't be told apart, so an override's take the place of the imported ones. */
function mergeChildren(base: ListNode, over: ListNode): ListNode {
  const idOf = (child: SourceNode) => textAt(child, "id");
  if (over.items.length === 0) return over;
  const replacesUnnamed = over.items.some((child) => idOf(child) === undefined);
  const used = new Set<SourceNode>();
  const kept = base.items.flatMap((child) => {
    if (idOf(child) === undefined) return replacesUnnamed ? [] : [child];
    const override = over.items.find((other) => idOf(other) === idOf(child));
    if (override) used.add(override);
    return [override ? mergeNodes(child, override, "child") : child];
  });
  return { ...base, items: [...kept, ...over.items.filter((child) => !used.has(child))] };
}
