// Gives up the fields in `ignore` without changing their values. Merely leaving one out of an apply would reset it.
import { asObject, getPath, withPath } from "../../common/json.ts";
import { mergeOver } from "../../common/merge.ts";
import type { Path } from "../../expression/expression.ts";
import type { KubeObject, ManagedFieldsEntry } from "../../kube/objects.ts";
import { applyEntryOf, ownedPart, stepsTo } from "../../metadata/field-set.ts";
import type { Marks } from "../../metadata/marks.ts";

interface Holding {
  readonly path: Path;
  /** The steps in `fieldsV1` that lead to it, or to the atomic value that it is a part of. */
  readonly steps: readonly string[];
}

function holdingsOf(entry: ManagedFieldsEntry | undefined, manifest: KubeObject, paths: readonly Path[]): Holding[] {
  return paths.flatMap((path) => {
    const steps = stepsTo(path, manifest, asObject(entry?.fieldsV1));
    return steps ? [{ path, steps }] : [];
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
  const ours = applyEntryOf(live, marks.manager);
  const separable = holdingsOf(ours, manifest, paths).filter(({ path, steps }) => steps.length === path.length);
  if (separable.length === 0) return undefined;
  // Earlier handovers are sent again, or this apply would remove them.
  const fields = separable.reduce(
    (all, { steps }) => mergeOver(all, withPath({}, steps, getPath(ours?.fieldsV1, steps))),
    asObject(applyEntryOf(live, marks.handoverManager)?.fieldsV1),
  );
  const content = asObject(ownedPart(live, fields));
  const { name, namespace, uid, resourceVersion } = live.metadata;
  const metadata = { ...asObject(content.metadata), name, namespace, uid, resourceVersion };
  return { ...content, apiVersion: live.apiVersion, kind: live.kind, metadata };
}

/** A part of an atomic value can't be given up, so the result repeats what is live there. */
export function withInseparable(
  body: KubeObject,
  live: KubeObject,
  manifest: KubeObject,
  paths: readonly Path[],
): KubeObject {
  return paths.filter((path) => isInsideAtomic(path, live, manifest)).reduce((object, path) => {
    // Where the item that held the field is gone, it comes back whole.
    const source = getPath(live, path.slice(0, -1)) === undefined ? manifest : live;
    return withPath(object, path, getPath(source, path));
  }, body);
}
