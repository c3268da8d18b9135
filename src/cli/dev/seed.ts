import { execFile } from "node:child_process";
import { join } from "node:path";
import { messageOf, UserError } from "../../common/errors.ts";
import { stringifyJson, withPath } from "../../common/json.ts";
import type { Logger } from "../../common/logger.ts";
import { withoutServerFields } from "../../crds/crds.ts";
import type { InstallOptions } from "../../crds/install-crds.ts";
import { locate } from "../../katalog/diagnostics.ts";
import { builtinResource } from "../../kube/builtin-kinds.ts";
import type { KubeObject } from "../../kube/objects.ts";
import type { ControlPlane } from "../../tools/local-cluster/control-plane.ts";
import type { Sample } from "../inputs.ts";

export async function createNamespaces(names: readonly string[], { client, signal }: InstallOptions): Promise<void> {
  for (const name of new Set(names)) {
    const namespace = { apiVersion: "v1", kind: "Namespace", metadata: { name } };
    await client.apply(builtinResource("Namespace"), namespace, { fieldManager: "ork-dev", force: true, signal });
  }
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
