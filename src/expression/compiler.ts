import { parseFieldPath } from "../common/field-path.ts";
import { canonicalJson, isObject, type Json } from "../common/json.ts";
import { suggestion } from "../common/suggest.ts";
import { conform } from "../katalog/conform.ts";
import { type Diagnostics, originWithin } from "../katalog/diagnostics.ts";
import { CLOCKS, conditionShape } from "../katalog/shape/conditions.ts";
import {
  entriesAt,
  flagAt,
  itemsOf,
  nodeAt,
  type Origin,
  type ScalarNode,
  type SourceNode,
  textAt,
  toJson,
} from "../katalog/source.ts";
import { scalar, withoutKeys } from "../katalog/tree.ts";
import { compileRegex, RANDOM_FUNCTIONS, TemplateError } from "../template/mod.ts";
import { checkTimeCalls, checkTimeCondition } from "./check-time.ts";
import { isOperator, OPERATOR_NAMES, takesOperand } from "./conditions.ts";
import { type Place, recover } from "./errors.ts";
import {
  type Condition,
  type Guard,
  isLivePath,
  literalText,
  type Loop,
  type MapValue,
  type Path,
  readsOf,
  type Value,
} from "./expression.ts";
import { compileKatalogTemplate } from "./functions.ts";
import { TIME_FUNCTIONS } from "./time.ts";

const RESERVED_NAMES = "apiVersion kind metadata spec status vars children cross hook self index".split(" ");

/** A path as one value spells it, and where. */
interface Mention {
  readonly path: Path;
  readonly origin: Origin;
}

interface Context {
  readonly variables: Map<string, Value>;
  /** What the loop behind each name reads. */
  readonly loopNames: ReadonlyMap<string, readonly Path[]>;
  readonly mentions: Mention[];
  /** Every condition with `for`. */
  readonly lasting: Condition[];
  /** What may differ each time that a value is rendered. */
  readonly allowsRandom?: boolean;
  readonly allowsNow?: boolean;
  readonly allowsAges?: boolean;
  /** Set where the time is no input, with the words for that place. */
  readonly timeless?: string;
}

/** Compiles the values and conditions of one entry. Mistakes go to `diagnostics`, and compiling carries on. */
export class Compiler {
  readonly diagnostics: Diagnostics;
  readonly #context: Context;

  constructor(diagnostics: Diagnostics, context?: Context) {
    this.diagnostics = diagnostics;
    this.#context = context ?? { variables: new Map(), loopNames: new Map(), mentions: [], lasting: [] };
  }

  get mentions(): readonly Mention[] {
    return this.#context.mentions;
  }

  /** Whether any condition has `for`, whose start must be recorded. */
  get hasLasting(): boolean {
    return this.#context.lasting.length > 0;
  }

