import { existsSync } from "node:fs";
import type * as z from "zod";
import { parseDuration } from "../common/duration.ts";
import { nearest } from "../common/suggest.ts";
import { conform } from "./conform.ts";
import { readCrdFile } from "./crd-file.ts";
import { type Diagnostics, quote } from "./diagnostics.ts";
import { referencedPath } from "./files.ts";
import { readHooks } from "./hooks.ts";
import type { Dependency, Entry, QueueSettings } from "./katalog.ts";
import { readRollout } from "./rollout.ts";
import { protectionOf } from "./security.ts";
import { entrySettings, entryShape } from "./shape/entry.ts";
import { flagAt, itemsAt, type MapNode, nodeAt, type SourceNode, textAt, toJson } from "./source.ts";

type Settings = z.output<typeof entrySettings>;

export interface CheckedEntry {
  entry: Entry;
  enabled: boolean;
}

/** Checks one item of `spec.crds`. A field with a fault is reported and takes its default. */
export async function checkEntry(
  written: SourceNode,
  sharedFinalizers: readonly string[],
  diagnostics: Diagnostics,
): Promise<CheckedEntry | undefined> {
  const node = conform(entryShape, written, "An entry", diagnostics);
  if (written.kind !== "map" || node?.kind !== "map") return undefined;
  const settings = entrySettings.parse(toJson(node));
  const { group, version, kind, plural } = settings.apiTypes;
  if (!mentions(written, "name")) {
    diagnostics.error(node.origin, 'An entry needs "name"', `Add "name: ${kind?.toLowerCase() ?? "…"}"`);
  }

  const entry: Entry = withoutUndefined({
    // A faulty name is kept, so that the entries which depend on it are not reported too.
    name: textAt(written, "name") ?? "",
    description: settings.description,
    node,
    apiTypes: withoutUndefined({ group: group === "core" ? "" : group, version, kind, plural }),
    crFiles: [],
    namespace: settings.namespace,
    labelSelector: settings.labelSelector?.trim() || undefined,
    fieldSelector: settings.fieldSelector || undefined,
    workers: settings.workers,
    resyncMs: parseDuration(settings.resync)!,
    timeZone: settings.timeZone,
    queue: queueSettings(settings.queue),
    dependsOn: dependencies(settings.dependsOn),
    allowedNamespaces: settings.allowedNamespaces === undefined ? undefined : [settings.allowedNamespaces].flat(),
    restrictedNamespaces: [settings.restrictedNamespaces ?? []].flat(),
    offered: [settings.offered ?? []].flat(),
    protection: protectionOf(settings, node, diagnostics),
    endpoints: settings.endpoints,
    finalizers: finalizers(nodeAt(node, "operatorBox", "finalizers"), sharedFinalizers),
    rollout: readRollout(settings.rollout),
  });
  if (!settings.enabled) return { entry, enabled: false };

  const crdFile = nodeAt(node, "crdFile");
  if (crdFile?.kind === "scalar") Object.assign(entry, await readCrdFile(crdFile, node, diagnostics));
  else if (nodeAt(node, "schema")) requireNames(written, diagnostics);
  else if (!mentions(written, "crdFile")) requireKind(written, diagnostics);
  const hooks = nodeAt(node, "operatorBox", "hooks");
  if (hooks) entry.hooks = readHooks(hooks, diagnostics);
  entry.crFiles = samplePaths(node, diagnostics);
  return { entry, enabled: true };
}

/** Whether the author tried to set a key, even if it is misspelt or its value was refused. */
function mentions(map: MapNode, key: string): boolean {
  return [...map.entries.keys()].some((name) => nodeAt(map, name) && nearest(name, [key]));
}

function requireKind(entry: MapNode, diagnostics: Diagnostics): void {
  const apiTypes = nodeAt(entry, "apiTypes");
  if (apiTypes?.kind === "map" && !mentions(apiTypes, "kind") && !mentions(apiTypes, "plural")) {
    diagnostics.error(apiTypes.origin, 'Field "apiTypes" needs "kind"', "Name the kind to watch, such as Website");
  } else if (!mentions(entry, "apiTypes")) {
    const hint = 'Add "apiTypes: {kind: …}", or "crdFile" with the path of its CRD';
    diagnostics.error(entry.origin, "The entry does not say which kind it watches", hint);
  }
}

/** Discovery can't complete the names of a kind that doesn't exist yet. */
function requireNames(entry: MapNode, diagnostics: Diagnostics): void {
  const apiTypes = nodeAt(entry, "apiTypes");
  if (apiTypes ? apiTypes.kind !== "map" : mentions(entry, "apiTypes")) return;
  const missing = ["group", "version", "kind"].filter((key) => apiTypes?.kind !== "map" || !mentions(apiTypes, key));
  if (missing.length === 0) return;
  const message = `To generate a CRD from "schema", "apiTypes" needs ${missing.map(quote).join(" and ")}`;
  const hint = 'Write it like "apiTypes: {group: apps.example.com, version: v1, kind: Website}"';
  diagnostics.error((apiTypes ?? entry).origin, message, hint);
}

/** A Katalog is often deployed without its samples, so a missing one doesn't stop it. */
function samplePaths(entry: MapNode, diagnostics: Diagnostics): string[] {
  return itemsAt(entry, "crFiles").filter((item) => item.kind === "scalar").flatMap((item) => {
    const path = referencedPath(item);
    if (existsSync(path)) return path;
    const hint = "A path starts from the folder of the file that names it";
    diagnostics.warning(item.origin, `There is no sample file ${quote(item.text)}`, hint);
    return [];
  });
}

function queueSettings({ maxDepth, failureThreshold, backoff, rateLimit }: Settings["queue"]): QueueSettings {
  return withoutUndefined({
    maxDepth,
    failureThreshold,
    backoff: { initialMs: parseDuration(backoff.initial)!, maxMs: parseDuration(backoff.max)! },
    rateLimit: rateLimit && { qps: rateLimit.qps, burst: rateLimit.burst ?? Math.ceil(rateLimit.qps) },
  });
}

function dependencies(dependsOn: Settings["dependsOn"] = []): Dependency[] {
  if (typeof dependsOn === "string" || Array.isArray(dependsOn)) {
    return [...new Set([dependsOn].flat())].map((name) => ({ name, condition: "started" }));
  }
  return Object.entries(dependsOn).map(([name, wait]) => ({
    name,
    condition: (typeof wait === "string" ? wait : wait?.condition) ?? "started",
  }));
}

function finalizers(own: SourceNode | undefined, shared: readonly string[]): string[] | false {
  if (flagAt(own) === false) return false;
  return [...new Set([...shared, ...itemsAt(own).map((name) => textAt(name)!)])];
}

function withoutUndefined<T extends object>(object: T): T {
  return Object.fromEntries(Object.entries(object).filter(([, value]) => value !== undefined)) as T;
}
