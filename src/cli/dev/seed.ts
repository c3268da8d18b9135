import { execFile } from "node:child_process";
import { join } from "node:path";
import { sleep } from "../../common/clock.ts";
import { messageOf, UserError } from "../../common/errors.ts";
import { asList, asObject, getPath, type JsonObject, stringifyJson, withPath } from "../../common/json.ts";
import type { Logger } from "../../common/logger.ts";
import { locate } from "../../katalog/diagnostics.ts";
import type { Entry } from "../../katalog/katalog.ts";
import { findBuiltinKinds } from "../../kube/builtin-kinds.ts";
import type { ApiResource, KubeObject } from "../../kube/objects.ts";
import type { ControlPlane } from "../../sandbox/control-plane.ts";
import type { Hosting } from "../host.ts";
import type { Sample } from "../inputs.ts";

const FIELD_MANAGER = "ork-dev";
const ESTABLISH_TIMEOUT_MS = 30_000;
const POLL_INTERVAL_MS = 50;

export async function createNamespaces(names: readonly string[], { connection, signal }: Hosting): Promise<void> {
  for (const name of new Set(names)) {
    const namespace = { apiVersion: "v1", kind: "Namespace", metadata: { name } };
    await connection.client.apply(builtin("Namespace"), namespace, {
      fieldManager: FIELD_MANAGER,
      force: true,
      signal,
    });
  }
}

/** Applies the CRDs that the Katalog supplies, and waits until they are served. */
export async function installCrds(entries: readonly Entry[], hosting: Hosting, log: Logger): Promise<void> {
  const { connection: { client }, signal } = hosting;
  const crds = new Map(entries.flatMap(({ crd }) => crd ? [[String(getPath(crd, ["metadata", "name"])), crd]] : []));
  for (const [name, crd] of crds) {
    try {
      const options = { fieldManager: FIELD_MANAGER, force: true, signal };
      await client.apply(builtin("CustomResourceDefinition"), withoutServerFields(crd), options);
      await untilEstablished(name, hosting);
    } catch (error) {
      throw error instanceof UserError ? new UserError(`Cannot install the CRD "${name}": ${error.message}`) : error;
    }
    log.info("Installed a CRD", { name });
  }
}

async function untilEstablished(name: string, { connection, clock, signal }: Hosting): Promise<void> {
  const deadline = clock.now() + ESTABLISH_TIMEOUT_MS;
  while (clock.now() < deadline) {
    const crd = await connection.client.get(builtin("CustomResourceDefinition"), { name }, { signal });
    for (const { type, status, message } of asList(getPath(crd, ["status", "conditions"])).map(asObject)) {
      if (type === "Established" && status === "True") return;
      if (type === "NamesAccepted" && status === "False") throw new UserError(String(message));
    }
    await sleep(clock, POLL_INTERVAL_MS, signal);
  }
  throw new UserError(`It was not established within ${ESTABLISH_TIMEOUT_MS / 1000} s`);
}

/**
 * Gives the samples that the server took; a refusal is logged, since the cluster is still of use.
 * It goes through kubectl, so that the user's own `kubectl apply` of an edited sample can remove fields.
 */
export async function applySamples(
  samples: readonly Sample[],
  { plane, watched, log, signal }: { plane: ControlPlane; watched: string[]; log: Logger; signal: AbortSignal },
): Promise<Sample[]> {
  const applied: Sample[] = [];
  for (const sample of samples) {
    const { kind, metadata } = sample.object;
    const namespace = metadata.namespace || (sample.entry.namespace ?? watched[0] ?? "default");
    const object = withPath(withoutServerFields(sample.object), ["metadata", "namespace"], namespace);
    try {
      await kubectlApply(plane, object, signal);
      log.info("Applied a sample", { kind, name: metadata.name });
      applied.push({ ...sample, object });
    } catch (error) {
      if (signal.aborted) break;
      const position = locate(sample.node.origin);
      log.error("Cannot apply a sample", { kind, name: metadata.name, position, error: messageOf(error) });
    }
  }
  return applied;
}

function kubectlApply(plane: ControlPlane, object: KubeObject, signal: AbortSignal): Promise<void> {
  const flags = [`--kubeconfig=${plane.kubeconfig}`, `--cache-dir=${join(plane.directory, "kubectl-cache")}`];
  return new Promise((resolve, reject) => {
    const child = execFile(plane.kubectl, [...flags, "apply", "--filename=-"], { signal }, (error, _stdout, stderr) => {
      if (error) reject(new UserError(stderr.trim() || error.message));
      else resolve();
    });
    // If kubectl exits without reading, its own message says why.
    child.stdin?.on("error", () => {}).end(stringifyJson(object));
  });
}

/** A manifest saved from another cluster has an identity there that this one would refuse. */
function withoutServerFields(manifest: JsonObject): KubeObject {
  return ["uid", "resourceVersion", "managedFields"]
    .reduce((object, field) => withPath(object, ["metadata", field], undefined), manifest) as KubeObject;
}

function builtin(kind: "Namespace" | "CustomResourceDefinition"): ApiResource {
  return findBuiltinKinds({ kind })[0]!.resource;
}
