// Sorts the API server's refusals into those worth retrying at once and those that aren't.
import { ApiError } from "../kube/errors.ts";
import type { Reason } from "../metadata/reasons.ts";
import type { Blocker } from "../render/progress.ts";
import type { Pass } from "./pass.ts";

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
export function explain(error: ApiError): string {
  const causes = error.causes.filter(({ field }) => field)
    .map(({ field, message = "" }) => `${field}: ${message.split("\n", 1)[0]}`);
  const text = causes.length > 0 && error.code === 422 ? [...new Set(causes)].join("; ") : error.message;
  return text.replace(/Invalid value: (&?[\w.]*[{[]).*[}\]]: /gs, "Invalid value: ").slice(0, 1000);
}

function classify(error: unknown, action: string): { blocker: Blocker; retryMs: number } | undefined {
  if (!(error instanceof ApiError) || isOutdated(error)) return undefined;
  const message = `Cannot ${action}: ${explain(error)}`;
  if (isNamespaceTerminating(error) || (error.code === 404 && error.message.startsWith("namespaces "))) {
    const reason: Reason = error.code === 404 ? "NamespaceMissing" : "NamespaceTerminating";
    return { blocker: { reason, message }, retryMs: NAMESPACE_RETRY_MS };
  }
  // Where owner references are checked, the check learns of a new CRD only every 30 s.
  if (error.code === 403 && error.message.includes("cannot find RESTMapping")) {
    return { blocker: { reason: "KindNotKnownYet", message }, retryMs: NEW_KIND_RETRY_MS };
  }
  if (isImmutableError(error)) {
    return { blocker: { reason: "ImmutableField", message, stalled: true }, retryMs: SLOW_RETRY_MS };
  }
  const blocker: Blocker = { reason: "Refused", message, stalled: true };
  if (/denied (the )?request/.test(error.message)) return { blocker, retryMs: POLICY_RETRY_MS };
  if (error.permanent) return { blocker, retryMs: SLOW_RETRY_MS };
  // A missing permission is the operator's fault rather than the CR's, so it is retried and shows in its health.
  const isPolicy = error.code === 403 && !/ cannot \w+ resource /.test(error.message);
  return isPolicy ? { blocker, retryMs: POLICY_RETRY_MS } : undefined;
}

interface Attempt {
  /** What the write is for. */
  key: string;
  /** Changes whenever the request would. */
  request: string;
  /** Completes "Cannot …". */
  action: string;
}

/** Runs `write`, unless the same was refused a short while ago. A lasting refusal is returned; others are thrown. */
export async function unlessRefused(
  pass: Pass,
  { key, request, action }: Attempt,
  write: () => Promise<Blocker | undefined | void>,
): Promise<Blocker | undefined> {
  const { memory, context: { clock } } = pass;
  const known = memory.refusals?.get(key);
  if (known?.request === request && clock.now() < known.until) {
    pass.requeueWithin(known.until - clock.now());
    return known.blocker;
  }
  try {
    const blocker = await write();
    memory.refusals?.delete(key);
    return blocker ?? undefined;
  } catch (error) {
    const refusal = classify(error, action);
    if (!refusal) throw error;
    // The pass that repeats it may not know a random value that was refused.
    const blocker = pass.masked(refusal.blocker);
    (memory.refusals ??= new Map()).set(key, { request, blocker, until: clock.now() + refusal.retryMs });
    pass.requeueWithin(refusal.retryMs);
    return blocker;
  }
}
