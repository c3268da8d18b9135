import type { TemplateFunction } from "../signature.ts";
import { BUILT_INS } from "./built-ins.ts";
import { CRON } from "./cron.ts";
import { ENCODINGS } from "./encodings.ts";
import { LISTS } from "./lists.ts";
import { LOGIC } from "./logic.ts";
import { MAPS } from "./maps.ts";
import { NUMBERS } from "./numbers.ts";
import { RANDOM } from "./random.ts";
import { REGEXES } from "./regex.ts";
import { STRINGS } from "./strings.ts";
import { VERSIONS } from "./versions.ts";

const ALIASES = {
  toLower: "lower",
  toUpper: "upper",
  trimSpace: "trim",
  toInt: "int",
  int64: "int",
  toFloat: "float64",
  toBase64: "b64enc",
  fromBase64: "b64dec",
  split: "splitList",
  push: "append",
  mustFromJson: "fromJson",
  mustToJson: "toJson",
  fromJsonArray: "fromJson",
  fromYamlArray: "fromYaml",
};

const FAMILIES = [BUILT_INS, CRON, ENCODINGS, LISTS, LOGIC, MAPS, NUMBERS, RANDOM, REGEXES, STRINGS, VERSIONS];
const named = new Map(FAMILIES.flatMap((family) => Object.entries(family)));

/** All but `and`, `or` and `include`, which the compiler handles because they control evaluation. */
export const FUNCTIONS: ReadonlyMap<string, TemplateFunction> = new Map([
  ...named,
  ...Object.entries(ALIASES).map(([alias, name]) => [alias, named.get(name)!] as const),
]);
