import { execFile } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { readFile, writeFile } from "node:fs/promises";
import { request } from "node:https";
import { join } from "node:path";
import process from "node:process";
import { text } from "node:stream/consumers";
import { after } from "node:test";
import { parseJson, stringifyJson } from "../../src/common/json.ts";
import { kubeconfigText } from "../../src/tools/local-cluster/configuration.ts";
import { startSandbox } from "../../src/tools/local-cluster/sandbox.ts";
import { eventually } from "./eventually.ts";

/** The cluster that `deno task test` shares between files, or else one that lasts as long as this file. */
export async function useCluster() {
  const shared = process.env.ORK_TEST_CLUSTER;
  if (shared) return handleFor(JSON.parse(await readFile(shared, "utf8")));
  const cluster = await ownCluster({ auditLog: true });
  after(() => cluster.stop());
  return cluster;
}

/** A cluster for tests that disturb it. It takes `startControlPlane`'s options, and the caller must `stop` it. */
export async function ownCluster(options = {}) {
  const plane = await startSandbox(options);
  return { ...plane, ...handleFor(plane) };
}

function scopeOf(namespace) {
  return namespace ? [`--namespace=${namespace}`] : [];
}

/** `kubectl` is a function here, and the program's path is `kubectlPath`. */
function handleFor({ server, kubeconfig, kubectl: kubectlPath, directory, caPem, adminToken, auditLog }) {
  function kubectl(args, { input = "", allowFailure = false } = {}) {
    const flags = [`--kubeconfig=${kubeconfig}`, `--cache-dir=${join(directory, "kubectl-cache")}`];
    return new Promise((resolve, reject) => {
      const child = execFile(kubectlPath, [...flags, ...args], { maxBuffer: 2 ** 28 }, (error, stdout, stderr) => {
        const code = error ? error.code : 0;
        if (code === 0 || (allowFailure && typeof code === "number")) resolve({ stdout, stderr, code });
        else reject(new Error(`kubectl ${args.join(" ")} failed: ${stderr || error.message}`));
      });
      // kubectl may exit without reading its input; its exit code tells the story.
      child.stdin.on("error", () => {}).end(input);
    });
  }

  /**
   * Takes YAML text, an object or a list of objects. The server refuses unknown fields in an apply by itself, and
   * kubectl's own check would have it merge the schemas of every test's CRDs, which takes up to half a minute.
   */
  function apply(manifests, namespace) {
    const input = typeof manifests === "string"
      ? manifests
      : stringifyJson({ apiVersion: "v1", kind: "List", items: [manifests].flat() });
    const flags = ["--server-side", "--force-conflicts", "--validate=false", "--filename=-"];
    return kubectl(["apply", ...flags, ...scopeOf(namespace)], { input });
  }

  /** kubectl fails, and doesn't wait, if it sees the CRD before that has any condition. */
  function untilEstablished(crd) {
    return eventually(() => kubectl(["wait", "--for=condition=Established", `crd/${crd}`]));
  }

  /** Until then, kubectl's validation of a new kind falls back on the merged schemas. */
  function untilPublished(apiVersion) {
    return eventually(() => kubectl(["get", `--raw=/openapi/v3/apis/${apiVersion}`]));
  }

  async function get(kind, name, namespace) {
    const flags = ["--output=json", "--show-managed-fields", "--ignore-not-found"];
    const { stdout } = await kubectl(["get", kind, name, ...scopeOf(namespace), ...flags]);
    return stdout.trim() ? parseJson(stdout) : undefined;
  }

  /** For what nearly every test does, since starting kubectl costs many times more than the request. */
  async function post(path, object) {
    const headers = { authorization: `Bearer ${adminToken}`, "content-type": "application/json" };
    const sent = request(`${server}${path}`, { method: "POST", ca: caPem, agent: false, headers });
    const [response] = await once(sent.end(JSON.stringify(object)), "response");
    const reply = await text(response);
    if (response.statusCode !== 201) throw new Error(`POST ${path} failed: ${reply}`);
  }

  async function namespace(prefix, { manualPods = false } = {}) {
    const name = `${prefix}-${randomBytes(4).toString("hex")}`;
    const labels = manualPods ? { "sandbox.orkestra.orkspace.io/pods": "manual" } : {};
    await post("/api/v1/namespaces", { apiVersion: "v1", kind: "Namespace", metadata: { name, labels } });
    return name;
  }

  /** The path of a kubeconfig that acts as an existing ServiceAccount. */
  async function serviceAccountKubeconfig(namespace, name) {
    const { stdout } = await kubectl(["create", "token", name, `--namespace=${namespace}`]);
    const path = join(directory, `${namespace}.${name}.kubeconfig`);
    await writeFile(path, kubeconfigText({ server, caPem }, stdout.trim(), namespace), { mode: 0o600 });
    return path;
  }

  const data = { server, kubeconfig, kubectlPath, directory, caPem, adminToken, auditLog };
  return { ...data, kubectl, apply, untilEstablished, untilPublished, get, namespace, serviceAccountKubeconfig };
}
