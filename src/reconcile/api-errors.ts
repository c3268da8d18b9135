// Sorts the API server's refusals into those worth retrying at once and those that aren't.
import { ApiError } from "../kube/errors.ts";
import type { Blocker } from "../render/progress.ts";

const SLOW_RETRY_MS = 5 * 60_000;
/** Quotas and policies change without the CR changing. */
const POLICY_RETRY_MS = 30_000;
const NAMESPACE_RETRY_MS = 5_000;
const NEW_KIND_RETRY_MS = 2_000;

/** How the built-in kinds word it, and a CRD's transition rule that has no message of its own. */
const IMMUTABLE = /immutable|(may not|cannot) (be )?(change|update)|updates to statefulset spec|== ?oldSelf/i;

export function isImmutableError(error: unknown): boolean {
  if (!(error instanceof ApiError) || error.code !== 422 || isReplacedError(error)) return false;
  // Names and values are quoted, and may say anything.
  return IMMUTABLE.test(error.message.replace(/"(?:[^"\\]|\\.)*"/g, ""));
}

/** The object that we meant was replaced by another of the same name. */
function isReplacedError(error: ApiError): boolean {
  return error.causes.some(({ field }) => field === "metadata.uid");
}

/** The write was based on an old version. The watch will bring the new one. */
export function isOutdated(error: unknown): boolean {
  return error instanceof ApiError && (error.code === 409 || isReplacedError(error));
}

export function isNamespaceTerminating(error: unknown): boolean {
  return error instanceof ApiError && error.causes.some(({ reason }) => reason === "NamespaceTerminating");
}

/** The server's words, without the whole objects and the diffs that it sometimes quotes, which may hold anything. */
function explain(error: ApiError): string {
  const causes = error.causes.filter(({ field }) => field)
    .map(({ field, message = "" }) => `${field}: ${message.split("\n", 1)[0]}`);
  const text = causes.length > 0 && error.code === 422 ? [...new Set(causes)].join("; ") : error.message;
  return text.replace(/Invalid value: (&?[\w.]*[{[]).*[}\]]: /gs, "Invalid value: ").slice(0, 1000);
}

/** Undefined for an error that is worth retrying at once. `action` completes "Cannot …". */
export function refusalIn(error: unknown, action: string): (Blocker & { recheckMs: number }) | undefined {
  if (!(error instanceof ApiError) || isOutdated(error)) return undefined;
  const message = `Cannot ${action}: ${explain(error)}`;
  if (isNamespaceTerminating(error) || (error.code === 404 && error.message.startsWith("namespaces "))) {
    const reason = error.code === 404 ? "NamespaceMissing" : "NamespaceTerminating";
    return { reason, message, recheckMs: NAMESPACE_RETRY_MS };
  }
  // Where owner references are checked, the check learns of a new CRD only every 30 s.
  if (error.code === 403 && error.message.includes("cannot find RESTMapping")) {
    return { reason: "KindNotKnownYet", message, recheckMs: NEW_KIND_RETRY_MS };
  }
  if (isImmutableError(error)) return { reason: "ImmutableField", message, stalled: true, recheckMs: SLOW_RETRY_MS };
  const refused = { reason: "Refused", message, stalled: true } as const;
  if (/denied (the )?request/.test(error.message)) return { ...refused, recheckMs: POLICY_RETRY_MS };
  if (error.permanent) return { ...refused, recheckMs: SLOW_RETRY_MS };
  // A missing permission is the operator's fault rather than the CR's, so it is retried and shows in its health.
  const isPolicy = error.code === 403 && !/ cannot \w+ resource /.test(error.message);
  return isPolicy ? { ...refused, recheckMs: POLICY_RETRY_MS } : undefined;
}
