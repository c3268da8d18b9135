// Runs the hook of a case that says `hook: run`. Its client and `cross` read the observed objects.
import { systemClock } from "../../common/clock.ts";
import { messageOf, UserError } from "../../common/errors.ts";
import { silentLogger } from "../../common/logger.ts";
import { mergeOver } from "../../common/merge.ts";
import { catchStall, Stall } from "../../expression/errors.ts";
import type { HookQuery } from "../../hooks/client.ts";
import { loadModules } from "../../hooks/modules.ts";
import type { HookOutput, HookRunner } from "../../hooks/runner.ts";
import type { Entry } from "../../katalog/katalog.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { isPaused } from "../../metadata/requests.ts";
import { cachedOwned } from "../../reconcile/decide/owned.ts";
import { crossForHook, readForHook, unknownCross } from "../../render/hook-view.ts";
import type { Scene, Story } from "./story.ts";
import type { Situation } from "./suite.ts";

/** For one case, so that none sees what another left in the module. */
export class RealHooks {
  readonly #runners = new Map<Entry, HookRunner>();
  /** A case is played several times to find its random values. */
  readonly #outputs = new Map<Situation, HookOutput | undefined>();

  /** The scene for a situation that comes next in `story`, with the hook's result. */
  async sceneOf(story: Story, situation: Situation, more: Pick<Scene, "compiled" | "allReady">): Promise<Scene> {
    const scene = { ...situation, ...more };
    if (!situation.runsHook) return scene;
    if (!this.#outputs.has(situation)) this.#outputs.set(situation, await this.#run(story, scene));
    return { ...scene, hook: this.#outputs.get(situation) };
  }

  async close(): Promise<void> {
    for (const runner of this.#runners.values()) await runner.close();
  }

  async #run(story: Story, scene: Scene): Promise<HookOutput | undefined> {
    const { moment: { revision, admission, admission: { cr, verdict }, world: observed }, facts } = story.peek(scene);
    const runner = await this.#runnerOf(revision.entry);
    if (isPaused(scene.cr) || verdict === "denied" || verdict === "frozen") return undefined;
    const cross = catchStall(() => crossForHook(revision, cr, facts.world));
    const view = {
      cross: cross instanceof Stall ? unknownCross(revision, cross.message) : cross,
      read: (query: HookQuery) => Promise.resolve().then(() => readForHook(revision, cr, facts.world, query)),
    };
    const children = new Map(cachedOwned(facts).map(({ key, live }) => [key, live]));
    function call(): Promise<HookOutput> {
      const sorted = [...children.keys()].sort().map((key) => children.get(key)!);
      return runner.reconcile(cr, sorted, new AbortController().signal, view).catch((error) => {
        throw new UserError(messageOf(error));
      });
    }
    const output = await call();
    // Only with its result can it be told which of the observed objects are children.
    const { rendering } = admission.render({ is: "ran", output }, observed);
    const others = rendering?.children.filter(({ key, live }) => live && !children.has(key)) ?? [];
    for (const { key, desired, live } of others) {
      children.set(key, mergeOver(desired?.manifest ?? {}, live!) as KubeObject);
    }
    return others.length > 0 ? await call() : output;
  }

  async #runnerOf(entry: Entry): Promise<HookRunner> {
    const { name, hooks } = entry;
    if (!hooks) throw new UserError(`The case says "hook: run", but the entry "${name}" has no hooks`);
    if (!this.#runners.has(entry)) {
      const { ThreadRunner } = await import("../../hooks/thread-runner.ts");
      const modules = await loadModules(hooks.module);
      this.#runners.set(entry, new ThreadRunner({ ...hooks, modules, clock: systemClock, log: silentLogger }));
    }
    return this.#runners.get(entry)!;
  }
}
