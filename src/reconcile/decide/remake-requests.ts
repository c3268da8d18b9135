// The `remake` annotation: a request, good for one use, to make anew what the runtime would not by itself.
import { shellWord } from "../../common/shell.ts";
import { type KubeObject, resourceName } from "../../kube/objects.ts";
import { JOB, REMAKE_ANNOTATION } from "../../metadata/marks.ts";
import type { Child } from "../../render/child.ts";
import type { Parent } from "./facts.ts";

const ALL = "*";

export function requestsOf(cr: KubeObject): string[] {
  return cr.metadata.annotations?.[REMAKE_ANNOTATION]?.split(",").map((name) => name.trim()) ?? [];
}

export function isRequested(cr: KubeObject, { name, groupKind }: Child): boolean {
  return groupKind !== JOB && requestsOf(cr).some((request) => request === ALL || request === name.name);
}

export function remakeCommand({ cr: { metadata: { name, namespace } }, kind }: Parent, what: string): string {
  const target = [resourceName(kind.resource), name, ...namespace ? ["-n", namespace] : []];
  return ["kubectl", "annotate", ...target, `${REMAKE_ANNOTATION}=${what}`].map(shellWord).join(" ");
}
