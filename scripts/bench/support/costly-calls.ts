// The calls that make each template function and condition operator work hardest, for arguments of a given size.
import type { Json, JsonObject } from "../../../src/common/json.ts";
import { ANY, type FieldType, listOf, mapOf, STRING } from "../../../src/kube/field-type.ts";
import { coerce } from "../../../src/schema/coerce.ts";
import { OPERATOR_NAMES, passes } from "../../../src/expression/conditions.ts";
import { compileKatalogTemplate, KUBERNETES_FUNCTIONS } from "../../../src/expression/functions.ts";
import { FUNCTIONS } from "../../../src/template/functions/mod.ts";
import type { Budget } from "../../../src/template/mod.ts";
import type { Kind, TemplateFunction } from "../../../src/template/signature.ts";

export interface Call {
  /** Names the inputs. */
  readonly label: string;
  run(budget: Budget): unknown;
}

type Inputs = Record<string, Json>;

function times<T>(count: number, make: (index: number) => T): T[] {
  return Array.from({ length: Math.max(1, Math.floor(count)) }, (_, index) => make(index));
}

/** Distinct, and in no order. */
function scattered(index: number): string {
  return (Math.imul(index + 1, 2654435761) >>> 0).toString(36);
}

/** A text that takes about `bytes` as JSON. It is flat, as a parsed CR's are. */
function filled(bytes: number, unit: string, start = "", end = ""): string {
  const count = Math.ceil(bytes / (new TextEncoder().encode(JSON.stringify(unit)).length - 2));
  return JSON.parse(JSON.stringify(start + unit.repeat(count) + end));
}

function texts(bytes: number): Inputs {
  const units = [
    "a",
    "aB",
    " ",
    "a ",
    "A ",
    ".",
    "\n",
    "<",
    '"',
    "\x01",
    "é",
    "İ",
    "ΐ",
    "世",
    "😀",
    "1",
    "0",
    "a/",
    "/",
    "%%",
    "YWFh",
  ];
  return {
    ...Object.fromEntries(units.map((unit) => [JSON.stringify(unit), filled(bytes, unit, "", "b")])),
    base64: filled(bytes, "5LiW"),
    "dots in a path": filled(bytes / 2, "a/") + filled(bytes / 2, "b/../"),
    "b amid a": filled(bytes / 4, "a", "", "b") + filled(bytes / 4, "a"),
  };
}

function maps(bytes: number): Inputs {
  const keyed = (count: number, key: (index: number) => string) =>
    JSON.parse(JSON.stringify(Object.fromEntries(times(count, (index) => [key(index), 1]))));
  return {
    "many keys": keyed(bytes / 11, scattered),
    "numbers as keys": keyed(bytes / 13, (index) => `${parseInt(scattered(index), 36) >>> 4}`),
    "keys that start alike": keyed(bytes / 500, (index) => "k".repeat(490) + scattered(index)),
    "maps in a map": Object.fromEntries(times(bytes / 20, (index) => [scattered(index), { a: 1 }])),
    "deep map": times(190, String).reduce<Json>((a) => ({ a, b: 1 }), filled(bytes, "a")),
    "deep lines": times(190, String).reduce<Json>((a) => ({ a, b: 1 }), filled(bytes / 100, "a\n")),
    "conditions": { apiVersion: "v1", kind: "A", metadata: {}, status: { conditions: times(bytes / 3, () => ({})) } },
  };
}

function lists(bytes: number): Inputs {
  return {
    ones: times(bytes / 2, () => 1),
    decimals: times(bytes / 19, (index) => 1e-300 / (index + 3)),
    words: times(bytes / 9, scattered),
    "words that start alike": times(bytes / 500, (index) => "k".repeat(490) + scattered(index)),
    "long words": times(bytes / 17_000, (index) => filled(Math.min(bytes, 17_000), "k", "", `${1000 + index}`)),
    "empty lists": times(bytes / 3, () => []),
    "small maps": times(bytes / 14, (index) => ({ [scattered(index)]: 1 })),
  };
}

