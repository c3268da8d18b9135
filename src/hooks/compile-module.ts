// Turns one ES module into a script, because a single executable can't import from disk and has nowhere to write.
import { init, parse } from "es-module-lexer";
import { transform } from "sucrase";
import { messageOf } from "../common/errors.ts";
import type { Diagnostics } from "../katalog/diagnostics.ts";
import type { Origin, SourceFile } from "../katalog/source.ts";
import { withCheckpoints } from "./checkpoints.ts";

export interface CompiledModule {
  /** An async function of `(exports, require, importMeta, importLater, checkpoint)`, on the same lines as the source. */
  code: string;
  /** Imports of types alone are gone. */
  imports: { specifier: string; dynamic: boolean; origin: Origin }[];
  /** Undefined if `export *` may add more. */
  exports?: string[];
}

export async function compileModule(file: SourceFile, diagnostics: Diagnostics): Promise<CompiledModule | undefined> {
  await init();
  try {
    const module = file.name.endsWith(".json") ? compileJson(file) : compileScript(file, diagnostics);
    return { ...module, code: withCheckpoints(module.code) };
  } catch (error) {
    const message = messageOf(error).replace(/ \(\d+:\d+\)$/, "");
    diagnostics.error(originOfFault(file, error), `Syntax error in a hook module: ${message}`);
    return undefined;
  }
}

function compileJson({ text }: SourceFile): CompiledModule {
  const json = JSON.stringify(JSON.parse(text.replace(/^\uFEFF/, "")));
  return { code: wrap(`exports.default = JSON.parse(${JSON.stringify(json)});`), imports: [], exports: ["default"] };
}

function compileScript(file: SourceFile, diagnostics: Diagnostics): CompiledModule {
  const text = file.text.replace(/^\uFEFF/, " ").replace(/^#!/, "//");
  const isTyped = /\.[cm]?ts$/.test(file.name);
  const options = { disableESTransforms: true };
  let code = transform(text, { ...options, transforms: isTyped ? ["typescript"] : [] }).code;
  const [found, exported] = parse(code);
  const imports: CompiledModule["imports"] = [];
  // From the end, so that a replacement moves nothing that is still to be read.
  for (const item of found.toReversed()) {
    if (item.type === "import-meta") {
      code = `${code.slice(0, item.start)}__importMeta${code.slice(item.end)}`;
      continue;
    }
    const dynamic = item.type === "dynamic";
    const specifier = dynamic && item.glob ? undefined : item.specifier;
    const origin = originOnLine(file, code.slice(0, item.start).split("\n").length, specifier ?? "import");
    if (specifier !== undefined) imports.unshift({ specifier, dynamic, origin });
    else diagnostics.error(origin, "A hook cannot import a computed name", "Write the module's name as a string");
    if (dynamic) code = `${code.slice(0, item.importStart)}__importLater${code.slice(item.dynamicStart)}`;
  }
  code = wrap(transform(code, { ...options, transforms: ["imports"] }).code);
  const names = exported.flatMap((item) => item.type === "reexport-all" ? [] : [item.name]);
  return { code, imports, exports: names.length === exported.length ? names : undefined };
}

/** The inner block lets the module declare names that are also parameters. */
function wrap(code: string): string {
  return `"use strict"; (async (exports, require, __importMeta, __importLater, __checkpoint) => {{${code}\n}})`;
}

function originOfFault(file: SourceFile, error: unknown): Origin {
  const { pos, loc, raisedAt } = error as { pos?: number; loc?: { line: number }; raisedAt?: number };
  // Acorn finds what sucrase lets through, such as a name declared twice, but in code where only lines are true.
  if (raisedAt !== undefined && loc) return originOnLine(file, loc.line, "");
  return { file, offset: pos ?? Number(/at position (\d+)/.exec(messageOf(error))?.[1] ?? 0) };
}

function originOnLine(file: SourceFile, line: number, text: string): Origin {
  const lines = file.text.split("\n");
  const start = lines.slice(0, line - 1).reduce((sum, { length }) => sum + length + 1, 0);
  return {
    file,
    offset: Math.min(start + Math.max(lines[line - 1]?.lastIndexOf(text || "\n") ?? 0, 0), file.text.length),
  };
}
