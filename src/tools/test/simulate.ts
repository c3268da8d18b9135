// Works out what the runtime would do with a case's CR, with no cluster.
import { UserError } from "../../common/errors.ts";
import { entriesOf, getKey, isObject, type Json, jsonEqual, withPath } from "../../common/json.ts";
import { mergeOver } from "../../common/merge.ts";
import type { Compiled } from "../../compile/revision.ts";
import { nodeAt } from "../../katalog/source.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { groupKindOf, JOB } from "../../metadata/marks.ts";
import { NO_RECORD } from "../../metadata/record.ts";
import { isPaused } from "../../metadata/requests.ts";
import { childKey } from "../../render/candidates.ts";
import type { Child } from "../../render/child.ts";
import type { Desired } from "../../render/desired.ts";
import { assess, mainBlocker } from "../../render/progress.ts";
import type { Rendering } from "../../render/render.ts";
import { SchemaRefusal } from "../../render/stored.ts";
import type { World } from "../../render/world.ts";
import type { Moment } from "./fake-cluster.ts";
import { HASH_PATH, manifestsOf, type Outcome, outcomeOf } from "./outcome.ts";
import { RealHooks } from "./real-hooks.ts";
import { type Rest, stepUntilRest } from "./steps.ts";
import { Story } from "./story.ts";
import type { Case } from "./suite.ts";

type Outcomes = AsyncGenerator<Outcome, undefined>;

const RANDOM = "<random>";
/** Even one random digit is all but sure to differ in one of this many renders. */
const RENDERS_TO_FIND_RANDOM = 16;

/** The outcome of the case, and then of each step as it is asked for. `earlier` is the Katalog of the case's `before`. */
export async function* simulate(compiled: Compiled, test: Case, earlier: Compiled): Outcomes {
  // Only a `once` child may call a random function.
  const mayBeRandom = [compiled, earlier].some(({ revisions }) =>
    revisions.some(({ children }) => children.some(({ options }) => options.once))
  );
  const isShown = [test, ...test.steps].some(({ expect }) => nodeAt(expect, "children") ?? nodeAt(expect, "snapshot"));
  const length = mayBeRandom && isShown ? RENDERS_TO_FIND_RANDOM - 1 : 0;
  const hooks = new RealHooks();
  const repeats = Array.from({ length }, () => play(compiled, test, earlier, hooks));
  try {
    for await (const outcome of play(compiled, test, earlier, hooks)) {
      const others = await Promise.all(repeats.map((repeat) => repeat.next()));
      const children = others.map(({ value }) => value!.children).reduce<Json>(commonPart, outcome.children);
      yield { ...outcome, children: children as KubeObject[] };
    }
  } finally {
    await hooks.close();
  }
}

async function* play(compiled: Compiled, test: Case, earlier: Compiled, hooks: RealHooks): Outcomes {
  const { before, steps } = test;
  const story = new Story((before ?? test).now);
  const start = before && story.play(await hooks.sceneOf(story, before, { compiled: earlier, allReady: true }));
  if (start?.stall && !start.isRendered) {
    throw new UserError(`The CR of "before" has no children: ${start.stall.message}`);
  }
  const scene = await hooks.sceneOf(story, test, { compiled });
  // A CR that was paused from the start has had nothing made for it.
  const first = before && !isPaused(before.cr) ? undefined : story.momentOf(scene);
  if (first) story.assumeObserved(scene);
  const outcome = story.play(scene);
  const isReconciled = first?.revision.manages && !isPaused(test.cr) &&
    !(first.admission.denial instanceof SchemaRefusal);
  const { changes, deletion, cleanupCalls } = outcome;
  yield isReconciled && steps.length + first.revision.operations.length === 0
    ? { ...outcomeOf(restAmongObserved(first)), changes, deletion, cleanupCalls }
    : outcome;
  for (const step of steps) yield story.play(await hooks.sceneOf(story, step, { compiled }));
}

/** Only what is observed exists, and the Jobs that an earlier step has started. */
function restAmongObserved(first: Moment): Rest {
  const started = new Map<string, Desired>();
  return stepUntilRest(first, NO_RECORD, ({ admission, hook, world: observed }) => {
    const world: World = {
      ...observed,
      child: (kind, name) =>
        observed.child(kind, name) ?? started.get(childKey(groupKindOf(kind.resource), name))?.manifest,
    };
    const first = admission.render(hook, world);
    if (first.stall) return first.stall;
    const applied = afterApplying(first.rendering, world);
    const { rendering, stall } = admission.render(hook, applied);
    if (stall) return stall;
    const blockers = assess({ ...rendering, children: rendering.children.map(asUpToDate) }, applied);
    const manifests = manifestsOf(rendering.children.map(({ key, desired }) => desired ?? started.get(key)));
    for (const { key, groupKind, desired } of rendering.children) {
      if (groupKind === JOB && desired && blockers.get(key)?.reason === "ChildNotReady") started.set(key, desired);
    }
    return { rendering, manifests, blocker: mainBlocker(blockers.values()) };
  });
}

/** Each observed child lies over its manifest, so that a case need give only what the cluster adds. */
function afterApplying({ children }: Rendering, world: World): World {
  const manifests = new Map(children.map((child) => [child.key, child.desired?.manifest]));
  return {
    ...world,
    child(kind, name) {
      const live = world.child(kind, name);
      const manifest = manifests.get(childKey(groupKindOf(kind.resource), name));
      if (!live || !manifest) return live;
      return mergeOver(withPath(manifest, HASH_PATH, undefined), live) as KubeObject;
    },
  };
}

/** Status is judged after the writes, when every child that exists has its new hash. */
function asUpToDate(child: Child): Child {
  const { live, desired } = child;
  return live && desired ? { ...child, live: withPath(live, HASH_PATH, desired.hash) } : child;
}

/** `value` with a marker for each part that differs in `other`. */
function commonPart(value: Json, other: Json | undefined): Json {
  if (Array.isArray(value) && Array.isArray(other) && value.length === other.length) {
    return value.map((item, index) => commonPart(item, other[index]));
  }
  if (isObject(value) && isObject(other) && jsonEqual(Object.keys(value), Object.keys(other))) {
    return Object.fromEntries(entriesOf(value).map(([key, item]) => [key, commonPart(item, getKey(other, key))]));
  }
  return jsonEqual(value, other) ? value : RANDOM;
}
