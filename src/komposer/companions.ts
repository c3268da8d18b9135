// Brings along the files that remote entries name, and keeps remote content from naming anything else.
import { copyFile, mkdir, readFile } from "node:fs/promises";
import { dirname, join, posix } from "node:path";
import { unescape } from "node:querystring";
import { codeOf, messageOf } from "../common/errors.ts";
import { shortHash } from "../common/hash.ts";
import { quote } from "../katalog/diagnostics.ts";
import { nodeAt, type ScalarNode, type SourceFile, type SourceNode } from "../katalog/source.ts";
import { downloadFile, shownUrl, urlBeside } from "./import-files.ts";
import { type Importing, localPath, NOT_LOCAL } from "./importing.ts";
import { SourceError } from "./sources/download.ts";

const MOST_HOOK_FILES = 200;

export async function fetchReferencedFiles(
  reference: ScalarNode,
  entry: SourceNode,
  importing: Importing,
): Promise<void> {
  const { file } = reference.origin;
  const remote = file.remote!;
  const isHook = reference === nodeAt(entry, "operatorBox", "hooks", "module");
  if (isHook && !remote.trusted) {
    throw new SourceError(`hooks are code, so those of remote content run only if its import says "trust: true"`);
  }
  if (!remote.url) return void localPath(reference.text, file);
  const url = urlBeside(file, reference.text);
  const path = isHook
    ? await downloadModules(url, file, importing)
    : await downloadFile(url, importing.credentialsOf.get(file), importing);
  remote.companions!.set(reference.text, { path, name: shownUrl(url) });
}

/** Each module is pinned by itself. They are then laid out as on the server, so that their imports resolve. */
async function downloadModules(root: string, from: SourceFile, importing: Importing): Promise<string> {
  const paths = new Map([[root, ""]]);
  for (const [url] of paths) {
    if (paths.size > MOST_HOOK_FILES) throw new SourceError(`it imports more than ${MOST_HOOK_FILES} files`);
    const path = await downloadFile(url, importing.credentialsOf.get(from), importing).catch((error) => {
      throw url === root || !(error instanceof SourceError)
        ? error
        : new SourceError(`it imports ${quote(shownUrl(url))}: ${error.message}`);
    });
    paths.set(url, path);
    const module = { name: new URL(url).pathname, text: await readFile(path, "utf8"), directory: dirname(path) };
    for (const specifier of await importing.importsOfModule(module)) {
      // A URL would stop at the server's root, but the same path on disk leads on to local files.
      if (posix.join(posix.dirname(placeOf(url)), specifier).startsWith("../")) throw new SourceError(NOT_LOCAL);
      const imported = new URL(specifier, url).href;
      if (!paths.has(imported)) paths.set(imported, "");
    }
  }
  const folder = await importing.downloads.assemble(shortHash(JSON.stringify([...paths])), async (into) => {
    for (const [url, path] of paths) {
      const place = join(into, placeOf(url));
      await mkdir(dirname(place), { recursive: true }).then(() => copyFile(path, place)).catch((error) => {
        const cause = codeOf(error) ?? messageOf(error);
        throw new SourceError(`${quote(shownUrl(url))} cannot be stored as a file: ${cause}`);
      });
    }
  });
  return join(folder, placeOf(root));
}

/** The module's path from the server's root, as an import would spell it. */
function placeOf(url: string): string {
  const names = new URL(url).pathname.split("/").slice(1).map((name) => unescape(name));
  if (names.some((name) => name === "" || /[/\\\0]/.test(name))) {
    throw new SourceError(`${quote(shownUrl(url))} is not the path of a file`);
  }
  return names.join("/");
}
