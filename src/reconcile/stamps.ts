// Marks that go on a child as it is written. They are outside its hash, so adding one never changes a workload.
import { getPath } from "../common/json.ts";
import { hasCleanup } from "../compile/needs.ts";
import { hasCode } from "../kube/errors.ts";
import type { ApiResource, KubeObject, OwnerReference } from "../kube/objects.ts";
import {
  ADOPTED_LABEL,
  HASH_ANNOTATION,
  INPUTS_LABEL,
  JOB,
  LEFT_OVER_LABEL,
  ONCE_LABEL,
  OWNER_KEY,
  PLACE_LABEL,
  placeOf,
  SECRET_FIELDS_LABEL,
} from "../metadata/marks.ts";
import { DEFAULT_HOME } from "../metadata/record.ts";
import { anchorOf } from "../metadata/references.ts";
import type { Candidate } from "../render/candidates.ts";
import type { Child } from "../render/render.ts";
import { inputsLabel } from "../render/spec-inputs.ts";
import type { Pass } from "./pass.ts";
import { secretFieldsLabel } from "./secret-fields.ts";

const NAMESPACES: ApiResource = {
  group: "",
  version: "v1",
  kind: "Namespace",
  plural: "namespaces",
  namespaced: false,
  hasStatus: true,
};

const ANCHOR_RETRY_MS = 5 * 60_000;

/** The labels that a child is to have. Undefined stands for one that it is not to have. */
export function stampsOf(
  pass: Pass,
  child: Child,
  live: KubeObject | undefined,
  hash = live?.metadata.annotations?.[HASH_ANNOTATION],
): Record<string, string | undefined> {
  const { ownership, options, groupKind, name, candidates, specInputs, desired } = child;
  return {
    // It describes the contents, which may still be an earlier render's.
    [SECRET_FIELDS_LABEL]: desired && desired.hash === hash
      ? secretFieldsLabel(pass, child)
      : live?.metadata.labels?.[SECRET_FIELDS_LABEL],
    [PLACE_LABEL]: ownership.reference ? undefined : placeOf(name),
    [ONCE_LABEL]: options.once && groupKind !== JOB ? "true" : undefined,
    [INPUTS_LABEL]: specInputs && inputsLabel(specInputs, live?.metadata.labels?.[INPUTS_LABEL]),
    [ADOPTED_LABEL]: live && isAdopted(pass, live, candidates) ? "true" : undefined,
    [LEFT_OVER_LABEL]: undefined,
  };
}

export function isStamped(pass: Pass, child: Child, live: KubeObject): boolean {
  return Object.entries(stampsOf(pass, child, live)).every(([key, value]) => live.metadata.labels?.[key] === value) &&
    (mayAnchor(pass) ? !!anchorOf(pass.cr.metadata.namespace, live) === needsAnchor(pass, child) : true);
}

/** `body` as it is sent. */
export async function stamped(pass: Pass, child: Child, body: KubeObject, live?: KubeObject): Promise<KubeObject> {
  const anchor = await anchorFor(pass, child, live);
  const { labels, ownerReferences = [] } = body.metadata;
  const hash = body.metadata.annotations?.[HASH_ANNOTATION];
  const stamps = Object.entries(stampsOf(pass, child, live, hash)).flatMap(([key, value]) =>
    value ? [[key, value]] : []
  );
  const metadata = {
    ...body.metadata,
    labels: { ...labels, ...Object.fromEntries(stamps) },
    ...anchor && { ownerReferences: [...ownerReferences, anchor] },
  };
  return { ...body, metadata };
}

/** Without the label, it shows in an object that is older than its CR and got its owner by a patch, not at creation. */
export function isAdopted({ cr, marks }: Pass, { metadata }: KubeObject, candidates: readonly Candidate[]): boolean {
  if (metadata.labels?.[ADOPTED_LABEL]) return true;
  return candidates.some(({ declaration }) => declaration.options.adopt) &&
    (metadata.creationTimestamp ?? "") <= (cr.metadata.creationTimestamp ?? "") &&
    !!metadata.managedFields?.some(({ manager, operation, fieldsV1 }) =>
      manager === marks.manager && operation === "Update" &&
      getPath(fieldsV1, ["f:metadata", "f:annotations", `f:${OWNER_KEY}`])
    );
}

function needsAnchor({ cr, context: { revision, hooks } }: Pass, { ownership }: Child): boolean {
  const isHome = cr.kind === NAMESPACES.kind && cr.metadata.name === DEFAULT_HOME;
  return !!ownership.reference && !isHome && hasCleanup(revision, !!hooks);
}

/** An anchored child loses its reference to the CR in both cascades, and only the record tells which it was. */
function mayAnchor({ memory, context: { clock } }: Pass): boolean {
  return !memory.lacksRecord && clock.now() >= (memory.anchorRefusedAt ?? -Infinity) + ANCHOR_RETRY_MS;
}

export async function anchorFor(pass: Pass, child: Child, live?: KubeObject): Promise<OwnerReference | undefined> {
  if (!needsAnchor(pass, child)) return undefined;
  const present = live && anchorOf(pass.cr.metadata.namespace, live);
  if (present || !mayAnchor(pass)) return present;
  return await (pass.anchor ??= fetchAnchor(pass));
}

async function fetchAnchor(pass: Pass): Promise<OwnerReference | undefined> {
  const { cr, memory, context: { client, clock }, signal } = pass;
  const name = cr.metadata.namespace ?? DEFAULT_HOME;
  try {
    const uid = (await client.get(NAMESPACES, { name }, { signal }))?.metadata.uid;
    return uid ? { apiVersion: "v1", kind: NAMESPACES.kind, name, uid } : undefined;
  } catch (error) {
    if (!hasCode(error, 403)) throw error;
    memory.anchorRefusedAt = clock.now();
    const note = `A foreground deletion would take its children before its cleanup has run: ${error.message}`;
    pass.warn("CleanupUnprotected", note, { once: true });
    return undefined;
  }
}
