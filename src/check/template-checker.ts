// Follows one template's syntax tree with shapes in place of values.
import type { Templated } from "../expression/expression.ts";
import { ENRICH_HINT, POD_FUNCTIONS } from "../expression/pod-functions.ts";
import { originWithin } from "../katalog/diagnostics.ts";
import { BOOLEAN, type FieldType, INTEGER, STRING } from "../kube/field-type.ts";
import type { Call, Control, Expression, Statement } from "../template/mod.ts";
import { literalKey, resultOf } from "./calls.ts";
import { type CheckContext, report, withPresent } from "./context.ts";
import { fieldOf, isMistake } from "./fields.ts";
import { lacksPods } from "./pods.ts";
import { describeType, elementOf, indexOf, type Leniency, oneOf, type Shape, shapeOf, UNKNOWN } from "./shape.ts";

interface Frame {
  readonly dot: Shape;
  readonly variables: Map<string, Shape>;
  readonly present: ReadonlySet<string>;
}

/** Functions that fail on a missing argument. A function that isn't listed causes no warning. */
const NEED_VALUES = new Set(
  ("printf print upper lower title trim trimPrefix trimSuffix trunc replace quote squote b64enc b64dec sha256sum indent " +
    "nindent dnsName toString int toInt add sub mul div mod add1 toUpper toLower splitList split").split(" "),
);
const LITERAL_TYPES: Record<string, FieldType> = { string: STRING, boolean: BOOLEAN };
const COMPARISONS = new Set(["eq", "ne", "lt", "le", "gt", "ge"]);
/** Templates that each call the next twice would otherwise take exponential time. */
const MOST_CALLS_FOLLOWED = 200;

export class TemplateChecker {
  readonly #value: Templated;
  readonly #context: CheckContext;
  /** Kept so that asking what a condition proves doesn't check it, and report its mistakes, again. */
  readonly #shapes = new Map<Expression, Shape>();
  /** The named templates that are being followed, which may call themselves. */
  readonly #entered = new Set<readonly Statement[]>();
  #callsFollowed = 0;

  constructor(value: Templated, context: CheckContext) {
    this.#value = value;
    this.#context = context;
  }

  /** The expression, if the template is exactly one action and so keeps its value's type. */
  get whole(): Expression | undefined {
    const [only, ...rest] = this.#value.template.tree.body;
    return only?.kind === "output" && rest.length === 0 ? only.value : undefined;
  }

  check(): Shape {
    const { root, present } = this.#context;
    const frame = this.#rootFrame(root, present);
    const { whole } = this;
    if (!whole) this.#statements(this.#value.template.tree.body, frame);
    return whole ? this.#expression(whole, frame) : shapeOf(STRING, "A template with text or blocks around its value");
  }

  /** The optional fields that must be there if `expression` is true. */
  proven(expression = this.whole): readonly string[] {
    if (!expression) return [];
    if (expression.kind === "binding") return this.proven(expression.value);
    if (expression.kind !== "call") return this.#shapes.get(expression)?.optional ?? [];
    const { name, args } = expression;
    const [subject, key] = args;
    if (name === "hasKey" && subject && key?.kind === "literal") {
      return [...this.proven(subject), `${this.#shapes.get(subject)?.name}.${key.value}`];
    }
    if (name === "not") {
      return subject?.kind === "call" && subject.name === "empty" ? this.proven(subject.args[0]!) : [];
    }
    return name === "and" || name === "eq"
      ? args.flatMap((arg) => this.proven(arg))
      : this.#shapes.get(expression)?.optional ?? [];
  }

  #rootFrame(dot: Shape, present: ReadonlySet<string>): Frame {
    return { dot, variables: new Map([["$", this.#value.template.tree.reassigned.has("$") ? UNKNOWN : dot]]), present };
  }

  #statements(statements: readonly Statement[], outer: Frame): void {
    const frame = { ...outer, variables: new Map(outer.variables) };
    for (const statement of statements) {
      if (statement.kind === "output") this.#needValue(statement.value, frame);
      else if (statement.kind === "binding") this.#expression(statement, frame);
      else if (statement.kind === "template") {
        this.#definition(statement.name, statement.data ? this.#expression(statement.data, frame) : UNKNOWN, frame);
      } else if ("head" in statement) this.#control(statement, frame);
    }
  }

  #control({ kind, head, body, otherwise }: Control, outer: Frame): void {
    const frame = { ...outer, variables: new Map(outer.variables) };
    const subject = this.#expression(head, frame);
    const inside = withPresent({ ...frame, variables: new Map(frame.variables) }, this.proven(head));
    if (kind === "range") {
      if (subject.type.type === "string" || subject.type.type === "boolean") {
        this.#error(head.offset, `${subject.name} is ${describeType(subject.type)}, so "range" can't go through it`);
      }
      const names = head.kind === "binding" ? head.names.toReversed() : [];
      names.forEach((name, index) => this.#bind(name, index === 0 ? elementOf(subject) : indexOf(subject), inside));
    }
    const dot = kind === "if" ? frame.dot : kind === "with" ? subject : elementOf(subject);
    this.#statements(body, { ...inside, dot });
    const negated = head.kind === "call" && (head.name === "not" || head.name === "empty") && head.args[0];
    this.#statements(otherwise, negated ? withPresent(frame, this.proven(negated)) : frame);
  }

  #bind(name: string, shape: Shape, frame: Frame): void {
    frame.variables.set(name, this.#value.template.tree.reassigned.has(name) ? UNKNOWN : shape);
  }

  #expression(expression: Expression, frame: Frame): Shape {
    const shape = this.#follow(expression, frame);
    this.#shapes.set(expression, shape);
    return shape;
  }

  #follow(expression: Expression, frame: Frame): Shape {
    switch (expression.kind) {
      case "literal": {
        const { value } = expression;
        const type = Number.isInteger(value) ? INTEGER : LITERAL_TYPES[typeof value];
        return type ? shapeOf(type, JSON.stringify(value)) : UNKNOWN;
      }
      case "dot":
        return frame.dot;
      case "variable":
        return frame.variables.get(expression.name) ?? UNKNOWN;
      case "field":
        return this.#fields(this.#expression(expression.base, frame), expression.keys, expression, frame);
      case "call":
        return this.#call(expression, frame);
      case "binding": {
        const shape = this.#expression(expression.value, frame);
        for (const name of expression.names) this.#bind(name, shape, frame);
        return shape;
      }
    }
  }

