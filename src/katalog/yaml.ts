import { Buffer } from "node:buffer";
import { isAlias, isMap, isScalar, type ParsedNode, type Scalar, type YAMLMap } from "yaml";
import { resolvePlainScalar } from "../common/yaml.ts";
import { type Diagnostics, lineAt, quote } from "./diagnostics.ts";
import { LimitError, MAX_BYTES, MAX_DEPTH, MAX_NODES, TOO_DEEP, TOO_LARGE, TOO_MANY_NODES } from "./limits.ts";
import type { MapEntry, MapNode, Origin, ScalarNode, SourceFile, SourceNode } from "./source.ts";
import { parseSyntax } from "./syntax.ts";
import { isNull, scalar } from "./tree.ts";

/** In a Katalog, keys stay as typed and may not repeat. To kubectl, `on` is the key "true" and the last repeat wins. */
type Dialect = "katalog" | "kubectl";

interface ParsedFile {
  /** Without the empty ones. */
  documents: SourceNode[];
  /** False if a document had to be left out. That has been reported. */
  complete: boolean;
}

export function parseDocuments(file: SourceFile, dialect: Dialect, diagnostics: Diagnostics): ParsedFile {
  try {
    if (file.text.length > MAX_BYTES) throw new LimitError(TOO_LARGE, 0);
    const { documents, complete, bareTemplates } = parseSyntax(file, diagnostics);
    const builder = new TreeBuilder(file, dialect, bareTemplates, diagnostics);
    const trees = documents.map(({ contents }) => builder.document(contents));
    return { documents: trees.filter((tree) => !isNull(tree)), complete };
  } catch (error) {
    if (!(error instanceof LimitError)) throw error;
    diagnostics.error({ file, offset: error.offset }, error.message);
    return { documents: [], complete: false };
  }
}

const STANDARD_TAG = "tag:yaml.org,2002:";
const KNOWN_TAG = /^(!|tag:yaml\.org,2002:(str|int|float|bool|null|binary|timestamp|map|seq|merge))$/;

interface Anchored {
  node: SourceNode;
  nodes: number;
  characters: number;
  height: number;
}

/** An alias shares its anchor's nodes and is charged their size, so nothing is ever expanded to be measured. */
class TreeBuilder {
  readonly #file: SourceFile;
  readonly #dialect: Dialect;
  readonly #bareTemplates: ReadonlySet<number>;
  readonly #diagnostics: Diagnostics;
  readonly #anchors = new Map<string, Anchored>();
  #nodes = 0;
  #characters = 0;
  #deepest = 0;

  constructor(file: SourceFile, dialect: Dialect, bareTemplates: ReadonlySet<number>, diagnostics: Diagnostics) {
    this.#file = file;
    this.#dialect = dialect;
    this.#bareTemplates = bareTemplates;
    this.#diagnostics = diagnostics;
  }

  document(contents: ParsedNode | null): SourceNode {
    this.#anchors.clear();
    return this.#build(contents, 0, { file: this.#file, offset: 0 });
  }

