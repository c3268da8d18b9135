import { UserError } from "../common/errors.ts";
import type { Origin, ScalarNode, SourceFile } from "./source.ts";

export interface Diagnostic {
  severity: "error" | "warning" | "note";
  message: string;
  origin?: Origin;
  hint?: string;
}

/** Collects what is wrong with the user's files, so that all of it can be reported in one go. */
export class Diagnostics {
  readonly #byFile = new Map<string | undefined, Map<string, Diagnostic>>();
  #failed = false;

  /** Each one once, file by file, from the top of the file down. */
  get all(): readonly Diagnostic[] {
    return [...this.#byFile.values()].flatMap((found) =>
      [...found.values()].sort((a, b) => (a.origin?.offset ?? 0) - (b.origin?.offset ?? 0))
    );
  }

  get errors(): readonly Diagnostic[] {
    return this.all.filter(({ severity }) => severity === "error");
  }

  get failed(): boolean {
    return this.#failed;
  }

  error(origin: Origin | undefined, message: string, hint?: string): void {
    this.#failed = true;
    this.#add("error", origin, message, hint);
  }

  warning(origin: Origin | undefined, message: string, hint?: string): void {
    this.#add("warning", origin, message, hint);
  }

  note(origin: Origin | undefined, message: string, hint?: string): void {
    this.#add("note", origin, message, hint);
  }

  /**
   * Files that are read at once report in no fixed order. This puts what has no file first, then the `named` files as
   * they were named, and then the rest by name.
   */
  orderFiles(named: readonly string[]): void {
    const rest = [...this.#byFile.keys()].sort();
    for (const name of new Set([undefined, ...named, ...rest])) {
      const found = this.#byFile.get(name);
      if (found && this.#byFile.delete(name)) this.#byFile.set(name, found);
    }
  }

  #add(severity: Diagnostic["severity"], origin: Origin | undefined, message: string, hint?: string): void {
    const found = this.#byFile.get(origin?.file.name) ?? new Map<string, Diagnostic>();
    this.#byFile.set(origin?.file.name, found);
    // An anchored block is checked once for each alias, but it has to be fixed only once.
    const key = `${origin?.offset} ${message}`;
    // A later, stricter check may find that what was a warning is an error.
    if (!found.has(key) || (severity === "error" && found.get(key)?.severity !== "error")) {
      found.set(key, { severity, message, ...(origin && { origin }), ...(hint && { hint }) });
    }
  }
}

/** A user's value for use in a message: quoted, on one line and not too long. */
export function quote(text: string): string {
  return JSON.stringify(text.length > 80 ? `${text.slice(0, 79)}…` : text);
}

/** `file:line:column` */
export function locate(origin: Origin): string {
  const { number, start } = lineAt(origin);
  return `${origin.file.name}:${number}:${Math.max(origin.offset - start, 0) + 1}`;
}

const lineStarts = new WeakMap<SourceFile, number[]>();

/** The line that holds a position: its number from 1, its offset, and its text without the line end. */
export function lineAt({ file, offset }: Origin): { number: number; start: number; text: string } {
  let starts = lineStarts.get(file);
  if (!starts) {
    starts = [file.text.startsWith("\uFEFF") ? 1 : 0];
    for (const end of file.text.matchAll(/\r\n?|\n/g)) starts.push(end.index + end[0].length);
    lineStarts.set(file, starts);
  }
  let [low, high] = [0, starts.length - 1];
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if (starts[middle]! <= offset) low = middle;
    else high = middle - 1;
  }
  const start = starts[low]!;
  return { number: low + 1, start, text: file.text.slice(start, starts[low + 1]).trimEnd() };
}

/** Where the character at `offset` in a scalar's value was written, or the scalar's start if that can't be told. */
export function originWithin(node: ScalarNode, offset: number): Origin {
  const { file } = node.origin;
  const style = file.text[node.origin.offset];
  let at = node.origin.offset;
  if (style === '"' || style === "'") at++;
  else if (style === "|" || style === ">") at = file.text.indexOf("\n", at) + 1;

  // Folding and indentation change only white space, so the other characters pair up in order.
  const blank = style === '"' ? /(?:\s|\\[\snrt])*/y : /\s*/y;
  const escape = style === '"' ? /\\(?:x..|u....|U.{8}|.)/y : style === "'" ? /''/y : undefined;
  for (let index = 0; index < node.text.length; index++) {
    const character = node.text[index]!;
    if (/\s/.test(character)) continue;
    at += lengthOfMatch(blank, file.text, at);
    const escaped = escape ? lengthOfMatch(escape, file.text, at) : 0;
    if (!escaped && file.text[at] !== character) return node.origin;
    if (index >= offset) break;
    at += escaped || 1;
  }
  return { file, offset: at };
}

function lengthOfMatch(sticky: RegExp, text: string, at: number): number {
  sticky.lastIndex = at;
  return sticky.exec(text)?.[0].length ?? 0;
}

const EXCERPT_WIDTH = 120;
const SEVERITY_COLORS = { error: "1;31", warning: "1;33", note: "1;36" };

/** The position and message, the line with a caret under the place, and the hint. There is no final line end. */
export function formatDiagnostic(diagnostic: Diagnostic, options: { color?: boolean } = {}): string {
  const { severity, message, origin, hint } = diagnostic;
  function paint(code: string, text: string): string {
    return options.color ? `\x1b[${code}m${text}\x1b[0m` : text;
  }
  const position = origin ? `${paint("1", harmless(locate(origin)))}: ` : "";
  const lines = [`${position}${paint(SEVERITY_COLORS[severity], severity)}: ${harmless(message)}`];
  if (origin) {
    const line = lineAt(origin);
    const text = withoutCredentials(line.text);
    const column = Math.max(origin.offset - line.start, 0);
    const from = Math.max(0, Math.min(column - EXCERPT_WIDTH / 2, text.length - EXCERPT_WIDTH));
    const to = from + EXCERPT_WIDTH;
    const before = harmless((from > 0 ? "…" : "") + text.slice(from, column));
    const after = harmless(text.slice(column, to) + (to < text.length ? "…" : ""));
    const gutter = `  ${line.number} |`;
    const caret = " ".repeat([...before].length) + paint(SEVERITY_COLORS[severity], "^");
    lines.push(`${paint("2", gutter)} ${before}${after}`, `${paint("2", "|".padStart(gutter.length))} ${caret}`);
  }
  if (hint) lines.push(`  ${paint("1", "hint")}: ${harmless(hint)}`);
  return lines.join("\n");
}

/** For a caller that has no terminal to print them on. */
export function errorOf(diagnostics: readonly Diagnostic[]): UserError {
  return new UserError(diagnostics.map((found) => formatDiagnostic(found)).join("\n\n"));
}

/** A URL's user part and query may hold a credential. The length stays, so that the caret does. */
function withoutCredentials(line: string): string {
  const mask = (_: string, kept: string, secret: string) => kept + "*".repeat(secret.length);
  return line.replace(/(:\/\/)([^\s/"']+)(?=@)/g, mask).replace(/(:\/\/[^\s?"']{0,2000}\?)([^\s"']+)/g, mask);
}

/** Makes visible whatever could steer a terminal, reorder its text or pass for a space. */
export function harmless(text: string): string {
  return text.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\u00A0]/gu, (character) => {
    if (character === "\t") return "→";
    return character === "\n" ? "\\n" : `\\u${character.codePointAt(0)!.toString(16).padStart(4, "0")}`;
  });
}
