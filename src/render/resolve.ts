// The first half of a render: what templates see, and which objects the declarations stand for.
import { asObject, getKey, type Json, type JsonObject, setKey } from "../common/json.ts";
import { identityReads, type LinkedChild } from "../compile/child-graph.ts";
import type { CrossRead } from "../compile/cross.ts";
import type { ExternalCall } from "../compile/external.ts";
import type { Revision } from "../compile/revision.ts";
import { AwaitsHook, Pending, recover, RenderError } from "../expression/errors.ts";
import { evaluate, type Scope } from "../expression/evaluate.ts";
import { isLivePath, type Templated } from "../expression/expression.ts";
import { RenderBudget } from "../expression/render-budget.ts";
import { isBuiltinGroup } from "../kube/builtin-kinds.ts";
import { ANY } from "../kube/field-type.ts";
import { apiVersionOf } from "../kube/objects.ts";
import type { KindInfo } from "../kube/openapi.ts";
import { reportingOf } from "../metadata/readiness.ts";
import { type CallOutcome, Calls } from "./calls.ts";
import { type Candidate, candidatesOf, checkCount, type Subject } from "./candidates.ts";
import { isCertain } from "./certainty.ts";
import { type CrossResult, readCross } from "./cross.ts";
import { hookDependence } from "./hook-dependence.ts";
import { withOperations } from "./operations/scope.ts";
import { type Read, recordingReads } from "./reads.ts";

export interface Resolution {
  readonly scope: Scope;
  /** In dependency order. */
  readonly candidates: ReadonlyMap<LinkedChild, readonly Candidate[]>;
  /** What `cross` asked of the World. */
  readonly crossReads: readonly Read[];
  /** Those whose conditions hold, in order. */
  readonly calls: readonly CallOutcome[];
}

/** What a hook adds to a render. */
export interface Extras {
  /** Null if the hook ran and returned none, so that whatever needs one waits. */
  readonly values?: JsonObject | null;
  readonly children?: readonly LinkedChild[];
  /** There is a hook, and it has not run. */
  readonly awaitsHook?: boolean;
  /** An earlier spec stands in for the CR's. */
  readonly isDenied?: boolean;
  /** Which calls are of interest: those outside `onDelete`, unless given. The rest have no answer. */
  readonly calls?: readonly ExternalCall[];
  /** Only the answers that are known already count, and nothing is sent. */
  readonly isLook?: boolean;
}

