// Changes the fields that a CR has on one object. Every write names the object's uid and version, so none can create it.
import { asObject, type Json, type JsonObject, withPath } from "../../common/json.ts";
import { mergeOver } from "../../common/merge.ts";
import type { ApiResource, KubeObject, ObjectName } from "../../kube/objects.ts";
import { retryOnConflict } from "../../kube/retry.ts";
import { valueAt } from "../../metadata/field-set.ts";
import { groupKindOf } from "../../metadata/marks.ts";
import { formatReplaced, patchManagerOf, type Replaced, replacedKeyOf } from "../../metadata/patch-marks.ts";
import { childKey } from "../../render/candidates.ts";
import { isOutdated } from "../api-errors.ts";
import type { Context } from "../context.ts";
import type { Run } from "../run.ts";
import { fieldsOf, handedBack, partWith, transitionOf, type Wish, withValueAt } from "./transition.ts";

export interface Order {
  readonly resource: ApiResource;
  readonly name: ObjectName;
  /** Without it, the patch is taken off. With `addsOnly`, the fields that it has already stay too. */
  readonly wish?: Omit<Wish, "trial"> & { readonly addsOnly: boolean };
  beforeWrite?(): Promise<void>;
}

export interface Rewritten {
  readonly before: KubeObject;
  readonly after: KubeObject;
  readonly conflict?: string;
}

/** The last rewrite in line for each object. CRs that share one take turns, since all but one of a race would lose it. */
const lines = new WeakMap<Context["client"], Map<string, Promise<unknown>>>();

/** Undefined if the object doesn't exist. */
export async function rewrite(run: Run, order: Order): Promise<Rewritten | undefined> {
  const { client } = run.context;
  const line = lines.get(client) ?? new Map<string, Promise<unknown>>();
  const key = childKey(groupKindOf(order.resource), order.name);
  const work = () => retryOnConflict(() => attempt(run, order), isOutdated);
  const turn = line.get(key)?.then(work, work) ?? work();
  lines.set(client, line.set(key, turn));
  try {
    return await turn;
  } finally {
    if (line.get(key) === turn) line.delete(key);
  }
}

async function attempt({ context, writer, signal }: Run, order: Order): Promise<Rewritten | undefined> {
  const { client, isDryRun } = context;
  const { resource, name, wish } = order;
  const before = await client.get(resource, name, { signal });
  if (!before) return undefined;
  writer.mask.note(before);
  const fieldManager = patchManagerOf(writer);
  const options = { ...writer.writing, fieldManager };
  function apply(onto: KubeObject, body: Json, replaced: readonly Replaced[], dryRun = false): Promise<KubeObject> {
    const { apiVersion, kind, metadata: { uid, resourceVersion } } = onto;
    const text = formatReplaced(replaced);
    const marked = text
      ? withPath(asObject(body), ["metadata", "annotations", replacedKeyOf(fieldManager)], text)
      : asObject(body);
    const metadata = { ...asObject(marked.metadata), ...name, uid, resourceVersion };
    // The transition has judged every field that force would take.
    return client.apply(resource, { ...marked, apiVersion, kind, metadata }, { ...options, force: true, dryRun });
  }

  const present: JsonObject = wish?.addsOnly ? partWith(before, fieldsOf(before, fieldManager)) : {};
  const manifest = wish && mergeOver(present, wish.manifest);
  const tried = manifest && { ...wish, manifest, trial: await apply(before, manifest, [], true) };
  const { body, replaced, restored, conflict, isNeeded } = transitionOf(before, fieldManager, tried);
  if (!isNeeded) return { before, after: before, conflict };
  await order.beforeWrite?.();

  let after = before;
  if (restored.length > 0) {
    // The values go back first, while the annotation still has them, so that a crash between the writes loses nothing.
    const withEarlier = restored.reduce<Json>((all, { steps, value }) => {
      return withValueAt(all, steps, value ?? valueAt(before, steps) ?? {});
    }, body);
    after = await apply(before, withEarlier, [...replaced, ...restored]);
    if (isDryRun) return { before, after, conflict };
    const metadata = {
      resourceVersion: after.metadata.resourceVersion,
      managedFields: handedBack(after, fieldManager, restored),
    };
    after = await client.patch(resource, name, { metadata }, options);
  }
  return { before, after: await apply(after, body, replaced), conflict };
}
