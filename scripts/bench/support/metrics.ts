import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import type { ControlPlane } from "../../../src/tools/local-cluster/control-plane.ts";
import { sum } from "./statistics.ts";

/** The sum of a metric's series that have these labels, in Prometheus text. */
export function sumSeries(text: string, name: string, labels: Record<string, string>): number {
  const pairs = Object.entries(labels).map(([key, value]) => `${key}="${value}"`);
  const series = text.split("\n").filter((line) => {
    const [metric, ...parts] = line.split(/[{,}]| (?=\S+$)/);
    return metric === name && pairs.every((pair) => parts.includes(pair));
  });
  return sum(series.map((line) => Number(line.slice(line.lastIndexOf(" ")))));
}

/** How many requests with these labels the API server has answered, for any client. */
export async function requestsServed(plane: ControlPlane, labels: Record<string, string>): Promise<number> {
  return sumSeries(await apiServerMetrics(plane), "apiserver_request_total", labels);
}

export async function apiServerMetrics(plane: ControlPlane): Promise<string> {
  // With no HOME, kubectl would keep its cache in the current folder.
  const cache = `--cache-dir=${join(plane.directory, "kubectl-cache")}`;
  const args = [`--kubeconfig=${plane.kubeconfig}`, cache, "get", "--raw=/metrics"];
  const { stdout } = await promisify(execFile)(plane.kubectl, args, { maxBuffer: 2 ** 26, env: {} });
  return stdout;
}
