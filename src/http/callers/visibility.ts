// What one caller may see. Health and figures are public. The rest may name or quote a CR, so it needs permission.
import type { OperatorInfo, ReloadReport } from "../../controller/view.ts";
import { type Answer, jsonAnswer } from "../answer.ts";
import type { Verdict } from "./token-reviewer.ts";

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

export function refusalOf(verdict: Exclude<Verdict, "allowed">): Answer {
  const [status, error, hint] = REFUSALS[verdict];
  return jsonAnswer(status, { error, hint }, status === 401 ? { "www-authenticate": "Bearer" } : {});
}

export function fieldsFor(verdict: Verdict | undefined, fields: object): object {
  if (verdict === "allowed") return fields;
  return Object.fromEntries(Object.entries(fields).filter(([name]) => OPEN_FIELDS.has(name)));
}

/** A reload's errors may name CRs of any entry, so only a caller who may see them all gets the errors. */
export function reloadFor(seesAll: boolean, report: ReloadReport | undefined): ReloadReport | undefined {
  return seesAll || !report?.refused ? report : { ...report, refused: { cause: report.refused.cause, errors: [] } };
}
