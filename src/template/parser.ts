import { TemplateError } from "./errors.ts";
import { type Token, tokenize } from "./lexer.ts";
import { parseCharacter, parseNumber, parseString } from "./literals.ts";
import { withSubjectLast } from "./subject.ts";
import type { Control, Expression, Literal, Statement, Tree } from "./tree.ts";

/** Every later pass recurses over the tree, so bounding its height here keeps them all within the stack. */
const MAX_NESTING = 200;
const CONSTANTS = new Map<string, Literal>([["true", true], ["false", false], ["nil", null]]);
const KEYWORDS = new Set(["if", "with", "range", "else", "end", "define", "block", "template", "break", "continue"]);

export function parse(source: string): Tree {
  return new Parser(source).parse();
}

function unexpected(token: Token, wanted: string): TemplateError {
  return new TemplateError(`Expected ${wanted}, got ${JSON.stringify(token.text)}`, token.offset);
}

function isBlank(body: readonly Statement[]): boolean {
  return body.every((statement) => statement.kind === "text" && statement.text.trim() === "");
}

class Parser {
  readonly #source: string;
  readonly #tokens: Token[];
  readonly #definitions = new Map<string, readonly Statement[]>();
  readonly #calls = new Set<string>();
  readonly #reassigned = new Set<string>();
  #position = 0;
  #depth = 0;
  #loops = 0;
  #pipesInAction = 0;

  constructor(source: string) {
    this.#source = source;
    this.#tokens = tokenize(source);
  }

  parse(): Tree {
    const body = this.#statements();
    const stray = this.#peek();
    if (stray.kind !== "eof") throw new TemplateError(`Unexpected "${stray.text}": no block is open`, stray.offset);
    return { body, definitions: this.#definitions, calls: this.#calls, reassigned: this.#reassigned };
  }

  #peek(ahead = 0): Token {
    return this.#tokens[this.#position + ahead] ?? this.#tokens.at(-1)!;
  }

