// The ways in which some CRs can trouble the rest.
import type { JsonObject } from "../../../src/common/json.ts";

/** The default, which the Katalog leaves as it is. */
const HOOK_TIMEOUT_MS = 30_000;

export const PLAIN_SPEC = { edit: 0, conf: "[1]", list: [1] };

export interface Case {
  kind: "Template" | "Hook";
  /** One for each troublesome CR, on top of the plain spec. */
  specs: readonly JsonObject[];
  seconds: number;
  /** They are edited in turn, one at each interval, where the trouble would otherwise die down. */
  editEveryMs?: number;
  /** The longest that a healthy CR of the same entry may take, in place of a multiple of its usual time. */
  sameEntryLimitMs?: number;
  /** Whether the CRs are mended at the end, and CPU is then read. */
  rests?: boolean;
  /** For status and Events about them. */
  mostWritesPerMinute?: number;
}

export const CASES = {
  yaml: {
    kind: "Template",
    specs: [{ conf: `[${"1,".repeat(500_000)}]` }, { conf: "[".repeat(1_400_000) }],
    seconds: 20,
    editEveryMs: 2000,
  },
  ranges: { kind: "Template", specs: Array(60).fill({ list: Array(2000).fill(1) }), seconds: 20, editEveryMs: 250 },
  loop: { kind: "Hook", specs: [{ loop: true }], seconds: 65, sameEntryLimitMs: 2 * HOOK_TIMEOUT_MS },
  leak: { kind: "Hook", specs: [{ leak: true }], seconds: 20, editEveryMs: 1000, rests: true },
  errors: { kind: "Hook", specs: Array(300).fill({ fail: true }), seconds: 60, mostWritesPerMinute: 1500 },
} satisfies Record<string, Case>;

export type CaseName = keyof typeof CASES;
