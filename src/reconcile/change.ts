// What a reconcile can do, as data. `decide` returns changes, `execute` sends them, and `ork plan` and `ork test` show
// them.
import type { Json, JsonObject } from "../common/json.ts";
import { someOf } from "../common/numbers.ts";
import type { ApiResource, KubeObject } from "../kube/objects.ts";
import type { Desired } from "../render/desired.ts";
import type { Blocker } from "../render/progress.ts";
import type { Child } from "../render/child.ts";
import type { ObjectQuery } from "../render/world.ts";

export type Change = Write | Trial | Adjustment | Removal | Block;

interface About {
  /** The key of the child that it concerns. */
  readonly key: string;
  /** Completes "because …". */
  readonly reason: string;
}

/** A change to a declared child. The CR is rendered again afterwards, since other children may read this one. */
export type Write =
  & About
  & {
    readonly child: Child;
    /** Set where it undoes another client's work. It says what keeps happening, in case this becomes a fight. */
    readonly symptom?: string;
  }
  & (
    | { readonly is: "create"; readonly desired: Desired }
    | { readonly is: "update"; readonly live: KubeObject; readonly desired: Desired; readonly drift?: string }
    | { readonly is: "recreate"; readonly live: KubeObject; readonly desired: Desired }
    /** Begins or ends a Secret's rotation. */
    | { readonly is: "rotate"; readonly patch: JsonObject; readonly begins: boolean }
    /** `live` has the child's name, and the cache didn't show it. */
    | {
      readonly is: "adopt";
      readonly live: KubeObject;
      readonly wasOurs: boolean;
      readonly undeclared?: readonly string[];
    }
    /** Puts back our labels and the owner reference, and leaves the contents alone. */
    | { readonly is: "repair ownership"; readonly live: KubeObject }
    /** To the watch, a Job that loses our labels looks deleted, though it may still be running. */
    | { readonly is: "look for" }
  );

/** A dry run of the update that would follow an adoption. */
export interface Trial extends About {
  readonly is: "try";
  readonly child: Child;
  readonly live: KubeObject;
  readonly desired: Desired;
}

/** A patch that does what an update of the child can't. */
export type Adjustment =
  & About
  & { readonly child: Child; readonly resource: ApiResource; readonly live: KubeObject }
  & (
    | { readonly is: "grow claim"; readonly storage: Json; readonly query: ObjectQuery }
    | { readonly is: "narrow"; readonly field: "rules" | "subjects"; readonly kept: Json[] }
  );

/** An object that belongs to the CR, whether or not it is declared. */
export interface Owned {
  readonly resource: ApiResource;
  readonly groupKind: string;
  readonly key: string;
  readonly live: KubeObject;
  /** Its kind and name, for messages. */
  readonly words: string;
  readonly isWatched: boolean;
}

/** What becomes of an object that the CR owns, and no longer wants. */
export type Removal =
  & About
  & { readonly object: Owned }
  & (
    | {
      readonly is: "prune";
      readonly event: "Pruned" | "Revoked" | "Swept" | "Deleted";
      /** The server must first confirm that the cached CR is current, since a newer one may want the object. */
      readonly needsFreshCr: boolean;
    }
    | { readonly is: "let go" }
    | { readonly is: "leave over" }
    /** `isHooks` marks one that the hook returned before, and has said nothing of now. */
    | { readonly is: "keep"; readonly until?: string; readonly isHooks?: boolean }
  );

/** A child that isn't written. A hold ends by itself, and a refusal needs someone to act. */
export interface Block extends About {
  readonly is: "hold" | "refuse";
  /** Absent for a declaration that can't be named yet. */
  readonly child?: Child;
  readonly blocker: Blocker;
  /** The failed request behind it, which is worth a retry. */
  readonly error?: unknown;
}

