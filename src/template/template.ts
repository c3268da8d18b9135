import type { Json } from "../common/json.ts";
import type { Budget } from "./budget.ts";
import { measure } from "./costs.ts";
import { TemplateError } from "./errors.ts";
import { compileExpression, type Escape, type Frame, placed, type Unit, type Variable } from "./expressions.ts";
import { FUNCTIONS } from "./functions/mod.ts";
import { Missing, orNull, type Value } from "./missing.ts";
import { parse } from "./parser.ts";
import { readsOf } from "./reads.ts";
import { type Path, Scope } from "./scope.ts";
import type { Functions, TemplateFunction } from "./signature.ts";
import { compileBlock, type Execute } from "./statements.ts";
import type { Tree } from "./tree.ts";

export interface Template {
  readonly source: string;
  readonly tree: Tree;
  /** Every root-relative path that it may read. A path covers all below it, and `[]` is the whole root. */
  readonly reads: readonly (readonly string[])[];
  /** The names of the functions that it uses. */
  readonly calls: ReadonlySet<string>;
  text(data: Json, budget: Budget): string;
  /** For exactly one action, its typed value, with nil as null. Otherwise `text`. */
  value(data: Json, budget: Budget): Json;
  /** As `value`, but throws `MissingValueError` where the result is nil because a path is missing. */
  print(data: Json, budget: Budget): Json;
}

/** Calls of named templates and the blocks around those calls count together, since they share one stack. */
const MAX_CALL_DEPTH = 500;

export function compileTemplate(source: string, options: { functions?: Functions; escape?: Escape } = {}): Template {
  const tree = parse(source);
  const definitions = new Map<string, Execute>();
  const functions = functionsFor(tree, options.functions ?? {});

  function invoke(name: string, data: Value, caller: Frame, nesting: number, captured: boolean): string {
    const depth = caller.depth + nesting + 1;
    if (depth > MAX_CALL_DEPTH) {
      throw new TemplateError(`Calls of template "${name}" nest deeper than the limit of ${MAX_CALL_DEPTH} levels`);
    }
    caller.budget.step(2);
    const frame = { budget: caller.budget, variables: [data], depth, output: "", captured };
    definitions.get(name)!(data, frame);
    return frame.output;
  }

  function start(dot: Path | undefined): [Scope<Variable>, Unit] {
    const scope = new Scope<Variable>(dot);
    scope.declare("$", { slot: 0, path: tree.reassigned.has("$") ? undefined : dot });
    return [scope, { source, tree, functions, invoke, escape: options.escape, slots: 1 }];
  }

  for (const [name, body] of tree.definitions) definitions.set(name, compileBlock(body, ...start(undefined)));
  const main = compileBlock(tree.body, ...start([]));
  const [first] = tree.body;
  const only = tree.body.length === 1 && first?.kind === "output"
    ? compileExpression(first.value, ...start([]), 0)
    : undefined;

  function text(data: Json, budget: Budget): string {
    budget.step();
    const frame = rootFrame(data, budget);
    main(data, frame);
    return frame.output;
  }

  function evaluate(data: Json, budget: Budget): Value {
    if (!only) return text(data, budget);
    try {
      budget.step();
      const value = only.evaluate(data, rootFrame(data, budget));
      if (!(value instanceof Missing)) budget.output(measure(value, budget));
      return value;
    } catch (error) {
      throw placed(error, only.site.offset, budget);
    }
  }

  return {
    source,
    tree,
    reads: readsOf(tree),
    calls: tree.calls,
    text,
    value: (data, budget) => orNull(evaluate(data, budget)),
    print(data, budget) {
      const value = evaluate(data, budget);
      if (value instanceof Missing) throw value.error();
      return value;
    },
  };
}

function rootFrame(data: Json, budget: Budget): Frame {
  return { budget, variables: [data], depth: 0, output: "", captured: false };
}

function functionsFor(tree: Tree, extras: Functions): ReadonlyMap<string, TemplateFunction> {
  // Most templates use no extra function, and can share the one table.
  if ([...tree.calls].every((name) => FUNCTIONS.has(name) && !Object.hasOwn(extras, name))) return FUNCTIONS;
  return new Map([...FUNCTIONS, ...Object.entries(extras)]);
}
