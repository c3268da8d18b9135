// Removes a runtime's finalizers, webhooks and policies from a kind that it will no longer reconcile.
import { sleep } from "../../common/clock.ts";
import { UserError } from "../../common/errors.ts";
import type { Conversion } from "../../conversion/conversion.ts";
import type { Crd } from "../../crds/crd.ts";
import type { FoundKind } from "../../crds/find-kind.ts";
import { fieldMovesOf } from "../../crds/managed-fields/field-moves.ts";
import { repairManagedFields } from "../../crds/managed-fields/repair.ts";
import {
  type BulkEdit,
  type Edit,
  editOf,
  type Failure,
  type InstanceEditOptions,
  isConversionFailure,
  planEdits,
  writeEdits,
} from "../../kube/bulk-edit.ts";
import { listObjects } from "../../kube/client.ts";
import { ApiError } from "../../kube/errors.ts";
import { type ApiResource, keyOf, type KubeObject, type ManagedFieldsEntry, resourceName } from "../../kube/objects.ts";
import { foreignFinalizers, hasOurFinalizer } from "../../metadata/finalizers.ts";
import { DEFAULT_INSTANCE, marksOf } from "../../metadata/marks.ts";
import { readState, withClaim } from "../../metadata/state.ts";
import { RELEASE_MANAGER, releaseAdmission } from "./admission.ts";
import { removeAnchors } from "./anchors.ts";
import { type ConversionState, conversionStateOf, removeConversion } from "./conversion-settings.ts";
import { type ReleaseOptions, removeRollouts, type RolloutChanges } from "./rollouts.ts";

/** How long to wait before checking whether a runtime that is still running has put its finalizers back. */
const RECHECK_AFTER_MS = 1000;
/** The API server goes on calling a webhook for a moment after it is removed. */
const ADMISSION_LAG = { attempts: 10, intervalMs: 200 };

export type Release = RolloutChanges & {
  crd: string;
  instance: string;
  dryRun: boolean;
  interrupted: boolean;
  /** The webhook configurations and admission policies that the kind was taken out of. */
  admission: string[];
  objects: number;
  released: string[];
  /** Those of `released` that were already being deleted, and now go without their cleanup. */
  terminating: string[];
  failures: Failure[];
  /** Children, or kinds of them, that may now outlive their CRs. */
  anchored: Failure[];
  /** Objects and configurations that a running runtime has marked again. */
  restored: string[];
  /** Objects that hold another instance's finalizer are counted under its name. */
  otherInstances: Record<string, number>;
  conversion: ConversionState;
};

interface FinalizerRemoval extends Edit {
  /** The kinds of its children, if they may have anchors. */
  anchoredKinds: string[];
  isTerminating: boolean;
  repaired?: ManagedFieldsEntry[];
}

export async function release(
  { crd, builtin }: FoundKind,
  conversion: Conversion | undefined,
  options: ReleaseOptions,
): Promise<Release> {
  const { client, clock, instance, namespaces, dryRun, signal } = options;
  const kind = crd ? crd.storage.resource : builtin;
  const name = resourceName(kind);
  if (namespaces && !kind.namespaced) {
    throw new UserError(`Cannot release "${name}" by namespace: it is cluster-scoped`);
  }
  const admission = await releaseAdmission(kind, options);

  const result: Release = {
    crd: name,
    instance,
    dryRun,
    interrupted: false,
    admission,
    objects: 0,
    released: [],
    terminating: [],
    failures: [],
    anchored: [],
    restored: [],
    otherInstances: {},
    conversion: crd ? conversionStateOf(crd) : "none",
    rollouts: [],
    rolloutsLeft: [],
  };
  const candidates = (crd ? servedOf(crd) : [builtin]).map((one) => bulkEditOf(one, crd, conversion, result, options));
  const { bulkEdit, total, edits } = await planAtAnyVersion(name, candidates, options);
  result.objects = total;
  const anchoredKinds = new Set(edits.flatMap((edit) => edit.anchoredKinds));
  if (!dryRun) result.anchored = await removeAnchors(kind, anchoredKinds, options);
  result.failures = await writeEdits(bulkEdit, edits, options);
  result.interrupted = signal.aborted;
  result.released.sort();
  result.terminating.sort();

  if (result.released.length + admission.length > 0 && !dryRun) await sleep(clock, RECHECK_AFTER_MS, signal);
  if (signal.aborted) return result;
  await checkWhatRemains(bulkEdit.resource, result, options);
  if (!dryRun) result.restored.push(...await releaseAdmission(kind, { ...options, dryRun: true }));
  const isReleased = result.failures.length + result.restored.length === 0;
  // A runtime that still serves a CR needs to know which revision it is on.
  if (isReleased) Object.assign(result, await removeRollouts(kind, options));
  const isFree = isReleased && !namespaces && Object.keys(result.otherInstances).length === 0;
  if (crd && isFree && result.conversion === "unneeded") {
    result.conversion = dryRun ? "removed" : await removeConversion(crd, client);
  }
  return result;
}

