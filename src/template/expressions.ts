import { UserError } from "../common/errors.ts";
import { isObject, type Json } from "../common/json.ts";
import { nearest } from "../common/suggest.ts";
import type { Budget } from "./budget.ts";
import { TemplateError } from "./errors.ts";
import { Missing, orNull, type Value } from "./missing.ts";
import { extend, type Path, type Scope } from "./scope.ts";
import { chargeResult, convert, type TemplateFunction } from "./signature.ts";
import type { Binding, Call, Expression, Tree } from "./tree.ts";
import { truthOf, typeName } from "./values.ts";

/** The state of one run of one template body. */
export interface Frame {
  readonly budget: Budget;
  /** By slot; `$` is in slot 0. */
  readonly variables: Value[];
  /** How deep the bodies that led here are nested, all told. */
  readonly depth: number;
  output: string;
  /** Text from `include` is a value, and counts as output only if it is printed. */
  readonly captured: boolean;
}

export interface Variable {
  readonly slot: number;
  readonly path: Path | undefined;
}

/** What compiling one template body needs. */
/** What one action is about to print. */
export interface Output {
  readonly expression: Expression;
  readonly value: Json;
  readonly text: string;
  /** All that the template has printed so far. */
  readonly before: string;
}

/** Gives the text to print in its place. */
export type Escape = (output: Output, budget: Budget) => string;

export interface Unit {
  readonly escape?: Escape;
  readonly source: string;
  readonly tree: Tree;
  readonly functions: ReadonlyMap<string, TemplateFunction>;
  /** Runs a named template and gives its text. */
  readonly invoke: (name: string, data: Value, caller: Frame, nesting: number, captured: boolean) => string;
  slots: number;
}

type Evaluate = (dot: Value, frame: Frame) => Value;

export interface Compiled {
  readonly evaluate: Evaluate;
  readonly site: Missing;
}

export function compileExpression(node: Expression, scope: Scope<Variable>, unit: Unit, nesting: number): Compiled {
  const at = (path?: Path) => new Missing(unit.source.slice(node.offset, node.end), node.offset, path);
  const compile = (child: Expression) => compileExpression(child, scope, unit, nesting + 1);
  switch (node.kind) {
    case "literal":
      return { evaluate: () => node.value, site: at() };
    case "dot":
      return { evaluate: (dot) => dot, site: at(scope.dot) };
    case "variable": {
      const { slot, path } = findVariable(node.name, node.offset, scope);
      return { evaluate: (_dot, frame) => frame.variables[slot] ?? null, site: at(path) };
    }
    case "field": {
      const base = compile(node.base);
      const site = at(extend(base.site.path, node.keys));
      return { evaluate: readFields(base.evaluate, node.keys, site), site };
    }
    case "binding": {
      checkResultKept(node);
      const { evaluate, site } = compile(node.value);
      const slot = bind(node, site.path, scope, unit)[0]!;
      return { evaluate: (dot, frame) => frame.variables[slot] = evaluate(dot, frame), site };
    }
    case "call": {
      const args = node.args.map(compile);
      const site = at(pathOfCall(node, args));
      return { evaluate: compileCall(node, args, site, unit, nesting), site };
    }
  }
}

/** The error to rethrow, with `offset` as its position if it has none. */
export function placed(error: unknown, offset: number, budget: Budget): unknown {
  return error instanceof TemplateError && !budget.isInterruption(error) ? error.place(offset) : error;
}

function findVariable(name: string, offset: number, scope: Scope<Variable>): Variable {
  const variable = scope.find(name);
  if (variable) return variable;
  throw new TemplateError(`Undefined variable "${name}": declare it with {{ ${name} := value }}`, offset);
}

/** Helm's `$_ := set $map ...` relies on a change in place, so here it would silently do nothing. */
function checkResultKept({ names, value, offset }: Binding): void {
  if (names[0] !== "$_" || value.kind !== "call" || !/^(?:set|unset|merge|mergeOverwrite)$/.test(value.name)) return;
  const message = `Function "${value.name}" gives a changed copy: keep it, as in {{ $map = ${value.name} $map ... }}`;
  throw new TemplateError(message, offset);
}

/** The slots that a binding writes. */
export function bind(node: Binding, path: Path | undefined, scope: Scope<Variable>, unit: Unit): number[] {
  return node.names.map((name) => {
    if (node.declares) {
      scope.declare(name, { slot: unit.slots++, path: unit.tree.reassigned.has(name) ? undefined : path });
    }
    return findVariable(name, node.offset, scope).slot;
  });
}

