import { Composer, type CST, isAlias, isMap, isScalar, isSeq, Lexer, Parser, type Scalar, type YAMLMap } from "yaml";
import { UserError } from "../../common/errors.ts";
import { entriesOf, isObject, type Json, type JsonObject, setKey } from "../../common/json.ts";
import { resolvePlainScalar } from "../../common/yaml.ts";
import type { Budget } from "../budget.ts";
import { keysOf, MAX_VALUE_DEPTH, measure, SCAN } from "../costs.ts";
import { split } from "../search.ts";

/** For each scalar, indicator, space or line break: to parse it, to compose it and to read the result. */
const STEPS_FOR_A_TOKEN = 25;
const STEPS_FOR_A_LINE = 2;
const TOO_DEEP = `The YAML nests deeper than the limit of ${MAX_VALUE_DEPTH} levels`;

/** The library's own messages quote the text, so only the line is passed on. */
function invalid(text: string, offset: number): UserError {
  return new UserError(`The string is not valid YAML at line ${text.slice(0, offset).split("\n").length}`);
}

/** Pays for all the tokens first, since finding them is quick and parsing them is not. */
function lexemesOf(text: string, budget: Budget): string[] {
  budget.step(200 + text.length * 3 * SCAN);
  budget.step(split("\n", text, budget).length * STEPS_FOR_A_LINE);
  const lexemes: string[] = [];
  let depth = 0;
  for (const lexeme of new Lexer().lex(text)) {
    depth += lexeme === "[" || lexeme === "{" ? 1 : lexeme === "]" || lexeme === "}" ? -1 : 0;
    if (depth > MAX_VALUE_DEPTH) throw new UserError(TOO_DEEP);
    // These open a node, as a plain scalar does with its two tokens.
    budget.step(STEPS_FOR_A_TOKEN * ("\"'[{-".includes(lexeme[0]!) ? 2 : 1));
    lexemes.push(lexeme);
  }
  return lexemes;
}

function* tokensOf(lexemes: readonly string[]): Generator<CST.Token> {
  const parser = new Parser();
  for (const lexeme of lexemes) {
    yield* parser.next(lexeme);
    // The document and a scalar are on the stack too.
    if (parser.stack.length > MAX_VALUE_DEPTH + 2) throw new UserError(TOO_DEEP);
  }
  yield* parser.end();
}

/** The root of the only document. It stops at the first error, where the library would go on and record each. */
function parse(text: string, budget: Budget): unknown {
  const composer = new Composer({ schema: "failsafe", uniqueKeys: false });
  let fault: UserError | undefined;
  Object.assign(composer, {
    onError(at: number | number[] | { offset: number }, _code: string, _message: string, isWarning?: boolean) {
      // The composer catches what is thrown inside a collection, and reports it again from there.
      if (!isWarning) {
        throw fault ??= invalid(text, typeof at === "number" ? at : Array.isArray(at) ? at[0]! : at.offset);
      }
    },
  });
  let documents = 0;
  for (const token of tokensOf(lexemesOf(text, budget))) {
    if (token.type === "error" || (token.type === "document" && ++documents > 1)) {
      throw invalid(text, token.offset);
    }
    Array.from(composer.next(token));
  }
  const [document] = composer.end(true, text.length);
  if (document!.errors[0]) throw invalid(text, document!.errors[0].pos[0]);
  return document!.contents;
}

/** Reads one document as kubectl would. */
export function fromYaml(text: string, budget: Budget): Json {
  const anchors = new Map<string, Json>();

  function read(node: unknown, depth: number): Json {
    if (depth > MAX_VALUE_DEPTH) throw new UserError(TOO_DEEP);
    if (isAlias(node)) {
      const value = anchors.get(node.source);
      if (value === undefined) throw new UserError("The YAML has an alias with no anchor before it");
      measure(value, budget);
      return value;
    }
    if (!isScalar(node) && !isSeq(node) && !isMap(node)) return null;
    let value: Json;
    if (isSeq(node)) value = node.items.map((item) => read(item, depth + 1));
    else value = isMap(node) ? readMap(node, depth + 1) : readScalar(node);
    if (node.anchor) anchors.set(node.anchor, value);
    return value;
  }

  function readMap(node: YAMLMap, depth: number): JsonObject {
    const map: JsonObject = {};
    for (const pair of node.items) {
      const [key, value] = [read(pair.key, depth), read(pair.value, depth)];
      if (typeof key === "object") throw new UserError("The YAML has a key that is not a scalar");
      if (key === "<<" && isScalar(pair.key) && pair.key.type === "PLAIN") {
        for (const merged of Array.isArray(value) ? value.toReversed() : [value]) {
          if (!isObject(merged)) throw new UserError("The YAML merges something that is not a map");
          keysOf(merged, budget, 3);
          for (const [name, item] of entriesOf(merged)) setKey(map, name, item);
        }
      } else setKey(map, `${key}`, value);
    }
    return map;
  }

  return read(parse(text, budget), 0);
}

function readScalar(node: Scalar): Json {
  const text = node.source ?? "";
  const typed = node.tag === undefined ? node.type === "PLAIN" : /:(?:int|float|bool|null)$/.test(node.tag);
  const value = typed ? resolvePlainScalar(text) : text;
  if (typeof value === "number" && !Number.isFinite(value)) {
    throw new UserError("The YAML has a number that is not finite");
  }
  return value;
}
