import { quote } from "./diagnostics.ts";
import type { ListNode, MapNode, Origin, ScalarNode, SourceNode } from "./source.ts";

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
