// Finds the files of npm packages as Node does. Neither runtime's own resolver will do: a compiled program has none for
// the disk, and they would find different files for the same revision.
import { existsSync, readFileSync, realpathSync, statSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { exports as exported, imports as imported, type Package } from "resolve.exports";
import { messageOf, UserError } from "../common/errors.ts";

const RELATIVE = /^\.\.?(\/|$)/;
const BARE = /^((?:@[^/:]+\/)?[^./:@#][^/:]*)(\/.*)?$/;
const ENDINGS = ["", ".js", ".json"];

export interface Lookup {
  /** The folder of the importing module. */
  readonly from: string;
  readonly isRequire: boolean;
  /** Hears of each `package.json` that is looked for, since a change to it may change the answer. */
  onManifest(path: string): void;
}

/** The real path of the file. Throws a `UserError` that says why there is none. */
export function findInPackages(specifier: string, lookup: Lookup): string {
  const path = RELATIVE.test(specifier)
    ? completed(resolve(lookup.from, specifier))
    : specifier.startsWith("#")
    ? ownImport(specifier, lookup)
    : inPackage(specifier, lookup);
  if (!path) throw new UserError("the package has no such file");
  return realpathSync(path);
}

function inPackage(specifier: string, lookup: Lookup): string | undefined {
  const [, name, subpath = ""] = BARE.exec(specifier) ?? [];
  if (!name) throw new UserError("it is neither a relative path nor the name of a package");
  const places = foldersAbove(lookup.from).filter((folder) => basename(folder) !== "node_modules")
    .map((folder) => join(folder, "node_modules", name));
  const folder = places.find((place) => (lookup.onManifest(join(place, "package.json")), existsSync(place)));
  if (!folder) throw new UserError(`the package "${name}" is not installed`);
  const manifest = manifestIn(folder);
  if (!manifest.exports) return completed(join(folder, subpath));
  return completed(join(folder, mapped(() => exported(manifest, `.${subpath}`, { require: lookup.isRequire }))));
}

/** A name that a package maps for its own use. */
function ownImport(specifier: string, lookup: Lookup): string {
  const folder = foldersAbove(lookup.from).find((folder) => existsSync(join(folder, "package.json"))) ?? lookup.from;
  const target = mapped(() => imported(manifestIn(folder), specifier, { require: lookup.isRequire }));
  if (target.startsWith("#")) throw new UserError("the package maps it to another such name");
  return findInPackages(target, { ...lookup, from: folder });
}

function mapped(map: () => string[] | void): string {
  try {
    return map()![0]!;
  } catch {
    throw new UserError("the package doesn't offer it");
  }
}

/** The file that a path means which may lack its ending, or name a folder. */
function completed(path: string): string | undefined {
  const withEnding = (start: string) => ENDINGS.map((ending) => start + ending).find(isFile);
  const file = withEnding(path);
  if (file) return file;
  const main = join(path, `${manifestIn(path).main ?? "index"}`);
  return withEnding(main) ?? withEnding(join(main, "index")) ?? withEnding(join(path, "index"));
}

function isFile(path: string): boolean {
  return existsSync(path) && statSync(path).isFile();
}

function manifestIn(folder: string): Package {
  const path = join(folder, "package.json");
  try {
    return { name: basename(folder), ...isFile(path) && JSON.parse(readFileSync(path, "utf8").trim()) };
  } catch (error) {
    throw new UserError(`${JSON.stringify(path)} can't be read: ${messageOf(error)}`);
  }
}

function foldersAbove(folder: string): string[] {
  return dirname(folder) === folder ? [folder] : [folder, ...foldersAbove(dirname(folder))];
}
