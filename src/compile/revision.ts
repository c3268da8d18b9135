import type { JsonObject } from "../common/json.ts";
import { parseDuration } from "../common/duration.ts";
import { suggestion } from "../common/suggest.ts";
import type { Conversion } from "../conversion/conversion.ts";
import { Compiler } from "../expression/compiler.ts";
import { type Condition, literalText, partOf, type Path, readsOf, type Value } from "../expression/expression.ts";
import type { Diagnostics } from "../katalog/diagnostics.ts";
import type { Entry, Katalog } from "../katalog/katalog.ts";
import { entriesAt, flagAt, nodeAt, type SourceNode, textAt } from "../katalog/source.ts";
import { declaredKind } from "./child-declaration.ts";
import { childKeys, childReads, linkChildren, type LinkedChild, suppliersOf } from "./child-graph.ts";
import { compileBlock } from "./children.ts";
import { compileCross, type CrossRead, type Kinds } from "./cross.ts";
import { checkCallReads, compileCalls, type ExternalCall, inputsOfCalls } from "./external.ts";
import { compileHookReads, type HookRead } from "./hook-reads.ts";
import { indexByKind } from "./known-kinds.ts";
import { checkPolicies } from "./network-policies.ts";
import { compileOperations } from "./operations/compile.ts";
import { everyChild, type Operation, operationReads } from "./operations/operation.ts";
import { compilePatches, type DeclaredPatch } from "./patches.ts";
import { compileRules, type Gate, type Rules } from "./rules.ts";
import { compileSignals, signalReads, type Signals } from "./signals.ts";
import { compileStatus, type DeclaredStatus, statusReads } from "./status.ts";
import { checkWriters } from "./writer.ts";

/** One entry, compiled once. Nothing in it changes, and making it needs no cluster. */
export interface Revision {
  readonly entry: Entry;
  readonly vars: readonly { readonly name: string; readonly value: Value }[];
  readonly cross: readonly CrossRead[];
  readonly hookReads: readonly HookRead[];
  readonly calls: readonly ExternalCall[];
  readonly patches: readonly DeclaredPatch[];
  /** As declared. */
  readonly children: readonly LinkedChild[];
  /** `children`, each after those that it waits for or reads. */
  readonly order: readonly LinkedChild[];
  readonly onDelete: { readonly jobs: readonly LinkedChild[]; readonly timeoutMs: number };
  readonly operations: readonly Operation[];
  readonly status: DeclaredStatus;
  readonly signals: Signals;
  /** The CR is deleted once these all hold, if there are any. */
  readonly deleteWhen: readonly Condition[];
  /** Whether any condition has `for`. */
  readonly hasLasting: boolean;
  readonly rules: Rules;
  /** The entries with `deny` rules for its own kind, in any version, or for a kind that it reads. */
  readonly gates: readonly Gate[];
  /** Whether it writes for objects that a rule may deny. */
  readonly isGated: boolean;
  /** Every path that anything in the entry reads, the rules aside. */
  readonly reads: readonly Path[];
  /** Whether it has children, status or hooks. An empty block counts, since it prunes. Otherwise nothing is written. */
  readonly manages: boolean;
  /**
   * A schema with defaults that the API server doesn't fill in. A stored revision has the fields that its kind has lost
   * since, and a plan the CRD that is yet to be installed.
   */
  readonly extraDefaults?: JsonObject;
}

export interface Compiled {
  readonly revisions: readonly Revision[];
  readonly conversions: readonly Conversion[];
}

type Ungated = Omit<Revision, "gates" | "isGated">;

const MANAGING = ["onCreate", "onReconcile", "onDelete", "operations", "status", "events", "deleteWhen"];
const DEFAULT_DELETE_TIMEOUT_MS = 5 * 60_000;

export function compileRevisions(katalog: Katalog, diagnostics: Diagnostics): Revision[] {
  const entries = new Map(katalog.entries.map((entry) => [entry.name, entry]));
  const alone = katalog.entries.map((entry) => compileRevision(entry, entries, diagnostics));
  const revisions = alone.map(gating(alone));
  checkWriters(revisions, diagnostics);
  return revisions;
}

/** Compiles another version of an entry to run beside `others`. `kinds` has the entries that it names. */
export function compileAmong(
  entry: Entry,
  kinds: Kinds,
  others: readonly Revision[],
  diagnostics: Diagnostics,
): Revision {
  const alone = compileRevision(entry, kinds, diagnostics);
  return gating([alone, ...others])(alone);
}

/** Gives a revision the gates that it has among `all`. */
function gating(all: readonly Ungated[]): (revision: Ungated) => Revision {
  const allGates = all.filter(({ rules }) => rules.validations.some(({ denies }) => denies))
    .map(({ entry, rules }) => ({ entry, rules }));
  const gatesOf = indexByKind(allGates, ({ entry }) => entry.apiTypes);
  return (revision) => {
    const own = gatesOf(revision.entry.apiTypes);
    const gates = [
      ...new Set([...own, ...[...revision.cross, ...revision.hookReads].flatMap(({ kind }) => gatesOf(kind))]),
    ];
    return { ...revision, gates, isGated: revision.manages && own.length > 0 };
  };
}

