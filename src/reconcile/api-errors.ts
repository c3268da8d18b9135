// Sorts the API server's refusals into those worth retrying at once and those that aren't.
import type { Json } from "../common/json.ts";
import { ApiError, hasCode } from "../kube/errors.ts";
import type { Blocker } from "../render/progress.ts";
import { fieldsAtFault } from "./fields-at-fault.ts";

const SLOW_RETRY_MS = 5 * 60_000;
/** Quotas and policies change without the CR changing. */
const POLICY_RETRY_MS = 30_000;
const NAMESPACE_RETRY_MS = 5_000;
const NEW_KIND_RETRY_MS = 2_000;

/** The commonest wordings. They save asking the server, and are all there is to go by where a policy has refused. */
const IMMUTABLE = /immutable|(may not|cannot) (be )?(change|update)|updates to statefulset spec|== ?oldSelf/i;
const DENIED = /denied (the )?request/;

/** A refused update, with what has been found out about it. */
export class UpdateRefusal extends ApiError {
  readonly isImmutable: boolean;
  /** The fields at fault, where the server's answer doesn't name them. */
  readonly fields: readonly string[];

  constructor(error: ApiError, isImmutable: boolean, before: Json, after: Json) {
    super(error.code, error.message, error);
    this.isImmutable = isImmutable;
    this.fields = isImmutable || !isInvalid(error) ? fieldsAtFault(error, before, after) : [];
  }
}

export function isImmutableError(error: unknown): boolean {
  return error instanceof UpdateRefusal ? error.isImmutable : saysImmutable(error);
}

/** Whether the server has said so itself. */
export function saysImmutable(error: unknown): boolean {
  if (!hasCode(error, 422) || isReplacedError(error)) return false;
  // Names and values are quoted, and may say anything.
  return IMMUTABLE.test(error.message.replace(/"(?:[^"\\]|\\.)*"/g, ""));
}

/** Whether the server's own validation has refused a write, as opposed to a policy or a webhook. */
export function isInvalid(error: unknown): error is ApiError {
  return hasCode(error, 422) && !isOutdated(error) && !DENIED.test(error.message);
}

/** Whether the same write would be refused again, for what it holds. */
export function isRefusal(error: unknown): error is ApiError {
  return !!refusalIn(error, "write")?.stalled;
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
    .map(({ field, message = "" }) => `${field}: ${message.split("\n", 1)[0]!.replace(/\.$/, "")}`);
  const text = causes.length > 0 && error.code === 422 ? [...new Set(causes)].join("; ") : error.message;
  return text.replace(/Invalid value: (&?[\w.]*[{[]).*[}\]]: /gs, "Invalid value: ").slice(0, 1000).replace(/\.$/, "");
}

/** Undefined for an error that is worth retrying at once. `action` completes "Cannot …". */
export function refusalIn(error: unknown, action: string): (Blocker & { recheckMs: number }) | undefined {
  if (!(error instanceof ApiError) || isOutdated(error)) return undefined;
  const fields = error instanceof UpdateRefusal ? error.fields : [];
  const message = `Cannot ${action}: ${explain(error)}${
    fields.length > 0 ? `. The change is to ${fields.join(", ")}` : ""
  }`;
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
  if (DENIED.test(error.message)) return { ...refused, recheckMs: POLICY_RETRY_MS };
  if (error.permanent) return { ...refused, recheckMs: SLOW_RETRY_MS };
  // A missing permission is the operator's fault rather than the CR's, so it is retried and shows in its health.
  const isPolicy = error.code === 403 && !/ cannot \w+ resource /.test(error.message);
  return isPolicy ? { ...refused, recheckMs: POLICY_RETRY_MS } : undefined;
}
