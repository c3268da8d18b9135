// The `state` annotation on a CR. It travels with a backup, and the CR's author can edit it. So it holds only what
// makes the runtime more careful with that CR's own children. What must be trusted is in the record.
import { shortHash } from "../common/hash.ts";
import {
  asList,
  asObject,
  canonicalJson,
  entriesOf,
  type Json,
  type JsonObject,
  jsonObjectIn,
} from "../common/json.ts";
import type { KubeObject, ObjectName } from "../kube/objects.ts";
import { type JobRecords, readJobs } from "./job-records.ts";
import type { Marks } from "./marks.ts";

/** Children are given by `idOf`. */
export type State = {
  /** The CR that this was written for. On any other, it came with a copy. */
  uid?: string;
  /** The Katalog that manages the CR. */
  katalog?: string;
  /** `group/Kind` of each kind that may have children. */
  kinds: string[];
  /** The extra finalizers that we added, so that they come off even after the Katalog has dropped them. */
  finalizers: string[];

  /** The children that have existed and can't simply be made again, and the CR's `group/Kind/namespace/name` then. */
  made: string[];
  owner?: string;
  /** On a copy: the `owner` that it came with, or "" for none. */
  origin?: string;
  /** Set on a copy until the children in `made` are there. */
  restoring?: boolean;
  /** Its `once` children may not be labelled as such yet. */
  unmarked?: boolean;

  /** The last children to have left `made`, in case one is declared again. */
  former: string[];
  /** Beside a generated child: the first claims of the StatefulSets that the CR has had, the latest last. */
  claims: string[];

  /** New children that replaced ones wait for. */
  successors: string[];
  /** For children that may hold data: a hash of the entry at the last prune, and of each one's `forEach` element. */
  entry?: string;
  elements: Record<string, string>;
  /** What the hook last returned, and whether it has returned a status. Undefined is not known. */
  hookChildren?: string[];
  hookStatus?: boolean;

  /** The last spec that the rules accepted. It counts only if the record has its digest. */
  accepted?: string;

  /** The CR has a record. Until it has, the next two stand here. */
  recorded?: boolean;
  jobs: JobRecords;
  /** The CR's uid, once its `onDelete` Jobs and its `finalize` hook are done. */
  cleaned?: string;
};

export const NO_STATE: State = {
  kinds: [],
  finalizers: [],
  made: [],
  former: [],
  claims: [],
  successors: [],
  elements: {},
  jobs: {},
};

/** All of an object's annotations may have 256 KiB, and most of that is its author's. */
export const LONGEST_COPY = 32 * 1024;
/** The state has to be able to name them all. */
export const MAX_CHILDREN = 1000;
export const MOST_REMEMBERED = 20;
const MOST_KINDS = 100;
/** Left-over children count too. */
const MOST_IDS = 2 * MAX_CHILDREN;
const LONGEST_TEXT = 1000;

/** Short, so that 1,000 fit, and the same in a namespace that is restored under another name. */
export function idOf(cr: KubeObject, groupKind: string, { name, namespace }: ObjectName): string {
  return shortHash(`${groupKind}/${namespace === cr.metadata.namespace ? "" : namespace}/${name}`).slice(0, 12);
}

function texts(value: Json | undefined): string[] {
  return asList(value).filter((item) => typeof item === "string").slice(0, MOST_IDS);
}

function ids(value: Json | undefined): string[] {
  return texts(value).filter((text) => /^[0-9a-f]{12}$/.test(text));
}

function textOf(value: Json | undefined, longest = LONGEST_TEXT): string | undefined {
  return typeof value === "string" ? value.slice(0, longest) : undefined;
}

export function readState(cr: KubeObject, marks: Marks): State {
  return parseState(cr.metadata.annotations?.[marks.stateAnnotation]);
}

export function parseState(text: string | undefined): State {
  // If it is damaged, the next reconcile writes again what can be known from the cluster.
  const stored = jsonObjectIn(text ?? "{}") ?? {};
  const flag = (key: keyof State) => stored[key] === true || undefined;
  const elements = entriesOf(asObject(stored.elements)).slice(0, MOST_IDS).map(([id, hash]) => [id, String(hash)]);
  return {
    uid: textOf(stored.uid),
    katalog: textOf(stored.katalog),
    kinds: texts(stored.kinds).filter((kind) => /^[a-z0-9.-]*\/\w+$/.test(kind)).slice(0, MOST_KINDS),
    finalizers: texts(stored.finalizers),
    made: ids(stored.made),
    owner: textOf(stored.owner),
    origin: textOf(stored.origin),
    restoring: flag("restoring"),
    unmarked: flag("unmarked"),
    former: ids(stored.former).slice(-MOST_REMEMBERED),
    claims: texts(stored.claims).slice(-MOST_REMEMBERED),
    successors: ids(stored.successors),
    entry: textOf(stored.entry),
    elements: Object.fromEntries(elements),
    hookChildren: stored.hookChildren === undefined ? undefined : texts(stored.hookChildren),
    hookStatus: flag("hookStatus"),
    accepted: textOf(stored.accepted, LONGEST_COPY),
    recorded: flag("recorded"),
    jobs: readJobs(stored.jobs),
    cleaned: textOf(stored.cleaned),
  };
}

/** Undefined where there is nothing to keep. */
export function formatState({ kinds, finalizers, made, successors, hookChildren, ...rest }: State): string | undefined {
  const sorted = (items: string[]) => [...new Set(items)].sort();
  const parts = entriesOf({ ...rest, finalizers, made: sorted(made), successors: sorted(successors) })
    .filter(([, value]) => typeof value === "object" ? Object.keys(value!).length > 0 : value !== false);
  if (kinds.length + parts.length === 0) return undefined;
  const state = {
    ...Object.fromEntries(parts),
    kinds: sorted(kinds),
    hookChildren: hookChildren && sorted(hookChildren),
  };
  return `{"v":1,${canonicalJson(state).slice(1)}`;
}

/** The annotations that give a claimed CR to another Katalog, or to none. Undefined if nothing would change. */
export function withClaim(cr: KubeObject, marks: Marks, katalog: string | undefined): JsonObject | undefined {
  const state = readState(cr, marks);
  if (state.uid !== cr.metadata.uid || state.katalog === katalog) return undefined;
  return { [marks.stateAnnotation]: formatState({ ...state, katalog }) };
}
