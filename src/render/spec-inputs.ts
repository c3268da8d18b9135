// What a child that is never updated took from the CR's spec, so that a later change of it can be noticed.
import { startsWith } from "../common/field-path.ts";
import { shortHash } from "../common/hash.ts";
import { canonicalJson, type Json } from "../common/json.ts";
import { recover, RenderError } from "../expression/errors.ts";
import { evaluate, type Scope } from "../expression/evaluate.ts";
import { callsRandom, isLivePath, type Path, templatesIn, type Value } from "../expression/expression.ts";
import { ANY } from "../kube/field-type.ts";
import type { Budget } from "../template/mod.ts";
import { type Candidate, scopeOf } from "./candidates.ts";

const DIGITS = 4;
/** As many digests as fit in a label, after that of the templates. Further inputs share them. */
const MOST_DIGESTS = 13;

export interface SpecInputs {
  /** Identifies the templates. Values that came from other templates can't be compared. */
  readonly templates: string;
  readonly values: readonly { readonly fields: readonly string[]; readonly digest: string; readonly isNil: boolean }[];
}

/** Undefined if it reads nothing from the spec. */
export function specInputsOf(
  candidates: readonly Candidate[],
  ignore: readonly Path[],
  scope: Scope,
  budget: Budget,
): SpecInputs | undefined {
  const inputs = candidates.flatMap((candidate) => {
    const { data } = scopeOf(candidate, scope);
    const { body, patch } = candidate.declaration;
    const parts = [body, patch].flatMap((value) => value ? partsFromSpec(value, [], ignore) : []);
    return parts.map((part) => ({ part, value: valueOf(part, { data, budget, lenient: true }) }));
  });
  if (inputs.length === 0) return undefined;
  const sources = inputs.map(({ part }) => [
    part.reads.map((path) => path.join(".")),
    templatesIn(part).map(({ template }) => template.source),
  ]);
  return {
    templates: shortHash(JSON.stringify(sources)).slice(0, 8),
    values: [...Map.groupBy(inputs, (_, index) => index % MOST_DIGESTS).values()].map((group) => ({
      fields: group.flatMap(({ part }) => part.reads.filter(([root]) => root === "spec").map((path) => path.join("."))),
      digest: shortHash(canonicalJson(group.map(({ value }) => value))).slice(0, DIGITS),
      isNil: group.every(({ value }) => value === null),
    })),
  };
}

/** The label that a child is to have: the one that it has, unless that was made from other templates. */
export function inputsLabel({ templates, values }: SpecInputs, present: string | undefined): string {
  return present?.startsWith(`${templates}-`) ? present : `${templates}-${values.map(({ digest }) => digest).join("")}`;
}

/** The fields that have changed since the label was written. `mayGo` allows removing one, such as a first password. */
export function changedFields(inputs: SpecInputs, present: string | undefined, mayGo: boolean): string[] {
  const digests = inputsLabel(inputs, present).slice(inputs.templates.length + 1);
  const changed = inputs.values.filter(({ digest, isNil }, index) =>
    !digests.startsWith(digest, index * DIGITS) && !(mayGo && isNil)
  );
  return [...new Set(changed.flatMap(({ fields }) => fields))];
}

function partsFromSpec(value: Value, path: Path, ignore: readonly Path[]): Value[] {
  if (!value.reads.some(([root]) => root === "spec") || ignore.some((ignored) => startsWith(path, ignored))) return [];
  if (value.kind === "list") return value.items.flatMap((item, at) => partsFromSpec(item, [...path, `${at}`], ignore));
  if (value.kind === "map" && !value.forEach && value.when.length === 0) {
    return value.entries.flatMap(({ key, value }) =>
      typeof key === "string"
        ? partsFromSpec(value, [...path, key], ignore)
        : [key, value].flatMap((part) => partsFromSpec(part, path, ignore))
    );
  }
  const variesByItself = value.reads.some((read) => isLivePath(read) || read[0] === "hook" || read[0] === "status");
  return variesByItself || callsRandom(value) ? [] : [value];
}

function valueOf(part: Value, scope: Scope): Json {
  return recover(() => evaluate(part, ANY, scope) ?? null, RenderError, () => null);
}