  #fields(base: Shape, keys: readonly string[], expression: Expression, frame: Frame, leniency?: Leniency): Shape {
    const { offset, kind } = expression;
    const { node, template } = this.#value;
    let shape = base;
    for (const key of keys) {
      // A key in quotes is how an author insists on one that no schema declares.
      const found = fieldOf(shape, key, kind === "literal");
      if (isMistake(found)) {
        // A "hasKey" around it has shown that the key is there.
        if (frame.present.has(`${shape.name}.${key}`)) return UNKNOWN;
        const isAtRoot = shape === frame.dot && shape !== this.#context.root &&
          frame.variables.get("$") === this.#context.root && !isMistake(fieldOf(this.#context.root, key));
        const hint = isAtRoot ? `Inside "range" and "with", the CR is "$": write $.${keys.join(".")}` : found.hint;
        const origin = originWithin(node, Math.max(offset, template.source.indexOf(key, offset)));
        report({ ...found, hint, leniency: found.leniency ?? leniency }, origin, this.#context);
        return UNKNOWN;
      }
      shape = found;
    }
    return shape;
  }

  #call(call: Call, outer: Frame): Shape {
    const { name } = call;
    let frame = outer;
    const args = call.args.map((arg) => {
      const shape = NEED_VALUES.has(name) ? this.#needValue(arg, frame) : this.#expression(arg, frame);
      if (name === "and") frame = withPresent(frame, this.proven(arg));
      return shape;
    });
    const [first = UNKNOWN] = args;
    const last = args.at(-1) ?? UNKNOWN;
    if (COMPARISONS.has(name)) this.#checkComparison(call, first, last);
    if (Object.hasOwn(POD_FUNCTIONS, name) && lacksPods(last)) {
      const origin = originWithin(this.#value.node, call.offset);
      this.#context.diagnostics.error(origin, `"${name}" can't see the pods of ${last.name}`, ENRICH_HINT);
    }
    if (name === "index" || name === "get") return this.#lookUp(first, call.args.slice(1), frame);
    if (name === "include") this.#definition(literalKey(call.args[0]), args[1] ?? UNKNOWN, frame);
    // These are made for keys that may be absent, as where one template serves several versions.
    const probe = (shape: Shape, keys: readonly Expression[]) =>
      this.#lookUp(shape, keys, frame, "error-if-it-may-prune");
    if (name === "dig") probe(last, call.args.slice(0, -2));
    if (name === "hasKey" || name === "pick") { for (const key of call.args.slice(1)) probe(first, [key]); }
    if (name === "pluck") probe(oneOf(args.slice(1)), call.args.slice(0, 1));
    return resultOf(call, args);
  }

  #lookUp(subject: Shape, keys: readonly Expression[], frame: Frame, leniency?: Leniency): Shape {
    return keys.reduce((shape, key) => {
      const text = shape.type.type === "list" ? undefined : literalKey(key);
      if (text === undefined) return elementOf(shape);
      return this.#fields(shape, [text], key, { ...frame, dot: UNKNOWN }, leniency);
    }, subject);
  }

  /** Follows a named template with what this call passes it. */
  #definition(name: string | undefined, data: Shape, { present }: Frame): void {
    const body = this.#value.template.tree.definitions.get(name ?? "");
    if (!body || this.#entered.has(body) || ++this.#callsFollowed > MOST_CALLS_FOLLOWED) return;
    this.#entered.add(body);
    this.#statements(body, this.#rootFrame(data, present));
    this.#entered.delete(body);
  }

  #checkComparison({ name, offset }: Call, a: Shape, b: Shape): void {
    const kinds = [a, b].map(({ type }) => type.type === "integer" ? "number" : type.type);
    if (kinds[0] === kinds[1] || !kinds.every((kind) => ["string", "number", "boolean"].includes(kind))) return;
    const [left, right] = [a, b].map(({ name, type }) => `${name}, ${describeType(type)}`);
    this.#error(offset, `"${name}" can't compare ${left}, with ${right}`);
  }

  #needValue(expression: Expression, frame: Frame): Shape {
    const shape = this.#expression(expression, frame);
    const { diagnostics, lenient } = this.#context;
    if (!lenient && shape.optional.some((name) => !frame.present.has(name))) {
      const hint = `Add "| default …", guard it with "when" or "if", or make it required`;
      const message = `${shape.name} is optional, and a CR without it can't be rendered`;
      diagnostics.warning(originWithin(this.#value.node, expression.offset), message, hint);
    }
    return shape;
  }

  #error(offset: number, message: string): void {
    this.#context.diagnostics.error(originWithin(this.#value.node, offset), message);
  }
}
