// Writes a commit's files straight from their blobs. A checkout would apply the user's line endings and filters.
import type { Buffer } from "node:buffer";
import { mkdir, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { codeOf } from "../../common/errors.ts";
import { MIB } from "../../common/numbers.ts";
import { quote } from "../../katalog/diagnostics.ts";
import { SourceError } from "./download.ts";
import { complaint, type Finished } from "./program.ts";

export const MOST_BYTES = 64 * MIB;
const MOST_FILES = 10_000;
const LINK_MODE = "120000";

export type Git = (
  args: readonly string[],
  options?: { input?: string; config?: readonly (readonly [string, string])[] },
) => Promise<Finished>;

interface TreeFile {
  path: string;
  /** What to ask `git cat-file` for. */
  object: string;
  size: number;
}

/** A link to a file in the folder becomes a copy. Submodules are left out. */
export async function writeTree(git: Git, commit: string, folder: string, into: string): Promise<void> {
  const files = await listFiles(git, commit, folder);
  if (files.length > MOST_FILES) throw new SourceError(`it has more files than the limit of ${MOST_FILES}`);
  if (files.reduce((sum, { size }) => sum + size, 0) > MOST_BYTES) {
    throw new SourceError(`its files are larger than the limit of ${MOST_BYTES / MIB} MiB`);
  }
  const input = files.map(({ object }) => `${object}\n`).join("");
  const blobs = outputOf(await git(["cat-file", "--batch", "--follow-symlinks"], { input }));
  let offset = 0;
  for (const { path } of files) {
    const start = blobs.indexOf("\n", offset) + 1;
    const [, size] = /^[\da-f]+ blob (\d+)\n$/.exec(blobs.toString("utf8", offset, start)) ?? [];
    if (!size) throw new SourceError(`the link ${quote(path)} does not lead to a file inside the folder`);
    await write(into, path, blobs.subarray(start, start + Number(size)));
    offset = start + Number(size) + 1;
  }
}

async function listFiles(git: Git, commit: string, folder: string): Promise<TreeFile[]> {
  const found = outputOf(await git(["cat-file", "--batch-check"], { input: `${commit}:${folder}\n` }));
  const [, tree] = /^([\da-f]+) tree /.exec(found.toString()) ?? [];
  if (!tree) throw new SourceError(`the repository has no folder ${quote(folder)} at that revision`);
  const listing = outputOf(await git(["ls-tree", "-r", "-z", "--long", tree])).toString();
  return listing.split("\0").flatMap((line) => {
    const [, mode, id, size, path] = /^(\d+) blob ([\da-f]+) +(\d+)\t(.*)$/s.exec(line) ?? [];
    if (!id || path === undefined) return [];
    if (/[\0-\x1f\\]/.test(path) || path.split("/").some((part) => /^(?:\.{0,2}|\.git)$/i.test(part))) {
      throw new SourceError(`the repository has a file with the unsafe name ${quote(path)}`);
    }
    return [{ path, object: mode === LINK_MODE ? `${tree}:${path}` : id, size: Number(size) }];
  });
}

async function write(into: string, path: string, content: Buffer): Promise<void> {
  try {
    await mkdir(dirname(join(into, path)), { recursive: true });
    await writeFile(join(into, path), content, { flag: "wx" });
  } catch (error) {
    const code = codeOf(error);
    if (!code) throw error;
    throw new SourceError(`cannot write ${quote(path)}: ${code === "EEXIST" ? "another file has that name" : code}`);
  }
}

export function outputOf({ ok, stdout, stderr }: Finished): Buffer {
  if (!ok) throw new SourceError(`git failed: ${complaint(stderr)}`);
  return stdout;
}
