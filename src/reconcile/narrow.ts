// A role or a binding that can't be updated still loses what it is no longer to grant. It gains nothing, so this is safe
// whatever else has failed.
import { asList, asObject, contains, entriesOf, getKey, type Json, jsonEqual } from "../common/json.ts";
import type { KubeObject } from "../kube/objects.ts";
import { accessPlan, grantsAccess } from "../plan/access.ts";
import { HASH_ANNOTATION } from "../plan/marks.ts";
import { type Child, describe, render } from "../plan/render.ts";
import type { Pass } from "./pass.ts";
import { unlessStalled } from "./retention.ts";
import { hookValuesOf, revokeOne } from "./revoke.ts";

export async function narrowOutdated(pass: Pass, cr: KubeObject): Promise<void> {
  if (!pass.state.kinds.some(grantsAccess)) return;
  const plan = accessPlan(pass.context.plan);
  const rendering = await pass.withCaches(() =>
    unlessStalled(() => render(plan, cr, pass, { values: hookValuesOf(pass) }))
  );
  for (const child of rendering?.children ?? []) {
    const { groupKind, live, desired } = child;
    if (!grantsAccess(groupKind) || !live || !desired) continue;
    if (live.metadata.annotations?.[HASH_ANNOTATION] !== desired.hash) await narrow(pass, child, desired.manifest);
  }
}

async function narrow(pass: Pass, child: Child, wanted: KubeObject): Promise<void> {
  const { context: { client, observer }, signal } = pass;
  const { kind: { resource }, name, options } = child;
  const live = await client.get(resource, name, { signal });
  if (!live || live.metadata.uid !== child.live?.metadata.uid || live.aggregationRule) return;
  if (wanted.roleRef && !contains(live.roleRef, wanted.roleRef)) return revokeOne(pass, child.key);
  const field = live.roleRef ? "subjects" : "rules";
  if (options.ignore.some(([root]) => root === field)) return;
  const [had, given] = [asList(live[field]), asList(wanted[field])];
  const kept = field === "subjects"
    ? had.filter((subject) => given.some((other) => contains(subject, other)))
    : had.flatMap((rule) => stillGiven(rule, given));
  if (jsonEqual(kept, had)) return;
  const patch = { metadata: { resourceVersion: live.metadata.resourceVersion }, [field]: kept };
  observer.remember(resource, await client.patch(resource, name, patch, pass.writing));
  pass.report("Revoked", `Took ${field} that are no longer declared out of ${describe(child)}`);
}

/** The parts of a rule that some rule in `given` grants too. */
export function stillGiven(rule: Json, given: readonly Json[]): Json[] {
  const parts = given.flatMap((other) => {
    const lists = entriesOf({ ...asObject(other), ...asObject(rule) })
      .map(([key]) => [key, common(key, getKey(rule, key), getKey(other, key))] as const);
    return lists.every(([, list]) => list.length > 0) ? [Object.fromEntries(lists)] : [];
  });
  if (parts.some((part) => jsonEqual(part, rule))) return [rule];
  return parts;
}

function common(key: string, a: Json | undefined, b: Json | undefined): Json[] {
  const isAll = (list: Json | undefined) => key === "resourceNames" ? list === undefined : asList(list).includes("*");
  return isAll(b) ? asList(a) : isAll(a) ? asList(b) : asList(a).filter((item) => asList(b).includes(item));
}
