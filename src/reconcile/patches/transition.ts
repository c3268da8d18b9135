// Works out how an object gets from the fields that a CR's patch has on it to those that it should have. It is pure.
import {
  asList,
  asObject,
  entriesOf,
  getKey,
  getPath,
  type Json,
  jsonEqual,
  type JsonObject,
  withPath,
} from "../../common/json.ts";
import { mergeOver } from "../../common/merge.ts";
import { mayBeOverridden } from "../../compile/patches.ts";
import type { KubeObject, ManagedFieldsEntry } from "../../kube/objects.ts";
import {
  applyEntryOf,
  describeSteps,
  isLeaf,
  keyFieldsOf,
  namesItem,
  type Steps,
  valueAt,
} from "../../metadata/field-set.ts";
import { groupKindOfObject } from "../../metadata/marks.ts";
import { isPatchManager, type Replaced, replacedBy, replacedKeyOf, type Writer } from "../../metadata/patch-marks.ts";

export interface Transition {
  /** What the patch is to own. */
  readonly body: JsonObject;
  /** What it must remember of those fields. */
  readonly replaced: readonly Replaced[];
  /** The fields that it gives up, and that get their earlier value and writers back. */
  readonly restored: readonly Replaced[];
  /** Set where another writer has a field. The patch then only gives up fields. */
  readonly conflict?: string;
  readonly isNeeded: boolean;
}

export interface Wish {
  readonly manifest: JsonObject;
  /** What the server makes of the object if the manifest is applied by force. */
  readonly trial: KubeObject;
  /** `unowned`: a value that no writer owns, such as a default. `owned`: also one that is another's, but no patch's. */
  readonly replaces: "nothing" | "unowned" | "owned";
}

const ZEROS: Partial<Record<string, Json>> = { boolean: false, number: 0, string: "" };

/** The fields in a set. A list's item is one too, whose steps end in a dot. */
function fieldsIn(set: Json | undefined, steps: Steps = []): Steps[] {
  const fields = asObject(set);
  if (isLeaf(fields)) return steps.length > 0 ? [steps] : [];
  return entriesOf(fields).flatMap(([step, below]) => fieldsIn(below, [...steps, step]));
}

function owns(entry: ManagedFieldsEntry | undefined, steps: Steps): boolean {
  return getPath(entry?.fieldsV1, steps) !== undefined;
}

function valueOf(object: KubeObject, steps: Steps): Json | undefined {
  return steps.at(-1) === "." ? valueAt(object, steps.slice(0, -1)) && {} : valueAt(object, steps);
}

/** Without its annotation, which isn't one of the patch's fields. */
export function fieldsOf(object: KubeObject, manager: string): Steps[] {
  const annotation = `f:${replacedKeyOf(manager)}`;
  return fieldsIn(applyEntryOf(object, manager)?.fieldsV1).filter((steps) => steps.at(-1) !== annotation);
}

/** A manifest that has these fields of an object, and no others. */
export function partWith(object: KubeObject, fields: readonly Steps[]): JsonObject {
  return fields.reduce<JsonObject>((part, steps) => {
    const value = valueOf(object, steps);
    return value === undefined ? part : withValueAt(part, steps, value) as JsonObject;
  }, {});
}

export function withValueAt(root: Json | undefined, [step, ...rest]: Steps, value: Json): Json {
  if (step === undefined) return value;
  if (step === ".") return root ?? {};
  if (step.startsWith("f:")) {
    return withPath(asObject(root), [step.slice(2)], withValueAt(getKey(root, step.slice(2)), rest, value));
  }
  const items = asList(root);
  const index = items.findIndex((item) => namesItem(step, item));
  const item = withValueAt(items[index] ?? (step.startsWith("k:") ? keyFieldsOf(step) : undefined), rest, value);
  return index < 0 ? [...items, item] : items.with(index, item);
}

