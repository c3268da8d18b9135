// What a chart is told where there is no cluster to ask. Helm's own answer changes with the build of Helm.
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import semver from "semver";
import { parse } from "yaml";
import { asText, getKey } from "../../common/json.ts";
import { KINDS } from "../../kube/builtin-kinds.generated.ts";
import type { Capabilities } from "../../kube/capabilities.ts";
import { apiVersionOf } from "../../kube/objects.ts";
import { CHART_FILE } from "./helm-packages.ts";

/** The Kubernetes that the built-in kinds are from, and that children are checked against. */
const ASSUMED_MINOR = 34;

/** No cluster can be wrong for the chart, so the version is the nearest that its `kubeVersion` allows. */
export async function assumedCapabilities(chartFolder: string): Promise<Capabilities> {
  const range = (await constraintOf(chartFolder)).replaceAll(",", " ");
  const nearestFirst = Array.from({ length: 100 }, (_, minor) => minor)
    .sort((a, b) => Math.abs(a - ASSUMED_MINOR) - Math.abs(b - ASSUMED_MINOR)).map((minor) => `1.${minor}.0`);
  const lowest = semver.validRange(range, { loose: true }) && semver.minVersion(range, { loose: true })?.version;
  const version = nearestFirst.find((one) => semver.satisfies(one, range, { loose: true })) || lowest ||
    nearestFirst[0];
  const apiVersions = KINDS.flatMap(([group, version, kind]) => {
    const name = apiVersionOf({ group, version });
    return [name, `${name}/${kind}`];
  });
  return { kubeVersion: `v${version}`, apiVersions };
}

async function constraintOf(chartFolder: string): Promise<string> {
  try {
    const text = await readFile(join(chartFolder, CHART_FILE), "utf8");
    return asText(getKey(parse(text, { schema: "failsafe", uniqueKeys: false, logLevel: "error" }), "kubeVersion"));
  } catch {
    // Helm will say what is wrong with the file.
    return "";
  }
}
