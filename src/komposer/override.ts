// Merges one override into one imported entry, and refuses to drop children by accident.
// Nodes keep their origins, so diagnostics point to the source.
import { canonicalJson } from "../common/json.ts";
import { suggestion } from "../common/suggest.ts";
import { describeChild, identityOf, nameOf } from "../katalog/declared-children.ts";
import { type Diagnostics, locate, quote } from "../katalog/diagnostics.ts";
import { type ListNode, type MapNode, nodeAt, type SourceNode, textAt, toJson } from "../katalog/source.ts";
import { emptyMap, isNull, list } from "../katalog/tree.ts";
import { decidersOf } from "./deciders.ts";

/** As an item of an override's list, it says that the list takes the place of the imported one. */
const REPLACE = "$replace";
const CHILD_LIST = /^operatorBox\.on(Create|Reconcile|Delete)\.\w+$/;

interface Merging {
  readonly diagnostics: Diagnostics;
  /** Whether a path, such as `vars.zones`, has a say in which children the imported entry has. */
  decides(path: string): boolean;
}

export function isDisabled(node: SourceNode): boolean {
  const enabled = nodeAt(node, "enabled");
  return !!enabled && [false, "false"].includes(toJson(enabled) as string | boolean);
}

export function applyOverride(entry: SourceNode, override: SourceNode, diagnostics: Diagnostics): SourceNode {
  return mergeNodes(entry, override, "", { diagnostics, decides: decidersOf(entry) });
}

function mergeNodes(below: SourceNode | undefined, over: SourceNode, path: string, merging: Merging): SourceNode {
  if (over.kind === "map" && !(below?.kind === "list" && path === "child.anyOf")) {
    return mergeMaps(below?.kind === "map" ? below : emptyMap(over.origin), over, path, merging);
  }
  if (over.kind !== "list") {
    // One condition may be written without its list.
    if (below && path === "child.anyOf") checkDropped(below, list(over.origin, [over]), path, merging);
    return over;
  }
  const own = list(over.origin, over.items.filter((item) => textAt(item) !== REPLACE));
  const isReplacing = own.items.length < over.items.length || over.items.length === 0;
  if (CHILD_LIST.test(path)) {
    return mergeChildren(below?.kind === "list" && !isReplacing ? below : list(over.origin, []), own, path, merging);
  }
  if (below && !isReplacing) checkDropped(below, own, path, merging);
  return own;
}

function mergeMaps(base: MapNode, over: MapNode, path: string, merging: Merging): MapNode {
  const entries = new Map(base.entries);
  for (const [key, entry] of over.entries) {
    const below = entries.get(key)?.value;
    const inner = path ? `${path}.${key}` : key;
    // With nothing to remove, a null stays, since in a patch it has a meaning of its own.
    if (!below || !isNull(entry.value)) {
      entries.set(key, { ...entry, value: mergeNodes(below, entry.value, inner, merging) });
      continue;
    }
    entries.delete(key);
    // Commenting out all that is under a key leaves a null that nobody meant.
    const isBlank = entry.value.kind === "scalar" && entry.value.text === "";
    if (isBlank && !isNull(below) && /^(operatorBox|mutation|child|\w+Protection)\b/.test(inner)) {
      merging.diagnostics.error(
        entry.keyOrigin,
        `Key ${quote(key)} has no value, which would remove what is imported at ${locate(below.origin)}`,
        `Take the key out to keep that, or write "${key}: null" to remove it`,
      );
    }
  }
  return { ...base, entries };
}

function mergeChildren(base: ListNode, over: ListNode, path: string, merging: Merging): ListNode {
  const removals = over.items.filter((item) => isRemoval(item, base));
  for (const removal of removals.filter((item) => !base.items.some((child) => removes(item, child)))) {
    const known = base.items.flatMap((child) => idOf(child) ?? nameOf(child) ?? []);
    const message = `There is no imported child to remove: ${path} lacks ${describeChild(removal)}`;
    merging.diagnostics.error(removal.origin, message, suggestion(idOf(removal) ?? nameOf(removal) ?? "", known));
  }
  const rest = over.items.filter((item) => !removals.includes(item));
  const added = new Set(rest);
  const unmentioned: SourceNode[] = [];
  const kept = base.items.filter((child) => !removals.some((item) => removes(item, child))).map((child) => {
    const id = idOf(child);
    const own = [...added].find((item) => idOf(item) === id && (id || identityOf(item) === identityOf(child)));
    if (!own && !id) unmentioned.push(child);
    if (!own) return child;
    added.delete(own);
    return id ? mergeNodes(child, own, "child", merging) : own;
  });
  const withoutId = rest.find((item) => item.kind === "map" && !idOf(item));
  if (withoutId && unmentioned.length > 0) {
    merging.diagnostics.error(
      withoutId.origin,
      `A child without an "id" would drop the imported ones without: ${describeChildren(unmentioned)}`,
      `To add it, give it an "id". To change one, repeat each of them whole. To remove one, add ` +
        `{name: …, enabled: false}. To replace the list, start it with "- ${REPLACE}"`,
    );
  }
  return { ...base, items: [...kept, ...added] };
}

export function describeChildren(children: readonly SourceNode[]): string {
  return children.map((child) => `${describeChild(child)} at ${locate(child.origin)}`).join(", ");
}

function idOf(child: SourceNode): string | undefined {
  return textAt(child, "id");
}

/** In a `custom` child, `enabled` may be a field of the manifest. */
function isRemoval(item: SourceNode, base: ListNode): boolean {
  if (!isDisabled(item) || nodeAt(item, "apiVersion")) return false;
  return !base.items.some((child) => removes(item, child) && nodeAt(child, "enabled"));
}

function removes(removal: SourceNode, child: SourceNode): boolean {
  return idOf(removal) ? idOf(removal) === idOf(child) : nameOf(removal) === nameOf(child);
}

/** Most lists are simply replaced. One that children come from must not lose items unless the override says so. */
function checkDropped(base: SourceNode, over: ListNode, path: string, { diagnostics, decides }: Merging): void {
  const isRule = path === "mutation.rules";
  const keyOf = (item: SourceNode) => textAt(item, isRule ? "field" : "name") ?? canonicalJson(toJson(item));
  const isDeciding = (item: SourceNode) =>
    path === "child.toNamespaces" || path === "child.anyOf" ||
    (isRule ? decides(keyOf(item)) : path.startsWith("operatorBox.vars.") && decides(path.replace(/^\w+\./, "")));
  const kept = new Set(over.items.map(keyOf));
  const items = base.kind === "list" ? base.items : path === "child.anyOf" && !isNull(base) ? [base] : [];
  const dropped = items.filter((item) => !kept.has(keyOf(item)) && isDeciding(item));
  if (dropped.length === 0) return;
  diagnostics.error(
    over.origin,
    `This list decides which children exist, and would drop the imported items at ` +
      dropped.map(({ origin }) => locate(origin)).join(", "),
    `To add to them, repeat them here. To replace them, make "${REPLACE}" the list's first item`,
  );
}
