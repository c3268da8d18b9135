import { asObject, asText, type Json, type JsonObject } from "../common/json.ts";

/** `$$` is an escaped dollar. */
const REFERENCE = /\$\$|\$\(([^)]*)\)/g;

/**
 * A container gets the same values from the result, in which no name is repeated. The last of a name wins. An earlier
 * one that a `$(NAME)` reads stays, under another name.
 */
export function withoutRepeatedVariables(env: readonly Json[]): Json[] {
  const names = env.map((variable) => asObject(variable).name);
  if (new Set(names).size === names.length) return [...env];
  // By name. A value that is replaced keeps its place.
  const variables = new Map<string, JsonObject>();
  const renamed = new Map<string, string>();
  const last = new Map(names.map((name, index) => [asText(name), index]));
  const read = new Set(env.flatMap((variable) => referencesIn(asObject(variable))));
  for (const [index, item] of env.entries()) {
    const variable = withReferences(asObject(item), renamed);
    const name = asText(variable.name);
    renamed.delete(name);
    if (last.get(name) !== index && read.has(name)) renamed.set(name, `${name}_BEFORE_${index + 1}`);
    // One that reads others must stay after them.
    if (referencesIn(variable).length > 0) variables.delete(name);
    variables.set(renamed.get(name) ?? name, { ...variable, name: renamed.get(name) ?? name });
  }
  const used = new Set([...variables.values()].flatMap(referencesIn));
  return [...variables].flatMap(([name, variable]) => last.has(name) || used.has(name) ? [variable] : []);
}

function referencesIn({ value }: JsonObject): string[] {
  return [...asText(value).matchAll(REFERENCE)].flatMap(([, name]) => name ?? []);
}

function withReferences(variable: JsonObject, renamed: ReadonlyMap<string, string>): JsonObject {
  if (typeof variable.value !== "string") return variable;
  const value = variable.value.replace(REFERENCE, (text, name) => renamed.has(name) ? `$(${renamed.get(name)})` : text);
  return { ...variable, value };
}