/** What came of a change. `decide` answers a taken name or an immutable field in the next round. */
export type Answer =
  /** `undeclared` are the fields that a trial has found an object to keep beyond its manifest. */
  | { readonly is: "done"; readonly isTerminating?: boolean; readonly undeclared?: readonly string[] }
  | { readonly is: "name taken"; readonly existing: KubeObject }
  | { readonly is: "immutable" }
  | { readonly is: "blocked"; readonly blocker: Blocker; readonly error?: unknown };

export type Result = Answer & { readonly change: Change };

const WRITES = new Set<string>(["create", "update", "recreate", "rotate", "adopt", "repair ownership", "look for"]);

export function isWrite(change: Change): change is Write {
  return WRITES.has(change.is);
}

export function isRemoval(change: Change): change is Removal {
  return "object" in change;
}

export function isBlock(change: Change): change is Block {
  return "blocker" in change;
}

export function block(key: string, blocker: Blocker, child?: Child): Block {
  return { is: blocker.stalled ? "refuse" : "hold", key, child, blocker, reason: blocker.message };
}

/** Whether the CR no longer has the object. */
export function isGone(result: Result): boolean {
  return result.is === "done" && !result.isTerminating && ["prune", "let go"].includes(result.change.is);
}

/** The key of a failure that concerns the removals as a whole. */
export const PRUNING = "pruning";

/** Why pruning or revoking has stopped, if it has. */
export function removalFailure(results: readonly Result[]): Blocker | undefined {
  return results.find((result): result is Result & { is: "blocked" } =>
    result.is === "blocked" && isOfRemovals(result.change)
  )?.blocker;
}

export function isOfRemovals(change: Change): boolean {
  return isRemoval(change) || change.is === "narrow" || change.key === PRUNING;
}

/** The declared children that couldn't be written, by key. A later cause replaces an earlier one of another kind. */
export function failuresIn(results: readonly Result[]): Map<string, Blocker> {
  const failures = new Map<string, Blocker>();
  for (const result of results) {
    if (result.is !== "blocked" || isOfRemovals(result.change)) continue;
    const { blocker, change: { key } } = result;
    if (failures.get(key)?.reason !== blocker.reason) failures.set(key, blocker);
  }
  return failures;
}

/** The changes that went through, and a hold or a refusal for each child that is still blocked. */
export function netChanges(
  results: readonly Result[],
  children: readonly Child[] = [],
  blockers: ReadonlyMap<string, Blocker | undefined> = new Map(),
): Change[] {
  const byKey = new Map(children.map((child) => [child.key, child]));
  const blocks = [...blockers].flatMap(([key, blocker]) =>
    blocker && blocker.reason !== "ChildNotReady" ? [block(key, blocker, byKey.get(key))] : []
  );
  return [
    ...results.filter(({ is, change }) => is === "done" && change.is !== "try").map(({ change }) => change),
    ...blocks,
  ];
}

/** What several reconciles in a row add up to. A child that one made and a later one pruned is left out. */
export function netResults(steps: readonly (readonly Result[])[]): readonly Result[] {
  if (steps.length <= 1) return steps.flat();
  const isChange = ({ is, change }: Result) => is === "done" && change.is !== "keep";
  const all = [...steps.slice(0, -1).flat().filter(isChange), ...steps.at(-1)!];
  return [...Map.groupBy(all, ({ change }) => change.key).values()].flatMap((results) => {
    const last = results.findLast(isChange) ?? results.at(-1)!;
    if (!isRemoval(last.change)) return results.filter(({ change }) => !isRemoval(change));
    return results[0]!.change.is === "create" && last.change.is === "prune" ? [] : [last];
  });
}

export function keysOf(results: readonly Result[], matches: (result: Result) => boolean): Set<string> {
  return new Set(results.filter(matches).map(({ change }) => change.key));
}

const MOST_NAMED = 10;

export function explainUndeclared(subject: string, fields: readonly string[] = []): string | undefined {
  if (fields.length === 0) return undefined;
  return `${subject} keeps what the Katalog doesn't declare: ${someOf(fields, MOST_NAMED)}`;
}
