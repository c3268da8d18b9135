// Files are polled, because change events miss swapped symlinks, replaced folders and network mounts.
import { readdir, stat } from "node:fs/promises";
import { extname, join } from "node:path";

/** By path, a text that changes when what is there does. A file that is missing or empty has "". */
export type Stamps = ReadonlyMap<string, string>;

const KATALOG_EXTENSIONS = [".yaml", ".yml", ".json"];
const MOST_FOLDERS = 2000;

export async function stampAll(paths: Iterable<string>): Promise<Stamps> {
  return new Map(await Promise.all([...new Set(paths)].map(async (path) => [path, await stamp(path)] as const)));
}

/** Whether every path in `after` had the same stamp `before`. */
export function agree(before: Stamps, after: Stamps): boolean {
  return [...after].every(([path, stamp]) => before.get(path) === stamp);
}

/** Whether a file was emptied and written again in place, and is shorter now or was last seen empty. */
export function mayBeHalfWritten(before: Stamps, after: Stamps): boolean {
  return [...after].some(([path, stamp]) => {
    const was = before.get(path);
    if (!stamp || was === undefined) return false;
    const [[inode, size], [oldInode, oldSize]] = [stamp.split(","), was.split(",")];
    return was === "" || (inode === oldInode && Number(size) < Number(oldSize));
  });
}

async function stamp(path: string, { mayList = true } = {}): Promise<string> {
  const found = await stat(path).catch(() => undefined);
  if (found?.isDirectory()) return mayList ? await stampFolder(path) : "";
  return found?.isFile() && found.size > 0 ? [found.ino, found.size, found.mtimeMs, found.ctimeMs].join() : "";
}

/** For a Helm chart, every file's stamp. For other folders only the names, since each imported file is stamped too. */
async function stampFolder(folder: string): Promise<string> {
  const files = await filesUnder(folder);
  const lines = files.includes(join(folder, "Chart.yaml"))
    ? await Promise.all(files.map(async (file) => `${file} ${await stamp(file, { mayList: false })}`))
    : files.filter((file) => KATALOG_EXTENSIONS.includes(extname(file)));
  return ["folder", ...lines.sort()].join("\n");
}

/** Breadth first, so that the limit cuts off only the deepest folders of a huge tree or of a loop of links. */
async function filesUnder(root: string): Promise<string[]> {
  const files: string[] = [];
  const folders = [root];
  for (const folder of folders) {
    for (const item of await readdir(folder, { withFileTypes: true }).catch(() => [])) {
      if (item.name.startsWith(".") || item.name === "node_modules") continue;
      const path = join(folder, item.name);
      const target = item.isSymbolicLink() ? await stat(path).catch(() => undefined) : item;
      if (!target?.isDirectory()) files.push(path);
      else if (folders.length < MOST_FOLDERS) folders.push(path);
    }
  }
  return files;
}
