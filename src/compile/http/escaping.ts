// Templates whose output is escaped for the text around it, so that a CR's text stays text.
import { compileKatalogTemplate } from "../../expression/functions.ts";
import type { Templated } from "../../expression/expression.ts";
import type { Diagnostics } from "../../katalog/diagnostics.ts";
import type { Escape, Output } from "../../template/mod.ts";

export function escaped(value: Templated, escape: Escape, diagnostics: Diagnostics, source?: string): Templated {
  if (value.template.tree.definitions.size > 0) {
    diagnostics.error(value.origin, `${value.field} can't define a template, whose output could not be escaped`);
  }
  return { ...value, template: compileKatalogTemplate(source ?? value.template.source, escape) };
}

/** Whether the last thing that an action does is to call one of these. */
export function endsIn({ expression }: Output, ...functions: string[]): boolean {
  return expression.kind === "call" && functions.includes(expression.name);
}

export function percentEncoded(output: Output): string {
  return endsIn(output, "urlquery") ? output.text : encodeURIComponent(output.text.toWellFormed());
}