export function resolveChildren(revision: Revision, subject: Subject, extras: Extras = {}): Resolution {
  const { world } = subject;
  const budget = new RenderBudget(world, revision.entry.timeZone);
  const vars: JsonObject = {};
  const cross: JsonObject = {};
  const hook = extras.values === null || extras.awaitsHook ? undefined : extras.values ?? {};
  const data: JsonObject = { ...withOperations(revision, subject.cr, world), vars, children: {}, cross, hook };
  const wanted = extras.calls ?? revision.calls.filter(({ isOnDelete }) => !isOnDelete);
  const calls = new Calls(extras.calls ? revision.calls : wanted, wanted, revision.children);
  if (revision.calls.length > 0) data.external = calls.answers;
  const leftOut = new Set<Templated>();
  const { secrecy } = world;
  const dependence = () => hookDependence(revision, !!extras.awaitsHook, calls.unanswered);
  const unknownCross = new Set(revision.cross.map(({ as }) => as));
  const scope = { data, budget, leftOut, secrecy, needsHook: dependence(), unknownCross, doubtedCalls: calls.doubted };
  const crossReads: Read[] = [];
  const reader = revision.cross.length > 0 ? { ...subject, world: recordingReads(world, crossReads) } : subject;
  const candidates = new Map<LinkedChild, Candidate[]>();
  const declared = [...revision.children, ...extras.children ?? []];
  const liveVars = revision.vars.filter(({ value }) => value.reads.some(isLivePath));

  function noteKind(kind: KindInfo | undefined): void {
    if (!kind || isBuiltinGroup(kind.resource.group)) return;
    const key = `${apiVersionOf(kind.resource)} ${kind.resource.kind}`;
    if (!budget.reporting.has(key)) budget.reporting.set(key, reportingOf(kind, world.reportsStatus(kind)));
  }
  /** Until `isFinal`, the objects that a variable reads may not have been looked up, so it can't fail for them. */
  function evaluateVariables(variables: Revision["vars"], isFinal: boolean): void {
    for (const { name, value } of variables) {
      delete vars[name];
      try {
        const result = evaluate(value, ANY, {
          ...scope,
          isProvisional: !isFinal,
          onLeftOut: (part) => isFinal && leftOut.add(part),
        });
        if (result !== undefined) setKey(vars, name, result);
      } catch (error) {
        // The variable stays missing, so whatever prints it waits.
        if (!(error instanceof Pending || (error instanceof RenderError && !isFinal))) throw error;
      }
    }
  }
  function readAll(reads: readonly CrossRead[]): void {
    for (const read of reads) {
      if (read.reads.some(isLivePath)) evaluateVariables(liveVars, false);
      const { value: found, isHidden } = recover(
        () => readCross(read, scope, reader, revision.gates),
        Pending,
        (cause): CrossResult => ({ isHidden: cause instanceof AwaitsHook }),
      );
      if (isHidden || !read.reads.every((path) => isCertain(path, scope))) unknownCross.add(read.as);
      else unknownCross.delete(read.as);
      if (found !== undefined) noteKind(world.findKind(read.kind));
      if (found === undefined) delete cross[read.as];
      else setKey(cross, read.as, found);
    }
  }
  function refresh(isFinal: boolean): void {
    data.children = childrenInScope(declared, candidates);
    readAll(revision.cross.filter(({ reads }) => reads.some(isLivePath)));
    evaluateVariables(liveVars, isFinal);
  }
  function decideCalls(named?: Resolution["candidates"]): void {
    while (calls.isDue(named)) {
      refresh(false);
      calls.decideNext(scope, subject, !!extras.isLook);
      scope.needsHook = dependence();
    }
  }

  evaluateVariables(revision.vars.filter((variable) => !liveVars.includes(variable)), true);
  readAll(revision.cross.filter(({ reads }) => !reads.some(isLivePath)));
  let count = 0;
  for (const child of [...revision.order, ...extras.children ?? []]) {
    decideCalls(candidates);
    if (identityReads(child).some(isLivePath)) refresh(false);
    const found = candidatesOf(child, scope, subject);
    checkCount(count += found.length, child);
    candidates.set(child, found);
    for (const { target } of found) noteKind(target?.kind);
  }
  decideCalls();
  if (revision.reads.some(isLivePath)) refresh(true);
  return { scope, candidates, crossReads, calls: calls.outcomes };
}

function childrenInScope(declared: readonly LinkedChild[], candidates: Resolution["candidates"]): JsonObject {
  const byKind: JsonObject = {};
  const byId: JsonObject = {};
  // Where both blocks declare a child, either may ask for its pods.
  const enriched = new Map(
    declared.filter(({ showsPods, ages }) => showsPods || ages).flatMap((child) => candidates.get(child) ?? [])
      .map(({ target, enriched }) => [target?.key, enriched]),
  );
  for (const child of declared.filter(({ isAuthority }) => !isAuthority)) {
    const found: Json[] = [];
    for (const { target } of candidates.get(child) ?? []) {
      if (!target?.live) continue;
      const live = enriched.get(target.key) ?? target.live;
      const { kind, plural } = target.kind.resource;
      if (!getKey(byKind, plural)) setKey(byKind, plural, {});
      setKey(asObject(byKind[plural]), target.name.name, live);
      if (kind.toLowerCase() !== plural) setKey(byKind, kind.toLowerCase(), live);
      found.push(live);
    }
    if (!child.id) continue;
    const shown = child.forEach || child.toNamespaces ? found : found[0];
    if (shown) setKey(byId, child.id, shown);
  }
  for (const { id } of declared) if (id) delete byKind[id];
  return { ...byKind, ...byId };
}
