// Runs one scenario on a cluster of its own, and reads back what is there once it has settled.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdir, readdir, readFile, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import process from "node:process";
import { parseAllDocuments } from "yaml";
import { asList, getKey, getPath } from "../../src/common/json.ts";
import type { KubeObject } from "../../src/kube/objects.ts";
import { conditionOf, hasCondition } from "../../src/metadata/conditions.ts";
import { startSandbox } from "../../src/tools/local-cluster/sandbox.ts";
import { freeAddress, startServer } from "../bench/support/server-process.ts";
import { until } from "../bench/support/until.ts";
import { compact, identityOf, type Recording } from "./fixture.ts";
import { startRelay } from "./relay.ts";
import { HOME, type Scenario } from "./scenarios.ts";

/** A kind without a status shows that it has settled only by the lack of writes. */
const QUIET_MS = 3000;

export async function record(checkout: string, scenario: Scenario, signal: AbortSignal): Promise<Recording> {
  const { root, katalog, server, steps = [] } = scenario;
  const namespaces = [HOME, ...scenario.namespaces ?? []];
  const files = await filesOf(scenario);
  const samples = await samplesOf(scenario);
  const plane = await startSandbox({ signal });
  const stops: (() => unknown)[] = [() => plane.stop()];
  const kubectl = (args: readonly string[], input?: KubeObject[]) =>
    run(
      [plane.kubectl, `--kubeconfig=${plane.kubeconfig}`, `--cache-dir=${join(plane.directory, "cache")}`, ...args],
      input && JSON.stringify({ apiVersion: "v1", kind: "List", items: input }),
    );
  const get = async (args: readonly string[], input?: KubeObject[]) =>
    itemsOf(await kubectl(["get", ...args, "--output=json", "--show-managed-fields", "--ignore-not-found"], input));

  try {
    const relay = await startRelay(plane);
    stops.push(relay.stop);
    const kubeconfig = join(plane.directory, "relay.kubeconfig");
    await writeFile(kubeconfig, relay.kubeconfigText, { mode: 0o600 });

    // The port that the Katalog names may be taken.
    const origin = server && await startProgram(join(root, server.program), stops);
    for (const [path, text] of Object.entries(files)) {
      await mkdir(dirname(join(plane.directory, path)), { recursive: true });
      await writeFile(join(plane.directory, path), server ? text.replaceAll(server.origin, origin!) : text);
    }

    for (const name of namespaces) await kubectl(["create", "namespace", name]);
    const ork = [process.execPath, "run", "-A", `--config=${join(checkout, "deno.json")}`, join(checkout, "cli.ts")];
    const flags = [`--file=${join(plane.directory, katalog)}`, "--install-crds"];
    const account = [`--service-account-namespace=${HOME}`, "--service-account=operator"];
    const rbac = itemsOf(await run([...ork, "generate", "rbac", ...flags, ...account, "--output=json"]));
    const webhooks = await freeAddress();
    const reach = [`--kubeconfig=${kubeconfig}`, `--webhook-listen=${webhooks}`, `--webhook-url=https://${webhooks}`];
    const runtime = await startServer([...ork, "run", ...flags, ...reach], join(plane.directory, "ork.log"));
    stops.push(() => (runtime.signal("SIGTERM"), runtime.ended));
    await runtime.untilReady();

    for (const sample of samples) {
      const apply = () => kubectl(["apply", "--server-side", "--validate=false", "--filename=-"], [sample]);
      await until(`${identityOf(sample)} to be accepted`, apply, { signal, timeoutMs: 60_000 });
    }
    const crds = await get(["customresourcedefinitions"]);
    const stored = samples.map((sample) => inStorageVersion(sample, crds));
    const settle = async (): Promise<void> => {
      const since = performance.now();
      const isSettled = async () =>
        performance.now() - Math.max(since, relay.lastWriteAt()) > QUIET_MS &&
        (await get(["--filename=-"], stored)).every((object) => hasOutcome(object, crds));
      await until("the CRs to settle", isSettled, { signal, intervalMs: 500 });
    };
    for (const step of steps) await settle().then(() => kubectl([...step, `--namespace=${HOME}`]));
    await settle();

    const applied = new Map(relay.applied.map((object) => [identityOf(object), object]));
    const wanted = new Map([...crds, ...stored, ...applied.values()].map((object) => [identityOf(object), object]));
    const objects = (await get(["--filename=-"], [...wanted.values()]))
      .map((object) => compact(object, applied.get(identityOf(object))));
    const text = JSON.stringify(objects);
    const recorded = JSON.parse(server ? text.replaceAll(origin!, server.origin) : text);
    return { katalog, files, namespaces, rbac, objects: recorded };
  } catch (error) {
    console.error(await readFile(join(plane.directory, "ork.log"), "utf8").catch(() => ""));
    throw error;
  } finally {
    for (const stop of stops.reverse()) await stop();
  }
}

