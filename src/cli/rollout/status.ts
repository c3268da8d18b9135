import { systemClock as clock } from "../../common/clock.ts";
import { formatDuration } from "../../common/duration.ts";
import { UserError } from "../../common/errors.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { revisionIn } from "../../metadata/rollout.ts";
import { chooseRollout, explainAbsence } from "../../tools/rollout/find.ts";
import { failureOf, hasLoaded, type Status, statusOf } from "../../tools/rollout/status.ts";
import { watchRollouts } from "../../tools/rollout/watch.ts";
import { LiveText } from "../live-text.ts";
import { logTo } from "../maintenance.ts";
import { formatData } from "../output.ts";
import type { Terminal } from "../terminal.ts";
import { requireRollout, type RolloutFlags, type Target, withTarget } from "./target.ts";
import { statusLines } from "./views.ts";

export interface StatusFlags extends RolloutFlags {
  watch?: boolean;
  timeout?: number;
}

export function showStatus(word: string, flags: StatusFlags, terminal: Terminal): Promise<void> {
  return withTarget(word, flags, terminal, async (target) => {
    const { resource, expected } = target;
    const status = flags.watch
      ? await follow(target, flags, terminal)
      : statusOf(resource, requireRollout(target), expected);
    if (!flags.watch) terminal.print(status, flags.output, statusLines(status));
    const failure = failureOf(status, expected);
    if (failure) throw new UserError(failure);
  });
}

/** Shows each status until the rollout has ended, and gives the last. */
async function follow(target: Target, { output, timeout }: StatusFlags, terminal: Terminal): Promise<Status> {
  const { client, resource, runtime, expected } = target;
  const first = expected ? chooseRollout(target.objects, resource, runtime) : requireRollout(target);
  // With a file, the runtime may be about to start for the first time.
  if (!first) terminal.say(`note: ${explainAbsence(target.objects, resource, runtime)}`);

  const text = new LiveText(terminal);
  let status = statusOf(resource, first, expected);
  let [printed, wasLoaded] = ["", false];
  const hasEnded = () => status.phase === "complete" || !!failureOf(status, expected);
  function look(objects: readonly KubeObject[]): boolean {
    const found = expected ? chooseRollout(objects, resource, runtime) : requireRollout({ ...target, objects });
    if (found && expected && wasLoaded && found.state.newest !== expected.id) {
      const { number } = revisionIn(found.state, found.state.newest);
      throw new UserError(`Revision ${number} has superseded this Katalog's (${expected.id})`);
    }
    wasLoaded ||= !!found && !!expected && hasLoaded(found.state, expected);
    status = statusOf(resource, found, expected);
    const data = output ? formatData(status, output) : "";
    if (!output) text.show(statusLines(status));
    else if (data !== printed) terminal.out.write((printed && output === "yaml" ? "---\n" : "") + data);
    printed = data;
    return hasEnded();
  }

  const late = new AbortController();
  const cancel = timeout ? clock.after(timeout, () => late.abort()) : undefined;
  try {
    const log = logTo({ ...terminal, say: (message) => (text.end(), terminal.say(message)) });
    const namespace = first?.object.metadata.namespace ?? runtime.runtimeNamespace;
    if (!look(target.objects)) {
      await watchRollouts({ client, clock, log, resource, namespace, signal: late.signal }, look);
    }
  } finally {
    cancel?.();
    text.end();
  }
  if (!hasEnded()) throw new UserError(`The rollout is not complete after ${formatDuration(timeout!)}`);
  return status;
}
