// A shorthand's map of variables has no order, and its own container and its claims' mounts have fixed places. Where
// order means nothing, the running pod's is kept, since another would restart it.
import { asList, asText, getKey, type Json, type JsonObject } from "../../common/json.ts";

export function containerInOrderOf(running: JsonObject | undefined, container: JsonObject): JsonObject {
  const env = inOrderOf(running?.env, container.env, "name");
  const keepsReferences = referencesOf(container.env).isSubsetOf(referencesOf(env));
  return {
    ...container,
    env: keepsReferences ? env : container.env,
    volumeMounts: inOrderOf(running?.volumeMounts, container.volumeMounts, "mountPath"),
  };
}

/** New items go last. */
export function inOrderOf(model: Json | undefined, items: Json | undefined, key: string): Json | undefined {
  if (!Array.isArray(items)) return items;
  const positions = new Map(asList(model).map((item, position) => [getKey(item, key), position]));
  const positionOf = (item: Json) => positions.get(getKey(item, key)) ?? positions.size;
  return items.toSorted((a, b) => positionOf(a) - positionOf(b));
}

/** Each `$(NAME)` that finds its variable, which has to come earlier. */
function referencesOf(env: Json | undefined): Set<string> {
  const names = new Set<string>();
  return new Set(
    asList(env).flatMap((variable) => {
      const name = asText(getKey(variable, "name"));
      const read = [...asText(getKey(variable, "value")).matchAll(/\$\(([^)]*)\)/g)].map(([, other]) => other!);
      const found = read.filter((other) => names.has(other)).map((other) => `${name} ${other}`);
      names.add(name);
      return found;
    }),
  );
}