function yamlTexts(bytes: number): Inputs {
  const lines = [
    "- 1\n",
    "\n",
    "#\n",
    " #\n",
    "a\n",
    "- !x 1\n",
    "---\n",
    "%A\n",
    "? a\n",
    "- - - - - a\n",
    "- &a b\n",
  ];
  const flow = ["1,", "[],", "{a},", "a: b,", ",", "[", "]", '"a",', "\n", "&a ", "!a "];
  return {
    ...Object.fromEntries(lines.map((line) => [JSON.stringify(line), filled(bytes, line, "", "a")])),
    ...Object.fromEntries(flow.map((item) => [`[${JSON.stringify(item)}]`, filled(bytes, item, "[", "]")])),
    keys: times(bytes / 12, (index) => `${scattered(index)}: v\n`).join(""),
    "comments in a map": filled(bytes, "  #\n\n", "a:\n  b: 1\n", "c: 1"),
    "comments before a value": filled(bytes, "\n\n #", "a:", "\n c"),
    dashes: filled(bytes, "- "),
    folded: filled(bytes, "\n", "a: >\n", " a"),
    "bad escapes": filled(bytes, "\\q", '"', '"'),
    aliases: `a: &a [${filled(bytes / 2, "1,")}]\nb: [${filled(bytes / 2, "*a,")}]`,
    merges: `a: &a {${times(bytes / 20, scattered)}}\nb: [${filled(bytes / 2, "{<<: *a},")}]`,
    digits: filled(bytes, "1"),
  };
}

function jsonTexts(bytes: number): Inputs {
  const values = Object.entries({ ...lists(bytes), ...maps(bytes) });
  return {
    ...Object.fromEntries(values.map(([name, value]) => [name, JSON.stringify(value)])),
    "with a long integer": filled(bytes, "1,", "[", "12345678901234567890]"),
    "long integers": filled(bytes, `${"9".repeat(300)},`, "[", "1]"),
    brackets: filled(bytes, "["),
    digits: filled(bytes, "1"),
  };
}

const PATTERNS: readonly string[] = [
  ...["", "a", "b", ".", "^[a-z]+$", "(a*)*c", "(a)*", "a*c|a", "(?i)\\pL+\\b!", "(?:.?){1000}!", "[ab]*a[ab]{200}c"],
  ...[10, 18, 500].map((count) => "a{1000}".repeat(count)),
  ...[100, 1000].flatMap((count) => ["\\pL|".repeat(count), `[${"\\pL".repeat(count)}]`, "(a)".repeat(count)]),
  ...[4, 200].map((count) => `(?i)${"[B-\\x{1E942}]".repeat(count)}`),
  `^${times(450, (index) => `${String.fromCharCode(300 + 2 * index)}?`).join("")}$`,
  `(?i)${"\\W".repeat(2000)}`,
  `[${"[:".repeat(2000)}`,
];

const FORMATS = ["%v", "%q", "%+q", "%#q", "% #x", "%9s", "%.999999s", "%999999v", "%.300f", "%e", "%.17g", "%d", "%c"];

function labelled(values: readonly string[]): Inputs {
  return Object.fromEntries(values.map((value) => [`${value.slice(0, 16)} (${value.length})`, value]));
}

/** The first arguments that mean something to a function that reads a language of its own. */
function ownInputs(name: string, bytes: number): Inputs {
  if (name === "fromYaml") return yamlTexts(bytes);
  if (name === "fromJson") return jsonTexts(bytes);
  if (/^regex(?!Quote)/.test(name)) return labelled(PATTERNS);
  if (name === "printf") return labelled([...FORMATS, filled(bytes, "%[1]v"), filled(bytes, "0", "%", "v")]);
  if (name.startsWith("cron")) {
    return labelled([filled(bytes, "1,", "", "1 * * * *"), filled(bytes, "dec,", "* * * ", "1 *")]);
  }
  if (name === "semver") return labelled(["1.2.3", filled(200, "a.", "1.2.3-", "a")]);
  return name === "semverCompare" ? labelled([filled(250, "^1 "), times(50, (index) => `~${index}`).join("||")]) : {};
}

/** What the other arguments are, while one is costly. */
function plainArguments(name: string, kind: Kind): Json[] {
  if (kind === "list" || kind === "map") return [kind === "list" ? [1] : { a: 1 }];
  if (kind === "count") return [-1, 1, 20_000];
  if (kind === "number") return [3];
  return name === "semverCompare" ? ["1.2.3"] : kind === "string" ? ["a", "ab", ""] : ["a"];
}

const NUMBERS: Inputs = { "a tiny number": 1.2345e-300, "a large integer": 9007199254740993n, "a count": 200_000 };

/** The functions, without their aliases. */
export const DEFINITIONS: ReadonlyMap<string, TemplateFunction> = new Map(
  [...FUNCTIONS, ...Object.entries(KUBERNETES_FUNCTIONS)]
    .filter(([, definition], index, all) => all.findIndex(([, other]) => other === definition) === index),
);

