// A child that waits for others, or that an operation holds, is still repaired, but only to what it was last given.
// This keeps track of what that was.
import { Buffer } from "node:buffer";
import { deflateRawSync, inflateRawSync } from "node:zlib";
import { shortHash } from "../../common/hash.ts";
import { asObject, canonicalJson, parseJson, withPath } from "../../common/json.ts";
import { mayBeUnready } from "../../compile/needs.ts";
import { stepsOf } from "../../compile/operations/operation.ts";
import { Sensitivity } from "../../compile/sensitivity.ts";
import { isBuiltinGroup } from "../../kube/builtin-kinds.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { applyEntryOf, lostFields } from "../../metadata/field-set.ts";
import {
  grantsAccess,
  HASH_ANNOTATION,
  JOB,
  NAMESPACE,
  RETAIN_ANNOTATION,
  SECRET,
  SECRET_FIELDS_LABEL,
} from "../../metadata/marks.ts";
import type { Applied, CrRecord } from "../../metadata/record.ts";
import { idOf, LONGEST_COPY } from "../../metadata/state.ts";
import { desiredOf } from "../../render/desired.ts";
import type { Child } from "../../render/child.ts";
import { hasId, unpatchedHash, withManifest } from "../../render/operations/sets.ts";
import { hashOfEntry } from "./asked-for.ts";
import { differenceOf } from "./drift.ts";
import type { Facts } from "./facts.ts";
import { stampsOf } from "./stamps.ts";
import { unapplied } from "./unapplied.ts";

/** The record is one annotation, which also has to hold a hash for each of 1,000 children. */
const MOST_STORED_BYTES = 64 * 1024;
const HASH_PATH = ["metadata", "annotations", HASH_ANNOTATION];

function mayBeHeld({ revision }: Facts, child: Child): boolean {
  return revision.operations.some(({ holds }) => hasId(child, holds));
}

/** Whether a sibling or an operation can hold it up. A Job runs once, and has a record of its own. */
function isOrdered(facts: Facts, child: Child): boolean {
  const { groupKind, after, candidates } = child;
  return groupKind !== JOB &&
    (after.length > 0 || mayBeHeld(facts, child) ||
      candidates.some(({ declaration }) => declaration.suppliers.length > 0));
}

/** Another replica may have written the child since we did, so the record has the last word. */
function lastAppliedOf({ cr, record, history }: Facts, { key, groupKind, name }: Child): Applied | undefined {
  const [stored, remembered] = [record.applied?.[idOf(cr, groupKind, name)], history.applied(key)];
  return stored && stored.hash !== remembered?.hash ? stored : remembered ?? stored;
}

export function hasBeenApplied(facts: Facts, child: Child): boolean {
  return !!lastAppliedOf(facts, child);
}

/** Without any patches of `set` steps. Undefined if someone else has removed or replaced it. */
function hashIn({ marks }: Facts, live: KubeObject | undefined): string | undefined {
  const hash = live?.metadata.annotations?.[HASH_ANNOTATION];
  const fields = asObject(live && applyEntryOf(live, marks.manager)?.fieldsV1);
  return hash && lostFields(fields, withPath({}, HASH_PATH, hash)).length === 0 ? unpatchedHash(hash) : undefined;
}

function fieldsIn({ marks }: Facts, live: KubeObject): string {
  return shortHash(canonicalJson(applyEntryOf(live, marks.manager)?.fieldsV1 ?? null)).slice(0, 12);
}

/** Whether those who can read the CR's record can, as a rule, read the child too. */
function isBesideRecord({ cr }: Facts, { kind, name }: Child): boolean {
  return isBuiltinGroup(kind.resource.group) && !!name.namespace && name.namespace === cr.metadata.namespace;
}

function hasSecretValues(facts: Facts, child: Child): boolean {
  const { candidates, live, desired } = child;
  return !!stampsOf(facts, child, live, live ? undefined : desired?.hash)[SECRET_FIELDS_LABEL] ||
    candidates.some(({ declaration }) => Sensitivity.of(facts.revision).isTainted(declaration));
}

/** Its hash would let those who can read records test guesses at a secret, so what it was made from stands in for it. */
function hidesHash(facts: Facts, child: Child): boolean {
  return child.groupKind === SECRET || (!isBesideRecord(facts, child) && hasSecretValues(facts, child));
}

function originOfSecrets({ cr: { metadata }, revision }: Facts): string {
  return `${hashOfEntry(revision)}.${metadata.generation ?? metadata.resourceVersion}`;
}

/** What each child that can be held up was last given, by key. For when this reconcile's writes are over. */
export function appliedAmong(facts: Facts, children: readonly Child[]): Map<string, Applied> {
  return new Map(
    children.filter((child) => isOrdered(facts, child)).flatMap((child) => {
      const applied = appliedNow(facts, child);
      return applied ? [[child.key, applied]] : [];
    }),
  );
}

