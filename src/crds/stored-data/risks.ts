// Works out from the old and new CRD which fields a change could lose, and whether an object holds any of them.
import { getPath, type Json, type JsonObject, withPath } from "../../common/json.ts";
import { keptAnnotations, parseKept } from "../../conversion/kept.ts";
import { type KubeObject, splitApiVersion } from "../../kube/objects.ts";
import { stepsOf } from "../../metadata/field-set.ts";
import type { Crd, CrdVersion } from "../crd.ts";
import { ANYTHING, fieldName, fieldsWithoutRoom, ITEMS, type Misfit, misfitsOf } from "./room.ts";

export interface CrdChange {
  readonly live: Crd;
  readonly next: Crd;
  /** Whether a Katalog's conversion will serve it. That keeps in annotations what a version has no room for. */
  readonly isLossless: boolean;
  /** The manager whose status fields come from templates, and so can be written again. */
  readonly statusManager?: string;
}

export interface Risk {
  /** The version in which to read the objects. */
  readonly readAt: CrdVersion;
  /** The version whose schema would drop the fields. */
  readonly version: string;
  readonly fields: readonly string[];
  /** The fields that this object would lose. */
  lostBy(object: KubeObject): string[];
}

export function risksOf(change: CrdChange): Risk[] {
  const { live, next } = change;
  const stored = live.versions.filter(({ name }) => live.storedVersions.includes(name));
  const isConverted = change.isLossless || next.hasWebhook;
  return next.versions.flatMap((target) => {
    const before = live.versions.find(({ name }) => name === target.name);
    const isStorage = target === next.storage;
    const risks = before && stored.includes(before) ? [riskOf(before, target, change)] : [];
    if (!target.served && !isStorage) return risks;
    // Without conversion, a write through a version, or into it, prunes whatever its schema lacks.
    const wasSoAlready = !live.hasWebhook && (isStorage ? before === live.storage : before?.served);
    if (!isConverted && !wasSoAlready) return stored.map((source) => riskOf(source, target, change));
    if (!before?.served || risks.length > 0) return risks;
    return [change.isLossless ? riskToKept(before, target, change) : riskOf(before, target, change)];
  }).filter(({ fields }) => fields.length > 0);
}

/** A version in which to read what all versions share. */
export function readableVersion({ storage, versions }: Crd): CrdVersion {
  return [storage, ...versions].find(({ served }) => served) ?? storage;
}

/** Whether a manager last wrote the object in this version. Once that is gone, every apply to the object fails. */
export function isWrittenIn(version: string, { metadata }: KubeObject): boolean {
  return !!metadata.managedFields?.some(({ apiVersion = "" }) => splitApiVersion(apiVersion).version === version);
}

function riskOf(source: CrdVersion, target: CrdVersion, change: CrdChange): Risk {
  const [from, to] = [schemaOf(source, change.live), schemaOf(target, change.next)];
  return {
    readAt: source,
    version: target.name,
    fields: fieldsWithoutRoom(from, to),
    lostBy: (object) =>
      misfitsOf(object, from, to).filter((misfit) => !isComputed(misfit, object, change.statusManager))
        .map(({ path }) => fieldName(path)),
  };
}

/** For a version that isn't stored, only fields kept in annotations can be lost. The rest is converted at each read. */
function riskToKept(source: CrdVersion, target: CrdVersion, change: CrdChange): Risk {
  const risk = riskOf(source, target, change);
  function keptPart(object: KubeObject): JsonObject {
    return keptAnnotations(object).flatMap(([key, text]) => parseKept(key, text) ?? [])
      .filter(({ version, value }) => version === source.name && value !== undefined)
      .reduce<JsonObject>((part, { path, value }) => withPath(part, path, value), {});
  }
  return {
    ...risk,
    readAt: readableVersion(change.live),
    lostBy: (object) =>
      risk.lostBy({ ...keptPart(object), apiVersion: object.apiVersion, kind: object.kind, metadata: object.metadata }),
  };
}

/** A CRD that was first made as `v1beta1` may have pruning switched off. */
function schemaOf({ schema }: CrdVersion, { object }: Crd): Json | undefined {
  return getPath(object, ["spec", "preserveUnknownFields"]) ? ANYTHING : schema;
}

function isComputed({ path, isPruned }: Misfit, { metadata }: KubeObject, statusManager: string | undefined): boolean {
  if (!isPruned || path[0] !== "status") return false;
  const steps = stepsOf(path.includes(ITEMS) ? path.slice(0, path.indexOf(ITEMS)) : path);
  const owners = (metadata.managedFields ?? []).filter(({ fieldsV1 }) => getPath(fieldsV1, steps));
  return owners.length > 0 && owners.every(({ manager }) => manager === statusManager);
}
