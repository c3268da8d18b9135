import { systemClock } from "../../src/common/clock.ts";
import { VirtualClock } from "./virtual-clock.ts";

/** What batches Events or retries a write is shorter. */
const SHORTEST_VIRTUAL_MS = 5_000;

/** For a runtime on a real API server: the date and long timers move only by `advance`, and short ones run for real. */
export function calendarClock(start: string | number) {
  const virtual = new VirtualClock(1, new Date(start).getTime());
  const pending = new Set<{ due: number }>();
  return {
    date: () => virtual.date(),
    now: () => virtual.now() + systemClock.now(),
    random: () => virtual.random(),
    advance: (ms: number) => virtual.advance(ms),
    /** How many timers are set for this time. */
    timersAt: (time: string | number) => [...pending].filter(({ due }) => due === new Date(time).getTime()).length,

    after(ms: number, callback: () => void): () => void {
      if (ms < SHORTEST_VIRTUAL_MS) return systemClock.after(ms, callback);
      const timer = { due: virtual.date().getTime() + ms };
      pending.add(timer);
      const cancel = virtual.after(ms, () => (pending.delete(timer), callback()));
      return () => (pending.delete(timer), cancel());
    },
  };
}
