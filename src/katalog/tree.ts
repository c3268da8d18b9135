import { quote } from "./diagnostics.ts";
import { type ListNode, type MapNode, nodeAt, type Origin, type ScalarNode, type SourceNode } from "./source.ts";

export function scalar(origin: Origin, value: ScalarNode["value"]): ScalarNode {
  return { kind: "scalar", origin, value, text: value === null ? "" : String(value) };
}

export function list(origin: Origin, items: readonly SourceNode[]): ListNode {
  return { kind: "list", origin, items };
}

export function emptyMap(origin: Origin): MapNode {
  return { kind: "map", origin, entries: new Map() };
}

export function isNull(node: SourceNode): boolean {
  return node.kind === "scalar" && node.value === null;
}

/** A copy with `key` set. A key that is already there keeps its place. */
export function withKey(map: MapNode, key: string, value: SourceNode): MapNode {
  const keyOrigin = map.entries.get(key)?.keyOrigin ?? value.origin;
  return { ...map, entries: new Map(map.entries).set(key, { keyOrigin, value }) };
}

/** A parent that is not a map is left as it is, for the check to report. */
export function withNodeAt(map: MapNode, [key = "", ...rest]: readonly string[], value: SourceNode): MapNode {
  if (rest.length === 0) return withKey(map, key, value);
  const parent = nodeAt(map, key) ?? emptyMap(value.origin);
  return parent.kind === "map" ? withKey(map, key, withNodeAt(parent, rest, value)) : map;
}

export function withoutKeys(map: MapNode, isDropped: (key: string) => boolean): MapNode {
  return { ...map, entries: new Map([...map.entries].filter(([key]) => !isDropped(key))) };
}

export function isScratchKey(key: string): boolean {
  return key.startsWith("x-");
}

/** What a node is, for the "got …" of a message. */
export function describeNode(node: SourceNode): string {
  if (node.kind !== "scalar") return `a ${node.kind}`;
  return node.value === null ? "nothing" : quote(node.text);
}
