import type * as z from "zod";
import { parseDuration } from "../common/duration.ts";
import type { RolloutSettings, Wave } from "./katalog.ts";
import { LOOKS_NUMERIC, type rollout, rolloutSettings } from "./shape/rollout.ts";

/** Reads an entry's `rollout`, whose shape has been checked. */
export function readRollout(written: z.output<typeof rollout>): RolloutSettings | false {
  if (written === false) return false;
  const { waves, soak, timeout, onFailure, allowDeleting, paused } = written === true
    ? rolloutSettings.parse({})
    : written;
  return {
    waves: [waves].flat().map(readWave),
    soakMs: parseDuration(soak)!,
    timeoutMs: parseDuration(timeout)!,
    onFailure,
    allowDeleting: [allowDeleting].flat(),
    paused,
  };
}

function readWave(wave: number | string | { matchLabels: Record<string, string> }): Wave {
  if (typeof wave === "object") {
    return { selector: Object.entries(wave.matchLabels).map(([key, value]) => `${key}=${value}`).join() };
  }
  const text = String(wave).trim();
  if (!LOOKS_NUMERIC.test(text)) return { selector: text };
  return text.endsWith("%") ? { percent: parseFloat(text) } : { count: Number(text) };
}