  #next(): Token {
    const token = this.#peek();
    this.#position++;
    return token;
  }

  #at(text: string, ahead = 0): boolean {
    return this.#peek(ahead).text === text;
  }

  #accept(text: string): boolean {
    const found = this.#at(text);
    if (found) this.#position++;
    return found;
  }

  #expect(text: string): void {
    if (!this.#accept(text)) throw unexpected(this.#peek(), `"${text}"`);
  }

  #checkNesting(depth: number): void {
    if (depth <= MAX_NESTING) return;
    throw new TemplateError(`The template nests deeper than the limit of ${MAX_NESTING} levels`, this.#peek().offset);
  }

  #nested<T>(parse: () => T): T {
    this.#checkNesting(++this.#depth);
    const result = parse();
    this.#depth--;
    return result;
  }

  /** Stops at the end of the source, or at the keyword of an `else` or `end` action. */
  #statements(): Statement[] {
    const body: Statement[] = [];
    while (this.#peek().kind !== "eof") {
      const { kind, text, offset } = this.#next();
      this.#pipesInAction = 0;
      if (kind === "text") body.push({ kind, text, offset });
      else if (this.#at("end") || this.#at("else")) break;
      else if (this.#at("define")) this.#define();
      else body.push(this.#action(offset));
    }
    return body;
  }

  #action(offset: number): Statement {
    const word = this.#peek().text;
    if (word === "if" || word === "with" || word === "range") return this.#control(word);
    if (word === "template" || word === "block") return this.#invocation();
    if (word === "break" || word === "continue") {
      if (this.#loops === 0) throw new TemplateError(`Cannot use "${word}" outside a range`, offset);
      this.#next();
      this.#expect("}}");
      return { kind: word, offset };
    }
    const bound = this.#peek().kind === "variable";
    const value = this.#pipeline();
    this.#expect("}}");
    return bound && value.kind === "binding" ? value : { kind: "output", offset, value };
  }

  #control(kind: Control["kind"]): Control {
    return this.#nested(() => {
      const keyword = this.#next();
      const head = this.#pipeline(kind === "range");
      this.#expect("}}");
      if (kind === "range") this.#loops++;
      const body = this.#statements();
      if (kind === "range") this.#loops--;
      const control = { kind, offset: keyword.offset, head, body };
      let otherwise: Statement[] = [];
      if (this.#accept("else")) {
        if (kind !== "range" && this.#at(kind)) return { ...control, otherwise: [this.#control(kind)] };
        this.#expect("}}");
        otherwise = this.#statements();
      }
      this.#end(keyword);
      return { ...control, otherwise };
    });
  }

  #end(keyword: Token): void {
    if (this.#peek().kind === "eof") {
      throw new TemplateError(`Unclosed "${keyword.text}": add {{ end }}`, keyword.offset);
    }
    this.#expect("end");
    this.#expect("}}");
  }

  #templateName(): string {
    const token = this.#next();
    if (token.kind !== "string") throw unexpected(token, "a template name in quotes");
    return parseString(token.text, token.offset);
  }

  #define(): void {
    const keyword = this.#next();
    if (this.#depth > 0) throw new TemplateError('Cannot use "define" inside another block', keyword.offset);
    const name = this.#templateName();
    this.#expect("}}");
    this.#definition(name, keyword);
  }

  #invocation(): Statement {
    const keyword = this.#next();
    const name = this.#templateName();
    const data = keyword.text === "template" && this.#at("}}") ? undefined : this.#pipeline();
    this.#expect("}}");
    if (keyword.text === "block") this.#definition(name, keyword);
    return { kind: "template", offset: keyword.offset, name, data };
  }

  #definition(name: string, keyword: Token): void {
    const loops = this.#loops;
    this.#loops = 0;
    const body = this.#nested(() => this.#statements());
    this.#loops = loops;
    this.#end(keyword);
    const earlier = this.#definitions.get(name);
    if (earlier === undefined || isBlank(earlier)) this.#definitions.set(name, body);
    else if (!isBlank(body)) throw new TemplateError(`Template "${name}" is defined twice`, keyword.offset);
  }

  #pipeline(allowsPair = false): Expression {
    const first = this.#peek();
    const pair = allowsPair && this.#at(",", 1) && this.#peek(2).kind === "variable";
    const operator = this.#peek(pair ? 3 : 1).text;
    if (first.kind !== "variable" || (operator !== ":=" && operator !== "=")) return this.#commands();
    const names = pair ? [first.text, this.#peek(2).text] : [first.text];
    this.#position += names.length * 2;
    if (operator === "=") names.forEach((name) => this.#reassigned.add(name));
    const value = this.#commands();
    return { kind: "binding", declares: operator === ":=", names, value, offset: first.offset, end: value.end };
  }

  #commands(): Expression {
    const { offset } = this.#peek();
    let value = this.#command(offset);
    // Go allows a pipeline to end in a bar.
    while (this.#accept("|") && !this.#at("}}") && !this.#at(")")) {
      this.#checkNesting(++this.#pipesInAction);
      value = this.#command(offset, value);
    }
    return value;
  }

  #command(offset: number, piped?: Expression): Expression {
    const first = this.#peek();
    const head = this.#operand();
    const args: Expression[] = [];
    while (!this.#at("|") && !this.#at(")") && !this.#at("}}")) {
      if (this.#peek().offset === this.#peek(-1).end) throw unexpected(this.#peek(), "a space");
      args.push(this.#operand());
    }
    if (head.kind === "call" && first.kind === "name") {
      const call = { ...head, args, offset, end: this.#peek(-1).end };
      return piped ? { ...call, args: [...args, piped] } : withSubjectLast(call, this.#source);
    }
    if (args.length === 0 && !piped) return head;
    const text = this.#source.slice(head.offset, head.end);
    throw new TemplateError(`Cannot pass arguments to ${text}, which is not a function`, first.offset);
  }

  #operand(): Expression {
    const first = this.#peek();
    const base: Expression = first.kind === "field"
      ? { kind: "dot", offset: first.offset, end: first.offset + 1 }
      : this.#term();
    const keys = first.kind === "field" ? [this.#next().text.slice(1)] : [];
    while (this.#peek().kind === "field" && this.#peek().offset === this.#peek(-1).end) {
      if (first.text === "." || (base.kind === "literal" && first.text !== "(")) {
        throw unexpected(this.#peek(), "a space");
      }
      keys.push(this.#next().text.slice(1));
    }
    return keys.length === 0 ? base : { kind: "field", base, keys, offset: first.offset, end: this.#peek(-1).end };
  }

  #term(): Expression {
    const token = this.#next();
    const { kind, text, offset, end } = token;
    if (kind === "string") return { kind: "literal", value: parseString(text, offset), offset, end };
    if (kind === "number") return { kind: "literal", value: parseNumber(text, offset), offset, end };
    if (kind === "character") return { kind: "literal", value: parseCharacter(text, offset), offset, end };
    if (kind === "variable") return { kind, name: text, offset, end };
    if (text === ".") return { kind: "dot", offset, end };
    if (text === "(") {
      const inner = this.#nested(() => this.#pipeline());
      this.#expect(")");
      return inner;
    }
    if (kind !== "name" || KEYWORDS.has(text)) throw unexpected(token, "a value");
    const value = CONSTANTS.get(text);
    if (value !== undefined) return { kind: "literal", value, offset, end };
    this.#calls.add(text);
    return { kind: "call", name: text, args: [], offset, end };
  }
}
