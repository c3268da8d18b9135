import { type Json, type JsonObject, setKey } from "../common/json.ts";

export interface SourceFile {
  /** As shown in diagnostics: the path as the user gave it, or a URL. */
  readonly name: string;
  readonly text: string;
  /** The absolute folder that the file's relative paths start from. */
  readonly directory: string;
  /** Set for content that came from a URL, a chart repository or a registry. */
  readonly remote?: Remote;
}

export interface Remote {
  /** The folder that it came in. It may name no file outside that. */
  readonly root: string;
  /** Whether its hooks may run. */
  readonly trusted: boolean;
  /** Set where it is a single file, whose relative paths are URLs too. */
  readonly url?: string;
  /** The downloaded copies of those, by the path as written. */
  readonly companions?: Map<string, { path: string; name: string }>;
}

export interface Origin {
  readonly file: SourceFile;
  readonly offset: number;
}

/** Parsed YAML, with aliases and merge keys expanded. Every node knows where it was written. */
export type SourceNode = ScalarNode | ListNode | MapNode;

export interface ScalarNode {
  readonly kind: "scalar";
  readonly origin: Origin;
  readonly value: null | boolean | number | bigint | string;
  /** What a string field gets: the string itself, or an unquoted value as typed (`1.10`, `yes`). */
  readonly text: string;
}

export interface ListNode {
  readonly kind: "list";
  readonly origin: Origin;
  readonly items: readonly SourceNode[];
}

export interface MapNode {
  readonly kind: "map";
  readonly origin: Origin;
  readonly entries: ReadonlyMap<string, MapEntry>;
}

export interface MapEntry {
  readonly keyOrigin: Origin;
  readonly value: SourceNode;
}

/** The node at a path of map keys. A null counts as absent. */
export function nodeAt(root: SourceNode | undefined, ...path: string[]): SourceNode | undefined {
  let node = root;
  for (const key of path) node = node?.kind === "map" ? node.entries.get(key)?.value : undefined;
  return node?.kind === "scalar" && node.value === null ? undefined : node;
}

export function itemsAt(root: SourceNode | undefined, ...path: string[]): readonly SourceNode[] {
  const node = nodeAt(root, ...path);
  return node?.kind === "list" ? node.items : [];
}

/** A list's items, or the one item that is written in its place. */
export function itemsOf(node: SourceNode | undefined): readonly SourceNode[] {
  return node?.kind === "list" ? node.items : node ? [node] : [];
}

export function entriesAt(root: SourceNode | undefined, ...path: string[]): MapNode["entries"] {
  const node = nodeAt(root, ...path);
  return node?.kind === "map" ? node.entries : new Map();
}

/** Undefined unless the value is a boolean. */
export function flagAt(root: SourceNode | undefined, ...path: string[]): boolean | undefined {
  const node = nodeAt(root, ...path);
  return node?.kind === "scalar" && typeof node.value === "boolean" ? node.value : undefined;
}

/** Where the key is written, or else where the map is. */
export function originOfKey(map: MapNode, key: string): Origin {
  return map.entries.get(key)?.keyOrigin ?? map.origin;
}

export function textAt(root: SourceNode | undefined, ...path: string[]): string | undefined {
  const node = nodeAt(root, ...path);
  return node?.kind === "scalar" ? node.text : undefined;
}

export function toJson(node: SourceNode): Json {
  if (node.kind === "scalar") return node.value;
  if (node.kind === "list") return node.items.map(toJson);
  const object: JsonObject = {};
  for (const [key, { value }] of node.entries) setKey(object, key, toJson(value));
  return object;
}