async function filesOf({ root, folders, server }: Scenario): Promise<Record<string, string>> {
  const files: Record<string, string> = {};
  for (const folder of folders) {
    for (const path of (await readdir(join(root, folder))).sort().map((name) => `${folder}/${name}`)) {
      if (/\.(md|test\.yaml|snap\.yaml)$/.test(path) || path === server?.program) continue;
      files[path] = await readFile(join(root, path), "utf8");
    }
  }
  return files;
}

/** The server ignores the namespace of one at cluster scope. */
async function samplesOf({ root, samples }: Scenario): Promise<KubeObject[]> {
  const texts = await Promise.all(samples.map((path) => readFile(join(root, path), "utf8")));
  return texts.flatMap((text) => parseAllDocuments(text).map((document): KubeObject => document.toJS()))
    .map((sample) => ({ ...sample, metadata: { namespace: HOME, ...sample.metadata } }));
}

function storageOf({ kind }: KubeObject, crds: readonly KubeObject[]) {
  const crd = crds.find(({ spec }) => getPath(spec, ["names", "kind"]) === kind);
  const version = asList(getKey(crd?.spec, "versions")).find((version) => getKey(version, "storage"));
  if (!version) return undefined;
  return {
    apiVersion: `${getKey(crd?.spec, "group")}/${getKey(version, "name")}`,
    hasStatus: !!getPath(version, ["subresources", "status"]),
  };
}

function inStorageVersion(object: KubeObject, crds: readonly KubeObject[]): KubeObject {
  return { ...object, apiVersion: storageOf(object, crds)?.apiVersion ?? object.apiVersion };
}

function hasOutcome(object: KubeObject, crds: readonly KubeObject[]): boolean {
  if (!storageOf(object, crds)?.hasStatus) return true;
  const ready = conditionOf(object, "Ready");
  if (getKey(object.status, "observedGeneration") !== object.metadata.generation) return false;
  return ready?.status === "True" || ready?.reason === "Deleting" || hasCondition(object, "Stalled");
}

/** Starts a server that prints its URL, and gives the origin. */
async function startProgram(path: string, stops: (() => unknown)[]): Promise<string> {
  const child = spawn(process.execPath, ["run", "-A", "--no-config", path, "0"]);
  stops.push(() => child.kill());
  const [line] = await once(child.stdout, "data");
  return new URL(String(line).trim()).origin;
}

function run([program = "", ...args]: readonly string[], input = ""): Promise<string> {
  return new Promise((resolve, reject) => {
    const child = execFile(
      program,
      args,
      { maxBuffer: Infinity },
      (error, out) => error ? reject(error) : resolve(out),
    );
    child.stdin?.on("error", () => {}).end(input);
  });
}

function itemsOf(text: string): KubeObject[] {
  const found = JSON.parse(text.trim() || '{"items":[]}');
  return found.items ?? [found];
}
