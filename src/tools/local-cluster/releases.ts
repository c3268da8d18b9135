import { createHash } from "node:crypto";
import { chmod, mkdir, open, rename, rm } from "node:fs/promises";
import { basename, join } from "node:path";
import process from "node:process";
import { text } from "node:stream/consumers";
import { UserError } from "../../common/errors.ts";
import type { Environment } from "../../kube/access.ts";
import { describeNetworkError } from "../../kube/dial.ts";
import { openUrl } from "../../kube/web.ts";
import type { Download, Packages, Platform } from "./packages.ts";

export interface Search {
  env: Environment;
  progress?(message: string): void;
  signal?: AbortSignal;
}

const SILENCE_LIMIT_MS = 60_000;
const PROGRESS_STEP_BYTES = 25e6;

/** Fetches the projects' own builds into `folder`. Nothing is unpacked or run until its checksum matches. */
export async function downloadReleases(packages: Packages, folder: string, options: Search): Promise<void> {
  const platform = currentPlatform();
  const downloads = packages.flatMap((wanted) => {
    const files = platform && wanted.release?.(platform, options.env);
    if (files) return files;
    throw new UserError(`No release of ${wanted.programs.join(", ")} is known for ${process.platform}/${process.arch}`);
  });
  await mkdir(folder, { recursive: true });
  for (const download of downloads) await downloadProgram(download, folder, options);
}

function currentPlatform(): Platform | undefined {
  const os = process.platform;
  const arch = process.arch === "x64" ? "amd64" : process.arch;
  return (os === "linux" || os === "darwin") && (arch === "amd64" || arch === "arm64") ? { os, arch } : undefined;
}

async function downloadProgram(download: Download, folder: string, options: Search): Promise<void> {
  const { url, program, pathInArchive } = download;
  options.progress?.(`Downloading ${url}`);
  const expected = await publishedChecksum(download, options.signal);
  const partial = join(folder, `${program}.download`);
  const actual = await save(download, partial, options);
  if (actual !== expected) throw new UserError(`The SHA-256 of "${url}" is ${actual}, but ${expected} was published`);
  if (pathInArchive === undefined) await rename(partial, join(folder, program));
  else {
    const { extract } = await import("tar");
    const strip = pathInArchive.split("/").length - 1;
    await extract({ file: partial, cwd: folder, strip, strict: true, preserveOwner: false }, [pathInArchive]);
    await rm(partial);
  }
  await chmod(join(folder, program), 0o700);
}

async function publishedChecksum({ url, checksumUrl }: Download, signal: AbortSignal | undefined): Promise<string> {
  const published = await text(chunksOf(checksumUrl, signal));
  for (const line of published.split("\n")) {
    const [, checksum, name] = /^([0-9a-f]{64})(?:\s+\*?(\S+))?$/i.exec(line.trim()) ?? [];
    if (checksum && (name === undefined || basename(name) === basename(url))) return checksum.toLowerCase();
  }
  throw new UserError(`"${checksumUrl}" has no SHA-256 for "${basename(url)}"`);
}

/** Gives the SHA-256 of what it saved. */
async function save({ url, program }: Download, path: string, { progress, signal }: Search): Promise<string> {
  const hash = createHash("sha256");
  const file = await open(path, "wx", 0o600);
  let received = 0;
  let reported = 0;
  try {
    for await (const chunk of chunksOf(url, signal)) {
      hash.update(chunk);
      await file.writeFile(chunk);
      received += chunk.length;
      if (received - reported < PROGRESS_STEP_BYTES) continue;
      reported = received;
      progress?.(`Downloaded ${Math.round(received / 1e6)} MB of ${program}`);
    }
  } finally {
    await file.close();
  }
  return hash.digest("hex");
}

async function* chunksOf(url: string, signal: AbortSignal | undefined): AsyncGenerator<Uint8Array> {
  const silence = new AbortController();
  const giveUp = () => silence.abort(new Error(`nothing arrived for ${SILENCE_LIMIT_MS / 1000} s`));
  let timer = setTimeout(giveUp, SILENCE_LIMIT_MS);
  try {
    const { response } = await openUrl(new URL(url), {
      signal: AbortSignal.any([silence.signal, ...signal ? [signal] : []]),
    });
    if (response.statusCode !== 200) {
      response.destroy();
      throw new Error(`HTTP ${response.statusCode}`);
    }
    for await (const chunk of response) {
      clearTimeout(timer);
      timer = setTimeout(giveUp, SILENCE_LIMIT_MS);
      yield chunk;
    }
  } catch (error) {
    throw new UserError(`Cannot download "${url}": ${describeNetworkError(silence.signal.reason ?? error)}`);
  } finally {
    clearTimeout(timer);
  }
}
