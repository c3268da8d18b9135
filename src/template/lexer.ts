import { TemplateError } from "./errors.ts";
import type { Span } from "./tree.ts";

type WordKind = "string" | "character" | "number" | "field" | "variable" | "name" | "symbol";

export interface Token extends Span {
  readonly kind: WordKind | "text" | "open" | "close" | "eof";
  readonly text: string;
}

const WORDS: readonly (readonly [WordKind, RegExp])[] = [
  ["number", /[-+]?\.?\d(?:[eEpP][-+]|[\w.])*/y],
  ["field", /\.[\p{L}\p{Nd}_]+/uy],
  ["name", /[\p{L}_][\p{L}\p{Nd}_]*/uy],
  ["variable", /\$[\p{L}\p{Nd}_]*/uy],
  ["symbol", /:=|[=|(),.]/y],
  ["string", /"[^"\\\n]*(?:\\[^\n][^"\\\n]*)*"|`[^`]*`/y],
  ["character", /'[^'\\\n]*(?:\\[^\n][^'\\\n]*)*'/y],
];

function isSpace(character: string | undefined): boolean {
  return character === " " || character === "\t" || character === "\r" || character === "\n";
}

function skipSpace(source: string, offset: number): number {
  while (isSpace(source[offset])) offset++;
  return offset;
}

/** Where text resumes, if an action closes at `offset`. */
function afterClose(source: string, offset: number): number | undefined {
  if (source.startsWith("}}", offset)) return offset + 2;
  return isSpace(source[offset]) && source.startsWith("-}}", offset + 1) ? skipSpace(source, offset + 4) : undefined;
}

/** Splits a template into tokens, applying trim markers and dropping comments. The last token is `eof`. */
export function tokenize(source: string): Token[] {
  const tokens: Token[] = [];
  let offset = 0;
  while (offset < source.length) {
    const open = source.indexOf("{{", offset);
    const trims = open >= 0 && source[open + 2] === "-" && isSpace(source[open + 3]);
    let end = open < 0 ? source.length : open;
    while (trims && end > offset && isSpace(source[end - 1])) end--;
    if (end > offset) tokens.push({ kind: "text", text: source.slice(offset, end), offset, end });
    if (open < 0) break;
    const inside = open + (trims ? 4 : 2);
    offset = source.startsWith("/*", inside) ? skipComment(source, inside) : readAction(source, open, inside, tokens);
  }
  tokens.push({ kind: "eof", text: "", offset: source.length, end: source.length });
  return tokens;
}

function skipComment(source: string, start: number): number {
  const end = source.indexOf("*/", start + 2);
  const next = end < 0 ? undefined : afterClose(source, end + 2);
  if (next === undefined) throw new TemplateError('Unclosed comment: end it with "*/}}"', start);
  return next;
}

function readAction(source: string, open: number, offset: number, tokens: Token[]): number {
  tokens.push({ kind: "open", text: "{{", offset: open, end: offset });
  while (offset < source.length) {
    const next = afterClose(source, offset);
    if (next !== undefined) {
      tokens.push({ kind: "close", text: "}}", offset, end: next });
      return next;
    }
    if (isSpace(source[offset])) offset++;
    else {
      const token = readWord(source, offset, tokens.at(-1)!);
      tokens.push(token);
      offset = token.end;
    }
  }
  throw new TemplateError('Unclosed action: add "}}"', open);
}

function readWord(source: string, offset: number, previous: Token): Token {
  const character = String.fromCodePoint(source.codePointAt(offset)!);
  if (previous.kind === "field" && previous.end === offset && "-/[".includes(character)) {
    const example = character === "[" ? "index .list 0" : `index .map "my${character}key"`;
    throw new TemplateError(`A field name cannot contain "${character}": use index, as in (${example})`, offset);
  }
  for (const [kind, pattern] of WORDS) {
    pattern.lastIndex = offset;
    const text = pattern.exec(source)?.[0];
    if (text !== undefined) return { kind, text, offset, end: offset + text.length };
  }
  if ("\"'`".includes(character)) throw new TemplateError(`Unclosed string: add the closing ${character}`, offset);
  throw new TemplateError(`Unexpected ${JSON.stringify(character)} in an action`, offset);
}
