import { delimiter, dirname } from "node:path";
import process from "node:process";
import { shellWord } from "../../common/shell.ts";
import type { Entry, Katalog } from "../../katalog/katalog.ts";
import { findBuiltinKinds } from "../../kube/builtin-kinds.ts";
import type { ControlPlane } from "../../tools/local-cluster/control-plane.ts";
import type { Sample } from "../inputs.ts";

interface Session {
  katalog: Katalog;
  plane: ControlPlane;
  applied: readonly Sample[];
  url: string;
}

/** What `ork dev` prints once everything is up. The indented lines can be pasted into a shell. */
export function nextSteps({ katalog, plane, applied, url }: Session): string {
  const kinds = new Set(katalog.entries.filter(isServed).flatMap(({ apiTypes }) => apiTypes.kind?.toLowerCase() ?? []));
  const namespace = applied[0]?.object.metadata.namespace ?? "default";
  const scope = namespace === "default" ? "" : ` --namespace ${shellWord(namespace)}`;
  const kubectlFolder = dirname(plane.kubectl);
  const onPath = process.env.PATH?.split(delimiter).includes(kubectlFolder);
  const commands = [
    `export KUBECONFIG=${shellWord(plane.kubeconfig)}`,
    ...onPath ? [] : [`export PATH="$PATH":${shellWord(kubectlFolder)}`],
    `kubectl get ${shellWord([...kinds, "all"].join(","))}${scope}`,
    `curl ${shellWord(`${url}/katalog`)}`,
  ];
  const waiting = katalog.entries.filter((entry) => !isServed(entry)).map(({ name }) =>
    `The entry ${JSON.stringify(name)} waits for its CRD: apply one, or give the entry "schema" or "crdFile".\n`
  );
  return `
The Katalog is running on a local control plane.
No container runs here: there is no kubelet, so pods are only marked ready, and Jobs' pods succeeded.
${waiting.join("")}
Kubeconfig: ${plane.kubeconfig}
Routes:     ${url}

Try this in another terminal:

${commands.map((command) => `  ${command}`).join("\n")}

Ctrl-C stops the control plane and deletes everything in it.

`;
}

function isServed(entry: Entry): boolean {
  return entry.crd !== undefined || findBuiltinKinds(entry.apiTypes).length > 0;
}
