// What one caller may see. Health and figures are public. The rest may name or quote a CR, so it needs permission.
import { childKindOf } from "../../controller/rollout-view.ts";
import type { OperatorInfo, ReloadReport, RuntimeView } from "../../controller/view.ts";
import type { RolloutReport } from "../../rollout/report.ts";
import { type Answer, jsonAnswer } from "../answer.ts";
import type { Caller } from "./caller.ts";
import type { TokenReviewer, Verdict } from "./token-reviewer.ts";

export interface Guarded {
  runtime: RuntimeView;
  /** Without it, no token is accepted. */
  reviewer?: TokenReviewer;
}

/** Listed one by one, so that a new field is private until it is added here. */
const OPEN_FIELDS: ReadonlySet<string> = new Set<keyof OperatorInfo>([
  "name",
  "description",
  "gvk",
  "state",
  "healthy",
  "leader",
  "workers",
  "workersActive",
  "resync",
  "dependsOn",
  "queueDepth",
  "resourceCount",
  "totalReconciles",
  "errorRate",
  "conversion",
  "counts",
  "activity",
]);

/** A revision's id is not among them, since it is a hash of text that may hold a secret. */
const OPEN_ROLLOUT_FIELDS: ReadonlySet<string> = new Set<keyof RolloutReport>([
  "phase",
  "revision",
  "target",
  "stable",
  "total",
  "updated",
  "ready",
  "held",
  "wave",
  "waves",
  "soakEndsAt",
  "pausedBy",
  "undoneBy",
  "needsAction",
]);
const OPEN_FAILURE_FIELDS = new Set(["revision", "cause", "reason", "childKind", "at"]);
const OPEN_DELETION_FIELDS = new Set(["crs", "kinds", "isEstimate"]);

const REFUSALS: Record<Exclude<Verdict, "allowed">, [status: number, error: string, hint: string]> = {
  unauthenticated: [
    401,
    "CRs are shown only on loopback, or to a valid Kubernetes bearer token",
    "Use kubectl port-forward, or send the token of someone who may list them",
  ],
  forbidden: [403, "This token may not list these CRs", "It must be allowed to wherever the entry watches them"],
  busy: [429, "Too many tokens are being checked", "Try again in a moment"],
  failed: [
    503,
    "The runtime cannot check tokens",
    "Its account must be allowed to create TokenReviews and SubjectAccessReviews. The log has the cause",
  ],
};

/** Whether the caller may see an entry's CRs. */
export async function verdictOn({ runtime, reviewer }: Guarded, caller: Caller, entryName: string): Promise<Verdict> {
  if (caller.kind === "local") return "allowed";
  if (caller.kind === "anonymous") return "unauthenticated";
  return await reviewer?.mayList(caller.token, runtime.watchedBy(entryName)) ?? "failed";
}

export function refusalOf(verdict: Exclude<Verdict, "allowed">): Answer {
  const [status, error, hint] = REFUSALS[verdict];
  return jsonAnswer(status, { error, hint }, status === 401 ? { "www-authenticate": "Bearer" } : {});
}

export function fieldsFor(
  verdict: Verdict | undefined,
  fields: Pick<OperatorInfo, "rollout"> & Record<string, unknown>,
): object {
  const { rollout } = fields;
  const failure = rollout?.failure && { ...rollout.failure, childKind: childKindOf(rollout.failure) };
  if (verdict === "allowed") return { ...fields, rollout: rollout && { ...rollout, failure } };
  return {
    ...only(OPEN_FIELDS, fields),
    rollout: rollout && {
      ...only(OPEN_ROLLOUT_FIELDS, rollout),
      failure: failure && only(OPEN_FAILURE_FIELDS, failure),
      deletions: rollout.deletions && only(OPEN_DELETION_FIELDS, rollout.deletions),
    },
  };
}

function only(open: ReadonlySet<string>, fields: object): object {
  return Object.fromEntries(Object.entries(fields).filter(([name]) => open.has(name)));
}

/** A reload's errors may name CRs of any entry, so only a caller who may see them all gets the errors. */
export function reloadFor(seesAll: boolean, report: ReloadReport | undefined): ReloadReport | undefined {
  return seesAll || !report?.refused ? report : { ...report, refused: { cause: report.refused.cause, errors: [] } };
}
