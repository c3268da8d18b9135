// Renders the contents of one child.
import { Buffer } from "node:buffer";
import { asObject, isObject, type JsonObject } from "../common/json.ts";
import { mergeOver } from "../common/merge.ts";
import { reservedKeyProblem } from "../compile/check-literals.ts";
import type { Sibling } from "../compile/shorthands/shorthand.ts";
import { accessLimitsOf, checkEgress, NETWORK_POLICY } from "../expression/access-limits.ts";
import { type Place, RenderError } from "../expression/errors.ts";
import { evaluate, type Scope } from "../expression/evaluate.ts";
import { partOf, type Value } from "../expression/expression.ts";
import { type FieldType, mapOf, STRING } from "../kube/field-type.ts";
import { apiVersionOf, type KubeObject } from "../kube/objects.ts";
import { isReservedKey, SECRET } from "../metadata/marks.ts";
import { type Candidate, scopeOf, type Subject, type Target } from "./candidates.ts";
import { sourceOf } from "./cross.ts";
import { withoutPlaceholders } from "./filled-by-others.ts";
import { type PodSelection, withPodSelection } from "./pod-selection.ts";
import { withoutRepeats } from "./repeats.ts";

/** Even a kind with no schema has these. */
const UNTYPED_MANIFEST = openObject({ metadata: openObject({ labels: mapOf(STRING), annotations: mapOf(STRING) }) });

function openObject(fields: Record<string, FieldType>): FieldType {
  return { type: "object", fields: new Map(Object.entries(fields)), open: true };
}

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
  readonly podSelection: PodSelection;
  readonly siblings: readonly Sibling[];
  readonly possibleSiblings?: readonly Partial<Sibling>[];
}

/** The manifest that `candidates` declare together, later ones laid over earlier ones. */
export function renderManifest(
  candidates: readonly Candidate[],
  target: Target,
  scope: Scope,
  around: Surroundings,
): KubeObject {
  const manifestType = target.kind.type.type === "any" ? UNTYPED_MANIFEST : target.kind.type;
  function renderMap(candidate: Candidate, value: Value | undefined, type: FieldType, keepsNull = false): JsonObject {
    const isShorthand = type !== manifestType;
    const limits = accessLimitsOf(target.groupKind, isShorthand);
    const result = evaluate(value, type, { ...scopeOf(candidate, scope), limits, keepsNull }) ?? {};
    if (!isObject(result)) throw new RenderError(value!, "Expected a map");
    checkReservedKeys(isShorthand ? result : asObject(result.metadata), candidate.declaration);
    return result;
  }
  function renderBody(candidate: Candidate): JsonObject {
    return renderMap(candidate, candidate.declaration.body, candidate.declaration.shorthand?.type ?? manifestType);
  }
  function expand(group: readonly Candidate[]): JsonObject {
    const fields = group.map(renderBody).reduce(mergeOver);
    return group[0]!.declaration.shorthand ? expandShorthand(group, fields, target, scope, around) : fields;
  }

  // Shorthands merge as fields, so that one's defaults don't override what the other spelled out.
  const isMixed = candidates.some(({ declaration }) => !declaration.shorthand);
  const expanded = isMixed ? candidates.map((candidate) => expand([candidate])).reduce(mergeOver) : expand(candidates);
  const patched = candidates.filter(({ declaration }) => declaration.patch)
    .map((candidate) => renderMap(candidate, candidate.declaration.patch, manifestType, true))
    .reduce(mergeOver, expanded);
  for (const { declaration } of target.groupKind === NETWORK_POLICY ? candidates : []) {
    checkEgress(declaration.shorthand ? declaration.body : partOf(declaration.body, ["spec"]), asObject(patched.spec));
    checkEgress(partOf(declaration.patch, ["spec"]), asObject(patched.spec));
  }
  return withPodSelection(normalise(patched, target), target, around.ownerHash, around.podSelection);
}

/** The fields that a patch sets. A null in it is left out, as in any manifest. */
export function renderPartial(candidate: Candidate, scope: Scope): KubeObject {
  const target = candidate.target!;
  const type = target.kind.type.type === "any" ? UNTYPED_MANIFEST : target.kind.type;
  const limits = accessLimitsOf(target.groupKind, false);
  return normalise(
    asObject(evaluate(candidate.declaration.body, type, { ...scopeOf(candidate, scope), limits })),
    target,
  );
}

function expandShorthand(
  candidates: readonly Candidate[],
  fields: JsonObject,
  target: Target,
  scope: Scope,
  { subject, ownerHash, siblings, possibleSiblings }: Surroundings,
): JsonObject {
  const { declaration } = candidates.at(-1)!;
  const shorthand = declaration.shorthand!;
  function fail(field: string, problem: string): never {
    const place = { field: `${declaration.field}.${field}`, origin: declaration.origin };
    throw new RenderError(partOf(declaration.body, [field]) ?? place, problem);
  }
  for (const field of shorthand.required ?? []) {
    const declared = partOf(declaration.body, [field]);
    const mayBePatched = !declared && candidates.some((candidate) => candidate.declaration.patch);
    if (fields[field] !== undefined || mayBePatched) continue;
    const why = declared?.kind === "template" ? `, but ${declared.node.text} is missing` : "";
    fail(field, `It is required${why}`);
  }
  const copy = candidates.findLast((candidate) => candidate.declaration.source);
  const body = shorthand.expand?.(fields, {
    ...target.name,
    ownerHash,
    siblings: siblings.filter(({ namespace }) => namespace === target.name.namespace),
    possibleSiblings: possibleSiblings?.filter(({ name, namespace }) => !name || namespace === target.name.namespace),
    source: copy && sourceOf(copy, scopeOf(copy, scope), subject),
    fail,
  });
  // Merging drops the fields that an expansion left undefined.
  return mergeOver({}, { metadata: { labels: fields.labels, annotations: fields.annotations }, ...body });
}

/** Checks the fields before they are expanded, since a shorthand's expansion may add such keys itself. */
function checkReservedKeys({ labels, annotations, podAnnotations }: JsonObject, place: Place): void {
  for (const key of [labels, annotations, podAnnotations].flatMap((map) => Object.keys(asObject(map)))) {
    if (isReservedKey(key)) throw new RenderError(place, reservedKeyProblem(key));
  }
}

function normalise(body: JsonObject, { kind, groupKind, name }: Target): KubeObject {
  const metadata = { ...asObject(body.metadata) };
  for (const field of [...SERVER_METADATA, "name", "namespace"]) delete metadata[field];
  const identity = { apiVersion: apiVersionOf(kind.resource), kind: kind.resource.kind };
  const named = { name: name.name, ...name.namespace && { namespace: name.namespace }, ...metadata };
  const manifest: KubeObject = { ...identity, metadata: named, ...body };
  Object.assign(manifest, identity, { metadata: named });
  if (kind.resource.hasStatus) delete manifest.status;
  return groupKind === SECRET ? withoutStringData(manifest) : withoutRepeats(withoutPlaceholders(manifest, groupKind));
}

/** Apply records `stringData` as owned but stores `data`, so a key dropped from `stringData` would stay forever. */
export function withoutStringData({ stringData, ...secret }: KubeObject): KubeObject {
  if (!isObject(stringData)) return secret;
  const encoded = Object.entries(stringData).map(([key, text]) => [key, Buffer.from(String(text)).toString("base64")]);
  return { ...secret, data: { ...asObject(secret.data), ...Object.fromEntries(encoded) } };
}
