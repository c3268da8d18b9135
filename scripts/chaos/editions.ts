// The versions of katalog.yaml that the chaos run rolls out. "Revision" is taken by the CRs' spec.
import { readFileSync } from "node:fs";
import { parseDocument } from "yaml";
import { SANDBOX_DOMAIN } from "../../src/tools/local-cluster/simulation.ts";
import { ENTRIES, RINGS } from "./model.ts";

export const KATALOG_TEXT = readFileSync(new URL("katalog.yaml", import.meta.url), "utf8");

/** With `byRing`, a fault spares the first wave and harms this one. */
export const HARMED_RING = 1;
const HANG_TIMEOUT = "5s";

export interface Edition {
  /** From 1. */
  readonly number: number;
  /** With `stall` a Job fails, and with `hang` a child is never ready. */
  readonly fault?: "stall" | "hang";
  /** Whether its waves are the CRs' rings, in place of the default ones. */
  readonly byRing?: boolean;
}

export const FIRST_EDITION: Edition = { number: 1 };

/**
 * Each CR gets a stamp: a ConfigMap that is named for the edition and changes with every edit of the CR. So the audit
 * log, which has names but no bodies, shows which edition did each piece of work.
 */
export function katalogOf({ number, fault, byRing }: Edition): string {
  const name = `{{ .metadata.name }}-e${number}`;
  const when = byRing ? [{ field: "metadata.labels.ring", equals: `${HARMED_RING}` }] : undefined;
  const failing = { metadata: { annotations: { [`${SANDBOX_DOMAIN}/outcome`]: "fail" } } };
  const children = [
    ["configMaps", { id: "stamp", name, data: { revision: "{{ .spec.revision }}" } }],
    fault === "hang" && ["configMaps", {
      id: "fault",
      name: `${name}-fault`,
      when,
      data: { state: "starting" },
      readyWhen: [{ field: "self.data.state", equals: "started" }],
    }],
    fault === "stall" && ["jobs", {
      id: "fault",
      name: `${name}-fault`,
      when,
      image: "migrate:1",
      patch: { spec: { backoffLimit: 0, template: failing } },
    }],
  ].filter((child) => !!child);
  const rollout = {
    waves: byRing ? RINGS.map((ring) => `ring=${ring}`) : undefined,
    timeout: fault === "hang" ? HANG_TIMEOUT : undefined,
    allowDeleting: ["ConfigMap", "Job"],
  };

  const katalog = parseDocument(KATALOG_TEXT);
  katalog.setIn(["metadata", "version"], versionOf(number));
  for (const index of ENTRIES.keys()) {
    const entry = ["spec", "crds", index];
    katalog.setIn([...entry, "rollout"], katalog.createNode(rollout));
    for (const [list, child] of children) {
      const path = [...entry, "operatorBox", "onReconcile", list];
      if (!katalog.hasIn(path)) katalog.setIn(path, katalog.createNode([]));
      katalog.addIn(path, katalog.createNode(child));
    }
  }
  return katalog.toString();
}

export function versionOf(number: number): string {
  return `${number}.0.0`;
}
