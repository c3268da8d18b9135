// The compiled form of everything in a Katalog that is evaluated against a CR.
import type { Json } from "../common/json.ts";
import type { ScalarNode, SourceNode } from "../katalog/source.ts";
import { RANDOM_FUNCTIONS, type Template } from "../template/mod.ts";
import type { Place } from "./errors.ts";

export type Path = readonly string[];

interface Located extends Place {
  /** The paths that it may read, with each variable's own reads added, and a loop's in place of its names. */
  readonly reads: readonly Path[];
}

export type Value = Literal | Templated | PathLookup | ListValue | MapValue;

export interface Literal extends Located {
  readonly kind: "literal";
  readonly value: Json;
  /** What a string field gets in place of `value`. */
  readonly text?: string;
}

/** `liveAliases` are the variables and loop names that it reads and that stand for other objects. */
export interface Templated extends Located {
  readonly kind: "template";
  readonly template: Template;
  readonly node: ScalarNode;
  /** Set where only a part of the template's result is wanted. */
  readonly pick?: Path;
  readonly liveAliases: readonly Path[];
}

export interface PathLookup extends Located {
  readonly kind: "path";
  readonly path: Path;
  readonly liveAliases: readonly Path[];
}

export interface ListValue extends Located {
  readonly kind: "list";
  readonly items: readonly Value[];
}

export interface MapValue extends Located {
  readonly kind: "map";
  readonly entries: readonly { readonly key: string | Templated; readonly value: Value }[];
  readonly when: readonly Condition[];
  readonly forEach?: Loop;
}

export interface Condition extends Located {
  readonly written: SourceNode;
  readonly subject: Value;
  /** All must hold. With none, the subject is judged by Go's truth. */
  readonly tests: readonly { readonly operator: string; readonly operand?: Value }[];
  /** For a condition on the time: which one. Its subject is then the window or the days. */
  readonly clock?: "time" | "dayOfWeek";
  readonly isNegated?: boolean;
  /** `for`. The key is the same for the same condition in any revision, so that an edit elsewhere resets nothing. */
  readonly lasting?: { readonly duration: Value; readonly key: string };
}

/** `when` and `anyOf`. */
export interface Guard {
  readonly when: readonly Condition[];
  readonly anyOf: readonly Condition[];
}

export interface Loop {
  readonly over: Value;
  readonly as?: string;
}

/** Whether a path leads into other objects or the answers of calls, whose values may come and go. */
export function isLivePath(path: Path): boolean {
  return path.length === 0 || path[0] === "children" || path[0] === "cross" || path[0] === "external";
}

type Reader = Pick<Located, "reads"> | undefined;

/** Pass a list as it is: one from a Katalog can be too long to spread into arguments. */
export function readsOf(...parts: (Reader | readonly Reader[])[]): Path[] {
  return parts.flat().flatMap((part) => part?.reads ?? []);
}

export function isUnguarded({ when, anyOf }: Guard): boolean {
  return when.length + anyOf.length === 0;
}

export function guardReads(guard: Guard): Path[] {
  return readsOf(guard.when, guard.anyOf);
}

/** The part of `value` at `path`, or undefined if it plainly has none. */
export function partOf(value: Value | undefined, path: Path): Value | undefined {
  const [key, ...rest] = path;
  if (!value || key === undefined) return value;
  if (value.kind === "map") return partOf(value.entries.find((entry) => entry.key === key)?.value, rest);
  if (value.kind !== "template") return undefined;
  return { ...value, field: [value.field, ...path].join("."), pick: [...value.pick ?? [], ...path] };
}

export function literalText(value: Value | undefined): string | undefined {
  return value?.kind === "literal" ? value.text : undefined;
}

export function templatesIn(value: Value | undefined): Templated[] {
  if (value?.kind === "template") return [value];
  if (value?.kind === "list") return value.items.flatMap(templatesIn);
  if (value?.kind !== "map") return [];
  return value.entries.flatMap(({ key, value }) => [...typeof key === "string" ? [] : [key], ...templatesIn(value)]);
}

export function callsRandom(value: Value | undefined): boolean {
  return templatesIn(value).some(({ template }) => !template.calls.isDisjointFrom(RANDOM_FUNCTIONS));
}
