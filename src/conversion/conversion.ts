import { UserError } from "../common/errors.ts";
import { jsonEqual, type JsonObject } from "../common/json.ts";
import { suggestion } from "../common/suggest.ts";
import { Compiler } from "../expression/compiler.ts";
import type { Value } from "../expression/expression.ts";
import { Diagnostics, formatDiagnostic, locate } from "../katalog/diagnostics.ts";
import type { Entry, Katalog } from "../katalog/katalog.ts";
import { flagAt, itemsAt, nodeAt, type Origin, type SourceNode, textAt, toJson } from "../katalog/source.ts";
import { emptyMap, list, withKey } from "../katalog/tree.ts";
import { parseDocuments } from "../katalog/yaml.ts";
import { printYaml } from "../komposer/print.ts";
import { kindsOfCrd } from "../kube/openapi.ts";
import { groupKindOf } from "../metadata/marks.ts";
import { schemasOf } from "./schema.ts";

/** How one kind moves between its versions. Any of the kind's entries may declare a part of it. */
export interface Conversion {
  readonly group: string;
  readonly kind: string;
  /** Every entry of the kind. */
  readonly entries: readonly Entry[];
  /** The Katalog's storage version. The CRD's wins if they differ. */
  readonly storageVersion?: string;
  readonly paths: readonly ConversionPath[];
  /** The CRD, if the Katalog supplies it. */
  readonly crd?: JsonObject;
  readonly origin: Origin;
}

export interface ConversionPath {
  readonly from: string;
  readonly to: string;
  readonly spec?: Value;
  readonly status?: Value;
  readonly copy: boolean;
  readonly node: SourceNode;
}

const NOT_IN_REACH = ["children", "cross", "vars", "hook"];

export function compileConversions(katalog: Katalog, diagnostics: Diagnostics): Conversion[] {
  const kindOf = ({ apiTypes: { group = "", kind = "" } }: Entry) => groupKindOf({ group, kind });
  return [...Map.groupBy(katalog.entries, kindOf).values()].flatMap((entries) => {
    const sections = entries.flatMap(({ node }) => nodeAt(node, "conversion") ?? []);
    const { group, kind } = entries[0]!.apiTypes;
    if (!sections[0]) return [];
    const { origin } = sections[0];
    if (!group || !kind) {
      diagnostics.error(origin, 'Conversion needs the "group" and "kind" of a custom resource in "apiTypes"');
      return [];
    }
    const crd = entries.find((entry) => entry.crd)?.crd;
    const paths = compilePaths(sections, diagnostics);
    if (crd) checkVersions(sections, crd, diagnostics);
    if (crd) checkStorageVersion(sections, crd, diagnostics);
    return [{ group, kind, entries, storageVersion: storageVersionOf(sections, diagnostics), paths, crd, origin }];
  });
}

/** Prints the paths as YAML, not JSON, so that an unquoted `1.10` keeps its text for string fields. */
export function printPaths({ paths, origin }: Conversion): string {
  return printYaml(withKey(emptyMap(origin), "paths", list(origin, paths.map(({ node }) => node))));
}

/** The conversion of a CRD by the paths that `printPaths` gave. */
export function parseConversion(
  text: string,
  { name, group, kind, object: crd }: { name: string; group: string; kind: string; object: JsonObject },
  entries: readonly Entry[],
): Conversion {
  const diagnostics = new Diagnostics();
  const file = { name, text, directory: "" };
  const paths = compilePaths(parseDocuments(file, "katalog", diagnostics).documents, diagnostics);
  if (diagnostics.failed) throw new UserError(diagnostics.all.map((found) => formatDiagnostic(found)).join("\n"));
  return { group, kind, entries, paths, crd, origin: { file, offset: 0 } };
}

function storageVersionOf(sections: readonly SourceNode[], diagnostics: Diagnostics): string | undefined {
  const [first, ...others] = sections.flatMap((section) => nodeAt(section, "storageVersion") ?? []);
  for (const other of others.filter((node) => textAt(node) !== textAt(first))) {
    const message = `A kind has one storage version, and ${locate(first!.origin)} says "${textAt(first)}"`;
    diagnostics.error(other.origin, message);
  }
  return textAt(first);
}

function compilePaths(sections: readonly SourceNode[], diagnostics: Diagnostics): ConversionPath[] {
  const compiler = new Compiler(diagnostics).timeless("A conversion");
  const paths: ConversionPath[] = [];
  for (const node of sections.flatMap((section) => itemsAt(section, "paths"))) {
    const [from, to] = [textAt(node, "from"), textAt(node, "to")];
    if (!from || !to) continue;
    const twin = paths.find((path) => path.from === from && path.to === to);
    if (from === to) diagnostics.error(node.origin, `The path goes from "${from}" to itself`);
    if (twin && !jsonEqual(toJson(twin.node), toJson(node))) {
      diagnostics.error(node.origin, `A different path from "${from}" to "${to}" is at ${locate(twin.node.origin)}`);
    }
    if (twin || from === to) continue;
    const [spec, status] = ["spec", "status"].map((key) => {
      const section = nodeAt(node, key);
      return section && compiler.value(section, key);
    });
    for (const value of [spec, status]) {
      const root = value?.reads.find(([root = ""]) => NOT_IN_REACH.includes(root))?.[0];
      if (root) {
        diagnostics.error(value!.origin, `A conversion sees only the object itself, so it can't read ".${root}"`);
      }
    }
    paths.push({ from, to, spec, status, copy: flagAt(node, "copy") === true, node });
  }
  return paths;
}

function checkVersions(sections: readonly SourceNode[], crd: JsonObject, diagnostics: Diagnostics): void {
  const versions = [...schemasOf(crd).keys()];
  const paths = sections.flatMap((section) => itemsAt(section, "paths"));
  const named = [
    ...sections.map((section) => nodeAt(section, "storageVersion")),
    ...paths.flatMap((path) => [nodeAt(path, "from"), nodeAt(path, "to")]),
  ];
  for (const node of named) {
    const version = textAt(node);
    if (version === undefined || versions.includes(version)) continue;
    // Not an error: the CRD may drop a version before the Katalog does.
    diagnostics.warning(node?.origin, `The CRD has no version "${version}"`, suggestion(version, versions));
  }
}

/** It sets the storage version of a generated CRD, but a `crdFile` is installed as it is. */
function checkStorageVersion(sections: readonly SourceNode[], crd: JsonObject, diagnostics: Diagnostics): void {
  const stored = kindsOfCrd(crd)[0]?.storageVersion;
  for (const node of sections.flatMap((section) => nodeAt(section, "storageVersion") ?? [])) {
    const version = textAt(node)!;
    if (!stored || version === stored || !schemasOf(crd).has(version)) continue;
    const message = `"storageVersion: ${version}" has no effect, because the CRD in "crdFile" stores ${stored}`;
    diagnostics.warning(node.origin, message, `Move "storage: true" to ${version} there, or write ${stored} here`);
  }
}
