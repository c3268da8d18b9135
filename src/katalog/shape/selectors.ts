import * as z from "zod";
import { quote } from "../diagnostics.ts";
import { LABEL_KEY, LABEL_VALUE, refuse } from "./values.ts";

export const labelSelector = z.string().superRefine((selector, context) => {
  const fault = selector.trim() === "" ? undefined : splitRequirements(selector).map(faultInRequirement).find(Boolean);
  if (fault) refuse(context, 'a label selector such as "tier=web,env in (dev,prod),!legacy"', fault);
});

export const fieldSelector = z.string().superRefine((selector, context) => {
  const terms = selector.replace(/\\[\\,=]/g, "_").split(",").filter((term) => term !== "");
  // The API server doesn't trim a field selector, so a stray space would silently match nothing.
  const wrong = terms.find((term) => !/^[\w./-]+(==?|!=)(?!\s)[^=\\]*$/.test(term));
  if (wrong === undefined) return;
  const hint = `Write ${quote(wrong)} as field=value or field!=value, with no spaces`;
  refuse(context, 'a field selector such as "metadata.name=web"', hint);
});

/** Splits at the commas that are outside brackets. */
function splitRequirements(selector: string): string[] {
  const requirements = [""];
  let inSet = false;
  for (const character of selector) {
    if (character === "(" || character === ")") inSet = character === "(";
    if (character === "," && !inSet) requirements.push("");
    else requirements[requirements.length - 1] += character;
  }
  return requirements.map((requirement) => requirement.trim());
}

function faultInRequirement(requirement: string): string | undefined {
  if (requirement === "") return "Remove the extra comma";
  const match = /^!\s*(\S+)$/.exec(requirement) ??
    /^([^\s=!<>()]+)(?:\s*(?:==?|!=)(.*)|\s+(?:in|notin)\s*\((.*)\)|\s*[<>]\s*\d+)?$/s.exec(requirement);
  if (!match) return `Write ${quote(requirement)} as key, !key, key=value, key!=value, key in (…) or key notin (…)`;
  const [, key = "", value = "", set] = match;
  if (!LABEL_KEY.test(key)) return `${quote(key)} is not a valid label key`;
  const wrong = (set?.split(",") ?? [value]).map((item) => item.trim()).find((item) => !LABEL_VALUE.test(item));
  return wrong && `${quote(wrong)} is not a valid label value`;
}
