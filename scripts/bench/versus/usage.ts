// What a process costs, as Linux reports it.
import { readdirSync, readFileSync } from "node:fs";
import { sum } from "../support/statistics.ts";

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
  const read = (field: string) => megabytesIn(status, field);
  const fileMb = Math.max(read("RssFile"), mostFileMb.get(running) ?? 0);
  mostFileMb.set(running, fileMb);
  return { now: read("VmRSS") - read("RssFile") + fileMb, peak: read("VmHWM") };
}

/** User and system time, of all its threads. */
export function cpuMs({ pid }: Running): number {
  return sum(statOf(pid).slice(11, 13)) * MS_PER_TICK;
}

/** Resident memory with that of all its descendants. They run the same program, so its file's pages count once. */
export function familyMb(running: Running): number {
  const privateMb = descendantsOf(running.pid).map((pid) =>
    unlessGone(0, () => {
      const status = readFileSync(`/proc/${pid}/status`, "utf8");
      return megabytesIn(status, "VmRSS") - megabytesIn(status, "RssFile");
    })
  );
  return memoryOf(running).now + sum(privateMb);
}

/** CPU time with that of all its descendants, those that have ended included. */
export function familyCpuMs({ pid }: Running): number {
  const ticks = [pid, ...descendantsOf(pid)].map((member) => unlessGone(0, () => sum(statOf(member).slice(11, 15))));
  return sum(ticks) * MS_PER_TICK;
}

function descendantsOf(pid: number): number[] {
  const children = unlessGone([], () => readdirSync(`/proc/${pid}/task`)).flatMap((thread) =>
    unlessGone([], () => readFileSync(`/proc/${pid}/task/${thread}/children`, "utf8").match(/\d+/g) ?? []).map(Number)
  );
  return children.flatMap((child) => [child, ...descendantsOf(child)]);
}

/** A process that has ended but not been waited for has no such fields. */
function megabytesIn(status: string, field: string): number {
  return Number(new RegExp(`^${field}:\\s*(\\d+) kB`, "m").exec(status)?.[1] ?? 0) * 1024 / 1e6;
}

/** The fields after the program's name. */
function statOf(pid: number): number[] {
  return readFileSync(`/proc/${pid}/stat`, "utf8").replace(/^.*\) /s, "").split(" ").map(Number);
}

function unlessGone<T>(otherwise: T, read: () => T): T {
  try {
    return read();
  } catch (error) {
    if (["ENOENT", "ESRCH"].includes((error as NodeJS.ErrnoException).code ?? "")) return otherwise;
    throw error;
  }
}
