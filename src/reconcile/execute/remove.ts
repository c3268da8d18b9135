// Sends one change to an object that its CR no longer wants.
import { hasCode } from "../../kube/errors.ts";
import { LEFT_OVER_LABEL } from "../../metadata/marks.ts";
import type { Answer, Owned, Removal } from "../change.ts";
import { isLeftOver } from "../decide/safety.ts";
import type { Run } from "../run.ts";
import { dropOwnership } from "./set-ownership.ts";

export async function remove(run: Run, change: Removal): Promise<Answer> {
  const { context: { cache }, reporter } = run;
  const { object } = change;
  const { resource, live, words, isWatched } = object;
  if (change.is === "prune") return { is: "done", isTerminating: !await deleteObject(run, object, change.event) };
  try {
    if (change.is === "let go") {
      cache.remember(resource, await asOurRemoval(run, object, () => dropOwnership(run, resource, live)));
      reporter.changed("Retained", `Let go of ${words}, which stays`);
    } else if (change.is === "leave over" && !isLeftOver(live)) await labelLeftOver(run, object);
    else if (change.is === "keep" && change.until) reporter.note("Kept", `Keeping ${words} until ${change.until}`);
  } catch (error) {
    if (!hasCode(error, 404)) throw error;
    cache.forget(resource, live);
  }
  if (change.is !== "let go" && !isWatched) cache.watchLeftOvers(resource);
  return { is: "done" };
}

/** Returns whether it is gone. The uid spares a replacement, and the version an object that has just been let go. */
async function deleteObject(run: Run, object: Owned, event: string): Promise<boolean> {
  const { context: { client, cache }, reporter, signal } = run;
  const { resource, live, words } = object;
  const { uid, resourceVersion, deletionTimestamp } = live.metadata;
  if (deletionTimestamp) return false;
  const options = { uid, resourceVersion, signal };
  const terminating = await asOurRemoval(run, object, () => client.delete(resource, live.metadata, options));
  if (terminating) cache.remember(resource, terminating);
  else cache.forget(resource, live);
  reporter.changed(event, `${event} ${words}`);
  return !terminating;
}

async function labelLeftOver({ context, writer, reporter }: Run, { resource, live, words }: Owned): Promise<void> {
  const patch = { metadata: { resourceVersion: live.metadata.resourceVersion, labels: { [LEFT_OVER_LABEL]: "true" } } };
  context.cache.remember(resource, await context.client.patch(resource, live.metadata, patch, writer.writing));
  reporter.warn("LeftOver", `${words} is no longer declared, and stays because it can't be made again`);
}

function asOurRemoval<T>({ memory }: Run, { live, isWatched }: Owned, send: () => Promise<T>): Promise<T> {
  return isWatched ? memory.children.removing(live, send) : send();
}
