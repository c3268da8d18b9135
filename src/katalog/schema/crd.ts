import { getPath, jsonEqual, type JsonObject } from "../../common/json.ts";
import { type Diagnostics, locate, quote } from "../diagnostics.ts";
import type { Entry } from "../katalog.ts";
import { itemsAt, nodeAt, originOfKey, textAt, toJson } from "../source.ts";
import { printerColumns } from "./columns.ts";
import { readField } from "./fields.ts";
import { compareVersions, pluralOf } from "./names.ts";
import { scaleSubresource, withScaleTypes } from "./scale.ts";
import { statusSchema } from "./status.ts";
import { OPEN } from "./values.ts";

/** Gives each entry that has a `schema` its `crd`, which all the entries of that kind share, and its plural. */
export function generateCrds(entries: readonly Entry[], diagnostics: Diagnostics): void {
  for (const entry of entries) checkSource(entry, diagnostics);
  for (const ofKind of Map.groupBy(entries, ({ apiTypes }) => `${apiTypes.group}/${apiTypes.kind}`).values()) {
    const declaring = ofKind.filter(({ node }) => nodeAt(node, "schema") && !nodeAt(node, "crdFile"));
    if (declaring.length === 0) continue;
    for (const other of ofKind.filter(({ node }) => !nodeAt(node, "schema"))) {
      const message = `Entry ${quote(other.name)} needs "schema", because the CRD of its kind is generated`;
      diagnostics.error(other.node.origin, message, `The other version is at ${locate(declaring[0]!.node.origin)}`);
    }
    const crd = crdOf(declaring, diagnostics);
    for (const entry of declaring.filter(({ apiTypes }) => apiTypes.group && apiTypes.version && apiTypes.kind)) {
      entry.crd = crd;
      entry.apiTypes.plural = String(getPath(crd, ["spec", "names", "plural"]));
    }
  }
  checkNames(entries, diagnostics);
}

function checkSource({ node, apiTypes, crd }: Entry, diagnostics: Diagnostics): void {
  const namespaced = nodeAt(node, "namespaced");
  if (!nodeAt(node, "schema")) {
    const scope = getPath(crd, ["spec", "scope"]);
    if (namespaced && scope && toJson(namespaced) !== (scope === "Namespaced")) {
      const hint = 'Remove "namespaced": the scope comes from the CRD';
      diagnostics.error(namespaced.origin, `The CRD in "crdFile" has the scope ${quote(String(scope))}`, hint);
    }
  } else if (nodeAt(node, "crdFile")) {
    const hint = 'Keep "schema" to have the CRD generated, or "crdFile" to supply it';
    diagnostics.error(originOfKey(node, "schema"), 'Field "schema" cannot be used together with "crdFile"', hint);
  } else if (apiTypes.group !== undefined && !apiTypes.group.includes(".")) {
    const message = `The group of a CRD needs a dot in it, got ${quote(apiTypes.group)}`;
    diagnostics.error(nodeAt(node, "apiTypes", "group")?.origin, message, "Use a domain, such as apps.example.com");
  }
}

function crdOf(unordered: readonly Entry[], diagnostics: Diagnostics): JsonObject {
  const entries = unordered.toSorted((a, b) => compareVersions(a.apiTypes.version ?? "", b.apiTypes.version ?? ""));
  const { group, kind = "" } = entries[0]!.apiTypes;
  const plural = String(agreed(unordered, ["apiTypes", "plural"], diagnostics) ?? pluralOf(kind));
  const shortNames = entries.flatMap(({ node }) => itemsAt(node, "schema", "shortNames").map(toJson));
  const declared = entries.map(({ node }) => textAt(node, "conversion", "storageVersion")).find(Boolean);
  const storage = entries.find(({ apiTypes }) => apiTypes.version === declared) ?? entries[0];
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope: agreed(unordered, ["namespaced"], diagnostics) === false ? "Cluster" : "Namespaced",
      names: {
        kind,
        listKind: `${kind}List`,
        plural,
        singular: kind.toLowerCase(),
        ...(shortNames.length > 0 && { shortNames: [...new Set(shortNames)] }),
      },
      versions: entries.map((entry) => {
        const root = withScaleTypes(rootSchema(entry, entries, diagnostics), entries);
        const scale = scaleSubresource(entry, root, entries, diagnostics);
        return {
          name: entry.apiTypes.version,
          served: true,
          storage: entry === storage,
          subresources: { status: {}, ...scale && { scale } },
          additionalPrinterColumns: printerColumns(nodeAt(entry.node, "schema", "columns"), root, diagnostics),
          schema: { openAPIV3Schema: root },
        };
      }),
    },
  };
}

/** A setting of the whole CRD, which any of its entries may give. */
function agreed(entries: readonly Entry[], path: string[], diagnostics: Diagnostics): unknown {
  const [first, ...others] = entries.flatMap(({ node }) => nodeAt(node, ...path) ?? []);
  if (!first) return undefined;
  for (const other of others.filter((other) => toJson(other) !== toJson(first))) {
    const where = locate(first.origin);
    const message = `Field "${path.join(".")}" is ${textAt(other)} here, but ${textAt(first)} at ${where}`;
    diagnostics.error(other.origin, message, "The versions of a kind share one CRD, so they must agree");
  }
  return toJson(first);
}

function rootSchema(entry: Entry, siblings: readonly Entry[], diagnostics: Diagnostics): JsonObject {
  const [spec, status] = ["spec", "status"].map((key) => {
    const node = nodeAt(entry.node, "schema", key);
    const field = node && readField(node, diagnostics);
    if (!field || field.schema.type === "object") return field;
    diagnostics.error(node.origin, `Field "${key}" must describe an object`, "List its fields, as in {image: string!}");
    return undefined;
  });
  return {
    type: "object",
    ...(entry.description && { description: entry.description }),
    // Otherwise a CR could get round a required field by having no spec at all.
    ...((spec?.required || spec?.schema.required) && { required: ["spec"] }),
    properties: {
      apiVersion: { type: "string" },
      kind: { type: "string" },
      metadata: { type: "object" },
      spec: spec?.schema ?? { type: "object", [OPEN]: true },
      status: statusSchema(status?.schema, entry, siblings, diagnostics),
    },
  };
}

/** A cluster holds one CRD of a name, so a second that differs would overwrite the first. */
function checkNames(entries: readonly Entry[], diagnostics: Diagnostics): void {
  const supplying = entries.filter(({ crd }) => crd);
  for (const [name, [first, ...others]] of Map.groupBy(supplying, ({ crd }) => getPath(crd, ["metadata", "name"]))) {
    for (const { node, name: other } of others.filter(({ crd }) => !jsonEqual(crd, first!.crd))) {
      diagnostics.error(
        originOfKey(node, nodeAt(node, "crdFile") ? "crdFile" : "schema"),
        `Entries ${quote(first!.name)} and ${quote(other)} supply different CRDs named ${quote(String(name))}`,
        "Use one CRD for all versions of a kind, and a different plural for each kind",
      );
    }
  }
}
