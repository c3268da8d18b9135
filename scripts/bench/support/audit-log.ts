import { createReadStream } from "node:fs";
import { readdir } from "node:fs/promises";
import { dirname, join, parse } from "node:path";
import { createInterface } from "node:readline";

/** A write request as the API server saw it. Times are milliseconds since the epoch. */
export interface Write {
  /** A ServiceAccount goes by its bare name. */
  user: string;
  verb: string;
  resource: string;
  subresource?: string;
  namespace?: string;
  name: string;
  code: number;
  isDryRun: boolean;
  start: number;
  end: number;
}

interface AuditEvent {
  verb: string;
  requestURI?: string;
  user: { username?: string };
  objectRef?: { resource: string; subresource?: string; namespace?: string; name?: string };
  responseStatus?: { code: number };
  requestReceivedTimestamp: string;
  stageTimestamp: string;
}

export function succeeded({ code }: Write): boolean {
  return code >= 200 && code < 300;
}

/** Every write in order of arrival, including those in the files that the server has rotated out. */
export async function readWrites(auditLog: string): Promise<Write[]> {
  const { name, ext } = parse(auditLog);
  const writes: Write[] = [];
  for (const file of await readdir(dirname(auditLog))) {
    if (!file.startsWith(name) || !file.endsWith(ext)) continue;
    for await (const line of createInterface({ input: createReadStream(join(dirname(auditLog), file)) })) {
      // A server that is killed can leave half a record, to which its successor appends.
      const record = line.slice(line.lastIndexOf('{"kind":"Event","apiVersion":"audit.k8s.io/'));
      const event = parseEvent(record);
      if (!event?.objectRef) continue;
      const { resource, subresource, namespace, name = "" } = event.objectRef;
      writes.push({
        user: (event.user.username ?? "").replace(/^system:serviceaccount:[^:]+:/, ""),
        verb: event.verb,
        resource,
        subresource,
        namespace,
        name,
        code: event.responseStatus?.code ?? 0,
        isDryRun: /[?&]dryRun=/.test(event.requestURI ?? ""),
        start: epochMs(event.requestReceivedTimestamp),
        end: epochMs(event.stageTimestamp),
      });
    }
  }
  return writes.sort((a, b) => a.start - b.start);
}

/** Undefined for a record that is still being written. */
function parseEvent(record: string): AuditEvent | undefined {
  try {
    return JSON.parse(record);
  } catch {
    return undefined;
  }
}

/** Keeps the microseconds, which `Date.parse` drops. */
function epochMs(timestamp: string): number {
  return Date.parse(`${timestamp.slice(0, 19)}Z`) + Number(timestamp.slice(19, -1)) * 1000;
}
