// What /validate says of a change.
import { Timeline } from "../../expression/timeline.ts";
import { getKey } from "../../common/json.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { runPipeline } from "../../render/pipeline.ts";
import type { Verdict } from "../../compile/rules.ts";
import type { World } from "../../render/world.ts";
import { type GuardedKind, inVersion } from "./guarded-kinds.ts";
import { keptDataEdits } from "./kept-data.ts";
import type { Change } from "./messages.ts";
import { selects } from "../../compile/selection.ts";
import type { RenderLimiter } from "./render-limiter.ts";
import { renderProblem } from "./trial-render.ts";

export type Surroundings = Pick<World, "marks" | "namespaces" | "findKind">;

/** The API server cuts `generateName` to this, and adds five characters. */
const LONGEST_NAME_PREFIX = 58;

export function judge(
  guarded: GuardedKind,
  change: Change,
  surroundings: Surroundings,
  limiter: RenderLimiter,
): Verdict {
  const object = named(change.object);
  const views = guarded.entries
    .map((entry) => ({ ...entry, cr: inVersion(guarded, object, entry.kind.resource.version).object }))
    .filter(({ selection, cr }) => selects(selection, cr));
  const denials = views.length > 0 && guarded.converter ? conversionProblems(guarded, { ...change, object }) : [];
  const warnings: string[] = [];
  // Rules would only complain of the fields that a failed conversion left out.
  if (denials.length > 0) return { denials, warnings };

  for (const { revision, kind, writes, cr } of views) {
    const world: World = {
      ...surroundings,
      kind,
      timeline: new Timeline(Date.now()),
      child: () => undefined,
      read: () => [],
      reportsStatus: () => false,
    };
    const admission = runPipeline(revision, cr, world);
    warnings.push(...admission.warnings);
    if (admission.denial) denials.push(admission.denial.message);
    if (admission.denial || !writes) continue;
    const old = change.old && inVersion(guarded, change.old, kind.resource.version).object;
    const isTried = limiter.run((meter) => {
      const problem = renderProblem(revision, admission, old, { ...world, meter });
      if (problem) denials.push(problem);
    });
    if (!isTried) warnings.push("Its children were too expensive to render just now. Its status will show any fault");
  }
  return { denials, warnings };
}

function conversionProblems(guarded: GuardedKind, { object, old }: Change): string[] {
  const edits = old ? keptDataEdits(guarded, object, old) : [];
  if (edits.length > 0) return edits;
  return guarded.versions.flatMap((version) =>
    inVersion(guarded, object, version).problems.map((problem) => `Cannot convert to ${version}: ${problem}`)
  );
}

function named(object: KubeObject): KubeObject {
  if (object.metadata.name) return object;
  const prefix = String(getKey(object.metadata, "generateName") ?? "").slice(0, LONGEST_NAME_PREFIX);
  return { ...object, metadata: { ...object.metadata, name: `${prefix}xxxxx` } };
}
