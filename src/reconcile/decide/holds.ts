// What operations do to a CR's children: some are held as they were, and some have a patch laid over them.
import { getPath, type Json, jsonEqual } from "../../common/json.ts";
import { literalGroupKind } from "../../compile/child-declaration.ts";
import type { Operation } from "../../compile/operations/operation.ts";
import { ledgerIn } from "../../metadata/ledger.ts";
import { rotationsOf } from "../../metadata/rotation.ts";
import type { Child } from "../../render/child.ts";
import { settledValue } from "../../render/operations/scope.ts";
import { hasId, patchesFor, withManifest } from "../../render/operations/sets.ts";
import type { Rendered } from "../../render/pipeline.ts";
import type { Rendering } from "../../render/render.ts";
import type { World } from "../../render/world.ts";
import type { Facts } from "./facts.ts";
import { asLastApplied, hasBeenApplied } from "./last-applied.ts";
import { cachedOwned, undeclaredAmong } from "./owned.ts";

/** What a `change` or `rotation` trigger sees now. Undefined for any other, and while the Secret is missing. */
export function presentValue({ trigger }: Operation, { scope, children }: Rendering): Json | undefined {
  if (trigger?.is === "change") return getPath(scope.data, trigger.path) ?? null;
  const secret = trigger?.is === "rotation" && children.find((child) => hasId(child, [trigger.id]))?.live;
  return secret ? rotationsOf(secret) : undefined;
}

/** Whether its trigger has another value than it last succeeded with. */
export function isUnsettled(facts: Facts, operation: Operation, rendering: Rendering): boolean {
  const [settled, present] = [settledValue(operation, ledgerIn(facts.record)), presentValue(operation, rendering)];
  if (settled === undefined || present === undefined || jsonEqual(settled, present)) return false;
  return operation.trigger?.is === "rotation" || operation.holds.length === 0 || hasMade(facts, operation, rendering);
}

/** The change may have renamed a held child, so any object of its kind that isn't declared counts too. */
function hasMade(facts: Facts, { holds }: Operation, rendering: Rendering): boolean {
  const kinds = kindsOf(facts, holds);
  return rendering.children.some((child) => hasId(child, holds) && (child.live || hasBeenApplied(facts, child))) ||
    undeclaredAmong(cachedOwned(facts), rendering).some(({ groupKind }) => kinds.has(groupKind) || kinds.has("*"));
}

function kindsOf({ revision }: Facts, ids: readonly string[]): Set<string> {
  const held = revision.children.filter(({ id }) => id !== undefined && ids.includes(id));
  return new Set(held.map((child) => literalGroupKind(child) ?? "*"));
}

/** `renderIn` gives the same CR in another World. */
export function underOperations(facts: Facts, rendering: Rendering, renderIn: (world: World) => Rendered): Rendering {
  const { operations } = facts.revision;
  if (operations.length === 0) return rendering;
  const { run } = ledgerIn(facts.record);
  const running = operations.find(({ name }) => name === run?.operation);
  const releasing = run?.phase === "ending" && !run.failure ? running : undefined;
  const holders = operations.filter((operation) =>
    operation !== releasing && (operation === running || isUnsettled(facts, operation, rendering))
  );
  if (holders.length === 0) return rendering;

  let settled: Rendered | undefined;
  /** A child that one change releases while another holds it gets the first change alone. */
  function released(child: Child, others: readonly Operation[]): Child | undefined {
    const isDue = releasing && run?.to !== undefined && hasId(child, releasing.holds);
    if (!isDue || others.some(({ trigger }) => trigger?.is !== "change")) return undefined;
    settled ??= renderIn({ ...facts.world, showsSettled: true });
    return settled.rendering?.children.find(({ key }) => key === child.key);
  }
  const children = rendering.children.map((declared) => {
    const patches = patchesFor(declared, run?.sets ?? []);
    const child = patches.length > 0 ? withManifest({ ...declared, patches }, declared.desired) : declared;
    const others = holders.filter(({ holds }) => hasId(child, holds));
    return others.length === 0 ? child : released(child, others) ?? held(facts, child, others[0]!);
  });

  const ids = holders.flatMap(({ holds }) => holds);
  const named = [...rendering.candidates.values()].flat().filter((one) => hasId({ candidates: [one] }, ids));
  return {
    ...rendering,
    children,
    spared: rendering.spared.union(new Set(named.flatMap(({ target }) => target?.key ?? []))),
    sparedKinds: rendering.sparedKinds.union(kindsOf(facts, ids)),
  };
}

/** Without the manifest that it was last given, it is only left alone. */
function held(facts: Facts, child: Child, { name }: Operation): Child {
  const earlier = asLastApplied(facts, child);
  const waitingFor = earlier || child.live ? undefined : `the operation "${name}"`;
  return { ...earlier ?? withManifest(child, undefined), waitingFor, awaitsHook: undefined, specInputs: undefined };
}
