import { suggestion } from "../../common/suggest.ts";
import { type Diagnostics, locate, quote } from "../diagnostics.ts";
import { entriesAt, type MapEntry, type MapNode, nodeAt, type SourceNode } from "../source.ts";
import { describeNode, emptyMap, isNull, isScratchKey, list, withKey, withoutKeys } from "../tree.ts";

/** Rewrites one map by dot paths. Whatever it moves keeps its position, so later diagnostics point at what was typed. */
export class Editor {
  readonly diagnostics: Diagnostics;
  node: MapNode;

  constructor(node: MapNode, diagnostics: Diagnostics) {
    this.node = node;
    this.diagnostics = diagnostics;
  }

  /** A null is found too, since in an override it removes a value. */
  find(path: string): MapEntry | undefined {
    const keys = path.split(".");
    return entriesAt(this.node, ...keys.slice(0, -1)).get(keys.at(-1)!);
  }

  /** Removes a key, and gives what it held. */
  take(path: string): MapEntry | undefined {
    const found = this.find(path);
    if (found) this.node = withEntry(this.node, path.split("."), undefined);
    return found;
  }

  replace(path: string, change: (value: SourceNode) => SourceNode): void {
    const found = this.find(path);
    if (found) this.node = withEntry(this.node, path.split("."), { ...found, value: change(found.value) });
  }

  /** Edits the map at a path, or each map in the list there. */
  each(path: string, edit: (editor: Editor) => void): void {
    this.replace(path, (value) => editMaps(value, this.diagnostics, edit));
  }

  /** Edits what `each` would under every key. */
  eachValue(edit: (editor: Editor, key: string) => void): void {
    for (const [key, { value }] of withoutKeys(this.node, isScratchKey).entries) {
      this.node = withKey(this.node, key, editMaps(value, this.diagnostics, (editor) => edit(editor, key)));
    }
  }

  move(from: string, to: string): void {
    const moved = this.take(from);
    if (!moved) return;
    const present = this.find(to);
    if (!present || isNull(present.value)) this.node = withEntry(this.node, to.split("."), moved);
    else if (!isNull(moved.value)) {
      const message = `"${from}" is another spelling of "${to}", which is already set at ${locate(present.keyOrigin)}`;
      this.diagnostics.error(moved.keyOrigin, message, "Keep one of them");
    }
  }

  /** Moves the keys of a map that only groups them, each to its path in `places`, and removes the map. */
  dissolve(path: string, places: Record<string, string>): void {
    for (const [key, to] of Object.entries(places)) this.move(`${path}.${key}`, to);
    const rest = this.take(path)?.value;
    if (rest?.kind === "map") {
      for (const [key, { keyOrigin }] of withoutKeys(rest, isScratchKey).entries) {
        this.diagnostics.error(keyOrigin, `Unknown key ${quote(key)}`, suggestion(key, Object.keys(places)));
      }
    } else if (rest && !isNull(rest)) {
      const hint = `It holds: ${Object.keys(places).join(", ")}`;
      this.diagnostics.error(rest.origin, `Field "${path}" must be a map, got ${describeNode(rest)}`, hint);
    }
  }

  /** Drops keys that change nothing. */
  ignore(reason: string, ...paths: string[]): void {
    for (const path of paths) {
      const found = this.take(path);
      if (found) this.diagnostics.note(found.keyOrigin, `Key "${path}" has no effect: ${reason}`);
    }
  }

  refuse({ message, hint }: { message: string; hint: string }, ...paths: string[]): void {
    for (const found of paths.map((path) => this.take(path))) {
      if (found && !isNull(found.value)) this.diagnostics.error(found.keyOrigin, message, hint);
    }
  }
}

function editMaps(node: SourceNode, diagnostics: Diagnostics, edit: (editor: Editor) => void): SourceNode {
  if (node.kind === "scalar") return node;
  if (node.kind === "list") return list(node.origin, node.items.map((item) => editMaps(item, diagnostics, edit)));
  const editor = new Editor(node, diagnostics);
  edit(editor);
  return editor.node;
}

/** A parent that is not a map is left as it is, for the check to report. */
function withEntry(map: MapNode, [key = "", ...rest]: string[], entry: MapEntry | undefined): MapNode {
  if (rest.length > 0) {
    const parent = nodeAt(map, key) ?? emptyMap(entry?.keyOrigin ?? map.origin);
    return parent.kind === "map" ? withKey(map, key, withEntry(parent, rest, entry)) : map;
  }
  return entry ? { ...map, entries: new Map(map.entries).set(key, entry) } : withoutKeys(map, (name) => name === key);
}
