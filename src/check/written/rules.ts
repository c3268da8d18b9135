// The words that the tables of rules are written in. Each refuses only what is wrong for every CR.
import { isObject } from "../../common/json.ts";
import { suggestion } from "../../common/suggest.ts";
import { typeOfKey } from "../../kube/field-type.ts";
import { mayPass } from "./draft.ts";
import { type Part, show } from "./part.ts";

export type Rule = (part: Part) => void;

/** By field, or by a dotted path. Those under `self` are about the whole object. */
export type FieldRules = Readonly<Record<string, Rule | readonly Rule[]>>;

/** By the name of a built-in definition. */
export type RuleTable = Readonly<Record<string, FieldRules>>;

export interface Format {
  readonly words: string;
  test(text: string): boolean;
  /** What to try in a hole, where a letter and nothing don't stand for all that could fit. */
  readonly fillers?: string[];
}

export function fields(rules: FieldRules): Rule {
  const rows = Object.entries(rules).map(([key, list]) =>
    [key === "self" ? [] : key.split("."), [list].flat()] as const
  );
  return (part) => {
    for (const [path, list] of rows) {
      const field = part.below(path);
      for (const rule of list) rule(field);
    }
  };
}

export const required: Rule = (part) => part.require();

export function needs(...keys: string[]): FieldRules {
  return Object.fromEntries(keys.map((key) => [key, required]));
}

/** For each item of a list, or each value of a map. */
export function each(...rules: Rule[]): Rule {
  return (part) => [...part.items, ...part.entries].forEach((item) => rules.forEach((rule) => rule(item)));
}

export function text({ words, test, fillers }: Format): Rule {
  return (part) => {
    if (part.isSet && typeof part.value === "string" && !mayPass(part.value, test, fillers)) part.expect(words);
  };
}

export function keys({ words, test, fillers }: Format): Rule {
  return each((entry) => {
    if (mayPass(entry.key, test, fillers)) return;
    entry.refuseKey(`has the key ${show(entry.key)}, which must be ${words}`);
  });
}

export function oneOf(...choices: string[]): Rule {
  return (part) => {
    if (!part.text || choices.includes(part.text)) return;
    const hint = suggestion(part.text, choices);
    part.expect(listed(choices, "or"), hint?.startsWith("Did") ? hint : undefined);
  };
}

export function range(least: number, most = Infinity): Rule {
  return (part) => {
    if (part.number === undefined || (part.number >= least && part.number <= most)) return;
    part.expect(most === Infinity ? `at least ${least}` : `from ${least} to ${most}`);
  };
}

/** Go can't tell a 0 from a number that is left out. */
export function unlessZero(rule: Rule): Rule {
  return (part) => part.is(0) || rule(part);
}

/** No two items of these lists have the same text under `key`. */
export function unique(key: string, ...lists: string[]): Rule {
  return (owner) => {
    const seen = new Set<string>();
    for (const part of lists.flatMap((list) => owner.at(list).items).map((item) => item.at(key))) {
      if (part.text && seen.has(part.text)) part.refuse(`repeats ${part.shown}, which must be unique`);
      if (part.text) seen.add(part.text);
    }
  };
}

export function atMostOne(...keys: string[]): Rule {
  return (part) => {
    const found = keys.filter((key) => part.at(key).isSet);
    if (found.length > 1) part.refuse(`has ${listed(found, "and")}, but takes only one of them`);
  };
}

export function atLeastOne(...keys: string[]): Rule {
  return (part) => {
    // A field that the table lacks may be a choice that a newer Kubernetes has added.
    if (!isObject(part.value) || part.entries.some(({ key }) => !typeOfKey(part.type, key))) return;
    if (keys.every((key) => part.at(key).isAbsent)) part.refuse(`needs ${listed(keys, "or")}`);
  };
}

export function exactlyOne(...keys: string[]): Rule[] {
  return [atLeastOne(...keys), atMostOne(...keys)];
}

/** What an object needs, or can't have, where `key` is one of `values`. Null stands for no value. */
export function where(key: string, values: (string | null)[], demands: { needs?: string[]; bars?: string[] }): Rule {
  return (part) => {
    const choice = part.at(key);
    if (!choice.is(...values)) return;
    const reason = `, since its ${key} is ${choice.isAbsent ? "not set" : choice.shown}`;
    for (const path of demands.needs ?? []) part.below(path.split(".")).require(reason);
    for (const barred of (demands.bars ?? []).map((path) => part.at(path))) {
      if (barred.isSet) barred.refuse(`must be left out${reason.replace("its", "the")}`);
    }
  };
}

function listed(words: readonly string[], conjunction: string): string {
  const quoted = words.map(show);
  return quoted.length < 2 ? quoted.join("") : `${quoted.slice(0, -1).join(", ")} ${conjunction} ${quoted.at(-1)}`;
}
