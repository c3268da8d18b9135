import { shortHash } from "../common/hash.ts";

interface NameRule {
  max: number;
  pattern: RegExp;
  words: string;
}

const LABEL: NameRule = {
  max: 63,
  pattern: /^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/,
  words: 'lower-case letters, digits and "-", with a letter or digit at each end',
};
const SUBDOMAIN: NameRule = {
  max: 253,
  pattern: /^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/,
  words: 'lower-case letters, digits, "-" and ".", with a letter or digit at each end',
};
const PATH_SEGMENT: NameRule = { max: 253, pattern: /^(?!\.\.?$)[^/%]+$/, words: 'any characters but "/" and "%"' };

const RULES = new Map<string, NameRule>([
  ["/Namespace", LABEL],
  ["apps/StatefulSet", LABEL],
  ["/Service", {
    max: 63,
    pattern: /^[a-z]([-a-z0-9]*[a-z0-9])?$/,
    words: 'lower-case letters, digits and "-", starting with a letter and ending with a letter or digit',
  }],
  ["batch/Job", { ...SUBDOMAIN, max: 63 }],
  ["batch/CronJob", { ...SUBDOMAIN, max: 52 }],
  ["networking.k8s.io/IPAddress", PATH_SEGMENT],
]);

function ruleFor(groupKind: string): NameRule {
  const loose = /^(rbac\.authorization|certificates|apiregistration)\.k8s\.io\//.test(groupKind);
  return RULES.get(groupKind) ?? (loose ? PATH_SEGMENT : SUBDOMAIN);
}

function follows(name: string, rule: NameRule): boolean {
  return name.length <= rule.max && rule.pattern.test(name);
}

/** What a name of this kind must be, if `name` isn't that. */
export function nameProblem(name: string, groupKind: string): string | undefined {
  const rule = ruleFor(groupKind);
  return follows(name, rule) ? undefined : `use at most ${rule.max} characters: ${rule.words}`;
}

/** `name` if it is valid for the kind; otherwise a valid one, with a hash that keeps distinct names distinct. */
export function fitName(name: string, groupKind: string): string {
  // A StatefulSet's pods are labelled with its name and a revision, which must fit in 63 characters together.
  return fit(name, groupKind === "apps/StatefulSet" ? { ...LABEL, max: 52 } : ruleFor(groupKind));
}

/** As `fitName`, for a DNS label, which is also a valid label value. */
export function fitLabel(name: string): string {
  return fit(name, LABEL);
}

function fit(name: string, rule: NameRule): string {
  if (follows(name, rule)) return name;
  const hash = shortHash(name).slice(0, 8);
  const words = name.toLowerCase().split(/[^a-z0-9]+/).filter(Boolean).join("-");
  const stem = rule.pattern.test(`${words}-${hash}`) ? words : `x-${words}`;
  return `${stem.slice(0, rule.max - hash.length - 1).replace(/-$/, "")}-${hash}`;
}
