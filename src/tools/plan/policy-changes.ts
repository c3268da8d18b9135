// Says how the policies that protect a Katalog's kinds differ from the cluster's.
import { leavesOf } from "../../common/leaves.ts";
import type { Katalog } from "../../katalog/katalog.ts";
import type { Client } from "../../kube/client.ts";
import { hasCode } from "../../kube/errors.ts";
import { comparePolicies, type PolicyChange } from "../../protection/changes.ts";
import { changesBetween } from "./fields.ts";
import { type Finding, type Group, groupFindings } from "./findings.ts";

export async function previewPolicies(
  { entries, name }: Katalog,
  { instance, namespaces, client, signal }: {
    instance: string;
    namespaces?: readonly string[];
    client: Client;
    signal?: AbortSignal;
  },
  notes: Set<string>,
): Promise<Group[]> {
  try {
    const { changes } = await comparePolicies(entries, { instance, katalog: name, namespaces }, client, signal);
    return [...Map.groupBy(changes, ({ entries }) => entries[0]!)]
      .flatMap(([entry, ofEntry]) => groupFindings(entry, undefined, ofEntry.map(findingOf)));
  } catch (error) {
    if (!hasCode(error, 403, 404)) throw error;
    notes.add(`The protections were not compared: ${error.message}`);
    return [];
  }
}

function findingOf({ resource: { kind }, name, live, wanted }: PolicyChange): Finding {
  if (!live || !wanted) return { action: live ? "prune" : "create", kind, name };
  const fields = changesBetween(leavesOf(live.spec, "spec"), leavesOf(wanted.spec, "spec"));
  return { action: "change", kind, name, fields };
}
