// All that `decide` may know. The reconciler supplies it from caches and the API server, and `ork test` from files.
import { NotLoaded } from "../../cache/not-loaded.ts";
import { messageOf } from "../../common/errors.ts";
import type { Revision } from "../../compile/revision.ts";
import type { ApiResource, KubeObject, ObjectName } from "../../kube/objects.ts";
import type { KindInfo } from "../../kube/openapi.ts";
import type { Marks, Owner } from "../../metadata/marks.ts";
import type { Mask } from "../../metadata/mask.ts";
import type { Applied, CrRecord } from "../../metadata/record.ts";
import type { State } from "../../metadata/state.ts";
import type { HookRun } from "../../render/pipeline.ts";
import type { Blocker } from "../../render/progress.ts";
import type { ObjectQuery, World } from "../../render/world.ts";
import { block, type Change } from "../change.ts";

/** The CR that is being reconciled. */
export interface Parent {
  readonly revision: Revision;
  /** Hooks may also be given in code, which the revision doesn't show. */
  readonly hasHooks: boolean;
  readonly marks: Marks;
  readonly kind: KindInfo;
  /** As it is stored, before any mutation. */
  readonly cr: KubeObject;
  readonly owner: Owner;
  readonly state: State;
  /** Every text about this CR goes through it. */
  readonly mask: Mask;
}

export interface Facts extends Parent {
  /** The Katalog's revision, which may not have reached the CR yet. */
  readonly newest?: Revision;
  readonly record: CrRecord;
  /** The latest result of the hook. */
  readonly hook: HookRun;
  readonly world: World;
  readonly lookups: Lookups;
  readonly history: History;
  /** Whether a child can be given an anchor just now. */
  readonly mayAnchor: boolean;
  /** The blocker of a child whose fight with another controller hasn't been over for long. */
  recentFight(key: string): Blocker | undefined;
}

/** What the World doesn't show. On a live cluster these throw `NotLoaded`, and `decide` is run again with the answer. */
export interface Lookups {
  /** The whole object, whoever owns it. */
  get(resource: ApiResource, name: ObjectName): KubeObject | undefined;
  /** A volume claim that isn't being deleted. */
  claim(name: ObjectName): KubeObject | undefined;
  /** What the server has for a query that a render asked of the cache. */
  current(resource: ApiResource, query: ObjectQuery): readonly KubeObject[];
  /** What an object's pods mount, as keys of children. */
  mounts(resource: ApiResource, live: KubeObject): ReadonlySet<string>;
  /** The objects that have the CR's label, of the kinds that are watched. */
  cached(): Labelled[];
  /** The same, of every kind that the CR may have. `unknown` has the kinds that couldn't be listed. */
  labelled(): { found: Labelled[]; unknown: string[] };
}

export interface Labelled {
  readonly resource: ApiResource;
  readonly objects: readonly KubeObject[];
  /** False for a kind that the Katalog has dropped. Nothing then says when its objects change. */
  readonly isWatched: boolean;
}

/** What earlier reconciles have shown of the declared children, by key. */
export interface History {
  /** It identifies the child even when all our marks are gone. */
  uidOf(key: string): string | undefined;
  /** Someone else deleted it, and it hasn't been made again. */
  wasDeleted(key: string): boolean;
  /** The server has confirmed that this unfinished Job is gone. */
  isLost(key: string): boolean;
  /** The hash of the difference that an apply left, if the server dropped or changed a field that we sent. */
  settledAt(key: string): string | undefined;
  /** What it was last given, if others can hold it up. */
  applied(key: string): Applied | undefined;
}

/** What is to be done next. There is nothing left to do when `changes` is empty. */
export interface Decision {
  readonly changes: readonly Change[];
  /** For the CR's state. It must be stored before the changes are sent. */
  readonly state?: Partial<State>;
}

/** Whether the hook may have children that it hasn't returned this time. They are then left as they are. */
export function isHookSilent({ hasHooks, hook }: Facts): boolean {
  return hasHooks && !(hook.is === "ran" && hook.output.resources);
}

/** Lets a lookup that fails hold up only what `key` stands for. `action` completes "Cannot …". */
export function orHeld(key: string, action: string, decide: () => readonly Change[]): readonly Change[] {
  try {
    return decide();
  } catch (error) {
    if (error instanceof NotLoaded) throw error;
    return [{ ...block(key, { reason: "WriteFailed", message: `Cannot ${action}: ${messageOf(error)}` }), error }];
  }
}

export function withState(facts: Facts, changes: Partial<State> | undefined): Facts {
  return { ...facts, state: { ...facts.state, ...changes } };
}
