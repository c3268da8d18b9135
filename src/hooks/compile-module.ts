// Turns one ES module into a script, because a single executable can't import from disk and has nowhere to write.
import { runInThisContext, Script } from "node:vm";
import { transform } from "sucrase";
import { messageOf } from "../common/errors.ts";
import type { Diagnostics } from "../katalog/diagnostics.ts";
import type { Origin, SourceFile } from "../katalog/source.ts";
import { withCheckpoints } from "./checkpoints.ts";
import { COMMON_JS, type HookModule } from "./hook-module.ts";
import { type Token, tokensOf } from "./tokens.ts";

export interface Import {
  specifier: string;
  dynamic: boolean;
  isRequire?: boolean;
  origin: Origin;
}

export interface CompiledModule {
  /**
   * An async function of `(exports, require, importMeta, importLater, checkpoint)`, or one that starts as `COMMON_JS`.
   * It is on the same lines as the source.
   */
  code: string;
  /** Imports of types alone are gone. */
  imports: Import[];
  /** Undefined if `export *` may add more. */
  exports?: string[];
}

export function compileModule(
  file: SourceFile,
  diagnostics: Diagnostics,
  { isPackaged = false }: Pick<HookModule, "isPackaged"> = {},
): CompiledModule | undefined {
  function refuse(origin: Origin, message: string): undefined {
    diagnostics.error(origin, `Syntax error in a hook module: ${message.replace(/ \(\d+:\d+\)$/, "")}`);
  }
  try {
    const module = file.name.endsWith(".json") ? compileJson(file) : compileScript(file, isPackaged, diagnostics);
    // V8 finds what sucrase lets through, such as a name declared twice.
    const error = syntaxErrorIn(module.code);
    return error ? refuse(originOnLine(file, lineOfError(module.code, error), ""), error) : module;
  } catch (error) {
    const offset = (error as { pos?: number }).pos ?? Number(/at position (\d+)/.exec(messageOf(error))?.[1] ?? 0);
    return refuse({ file, offset }, messageOf(error));
  }
}

function compileJson({ text }: SourceFile): CompiledModule {
  const json = JSON.stringify(JSON.parse(text.replace(/^\uFEFF/, "")));
  return { code: wrap(`exports.default = JSON.parse(${JSON.stringify(json)});`), imports: [], exports: ["default"] };
}

function compileScript(file: SourceFile, isPackaged: boolean, diagnostics: Diagnostics): CompiledModule {
  const text = file.text.replace(/^\uFEFF/, " ").replace(/^#!/, "//");
  const isTyped = /\.[cm]?ts$/.test(file.name);
  const options = { disableESTransforms: true };
  let code = transform(text, { ...options, transforms: isTyped ? ["typescript"] : [] }).code;
  const tokens = tokensOf(code);
  const isCommonJs = isPackaged && !/\.m[jt]s$/.test(file.name) && !hasModuleSyntax(tokens);
  const imports: Import[] = [];
  // From the end, so that a replacement moves nothing that is still to be read.
  for (const [index, { type, text, start, end }] of [...tokens.entries()].reverse()) {
    const [next, afterNext] = [tokens[index + 1], tokens[index + 2]];
    const dynamic = type === "import" && next?.type === "(";
    const isProperty = /^\??\.$/.test(tokens[index - 1]?.type ?? "");
    if (text === "import" && next?.type === "." && afterNext?.text === "meta" && !isProperty) {
      code = `${code.slice(0, start)}__importMeta${code.slice(afterNext.end)}`;
    } else if (isCommonJs && text === "require" && next?.type === "(" && !isProperty) {
      const specifier = literalArgument(tokens.slice(index + 2, index + 6));
      if (specifier) imports.unshift({ specifier, dynamic: true, isRequire: true, origin: { file, offset: start } });
    } else if (dynamic || (/^(import|from)$/.test(text) && next?.type === "string")) {
      const specifier = dynamic ? literalArgument(tokens.slice(index + 2, index + 6)) : stringValue(next!.text);
      const line = code.slice(0, (dynamic ? afterNext : next)!.start).split("\n").length;
      const origin = originOnLine(file, line, specifier ?? "import");
      if (specifier !== undefined) imports.unshift({ specifier, dynamic, origin });
      else if (!isPackaged) {
        diagnostics.error(origin, "A hook cannot import a computed name", "Write the module's name as a string");
      }
      if (dynamic) code = `${code.slice(0, start)}__importLater${code.slice(end)}`;
    }
  }
  if (isCommonJs) return { code: `${COMMON_JS}${withCheckpoints(code)}\n})`, imports };
  code = wrap(withCheckpoints(transform(code, { ...options, transforms: ["imports"] }).code));
  return { code, imports, exports: exportedNames(tokens) };
}

function hasModuleSyntax(tokens: Token[]): boolean {
  return tokens.some(({ type, rhsEndIndex }, index) =>
    type === "export" ? rhsEndIndex !== null : type === "import" && tokens[index + 1]?.type !== "("
  );
}

/** The value of the argument that `tokens` start with, if it is a string or a template without substitutions. */
function literalArgument(tokens: Token[]): string | undefined {
  const length = tokens[0]?.type === "string" ? 1 : tokens[0]?.type === "`" && tokens[2]?.type === "`" ? 3 : 0;
  if (length === 0 || !/^[,)]$/.test(tokens[length]?.type ?? "")) return undefined;
  return stringValue(tokens.slice(0, length).map(({ text }) => text).join(""));
}

function stringValue(literal: string): string {
  return literal.includes("\\") ? runInThisContext(literal) : literal.slice(1, -1);
}

function exportedNames(tokens: Token[]): string[] | undefined {
  const names: string[] = [];
  for (const [index, { type, rhsEndIndex }] of tokens.entries()) {
    if (type !== "export" || rhsEndIndex === null) continue;
    const statement = tokens.slice(index + 1, rhsEndIndex);
    const form = statement[0]!.text;
    if (form === "*" && statement[1]!.text !== "as") return undefined;
    const exported = statement.filter(({ type, isDeclared }, at) => {
      if (form === "{") return !/^[{,]$/.test(type) && /^[,}]$/.test(statement[at + 1]?.type ?? "");
      return form === "default" ? at === 0 : form === "*" ? at === 2 : isDeclared;
    });
    names.push(...exported.map(({ text }) => text));
  }
  return names;
}

/** The inner block lets the module declare names that are also parameters. */
function wrap(code: string): string {
  return `"use strict"; (async (exports, require, __importMeta, __importLater, __checkpoint) => {{${code}\n}})`;
}

function syntaxErrorIn(script: string): string | undefined {
  try {
    new Script(script);
  } catch (error) {
    return (error as Error).message;
  }
}

/** Deno doesn't give a syntax error's position, so this looks for the fewest lines that have the same error. */
function lineOfError(script: string, error: string): number {
  const lines = script.split("\n");
  let [low, high] = [1, lines.length - 1];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (syntaxErrorIn(lines.slice(0, middle).join("\n")) === error) high = middle;
    else low = middle + 1;
  }
  return low;
}

function originOnLine(file: SourceFile, line: number, text: string): Origin {
  const lines = file.text.split("\n");
  const start = lines.slice(0, line - 1).reduce((sum, { length }) => sum + length + 1, 0);
  const column = Math.max(lines[line - 1]?.lastIndexOf(text || "\n") ?? 0, 0);
  return { file, offset: Math.min(start + column, file.text.length) };
}
