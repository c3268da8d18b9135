import { inspect } from "node:util";
import { formatDuration } from "../common/duration.ts";
import type { JsonObject } from "../common/json.ts";
import type { KubeObject } from "../kube/objects.ts";
import { clientOf, crossOf, type HookView } from "./client.ts";
import type { HookContext, Log } from "./types.ts";

export interface HookCall extends HookView {
  hook: "reconcile" | "finalize";
  cr: KubeObject;
  children: KubeObject[];
  args: JsonObject;
}

export function contextOf({ cr, children, args, cross, read }: HookCall, log: Log, signal: AbortSignal): HookContext {
  return {
    cr: { ...cr, spec: cr.spec ?? {} },
    children,
    child: (kind: string, name?: string) =>
      children.find((child) =>
        child.kind.toLowerCase() === kind.toLowerCase() && (name === undefined || child.metadata.name === name)
      ),
    cross: crossOf(cross),
    client: clientOf(read),
    args,
    log,
    signal,
  } as HookContext;
}

/** An error's message, its causes and the first place in `files` that its stack names. */
export function describeThrown(thrown: unknown, files: readonly string[]): string {
  if (!(thrown instanceof Error)) return (typeof thrown === "string" ? thrown : inspect(thrown)).slice(0, 1000);
  let text = thrown.name === "Error" ? thrown.message : `${thrown.name}: ${thrown.message}`;
  // `fetch` says only "fetch failed", and keeps the reason in its cause.
  for (let cause = thrown.cause, depth = 0; cause instanceof Error && depth < 3; cause = cause.cause, depth++) {
    if (!text.includes(cause.message)) text += `: ${cause.message}`;
  }
  const frames = String(thrown.stack).split("\n");
  const frame = frames.find((line) => /^\s+at /.test(line) && files.some((file) => line.includes(`${file}:`)));
  const place = frame && /([^/\\ (]+:\d+):\d+\)?$/.exec(frame)?.[1];
  return `${text.slice(0, 1000)}${place ? ` (${place})` : ""}`;
}

export function overdue(timeoutMs: number): string {
  return `it did not finish within hooks.timeout (${formatDuration(timeoutMs)})`;
}

export function hookFailure(hook: HookCall["hook"], reason: string): Error {
  return new Error(`The ${hook} hook failed: ${reason}`);
}
