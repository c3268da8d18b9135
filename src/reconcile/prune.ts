// Finds out why each undeclared child is so, lets the safety rules decide its fate, and keeps the state up to date.
import { shellWord } from "../common/shell.ts";
import { resourceName } from "../kube/objects.ts";
import { CONFIG_MAP, groupKindOf, instanceFlag, JOB, ONCE_LABEL, SECRET } from "../metadata/marks.ts";
import type { Reason } from "../metadata/reasons.ts";
import { idOf, MOST_REMEMBERED } from "../metadata/state.ts";
import { type Child, describe, type Rendering } from "../render/render.ts";
import type { Applied } from "./apply-children.ts";
import { askedFor, noteElements } from "./asked-for.ts";
import { confirmUnchanged } from "./freshness.ts";
import { noteClaims } from "./holders.ts";
import { mountsOf } from "./mounts.ts";
import { findOwned, type Owned } from "./owned.ts";
import { isAdrift, isOrphan } from "./ownership.ts";
import type { Pass } from "./pass.ts";
import { carryOut, type Fates, spareMounts } from "./removal.ts";
import { type Declarations, declarationsIn, retainedAmong } from "./retention.ts";
import { type Cause, fateOf, isLeftOver, mayReplace, mustBeRestored, type Wanted } from "./safety.ts";
import { isTied } from "./ties.ts";

/** A child that couldn't be updated may still use an old one. */
const UNWRITTEN: readonly Reason[] = ["Refused", "ImmutableField", "WriteFailed", "AwaitingRestore"];
const MOST_NAMED = 5;

export interface Pruned {
  readonly fates: Fates;
  /** Says what is left over, if anything is. */
  readonly leftOver?: string;
  /** The children that the hook returned before, if it has returned no `resources` now. */
  readonly unreturned: readonly Owned[];
}

export async function prune(pass: Pass, applied: Applied): Promise<Pruned> {
  const { rendering } = applied;
  const { owned, unknown } = await findOwned(pass);
  const undeclared = undeclaredAmong(owned, rendering);
  const declarations = declarationsIn(undeclared.length > 0 ? rendering.candidates : new Map());
  const unnamed = undeclared.filter(({ key }) => !declarations.candidates.has(key));
  noteMade(pass, rendering, unnamed, unknown.length === 0);
  noteClaims(pass, rendering.children);
  if (pass.isHookSilent && !pass.state.hookChildren) pass.stage({ hookChildren: idsOf(pass, unnamed) });
  const unreturned = unnamed.filter((child) =>
    pass.isHookSilent && pass.state.hookChildren!.includes(idIn(pass, child))
  );

  const isBlocked = [...applied.failures.values()].some(({ reason }) => UNWRITTEN.includes(reason));
  const causeOf = (child: Owned) =>
    isBlocked || unreturned.includes(child) ? "unknown" : causeIn(rendering, declarations, child);
  const fates: Fates = undeclared.length > 0 ? decide(pass, applied, declarations, undeclared, causeOf) : new Map();
  await spareMounts(pass, fates, owned);
  if ([...fates].some(([{ live }, { is }]) => is === "delete" && !live.metadata.deletionTimestamp)) {
    await confirmUnchanged(pass);
  }
  const gone = await carryOut(pass, fates, "Pruned");

  const staying = owned.filter((child) => !gone.has(child));
  const wanted = new Set([
    ...unknown,
    ...pass.context.cache.declaredKinds.map(groupKindOf),
    ...[...rendering.children, ...staying].map(({ groupKind }) => groupKind),
  ]);
  if (!isBlocked) noteElements(pass, rendering, undeclared.filter((child) => !gone.has(child)));
  const isReplacing = isBlocked || [...fates.values()].some(({ is }) => is === "wait") ||
    rendering.children.some(({ live }) => !live);
  const released = idsOf(pass, unnamed.filter((child) => gone.has(child)));
  stageMade(pass, pass.state.made.filter((id) => !released.includes(id)));
  await pass.save({
    kinds: pass.state.kinds.filter((kind) => wanted.has(kind)),
    successors: isReplacing ? pass.state.successors : [],
  });
  const leftOver = [...fates].filter(([{ live }, { is }]) => is === "left over" || (is === "keep" && isLeftOver(live)));
  return { fates, unreturned, leftOver: explainLeftOver(pass, leftOver.map(([{ words }]) => words)) };
}

/** Notes the children that may take the place of others. It is stored before they are created. */
export async function noteSuccessors(pass: Pass, rendering: Rendering): Promise<void> {
  const { children } = rendering;
  const { unmarked, successors: known } = pass.state;
  const isArriving = ({ live, ownership }: Child) => !live || (!!live.metadata.uid && !isTied(pass, live, ownership));
  if (!children.some(isArriving) && !unmarked && known.length === 0) return;
  const outgoing = undeclaredAmong((await findOwned(pass)).owned, rendering)
    .filter(({ key, live }) => !rendering.spared.has(key) && !isLeftOver(live));
  // A successor exists already if it is being taken back, the state was lost, or a replacement is being undone.
  const replaces = (next: Child, child: Owned) =>
    mayReplace(next, child) && (isArriving(next) || unmarked || known.includes(idIn(pass, child)));
  const successors = children.filter((next) => outgoing.some((child) => replaces(next, child)));
  pass.stage({ successors: [...known, ...successors.map((next) => idOf(pass.cr, next.groupKind, next.name))] });
}

