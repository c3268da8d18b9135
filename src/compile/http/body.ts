// A call's body. One that is written as text has what its template prints escaped for its format.
import { stringifyJson } from "../../common/json.ts";
import type { Value } from "../../expression/expression.ts";
import type { Diagnostics } from "../../katalog/diagnostics.ts";
import { type Escape, SCAN, type Statement } from "../../template/mod.ts";
import { endsIn, escaped, percentEncoded } from "./escaping.ts";

export type Format = "json" | "form" | "xml" | "text";

const ESCAPES: Record<Format, Escape> = {
  json(output, budget) {
    budget.step(output.before.length * SCAN);
    const quotes = output.before.replace(/\\.|[^"]/gs, "");
    if (quotes.length % 2 === 1) return JSON.stringify(output.text).slice(1, -1);
    if (endsIn(output, "toJson", "toPrettyJson", "toRawJson")) return output.text;
    // Go's quoting isn't JSON's, but what `quote` gives is one string either way, or else isn't JSON at all.
    return endsIn(output, "quote") && isOneString(output.text) ? output.text : stringifyJson(output.value);
  },
  form: percentEncoded,
  xml: ({ text }) => text.replace(/[&<>"']/g, (sign) => `&#${sign.charCodeAt(0)};`),
  text: ({ text }) => text,
};

function isOneString(text: string): boolean {
  return text.replace(/\\.|[^"]/gs, "").length === 2;
}

export function compileBody(
  body: Value,
  contentType: string | undefined,
  diagnostics: Diagnostics,
): { body: Value; format?: Format } {
  const declared = contentType === undefined ? undefined : formatOf(contentType);
  if (body.kind !== "template") return { body, format: declared };
  const statements = body.template.tree.body;
  // One action alone is the whole body, and keeps its type.
  if (statements.length === 1 && statements[0]!.kind === "output") return { body, format: declared };
  const format = declared ?? (/^\s*[[{]/.test(textIn(statements)) ? "json" : "text");
  return { body: escaped(body, ESCAPES[format], diagnostics), format };
}

function formatOf(contentType: string): Format {
  if (/json/i.test(contentType)) return "json";
  return /x-www-form-urlencoded/i.test(contentType) ? "form" : /xml|html/i.test(contentType) ? "xml" : "text";
}

function textIn(statements: readonly Statement[]): string {
  return statements.map((one) =>
    one.kind === "text" ? one.text : "body" in one ? textIn([...one.body, ...one.otherwise]) : ""
  ).join("");
}
