import { type Json, stringifyJson } from "../common/json.ts";
import { toYamlText } from "../common/yaml.ts";
import type { KubeObject } from "../kube/objects.ts";
import type { OutputFormat } from "./options.ts";

export function formatData(data: Json, format: OutputFormat): string {
  return format === "json" ? `${stringifyJson(data, 2)}\n` : toYamlText(data);
}

/** What kubectl can read: YAML documents, or a `List`. */
export function formatManifests(manifests: KubeObject[], format: OutputFormat): string {
  if (format === "json") return formatData({ apiVersion: "v1", kind: "List", items: manifests }, format);
  return manifests.map((manifest) => toYamlText(manifest)).join("---\n");
}

export function counted(count: number, one: string, many = `${one}s`): string {
  return `${count} ${count === 1 ? one : many}`;
}
