// Git's rules for what stays out of a repository, applied without Git, since a folder needn't be in one.
import ignore, { type Ignore } from "ignore";
import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { dirname, join, relative, sep } from "node:path";
import process from "node:process";
import { codeOf } from "../common/errors.ts";

/** As Git sets `core.ignoreCase` on each system's usual disks. */
const OPTIONS = { ignorecase: process.platform === "darwin" || process.platform === "win32" };

interface RuleFile {
  readonly path: string;
  /** The folder that its patterns start from. */
  readonly base: string;
  readonly rules: Ignore;
}

/** Applies ignore rules within a folder that the user named, so a rule that ignores all of it doesn't count. */
export class GitIgnore {
  readonly #root: string;
  readonly #files = new Map<string, Promise<RuleFile[]>>();

  /** `root` is a real path. */
  constructor(root: string) {
    this.#root = root;
  }

  /** The file whose rules leave out a path below the root, or a folder that it is in. */
  async ignoredBy(path: string, isFolder: boolean): Promise<string | undefined> {
    if (path === this.#root) return undefined;
    const above = await this.ignoredBy(dirname(path), true);
    if (above) return above;
    for (const file of await this.#filesFor(dirname(path))) {
      const { ignored, unignored } = file.rules.test(wayTo(path, file) + (isFolder ? "/" : ""));
      if (ignored || unignored) return ignored ? file.path : undefined;
    }
    return undefined;
  }

  /** Those that apply in a folder, the strongest first. */
  #filesFor(folder: string): Promise<RuleFile[]> {
    if (!this.#files.has(folder)) this.#files.set(folder, this.#read(folder));
    return this.#files.get(folder)!;
  }

  async #read(folder: string): Promise<RuleFile[]> {
    const isTop = folder === dirname(folder) ||
      (folder.length <= this.#root.length && existsSync(join(folder, ".git")));
    const own = await Promise.all([".gitignore", ".git/info/exclude"].map((name) => readRules(folder, name)));
    const inherited = (isTop ? [] : await this.#filesFor(dirname(folder))).map((file) => {
      // The folder is included, perhaps by another file, so a rule here that matches it must not hide its contents.
      const letIn = `!/${wayTo(folder, file).replace(/[\\*?[\]]/g, "\\$&")}/`;
      return { ...file, rules: ignore(OPTIONS).add(file.rules).add(letIn) };
    });
    return [...own.flat(), ...inherited];
  }
}

async function readRules(base: string, name: string): Promise<RuleFile[]> {
  const path = join(base, name);
  try {
    return [{ path, base, rules: ignore(OPTIONS).add(await readFile(path, "utf8")) }];
  } catch (error) {
    if (["ENOENT", "ENOTDIR", "EISDIR"].includes(codeOf(error) ?? "")) return [];
    throw error;
  }
}

function wayTo(path: string, { base }: RuleFile): string {
  return relative(base, path).replaceAll(sep, "/");
}
