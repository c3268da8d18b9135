// Renders the contents of one child.
import { Buffer } from "node:buffer";
import { asObject, isObject, type JsonObject } from "../common/json.ts";
import type { FieldType } from "../kube/field-type.ts";
import { apiVersionOf, type KubeObject } from "../kube/objects.ts";
import { reservedKeyProblem } from "./check-literals.ts";
import { RenderError } from "./errors.ts";
import { evaluate, type Scope } from "./evaluate.ts";
import { partOf, type Value } from "./expression.ts";
import { KEY_PREFIX } from "./marks.ts";
import { mergeOver } from "./merge.ts";
import type { Sibling } from "./shorthands/shorthand.ts";
import { scopeOf, sourceOf } from "./skipping.ts";
import type { Slot, Subject, Target } from "./slots.ts";

const SELECTORS = [
  "resourceNames",
  "selector",
  "labelSelector",
  "podSelector",
  "namespaceSelector",
  "objectSelector",
  "matchLabels",
  "matchExpressions",
];
const NARROWING_KEYS = new Set(SELECTORS);
const NETWORK_POLICY_KEYS = new Set([...SELECTORS, "from", "to", "ports"]);

/** What the server sets, or the runtime does. A manifest pasted from `kubectl get` has these. */
const SERVER_METADATA = [
  "uid",
  "resourceVersion",
  "generation",
  "creationTimestamp",
  "deletionTimestamp",
  "managedFields",
];

export interface Surroundings {
  readonly subject: Subject;
  readonly ownerHash: string;
  readonly siblings: readonly (Sibling & { namespace?: string })[];
}

/** The manifest that `slots` declare together, later ones laid over earlier ones. */
export function renderManifest(slots: readonly Slot[], target: Target, scope: Scope, around: Surroundings): KubeObject {
  const narrowingKeys = target.groupKind === "networking.k8s.io/NetworkPolicy" ? NETWORK_POLICY_KEYS : NARROWING_KEYS;
  function renderMap(slot: Slot, value: Value | undefined, type: FieldType, keepsNull = false): JsonObject {
    const result = evaluate(value, type, { ...scopeOf(slot, scope), narrowingKeys, keepsNull }) ?? {};
    if (!isObject(result)) throw new RenderError(value!, "Expected a map");
    return result;
  }
  function renderBody(slot: Slot): JsonObject {
    return renderMap(slot, slot.plan.body, slot.plan.shorthand?.type ?? target.kind.type);
  }
  function expand(group: readonly Slot[]): JsonObject {
    const fields = group.map(renderBody).reduce(mergeOver);
    return group[0]!.plan.shorthand ? expandShorthand(group, fields, target, scope, around) : fields;
  }

  // Shorthands merge as fields, so that one's defaults don't override what the other spelled out.
  const isMixed = slots.some(({ plan }) => !plan.shorthand);
  const expanded = isMixed ? slots.map((slot) => expand([slot])).reduce(mergeOver) : expand(slots);
  const patched = slots.filter(({ plan }) => plan.patch)
    .reduce((base, slot) => mergeOver(base, renderMap(slot, slot.plan.patch, target.kind.type, true)), expanded);
  return normalise(patched, target, slots[0]!);
}

function expandShorthand(
  slots: readonly Slot[],
  fields: JsonObject,
  target: Target,
  scope: Scope,
  { subject, ownerHash, siblings }: Surroundings,
): JsonObject {
  const { plan } = slots.at(-1)!;
  const shorthand = plan.shorthand!;
  function fail(field: string, problem: string): never {
    throw new RenderError(
      partOf(plan.body, [field]) ?? { field: `${plan.field}.${field}`, origin: plan.origin },
      problem,
    );
  }
  for (const field of shorthand.required ?? []) {
    const declared = partOf(plan.body, [field]);
    if (fields[field] !== undefined || (!declared && slots.some((slot) => slot.plan.patch))) continue;
    fail(
      field,
      declared?.kind === "template" ? `It is required, but ${declared.node.text} is missing` : "It is required",
    );
  }
  const copy = slots.findLast((slot) => slot.plan.source);
  const body = shorthand.expand(fields, {
    ...target.name,
    ownerHash,
    siblings: siblings.filter(({ namespace }) => namespace === target.name.namespace),
    source: copy && sourceOf(copy, scopeOf(copy, scope), subject),
    fail,
  });
  // Merging drops the fields that an expansion left undefined.
  return mergeOver({}, { metadata: { labels: fields.labels, annotations: fields.annotations }, ...body });
}

function normalise(body: JsonObject, { kind, groupKind, name }: Target, { plan }: Slot): KubeObject {
  const metadata = { ...asObject(body.metadata) };
  for (const field of [...SERVER_METADATA, "name", "namespace"]) delete metadata[field];
  for (const key of Object.keys({ ...asObject(metadata.labels), ...asObject(metadata.annotations) })) {
    if (key.startsWith(KEY_PREFIX)) throw new RenderError(plan, reservedKeyProblem(key));
  }
  const identity = { apiVersion: apiVersionOf(kind.resource), kind: kind.resource.kind };
  const named = { name: name.name, ...name.namespace && { namespace: name.namespace }, ...metadata };
  const manifest: KubeObject = { ...identity, metadata: named, ...body };
  Object.assign(manifest, identity, { metadata: named });
  if (kind.resource.hasStatus) delete manifest.status;
  return groupKind === "/Secret" ? withoutStringData(manifest) : manifest;
}

/** Apply records `stringData` as owned but stores `data`, so a key dropped from `stringData` would stay forever. */
function withoutStringData({ stringData, ...secret }: KubeObject): KubeObject {
  if (!isObject(stringData)) return secret;
  const encoded = Object.entries(stringData).map(([key, text]) => [key, Buffer.from(String(text)).toString("base64")]);
  return { ...secret, data: { ...asObject(secret.data), ...Object.fromEntries(encoded) } };
}