function appliedNow(facts: Facts, child: Child): Applied | undefined {
  const { key, live, desired, options } = child;
  const last = lastAppliedOf(facts, child);
  const liveHash = hashIn(facts, live);
  if (!live || !liveHash) return last;
  const isCurrent = desired ? (child.unpatched ?? desired).hash === liveHash : options.once && !unapplied(child);
  const isHidden = hidesHash(facts, child);
  const hash = !isHidden ? liveHash : isCurrent ? originOfSecrets(facts) : "";
  const known: Applied = last?.hash === hash || (isHidden && !isCurrent) ? { ...last, hash } : { hash };
  const isComplete = known.fields && last === facts.history.applied(key);
  if (isComplete || !isCurrent || !desired || !options.reconcile) return known;
  const hasDrifted = differenceOf(facts.marks, live, desired, facts.history.settledAt(key));
  return {
    hash,
    fields: hasDrifted || child.patches ? known.fields : fieldsIn(facts, live),
    manifest: known.manifest ??
      (mayBeCopied(facts, child) ? packed(child, (child.unpatched ?? desired).manifest) : undefined),
  };
}

/** Secrets are kept nowhere else, and access that has changed is never given back. */
function mayBeCopied(facts: Facts, child: Child): boolean {
  return child.groupKind !== SECRET && !grantsAccess(child.groupKind) && !hasSecretValues(facts, child);
}

/** Without the marks of ownership that may change, so that they can be compared by the hash. */
function packed({ ownership }: Child, manifest: KubeObject): string | undefined {
  const references = manifest.metadata.ownerReferences;
  const unowned = [HASH_PATH, ["metadata", "annotations", RETAIN_ANNOTATION]].reduce(
    (object, path) => withPath(object, path, undefined),
    withPath(manifest, ["metadata", "ownerReferences"], ownership.reference ? references?.slice(0, -1) : references),
  );
  const copy = deflateRawSync(canonicalJson(unowned)).toString("base64");
  return copy.length <= LONGEST_COPY ? copy : undefined;
}

/** The part of `applied` that is to outlast a restart. A manifest goes in only where the record shows it to nobody new. */
export function toRecord(
  facts: Facts,
  children: readonly Child[],
  applied: ReadonlyMap<string, Applied>,
): CrRecord["applied"] {
  const slowHomes = children.filter(({ groupKind, candidates }) =>
    groupKind === NAMESPACE && candidates.some(({ declaration }) => mayBeUnready(declaration))
  );
  let room = MOST_STORED_BYTES;
  // A patch can't be taken off a held child without its manifest, so those go first, and wherever the child is.
  const setIds = stepsOf(facts.revision.operations, "set").map(({ child }) => child);
  const isNeeded = (child: Child) => mayBeHeld(facts, child) && hasId(child, setIds);
  const entries = children.toSorted((a, b) => Number(isNeeded(b)) - Number(isNeeded(a))).flatMap((child) => {
    const { key, groupKind, name, candidates, after, waitingFor } = child;
    const entry = applied.get(key);
    const mayWait = waitingFor || mayBeHeld(facts, child) || candidates.some(({ declaration }) =>
      declaration.after.length > 0
    ) ||
      slowHomes.some((home) => after.includes(home.key));
    if (!entry || !mayWait) return [];
    const fits = (isBesideRecord(facts, child) || isNeeded(child)) && (room -= entry.manifest?.length ?? 0) >= 0;
    return [[idOf(facts.cr, groupKind, name), fits ? entry : { ...entry, manifest: undefined }] as const];
  });
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

/** The child with the manifest that it was last given. Undefined if it has had none, or that is no longer known. */
export function asLastApplied(facts: Facts, child: Child): Child | undefined {
  if (!isOrdered(facts, child) || child.awaitsHook) return undefined;
  const { live, ownership, options, fixesClaims } = child;
  const desired = child.unpatched ?? child.desired;
  const last = lastAppliedOf(facts, child);
  const hash = hashIn(facts, live) ?? last?.hash;
  if (desired && (hash === desired.hash || (hash === originOfSecrets(facts) && hidesHash(facts, child)))) return child;
  if (!last?.manifest || !options.reconcile) return undefined;
  const manifest = parseJson(inflateRawSync(Buffer.from(last.manifest, "base64")).toString()) as KubeObject;
  const earlier = desiredOf(manifest, ownership, options, fixesClaims);
  return earlier.hash === hash ? withManifest(child, earlier) : undefined;
}

/** What has happened to a child that waits, and that repairs have left as it is. */
export function damageTo(facts: Facts, child: Child): "is gone" | "has drifted" | undefined {
  const last = isOrdered(facts, child) ? lastAppliedOf(facts, child) : undefined;
  if (!child.live) return last && "is gone";
  const hasChanged = last?.fields && last.fields !== fieldsIn(facts, child.live);
  return hasChanged && !asLastApplied(facts, child) ? "has drifted" : undefined;
}
