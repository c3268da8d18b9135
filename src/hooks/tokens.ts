// Sucrase's parser is not part of its public API, so deno.json pins the version and only this file imports it.
// @ts-types="sucrase/dist/types/parser/index.d.ts"
import { parse } from "sucrase/dist/parser/index.js";
// @ts-types="sucrase/dist/types/parser/tokenizer/index.d.ts"
import { isTopLevelDeclaration } from "sucrase/dist/parser/tokenizer/index.js";
// @ts-types="sucrase/dist/types/parser/tokenizer/types.d.ts"
import { formatTokenType } from "sucrase/dist/parser/tokenizer/types.js";

export interface Token {
  /** A keyword or punctuation as it is written, or else a class such as "name" or "string". A property is a name. */
  readonly type: string;
  readonly text: string;
  readonly start: number;
  readonly end: number;
  /** It is a name that the module's top level declares. */
  readonly isDeclared: boolean;
  /** A `class` keyword has the same one as the braces of its body. */
  readonly contextId: number | null;
  /** For `export`, the index of the first token after the statement. */
  readonly rhsEndIndex: number | null;
}

/** Throws on a syntax error. */
export function tokensOf(javaScript: string): Token[] {
  return parse(javaScript, false, false, false).tokens.map((token) => ({
    ...token,
    type: formatTokenType(token.type),
    text: javaScript.slice(token.start, token.end),
    isDeclared: isTopLevelDeclaration(token),
  }));
}
