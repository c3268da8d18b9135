// What a process costs, as Linux reports it.
import { readFileSync } from "node:fs";

interface Running {
  pid: number;
}

const MS_PER_TICK = 10;

/** Resident memory in megabytes of 10^6 bytes, with the pages of the program's own file. */
export function memoryOf({ pid }: Running): { now: number; peak: number } {
  const status = readFileSync(`/proc/${pid}/status`, "utf8");
  const read = (field: string) => Number(new RegExp(`^${field}:\\s*(\\d+) kB`, "m").exec(status)![1]) * 1024 / 1e6;
  return { now: read("VmRSS"), peak: read("VmHWM") };
}

/** User and system time, of all its threads. */
export function cpuMs({ pid }: Running): number {
  const [user, system] = readFileSync(`/proc/${pid}/stat`, "utf8").replace(/^.*\) /s, "").split(" ").slice(11, 13);
  return (Number(user) + Number(system)) * MS_PER_TICK;
}
