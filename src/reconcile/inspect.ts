// How a CR's children stand, from the caches alone. It writes nothing, so it works on a standby too.
import { UserError } from "../common/errors.ts";
import { unreadiness } from "../metadata/readiness.ts";
import { extrasOf } from "../render/hook-children.ts";
import { assess, type Blocker } from "../render/progress.ts";
import { describe, render, type Rendering } from "../render/render.ts";
import { judge } from "./judge.ts";
import { cachedOwned, type Owned } from "./owned.ts";
import type { Pass } from "./pass.ts";
import { readRecord } from "./record.ts";
import { declarationsOf } from "./retention.ts";
import { isLeftOver } from "./safety.ts";

export type ChildStanding = {
  /** Unique among the CR's children. */
  key: string;
  /** `group/Kind`. Absent for a child that can't be named yet, whose `kind` is empty. */
  groupKind?: string;
  kind: string;
  /** For a child that can't be named yet, its id or its place in the Katalog. */
  name: string;
  namespace?: string;
  /** `undeclared` is owned but no longer declared, such as a claim that is left over. */
  state: "failed" | "waiting" | "ready" | "undeclared";
  /** What it is waiting for, or why it failed. */
  message?: string;
  /** The keys of the children that it comes after. */
  after: string[];
};

export async function inspect(pass: Pass): Promise<ChildStanding[]> {
  const standings = await standingsOf(pass);
  const masked = pass.mask.text;
  // A key holds a name, which may come from a Secret, and must stay unique.
  const keyFor = (key: string) =>
    masked(key) === key ? key : `${masked(key)} ${standings.findIndex((other) => other.key === key)}`;
  return standings.map(({ key, name, message, after, ...rest }) => ({
    ...rest,
    key: keyFor(key),
    name: masked(name),
    ...message !== undefined && { message: masked(message) },
    after: after.map(keyFor),
  }));
}

async function standingsOf(pass: Pass): Promise<ChildStanding[]> {
  const rendering = await renderingOf(pass);
  const owned = pass.context.revision.manages ? cachedOwned(pass) : [];
  if (!rendering) return owned.map(asFound);
  const blockers = assess(rendering, pass, pass.memory.failures);
  const declared = rendering.children.map((child): ChildStanding => {
    const { key, groupKind, kind, name, after } = child;
    return {
      key,
      groupKind,
      kind: kind.resource.kind,
      ...name,
      ...standingOf(blockers.get(key), describe(child)),
      after: [...after],
    };
  });
  const unplaced = rendering.unplaced.map(({ key, field }) => ({
    key,
    kind: "",
    name: field,
    ...standingOf(blockers.get(key), field),
    after: [],
  }));
  const undeclared = owned.filter(({ key }) => !blockers.has(key)).map((child): ChildStanding => ({
    ...asFound(child),
    state: "undeclared",
    message: whyKept(pass, child),
  }));
  return [...unplaced, ...declared, ...undeclared];
}

/** Undefined where the declarations say nothing useful, and then the children are shown as they are found. */
async function renderingOf(pass: Pass): Promise<Rendering | undefined> {
  const { context: { revision, hooks }, memory: { hookOutput } } = pass;
  if (!revision.manages) return undefined;
  try {
    if (pass.keepsRecord) await readRecord(pass);
    const { is, cr } = await judge(pass);
    if (is === "denied" || pass.cr.metadata.deletionTimestamp || (hooks && !hookOutput)) {
      // This shows the mask the Secrets that the children were made from.
      await declarationsOf(pass, cr);
      return undefined;
    }
    const extras = hookOutput && extrasOf(revision, hookOutput);
    return await pass.withCaches(() => render(revision, cr, pass, extras));
  } catch (error) {
    // The CR's own state tells of a failure to render or to watch.
    if (error instanceof UserError || pass.signal.aborted) return undefined;
    throw error;
  }
}

function whyKept({ memory }: Pass, { key, live }: Owned): string | undefined {
  if (isLeftOver(live)) return "It is left over, and stays because it can't be made again";
  return memory.waits?.has(key) ? `It stays until ${memory.waits.get(key)}` : undefined;
}

function standingOf(blocker: Blocker | undefined, name: string): Pick<ChildStanding, "state" | "message"> {
  if (!blocker) return { state: "ready" };
  const isFailed = blocker.stalled || blocker.reason === "WriteFailed";
  const message = blocker.message.startsWith(`${name} `) ? `It${blocker.message.slice(name.length)}` : blocker.message;
  return { state: isFailed ? "failed" : "waiting", message };
}

function asFound({ key, groupKind, resource: { kind }, live }: Owned): ChildStanding {
  const { name, namespace } = live.metadata;
  const unready = unreadiness(live);
  const state = !unready ? "ready" : unready.failed ? "failed" : "waiting";
  return { key, groupKind, kind, name, namespace, state, message: unready && `It ${unready.why}`, after: [] };
}
