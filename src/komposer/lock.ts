// The ork.lock file. Each Komposer of the folder has pins of its own, so that staging can move ahead of production.
import { type FileHandle, open, readFile, rename, rm } from "node:fs/promises";
import { dirname, relative, resolve, sep } from "node:path";
import * as z from "zod";
import { sleep, systemClock } from "../common/clock.ts";
import { codeOf, messageOf, UserError } from "../common/errors.ts";
import { Diagnostics } from "../katalog/diagnostics.ts";
import { defaultFiles } from "../katalog/load.ts";
import type { SourceFile } from "../katalog/source.ts";
import { DIGEST } from "./cache-content.ts";
import { isUrl } from "./import-files.ts";
import { SourceError } from "./sources/download.ts";
import { urlKey } from "./sources/http.ts";

const FORMAT = 1;
const LONGEST_WAIT_MS = 3000;
const POLL_MS = 25;

const header = z.object({ version: z.int().positive() });
const body = z.object({ pins: z.record(z.string(), z.record(z.string(), z.string().regex(DIGEST))) });

/** Digests by key. */
export type Pins = ReadonlyMap<string, string>;
/** Pins by the name of their Komposer. */
export type Lock = ReadonlyMap<string, Pins>;

export interface LockPlace {
  path: string;
  /** What the sources are called in the lock file. */
  name: string;
}

export function lockPlaceOf(given: readonly (string | SourceFile)[]): LockPlace {
  const sources: typeof given = given.length > 0 ? given : defaultFiles(new Diagnostics());
  const first = sources.filter((source) => typeof source === "string").find(isPath);
  const path = resolve(first ? dirname(first) : ".", "ork.lock");
  const names = sources.map((source) => {
    if (typeof source !== "string") return source.name;
    if (isPath(source)) return relative(dirname(path), resolve(source)).replaceAll(sep, "/");
    return URL.canParse(source) ? urlKey(source) : "-";
  });
  return { path, name: [...new Set(names)].sort().join(" + ") };
}

/** The digests that a key may have. Sources that were never locked under their name are held to the others' pins. */
export function pinsOf(lock: Lock, name: string, key: string): string[] {
  const own = lock.get(name);
  return [...new Set((own ? [own] : [...lock.values()]).flatMap((pins) => pins.get(key) ?? []))];
}

/** Undefined if there is no lock file. */
export async function readLock(path: string): Promise<Lock | undefined> {
  const subject = `the lock file ${JSON.stringify(path)}`;
  function damaged(how: string): SourceError {
    return new SourceError(`${subject} is damaged: ${how}. Restore it, or delete it and run "ork lock"`);
  }
  let data: unknown;
  try {
    data = JSON.parse((await readFile(path, "utf8")).replace(/^\uFEFF/, ""));
  } catch (error) {
    if (codeOf(error) === "ENOENT") return undefined;
    if (error instanceof SyntaxError) throw damaged("it is not valid JSON");
    throw new SourceError(`${subject} cannot be read: ${messageOf(error)}`);
  }
  const version = header.safeParse(data).data?.version;
  if (version === undefined) throw damaged('it has no valid "version"');
  if (version > FORMAT) {
    throw new SourceError(`${subject} has format ${version}, but this ork reads only format ${FORMAT}. Upgrade ork`);
  }
  const pins = body.safeParse(data).data?.pins;
  if (!pins) throw damaged('"pins" must hold SHA-256 digests by Komposer and source');
  return new Map(Object.entries(pins).map(([name, digests]) => [name, new Map(Object.entries(digests))]));
}

/** Replaces one Komposer's pins, and returns those that it had. */
export async function writePins({ path, name }: LockPlace, pins: Pins): Promise<Pins> {
  const staged = `${path}.new`;
  try {
    const file = await claim(staged);
    try {
      const lock = new Map(await readLock(path));
      const before = lock.get(name) ?? new Map();
      await file.writeFile(format(lock.set(name, pins)));
      await file.sync();
      await rename(staged, path);
      return before;
    } catch (error) {
      await rm(staged, { force: true });
      throw error;
    } finally {
      await file.close();
    }
  } catch (error) {
    throw new UserError(`Cannot write ${JSON.stringify(path)}: ${messageOf(error)}`);
  }
}

/** Only one process can create the file, so concurrent runs take turns and keep each other's pins. */
async function claim(staged: string): Promise<FileHandle> {
  for (let waited = 0; waited < LONGEST_WAIT_MS; waited += POLL_MS) {
    try {
      return await open(staged, "wx");
    } catch (error) {
      if (codeOf(error) !== "EEXIST") throw error;
    }
    await sleep(systemClock, POLL_MS);
  }
  throw new UserError(`another "ork lock" is writing it. If none is running, delete ${JSON.stringify(staged)}`);
}

function format(lock: Lock): string {
  const pins = sorted([...lock].map(([name, digests]) => [name, sorted([...digests])]));
  return `${JSON.stringify({ version: FORMAT, pins }, null, 2)}\n`;
}

function sorted(entries: [string, unknown][]): Record<string, unknown> {
  return Object.fromEntries(entries.sort(([a], [b]) => a < b ? -1 : 1));
}

function isPath(source: string): boolean {
  return source !== "-" && !isUrl(source);
}
