import * as z from "zod";
import { offsetAt } from "../../common/calendar.ts";
import { parseDuration } from "../../common/duration.ts";
import { withCommas } from "../../common/numbers.ts";

/** A list, or its only item written alone. After `conform` it is always a list. */
export function oneOrMany<T extends z.ZodType>(item: T): z.ZodUnion<[T, z.ZodArray<T>]> {
  return z.union([item, z.array(item)]);
}

export function wholeNumber(min: number, max: number): z.ZodNumber {
  const error = `a whole number from ${min} to ${withCommas(max)}`;
  return z.number({ error }).int({ error }).min(min, { error }).max(max, { error });
}

/** Reports a broken rule with its likely fix. */
export function refuse(context: z.RefinementCtx, message: string, hint?: string, ...path: string[]): void {
  context.addIssue({ code: "custom", message, path, params: { hint } });
}

export const text = z.string().min(1, "some text");

export const duration = z.string().superRefine((value, context) => {
  if (parseDuration(value) !== undefined) return;
  const hint = /^[\d.]+$/.test(value) ? `Add a unit: ${value}s` : "The units are ms, s, m, h, d and y, with no spaces";
  refuse(context, "a duration such as 30s or 1h30m", hint);
});

export const positiveDuration = duration.refine((value) => parseDuration(value) !== 0, "longer than zero");

export const timeZone = z.string().superRefine((value, context) => {
  try {
    offsetAt(value, 0);
  } catch {
    refuse(context, "a time zone such as Europe/Berlin or UTC");
  }
});

const DNS_LABEL = "[a-z0-9](?:[-a-z0-9]{0,61}[a-z0-9])?";
const DNS_SUBDOMAIN = `(?=[^/]{1,253}(?:/|$))${DNS_LABEL}(?:\\.${DNS_LABEL})*`;
const NAME = "[A-Za-z0-9](?:[-\\w.]{0,61}[A-Za-z0-9])?";

export const LABEL_KEY = new RegExp(`^(?:${DNS_SUBDOMAIN}/)?${NAME}$`);
export const LABEL_VALUE = new RegExp(`^(?:${NAME})?$`);

function matching(pattern: string, expected: string): z.ZodString {
  return z.string().regex(new RegExp(`^(?:${pattern})$`), expected);
}

export const entryName = matching(NAME, 'at most 63 letters and digits, with "-", "_" or "." between them');
export const namespaceName = matching(DNS_LABEL, 'at most 63 lower-case letters and digits, with "-" between them');
export const namespaceGlob = matching("[-a-z0-9*?]+", 'a namespace\'s name, in which "*" and "?" are wildcards');
export const objectGlob = matching(
  "(?:[A-Z*][-A-Za-z0-9*]*/)?[-a-z0-9*]+/[^/\\s?]+",
  'NAMESPACE/NAME or Kind/NAMESPACE/NAME, in which "*" is a wildcard',
);
export const finalizerName = matching(`${DNS_SUBDOMAIN}/${NAME}`, "a domain and a name, such as example.com/cleanup");
export const groupName = matching(`|${DNS_SUBDOMAIN}`, "an API group without its version, such as apps or example.com");
export const versionName = matching("[a-z][-a-z0-9]{0,62}", "an API version without its group, such as v1 or v1alpha1");
export const kindName = matching("[A-Za-z][-A-Za-z0-9]{0,62}", "the name of a kind, such as Deployment");
export const pluralName = matching(DNS_LABEL, "a lower-case plural, such as deployments");
