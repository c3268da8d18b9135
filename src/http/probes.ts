import { type Answer, jsonAnswer } from "./answer.ts";
import type { Caller } from "./callers/caller.ts";
import { type Guarded, verdictOn } from "./callers/visibility.ts";

export interface Probed extends Guarded {
  /** While true, the process is not ready. */
  isStarting?(): boolean;
}

type Probe = (probed: Probed, caller: Caller) => Answer | Promise<Answer>;

/** The routes that the kubelet and Prometheus call, by path. They need no router, so they don't load one. */
export const PROBES: ReadonlyMap<string, Probe> = new Map<string, Probe>([
  ["/healthz", () => jsonAnswer(200, { status: "alive" })],
  ["/readyz", readiness],
  ["/metrics", metrics],
]);

async function metrics(probed: Probed, caller: Caller): Promise<Answer> {
  const maySee = async (entryName: string) => await verdictOn(probed, caller, entryName) === "allowed";
  return { status: 200, ...await probed.runtime.metrics(maySee) };
}

function readiness({ runtime, isStarting }: Probed): Answer {
  if (!runtime.serving) return jsonAnswer(503, { status: "stopping" });
  return isStarting?.() ? jsonAnswer(503, { status: "starting" }) : jsonAnswer(200, { status: "ready" });
}
