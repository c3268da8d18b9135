// What the templates call to format values.
import { formatAge } from "../../common/duration.ts";
import { withCommas } from "../../common/numbers.ts";
import { noteOn } from "../../controller/details.ts";
import { isUnfinished, rolloutFigures, rolloutState, unlisted } from "../../controller/rollout-view.ts";
import { keyOf } from "../../kube/objects.ts";
import type { RolloutReport } from "../../rollout/report.ts";
import { segments, sparkline } from "./drawing.ts";

const LONGEST_NAME = 48;

/** Pages differ only in their query, so they work under any path prefix, such as `kubectl proxy`'s. */
export function link(query: Readonly<Record<string, string | number | undefined>>): string {
  const given = Object.entries(query).filter(([, value]) => value);
  return `?${new URLSearchParams(given.map(([key, value]) => [key, `${value}`]))}`;
}

export const show = {
  link,
  segments,
  sparkline,
  isUnfinished,
  rolloutFigures,
  rolloutState,
  unlisted,
  rolloutTone: ({ failure, phase }: RolloutReport) => failure ? "failed" : phase === "complete" ? "ready" : "waiting",
  key: keyOf,
  note: noteOn,
  number: withCommas,
  rate: (value: number) => value.toFixed(value >= 100 ? 0 : value >= 1 || value === 0 ? 1 : 2),
  ms: (ms: number) =>
    ms === 0 ? "–" : ms >= 1000 ? `${(ms / 1000).toFixed(1)} s` : `${Number(ms.toPrecision(ms < 100 ? 2 : 3))} ms`,
  age: (time: string | undefined) => formatAge(time, new Date()),
  clip: (name: string) => name.length > LONGEST_NAME ? `${name.slice(0, LONGEST_NAME - 1)}…` : name,
  replica: (identity: string | undefined) => identity?.replace(/_[0-9a-f]+$/, "") ?? "none",
};
