// A call's URL: the Katalog fixes the server, and whatever a template prints is one part of the path or the query.
import { parseFieldPath } from "../../common/field-path.ts";
import type { Compiler } from "../../expression/compiler.ts";
import { RenderError } from "../../expression/errors.ts";
import { literalText, partOf, type Value } from "../../expression/expression.ts";
import type { SourceNode } from "../../katalog/source.ts";
import { escaped, percentEncoded } from "./escaping.ts";

/** Stands for an action that printed nothing, until the segments have been checked. */
const NOTHING = "\0";
const LONGEST_URL = 8192;

export function compileUrl(
  node: SourceNode | undefined,
  field: string,
  compiler: Compiler,
): { server: string; url: Value } | undefined {
  if (node?.kind !== "scalar") return undefined;
  const { diagnostics } = compiler;
  const value = compiler.value(node, field);
  // Its template is faulty, which has been reported.
  if (value.kind === "literal" && value.value === null) return undefined;
  const source = withBase(node.text, compiler);
  const [start] = /^https?:\/\/[^/?#\\{\s]+(?=[/?]|$)/i.exec(source) ?? [];
  const url = start ? URL.parse(start) : undefined;
  if (!url && source.includes("{{")) {
    const message = "The scheme and the host of a URL must be plain text, so that no CR can choose them";
    diagnostics.error(node.origin, message, 'Write it like "https://api.example.com/sites/{{ .metadata.name }}"');
  } else if (!url) {
    diagnostics.error(node.origin, "The URL must start with http:// or https://, and a host");
  } else if (url.username || url.password) {
    diagnostics.error(node.origin, "A URL can't hold a user or a password", 'Use "auth"');
  } else {
    const print = value.kind === "template" &&
      escaped(value, (output) => percentEncoded(output) || NOTHING, diagnostics, source);
    return { server: url.origin, url: print || value };
  }
  return undefined;
}

/** A variable that is plain text is the Katalog's own, so it may stand for the start of the URL. */
function withBase(source: string, compiler: Compiler): string {
  return source.replace(/^\{\{\s*\.vars\.([\w.]+)\s*\}\}/, (action, written: string) => {
    const [name = "", ...below] = parseFieldPath(written) ?? [];
    return literalText(partOf(compiler.variable(name), below)) ?? action;
  });
}

/** The URL to request, from what `declared` has rendered to. */
export function finishUrl(rendered: string, declared: Value): string {
  const text = rendered.trim();
  // No escape keeps these from naming another resource, since servers decode a path before they resolve it.
  for (const segment of text.split(/[?#]/, 1)[0]!.split("/").slice(3)) {
    const written = segment.replaceAll(NOTHING, "");
    if (/^(\.|%2e){1,2}$/i.test(written) || (segment && !written)) {
      const what = written ? `"${written}"` : "empty";
      throw new RenderError(declared, `A segment of the path is ${what}, so the URL would name something else`);
    }
  }
  const { href } = new URL(text.replaceAll(NOTHING, ""));
  if (href.length > LONGEST_URL) throw new RenderError(declared, "The URL is longer than the limit of 8 KiB");
  return href;
}
