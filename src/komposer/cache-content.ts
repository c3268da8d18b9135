// Measures folders of remote content. No link in them is followed.
import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { chmod, lstat, readdir, readlink, realpath, rm } from "node:fs/promises";
import { isAbsolute, join } from "node:path";
import { isInside } from "./references.ts";

export const DIGEST = /^sha256:[0-9a-f]{64}$/;

export interface Measure {
  digest: string;
  bytes: number;
}

interface Item {
  /** From the folder, with forward slashes. */
  name: string;
  path: string;
  kind: "file" | "folder" | "link" | "other";
}

/** The digest covers names, bytes and link targets, but not modes or times. Lock files store it, so it can't change. */
export async function measure(folder: string): Promise<Measure> {
  const whole = createHash("sha256");
  let bytes = 0;
  for await (const { name, path, kind } of walk(folder)) {
    if (kind === "folder") continue;
    const part = createHash("sha256");
    if (kind === "link") part.update(await readlink(path));
    if (kind === "file") {
      for await (const chunk of createReadStream(path) as AsyncIterable<Uint8Array>) {
        part.update(chunk);
        bytes += chunk.length;
      }
    }
    whole.update(`${kind} ${part.digest("hex")} ${name}\0`);
  }
  return { digest: `sha256:${whole.digest("hex")}`, bytes };
}

/** Makes the content private, and removes special files and links that lead anywhere but into the folder. */
export async function confine(folder: string): Promise<void> {
  const unwanted: string[] = [];
  for await (const { path, kind } of walk(folder)) {
    if (kind === "file" || kind === "folder") await chmod(path, kind === "file" ? 0o600 : 0o700);
    else if (kind === "other" || !await staysInside(folder, path)) unwanted.push(path);
  }
  for (const path of unwanted) await rm(path);
}

async function staysInside(folder: string, link: string): Promise<boolean> {
  const target = await realpath(link).catch(() => undefined);
  return target !== undefined && !isAbsolute(await readlink(link)) && isInside(folder, target);
}

async function* walk(folder: string, prefix = ""): AsyncGenerator<Item> {
  for (const child of (await readdir(folder)).sort()) {
    const path = join(folder, child);
    const stats = await lstat(path);
    const kind = stats.isFile() ? "file" : stats.isDirectory() ? "folder" : stats.isSymbolicLink() ? "link" : "other";
    yield { name: prefix + child, path, kind };
    if (kind === "folder") yield* walk(path, `${prefix}${child}/`);
  }
}
