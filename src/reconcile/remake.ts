// The `remake` annotation: a request, good for one use, to make anew what the runtime would not by itself.
import { shellWord } from "../common/shell.ts";
import { nameOfKey, resourceName } from "../kube/objects.ts";
import { JOB, REMAKE_ANNOTATION } from "../metadata/marks.ts";
import { childKey } from "../render/candidates.ts";
import type { Child } from "../render/render.ts";
import { cachedOwned } from "./owned.ts";
import type { Pass } from "./pass.ts";
import { saveRecord } from "./record.ts";

const ALL = "*";

export function requestsOf({ cr }: Pass): string[] {
  return cr.metadata.annotations?.[REMAKE_ANNOTATION]?.split(",").map((name) => name.trim()) ?? [];
}

export function isRequested(pass: Pass, { name, groupKind }: Child): boolean {
  return groupKind !== JOB && requestsOf(pass).some((request) => request === ALL || request === name.name);
}

export function remakeCommand({ cr: { metadata: { name, namespace } }, kind }: Pass, what: string): string {
  const target = [resourceName(kind.resource), name, ...namespace ? ["-n", namespace] : []];
  return ["kubectl", "annotate", ...target, `${REMAKE_ANNOTATION}=${what}`].map(shellWord).join(" ");
}

/** Forgets the requested Jobs. Their requests end before they start, so that each runs only once more. */
export async function forgetRequestedJobs(pass: Pass): Promise<void> {
  const requests = requestsOf(pass);
  const keys = Object.keys(pass.record.jobs).filter((key) => requests.includes(nameOfKey(key).name));
  if (keys.length === 0) return;
  const present = new Set(cachedOwned(pass).map(({ key }) => key));
  const jobs = { ...pass.record.jobs };
  for (const key of keys) {
    if (present.has(childKey(JOB, nameOfKey(key)))) {
      pass.warn("NotRemade", `Job ${key} still exists. Delete it, and then ask again`);
      continue;
    }
    delete jobs[key];
    pass.memory.goneJobs?.delete(key);
  }
  await saveRecord(pass, { jobs });
  await keepRequests(pass, requests.filter((name) => !keys.some((key) => nameOfKey(key).name === name)));
}

/** A request lasts until what it names exists. */
export async function endRequests(pass: Pass, children: readonly Child[]): Promise<void> {
  if (requestsOf(pass).length === 0 || children.some((child) => !child.live && isRequested(pass, child))) return;
  await keepRequests(pass, []);
}

function keepRequests(pass: Pass, requests: readonly string[]): Promise<void> {
  return pass.save({}, { annotations: { [REMAKE_ANNOTATION]: requests.join() || null } });
}