  /** A compiler that knows the same variables and keeps its own `mentions`. */
  apart(): Compiler {
    return new Compiler(this.diagnostics, { ...this.#context, mentions: [] });
  }

  /** A compiler for the body of a child that is rendered only once. */
  withRandom(): Compiler {
    return new Compiler(this.diagnostics, { ...this.#context, allowsRandom: true, allowsNow: true });
  }

  /** A compiler for what is rendered once, but must come out the same but for the time if that is repeated. */
  withNow(): Compiler {
    return new Compiler(this.diagnostics, { ...this.#context, allowsNow: true });
  }

  /** A compiler for what is worked out again whenever it is asked for. */
  withAges(): Compiler {
    return new Compiler(this.diagnostics, { ...this.#context, allowsAges: true });
  }

  /** A compiler for what nothing would evaluate again as time passes. `subject` begins a sentence. */
  timeless(subject: string): Compiler {
    return new Compiler(this.diagnostics, { ...this.#context, timeless: subject });
  }

  /** A compiler for what is rendered once for each element of `loop`. */
  within(loop: Loop | undefined): Compiler {
    if (!loop) return this;
    const loopNames = new Map(this.#context.loopNames);
    // A loop over a list leaves an outer loop's `.value` in sight.
    loopNames.set("value", [...loop.over.reads, ...loopNames.get("value") ?? []]);
    for (const name of ["item", "index", loop.as ?? "item"]) loopNames.set(name, loop.over.reads);
    return new Compiler(this.diagnostics, { ...this.#context, loopNames });
  }

  declareVariable(name: string, value: Value): void {
    this.#context.variables.set(name, value);
  }

  variable(name: string): Value | undefined {
    return this.#context.variables.get(name);
  }

  valueAt(parent: SourceNode | undefined, key: string, parentField: string): Value | undefined {
    const node = nodeAt(parent, key);
    return node && this.value(node, `${parentField}.${key}`);
  }

  value(node: SourceNode, field: string, isListItem = false): Value {
    if (node.kind === "scalar") return this.#scalar(node, field);
    if (node.kind === "map") return this.#map(node, field, isListItem);
    const items = node.items.map((item, index) => this.value(item, `${field}[${index}]`, true));
    return { kind: "list", items, field, origin: node.origin, reads: readsOf(items) };
  }

  /** A dot path or a template. */
  lookup(node: SourceNode, field: string): Value {
    if (node.kind !== "scalar" || node.text.includes("{{")) return this.value(node, field);
    const path = this.path(node) ?? ["?"];
    return { kind: "path", path, field, origin: node.origin, ...this.#resolve([path], node.origin) };
  }

  path(node: SourceNode): Path | undefined {
    if (node.kind !== "scalar") return undefined;
    const path = node.text.includes("{{") ? undefined : parseFieldPath(node.text);
    if (path) return path;
    const hint = 'Write it like spec.replicas, spec.ports[0] or data["a.b"]';
    this.diagnostics.error(node.origin, `"${node.text}" is not a field path`, hint);
    return undefined;
  }

  guard(parent: SourceNode, field: string): Guard {
    return { when: this.conditions(parent, "when", field), anyOf: this.conditions(parent, "anyOf", field) };
  }

  conditions(parent: SourceNode, key: string, parentField: string): Condition[] {
    const items = itemsOf(nodeAt(parent, key));
    return items.flatMap((item, index) => this.condition(item, `${parentField}.${key}[${index}]`) ?? []);
  }

  condition(node: SourceNode, field: string): Condition | undefined {
    const place = { field, origin: node.origin, written: node };
    if (node.kind === "scalar") {
      if (typeof node.value === "string" && !node.value.includes("{{")) {
        const hint = `Write "{{ .${node.text} }}", or {field: ${node.text}, equals: …}`;
        this.diagnostics.error(node.origin, `The condition "${node.text}" is plain text, which is always true`, hint);
      }
      const subject = this.value(node, field);
      return { ...place, subject, tests: [], reads: subject.reads };
    }
    const clock = CLOCKS.find((key) => nodeAt(node, key));
    const subjectNode = nodeAt(node, clock ?? "field");
    if (!subjectNode || node.kind !== "map") return undefined;
    const subject = clock ? this.value(subjectNode, `${field}.${clock}`) : this.lookup(subjectNode, `${field}.field`);
    const tests = [...node.entries.keys()].filter(isOperator).map((key) => this.#test(node, key, key, field));
    const operator = textAt(node, "operator");
    if (operator && isOperator(operator)) tests.push(this.#test(node, operator, "value", field));
    const duration = this.valueAt(node, "for", field);
    if (!operator && tests.length === 0 && !clock && !duration && !nodeAt(node, "negate")) {
      this.diagnostics.error(node.origin, "The condition has no operator", 'Add one, such as "equals" or "exists"');
    }
    if (clock || duration) {
      checkTimeCondition(node, this.diagnostics);
      this.#refuseIfTimeless(node.origin, clock ?? "for");
    }
    const lasting = duration && { duration, key: canonicalJson(toJson(withoutKeys(node, (key) => key === "for"))) };
    const reads = readsOf(subject, duration, tests.map((test) => test.operand));
    const condition = { ...place, subject, tests, clock, isNegated: flagAt(node, "negate"), lasting, reads };
    if (lasting) this.#context.lasting.push(condition);
    return condition;
  }

  loop(parent: SourceNode, key: string, parentField: string): Loop | undefined {
    const over = nodeAt(parent, key, "field");
    const as = textAt(parent, key, "as");
    if (as && RESERVED_NAMES.includes(as)) {
      this.diagnostics.error(nodeAt(parent, key, "as")?.origin, `"as: ${as}" would hide .${as}`, "Pick another name");
    }
    return over && { over: this.lookup(over, `${parentField}.${key}.field`), as };
  }

  #test(node: SourceNode, operator: string, key: string, field: string): Condition["tests"][number] {
    const operand = this.valueAt(node, key, field);
    const pattern = operator === "regex" ? literalText(operand) : undefined;
    if (pattern !== undefined) this.#reporting(() => operand!.origin, () => compileRegex(pattern));
    if (!operand && takesOperand(operator)) this.diagnostics.error(node.origin, `"${operator}" needs a value`);
    return { operator, operand };
  }

  #scalar(node: ScalarNode, field: string): Value {
    const place = { field, origin: node.origin };
    const literal: Value = { kind: "literal", value: node.value, text: node.text, ...place, reads: [] };
    if (typeof node.value !== "string" || !node.value.includes("{{")) return literal;
    const template = this.#reporting((offset) => originWithin(node, offset), () => compileKatalogTemplate(node.text));
    if (!template) return { ...literal, value: null, text: undefined };
    const random = [...template.calls].find((name) => RANDOM_FUNCTIONS.has(name));
    if (random && !this.#context.allowsRandom) {
      const hint = 'Use it only in the contents of a child that has "once: true"';
      this.diagnostics.error(node.origin, `"${random}" would give a new value on every reconcile`, hint);
    }
    if (template.calls.has("now") && !this.#context.allowsNow) {
      const hint =
        'Use it only in the contents of a "once" child or of a step. Elsewhere, use "olderThan" or "nextCron"';
      this.diagnostics.error(node.origin, '"now" would give a new value on every reconcile', hint);
    }
    if (template.calls.has("secondsSince") && !this.#context.allowsAges) {
      const hint = 'Use it only in the value of a metric. Elsewhere, use "olderThan"';
      this.diagnostics.error(node.origin, '"secondsSince" would give a new value on every reconcile', hint);
    }
    const timed = [...template.calls].find((name) => Object.hasOwn(TIME_FUNCTIONS, name));
    if (timed) {
      checkTimeCalls(template, node, this.diagnostics);
      this.#refuseIfTimeless(node.origin, timed);
    }
    return { kind: "template", template, node, ...place, ...this.#resolve(template.reads, node.origin) };
  }

  #refuseIfTimeless(origin: Origin, word: string): void {
    const { timeless } = this.#context;
    if (timeless) this.diagnostics.error(origin, `${timeless} can't depend on the time, so it can't use "${word}"`);
  }

  #map(node: SourceNode, field: string, isListItem: boolean): MapValue {
    const forEach = this.loop(node, "$forEach", field);
    const inner = this.within(forEach);
    const entries: MapValue["entries"][number][] = [];
    for (const [text, { keyOrigin, value }] of entriesAt(node)) {
      if (text === "$when" || text === "$forEach") continue;
      const key = inner.#scalar(scalar(keyOrigin, text), `${field}.${text}`);
      entries.push({ key: key.kind === "template" ? key : text, value: inner.value(value, key.field) });
    }
    this.#checkDirectives(node, isListItem);
    const when = inner.conditions(node, "$when", field);
    const parts = entries.flatMap(({ key, value }) => typeof key === "string" ? [value] : [key, value]);
    const reads = readsOf(parts, when, forEach?.over);
    return { kind: "map", entries, when, forEach, field, origin: node.origin, reads };
  }

  /** `$when` and `$forEach` sit inside users' values, where the Katalog's schema doesn't look. */
  #checkDirectives(node: SourceNode, isListItem: boolean): void {
    const loop = nodeAt(node, "$forEach");
    if (loop && !isListItem) this.diagnostics.error(loop.origin, '"$forEach" works only on a list item');
    if (loop) this.#checkKeys(loop, ["field", "as"]);
    for (const condition of itemsOf(nodeAt(node, "$when"))) {
      if (condition.kind === "scalar") continue;
      if (CLOCKS.some((key) => nodeAt(condition, key))) {
        conform(conditionShape, condition, "A condition", this.diagnostics);
        continue;
      }
      this.#checkKeys(condition, ["field", "operator", "value", "negate", "for", ...OPERATOR_NAMES]);
      const operator = textAt(condition, "operator");
      if (operator && !isOperator(operator)) {
        const hint = suggestion(operator, OPERATOR_NAMES);
        this.diagnostics.error(nodeAt(condition, "operator")?.origin, `Unknown operator "${operator}"`, hint);
      }
    }
  }

  #checkKeys(node: SourceNode, known: readonly string[]): void {
    if (!nodeAt(node, "field")) this.diagnostics.error(node.origin, 'Expected a map with "field"');
    reportUnknownKeys(node, known, this.diagnostics);
  }

  #resolve(paths: readonly Path[], origin: Origin): { reads: Path[]; liveAliases: Path[] } {
    const reads = new Set<Path>();
    const liveAliases: Path[] = [];
    for (const path of paths) {
      this.#context.mentions.push({ path, origin });
      const looped = this.#context.loopNames.get(path[0] ?? "");
      const behind = looped ?? (path[0] === "vars" ? this.#variableReads(path[1], origin) : []);
      for (const read of looped ? behind : [path, ...behind]) reads.add(read);
      if (behind.some(isLivePath)) liveAliases.push(path.slice(0, looped ? 1 : 2));
    }
    return { reads: [...reads], liveAliases };
  }

  #variableReads(name: string | undefined, origin: Origin): readonly Path[] {
    const { variables } = this.#context;
    if (name === undefined) return readsOf([...variables.values()]);
    if (!variables.has(name)) {
      const hint = suggestion(name, variables.keys()) ?? 'Declare it in "operatorBox.vars"';
      this.diagnostics.error(origin, `No variable "${name}" is declared before this point`, hint);
    }
    return variables.get(name)?.reads ?? [];
  }

  #reporting<T>(originOf: (offset: number) => Origin, compile: () => T): T | undefined {
    return recover(compile, TemplateError, (error) => {
      this.diagnostics.error(originOf(error.offset), error.message);
      return undefined;
    });
  }
}

export function reportUnknownKeys(node: SourceNode, known: readonly string[], diagnostics: Diagnostics): void {
  for (const [key, { keyOrigin }] of entriesAt(node)) {
    if (!known.includes(key)) diagnostics.error(keyOrigin, `Unknown key "${key}"`, suggestion(key, known));
  }
}

/** Data as a value. Nothing in it is read as a template. */
export function constant(value: Json, { field, origin }: Place): Value {
  const place = { field, origin, reads: [] };
  if (!isObject(value)) {
    return { kind: "literal", value, text: typeof value === "string" ? value : undefined, ...place };
  }
  const entries = Object.entries(value).map(([key, item]) => ({
    key,
    value: constant(item ?? null, { field: `${field}.${key}`, origin }),
  }));
  return { kind: "map", entries, when: [], ...place };
}