/** Without a wish, the patch is taken off. */
export function transitionOf(live: KubeObject, manager: string, wish?: Wish): Transition {
  const own = applyEntryOf(live, manager);
  const others = (live.metadata.managedFields ?? []).filter((entry) => entry !== own);
  // Whoever can edit the object can edit the annotation, and mustn't have the runtime grant anything by that.
  const isTrusted = ({ value }: Replaced) => value === undefined || mayBeOverridden(groupKindOfObject(live));
  const savedBy = (patch: string) => replacedBy(patch, live).filter(isTrusted);
  const saved = savedBy(manager).filter(({ steps }) => owns(own, steps));
  const savedAt = (all: readonly Replaced[], wanted: Steps) =>
    all.find(({ steps }) => jsonEqual([...steps], [...wanted]));
  const fields = wish ? fieldsOf(wish.trial, manager) : [];
  const replaced: Replaced[] = [];
  const contested = new Map<Steps, string>();
  for (const steps of fields) {
    const wanted = valueOf(wish!.trial, steps);
    const owners = others.filter((entry) => owns(entry, steps));
    // The server leaves out many a false or empty value, though a writer has set it.
    const value = valueOf(live, steps) ?? (owners.length > 0 ? ZEROS[typeof wanted] : undefined);
    if (value === undefined) continue;
    const changes = !jsonEqual(value, wanted ?? ZEROS[typeof value]);
    const patches = owners.map((entry) => entry.manager).filter(isPatchManager);
    const writers = owners.filter((entry) => !isPatchManager(entry.manager)).map(writerOf);
    const earlier: Replaced | undefined = writers.length > 0
      ? changes ? { steps, writers } : undefined
      : savedAt([...saved, ...patches.flatMap(savedBy)], steps) ??
        (patches.length > 0 || owns(own, steps) ? undefined : { steps, writers: [] });
    const replaces = changes && !!earlier && earlier.value === undefined;
    if (changes && patches.length > 0) contested.set(steps, "another CR's patch");
    else if (replaces && (wish!.replaces === "nothing" || (writers.length > 0 && wish!.replaces !== "owned"))) {
      contested.set(steps, writers[0] ? `"${writers[0].manager}"` : "the server");
    }
    if (earlier) replaced.push(replaces ? { ...earlier, value } : earlier);
  }
  const [first] = [...contested].map(([steps, by]) => `${describeSteps(steps)} is set by ${by}`);
  const conflict = first ?? (wish && displaced(others, wish.trial, fields));
  // CRs that share a value can move to another only if each lets go of the old one.
  const kept = conflict ? fields.filter((steps) => owns(own, steps) && !contested.has(steps)) : fields;
  const stays = (steps: Steps) => kept.some((other) => jsonEqual([...other], [...steps]));
  return {
    body: conflict || !wish ? partWith(live, kept) : wish.manifest,
    replaced: conflict ? saved.filter(({ steps }) => stays(steps)) : replaced,
    restored: saved.filter(({ steps }) => !stays(steps) && !others.some((entry) => owns(entry, steps))),
    conflict,
    isNeeded: conflict ? kept.length < fieldsOf(live, manager).length : !!wish || !!own,
  };
}

/** A writer in another version of the kind has other paths, so its loss shows only in the trial, and can't be undone. */
function displaced(
  others: readonly ManagedFieldsEntry[],
  trial: KubeObject,
  fields: readonly Steps[],
): string | undefined {
  // Who applies an empty map owns it until it gets its first key, and loses nothing by that.
  const taken = new Set(fields.flatMap((steps) => steps.map((_, last) => steps.slice(0, last + 1).join("\n"))));
  for (const entry of others) {
    const after = trial.metadata.managedFields?.find((other) => isSameWriter(entry, other));
    const lost = fieldsIn(entry.fieldsV1).find((steps) => !owns(after, steps) && !taken.has(steps.join("\n")));
    if (lost) return `${describeSteps(lost)} is set by "${entry.manager}"`;
  }
  return undefined;
}

function writerOf({ manager, operation, apiVersion, subresource }: Writer): Writer {
  return { manager, operation, apiVersion, subresource };
}

function isSameWriter(a: Writer, b: Writer): boolean {
  return a.manager === b.manager && a.operation === b.operation && a.subresource === b.subresource &&
    (a.operation === "Apply" || a.apiVersion === b.apiVersion);
}

/** The object's `managedFields`, with the restored fields handed back to those who had them. */
export function handedBack(object: KubeObject, manager: string, restored: readonly Replaced[]): ManagedFieldsEntry[] {
  const own = applyEntryOf(object, manager);
  const setOf = (fields: readonly Steps[]) => fields.reduce<JsonObject>((set, steps) => withPath(set, steps, {}), {});
  const given = new Set(restored.map(({ steps }) => steps.join("\n")));
  const rest = setOf(fieldsIn(own?.fieldsV1).filter((steps) => !given.has(steps.join("\n"))));
  const entries = (object.metadata.managedFields ?? []).map((entry) =>
    entry === own ? { ...own, fieldsV1: rest } : entry
  );
  for (const { steps, writers } of restored) {
    for (const writer of writers) {
      let index = entries.findIndex((entry) => isSameWriter(entry, writer));
      if (index < 0) index = entries.push({ ...writerOf(writer), fieldsType: "FieldsV1" }) - 1;
      entries[index] = { ...entries[index], fieldsV1: mergeOver(asObject(entries[index]!.fieldsV1), setOf([steps])) };
    }
  }
  return entries;
}

/** Whether an object has all that a patch sets. Its lists may have more. */
export function holds(object: Json | undefined, part: Json): boolean {
  if (Array.isArray(part)) return part.every((wanted) => asList(object).some((item) => holds(item, wanted)));
  if (typeof part !== "object" || part === null) return object === part;
  return entriesOf(part).every(([key, value]) => holds(getKey(object, key), value));
}
