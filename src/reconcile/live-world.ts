import { Sensitivity } from "../compile/sensitivity.ts";
import { Timeline } from "../expression/timeline.ts";
import { ApiError } from "../kube/errors.ts";
import { ANY } from "../kube/field-type.ts";
import { keyOf, type KubeObject, type ObjectName } from "../kube/objects.ts";
import { ledgerIn } from "../metadata/ledger.ts";
import { groupKindOf, JOB } from "../metadata/marks.ts";
import { type CrRecord, recordIn, recordName, RECORDS } from "../metadata/record.ts";
import { readState } from "../metadata/state.ts";
import type { World } from "../render/world.ts";
import type { Meter } from "../template/budget.ts";
import type { Context } from "./context.ts";
import { restored, unpacked } from "./cr/accepted.ts";
import { isSameGeneration } from "./cr/cr-writer.ts";
import type { Parent } from "./decide/facts.ts";
import { isCopy, isOurs } from "./decide/ownership.ts";

interface Parts {
  readonly context: Context;
  readonly parent: Parent;
  /** A change to what is read requeues this key. */
  readonly key: string;
  readonly meter?: Meter;
  /** The CR's, as it now stands. */
  record(): CrRecord;
  /** Stands in for a Job that has been cleaned up. */
  goneJob(name: ObjectName): KubeObject | undefined;
}

/** Building and hashing a manifest costs far more than its templates do. */
const STEPS_PER_CHILD = 250;

/** The World of one CR, from the caches. One that isn't filled yet throws `NotLoaded`. */
export function liveWorld({ context, parent, key, meter, record, goneJob }: Parts): World {
  const { cache } = context;
  const { marks, kind, mask, owner } = parent;
  const sensitivity = Sensitivity.of(parent.revision);
  const read: World["read"] = ({ resource }, query) =>
    cache.read(key, resource, query).map((found) => mask.note(found));
  return {
    marks,
    kind,
    meter,
    read,
    namespaces: context.namespaces,
    timeline: new Timeline(context.clock.date().getTime(), () => record().since),
    ledger: () => ledgerIn(record()),
    now: () => context.clock.date().getTime(),
    secrecy: { isSensitive: (value) => sensitivity.isSensitive(value), note: (result) => mask.addComputed(result) },
    findKind: (query) => cache.findKind(query),
    reportsStatus: (kind) => context.reportsStatus(kind),
    gatesOver: (object) => context.revisionOfOther?.(object)?.gates,

    child({ resource }, name) {
      meter?.(STEPS_PER_CHILD);
      mask.addName(name.name);
      const live = cache.child(resource, name);
      if (live && (isOurs(live, owner, marks, true) || isCopy(parent, live))) return mask.note(live);
      return groupKindOf(resource) === JOB ? goneJob(name) : undefined;
    },

    // Each version has a watch of its own, which may be ahead or behind.
    inVersion(object, kind) {
      const { name, namespace } = object.metadata;
      const [other] = read(kind, { name, namespace });
      if (other && isSameGeneration(object, other)) return other;
      throw new ApiError(409, `${object.kind} ${keyOf(object.metadata)} changed while it was being read`);
    },

    lastAccepted(object, reader) {
      const { accepted: stored } = readState(object, marks);
      if (!stored) return undefined;
      const [record] = reader.read({ resource: RECORDS, type: ANY }, recordName({ cr: object, marks }));
      const accepted = unpacked(stored, object, recordIn(record).accepted);
      return accepted && restored(accepted, object);
    },
  };
}
