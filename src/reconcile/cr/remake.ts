// Uses up the requests in a CR's `remake` annotation.
import { ApiError } from "../../kube/errors.ts";
import { keyOf, nameOfKey } from "../../kube/objects.ts";
import { JOB, REMAKE_ANNOTATION } from "../../metadata/marks.ts";
import { commandOn } from "../../metadata/requests.ts";
import type { Child } from "../../render/child.ts";
import type { Change } from "../change.ts";
import { cachedOwned } from "../decide/owned.ts";
import { isRequested, requestsOf } from "../decide/remake-requests.ts";
import { factsOf, type Run } from "../run.ts";
import type { CrWriter } from "./cr-writer.ts";

/** Forgets the requested Jobs. Their requests end before they start, so that each runs only once more. */
export async function forgetRequestedJobs(run: Run): Promise<void> {
  const { writer, records, reporter, memory, context, signal } = run;
  const requests = requestsOf(writer.cr);
  const names = Object.keys(records.record.jobs).filter((name) => requests.includes(nameOfKey(name).name));
  if (names.length === 0) return;
  const existing = cachedOwned(factsOf(run))
    .filter(({ groupKind, live }) => groupKind === JOB && names.includes(keyOf(live.metadata)));
  for (const { resource, live: { metadata }, words } of existing) {
    // A request follows the Job's deletion so closely that it may overtake it.
    const fresh = await context.client.get(resource, metadata, { signal });
    if (fresh?.metadata.uid !== metadata.uid) {
      throw new ApiError(409, `The cache doesn't show yet that ${words} has gone`);
    }
    const command = commandOn("rerun", writer.kind.resource, writer.cr, metadata.name);
    reporter.warn("NotRemade", `${words} still exists. To run it again, run: ${command}`);
  }
  const present = existing.map(({ live }) => keyOf(live.metadata));
  await records.save({
    jobs: memory.jobs.without(records.record.jobs, names.filter((name) => !present.includes(name))),
  });
  await keepRequests(writer, requests.filter((request) => !names.some((name) => nameOfKey(name).name === request)));
}

/** A request outlives the Job's record if the runtime stops, or loses a race, between the two writes above. */
export async function endRequestsOfNewJobs(writer: CrWriter, changes: readonly Change[]): Promise<void> {
  const requests = requestsOf(writer.cr);
  const rest = requests.filter((request) =>
    !changes.some((change) =>
      change.is === "create" && change.child.groupKind === JOB && change.child.name.name === request
    )
  );
  if (rest.length < requests.length) await keepRequests(writer, rest);
}

/** A request lasts until what it names exists. */
export async function endRequests(writer: CrWriter, children: readonly Child[]): Promise<void> {
  const { cr } = writer;
  if (requestsOf(cr).length === 0 || children.some((child) => !child.live && isRequested(cr, child))) return;
  await keepRequests(writer, []);
}

function keepRequests(writer: CrWriter, requests: readonly string[]): Promise<void> {
  return writer.save({}, { annotations: { [REMAKE_ANNOTATION]: requests.join() || null } });
}
