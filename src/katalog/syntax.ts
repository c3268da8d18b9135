import { Composer, CST, type Document, Lexer, Parser, type YAMLError } from "yaml";
import { type Diagnostics, lineAt } from "./diagnostics.ts";
import { LimitError, MAX_DEPTH, MAX_LINES, MAX_NODES, TOO_DEEP, TOO_MANY_LINES, TOO_MANY_NODES } from "./limits.ts";
import type { SourceFile } from "./source.ts";

interface Syntax {
  /** The documents that are sound enough to read on. */
  documents: Document.Parsed[];
  /** Whether that is all of them. */
  complete: boolean;
  /** Offsets of each `{{` that YAML took for two maps. They have been reported. */
  bareTemplates: ReadonlySet<number>;
}

const VALUE_TOKEN = /^(scalar|(single|double)-quoted-scalar|alias|flow-(map|seq)-start)$/;
const SEPARATOR_TOKEN = /^(seq-item-ind|explicit-key-ind|map-value-ind|comma|doc-start)$/;

/** Parses YAML with every scalar left as text, and reports syntax errors. Throws a `LimitError`. */
export function parseSyntax(file: SourceFile, diagnostics: Diagnostics): Syntax {
  const control = /[\0-\x08\x0B\x0C\x0E-\x1F]/.exec(file.text);
  if (control) {
    const hint = 'Save the file as plain UTF-8 text; in double quotes, an escape such as "\\x1b" gives the character';
    diagnostics.error({ file, offset: control.index }, "YAML does not allow control characters", hint);
    return { documents: [], complete: false, bareTemplates: new Set() };
  }

  // The parser complains about a later line, and never about the fence itself.
  const fence = /^```/m.exec(file.text);
  if (fence) {
    diagnostics.error({ file, offset: fence.index }, "This is Markdown, not YAML", "Remove the Markdown fence");
    return { documents: [], complete: false, bareTemplates: new Set() };
  }

  const bareTemplates = new Set<number>();
  // The library's check for duplicate keys takes quadratic time, so that is done while building the tree.
  const composer = new Composer({ schema: "failsafe", merge: false, resolveKnownTags: false, uniqueKeys: false });
  // The library doesn't take a lone CR for a line end. The replacement keeps every offset.
  const parsed = [...composer.compose(tokenise(file.text.replace(/\r(?!\n)/g, "\n"), bareTemplates), true)];

  const templateLines = new Set<number>();
  for (const offset of bareTemplates) {
    const line = lineAt({ file, offset }).number;
    if (templateLines.has(line)) continue;
    templateLines.add(line);
    const hint = `Put quotes around the whole value: "{{ … }}", or '{{ … }}' if it has double quotes in it`;
    diagnostics.error({ file, offset }, 'A template needs quotes here, because YAML reads "{" as a map', hint);
  }
  const documents = parsed.filter((document) => {
    const errors = document.errors.filter(({ pos }) => !templateLines.has(lineAt({ file, offset: pos[0] }).number));
    reportErrors(file, errors, diagnostics);
    return errors.length === 0;
  });
  return { documents, complete: documents.length === parsed.length, bareTemplates };
}

/** Drives the parser token by token, so that a file over a limit is dropped before it costs time or stack. */
function* tokenise(text: string, bareTemplates: Set<number>): Generator<CST.Token> {
  if (text.split("\n", MAX_LINES + 1).length > MAX_LINES) throw new LimitError(TOO_MANY_LINES, 0);
  const parser = new Parser();
  let [values, separators, previous] = [0, 0, ""];
  for (const lexeme of new Lexer().lex(text)) {
    const type = previous === CST.SCALAR ? "text" : CST.tokenType(lexeme) ?? "";
    if (VALUE_TOKEN.test(type)) values++;
    else if (SEPARATOR_TOKEN.test(type)) separators++;
    if (Math.max(values, separators) > MAX_NODES) throw new LimitError(TOO_MANY_NODES, parser.offset);
    // Besides the collections, the stack holds the document and a scalar.
    if (parser.stack.length > MAX_DEPTH + 2) throw new LimitError(TOO_DEEP, parser.offset);

    if (type === "flow-map-start" && previous === "{") bareTemplates.add(parser.offset - 1);
    else if (type === "flow-map-start" && hasWholeJsonValue(parser)) {
      // A stream of JSON objects, as jq prints and kubectl accepts, has nothing between its documents.
      yield* parser.end();
      yield* parser.next(CST.DOCUMENT);
    }
    yield* parser.next(lexeme);
    previous = lexeme;
  }
  yield* parser.end();
}

function hasWholeJsonValue({ stack }: Parser): boolean {
  const value = stack[1] ?? (stack[0]?.type === "document" ? stack[0].value : undefined);
  return stack.length <= 2 && value?.type === "flow-collection" && value.end.length > 0;
}

/** Reports nothing after the first structural error, since the parser's later errors follow from it. */
function reportErrors(file: SourceFile, errors: YAMLError[], diagnostics: Diagnostics): void {
  for (const error of errors.toSorted((a, b) => a.pos[0] - b.pos[0])) {
    const origin = { file, offset: error.pos[0] };
    const line = lineAt(origin);
    const excerpt = line.text.slice(0, 1000);
    const oddSpace = /^ *(?:- +)*[^\S ]/.exec(excerpt)?.[0];
    if (oddSpace || error.code === "TAB_AS_INDENT") {
      const culprit = !oddSpace || oddSpace.endsWith("\t") ? "a tab" : "a character that only looks like a space";
      const offset = oddSpace ? line.start + oddSpace.length - 1 : origin.offset;
      diagnostics.error({ file, offset }, `This line is indented with ${culprit}`, "YAML is indented with spaces only");
    } else {
      diagnostics.error(origin, `Invalid YAML: ${error.message.slice(0, 200)}`, hintFor(error, excerpt));
    }
    if (error.code !== "BAD_DQ_ESCAPE" && error.code !== "BAD_SCALAR_START") return;
  }
}

function hintFor({ code, message }: YAMLError, line: string): string | undefined {
  if (/^(<{7}|={7}|>{7})/.test(line)) return "Resolve the merge conflict";
  if (/[:-][^\S \t]/.test(line)) return "A character here only looks like a space. Replace it with a plain one";
  if (/"\{\{[^}]*"/.test(line)) return `A template with double quotes in it goes in single quotes: '{{ … "…" }}'`;
  if (code === "BAD_DQ_ESCAPE") return "Double the backslash, or use single quotes";
  if (code === "BAD_SCALAR_START") return "Put quotes around the value";
  if (code === "BLOCK_AS_IMPLICIT_KEY") return 'Check the indentation of the next line, or quote a value that has ": "';
  if (/quote/.test(message)) return "Close the quotes";
  if (/^Flow|flow (map|seq)/.test(message)) return "Check the brackets and commas up to here";
  return 'Check the indentation, and that each key is followed by ": "';
}
