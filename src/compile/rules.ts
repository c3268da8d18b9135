// Validation and mutation rules. Reconciling and admission both call these, so they can't disagree.
import { getPath, isObject, withPath } from "../common/json.ts";
import type { Compiler } from "../expression/compiler.ts";
import { describeTest } from "../expression/conditions.ts";
import {
  evaluate,
  evaluateText,
  type FailedTest,
  failedTest,
  type Scope,
  unmetConditions,
} from "../expression/evaluate.ts";
import type { Condition, Guard, Path, Value } from "../expression/expression.ts";
import type { Entry } from "../katalog/katalog.ts";
import { itemsAt, nodeAt, type SourceNode, textAt } from "../katalog/source.ts";
import { ANY, type FieldType, mapOf, STRING, typeAt } from "../kube/field-type.ts";
import type { KubeObject } from "../kube/objects.ts";
import { Budget, printValue } from "../template/mod.ts";

export interface Rules {
  readonly mutations: readonly Mutation[];
  readonly validations: readonly Validation[];
}

/** An entry that has `deny` rules. An object of its kind must pass them before it is rendered, or read by another CR. */
export interface Gate {
  readonly entry: Entry;
  readonly rules: Rules;
}

interface Mutation {
  readonly path: Path;
  readonly value: Value;
  readonly overrides: boolean;
  readonly guard: Guard;
}

interface Validation {
  readonly condition: Condition;
  readonly message?: Value;
  readonly denies: boolean;
  readonly guard: Guard;
}

export interface Verdict {
  denials: string[];
  warnings: string[];
}

export function compileRules(entry: SourceNode, compiler: Compiler): Rules {
  const mutations = itemsAt(entry, "mutation", "rules").flatMap((node, index) => {
    const field = `mutation.rules[${index}]`;
    const target = nodeAt(node, "field");
    const path = target && compiler.path(target);
    const override = compiler.valueAt(node, "override", field);
    const value = override ?? compiler.valueAt(node, "default", field);
    if (path && isIdentity(path)) {
      const hint = 'Under "metadata", only labels and annotations can be mutated';
      compiler.diagnostics.error(target.origin, `A mutation can't change "${path.join(".")}"`, hint);
    }
    return path && value ? [{ path, value, overrides: !!override, guard: compiler.guard(node, field) }] : [];
  });
  const validations = itemsAt(entry, "validation", "rules").flatMap((node, index) => {
    const field = `validation.rules[${index}]`;
    const condition = compiler.condition(node, field);
    const message = compiler.valueAt(node, "message", field);
    const denies = textAt(node, "action") !== "warn";
    return condition ? [{ condition, message, denies, guard: compiler.guard(node, field) }] : [];
  });
  return { mutations, validations };
}

function isIdentity([root, key]: Path): boolean {
  return root === "metadata" ? key !== "labels" && key !== "annotations" : root === "apiVersion" || root === "kind";
}

/** A copy of `cr` with the mutations applied in order, or `cr` itself if none applies. */
export function mutate(rules: Rules, cr: KubeObject, type: FieldType, budget = new Budget()): KubeObject {
  return rules.mutations.reduce((data, { path, value, overrides, guard }) => {
    const scope = { data, budget };
    if (!overrides && (getPath(data, path) ?? "") !== "") return data;
    if (!hasRoom(data, path, type) || unmetConditions(guard, scope).length > 0) return data;
    const result = evaluate(value, typeOfField(type, path), scope);
    return result === undefined ? data : withPath(data, path, result);
  }, cr);
}

function typeOfField(type: FieldType, path: Path): FieldType {
  return (path[0] === "metadata" ? typeAt(mapOf(STRING), path.slice(2)) : typeAt(type, path)) ?? ANY;
}

/** A mutation makes the maps on its way, but it invents no list item and replaces nothing above its field. */
function hasRoom(cr: KubeObject, path: Path, type: FieldType): boolean {
  return path.every((key, depth) => {
    const parent = getPath(cr, path.slice(0, depth)) ?? null;
    if (parent === null) return !/^\d+$/.test(key) || typeOfField(type, path.slice(0, depth)).type === "map";
    return isObject(parent) || getPath(parent, [key]) !== undefined;
  });
}

export function validate(rules: Rules, cr: KubeObject, budget = new Budget()): Verdict {
  const scope: Scope = { data: cr, budget, lenient: true };
  const verdict: Verdict = { denials: [], warnings: [] };
  for (const { condition, message, denies, guard } of rules.validations) {
    const failure = unmetConditions(guard, scope).length === 0 && failedTest(condition, scope);
    if (!failure) continue;
    const subject = subjectOf(condition);
    const written = evaluateText(message, scope);
    const named = written && condition.subject.kind === "path" && !written.includes(subject);
    const text = named ? `${subject}: ${written}` : written || describeFailure(subject, failure);
    (denies ? verdict.denials : verdict.warnings).push(text);
  }
  return verdict;
}

function subjectOf({ subject }: Condition): string {
  if (subject.kind === "path") return subject.path.join(".");
  return subject.kind === "template" ? subject.node.text : subject.field;
}

function describeFailure(name: string, { subject, operator, operand }: FailedTest): string {
  if (!operator) return `${name} must be true`;
  // A rule may be about a Secret, so text is never echoed.
  const isShown = typeof subject !== "string" && typeof subject !== "object";
  const found = subject === null ? ", but it is missing" : isShown ? `, but it is ${printValue(subject)}` : "";
  return `${name} must ${describeTest(operator, operand)}${operator === "exists" ? "" : found}`;
}
