import { Buffer } from "node:buffer";
import { systemClock } from "../../src/common/clock.ts";
import { useOperator } from "../support/operator.ts";
import { VirtualClock } from "../support/virtual-clock.ts";

export const HOUR = 3_600_000;
export const DAY = 24 * HOUR;
export const PREFIX = "orkestra.orkspace.io/";

/** A runtime without resyncs, whose waits of over an hour pass only by `leap`. Retries and watches keep real time. */
export async function useAging(cluster, options) {
  const op = await useOperator(cluster, options);
  await op.crd();
  const virtual = new VirtualClock();
  const clock = {
    ...systemClock,
    now: () => systemClock.now() + virtual.now(),
    date: () => new Date(Date.now() + virtual.now()),
    after: (ms, callback) => (ms > HOUR ? virtual : systemClock).after(ms, callback),
  };
  const entryOf = (body) => op.entry(body, "App", { resync: "0" });
  return Object.assign(op, {
    clock,
    entryOf,
    run: (body, more) => op.start(entryOf(body), { clock, ...more }),
    leap: (ms) => virtual.advance(ms),
  });
}

export function valuesOf({ data = {} }) {
  return Object.fromEntries(Object.entries(data).map(([key, text]) => [key, Buffer.from(text, "base64").toString()]));
}

export function countOf({ metadata }) {
  return Number(metadata.annotations[`${PREFIX}rotations`] ?? 0);
}

export function markOf(workload) {
  return workload.spec.template.metadata.annotations[`${PREFIX}restart-on`];
}
