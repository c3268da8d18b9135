// Reads one chart's releases from an index. `yaml`, which keeps positions, takes over ten times as long as `js-yaml`.
import { parentPort, workerData } from "node:worker_threads";
import { FAILSAFE_SCHEMA, loadAll, Type } from "js-yaml";
import { asList, asText, getKey, type Json } from "../../../../common/json.ts";
import type { IndexAnswer, IndexQuestion } from "../releases.ts";

/** Every scalar stays text, whatever its tag, so that a version such as 1.10 keeps its digits. */
const SCHEMA = FAILSAFE_SCHEMA.extend({
  implicit: [new Type("tag:yaml.org,2002:merge", { kind: "scalar", resolve: (text) => text === "<<" })],
  explicit: (["scalar", "sequence", "mapping"] as const).map((kind) => new Type("", { kind, multi: true })),
});

function answer({ index, chart }: IndexQuestion): IndexAnswer {
  let entries: Json | undefined;
  try {
    // With `json`, a key may be repeated.
    const [document] = loadAll(index, null, { schema: SCHEMA, json: true }) as Json[];
    entries = getKey(document, "entries");
  } catch {
    return "is not valid YAML";
  }
  if (entries === undefined) return "is not the index of a chart repository";
  return asList(getKey(entries, chart)).map((release) => ({
    version: asText(getKey(release, "version")),
    url: asText(asList(getKey(release, "urls"))[0]),
    digest: asText(getKey(release, "digest")),
  }));
}

parentPort?.postMessage(answer(workerData as IndexQuestion));
