import { topologicalOrder } from "../common/graph.ts";
import { suggestion } from "../common/suggest.ts";
import { type Diagnostics, locate, quote } from "./diagnostics.ts";
import type { CheckedEntry } from "./entry.ts";
import type { Entry } from "./katalog.ts";
import { itemsAt, nodeAt, type Origin, textAt } from "./source.ts";

/**
 * Checks the entries against each other, and returns the enabled ones in start order. A dependency that can't be
 * met is reported and removed. Unless `complete`, some entries could not be read, so an unknown name proves nothing.
 */
export function orderEntries(checked: readonly CheckedEntry[], complete: boolean, diagnostics: Diagnostics): Entry[] {
  const byName = indexByName(checked, diagnostics);
  const entries = checked.filter(({ enabled }) => enabled).map(({ entry }) => entry);
  checkKinds(entries, diagnostics);

  for (const entry of entries) {
    entry.dependsOn = entry.dependsOn.filter(({ name }) => {
      const target = byName.get(name);
      if (target?.enabled) return true;
      const problem = `Entry ${quote(entry.name)} depends on ${quote(name)}, which is`;
      const origin = originOfDependency(entry, name);
      if (target) diagnostics.error(origin, `${problem} disabled`, "Enable it, or remove the dependency");
      else if (complete) {
        const others = [...byName.keys()].filter((other) => other !== entry.name);
        diagnostics.error(origin, `${problem} not an entry`, suggestion(name, others));
      }
      return false;
    });
  }

  const dependenciesOf = ({ dependsOn }: Entry) => dependsOn.map(({ name }) => byName.get(name)!.entry);
  while (true) {
    const { order, cycle } = topologicalOrder(entries, dependenciesOf);
    if (order) return order;
    const [from, to] = cycle.slice(-2) as [Entry, Entry];
    const message = `Entries depend on each other in a cycle: ${cycle.map(({ name }) => name).join(" → ")}`;
    diagnostics.error(originOfDependency(from, to.name), message, "Remove one of these dependencies");
    from.dependsOn = from.dependsOn.filter(({ name }) => name !== to.name);
  }
}

function indexByName(checked: readonly CheckedEntry[], diagnostics: Diagnostics): Map<string, CheckedEntry> {
  const byName = new Map<string, CheckedEntry>();
  for (const item of checked.filter(({ entry }) => entry.name !== "")) {
    const first = byName.get(item.entry.name)?.entry;
    if (!first) byName.set(item.entry.name, item);
    else {
      const message = `There is already an entry named ${quote(first.name)}, at ${locate(originOf(first, "name"))}`;
      diagnostics.error(originOf(item.entry, "name"), message, "Rename or remove one of them");
    }
  }
  return byName;
}

function checkKinds(entries: readonly Entry[], diagnostics: Diagnostics): void {
  const seen = new Map<string, Entry[]>();
  for (const entry of entries) {
    const { group, version, kind, plural } = entry.apiTypes;
    const keys = [kind, plural].filter(Boolean).map((name) => `${name}/${version}`);
    // Without a group, discovery must find exactly one match, which would be the other entry's kind.
    const first = keys.flatMap((key) => seen.get(key) ?? []).find(({ apiTypes }) =>
      group === undefined || apiTypes.group === undefined || apiTypes.group === group
    );
    if (!first) { for (const key of keys) seen.set(key, [...seen.get(key) ?? [], entry]); }
    if (!first || first.name === entry.name) continue;
    diagnostics.error(
      originOf(entry, nodeAt(entry.node, "apiTypes") ? "apiTypes" : "crdFile"),
      `Entries ${quote(first.name)} and ${quote(entry.name)} both watch ${kind ?? plural} ${version ?? ""}`.trimEnd(),
      `One version of a kind has one entry. The other is at ${locate(first.node.origin)}`,
    );
  }
}

function originOf({ node }: Entry, key: string): Origin {
  return (nodeAt(node, key) ?? node).origin;
}

function originOfDependency(entry: Entry, name: string): Origin | undefined {
  const dependsOn = nodeAt(entry.node, "dependsOn");
  if (dependsOn?.kind === "map") return dependsOn.entries.get(name)?.keyOrigin;
  return itemsAt(dependsOn).find((item) => textAt(item) === name)?.origin;
}
