// Uses up the requests in a CR's `remake` annotation.
import { nameOfKey } from "../../kube/objects.ts";
import { JOB, REMAKE_ANNOTATION } from "../../metadata/marks.ts";
import { childKey } from "../../render/candidates.ts";
import type { Child } from "../../render/child.ts";
import { cachedOwned } from "../decide/owned.ts";
import { isRequested, requestsOf } from "../decide/remake-requests.ts";
import { factsOf, type Run } from "../run.ts";
import type { CrWriter } from "./cr-writer.ts";

/** Forgets the requested Jobs. Their requests end before they start, so that each runs only once more. */
export async function forgetRequestedJobs(run: Run): Promise<void> {
  const { writer, records, reporter, memory } = run;
  const requests = requestsOf(writer.cr);
  const names = Object.keys(records.record.jobs).filter((name) => requests.includes(nameOfKey(name).name));
  if (names.length === 0) return;
  const owned = new Set(cachedOwned(factsOf(run)).map(({ key }) => key));
  const present = names.filter((name) => owned.has(childKey(JOB, nameOfKey(name))));
  for (const name of present) reporter.warn("NotRemade", `Job ${name} still exists. Delete it, and then ask again`);
  await records.save({
    jobs: memory.jobs.without(records.record.jobs, names.filter((name) => !present.includes(name))),
  });
  await keepRequests(writer, requests.filter((request) => !names.some((name) => nameOfKey(name).name === request)));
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