function undeclaredAmong(owned: readonly Owned[], { children }: Rendering): Owned[] {
  const declared = new Set(children.map(({ key }) => key));
  return owned.filter(({ key }) => !declared.has(key));
}

function idIn({ cr }: Pass, { groupKind, live }: Owned): string {
  return idOf(cr, groupKind, live.metadata);
}

function idsOf(pass: Pass, children: readonly Owned[]): string[] {
  return children.map((child) => idIn(pass, child));
}

function causeIn({ spared, sparedKinds, unplaced }: Rendering, { candidates }: Declarations, child: Owned): Cause {
  if (spared.has(child.key)) return "unknown";
  if (candidates.has(child.key)) {
    return sparedKinds.has(child.groupKind) && unplaced.length > 0 ? "unknown" : "switched off";
  }
  return sparedKinds.has("*") || sparedKinds.has(child.groupKind) ? "unknown" : "undeclared";
}

function decide(
  pass: Pass,
  { rendering, blockers }: Applied,
  declarations: Declarations,
  undeclared: readonly Owned[],
  causeOf: (child: Owned) => Cause,
): Fates {
  const [made, successors] = [new Set(pass.state.made), new Set(pass.state.successors)];
  const wanted = rendering.children.map((child): Wanted => ({
    key: child.key,
    groupKind: child.groupKind,
    words: describe(child),
    exists: !!child.live,
    isReady: !blockers.get(child.key),
    isSuccessor: successors.has(idOf(pass.cr, child.groupKind, child.name)),
    mounts: child.desired && successors.size > 0 ? mountsOf(child.desired.manifest) : new Set(),
  }));
  const retained = retainedAmong(pass, undeclared, declarations);
  const asked = askedFor(pass, rendering, declarations, undeclared);
  return new Map(undeclared.map((child) => {
    const isConfig = child.groupKind === SECRET || child.groupKind === CONFIG_MAP;
    const facts = {
      cause: causeOf(child),
      outlivesOwner: retained.has(child) || isOrphan(pass, child.live) || isAdrift(pass, child.live),
      wasMadeOnce: !!child.live.metadata.labels?.[ONCE_LABEL] || (isConfig && made.has(idIn(pass, child))),
      isAskedFor: asked.has(child),
    };
    return [child, fateOf({ ...child, ...facts }, wanted)];
  }));
}

/** `unnamed` are the children that no declaration names. `isComplete` says that every kind could be listed. */
function noteMade(pass: Pass, rendering: Rendering, unnamed: readonly Owned[], isComplete: boolean): void {
  const { cr, state } = pass;
  const before = new Set(state.made);
  const once = [...rendering.candidates.values()].flat().flatMap(({ declaration, target }) =>
    declaration.options.once && target && target.groupKind !== JOB ? [target] : []
  );
  const declared = [...rendering.children.filter(mustBeRestored), ...once]
    .map(({ groupKind, name, live }) => ({ id: idOf(cr, groupKind, name), live }))
    .filter(({ id, live }) => live || before.has(id));
  // Until its `once` children are labelled, any Secret or ConfigMap may have been one.
  const leftBehind = unnamed.filter((child) =>
    before.has(idIn(pass, child)) || (state.unmarked && [SECRET, CONFIG_MAP].includes(child.groupKind))
  );
  const mayReturn = state.restoring || pass.isHookSilent || rendering.sparedKinds.size > 0 || !isComplete;
  const made = [...declared.map(({ id }) => id), ...idsOf(pass, leftBehind), ...mayReturn ? before : []];
  stageMade(pass, made);
  pass.stage({ unmarked: state.unmarked && !isComplete });
}

function stageMade(pass: Pass, made: string[]): void {
  const kept = new Set(made);
  const former = [...new Set([...pass.state.former, ...pass.state.made])].filter((id) => !kept.has(id));
  pass.stage({ made, former: former.slice(-MOST_REMEMBERED) });
}

function explainLeftOver({ cr, kind, marks }: Pass, words: readonly string[]): string | undefined {
  if (words.length === 0) return undefined;
  const { name, namespace } = cr.metadata;
  const more = words.length > MOST_NAMED ? ` and ${words.length - MOST_NAMED} more` : "";
  const command = ["ork", "prune", resourceName(kind.resource), name, ...namespace ? ["--namespace", namespace] : []];
  return `No longer declared, and kept until this ${cr.kind} is deleted: ${
    words.toSorted().slice(0, MOST_NAMED).join(", ")
  }${more}. ` +
    `To delete what is left over, run: ${command.map(shellWord).join(" ")}${instanceFlag(marks)}`;
}
