// A preview as text for people.
import { type Json, jsonEqual, stringifyJson } from "../../common/json.ts";
import { pluralOf as lowerCasePlural } from "../../katalog/schema/names.ts";
import { MASK } from "../../metadata/mask.ts";
import type { FieldChange } from "./fields.ts";
import { type Action, ACTIONS, type Group } from "./findings.ts";
import { rolloutLines } from "./format-rollout.ts";
import type { Preview } from "./preview.ts";

const MOST_NAMED = 3;
const MOST_FIELDS = 40;
const LONGEST_VALUE = 120;
/** How much of a long value is shown before the place where it starts to differ. */
const LEAD = 20;
const CONTROL = /\p{Cc}/gu;

const WORDS: Readonly<
  Record<Action, { sign: string; verb: string; total: string }>
> = {
  fail: { sign: "?", verb: "cannot plan", total: "not planned" },
  refuse: { sign: "!", verb: "refuse", total: "refused" },
  delete: { sign: "×", verb: "delete", total: "to delete" },
  operate: { sign: "*", verb: "operate on", total: "to operate on" },
  recreate: { sign: "±", verb: "recreate", total: "to recreate" },
  prune: { sign: "-", verb: "prune", total: "to prune" },
  "left-over": { sign: "=", verb: "leave over", total: "left over" },
  "let-go": { sign: "<", verb: "let go of", total: "to let go" },
  adopt: { sign: ">", verb: "adopt", total: "to adopt" },
  create: { sign: "+", verb: "create", total: "to create" },
  change: { sign: "~", verb: "change", total: "to change" },
  wait: { sign: "…", verb: "hold back", total: "waiting" },
};

export function formatPreview(preview: Preview): string {
  const notes = preview.notes.map((note) => `Note: ${note}`);
  const changing = preview.groups.filter(({ owners, already }) => owners > 0 && !already).map(({ entry }) => entry);
  const rollouts = preview.rollouts.map((plan) => rolloutLines(plan, changing.includes(plan.entry)));
  const blocks = [
    ...preview.groups.map(linesOf),
    ...notes.length > 0 ? [notes] : [],
    ...rollouts.filter((lines) => lines.length > 0),
    [summaryOf(preview)],
  ];
  // Objects and refusals may hold anything, and mustn't steer the terminal or forge a line.
  const escape = (character: string) => `\\x${character.charCodeAt(0).toString(16).padStart(2, "0")}`;
  return `${blocks.map((lines) => lines.map((line) => line.replace(CONTROL, escape)).join("\n")).join("\n\n")}\n`;
}

function linesOf({ entry, ownerKind, action, kind, already, owners, objects }: Group): string[] {
  const { sign, verb } = WORDS[action];
  const { fields = [], message, name, owner } = objects[0]!;
  const subject = ownerKind ? `${owners} ${owners === 1 ? ownerKind : pluralOf(ownerKind)}` : `Entry "${entry}"`;
  const names = objects.slice(0, MOST_NAMED).flatMap((object) => object.name ?? object.owner ?? []);
  const isUniform = objects.every((other) => other.message === message && jsonEqual(other.fields ?? [], fields));
  const details = [
    ...names.length > 0 ? [names.join(", ") + andMore(objects.length - names.length)] : [],
    ...isUniform ? [] : [`Each as for ${name ?? owner}:`],
    ...fields.slice(0, MOST_FIELDS).map(formatField),
    ...fields.length > MOST_FIELDS ? [`and ${fields.length - MOST_FIELDS} more fields, which -o json lists`] : [],
    ...message ? [message] : [],
  ];
  const head = `${sign} ${subject}: ${kind ? `${verb} ${kind}` : "wait"}${already ? " (already so)" : ""}`;
  return [head, ...details.map((line) => `    ${line}`)];
}

function andMore(count: number): string {
  return count > 0 ? ` and ${count} more` : "";
}

function pluralOf(kind: string): string {
  return [...lowerCasePlural(kind)].map((letter, at) => kind[at]?.toLowerCase() === letter ? kind[at] : letter).join(
    "",
  );
}

function formatField({ path, old, new: next, masked }: FieldChange): string {
  const textOf = (value: Json | undefined) =>
    value === undefined ? "(none)" : masked && value === MASK ? MASK : stringifyJson(value);
  const [before, after] = [textOf(old), textOf(next)];
  let common = 0;
  while (common < before.length && before[common] === after[common]) common++;
  const start = Math.max(before.length, after.length) > LONGEST_VALUE ? Math.max(0, common - LEAD) : 0;
  const cut = (text: string) =>
    `${start > 0 ? "…" : ""}${text.slice(start, start + LONGEST_VALUE)}${
      text.length > start + LONGEST_VALUE ? "…" : ""
    }`;
  return `${path}: ${cut(before)} → ${cut(after)}`;
}

function summaryOf({ groups, checked }: Preview): string {
  const totals = ACTIONS.flatMap((action) => {
    const count = groups.filter((group) => group.action === action && !group.already)
      .reduce((sum, { objects }) => sum + objects.length, 0);
    return count > 0 ? [`${count} ${WORDS[action].total}`] : [];
  });
  const scope = `${checked} ${checked === 1 ? "object" : "objects"} checked`;
  return totals.length > 0 ? `Plan: ${totals.join(", ")} (${scope})` : `No changes (${scope})`;
}
