import { isAlias, isMap, isScalar, isSeq, parseDocument, type Scalar, type YAMLMap } from "yaml";
import { UserError } from "../../common/errors.ts";
import { entriesOf, isObject, type Json, type JsonObject, setKey } from "../../common/json.ts";
import { resolvePlainScalar } from "../../common/yaml.ts";
import { type Budget, measure } from "../budget.ts";

const MAX_DEPTH = 200;

/** Reads one document as kubectl would. The parser's own messages quote the text, so only the line is passed on. */
export function fromYaml(text: string, budget: Budget): Json {
  budget.step(text.length / 4);
  const document = parseDocument(text, { schema: "failsafe", uniqueKeys: false, prettyErrors: false });
  const [error] = document.errors;
  if (error) {
    throw new UserError(`The string is not valid YAML at line ${text.slice(0, error.pos[0]).split("\n").length}`);
  }
  const anchors = new Map<string, Json>();

  function read(node: unknown, depth: number): Json {
    if (depth > MAX_DEPTH) throw new UserError(`The YAML nests deeper than the limit of ${MAX_DEPTH} levels`);
    if (isAlias(node)) {
      const value = anchors.get(node.source);
      if (value === undefined) throw new UserError("The YAML has an alias with no anchor before it");
      measure(value, budget);
      return value;
    }
    if (!isScalar(node) && !isSeq(node) && !isMap(node)) return null;
    let value: Json;
    if (isSeq(node)) value = node.items.map((item) => read(item, depth + 1));
    else value = isMap(node) ? readMap(node, depth + 1) : readScalar(node);
    if (node.anchor) anchors.set(node.anchor, value);
    return value;
  }

  function readMap(node: YAMLMap, depth: number): JsonObject {
    const map: JsonObject = {};
    for (const pair of node.items) {
      const [key, value] = [read(pair.key, depth), read(pair.value, depth)];
      if (typeof key === "object") throw new UserError("The YAML has a key that is not a scalar");
      if (key === "<<" && isScalar(pair.key) && pair.key.type === "PLAIN") {
        for (const merged of Array.isArray(value) ? value.toReversed() : [value]) {
          if (!isObject(merged)) throw new UserError("The YAML merges something that is not a map");
          for (const [name, item] of entriesOf(merged)) setKey(map, name, item);
        }
      } else setKey(map, `${key}`, value);
    }
    return map;
  }

  return read(document.contents, 0);
}

function readScalar(node: Scalar): Json {
  const text = node.source ?? "";
  const typed = node.tag === undefined ? node.type === "PLAIN" : /:(?:int|float|bool|null)$/.test(node.tag);
  const value = typed ? resolvePlainScalar(text) : text;
  if (typeof value === "number" && !Number.isFinite(value)) {
    throw new UserError("The YAML has a number that is not finite");
  }
  return value;
}
