// Says how the CRDs that a Katalog supplies differ from the cluster's, by the installer's own judgement.
import { UserError } from "../../common/errors.ts";
import { leavesOf } from "../../common/leaves.ts";
import { crdsOf, withOnlyCrds } from "../../crds/crds.ts";
import { checkCrds, type InstallOptions } from "../../crds/install-crds.ts";
import type { Katalog } from "../../katalog/katalog.ts";
import { CRDS } from "../../kube/discovery.ts";
import { hasCode } from "../../kube/errors.ts";
import { marksOf } from "../../metadata/marks.ts";
import { DryClient } from "./dry-client.ts";
import { changesBetween } from "./fields.ts";
import { type Finding, type Group, groupFindings } from "./findings.ts";

export async function previewCrds(katalog: Katalog, options: InstallOptions, notes: Set<string>): Promise<Group[]> {
  const groups: Group[] = [];
  const byName = Map.groupBy(katalog.entries, (entry) => crdsOf({ ...katalog, entries: [entry] })[0]?.metadata.name);
  for (const [name, entries] of byName) {
    if (name) {
      groups.push(...groupFindings(entries[0]!.name, undefined, await judge(name)));
    }
  }
  return groups;

  async function judge(name: string): Promise<Finding[]> {
    const about = { kind: CRDS.kind, name };
    const client = new DryClient(options.client, marksOf(options.instance));
    try {
      await client.get(CRDS, { name }, { signal: options.signal });
    } catch (error) {
      if (!hasCode(error, 403)) throw error;
      notes.add(`The CRD "${name}" was not compared: ${error.message}`);
      return [];
    }
    const findings: Finding[] = [];
    try {
      await checkCrds(withOnlyCrds(katalog, [name]), { ...options, client });
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      findings.push({ action: "refuse", ...about, message: error.message });
    }
    const { before, after } = client.effects[0] ?? {};
    if (!after) return findings;
    if (!before) {
      return [{ action: "create", ...about, message: 'It is not installed. "run --install-crds" installs it' }];
    }
    const fields = changesBetween(leavesOf(before.spec, "spec"), leavesOf(after.spec, "spec"));
    if (fields.length === 0) return findings;
    const message = "Its objects were planned with the installed schema, so changed defaults and types are not shown";
    return [...findings, { action: "change", ...about, fields, message }];
  }
}
