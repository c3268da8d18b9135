import { Buffer } from "node:buffer";
import { isObject, type Json } from "../common/json.ts";
import { checkSize } from "./budget.ts";
import { COPY } from "./costs.ts";
import { TemplateError } from "./errors.ts";
import { bind, checkDefined, compileExpression, type Frame, placed, type Unit, type Variable } from "./expressions.ts";
import { orNull, present, type Value } from "./missing.ts";
import { Scope } from "./scope.ts";
import type { Control, Statement } from "./tree.ts";
import { entriesInOrder, isInteger, printValue, truthOf, typeName } from "./values.ts";

export type Execute = (dot: Value, frame: Frame) => "break" | "continue" | void;

export function compileBlock(body: readonly Statement[], scope: Scope<Variable>, unit: Unit): Execute {
  const steps = body.map((node) => compileStatement(node, scope, unit));
  return (dot, frame) => {
    let index = 0;
    try {
      for (; index < steps.length; index++) {
        frame.budget.step();
        const signal = steps[index]!(dot, frame);
        if (signal) return signal;
      }
    } catch (error) {
      throw placed(error, body[index]!.offset, frame.budget);
    }
  };
}

function write(frame: Frame, text: string, bytes: number): void {
  frame.budget.step(1 + bytes * COPY);
  if (frame.captured) checkSize(frame.output.length + text.length);
  else frame.budget.output(bytes);
  frame.output += text;
}

function compileStatement(node: Statement, scope: Scope<Variable>, unit: Unit): Execute {
  switch (node.kind) {
    case "text": {
      const bytes = Buffer.byteLength(node.text);
      return (_dot, frame) => write(frame, node.text, bytes);
    }
    case "output": {
      const { evaluate, site } = compileExpression(node.value, scope, unit, scope.depth);
      return (dot, frame) => {
        const value = present(evaluate(dot, frame), site);
        let text = printValue(value, frame.budget);
        if (unit.escape) {
          text = unit.escape({ expression: node.value, value, text, before: frame.output }, frame.budget);
        }
        write(frame, text, Buffer.byteLength(text));
      };
    }
    case "binding": {
      const { evaluate } = compileExpression(node, scope, unit, scope.depth);
      return (dot, frame) => void evaluate(dot, frame);
    }
    case "template": {
      checkDefined(node.name, unit.tree, node.offset);
      const data = node.data && compileExpression(node.data, scope, unit, scope.depth);
      return (dot, frame) => {
        const argument = data ? data.evaluate(dot, frame) : null;
        frame.output += unit.invoke(node.name, argument, frame, scope.depth, frame.captured);
        checkSize(frame.output.length);
      };
    }
    case "break":
    case "continue":
      return () => node.kind;
    case "range":
      return compileRange(node, new Scope(scope.dot, scope), unit);
    default:
      return compileBranch(node, new Scope(scope.dot, scope), unit);
  }
}

function compileBranch(node: Control, scope: Scope<Variable>, unit: Unit): Execute {
  const { evaluate, site } = compileExpression(node.head, scope, unit, scope.depth);
  const movesDot = node.kind === "with";
  const body = compileBlock(node.body, new Scope(movesDot ? site.path : scope.dot, scope), unit);
  const otherwise = compileBlock(node.otherwise, scope, unit);
  return (dot, frame) => {
    const value = evaluate(dot, frame);
    return truthOf(orNull(value), frame.budget) ? body(movesDot ? value : dot, frame) : otherwise(dot, frame);
  };
}

function compileRange(node: Control, scope: Scope<Variable>, unit: Unit): Execute {
  const { head } = node;
  const { evaluate, site } = compileExpression(head.kind === "binding" ? head.value : head, scope, unit, scope.depth);
  const slots = head.kind === "binding" ? bind(head, undefined, scope, unit) : [];
  const [itemSlot, keySlot] = slots.toReversed();
  const body = compileBlock(node.body, new Scope(undefined, scope), unit);
  const otherwise = compileBlock(node.otherwise, scope, unit);

  /** A list's keys and an integer's items are the positions. */
  function elements(value: Json, frame: Frame): { count: number; keys?: Json[]; items?: Json[] } {
    if (value === null) return { count: 0 };
    if (Array.isArray(value)) return { count: value.length, items: value };
    if (isObject(value)) {
      const entries = entriesInOrder(value, frame.budget);
      frame.budget.step(4 + entries.length);
      return { count: entries.length, keys: entries.map(([key]) => key), items: entries.map(([, item]) => item) };
    }
    if (isInteger(value) && keySlot === undefined) return { count: Number(value) };
    const manner = isInteger(value) ? " with two variables" : "";
    throw new TemplateError(`Cannot range${manner} over ${site.label}, which is ${typeName(value)}`, site.offset);
  }

  return (dot, frame) => {
    const value = evaluate(dot, frame);
    for (const slot of slots) frame.variables[slot] = value;
    const { count, keys, items } = elements(orNull(value), frame);
    for (let index = 0; index < count; index++) {
      frame.budget.step();
      const item = items ? items[index]! : index;
      if (itemSlot !== undefined) frame.variables[itemSlot] = item;
      if (keySlot !== undefined) frame.variables[keySlot] = keys ? keys[index]! : index;
      if (body(item, frame) === "break") break;
    }
    if (count > 0) return;
    // As in Go, a `break` in the else branch ends only this range, while `continue` reaches the one around it.
    return otherwise(dot, frame) === "continue" ? "continue" : undefined;
  };
}