  #build(parsed: ParsedNode | null, depth: number, fallback: Origin): SourceNode {
    if (!parsed) return scalar(fallback, null);
    const origin = { file: this.#file, offset: parsed.range[0] };
    if (isAlias(parsed)) return this.#alias(parsed.source, depth, origin);

    const [nodes, characters, deepest] = [this.#nodes, this.#characters, this.#deepest];
    this.#deepest = depth;
    this.#charge(1, isScalar(parsed) ? parsed.source.length : 0, isScalar(parsed) ? depth : depth + 1, origin);
    if (parsed.tag && !KNOWN_TAG.test(parsed.tag)) {
      const tag = quote(parsed.tag.replace(STANDARD_TAG, "!!"));
      this.#diagnostics.error(origin, `Unknown YAML tag ${tag}`, 'Put quotes around a value that starts with "!"');
    }

    let node: SourceNode;
    if (isScalar(parsed)) node = this.#scalar(parsed, origin);
    else if (this.#isBareTemplate(parsed)) node = this.#bareTemplate(parsed, origin);
    else if (isMap(parsed)) node = this.#map(parsed, depth + 1, origin);
    else node = { kind: "list", origin, items: parsed.items.map((item) => this.#build(item, depth + 1, origin)) };

    if (parsed.anchor) {
      const size = { nodes: this.#nodes - nodes, characters: this.#characters - characters };
      this.#anchors.set(parsed.anchor, { node, ...size, height: this.#deepest - depth });
    }
    this.#deepest = Math.max(this.#deepest, deepest);
    return node;
  }

  #charge(nodes: number, characters: number, depth: number, { offset }: Origin): void {
    this.#nodes += nodes;
    this.#characters += characters;
    this.#deepest = Math.max(this.#deepest, depth);
    if (this.#nodes > MAX_NODES) throw new LimitError(TOO_MANY_NODES, offset);
    if (this.#characters > MAX_BYTES) throw new LimitError(`${TOO_LARGE} after aliases are expanded`, offset);
    if (depth > MAX_DEPTH) throw new LimitError(TOO_DEEP, offset);
  }

  #alias(name: string, depth: number, origin: Origin): SourceNode {
    const anchored = this.#anchors.get(name);
    if (anchored) {
      this.#charge(anchored.nodes, anchored.characters, depth + anchored.height, origin);
      return anchored.node;
    }
    const hint = 'An anchor must end before its alias, in the same document. Quote a value that starts with "*"';
    this.#diagnostics.error(origin, `There is no anchor for the alias ${quote(`*${name}`)}`, hint);
    return scalar(origin, null);
  }

  #scalar({ source: text, type, tag }: Scalar.Parsed, origin: Origin): ScalarNode {
    if (tag === `${STANDARD_TAG}binary`) return scalar(origin, Buffer.from(text, "base64").toString());
    if (tag ? !/:(int|float|bool|null)$/.test(tag) : type !== "PLAIN") return scalar(origin, text);
    const value = resolvePlainScalar(text);
    if (typeof value === "number" && !Number.isFinite(value)) {
      this.#diagnostics.error(origin, `Kubernetes has no number ${quote(text)}`, "Put quotes around it if it is text");
      return scalar(origin, text);
    }
    return { kind: "scalar", origin, text, value };
  }

  /** A block map that starts with a template has one as its first key, and is still a map. */
  #isBareTemplate(parsed: ParsedNode): boolean {
    return isMap(parsed) && parsed.flow === true && this.#bareTemplates.has(parsed.range[0]);
  }

  /** Replaces an unquoted template with a string, so that the rest of the document can be checked. */
  #bareTemplate(parsed: ParsedNode, origin: Origin): ScalarNode {
    const line = lineAt(origin);
    const rest = line.text.slice(origin.offset - line.start, origin.offset - line.start + 1000);
    const alone = this.#file.text.slice(parsed.range[0], parsed.range[1]);
    return scalar(origin, /^\s*[,:\]}]/.test(rest.slice(alone.length)) ? alone : /^.*\}\}/.exec(rest)?.[0] ?? alone);
  }

  #map(parsed: YAMLMap.Parsed, depth: number, origin: Origin): MapNode {
    const entries = new Map<string, MapEntry>();
    const written = new Map<string, Origin>();
    for (const pair of parsed.items) {
      const key = this.#build(pair.key, depth, origin);
      const keyOrigin = key.origin;
      const value = this.#build(pair.value, depth, keyOrigin);
      if (key.kind !== "scalar") {
        const hint = 'A template starts with "{{" and goes in quotes';
        this.#diagnostics.error(keyOrigin, `A key must be text, not a ${key.kind}`, hint);
      } else if (isScalar(pair.key) && pair.key.type === "PLAIN" && key.text === "<<") {
        this.#merge(value, keyOrigin, entries, written);
      } else {
        const name = this.#dialect === "katalog" ? key.text : String(key.value);
        if (this.#dialect === "kubectl" && key.value === null) {
          this.#diagnostics.error(keyOrigin, "A key cannot be null", "Put quotes around it");
        }
        const first = written.get(name);
        if (first) this.#reportDuplicate(name, first, keyOrigin);
        else written.set(name, keyOrigin);
        entries.set(name, { keyOrigin, value });
      }
    }
    return { kind: "map", origin, entries };
  }

  #reportDuplicate(name: string, first: Origin, again: Origin): void {
    const message = `Duplicate key ${quote(name)}, first set on line ${lineAt(first).number}`;
    if (this.#dialect === "kubectl") this.#diagnostics.warning(again, message, "As with kubectl, the last one wins");
    else if (name === "apiVersion") this.#diagnostics.error(again, message, 'Put a line with "---" between documents');
    else this.#diagnostics.error(again, message, "Remove one of them, or join their contents");
  }

  /** As in kubectl: the first map of a list wins, and a merge overrides the keys above it. */
  #merge(value: SourceNode, origin: Origin, entries: Map<string, MapEntry>, written: Map<string, Origin>): void {
    const merged = new Set<string>();
    for (const source of value.kind === "list" ? value.items : [value]) {
      if (source.kind !== "map") {
        // An alias without an anchor has been reported already.
        if (isNull(source) && this.#file.text[source.origin.offset] === "*") continue;
        this.#diagnostics.error(origin, 'The merge key "<<" takes a map or a list of maps');
        continue;
      }
      for (const [name, entry] of source.entries) {
        if (merged.has(name)) continue;
        merged.add(name);
        // Overriding a list or a map is an error, since any children declared in it would be pruned.
        const isError = this.#dialect === "katalog" && entries.get(name)?.value.kind !== "scalar";
        entries.set(name, entry);
        if (!written.has(name)) continue;
        const message = `Key ${quote(name)} is overridden by the "<<" after it, as it is in kubectl`;
        const hint = 'Move "<<" to the top of the map to keep this value';
        this.#diagnostics[isError ? "error" : "warning"](written.get(name), message, hint);
      }
    }
  }
}
