// Finds the fields that a manifest no longer has. An apply removes them only if no other manager shares them, and one
// that created or edited the object shares every value that it set.
import { asObject, entriesOf, getPath, isObject, type JsonObject } from "../../common/json.ts";
import { ANY, type FieldType, typeAt } from "../../kube/field-type.ts";
import type { KubeObject } from "../../kube/objects.ts";
import {
  applyEntryOf,
  fieldsBeyond,
  isHollow,
  isLeaf,
  type Steps,
  valueAt,
  withoutPaths,
} from "../../metadata/field-set.ts";
import type { Desired } from "../../render/desired.ts";

/** Blocks whose parts each stand alone, and have no defaults. */
const INDEPENDENT = /^f:(metadata|resources|securityContext|capabilities|affinity|dnsConfig|lifecycle)$/;

interface Other {
  readonly fields: JsonObject;
  /** It is an entry of ours, with what was inherited or patched. */
  readonly isOurs: boolean;
}

export interface Dropped {
  readonly fields: readonly Steps[];
  /** Whether an apply alone would get them wrong. */
  readonly needsPatch: boolean;
}

/** It needs only `managedFields`, so a cached object will do. */
export function findDropped(
  live: KubeObject,
  body: KubeObject,
  { manifest, ignored }: Desired,
  { manager, type }: { manager: string; type: FieldType },
): Dropped {
  const entry = applyEntryOf(live, manager);
  const ours = withoutPaths(asObject(entry?.fieldsV1), manifest, ignored);
  const others = (live.metadata.managedFields ?? []).filter((other) =>
    other !== entry && other.subresource !== "status"
  )
    .map((other) => ({ fields: asObject(other.fieldsV1), isOurs: other.manager === manager }));
  const fields = [...fieldsBeyond(ours, body)].flatMap((steps) => partsToRemove(steps, ours, others, type));
  // The server turns a map or a list that loses its last part into null, even if the manifest has it as empty.
  const isEmptied = (steps: Steps) => isHollow(valueAt(body, steps.slice(0, -1)) ?? true);
  const isShared = (steps: Steps) => others.some((other) => getPath(other.fields, steps));
  return { fields, needsPatch: fields.some((steps) => isShared(steps) || isEmptied(steps)) };
}

/** What others have added to a map, a list or a block stays. */
function partsToRemove(steps: Steps, ours: JsonObject, others: readonly Other[], type: FieldType): Steps[] {
  const own = asObject(getPath(ours, steps));
  const within = others.map(({ fields, isOurs }) => ({ fields: asObject(getPath(fields, steps)), isOurs }))
    .filter(({ fields }) => !isLeaf(fields));
  if (within.length === 0 || !steps.at(-1)!.startsWith("f:")) return [steps];
  // Whoever wrote the same block, such as a probe, also owns the defaults in it.
  if (isBlock(steps, type) && within.every(({ fields, isOurs }) => isOurs || overlap(own, fields))) return [steps];
  return Object.keys(own).flatMap((step) => step === "." ? [] : partsToRemove([...steps, step], ours, others, type));
}

function isBlock(steps: Steps, type: FieldType): boolean {
  const found = typeAt(type, steps.map((step) => step.startsWith("f:") ? step.slice(2) : "0")) ?? ANY;
  return steps.length > 1 && !INDEPENDENT.test(steps.at(-1)!) && found.type === "object" && found.fields.size > 0;
}

/** Whether `b` has one of the values in `a`, or a part of one. */
function overlap(a: JsonObject, b: JsonObject): boolean {
  return entriesOf(a).some(([step, below]) => {
    const other = b[step];
    return step !== "." && isObject(other) && (isLeaf(asObject(below)) || overlap(asObject(below), other));
  });
}
