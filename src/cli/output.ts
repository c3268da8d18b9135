import { type Json, stringifyJson } from "../common/json.ts";
import { toYamlText } from "../common/yaml.ts";
import type { OutputFormat } from "./options.ts";

export function formatData(data: Json, format: OutputFormat): string {
  return format === "json" ? `${stringifyJson(data, 2)}\n` : toYamlText(data);
}
