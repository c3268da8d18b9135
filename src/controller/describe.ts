// Turns cached CRs and an entry's settings into what is shown of them.
import { formatDuration } from "../common/duration.ts";
import { asList, asObject, getKey, getPath, type Json } from "../common/json.ts";
import type { Entry } from "../katalog/katalog.ts";
import type { SourceNode } from "../katalog/source.ts";
import { keyOf, type KubeObject } from "../kube/objects.ts";
import { conditionOf } from "../metadata/conditions.ts";
import {
  type Counts,
  CR_STATES,
  type CrPage,
  type CrQuery,
  type CrReport,
  type CrState,
  type CrSummary,
  DEFAULT_PAGE,
  type OperatorDetails,
} from "./details.ts";
import type { Journal } from "./journal.ts";

type Progress = Pick<CrSummary, "state" | "reason" | "message">;

function textOf(value: Json | undefined): string | undefined {
  return typeof value === "string" && value !== "" ? value : undefined;
}

/** `hasOurStatus` says whether the runtime writes the CR's conditions. If not, its state comes from the journal. */
export function summaryOf(cr: KubeObject, journal: Journal, hasOurStatus: boolean): CrSummary {
  const { name, namespace, creationTimestamp: createdAt, deletionTimestamp } = cr.metadata;
  const key = keyOf(cr.metadata);
  const error = journal.retrying.get(key)?.message;
  const progress = hasOurStatus && !journal.unwritten.has(key) ? fromConditions(cr) : fromJournal(journal, key);
  const operation = textOf(getPath(cr.status, ["operations", "current", "name"]));
  const identity = { name, namespace, createdAt, ...operation && { operation } };
  if (error) return { ...identity, state: "retrying", reason: "ReconcileFailed", message: error };
  const isDeleting = deletionTimestamp && progress.state !== "stalled" && progress.state !== "retrying";
  return { ...identity, ...progress, ...isDeleting && { state: "deleting" } };
}

function fromConditions(cr: KubeObject): Progress {
  const ready = conditionOf(cr, "Ready");
  const observed = ready?.observedGeneration ?? getKey(cr.status, "observedGeneration") ?? cr.metadata.generation;
  const isCurrent = observed === cr.metadata.generation;
  if (!ready || (!isCurrent && ready.status === "True")) {
    return { state: "reconciling", message: "Its latest change has not been reconciled yet" };
  }
  if (ready.status === "True") return { state: "ready" };
  const [reason, message] = [textOf(ready.reason), textOf(ready.message)];
  return { state: stateOf(reason, conditionOf(cr, "Stalled")?.status === "True"), reason, message };
}

function fromJournal(journal: Journal, key: string): Progress {
  const blocker = journal.unwritten.get(key);
  if (!blocker) return { state: blocker === null ? "ready" : "observed" };
  return { state: stateOf(blocker.reason, !!blocker.stalled), reason: blocker.reason, message: blocker.message };
}

function stateOf(reason: string | undefined, isStalled: boolean): CrState {
  return isStalled ? "stalled" : reason?.endsWith("Failed") ? "retrying" : "reconciling";
}

export function countStates(summaries: Iterable<CrSummary>): Counts {
  const counts = Object.fromEntries(CR_STATES.map((state) => [state, 0])) as Counts;
  for (const { state } of summaries) counts[state]++;
  return counts;
}

export function pageOf(summaries: Iterable<CrSummary>, query: CrQuery): CrPage {
  const { search = "", state, offset = 0, limit = DEFAULT_PAGE } = query;
  const text = search.trim().toLowerCase();
  const found = [...summaries]
    .map((summary) => ({ summary, key: keyOf(summary), rank: CR_STATES.indexOf(summary.state) }))
    .filter(({ summary, key }) => (!state || summary.state === state) && key.toLowerCase().includes(text))
    .sort((a, b) => a.rank - b.rank || (a.key < b.key ? -1 : 1));
  const items = found.slice(offset, offset + limit).map(({ summary }) => summary);
  return { total: found.length, offset, limit, items };
}

export function conditionsOf({ status }: KubeObject): CrReport["conditions"] {
  return asList(getKey(status, "conditions")).map(asObject).map((condition) => ({
    type: textOf(condition.type) ?? "",
    status: textOf(condition.status) ?? "Unknown",
    reason: textOf(condition.reason),
    message: textOf(condition.message),
    lastTransitionTime: textOf(condition.lastTransitionTime),
  }));
}

/** A hook's `args` are left out, since they may hold anything. */
export function settingsOf(entry: Entry): OperatorDetails["settings"] {
  const { queue: { maxDepth, failureThreshold, backoff, rateLimit }, hooks, protection } = entry;
  const settings = {
    workers: entry.workers,
    resync: formatDuration(entry.resyncMs),
    namespace: entry.namespace,
    labelSelector: entry.labelSelector,
    fieldSelector: entry.fieldSelector,
    dependsOn: entry.dependsOn.map(({ name, condition }) => `${name} (${condition})`).join(", "),
    allowedNamespaces: entry.allowedNamespaces?.join(", "),
    restrictedNamespaces: entry.restrictedNamespaces.join(", "),
    "deletionProtection.protectCRD": protection?.crd || undefined,
    "deletionProtection.protectCRs": protection?.crs || undefined,
    namespaceProtection: protection?.namespaces && true,
    "queue.maxDepth": maxDepth,
    "queue.failureThreshold": failureThreshold,
    "queue.backoff": `${formatDuration(backoff.initialMs)} to ${formatDuration(backoff.maxMs)}`,
    "queue.rateLimit": rateLimit && `${rateLimit.qps} a second, in bursts of ${rateLimit.burst}`,
    finalizers: entry.finalizers && entry.finalizers.join(", "),
    "hooks.timeout": hooks && formatDuration(hooks.timeoutMs),
  };
  return Object.fromEntries(
    Object.entries(settings).flatMap(([name, value]) => value === undefined || value === "" ? [] : [[name, value]]),
  );
}

export function sourcesOf(node: SourceNode, names = new Set<string>()): string[] {
  names.add(node.origin.file.name);
  if (node.kind === "list") { for (const item of node.items) sourcesOf(item, names); }
  if (node.kind === "map") { for (const { value } of node.entries.values()) sourcesOf(value, names); }
  return [...names];
}
