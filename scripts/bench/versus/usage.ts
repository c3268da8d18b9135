// What a process costs, as Linux reports it.
import { readFileSync } from "node:fs";

interface Running {
  pid: number;
}

const MS_PER_TICK = 10;

/** In megabytes of 10^6 bytes, with the pages of the program's own file. `VmHWM` is the peak. */
export function residentMb({ pid }: Running, field: "VmRSS" | "VmHWM" = "VmRSS"): number {
  const line = readFileSync(`/proc/${pid}/status`, "utf8").split("\n").find((line) => line.startsWith(field));
  return Number(/\d+/.exec(line!)![0]) * 1024 / 1e6;
}

/** User and system time, of all its threads. */
export function cpuMs({ pid }: Running): number {
  const [user, system] = readFileSync(`/proc/${pid}/stat`, "utf8").replace(/^.*\) /s, "").split(" ").slice(11, 13);
  return (Number(user) + Number(system)) * MS_PER_TICK;
}
