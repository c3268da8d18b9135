// A revision as it is stored in the cluster. Every later release must be able to read what `pack` writes.
import type { Buffer } from "node:buffer";
import { gunzipSync, gzipSync } from "node:zlib";
import { UserError } from "../common/errors.ts";
import { shortHash } from "../common/hash.ts";
import {
  canonicalJson,
  type Json,
  jsonEqual,
  type JsonObject,
  parseJson,
  stringifyJson,
  withPath,
} from "../common/json.ts";
import { compileAmong, type Revision } from "../compile/revision.ts";
import { schemasOf } from "../conversion/schema.ts";
import type { HookModule } from "../hooks/modules.ts";
import { Diagnostics, errorOf } from "../katalog/diagnostics.ts";
import type { Entry } from "../katalog/katalog.ts";
import {
  itemsAt,
  type MapNode,
  nodeAt,
  type Origin,
  type ScalarNode,
  type SourceFile,
  type SourceNode,
  textAt,
} from "../katalog/source.ts";
import { meaningOf } from "../load/fingerprint.ts";
import { droppedFrom } from "./dropped-defaults.ts";

/** An entry, compiled, with the hook modules that it names. */
export interface Definition {
  readonly revision: Revision;
  readonly modules: readonly HookModule[];
}

/** An index into `files`, and an offset. */
type Place = [file: number, offset: number];

type PackedNode =
  | { at: Place; value: ScalarNode["value"]; text: string }
  | { at: Place; items: PackedNode[] }
  | { at: Place; entries: [key: string, at: Place, value: PackedNode][] };

/** The parts of an entry, beside its node, that belong to the revision. The rest are settings, which apply at once. */
type Terms = Pick<Entry, "finalizers" | "allowedNamespaces" | "restrictedNamespaces"> & { offered: string[] };

type Packed = {
  v: 1;
  /** The version of the kind that its templates read. */
  version: string;
  /** Whole, so that its messages keep their positions. */
  files: { name: string; text: string }[];
  node: PackedNode;
  terms: Terms;
  /** That version's OpenAPI schema, if the Katalog has it. Only its defaults are used. */
  schema?: Json;
  /** The kinds of the entries that `cross` names. */
  kinds: Record<string, Entry["apiTypes"]>;
  /** The source, since compiled code is particular to a release. */
  hooks?: {
    timeoutMs: number;
    memoryMb: number;
    args: JsonObject;
    modules: Pick<HookModule, "path" | "url" | "source" | "isPackaged" | "imports">[];
  };
};

function termsOf({ finalizers, allowedNamespaces, restrictedNamespaces, offered }: Entry): Terms {
  return { finalizers, allowedNamespaces, restrictedNamespaces, offered: [...offered] };
}

function schemaOf({ crd }: Entry, version: string): Json | undefined {
  return crd && schemasOf(crd).get(version);
}

function packedIn(bytes: Buffer): Packed {
  return parseJson(gunzipSync(bytes).toString()) as Packed;
}

/** The schema may change while the revision stays the same. */
export function hasSchemaOf(bytes: Buffer, entry: Entry, version: string): boolean {
  return jsonEqual(packedIn(bytes).schema, schemaOf(entry, version));
}

function meaningsOf({ node }: Entry, ...keys: string[]): JsonObject {
  return Object.fromEntries(keys.map((key) => [key, nodeAt(node, key) && meaningOf(nodeAt(node, key)!)]));
}

/** The same for two versions of an entry that would treat every CR alike, wherever they were written. */
export function revisionIdOf({ entry, cross }: Revision, modules: readonly HookModule[] = []): string {
  // A bundle rewrites these two. The terms and the modules' sources stand for them.
  const meanings = [["finalizers"], ["hooks", "module"]].reduce(
    (all, path) => withPath(all, ["operatorBox", ...path], ""),
    meaningsOf(entry, "operatorBox", "validation", "mutation"),
  );
  return shortHash(canonicalJson([
    meanings,
    termsOf(entry),
    entry.apiTypes.version ?? null,
    cross.map(({ kind }) => ({ ...kind })),
    modules.map(({ source }) => source),
  ])).slice(0, 12);
}