function compileRevision(
  entry: Entry,
  entries: Kinds,
  diagnostics: Diagnostics,
): Ungated {
  const compiler = new Compiler(diagnostics);
  // With `default: false`, the templates are switched off.
  const box = flagAt(entry.node, "operatorBox", "default") === false ? undefined : nodeAt(entry.node, "operatorBox");
  const vars = compileVariables(box, compiler);
  const ruleCompiler = compiler.apart().timeless("A rule");
  const rules = compileRules(entry.node, ruleCompiler);
  const cross = compileCross(box, entries, compiler);
  const declared = [...compileBlock(box, "onCreate", compiler), ...compileBlock(box, "onReconcile", compiler)];
  const jobs = linkChildren(compileBlock(box, "onDelete", compiler), diagnostics).order;
  const operations = compileOperations(box, compiler);
  const around = { cross, children: declared, cleanupJobs: jobs };
  const calls = compileCalls(box, entry, around, compiler);
  const patches = compilePatches(box, entry, compiler);
  const { children, order } = linkChildren(
    declared,
    diagnostics,
    (one) => inputsOfCalls(one, calls, around, diagnostics),
  );
  const status = compileStatus(box, compiler);
  const signals = compileSignals(box, compiler);
  const deleteWhen = box ? compiler.conditions(box, "deleteWhen", "operatorBox") : [];
  const all = [...children, ...jobs];
  const hasHooks = !!nodeAt(entry.node, "operatorBox", "hooks");
  checkReads(compiler, children, cross, hasHooks);
  checkRuleReads(ruleCompiler);
  checkRequiredFields(everyChild({ children, onDelete: { jobs }, operations }), diagnostics);
  checkPolicies(entry, all, diagnostics);
  const revision: Ungated = {
    entry,
    vars,
    cross,
    hookReads: compileHookReads(entry.node, compiler),
    calls,
    patches,
    children,
    order,
    onDelete: { jobs, timeoutMs: parseDuration(textAt(box, "onDelete", "timeout") ?? "") ?? DEFAULT_DELETE_TIMEOUT_MS },
    operations,
    status,
    signals,
    deleteWhen,
    hasLasting: compiler.hasLasting,
    rules,
    reads: [
      ...readsOf(vars.map(({ value }) => value), cross, calls, deleteWhen),
      ...[...all, ...patches].flatMap(childReads),
      ...operations.flatMap(operationReads),
      ...statusReads(status),
      ...signalReads(signals),
    ],
    manages: MANAGING.some((section) => nodeAt(box, section)) || hasHooks,
  };
  checkCallReads(box, revision, compiler);
  return revision;
}

function compileVariables(box: SourceNode | undefined, compiler: Compiler): Revision["vars"] {
  return [...entriesAt(box, "vars")].map(([name, entry]) => {
    const value = compiler.value(entry.value, `vars.${name}`);
    compiler.declareVariable(name, value);
    return { name, value };
  });
}

/** A read of something undeclared would wait forever. */
function checkReads(compiler: Compiler, children: LinkedChild[], cross: CrossRead[], hasHooks: boolean): void {
  const { mentions, diagnostics } = compiler;
  const hasOtherKinds = hasHooks || children.some((child) => !declaredKind(child));
  for (const { origin, path: [root, key] } of mentions) {
    if (key === undefined) continue;
    if (root === "cross" && !cross.some(({ as }) => as === key)) {
      const hint = suggestion(key, cross.map(({ as }) => as)) ?? 'Declare it in "operatorBox.cross"';
      diagnostics.error(origin, `Nothing is read as ".cross.${key}"`, hint);
    } else if (root === "children" && !hasOtherKinds && suppliersOf(key, children).length === 0) {
      diagnostics.error(origin, `No child is ".children.${key}"`, suggestion(key, childKeys(children)));
    }
  }
}

function checkRuleReads({ mentions, diagnostics }: Compiler): void {
  for (const { origin, path: [root = ""] } of mentions) {
    if (!["children", "cross", "external", "vars", "hook"].includes(root)) continue;
    diagnostics.error(origin, `A rule sees only the object itself, so it can't read ".${root}"`);
  }
}

function checkRequiredFields(children: readonly LinkedChild[], diagnostics: Diagnostics): void {
  for (const child of children) {
    // A patch, or the same child in the other block, may supply the field.
    const isPartial = children.some((other) =>
      other.block !== child.block && literalText(other.kind) === literalText(child.kind)
    );
    if (child.patch || isPartial) continue;
    for (const key of child.shorthand?.required ?? []) {
      if (!partOf(child.body, [key])) diagnostics.error(child.origin, `${child.field} needs "${key}"`);
    }
  }
}