const STATEMENTS: Readonly<Record<string, string>> = {
  "an action": "{{ .v0 }}.",
  "a typed result": "{{ .v0 }}",
  "range": "{{ range $k, $v := .v0 }}{{ end }}",
  "if": "{{ if and .v0 .v0 }}{{ end }}",
  "variables": "{{ $a := .v0 }}{{ range 99 }}{{ $b := $a }}{{ $a = $b }}{{ end }}",
  "include": '{{ define "t" }}{{ . }}.{{ end }}{{ $a := include "t" .v0 }}',
};

const TYPES: Readonly<Record<string, FieldType>> = {
  quantity: { type: "quantity" },
  number: { type: "number" },
  strings: listOf(STRING),
  lists: listOf(listOf(ANY)),
  labels: mapOf(STRING),
};

/** Everything that spends a budget, by name, with its calls. */
export function* costlyCalls(bytes: number, only = /./): Iterable<[name: string, calls: Call[]]> {
  const [text, map, list] = [texts(bytes), maps(bytes), lists(bytes)];
  const anything = { ...text, ...map, ...list, ...NUMBERS };
  const digits = { ...NUMBERS, digits: filled(bytes, "0", "0."), spaces: filled(bytes, " ", "", "1") };
  const byKind: Partial<Record<Kind, Inputs>> = {
    string: text,
    map,
    list,
    number: digits,
    count: digits,
  };
  const each = (inputs: Inputs, run: (value: Json, budget: Budget) => unknown): Call[] =>
    Object.entries(inputs).map(([label, value]) => ({ label, run: (budget) => run(value, budget) }));

  function callsOf(name: string, { parameters, rest }: TemplateFunction): Call[] {
    const kinds = rest ? [...parameters, rest, ...name === "dict" ? [rest] : []] : parameters;
    const template = compileKatalogTemplate(
      `{{ $_result := .v${kinds.length - 1} | ${name} ${kinds.slice(1).map((_, at) => `.v${at}`).join(" ")} }}`,
    );
    const plain = (at: number, variant: number) =>
      plainArguments(name, kinds[at]!).at(variant) ?? plainArguments(name, kinds[at]!)[0]!;
    const calls = new Map<string, Call>();
    function add(costly: Record<number, [string, Json]>, variant = 0): void {
      const args = kinds.map((_, at): [string, Json] =>
        costly[at] ?? [JSON.stringify(plain(at, variant)), plain(at, variant)]
      );
      const data: JsonObject = Object.fromEntries(args.map(([, value], at) => [`v${at}`, value]));
      const label = args.map(([label]) => label).join(", ");
      calls.set(label, { label, run: (budget) => template.value(data, budget) });
    }
    const inputsOf = (at: number) => Object.entries(byKind[kinds[at]!] ?? anything);
    add({});
    kinds.forEach((kind, at) => {
      for (const input of inputsOf(at)) {
        for (const variant of [0, 1, 2]) add({ [at]: input }, variant);
        add(Object.fromEntries(kinds.flatMap((other, place) => other === kind ? [[place, input]] : [])));
      }
    });
    if (kinds[0] === "string") add({ 0: ["b amid a", text["b amid a"]!], [kinds.length - 1]: ['"a"', text['"a"']!] });
    for (const own of Object.entries(ownInputs(name, bytes))) {
      add({ 0: own });
      const others = kinds.length === 1
        ? []
        : name === "printf"
        ? inputsOf(1)
        : inputsOf(1).filter(([label]) => /"(a|世)"/.test(label));
      for (const other of others) add({ 0: own, 1: other });
    }
    return [...calls.values()];
  }

  for (const [name, definition] of DEFINITIONS) if (only.test(name)) yield [name, callsOf(name, definition)];
  for (const [name, source] of Object.entries(STATEMENTS).filter(([name]) => only.test(name))) {
    const template = compileKatalogTemplate(source);
    yield [name, each(anything, (v0, budget) => template.value({ v0 }, budget))];
  }
  for (const name of OPERATOR_NAMES.filter((name) => only.test(`operator ${name}`))) {
    yield [`operator ${name}`, [
      ...each({ ...anything, ...digits }, (value, budget) => passes(name, value, "ab", budget)),
      ...each(anything, (value, budget) => passes(name, text['"a"']!, value, budget)),
    ]];
  }
  for (const [name, type] of Object.entries(TYPES).filter(([name]) => only.test(`conversion to ${name}`))) {
    yield [`conversion to ${name}`, each({ ...anything, ...digits }, (value, budget) => coerce(value, type, budget))];
  }
}
