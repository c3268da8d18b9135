// Gives up the fields in `ignore` without changing their values. Merely leaving one out of an apply would reset it.
import { asObject, getPath, isObject, type Json, type JsonObject, withPath } from "../common/json.ts";
import type { KubeObject, ManagedFieldsEntry } from "../kube/objects.ts";
import type { Path } from "../plan/expression.ts";
import type { Marks } from "../plan/marks.ts";
import { applyEntryOf, isLeaf, keyFieldsOf, namesItem, stepOfItem, valueAtStep } from "./field-set.ts";

interface Holding {
  readonly path: Path;
  /** The steps in `fieldsV1` that lead to it, or to the atomic value that it is a part of. */
  readonly steps: readonly string[];
}

function holdingsOf(entry: ManagedFieldsEntry | undefined, manifest: KubeObject, paths: readonly Path[]): Holding[] {
  return paths.flatMap((path) => {
    let fields: Json | undefined = entry?.fieldsV1;
    const steps: string[] = [];
    for (const [depth, key] of path.entries()) {
      if (!isObject(fields) || (depth > 0 && isLeaf(fields))) break;
      const parent = getPath(manifest, path.slice(0, depth));
      const step: string = (Array.isArray(parent) ? stepOfItem(fields, getPath(parent, [key]) ?? null) : `f:${key}`) ??
        "";
      fields = fields[step];
      steps.push(step);
    }
    return isObject(fields) ? [{ path, steps }] : [];
  });
}

/** Whether some manager owns a value above `path` whole, so that the field can't be left to others by itself. */
function isInsideAtomic(path: Path, live: KubeObject, manifest: KubeObject): boolean {
  return (live.metadata.managedFields ?? []).some((entry) =>
    holdingsOf(entry, manifest, [path]).some(({ steps }) => steps.length < path.length)
  );
}

/** Whether an update needs the live values of ignored fields. */
export function needsLiveValues(live: KubeObject, manifest: KubeObject, paths: readonly Path[], marks: Marks): boolean {
  return holdingsOf(applyEntryOf(live, marks.manager), manifest, paths).length > 0 ||
    paths.some((path) => isInsideAtomic(path, live, manifest));
}

/** What to apply as the handover manager: the live values alone. `live` must be untrimmed. */
export function handoverOf(
  live: KubeObject,
  manifest: KubeObject,
  paths: readonly Path[],
  marks: Marks,
): KubeObject | undefined {
  const separable = (manager: string) =>
    holdingsOf(applyEntryOf(live, manager), manifest, paths).filter(({ path, steps }) => steps.length === path.length);
  const ours = separable(marks.manager);
  if (ours.length === 0) return undefined;
  // Earlier handovers are sent again, or this apply would remove them.
  const content = asObject([...ours, ...separable(marks.handoverManager)].reduce<Json>(
    (copy, { steps }) => copySteps(copy, live, steps),
    {},
  ));
  const { name, namespace, uid, resourceVersion } = live.metadata;
  const metadata = { ...asObject(content.metadata), name, namespace, uid, resourceVersion };
  return { ...content, apiVersion: live.apiVersion, kind: live.kind, metadata };
}

function copySteps(copy: Json | undefined, live: Json | undefined, steps: readonly string[]): Json {
  const [step, ...rest] = steps;
  if (step === undefined) return live ?? null;
  const below = valueAtStep(live, step);
  if (below === undefined) return copy ?? {};
  if (!Array.isArray(live)) {
    return withPath(asObject(copy), [step.slice(2)], copySteps(valueAtStep(copy, step), below, rest));
  }
  const items = Array.isArray(copy) ? copy : [];
  const seed: JsonObject = step.startsWith("k:") ? keyFieldsOf(step) : {};
  return [...items.filter((item) => !namesItem(step, item)), copySteps(valueAtStep(items, step) ?? seed, below, rest)];
}

/** A part of an atomic value can't be given up, so the result repeats what is live there. */
export function withInseparable(
  body: KubeObject,
  live: KubeObject,
  manifest: KubeObject,
  paths: readonly Path[],
): KubeObject {
  return paths.filter((path) => isInsideAtomic(path, live, manifest))
    .reduce((object, path) => withPath(object, path, getPath(live, path)), body);
}
