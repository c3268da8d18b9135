// Writes src/kube/builtin-kinds.generated.ts from what a real API server says of itself.
import { writeFile } from "node:fs/promises";
import { systemClock } from "../src/common/clock.ts";
import { asObject } from "../src/common/json.ts";
import { silentLogger } from "../src/common/logger.ts";
import type { Client } from "../src/kube/client.ts";
import { connect } from "../src/kube/connect.ts";
import { pathOfVersion, readServedVersions, type ServedVersion } from "../src/kube/discovery-versions.ts";
import type { FieldType } from "../src/kube/field-type.ts";
import { OpenApiDocument } from "../src/kube/openapi.ts";
import { startControlPlane } from "../src/tools/local-cluster/control-plane.ts";

export const TABLE_FILE = new URL("../src/kube/builtin-kinds.generated.ts", import.meta.url);

/** The source text of the table for these versions. */
export async function generateTable(client: Client, versions: readonly ServedVersion[]): Promise<string> {
  const rows: string[] = [];
  const definitions = new Map<string, string>();
  for (const served of versions.toSorted((a, b) => compareText(a.group, b.group))) {
    if (!served.resources) throw new Error(`Discovery fails for "${pathOfVersion(served)}"`);
    const document = new OpenApiDocument(await client.read(`/openapi/v3${pathOfVersion(served)}`));
    const kinds = served.resources.toSorted((a, b) => compareText(a.kind, b.kind))
      .map((resource) => ({ ...resource, type: document.typeOfKind(resource) }));
    const names = namesOfObjects(document);
    for (const { group, version, kind, plural, namespaced, hasStatus, type } of kinds) {
      const definition = type && names.get(type);
      if (!definition) throw new Error(`No schema is published for "${kind}" in "${pathOfVersion(served)}"`);
      rows.push(JSON.stringify([group, version, kind, plural, namespaced, hasStatus, definition]));
    }
    for (const [type, name] of names) {
      if (type.type !== "object") continue;
      definitions.set(name, [...type.fields].map(([key, field]) => `${key}:${notation(field, names)}`).join(" "));
    }
  }
  const { major, minor } = asObject(await client.read("/version"));
  const sorted = [...definitions].sort(([a], [b]) => compareText(a, b));
  return `// Generated from Kubernetes ${major}.${minor} by \`deno task generate:kinds\`. Do not edit.

/** Group, version, kind, plural, whether it is namespaced, whether it has the status subresource, and definition. */
export const KINDS: readonly (readonly [string, string, string, string, boolean, boolean, string])[] = [
${rows.map((row) => `  ${row},`).join("\n")}
];

/** The notation is described in builtin-kinds-types.ts. */
export const DEFINITIONS: Readonly<Record<string, string>> = {
${sorted.map(([name, fields]) => `  ${JSON.stringify(name)}: ${JSON.stringify(fields)},`).join("\n")}
};
`;
}

/** Short names: `io.k8s.api.core.v1.Probe` becomes `core.v1.Probe`. */
function namesOfObjects(document: OpenApiDocument): Map<FieldType, string> {
  const objects = [...document.types].filter(([, type]) => type.type === "object");
  return new Map(objects.map(([name, type]) => [type, name.split(".").slice(-3).join(".")]));
}

function notation(type: FieldType, names: ReadonlyMap<FieldType, string>): string {
  switch (type.type) {
    case "list":
      return `[${type.keys?.join(",") ?? ""}]${notation(type.items, names)}`;
    case "map":
      return `{}${notation(type.values, names)}`;
    case "object":
      return names.get(type) ?? "any";
    default:
      return type.type;
  }
}

function compareText(a: string, b: string): number {
  return Number(a > b) - Number(a < b);
}

if (import.meta.main) {
  const plane = await startControlPlane({ controllers: false, progress: console.error });
  try {
    const { client } = await connect({ kubeconfig: plane.kubeconfig }, { clock: systemClock, log: silentLogger });
    try {
      await writeFile(TABLE_FILE, await generateTable(client, await readServedVersions(client)));
    } finally {
      client.close();
    }
  } finally {
    await plane.stop();
  }
}
