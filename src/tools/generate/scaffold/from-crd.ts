import type * as z from "zod";
import { asList, asObject, entriesOf, getPath, jsonEqual, type JsonObject } from "../../../common/json.ts";
import { toYamlText } from "../../../common/yaml.ts";
import { schemasOf } from "../../../conversion/schema.ts";
import { checkApiVersion } from "../../../katalog/crd-file.ts";
import { type Diagnostics, quote } from "../../../katalog/diagnostics.ts";
import { readSource } from "../../../katalog/files.ts";
import { parseObjects, type SourceObject } from "../../../katalog/objects.ts";
import { compareVersions } from "../../../katalog/schema/names.ts";
import { groupName, kindName, pluralName, versionName } from "../../../katalog/shape/values.ts";
import { itemsAt, nodeAt, type SourceNode, textAt } from "../../../katalog/source.ts";
import { sampleContent } from "./sample.ts";

/** The kind that a scaffold is for. */
export interface Subject {
  group: string;
  version: string;
  kind: string;
  plural: string;
  namespaced: boolean;
  /** The sample, without its type and metadata. */
  content: JsonObject;
  crdText?: string;
}

/** These say how the CRD got into the cluster that it was saved from. */
const INSTALLER_ANNOTATIONS = ["kubectl.kubernetes.io/last-applied-configuration", "orkestra.orkspace.io/installed-by"];

/** Reads the CRD in a file; `kind` picks one of several. Check `diagnostics` before using the result. */
export async function readSubject(
  path: string,
  kind: string | undefined,
  diagnostics: Diagnostics,
): Promise<Subject | undefined> {
  const file = await readSource(path, diagnostics);
  const objects = file && parseObjects(file, diagnostics);
  const found = objects && chooseCrd(objects, kind, file.name, diagnostics);
  const names = found && checkApiVersion(found, diagnostics) && readNames(found, diagnostics);
  if (!names) return undefined;

  const crd = portable(found.object);
  const { content, doubts } = sampleContent(asObject(schemasOf(crd).get(names.version)));
  for (const doubt of doubts) diagnostics.warning(undefined, doubt, 'Check the values in "cr.yaml"');
  // The file's own text has the author's comments and layout.
  const crdText = objects.length === 1 && jsonEqual(crd, found.object) ? file.text : toYamlText(crd);
  return { ...names, content, crdText };
}

function chooseCrd(
  objects: SourceObject[],
  kind: string | undefined,
  file: string,
  diagnostics: Diagnostics,
): SourceObject | undefined {
  const crds = objects.filter(({ object }) => object.kind === "CustomResourceDefinition");
  const namesOf = ({ node, object }: SourceObject) => [textAt(node, "spec", "names", "kind"), object.metadata.name];
  const matching = crds.filter((crd) => kind === undefined || namesOf(crd).includes(kind));
  if (matching.length === 1) return matching[0];
  const choices = crds.map((crd) => `${namesOf(crd)[0]} (${namesOf(crd)[1]})`).join(", ");
  const hint = `Give --kind one of: ${choices}`;
  if (crds.length === 0) diagnostics.error(undefined, `There is no CustomResourceDefinition in ${quote(file)}`);
  else if (matching.length > 1) {
    diagnostics.error(undefined, `There are ${matching.length} CRDs in ${quote(file)}`, hint);
  } else diagnostics.error(undefined, `There is no CRD of the kind ${quote(kind ?? "")} in ${quote(file)}`, hint);
  return undefined;
}

function readNames({ object, node }: SourceObject, diagnostics: Diagnostics): Omit<Subject, "content"> | undefined {
  function read(shape: z.ZodType, parent: SourceNode, ...path: string[]): string {
    const text = textAt(parent, ...path) ?? "";
    const expected = shape.safeParse(text).error?.issues[0]?.message;
    const { origin } = nodeAt(parent, ...path) ?? parent;
    if (!text) diagnostics.error(origin, `The CRD has no "${path.join(".")}"`);
    else if (expected) diagnostics.error(origin, `Field "${path.join(".")}" must be ${expected}, got ${quote(text)}`);
    return text;
  }

  const scope = textAt(node, "spec", "scope");
  if (scope !== "Namespaced" && scope !== "Cluster") {
    const { origin } = nodeAt(node, "spec", "scope") ?? node;
    diagnostics.error(origin, 'The CRD needs "scope: Namespaced" or "scope: Cluster"');
  }
  const versions = asList(getPath(object, ["spec", "versions"])).map(asObject);
  const nodes = itemsAt(node, "spec", "versions");
  const stored = versions.filter(({ storage }) => storage === true);
  // The storage version comes first, because it needs no conversion.
  const [chosen] = versions.filter(({ served }) => served === true)
    .sort((a, b) =>
      Number(stored.includes(b)) - Number(stored.includes(a)) || compareVersions(`${a.name}`, `${b.name}`)
    );
  const { origin } = nodeAt(node, "spec", "versions") ?? node;
  if (stored.length !== 1) {
    diagnostics.error(origin, `The CRD needs exactly one version with "storage: true", and has ${stored.length}`);
  }
  if (!chosen) diagnostics.error(origin, "The CRD serves no version", 'Set "served: true" on one');

  const names = {
    group: read(groupName, node, "spec", "group"),
    kind: read(kindName, node, "spec", "names", "kind"),
    plural: read(pluralName, node, "spec", "names", "plural"),
    version: chosen ? read(versionName, nodes[versions.indexOf(chosen)] ?? node, "name") : "",
    namespaced: scope === "Namespaced",
  };
  return diagnostics.failed ? undefined : names;
}

/** The CRD without what belongs to one cluster. */
function portable({ apiVersion, kind, metadata, spec }: JsonObject): JsonObject {
  const { name, labels, annotations } = asObject(metadata);
  const kept = entriesOf(asObject(annotations)).filter(([key]) => !INSTALLER_ANNOTATIONS.includes(key));
  const own = { name, labels, annotations: kept.length > 0 ? Object.fromEntries(kept) : undefined };
  return { apiVersion, kind, metadata: own, spec };
}
