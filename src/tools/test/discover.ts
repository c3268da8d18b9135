import { readdir, stat } from "node:fs/promises";
import { join, resolve } from "node:path";
import { codeOf, messageOf, UserError } from "../../common/errors.ts";

/** The named files, and the test files in the named folders, each once. A path that gives none is an error. */
export async function findTestFiles(paths: readonly string[]): Promise<string[]> {
  const files = new Map<string, string>();
  for (const path of paths) {
    let found: string[];
    try {
      found = (await stat(path)).isDirectory() ? await filesUnder(path) : [path];
    } catch (error) {
      const reason = codeOf(error) === "ENOENT" ? "there is no such file or folder" : messageOf(error);
      throw new UserError(`Cannot read ${JSON.stringify(path)}: ${reason}`);
    }
    if (found.length === 0) throw new UserError(`There is no *.test.yaml file in ${JSON.stringify(path)}`);
    for (const file of found.sort()) if (!files.has(resolve(file))) files.set(resolve(file), file);
  }
  return [...files.values()];
}

/** Links to folders aren't followed, since they may loop. */
async function filesUnder(folder: string): Promise<string[]> {
  const found: string[][] = [];
  for (const entry of await readdir(folder, { withFileTypes: true })) {
    if (entry.name.startsWith(".") || entry.name === "node_modules") continue;
    const path = join(folder, entry.name);
    if (entry.isDirectory()) found.push(await filesUnder(path));
    else if (entry.name.endsWith(".test.yaml")) found.push([path]);
  }
  return found.flat();
}