/** The same for two revisions whose hooks are given the same, and do the same with it. */
export function hookDigestOf({ revision: { entry, cross }, modules }: Definition): string {
  const sources = modules.map(({ source }) => source);
  // A selector in `cross` may read the variables.
  const seen = [["hooks", "reads"], ...cross.length > 0 ? [["cross"], ["vars"]] : []]
    .flatMap((path) => nodeAt(entry.node, "operatorBox", ...path) ?? []).map(meaningOf);
  return shortHash(canonicalJson([meaningsOf(entry, "mutation"), entry.hooks?.args ?? null, seen, sources]));
}

export function pack({ revision: { entry }, modules }: Definition, version: string, others: readonly Entry[]): Buffer {
  const files = new Map<SourceFile, number>();
  function placeOf({ file, offset }: Origin): Place {
    if (!files.has(file)) files.set(file, files.size);
    return [files.get(file)!, offset];
  }
  function packNode(node: SourceNode): PackedNode {
    const at = placeOf(node.origin);
    if (node.kind === "scalar") return { at, value: node.value, text: node.text };
    if (node.kind === "list") return { at, items: node.items.map(packNode) };
    const entries = [...node.entries];
    return { at, entries: entries.map(([key, { keyOrigin, value }]) => [key, placeOf(keyOrigin), packNode(value)]) };
  }
  const node = packNode(entry.node);
  const named = itemsAt(entry.node, "operatorBox", "cross").map((read) => textAt(read, "crd"));
  const { hooks } = entry;
  const packed: Packed = {
    v: 1,
    version,
    files: [...files.keys()].map(({ name, text }) => ({ name, text })),
    node,
    terms: termsOf(entry),
    schema: schemaOf(entry, version),
    kinds: Object.fromEntries(
      [...others, entry].filter(({ name }) => named.includes(name)).map(({ name, apiTypes }) => [name, apiTypes]),
    ),
    hooks: hooks && {
      timeoutMs: hooks.timeoutMs,
      memoryMb: hooks.memoryMb,
      args: hooks.args,
      modules: modules.map(({ path, url, source, isPackaged, imports }) => ({
        path,
        url,
        source,
        isPackaged,
        imports,
      })),
    },
  };
  return gzipSync(stringifyJson(packed));
}

/** Its settings are those of the `present` entry, and `others` are the rest of the present Katalog. */
export async function unpack(
  bytes: Buffer,
  { present, version, others }: { present: Entry; version: string; others: readonly Revision[] },
): Promise<Definition> {
  const packed = packedIn(bytes);
  if (packed.v !== 1) throw new UserError("A later release stored it");
  if (packed.version !== version) throw new UserError(`It is for ${packed.version}, and ${version} is written now`);
  const files = packed.files.map((file) => ({ ...file, directory: "" }));
  const originOf = ([file, offset]: Place) => ({ file: files[file]!, offset });
  function unpackNode(node: PackedNode): SourceNode {
    const origin = originOf(node.at);
    if ("text" in node) return { kind: "scalar", origin, value: node.value, text: node.text };
    if ("items" in node) return { kind: "list", origin, items: node.items.map(unpackNode) };
    const entries = node.entries.map(([key, at, value]) =>
      [key, { keyOrigin: originOf(at), value: unpackNode(value) }] as const
    );
    return { kind: "map", origin, entries: new Map(entries) };
  }
  const node = unpackNode(packed.node) as MapNode;
  const sources = packed.hooks?.modules ?? [];
  const hooks = packed.hooks && { ...packed.hooks, module: sources[0]!.path, origin: node.origin };
  const entry: Entry = { ...present, allowedNamespaces: undefined, ...packed.terms, node, hooks };
  const kinds = new Map(Object.entries(packed.kinds).map(([name, apiTypes]) => [name, { apiTypes }]));

  const diagnostics = new Diagnostics();
  const revision = compileAmong(entry, kinds, others, diagnostics);
  const modules: HookModule[] = [];
  for (const module of sources) {
    const { compileModule } = await import("../hooks/compile-module.ts");
    const compiled = compileModule({ name: module.path, text: module.source, directory: "" }, diagnostics, module);
    if (compiled) modules.push({ ...module, code: compiled.code });
  }
  if (diagnostics.failed) throw errorOf(diagnostics.errors);
  return { revision: { ...revision, extraDefaults: droppedFrom(packed.schema, schemaOf(present, version)) }, modules };
}
