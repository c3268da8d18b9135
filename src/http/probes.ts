import type { RuntimeView } from "../controller/view.ts";
import { type Answer, jsonAnswer } from "./answer.ts";

export interface Probed {
  runtime: RuntimeView;
  /** While true, the process is not ready. */
  isStarting?(): boolean;
}

type Probe = (probed: Probed) => Answer | Promise<Answer>;

/** The routes that the kubelet and Prometheus call, by path. They need no router, so they don't load one. */
export const PROBES: ReadonlyMap<string, Probe> = new Map<string, Probe>([
  ["/healthz", () => jsonAnswer(200, { status: "alive" })],
  ["/readyz", readiness],
  ["/metrics", async ({ runtime }) => ({ status: 200, ...await runtime.metrics() })],
]);

function readiness({ runtime, isStarting }: Probed): Answer {
  if (!runtime.serving) return jsonAnswer(503, { status: "stopping" });
  return isStarting?.() ? jsonAnswer(503, { status: "starting" }) : jsonAnswer(200, { status: "ready" });
}