function readFields(base: Evaluate, keys: Path, site: Missing): Evaluate {
  return (dot, frame) => {
    frame.budget.step(keys.length / 2);
    let value = base(dot, frame);
    if (value instanceof Missing) return site.path ? site : value;
    for (const key of keys) {
      if (value === null) return site;
      if (!isObject(value)) {
        throw new TemplateError(`Cannot read field "${key}" of ${typeName(value)} in ${site.label}`, site.offset);
      }
      const next: Value | undefined = Object.hasOwn(value, key) ? value[key] : undefined;
      if (next === undefined) return site;
      value = next;
    }
    return value;
  };
}

function pathOfCall({ name, args: nodes }: Call, args: readonly Compiled[]): Path | undefined {
  if (name !== "index" && name !== "get") return undefined;
  const keys = nodes.slice(1).flatMap((node) => node.kind === "literal" ? [`${node.value}`] : []);
  return keys.length === nodes.length - 1 ? extend(args[0]?.site.path, keys) : undefined;
}

function checkArity({ name, args, offset }: Call, count: number, orMore: boolean): void {
  if (args.length === count || (orMore && args.length > count)) return;
  const wanted = `${orMore ? "at least " : ""}${count} argument${count === 1 ? "" : "s"}`;
  throw new TemplateError(`Function "${name}" takes ${wanted}, got ${args.length}`, offset);
}

export function checkDefined(name: string, tree: Tree, offset: number): void {
  if (tree.definitions.has(name)) return;
  const match = nearest(name, tree.definitions.keys());
  const hint = match === undefined ? "Define it in the same string" : `Did you mean "${match}"?`;
  throw new TemplateError(`Unknown template ${JSON.stringify(name)}. ${hint}`, offset);
}

function compileCall(call: Call, args: readonly Compiled[], site: Missing, unit: Unit, nesting: number): Evaluate {
  const { name, offset } = call;
  if (name === "and" || name === "or") return shortCircuit(call, args);
  if (name === "include") return include(call, args, unit, nesting);
  const definition = unit.functions.get(name);
  if (!definition) {
    const match = nearest(name, [...unit.functions.keys(), "and", "or", "include"]);
    throw new TemplateError(`Unknown function "${name}"${match ? `. Did you mean "${match}"?` : ""}`, offset);
  }
  const { parameters, rest, run } = definition;
  checkArity(call, parameters.length, rest !== undefined);
  const inputs = args.map((arg, index) => ({ ...arg, kind: parameters[index] ?? rest! }));
  return (dot, frame) => {
    const { budget } = frame;
    try {
      budget.step(3 + inputs.length);
      let absent: Missing | undefined;
      const values = inputs.map((input) => {
        const value = input.evaluate(dot, frame);
        if (value instanceof Missing) absent ??= value;
        return convert(input.kind, value, input.site, name, budget);
      });
      const result = run(values, budget);
      if (result === undefined) return site.path ? site : absent ?? site;
      chargeResult(result, budget);
      return result;
    } catch (error) {
      if (budget.isInterruption(error)) throw error;
      if (error instanceof TemplateError) throw error.place(offset);
      // A function can't name its arguments, so they are named here, by their source and never by their contents.
      throw error instanceof UserError ? new TemplateError(`${error.message}, in {{ ${site.label} }}`, offset) : error;
    }
  };
}

function shortCircuit(call: Call, args: readonly Compiled[]): Evaluate {
  checkArity(call, 1, true);
  const decisive = call.name === "or";
  return (dot, frame) => {
    let value: Value = null;
    for (const arg of args) {
      frame.budget.step();
      value = arg.evaluate(dot, frame);
      if (truthOf(orNull(value), frame.budget) === decisive) break;
    }
    return value;
  };
}

function include(call: Call, args: readonly Compiled[], unit: Unit, nesting: number): Evaluate {
  checkArity(call, 2, false);
  const [target, data] = [args[0]!, args[1]!];
  const first = call.args[0]!;
  if (first.kind === "literal") checkDefined(`${first.value}`, unit.tree, first.offset);
  return (dot, frame) => {
    const name = convert("string", target.evaluate(dot, frame), target.site, call.name, frame.budget) as string;
    checkDefined(name, unit.tree, first.offset);
    return unit.invoke(name, data.evaluate(dot, frame), frame, nesting, true);
  };
}
