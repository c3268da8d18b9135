import { asObject, entriesOf, isObject, type Json, type JsonObject } from "../../common/json.ts";
import { AwaitsHook, recover } from "../../expression/errors.ts";
import { builtinType } from "../../kube/builtin-kinds-types.ts";
import { ANY, type FieldType, INTEGER, listOf, mapOf, objectOf, STRING } from "../../kube/field-type.ts";
import { INSTANCE_LABEL, WORKLOAD_LABEL } from "../../metadata/marks.ts";
import { fitLabel } from "../../metadata/names.ts";
import { coerce, TypeMismatch } from "../../schema/coerce.ts";
import { type Expansion, fieldsOf, pick } from "./shorthand.ts";

/** The name of the container, and of its port. */
export const MAIN = "main";

const CONTAINER_FIELDS = ["image", "command", "args", "envFrom", "resources", "volumeMounts", "securityContext"];
const POD_SPEC_FIELDS = ["volumes", "serviceAccountName", "nodeSelector"];

export function podFields(): Record<string, FieldType> {
  const probe = builtinType("core.v1.Probe");
  return {
    ...fieldsOf("core.v1.Container", ...CONTAINER_FIELDS),
    ...fieldsOf("core.v1.PodSpec", ...POD_SPEC_FIELDS),
    port: INTEGER,
    env: { type: "list-or-map", list: listOf(builtinType("core.v1.EnvVar")), map: mapOf(STRING) },
    probes: objectOf({ liveness: probe, readiness: probe, startup: probe }),
    // Each is a name, or Kubernetes' own {name}.
    imagePullSecrets: listOf(ANY),
    workingDirectory: STRING,
    podAnnotations: mapOf(STRING),
  };
}

/** The labels that select one workload's pods. */
export function workloadLabels(ownerHash: string, name: string): JsonObject {
  return { [INSTANCE_LABEL]: ownerHash, [WORKLOAD_LABEL]: fitLabel(name) };
}

/** Selects the CR's workload of this child's name, else all of them; `extra` narrows that. */
export function defaultSelector(extra: Json | undefined, context: Expansion): JsonObject {
  const { name, ownerHash, siblings, possibleSiblings } = context;
  const hasNamesake = siblings.some((sibling) => sibling.isWorkload && sibling.name === name);
  const mayGetOne = possibleSiblings?.some((sibling) => sibling.isWorkload && (sibling.name ?? name) === name);
  if (!hasNamesake && mayGetOne) throw new AwaitsHook();
  return { ...hasNamesake && workloadLabels(ownerHash, name), ...asObject(extra), [INSTANCE_LABEL]: ownerHash };
}

/** `selected` are the labels that a selector relies on. Job pods get none, so that no Service picks them up. */
export function podTemplate(fields: JsonObject, context: Expansion, selected: JsonObject = {}): JsonObject {
  const probes = asObject(fields.probes);
  const container = {
    name: MAIN,
    ...pick(fields, ...CONTAINER_FIELDS),
    ports: fields.port === undefined ? undefined : [{ name: MAIN, containerPort: fields.port }],
    env: environment(fields.env),
    workingDir: fields.workingDirectory,
    livenessProbe: probes.liveness,
    readinessProbe: probes.readiness,
    startupProbe: probes.startup,
  };
  return {
    metadata: { labels: { ...asObject(fields.labels), ...selected }, annotations: fields.podAnnotations },
    spec: {
      ...pick(fields, ...POD_SPEC_FIELDS),
      imagePullSecrets: pullSecrets(fields.imagePullSecrets, context),
      containers: [container],
    },
  };
}

/** The `selector` and `template` of a long-running workload. */
export function workloadSpec(fields: JsonObject, context: Expansion): JsonObject {
  const selected = workloadLabels(context.ownerHash, context.name);
  return { selector: { matchLabels: selected }, template: podTemplate(fields, context, selected) };
}

function environment(env: Json | undefined): Json | undefined {
  if (isObject(env)) return entriesOf(env).map(([name, value]) => ({ name, value }));
  if (!Array.isArray(env)) return undefined;
  // Joined lists may repeat a name. The last value takes the first one's place, so it overrides for what reads it too.
  return [...new Map(env.map((variable) => [asObject(variable).name, variable])).values()];
}

function pullSecrets(secrets: Json | undefined, context: Expansion): Json | undefined {
  if (!Array.isArray(secrets)) return undefined;
  const references = secrets.map((secret) => isObject(secret) ? secret : { name: secret });
  const refuse = (mismatch: TypeMismatch) => context.fail("imagePullSecrets", mismatch.explain(true));
  return recover(() => coerce(references, listOf(objectOf({ name: STRING }))), TypeMismatch, refuse);
}
