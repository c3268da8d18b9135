// The state of one kind's rollouts. It is kept in a ControllerRevision in the runtime's namespace, which neither a CR's
// author nor Kubernetes' `edit` and `admin` roles can write. So a wave is one write, and no CR is written for it.
import { Buffer } from "node:buffer";
import * as z from "zod";
import { UserError } from "../common/errors.ts";
import { shortHash } from "../common/hash.ts";
import { canonicalJson, jsonObjectIn } from "../common/json.ts";
import { keyOf, type KubeObject } from "../kube/objects.ts";
import { KEY_PREFIX } from "./marks.ts";

/** A label with `runtimeLabel`, and an annotation with the state. The Secrets of its revisions have the label too. */
export const ROLLOUT_KEY = `${KEY_PREFIX}rollout`;
/** A label with `labelOf` the kind. */
export const ROLLOUT_KIND_LABEL = `${KEY_PREFIX}rollout-of`;
/** On a CR: the number or the id of the revision that is to serve it. */
export const PIN_ANNOTATION = `${KEY_PREFIX}revision`;

const ID_LENGTH = 8;

const storedRevision = z.object({
  /** A hash of what it means, and so the same in every cluster. */
  id: z.string(),
  number: z.number(),
  entry: z.string(),
  /** The Katalog's `metadata.version`. */
  version: z.string().optional(),
  createdAt: z.string(),
  /** Whether it may make roles or bindings. */
  grants: z.boolean().optional(),
  /** How its last rollout ended. */
  outcome: z.enum(["complete", "halted", "undone", "superseded"]).optional(),
  /** Its contents are in this many Secrets. Absent once they have been cleaned up. */
  contents: z.object({ digest: z.string(), parts: z.number() }).optional(),
});

/** A CR, by `namespace/name`, and what keeps it from being Ready. */
const unreadyCr = z.object({ cr: z.string(), child: z.string().optional(), reason: z.string(), message: z.string() });

const failure = unreadyCr.extend({ revision: z.number(), cause: z.enum(["stalled", "timeout"]), at: z.string() });

const deletion = z.object({
  cr: z.string(),
  kind: z.string(),
  name: z.string(),
  action: z.enum(["delete", "recreate"]),
});

export const PHASES = [
  "checking",
  "progressing",
  "soaking",
  "paused",
  "awaitingApproval",
  "halted",
  "complete",
] as const;

/** What the leader last found. No decision depends on it. */
const progress = z.object({
  phase: z.enum(PHASES),
  /** The CRs whose children change, those of them that have been moved, and those that a wave no longer waits for. */
  total: z.number(),
  updated: z.number(),
  ready: z.number(),
  /** From 1, and 0 before the first. */
  wave: z.number(),
  waves: z.number(),
  /** The CRs that stay on another revision, since they are paused, pinned or running an operation, and the first few of them. */
  held: z.number(),
  heldCrs: z.array(z.string()).optional(),
  waitingFor: unreadyCr.optional(),
  soakEndsAt: z.string().optional(),
  /** Why it is paused. */
  pausedBy: z.enum(["command", "katalog", "older replica"]).optional(),
  /** What awaits approval: the number of CRs, the number of children by kind, and the first of those children. */
  deletions: z.object({
    crs: z.number(),
    kinds: z.record(z.string(), z.number()),
    children: z.array(deletion),
    /** Some CRs could not be forecast, and are taken to lose as much as those that were tried. */
    isEstimate: z.boolean().optional(),
  }).optional(),
});

const stored = z.object({
  v: z.literal(1),
  katalog: z.string(),
  instance: z.string(),
  /** `plural.group` */
  resource: z.string(),
  /** The runtime's `--namespace`. */
  namespaces: z.array(z.string()).optional(),

  /** The oldest first. */
  revisions: z.array(storedRevision),
  /** By id: the Katalog's revision, the last whose rollout completed, and the one before that. */
  newest: z.string(),
  stable: z.string(),
  previous: z.string().optional(),
  /** It serves every CR that has no placement, and so the new ones. */
  default: z.string(),
  /** Secrets that no revision needs any more, until they have been deleted. */
  garbage: z.array(z.string()).optional(),

  /** A hash of the entry's `rollout`. Changing that lifts a halt. */
  settings: z.string(),
  paused: z.boolean().optional(),
  /** The kinds that the rollout may delete. */
  approved: z.array(z.string()).optional(),
  /** The CRs are to go back to `to`. With `isAbort`, the rollout that is undone had not completed. */
  undo: z.object({ to: z.string(), isAbort: z.boolean().optional(), failure: failure.optional() }).optional(),
  /** The rollout under way, from its first wave on. */
  attempt: z.object({
    target: z.string(),
    /** How many of the declared waves are behind it, how many waves it has really begun, and when it began the last. */
    wave: z.number(),
    begun: z.number(),
    waveStartedAt: z.string(),
    /** Since when that wave has been Ready. */
    readyAt: z.string().optional(),
    /** How many of the moved CRs lost children without approval. */
    unapproved: z.number(),
    halt: failure.optional(),
  }).optional(),
  progress: progress.optional(),
  /** Set by a leader that has an earlier revision, and cleared by a replica that has the newest. */
  rollCall: z.boolean().optional(),

  /** From a revision's id, a space and flags to the ids of CRs, one after another. */
  crs: z.record(z.string(), z.string()),
});

