// Sends changes to the API server. It decides nothing, and returns what came of each.
import { MOST_REQUESTS_AT_ONCE } from "../../cache/not-loaded.ts";
import { messageOf } from "../../common/errors.ts";
import { mapPooled } from "../../common/pool.ts";
import { describe } from "../../render/child.ts";
import { isOutdated } from "../api-errors.ts";
import { type Adjustment, type Answer, type Change, isOfRemovals, isRemoval, isWrite, type Result } from "../change.ts";
import type { Run } from "../run.ts";
import { tryAdoption } from "./adopt.ts";
import { remove } from "./remove.ts";
import { writeChild } from "./write-child.ts";

/** All are tried, a few at a time. A failure is a result like any other. */
export function execute(run: Run, changes: readonly Change[]): Promise<Result[]> {
  const needsFreshCr = changes.some((change) => change.is === "prune" && change.needsFreshCr);
  let confirmation: Promise<void> | undefined;
  return mapPooled(changes, MOST_REQUESTS_AT_ONCE, async (change): Promise<Result> => {
    try {
      if (needsFreshCr && isRemoval(change)) await (confirmation ??= run.writer.confirmUnchanged());
      return { ...await send(run, change), change };
    } catch (error) {
      const blocker = run.reporter.masked({ reason: "WriteFailed", message: explain(change, error) });
      return { is: "blocked", blocker, error, change };
    }
  });
}

async function send(run: Run, change: Change): Promise<Answer> {
  if (isWrite(change)) return await writeChild(run, change);
  if (change.is === "try") return await tryAdoption(run, change);
  if (isRemoval(change)) return await remove(run, change);
  if (change.is === "grow claim") return await growClaim(run, change);
  if (change.is === "narrow") return await narrow(run, change);
  return { is: "blocked", blocker: change.blocker, error: change.error };
}

function explain(change: Change, error: unknown): string {
  if (isOfRemovals(change) || !("child" in change && change.child)) return `Cannot prune: ${messageOf(error)}`;
  const words = describe(change.child);
  return isOutdated(error) ? `${words} is being updated` : `Cannot write ${words}: ${messageOf(error)}`;
}

async function growClaim(run: Run, change: Adjustment & { is: "grow claim" }): Promise<Answer> {
  const { context: { client, cache }, writer: { writing, mask }, memory: { refusals }, reporter } = run;
  const { resource, live: { metadata }, storage, query } = change;
  const { name, resourceVersion } = metadata;
  const action = `grow the claim ${name} to ${storage}`;
  const about = { key: `claim ${name}`, request: `${storage} ${resourceVersion}`, action, mask };
  const { refusal } = await refusals.guard(about, async () => {
    const patch = { metadata: { resourceVersion }, spec: { resources: { requests: { storage } } } };
    const grown = await client.patch(resource, metadata, patch, writing);
    cache.referenced(run.key, resource, query)?.remember(grown);
    reporter.changed("Updated", `Grew the claim ${name} to ${storage}`);
  });
  return refusal ? { is: "blocked", blocker: { ...refusal, reason: "ClaimNotResized" } } : { is: "done" };
}

async function narrow(run: Run, change: Adjustment & { is: "narrow" }): Promise<Answer> {
  const { context: { client, cache }, writer, reporter } = run;
  const { resource, child, live, field, kept } = change;
  const patch = { metadata: { resourceVersion: live.metadata.resourceVersion }, [field]: kept };
  cache.remember(resource, await client.patch(resource, child.name, patch, writer.writing));
  reporter.changed("Revoked", `Took ${field} that are no longer declared out of ${describe(child)}`);
  return { is: "done" };
}