/** The storage version comes first, since that needs no conversion once the objects have been migrated. */
function servedOf({ storage, versions }: Crd): ApiResource[] {
  return [...new Set([storage, ...versions])].filter(({ served }) => served).map(({ resource }) => resource);
}

async function planAtAnyVersion(
  name: string,
  candidates: readonly BulkEdit<FinalizerRemoval>[],
  { client, namespaces }: InstanceEditOptions,
): Promise<{ bulkEdit: BulkEdit<FinalizerRemoval>; total: number; edits: FinalizerRemoval[] }> {
  let problem = "it serves no version";
  for (const bulkEdit of candidates) {
    try {
      return { bulkEdit, ...await planEdits(bulkEdit, client, namespaces) };
    } catch (error) {
      if (!isConversionFailure(error)) throw error;
      problem = "its objects are stored in several versions, and can't be read while its conversion is down. " +
        `Start the runtime, run "ork migrate", and try again. The API server says: ${error.message}`;
    }
  }
  throw new UserError(`Cannot release "${name}": ${problem}`);
}

function bulkEditOf(
  resource: ApiResource,
  crd: Crd | undefined,
  conversion: Conversion | undefined,
  result: Release,
  { client, clock, instance, dryRun }: InstanceEditOptions,
): BulkEdit<FinalizerRemoval> {
  const marks = marksOf(instance);
  const moves = crd && fieldMovesOf(crd, conversion);
  let waits = result.admission.length > 0 && !dryRun ? ADMISSION_LAG.attempts : 0;

  async function patch({ name }: FinalizerRemoval, metadata: Edit["metadata"], dryRun: boolean): Promise<KubeObject> {
    for (let attempt = 0;; attempt++) {
      try {
        return await client.patch(resource, name, { metadata }, { fieldManager: RELEASE_MANAGER, dryRun });
      } catch (error) {
        if (!(error instanceof ApiError && /failed calling webhook/.test(error.message))) throw error;
        if (attempt < waits) await sleep(clock, ADMISSION_LAG.intervalMs);
        else {
          waits = 0;
          throw error;
        }
      }
    }
  }

  return {
    resource,
    plan(object) {
      const annotations = withClaim(object, marks, undefined);
      if (!annotations && !hasOurFinalizer(object, marks, false)) return undefined;
      const { recorded, kinds } = readState(object, marks);
      return {
        ...editOf(object, { finalizers: foreignFinalizers(object, marks, false), annotations }),
        anchoredKinds: recorded ? kinds : [],
        isTerminating: !!object.metadata.deletionTimestamp,
        repaired: crd && moves && repairManagedFields(object, crd, moves)?.managedFields,
      };
    },
    async write(edit) {
      // A dry run sends nothing: admission is still registered, and could refuse what the real run gets through.
      if (!dryRun) {
        // If the server can't convert to a version that a manager wrote in, a patch wipes every field's owner.
        const wipes = edit.repaired && !(await patch(edit, edit.metadata, true)).metadata.managedFields?.length;
        await patch(edit, { ...edit.metadata, managedFields: wipes ? edit.repaired : undefined }, false);
      }
      result.released.push(keyOf(edit.name));
      if (edit.isTerminating) result.terminating.push(keyOf(edit.name));
    },
  };
}

async function checkWhatRemains(resource: ApiResource, result: Release, options: InstanceEditOptions): Promise<void> {
  const marks = marksOf(options.instance);
  const stem = marksOf(DEFAULT_INSTANCE).finalizer;
  const failed = new Set(result.failures.map(({ object }) => object));
  const others = new Map<string, number>();
  for await (const object of listObjects(options.client, resource, { namespaces: options.namespaces })) {
    const key = keyOf(object.metadata);
    if (!options.dryRun && !failed.has(key) && hasOurFinalizer(object, marks, false)) result.restored.push(key);
    for (const finalizer of foreignFinalizers(object, marks, false).filter((name) => name.startsWith(stem))) {
      const instance = finalizer.slice(stem.length + 1) || DEFAULT_INSTANCE;
      others.set(instance, (others.get(instance) ?? 0) + 1);
    }
  }
  result.otherInstances = Object.fromEntries(others);
}
