// What an API server does to a CR before the runtime sees it. The pipeline does it for CRs that come from files.
import { asObject, entriesOf, isObject, type Json } from "../common/json.ts";
import { violations } from "../conversion/schema.ts";
import { Stall } from "../expression/errors.ts";
import type { KubeObject } from "../kube/objects.ts";
import { withDefaults } from "../schema/defaults.ts";
import type { World } from "./world.ts";

const UNCHECKED = { "x-kubernetes-preserve-unknown-fields": true };

/** The API server would not store the CR, so it would never get a status. */
export class SchemaRefusal extends Stall {
  readonly violations: readonly string[];

  constructor(violations: readonly string[]) {
    super("Invalid", violations.join("; "));
    this.violations = violations;
  }
}

/** The CR with its defaults, in the version of the World's kind. What can't be converted is added to `warnings`. */
export function asStored(
  written: KubeObject,
  world: World,
  warnings: string[],
): { stored: KubeObject; refusal?: Stall } {
  const { apiServer, kind: { resource } } = world;
  if (!apiServer) return { stored: written };
  const namespace = resource.namespaced ? written.metadata.namespace ?? "default" : undefined;
  const schema = apiServer.schemaOf(written);
  const cr = withDefaults({ ...written, metadata: { ...written.metadata, namespace } }, schema) as KubeObject;
  const refused = violationsOf(cr, schema);
  const { object, problems } = apiServer.convert(cr, resource.version);
  const stored = withDefaults(object, apiServer.schemaOf(object)) as KubeObject;
  if (refused.length > 0) return { stored, refusal: new SchemaRefusal(refused) };
  warnings.push(...problems);
  return { stored };
}

function violationsOf(cr: KubeObject, schema: Json | undefined): string[] {
  if (!isObject(schema)) return [];
  const properties = { ...asObject(schema.properties), apiVersion: UNCHECKED, kind: UNCHECKED, metadata: UNCHECKED };
  return [...violations(withoutNulls(cr), { ...schema, properties })];
}

/** The server drops a null field rather than refuse it. */
function withoutNulls(value: Json): Json {
  if (Array.isArray(value)) return value.map(withoutNulls);
  if (!isObject(value)) return value;
  const kept = entriesOf(value).filter(([, item]) => item !== null);
  return Object.fromEntries(kept.map(([key, item]) => [key, withoutNulls(item)]));
}
