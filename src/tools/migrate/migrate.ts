// Rewrites a kind's objects at its storage version. It keeps no state, so it can be stopped and repeated at any point.
import type { Conversion } from "../../conversion/conversion.ts";
import { type Crd, describeCrd } from "../../crds/crd.ts";
import { fieldMovesOf } from "../../crds/managed-fields/field-moves.ts";
import { repairManagedFields, staleEntriesOf } from "../../crds/managed-fields/repair.ts";
import {
  type BulkEdit,
  type BulkEditOptions,
  type Edit,
  editOf,
  type Failure,
  isConversionFailure,
  planEdits,
  writeEdits,
} from "../../kube/bulk-edit.ts";
import { CRDS } from "../../kube/discovery.ts";
import { keyOf, type KubeObject, splitApiVersion } from "../../kube/objects.ts";
import { retryOnConflict } from "../../kube/retry.ts";
import { checkMigratable, refusal, untilStorageAdopted } from "./preflight.ts";

const MANAGER = "orkestra-migrate";
const MOST_ROUNDS = 3;

export type Migration = {
  crd: string;
  storageVersion: string;
  dryRun: boolean;
  /** Whether no object is left in another version; in a dry run, whether none would be. */
  complete: boolean;
  interrupted: boolean;
  objects: number;
  /** A dry run can't see how an object is stored, so it counts each that may need rewriting. */
  rewritten: number;
  /** The objects whose `managedFields` named another version. */
  repaired: number;
  failures: Failure[];
  /** Fields that had an owner and have no counterpart at the storage version. */
  unownedFields: string[];
  /** Managers that wrote in another version again after their entry was repaired. */
  oldWriters: { manager: string; version: string }[];
  storedVersionsBefore: string[];
  storedVersions: string[];
};

interface Rewrite extends Edit {
  unowned?: string[];
}

/** What has been done, by object, since one may be written more than once. */
class Tally {
  objects = 0;
  failures: Failure[] = [];
  readonly rewritten = new Set<string>();
  readonly repaired = new Set<string>();
  readonly unowned = new Set<string>();
  readonly oldWriters = new Map<string, Migration["oldWriters"][number]>();
}

export async function migrate(
  start: Crd,
  conversion: Conversion | undefined,
  options: BulkEditOptions,
): Promise<Migration> {
  const { dryRun, signal } = options;
  const tally = new Tally();
  let crd = start;
  let complete = false;
  for (let round = 1; !complete; round++) {
    if (round > MOST_ROUNDS) throw refusal(crd, "it keeps changing, so its storedVersions were left as they were");
    checkMigratable(crd, conversion);
    await untilStorageAdopted(crd, options.client, options.clock);
    await rewriteAll(crd, conversion, tally, options);
    if (signal.aborted || tally.failures.length > 0) break;
    const latest = dryRun ? crd : await trimIfUnchanged(crd, options);
    complete = latest.object.metadata.generation === crd.object.metadata.generation;
    crd = latest;
  }
  return {
    crd: crd.name,
    storageVersion: crd.storage.name,
    dryRun,
    complete,
    interrupted: !complete && signal.aborted,
    objects: tally.objects,
    rewritten: tally.rewritten.size,
    repaired: tally.repaired.size,
    failures: tally.failures,
    unownedFields: [...tally.unowned].sort(),
    oldWriters: [...tally.oldWriters.values()],
    storedVersionsBefore: start.storedVersions,
    storedVersions: crd.storedVersions,
  };
}

async function rewriteAll(
  crd: Crd,
  conversion: Conversion | undefined,
  tally: Tally,
  options: BulkEditOptions,
): Promise<void> {
  const { client, dryRun, signal } = options;
  const { resource } = crd.storage;
  const moves = fieldMovesOf(crd, conversion);
  const mayBeOld = crd.storedVersions.some((version) => version !== resource.version);
  /** The `resourceVersion` that our write left each object at. */
  const written = new Map<string, string | undefined>();

  const bulkEdit: BulkEdit<Rewrite> = {
    resource,
    plan(object) {
      const { resourceVersion } = object.metadata;
      const key = keyOf(object.metadata);
      const repair = repairManagedFields(object, crd, moves);
      if (!repair && (!mayBeOld || written.get(key) === resourceVersion)) return undefined;
      if (written.has(key)) noteOldWriters(object, tally);
      return { ...editOf(object, { managedFields: repair?.managedFields }), unowned: repair?.unowned };
    },
    async write({ name, metadata, unowned }) {
      // Even a patch that changes nothing is stored, if the object encodes differently from what is there.
      const answer = await client.patch(resource, name, { metadata }, { fieldManager: MANAGER, dryRun });
      const key = keyOf(name);
      written.set(key, answer.metadata.resourceVersion);
      if (dryRun || answer.metadata.resourceVersion !== metadata.resourceVersion) tally.rewritten.add(key);
      if (metadata.managedFields) tally.repaired.add(key);
      for (const field of unowned ?? []) tally.unowned.add(field);
    },
  };

  // The second sweep catches writes that began before the storage version changed, and stored the old one.
  for (let sweep = 0; sweep < (dryRun ? 1 : 2) && !signal.aborted && tally.failures.length === 0; sweep++) {
    const { total, edits } = await planEdits(bulkEdit, client).catch((error) => {
      throw isConversionFailure(error) ? refusal(crd, `its conversion is not working: ${error.message}`) : error;
    });
    tally.objects = total;
    tally.failures = await writeEdits(bulkEdit, edits, options);
  }
}

function noteOldWriters(object: KubeObject, { oldWriters }: Tally): void {
  for (const { manager = "", apiVersion = "" } of staleEntriesOf(object)) {
    oldWriters.set(`${apiVersion} ${manager}`, { manager, version: splitApiVersion(apiVersion).version });
  }
}

/**
 * Gives the CRD as it is afterwards. After any change to its spec nothing is trimmed, even if the storage version is
 * the same, because that may have been switched away and back.
 */
function trimIfUnchanged(crd: Crd, { client }: BulkEditOptions): Promise<Crd> {
  const { name, uid, generation } = crd.object.metadata;
  const storage = crd.storage.name;
  return retryOnConflict(async () => {
    const object = await client.get(CRDS, { name });
    if (!object || object.metadata.uid !== uid) throw refusal(crd, "it was deleted meanwhile");
    const latest = describeCrd(object);
    if (latest.storage.name !== storage) {
      const change = `its storage version changed from "${storage}" to "${latest.storage.name}" meanwhile`;
      throw refusal(crd, `${change}, so its storedVersions were left as they were`);
    }
    if (object.metadata.generation !== generation || latest.storedVersions.length === 1) return latest;
    const patch = {
      metadata: { resourceVersion: object.metadata.resourceVersion },
      status: { storedVersions: [storage] },
    };
    const options = { subresource: "status", fieldManager: MANAGER };
    return describeCrd(await client.patch(CRDS, { name }, patch, options));
  });
}
