import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import process from "node:process";
import { crdText, folderWith, katalogText, PATH } from "./git-support.ts";

export const COMPOSE = ["compose", "--output", "json"];

/** A chart whose Katalog has `workers` unless the values say otherwise. */
export function chartFiles(name, { version = "1.0.0", workers = 1, under = "." } = {}) {
  return {
    [`${under}/Chart.yaml`]: `apiVersion: v2\nname: ${name}\nversion: ${version}\n`,
    [`${under}/values.yaml`]: `workers: ${workers}\n`,
    [`${under}/crds/${name}.yaml`]: crdText(name),
    [`${under}/templates/katalog.yaml`]: katalogText(name, "{{ .Values.workers }}"),
    [`${under}/templates/other.yaml`]: "apiVersion: v1\nkind: ConfigMap\nmetadata: { name: other }\n",
  };
}

export function helm(args, env = {}) {
  const home = folderWith();
  const homes = { HELM_CACHE_HOME: home, HELM_CONFIG_HOME: home, HELM_DATA_HOME: home, KUBECONFIG: join(home, "none") };
  return execFileSync("helm", args, { env: { ...process.env, PATH, ...homes, ...env }, stdio: "pipe" });
}

export function packaged(name, options, into = folderWith()) {
  helm(["package", folderWith(chartFiles(name, options)), "--destination", into]);
  return join(into, `${name}-${options.version}.tgz`);
}

export function staticFiles(folder) {
  return (request, response) => {
    const path = join(folder, decodeURIComponent(new URL(request.url, "http://127.0.0.1").pathname));
    if (existsSync(path)) response.end(readFileSync(path));
    else response.writeHead(404).end();
  };
}

export function workersOf({ code, stdout, stderr }) {
  assert.equal(code, 0, stderr);
  return Object.fromEntries(JSON.parse(stdout).spec.crds.map(({ name, workers }) => [name, workers]));
}

/** `faults` pairs each import with its message. */
export function assertFaults({ code, stdout, stderr }, faults) {
  for (const [, message] of faults) assert.match(stderr, message);
  assert.equal(stderr.match(/Cannot import/g).length, faults.length, stderr);
  assert.deepEqual([code > 0, stdout], [true, ""]);
}
