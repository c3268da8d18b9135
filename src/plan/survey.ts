// The first half of a render: what templates see, and which objects the declarations stand for.
import { asObject, getKey, type Json, type JsonObject, setKey } from "../common/json.ts";
import { ANY } from "../kube/field-type.ts";
import type { KubeObject, ObjectMeta } from "../kube/objects.ts";
import type { Budget } from "../template/mod.ts";
import { identityReads, type LinkedChild } from "./child-graph.ts";
import { readCross } from "./cross.ts";
import { Pending } from "./errors.ts";
import { evaluate, type Scope } from "./evaluate.ts";
import { isLivePath } from "./expression.ts";
import { KEY_PREFIX } from "./marks.ts";
import type { Plan } from "./plan.ts";
import { checkCount, type Slot, slotsOf, type Subject } from "./slots.ts";

export interface Survey {
  readonly scope: Scope;
  /** In dependency order. */
  readonly slots: ReadonlyMap<LinkedChild, readonly Slot[]>;
}

/** What a hook adds to a render. */
export interface Extras {
  readonly values?: JsonObject;
  readonly children?: readonly LinkedChild[];
}

export function survey(plan: Plan, subject: Subject, budget: Budget, extras: Extras = {}): Survey {
  const cross: JsonObject = {};
  const data: JsonObject = { ...subject.cr, vars: {}, children: {}, cross, hook: extras.values ?? {} };
  const scope = { data, budget };
  const slots = new Map<LinkedChild, Slot[]>();
  const declared = [...plan.children, ...extras.children ?? []];
  const varsAreLive = plan.vars.some(({ value }) => value.reads.some(isLivePath));
  function refresh(): void {
    data.children = childrenInScope(declared, slots);
    if (varsAreLive) evaluateVariables(plan, scope);
  }

  evaluateVariables(plan, scope);
  for (const read of plan.cross) {
    const found = readCross(read, scope, subject);
    if (found !== undefined) setKey(cross, read.as, found);
    if (varsAreLive) evaluateVariables(plan, scope);
  }
  let count = 0;
  for (const child of [...plan.order, ...extras.children ?? []]) {
    if (identityReads(child).some(isLivePath)) refresh();
    const found = slotsOf(child, scope, subject);
    checkCount(count += found.length, child);
    slots.set(child, found);
  }
  if (plan.reads.some(isLivePath)) refresh();
  return { scope, slots };
}

function evaluateVariables(plan: Plan, scope: Scope): void {
  const vars: JsonObject = scope.data.vars = {};
  for (const { name, value } of plan.vars) {
    try {
      const result = evaluate(value, ANY, scope);
      if (result !== undefined) setKey(vars, name, result);
    } catch (error) {
      // The variable stays missing, so whatever prints it waits.
      if (!(error instanceof Pending)) throw error;
    }
  }
}

function childrenInScope(declared: readonly LinkedChild[], slots: Survey["slots"]): JsonObject {
  const byKind: JsonObject = {};
  const byId: JsonObject = {};
  for (const child of declared) {
    const found: Json[] = [];
    for (const { target } of slots.get(child) ?? []) {
      if (!target?.live) continue;
      const { kind, plural } = target.kind.resource;
      if (!getKey(byKind, plural)) setKey(byKind, plural, {});
      setKey(asObject(byKind[plural]), target.name.name, target.live);
      if (kind.toLowerCase() !== plural) setKey(byKind, kind.toLowerCase(), target.live);
      found.push(target.live);
    }
    if (!child.id) continue;
    setKey(byId, child.id, child.forEach || child.toNamespaces ? found : found[0] ?? getKey(byId, child.id) ?? null);
  }
  return { ...byKind, ...byId };
}

/** The CR without the runtime's bookkeeping, so that copying its labels or annotations to a child just works. */
export function asSeenByTemplates(cr: KubeObject): KubeObject {
  const { managedFields: _, ...metadata }: ObjectMeta = cr.metadata;
  for (const field of ["labels", "annotations"] as const) {
    const kept = Object.entries(metadata[field] ?? {}).filter(([key]) => !key.includes(KEY_PREFIX));
    if (kept.length > 0) metadata[field] = Object.fromEntries(kept);
    else delete metadata[field];
  }
  return { ...cr, metadata };
}
