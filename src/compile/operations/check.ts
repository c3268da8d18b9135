// Refuses operations that name what isn't there, or that would put a secret where others can read it.
import { startsWith } from "../../common/field-path.ts";
import { suggestion } from "../../common/suggest.ts";
import type { Place } from "../../expression/errors.ts";
import { partOf, type Path, type Value } from "../../expression/expression.ts";
import { type Diagnostics, locate } from "../../katalog/diagnostics.ts";
import { itemsAt, nodeAt, type Origin, textAt } from "../../katalog/source.ts";
import { grantsAccess, JOB, SECRET } from "../../metadata/marks.ts";
import { checkWrittenMetadata } from "../check-literals.ts";
import { declaresKind, literalGroupKind } from "../child-declaration.ts";
import type { LinkedChild } from "../child-graph.ts";
import { secretsShownBy } from "../check-signals.ts";
import type { Revision } from "../revision.ts";
import { Sensitivity } from "../sensitivity.ts";
import { OPERATION_FAILED } from "../status.ts";
import { allSteps, type Operation, type StepOf, stepsOf } from "./operation.ts";

const NOT_THE_CRS = ["status", "children", "cross", "vars", "hook", "external", "operation", "operations", "steps"];
const RUNTIME_FIELDS = ["conditions", "observedGeneration", "operations"];

export function checkOperations(revision: Revision, diagnostics: Diagnostics): void {
  const { operations, status, entry } = revision;
  if (operations.length === 0) return;
  checkNames(operations, "operation", diagnostics);
  for (const operation of operations) {
    checkNames(allSteps(operation), "step", diagnostics);
    checkTrigger(operation, revision, diagnostics);
    checkSecrets(operation, revision, diagnostics);
  }
  for (const id of itemsAt(entry.node, "operatorBox", "operations").flatMap((node) => itemsAt(node, "holds"))) {
    const child = childrenWith(textAt(id)!, id.origin, revision, diagnostics).find(isAccess);
    if (child) diagnostics.error(id.origin, "A role or a binding can't be held: it may be withdrawing access");
  }
  for (const step of stepsOf(operations, "set")) checkSet(step, revision, diagnostics);
  checkStatus(revision, diagnostics);
  for (const { origin } of status.conditions.filter(({ type }) => type === OPERATION_FAILED)) {
    diagnostics.error(origin, `The "${OPERATION_FAILED}" condition is written by the runtime`, "Pick another type");
  }
}

function isAccess(child: LinkedChild): boolean {
  return grantsAccess(literalGroupKind(child) ?? "");
}

function checkNames(all: readonly (Place & { name: string })[], what: string, diagnostics: Diagnostics): void {
  for (const one of all) {
    const first = all.find(({ name }) => name === one.name)!;
    if (first === one) continue;
    diagnostics.error(one.origin, `Another ${what} is also named "${one.name}", at ${locate(first.origin)}`);
  }
}

function childrenWith(id: string, origin: Origin, { children }: Revision, diagnostics: Diagnostics): LinkedChild[] {
  const found = children.filter((child) => child.id === id);
  const hint = suggestion(id, children.flatMap((child) => child.id ?? [])) ?? 'Give the child an "id"';
  if (found.length === 0) diagnostics.error(origin, `No child has the id "${id}"`, hint);
  return found;
}

function checkTrigger({ trigger }: Operation, revision: Revision, diagnostics: Diagnostics): void {
  if (trigger?.is === "change") {
    const { path, origin } = trigger;
    if (NOT_THE_CRS.includes(path[0]!)) {
      diagnostics.error(origin, `"change" follows what a CR's author writes, and not .${path[0]}`, 'Use "when"');
    } else if (Sensitivity.of(revision).isSensitive({ ...trigger, kind: "path", reads: [path], liveAliases: [] })) {
      diagnostics.error(origin, `"change" records the field's value, so it can't follow a Secret's`);
    }
  }
  if (trigger?.is !== "rotation") return;
  const rotates = (child: LinkedChild) => child.ages && !child.forEach && !child.toNamespaces;
  if (childrenWith(trigger.id, trigger.origin, revision, diagnostics).every(rotates)) return;
  diagnostics.error(
    trigger.origin,
    `"${trigger.id}" can't be rotated`,
    'Name a single Secret that has "once: true" or "tls"',
  );
}

/** These are kept in the CR's record, and some are in its status too. */
function checkSecrets(operation: Operation, revision: Revision, diagnostics: Diagnostics): void {
  const recorded = allSteps(operation).flatMap((step): (Value | undefined)[] => [
    step.forEach?.over,
    ...step.is === "set" ? [step.only, step.patch] : step.is === "status" ? step.fields.map(({ value }) => value) : [],
  ]);
  for (const { origin, field } of secretsShownBy(recorded, revision)) {
    diagnostics.error(origin, `${field} reads a Secret, and what a run records isn't kept secret`, "Mount it in a Job");
  }
}

function checkSet(step: StepOf<"set">, revision: Revision, diagnostics: Diagnostics): void {
  const { child: id, patch, origin } = step;
  const children = childrenWith(id, origin, revision, diagnostics);
  if (children.length === 0) return;
  checkWrittenMetadata({ body: { kind: "list", items: [], ...step, reads: [] }, patch }, diagnostics);
  const isKept = (child: LinkedChild) => child.options.reconcile && !child.options.once && !declaresKind(child, JOB);
  const ignored = children.flatMap(({ options }) => options.ignore).find((path) => isWritten(patch, path));
  const isHeld = revision.operations.some(({ holds }) => holds.includes(id));
  const isSecret = (child: LinkedChild) => declaresKind(child, SECRET) || Sensitivity.of(revision).isTainted(child);
  if (!children.some(isKept)) {
    diagnostics.error(origin, `"${id}" is never updated, so it can't be set`, 'Declare it in "onReconcile"');
  } else if (children.some(isAccess)) {
    diagnostics.error(origin, "A role or a binding can't be set", 'Give it a "when" on .operations.NAME.state');
  } else if (ignored) {
    diagnostics.error(patch.origin, `"${id}" ignores ${ignored.join(".")}, so that could never be put back`);
  } else if (isHeld && children.some(isSecret)) {
    const message = `"${id}" holds a secret value, so no copy of it is kept, and it can't be both held and set`;
    diagnostics.error(origin, message, "Have it refer to the Secret, and not copy from it");
  }
}

function isWritten(patch: Value, path: Path): boolean {
  const part = partOf(patch, path);
  return !!part && !(part.kind === "template" && part.pick);
}

function checkStatus({ operations, status, entry }: Revision, diagnostics: Diagnostics): void {
  for (const { path, value } of stepsOf(operations, "status").flatMap(({ fields }) => fields)) {
    const rival = status.fields.find((field) => startsWith(field.path, path) || startsWith(path, field.path));
    if (RUNTIME_FIELDS.includes(path[0]!)) diagnostics.error(value.origin, `The runtime writes status.${path[0]}`);
    else if (rival) diagnostics.error(value.origin, `status.${path.join(".")} is also set at ${locate(rival.origin)}`);
  }
  const taken = status.fields.find(({ path }) => path[0] === "operations")?.origin ??
    nodeAt(entry.node, "schema", "status", "operations")?.origin;
  if (taken) diagnostics.error(taken, "The runtime writes status.operations", "Pick another name");
}
