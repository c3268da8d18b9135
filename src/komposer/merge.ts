// Lays a Komposer's own entries over the imported ones.
import { jsonEqual } from "../common/json.ts";
import { suggestion } from "../common/suggest.ts";
import { childrenLost } from "../katalog/declared-children.ts";
import { Diagnostics, locate, quote } from "../katalog/diagnostics.ts";
import { PROTECTION_KEYS } from "../katalog/security.ts";
import { nodeAt, type SourceNode, textAt, toJson } from "../katalog/source.ts";
import { emptyMap } from "../katalog/tree.ts";
import { applyOverride, describeChildren, isDisabled } from "./override.ts";
import { referencesOf } from "./references.ts";

function isSameEntry(a: SourceNode, b: SourceNode): boolean {
  const bases = (entry: SourceNode) =>
    referencesOf(entry).map(({ origin: { file } }) => file.remote?.url ?? file.directory);
  return jsonEqual(toJson(a), toJson(b)) && jsonEqual(bases(a), bases(b));
}

/** An entry that is reached by two ways counts once. */
export function distinct(entries: readonly SourceNode[]): SourceNode[] {
  return [...Map.groupBy(entries, (entry) => textAt(entry, "name")).values()]
    .flatMap((named) => named.filter((entry, at) => named.findIndex((other) => isSameEntry(entry, other)) === at));
}

function isComplete(entry: SourceNode): boolean {
  return !!(nodeAt(entry, "apiTypes", "kind") ?? nodeAt(entry, "apiTypes", "plural") ?? nodeAt(entry, "crdFile"));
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
    if (second && override && isComplete(override)) return [replaceAll(entries, override, diagnostics)];
    if (second && !(override && isDisabled(override))) {
      const places = `${locate(first.origin)} and ${locate(second.origin)}`;
      const hint = 'Import only one, or replace both with a complete entry under "spec.crds"';
      diagnostics.error(second.origin, `Two imports define ${quote(name)} differently: ${places}`, hint);
    }
    return [override ? applyOverride(first, override, diagnostics) : first];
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

/** A complete entry stands in for imports that clash. Each child of theirs has to be repeated or removed in it. */
function replaceAll(imported: readonly SourceNode[], override: SourceNode, diagnostics: Diagnostics): SourceNode {
  // Errors are ignored, since a child that the override removes may be in only one of the imports.
  const over = (entry: SourceNode) => applyOverride(entry, override, new Diagnostics());
  const replacement = over(emptyMap(override.origin));
  const lost = imported.flatMap((entry) => childrenLost(over(entry), replacement)).map(({ node }) => node);
  if (lost.length > 0 && !isDisabled(override)) {
    diagnostics.error(
      override.origin,
      `This entry replaces two imports, and would drop children of theirs: ${describeChildren(lost)}`,
      'Repeat each child here, or remove it: its list with "null", or itself with {id: …, enabled: false}',
    );
  }
  for (const key of isDisabled(override) ? [] : PROTECTION_KEYS) {
    const asked = imported.map((entry) => nodeAt(entry, key)).find(Boolean);
    if (!asked || (override.kind === "map" && override.entries.has(key))) continue;
    diagnostics.error(
      override.origin,
      `This entry replaces two imports, and would drop the ${quote(key)} at ${locate(asked.origin)}`,
      `Repeat it here, or write "${key}: null" to remove it`,
    );
  }
  return replacement;
}
