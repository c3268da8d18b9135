// What a process costs, as Linux reports it.
import { readFileSync } from "node:fs";

interface Running {
  pid: number;
}

const MS_PER_TICK = 10;

const mostFileMb = new WeakMap<Running, number>();

/**
 * Resident memory in megabytes of 10^6 bytes, with the pages of the program's own file. A kernel may evict those from
 * a resting process, which would flatter it, so the most that any call has seen counts.
 */
export function memoryOf(running: Running): { now: number; peak: number } {
  const status = readFileSync(`/proc/${running.pid}/status`, "utf8");
  const read = (field: string) => Number(new RegExp(`^${field}:\\s*(\\d+) kB`, "m").exec(status)![1]) * 1024 / 1e6;
  const fileMb = Math.max(read("RssFile"), mostFileMb.get(running) ?? 0);
  mostFileMb.set(running, fileMb);
  return { now: read("VmRSS") - read("RssFile") + fileMb, peak: read("VmHWM") };
}

/** User and system time, of all its threads. */
export function cpuMs({ pid }: Running): number {
  const [user, system] = readFileSync(`/proc/${pid}/stat`, "utf8").replace(/^.*\) /s, "").split(" ").slice(11, 13);
  return (Number(user) + Number(system)) * MS_PER_TICK;
}
