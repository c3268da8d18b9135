// Tries an adoption as a dry run, and carries one out.
import { asObject, jsonEqual, withPath } from "../../common/json.ts";
import { type Leaves, leavesOf } from "../../common/leaves.ts";
import { ApiError } from "../../kube/errors.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { ownedPart } from "../../metadata/field-set.ts";
import type { Desired } from "../../render/desired.ts";
import { type Child, describe } from "../../render/child.ts";
import { type Answer, explainUndeclared, type Trial, type Write } from "../change.ts";
import { FOREIGN_RECHECK_MS } from "../decide/conflicts.ts";
import { predecessorsOf, withEntriesTaken } from "../decide/old-managers.ts";
import { hasOwnership } from "../decide/ownership.ts";
import type { Run } from "../run.ts";
import { checkCreatable } from "./creatable.ts";
import { mayRecreate } from "./recreating.ts";
import { setOwnership } from "./set-ownership.ts";
import { tryUpdate } from "./update-child.ts";

/** It has every value as kubectl last sent it, a Secret's too, and nothing would keep it up to date. */
const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";

/** Neither answer is asked for again until the manifest or the object changes. */
export async function tryAdoption(run: Run, { key, child, live, desired }: Trial): Promise<Answer> {
  const { writer: { mask }, memory: { refusals, children } } = run;
  const { uid, generation, resourceVersion } = live.metadata;
  const request = `adopt ${desired.hash} ${child.options.recreate} ${uid} ${generation ?? resourceVersion}`;
  const { passed } = children.of(key);
  if (passed?.request === request) return { is: "done", undeclared: passed.undeclared };

  const action = `adopt ${describe(child)}`;
  const { refusal, ...outcome } = await refusals.guard(
    { key, request, action, mask },
    () => dryRun(run, child, live, desired),
  );
  if ("value" in outcome) {
    children.note(key, { passed: { request, undeclared: outcome.value } });
    return { is: "done", undeclared: outcome.value };
  }
  const message = `${refusal!.message}. Nothing is adopted until the manifest agrees with the object`;
  return { is: "blocked", blocker: { ...refusal!, message, recheckMs: FOREIGN_RECHECK_MS } };
}

/** Gives the fields that the object would keep, though the manifest alone wouldn't have them. */
async function dryRun(run: Run, child: Child, existing: KubeObject, desired: Desired): Promise<string[]> {
  const { context: { client }, writer: { marks: { manager }, writing } } = run;
  const predecessors = predecessorsOf(existing, desired, manager);
  const live = withPath(existing, ["metadata", "managedFields"], withEntriesTaken(existing, predecessors, manager));
  let adopted: KubeObject;
  try {
    adopted = await tryUpdate(run, child, live, desired);
  } catch (error) {
    if (!mayRecreate(child, error)) throw error;
    await checkCreatable(run, child, desired.manifest);
    return [];
  }
  // Only the server can tell its own defaults from what the old manager set.
  const { name, ...metadata } = desired.manifest.metadata;
  const twin = { ...desired.manifest, metadata: { ...metadata, name: "", generateName: `${name.slice(0, 40)}-` } };
  const alone = await client.create(child.kind.resource, twin, { ...writing, dryRun: true })
    .catch((error) => error instanceof ApiError ? undefined : Promise.reject(error));
  const inherited = predecessors.flatMap((
    { fieldsV1 },
  ) => [...leavesOf(ownedPart(adopted, asObject(fieldsV1))).keys()]);
  return alone ? differingFrom(leavesOf(alone), inherited, leavesOf(adopted)) : [];
}

/** A whole list item or block is named once. Labels and annotations would drown the rest. */
function differingFrom(alone: Leaves, inherited: readonly string[], adopted: Leaves): string[] {
  const known = [...alone.keys()];
  const fields = inherited
    .filter((path) =>
      !/(^|\.)metadata\b/.test(path) && adopted.has(path) && !jsonEqual(alone.get(path), adopted.get(path))
    )
    .map((path) => {
      const parents = [...path.matchAll(/\[[^\]]*\]|\.?[^.[]+/g)].map((part) =>
        path.slice(0, part.index + part[0].length)
      );
      const isKnown = (parent: string) =>
        known.some((other) => other.startsWith(`${parent}.`) || other.startsWith(`${parent}[`));
      return parents.find((parent) => !isKnown(parent)) ?? path;
    });
  return [...new Set(fields)];
}

/** Returns whether the object lacked any of our marks. */
export async function adopt(run: Run, { child, live, wasOurs, undeclared }: Write & { is: "adopt" }): Promise<boolean> {
  const { context: { cache }, writer, reporter } = run;
  const wasOwned = hasOwnership(writer, live, child.ownership);
  // Kubernetes would collect a restored object that referred to the CR from before the restore.
  if (!wasOwned && child.ownership.reference) await writer.confirmUnchanged();
  const { manager } = writer.marks;
  const predecessors = !wasOurs && child.desired ? predecessorsOf(live, child.desired, manager) : [];
  const managedFields = predecessors.length > 0 ? withEntriesTaken(live, predecessors, manager) : undefined;
  const inheritance = wasOurs ? {} : { managedFields, annotations: { [LAST_APPLIED]: null } };
  const notice = explainUndeclared(describe(child), undeclared);
  if (notice) reporter.note("Undeclared", notice);
  cache.remember(child.kind.resource, wasOwned ? live : await setOwnership(run, child, live, inheritance));
  if (!wasOwned) reporter.changed("Adopted", `${wasOurs ? "Took back" : "Adopted"} ${describe(child)}`);
  return !wasOwned;
}
