// Sends one change to a declared child.
import { withPath } from "../../common/json.ts";
import { hasCode } from "../../kube/errors.ts";
import type { KubeObject } from "../../kube/objects.ts";
import type { Desired } from "../../render/desired.ts";
import { type Child, describe } from "../../render/child.ts";
import type { Answer, Write } from "../change.ts";
import { isStillOurs } from "../decide/conflicts.ts";
import { hasOwnership } from "../decide/ownership.ts";
import type { Run } from "../run.ts";
import { adopt } from "./adopt.ts";
import { checkCreatable } from "./creatable.ts";
import { withKeys } from "./issue.ts";
import { mayRecreate, wayOut } from "./recreating.ts";
import { setOwnership, stamped } from "./set-ownership.ts";
import { acceptApplied, updateChild } from "./update-child.ts";

const DONE: Answer = { is: "done" };

/** Holds back a write that was refused a short while ago, and a repair in a fight that is backing off. */
export async function writeChild(run: Run, change: Write): Promise<Answer> {
  const { writer: { cr, mask }, memory: { refusals, fights } } = run;
  const { key, child, symptom } = change;
  const { options, desired, live } = child;
  // A `once` child's hash differs on every render, so the CR's generation stands in for it.
  const content = options.once ? cr.metadata.generation : desired?.hash;
  // What answers a taken name or an immutable field counts as the request that met it.
  const verb = change.is === "adopt" ? "create" : change.is === "recreate" ? "update" : change.is;
  const request = `${verb} ${content} ${options.recreate} ${live?.metadata.uid} ${live?.metadata.generation}`;
  const action = `${verb === "create" ? "create" : "update"} ${describe(child)}`;

  const outcome = await refusals.guard({ key, request, action, mask }, async (): Promise<Answer> => {
    const pause = symptom && fights.pause(child, symptom);
    return pause ? { is: "blocked", blocker: pause } : await send(run, change);
  });
  if (!outcome.refusal) return outcome.value;
  const { refusal } = outcome;
  const advice = wayOut(child, refusal, change.is === "update" && !!change.drift);
  return { is: "blocked", blocker: { ...refusal, message: refusal.message + advice } };
}

function send(run: Run, change: Write): Promise<Answer> {
  switch (change.is) {
    case "create":
      return create(run, change.child, change.desired);
    case "update":
      return update(run, change);
    case "recreate":
      return recreate(run, change);
    case "rotate":
      return rotate(run, change);
    case "adopt":
      return takeOver(run, change);
    case "repair ownership":
      return repairOwnership(run, change.child, change.live);
    case "look for":
      return lookFor(run, change.child);
  }
}

/** What `replaced` had inherited is in the manifest, so the new object counts as adopted too. */
async function create(run: Run, child: Child, desired: Desired, replaced?: KubeObject): Promise<Answer> {
  const { context: { client }, memory: { children }, writer, reporter, signal } = run;
  const { key, name, kind: { resource } } = child;
  const { isTaken, wasDeleted } = children.of(key);
  let existing = isTaken ? await client.get(resource, name, { signal }) : undefined;
  if (!existing) {
    const filled = await withKeys(run, child, desired, replaced);
    if (!("desired" in filled)) return { is: "blocked", blocker: filled };
    try {
      // No live object has this version, so the apply can only create; it can't merge into a user's object.
      const manifest = withPath(
        await stamped(run, child, filled.desired.manifest, replaced),
        ["metadata", "resourceVersion"],
        "1",
      );
      acceptApplied(run, child, await client.apply(resource, manifest, { ...writer.writing, force: true }), desired);
    } catch (error) {
      existing = hasCode(error, 409) ? await client.get(resource, name, { signal }) : undefined;
      if (!existing) throw error;
    }
  }
  children.note(key, { isTaken: !!existing });
  if (existing) return { is: "name taken", existing };
  if (wasDeleted) noteRepair(run, child);
  reporter.changed("Created", `Created ${describe(child)}`);
  return DONE;
}

async function update(run: Run, { child, live, desired, drift }: Write & { is: "update" }): Promise<Answer> {
  const filled = await withKeys(run, child, desired, live);
  if (!("desired" in filled)) return { is: "blocked", blocker: filled };
  try {
    if (!await updateChild(run, child, live, filled.desired)) return DONE;
  } catch (error) {
    if (mayRecreate(child, error, !!drift)) return { is: "immutable" };
    throw error;
  }
  if (drift) noteRepair(run, child);
  if (drift) run.reporter.changed("DriftRepaired", `Repaired ${describe(child)}, which had ${drift}`);
  else if (filled.isIssued) run.reporter.changed("Renewed", `Renewed the certificate in ${describe(child)}`);
  else run.reporter.changed("Updated", `Updated ${describe(child)}`);
  return DONE;
}

async function rotate(run: Run, { child, patch, begins, reason }: Write & { is: "rotate" }): Promise<Answer> {
  const { context: { client, cache, isDryRun }, writer, reporter } = run;
  const { resource } = child.kind;
  // The server forgets a dry run, so the end would hide the beginning.
  if (isDryRun && !begins) return DONE;
  cache.remember(resource, await client.patch(resource, child.name, patch, writer.writing));
  if (begins) reporter.changed("Rotated", `Rotated ${describe(child)}, because ${reason}`);
  else reporter.changed("RotationEnded", `Removed the previous values from ${describe(child)}`);
  return DONE;
}

async function recreate(run: Run, { child, live, desired }: Write & { is: "recreate" }): Promise<Answer> {
  const { context: { client, cache }, memory: { children }, reporter, signal } = run;
  const { resource } = child.kind;
  // An invalid replacement mustn't cost the old child.
  await checkCreatable(run, child, desired.manifest);
  const options = { uid: live.metadata.uid, signal };
  const terminating = await children.removing(live, () => client.delete(resource, child.name, options));
  reporter.changed("Deleted", `Deleted ${describe(child)}, to change an immutable field`);
  if (terminating) cache.remember(resource, terminating);
  else cache.forget(resource, live);
  return terminating ? DONE : create(run, child, desired, live);
}

async function takeOver(run: Run, change: Write & { is: "adopt" }): Promise<Answer> {
  const { children } = run.memory;
  const lackedMarks = await adopt(run, change);
  if (children.of(change.key).wasDeleted || (change.wasOurs && lackedMarks)) noteRepair(run, change.child);
  children.note(change.key, { isTaken: false, passed: undefined });
  return DONE;
}

async function repairOwnership(run: Run, child: Child, live: KubeObject): Promise<Answer> {
  const wasOwned = hasOwnership(run.writer, live, child.ownership);
  run.context.cache.remember(child.kind.resource, await setOwnership(run, child, live));
  noteRepair(run, child, { isDrift: !wasOwned });
  if (!wasOwned) run.reporter.changed("Updated", `Updated the owner of ${describe(child)}`);
  return DONE;
}

async function lookFor({ context, memory, writer, signal }: Run, { key, kind, name }: Child): Promise<Answer> {
  const existing = await context.client.get(kind.resource, name, { signal });
  if (existing && isStillOurs(writer, existing, memory.children.of(key).uid)) return { is: "name taken", existing };
  memory.jobs.noteLost(key);
  return DONE;
}

function noteRepair({ memory, context }: Run, { key, kind }: Child, { isDrift = true } = {}): void {
  memory.children.note(key, { wasDeleted: false });
  memory.fights.noteRepair(key);
  if (isDrift) context.onDriftRepaired(kind.resource.kind);
}