export type StoredRevision = z.output<typeof storedRevision>;
export type UnreadyCr = z.output<typeof unreadyCr>;
export type Failure = z.output<typeof failure>;
export type Deletion = z.output<typeof deletion>;
export type Progress = z.output<typeof progress>;
export type Attempt = NonNullable<RolloutState["attempt"]>;

/** CRs are given by `crIdOf`. */
export type RolloutState = Omit<z.output<typeof stored>, "v" | "crs"> & {
  /** The revision of each CR that isn't on the default one. */
  readonly placements: ReadonlyMap<string, string>;
  /** The CRs that `attempt` has moved, and those of them that were Ready before. */
  readonly moved: ReadonlySet<string>;
  readonly watched: ReadonlySet<string>;
  /** The watched CRs that were Ready on the new revision, until their authors edited them. */
  readonly excused: ReadonlySet<string>;
  /** The CRs that were Ready until a rollout reached them. They go first in the next. */
  readonly hurt: ReadonlySet<string>;
};

const FLAGS = { m: "moved", w: "watched", e: "excused", h: "hurt" } as const;

/** The last 48 bits of its uid, which are random. */
export function crIdOf({ metadata: { uid = "" } }: KubeObject): string {
  return Buffer.from(uid.slice(-12), "hex").toString("base64url");
}

export function runtimeLabel({ instance, katalog }: { instance: string; katalog: string }): string {
  return shortHash(`${instance}/${katalog}`);
}

export function secretNames(object: string, { digest, parts }: NonNullable<StoredRevision["contents"]>): string[] {
  return Array.from({ length: parts }, (_, part) => `${object}-${digest.slice(0, 12)}-${part}`);
}

/** Where the CRs are headed. */
export function targetOf(state: RolloutState): string {
  return state.undo?.to ?? state.newest;
}

export function revisionIn(state: RolloutState, id: string): StoredRevision {
  return state.revisions.find((revision) => revision.id === id)!;
}

export function pinOf(cr: KubeObject): string | undefined {
  return cr.metadata.annotations?.[PIN_ANNOTATION]?.trim() || undefined;
}

/**
 * The revisions that a CR may be pinned to. A pin is up to its author, who must not get back access that a later
 * revision has withdrawn.
 */
export function pinnable(state: RolloutState, cr: KubeObject): StoredRevision[] {
  const current = [revisionOfCr(state, cr), state.stable, targetOf(state)];
  return state.revisions.filter(({ id, contents, grants }) => contents && (!grants || current.includes(id)));
}

/** Undefined unless the CR has a pin that names one of those. */
export function pinnedRevision(state: RolloutState, cr: KubeObject): string | undefined {
  const pin = pinOf(cr);
  return pin && pinnable(state, cr).find(({ id, number }) => pin === id || pin === String(number))?.id;
}

/** The id of the revision that serves a CR. */
export function revisionOfCr(state: RolloutState, cr: KubeObject): string {
  return state.placements.get(crIdOf(cr)) ?? state.default;
}

export function rolloutIn(object: KubeObject): RolloutState {
  const { data } = stored.safeParse(jsonObjectIn(object.metadata.annotations?.[ROLLOUT_KEY] ?? ""));
  const ids = new Set(data?.revisions.map(({ id }) => id));
  const groups = Object.entries(data?.crs ?? {}).map(([key, list]) => ({ key: key.split(" "), list }));
  const named = [data?.newest, data?.stable, data?.default, data?.previous, data?.undo?.to, data?.attempt?.target];
  if (!data || [...named, ...groups.map(({ key }) => key[0])].some((id) => id && !ids.has(id))) {
    throw new UserError(
      `The ControllerRevision ${keyOf(object.metadata)} holds a damaged rollout, or one from a later release. ` +
        "If you delete it, a runtime that has read no good one gives its Katalog to every CR at once",
    );
  }
  const { v: _, crs: __, ...rest } = data;
  const placements = new Map<string, string>();
  const sets = {
    moved: new Set<string>(),
    watched: new Set<string>(),
    excused: new Set<string>(),
    hurt: new Set<string>(),
  };
  for (const { key: [revision, flags = ""], list } of groups) {
    const flagged = Object.entries(FLAGS).filter(([flag]) => flags.includes(flag)).map(([, name]) => sets[name]);
    for (let at = 0; at < list.length; at += ID_LENGTH) {
      const id = list.slice(at, at + ID_LENGTH);
      if (revision) placements.set(id, revision);
      for (const set of flagged) set.add(id);
    }
  }
  return { ...rest, ...sets, placements };
}

export function formatRollout(state: RolloutState): string {
  const { placements, moved, watched, excused: _, hurt, ...rest } = state;
  const flags = Object.entries(FLAGS);
  const groupOf = (id: string) =>
    `${placements.get(id) ?? ""} ${flags.map(([flag, name]) => state[name].has(id) ? flag : "").join("")}`;
  const groups = Map.groupBy([...new Set([...placements.keys(), ...moved, ...watched, ...hurt])].sort(), groupOf);
  return canonicalJson({
    v: 1,
    ...rest,
    crs: Object.fromEntries([...groups].map(([key, ids]) => [key, ids.join("")])),
  });
}
