import type { JsonObject } from "../common/json.ts";
import { suggestion } from "../common/suggest.ts";
import { type Diagnostics, locate, quote } from "./diagnostics.ts";
import { readReferenced } from "./files.ts";
import type { Entry } from "./katalog.ts";
import { parseObjects, type SourceObject } from "./objects.ts";
import { flagAt, itemsAt, type MapNode, nodeAt, type ScalarNode, type SourceNode, textAt } from "./source.ts";

const CRD_API_VERSION = "apiextensions.k8s.io/v1";
const NAME_PATHS = [
  ["kind", ["spec", "names", "kind"]],
  ["plural", ["spec", "names", "plural"]],
  ["group", ["spec", "group"]],
] as const;

/** Reads an entry's `crdFile`, and completes its `apiTypes` from the CRD in it. */
export async function readCrdFile(
  reference: ScalarNode,
  entry: MapNode,
  diagnostics: Diagnostics,
): Promise<{ crd: JsonObject; apiTypes: Entry["apiTypes"] } | undefined> {
  const file = await readReferenced(reference, diagnostics);
  const objects = file && parseObjects(file, diagnostics);
  const written = nodeAt(entry, "apiTypes");
  const found = objects && chooseCrd(objects, reference, written, diagnostics);
  if (!found || !checkApiVersion(found, diagnostics)) return undefined;
  const { object, node } = found;

  const apiTypes: Entry["apiTypes"] = {};
  for (const [field, path] of NAME_PATHS) {
    const [actual, claimed] = [textAt(node, ...path), textAt(written, field)];
    apiTypes[field] = actual ?? claimed;
    if (!actual) {
      diagnostics.error((nodeAt(node, ...path.slice(0, -1)) ?? node).origin, `The CRD has no "${path.join(".")}"`);
    } else if (claimed !== undefined && claimed !== actual) {
      const where = locate(nodeAt(node, ...path)!.origin);
      const message = `The ${field} is ${quote(claimed)} here, but ${quote(actual)} at ${where}`;
      diagnostics.error(nodeAt(written, field)?.origin, message, `Remove "${field}": it comes from the CRD`);
    }
  }
  const name = `${apiTypes.plural}.${apiTypes.group}`;
  if (apiTypes.plural && apiTypes.group && object.metadata.name !== name) {
    const message = `Kubernetes refuses this CRD, because its plural and group make its name ${quote(name)}`;
    diagnostics.warning(nodeAt(node, "metadata", "name")?.origin, message);
  }
  if (!["Namespaced", "Cluster"].includes(textAt(node, "spec", "scope") ?? "")) {
    const { origin } = nodeAt(node, "spec", "scope") ?? nodeAt(node, "spec") ?? node;
    diagnostics.error(origin, 'The CRD needs "scope: Namespaced" or "scope: Cluster"');
  }
  apiTypes.version = chooseVersion(node, reference, nodeAt(written, "version"), diagnostics);
  return { crd: object as JsonObject, apiTypes };
}

export function checkApiVersion({ object, node }: SourceObject, diagnostics: Diagnostics): boolean {
  if (object.apiVersion === CRD_API_VERSION) return true;
  const message = `Kubernetes does not serve CRDs as ${quote(object.apiVersion)}`;
  diagnostics.error(nodeAt(node, "apiVersion")?.origin, message, `Write it for ${CRD_API_VERSION}`);
  return false;
}

function chooseCrd(
  objects: SourceObject[],
  reference: ScalarNode,
  written: SourceNode | undefined,
  diagnostics: Diagnostics,
): SourceObject | undefined {
  const crds = objects.filter(({ object }) => object.kind === "CustomResourceDefinition");
  const matching = crds.filter(({ node }) =>
    NAME_PATHS.every(([field, path]) => [undefined, textAt(node, ...path)].includes(textAt(written, field)))
  );
  if (crds.length === 1 || matching.length === 1) return matching[0] ?? crds[0];
  if (crds.length === 0) {
    diagnostics.error(reference.origin, `There is no CustomResourceDefinition in ${quote(reference.text)}`);
  } else {
    const kinds = crds.map(({ node }) => textAt(node, "spec", "names", "kind")).join(", ");
    const message = `There are ${crds.length} CRDs in ${quote(reference.text)}, and "apiTypes" does not pick one`;
    diagnostics.error(reference.origin, message, `Set "apiTypes.kind" to one of: ${kinds}`);
  }
  return undefined;
}

function chooseVersion(
  crd: MapNode,
  reference: ScalarNode,
  written: SourceNode | undefined,
  diagnostics: Diagnostics,
): string | undefined {
  const versions = itemsAt(crd, "spec", "versions").filter((version) => textAt(version, "name"));
  const stored = versions.filter((version) => flagAt(version, "storage"));
  if (stored.length !== 1) {
    const { origin } = nodeAt(crd, "spec", "versions") ?? crd;
    diagnostics.error(origin, `The CRD needs exactly one version with "storage: true", and has ${stored.length}`);
  }
  const name = textAt(written) ?? textAt(stored[0], "name");
  if (name === undefined || versions.length === 0) return name;

  const served = versions.filter((version) => flagAt(version, "served")).map((item) => textAt(item, "name")!);
  if (!served.includes(name)) {
    const message = `The CRD in ${quote(reference.text)} does not serve version ${quote(name)}`;
    const hint = written ? suggestion(name, served) : 'Set "served: true" there, or choose one with "apiTypes.version"';
    diagnostics.error((written ?? reference).origin, message, hint);
  }
  return name;
}
