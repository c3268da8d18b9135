import { Buffer } from "node:buffer";
import { createReadStream } from "node:fs";
import { dirname, isAbsolute, join, normalize, resolve } from "node:path";
import process from "node:process";
import { codeOf, messageOf } from "../common/errors.ts";
import { type Diagnostics, quote } from "./diagnostics.ts";
import { MAX_BYTES } from "./limits.ts";
import type { Origin, ScalarNode, SourceFile } from "./source.ts";

const REASONS: Record<string, string> = {
  ENOENT: "there is no such file",
  ENOTDIR: "there is no such file",
  EISDIR: "it is a folder, not a file",
  EACCES: "permission denied",
};

/** Reads a file named by the user, or standard input for `-`. */
export function readSource(path: string, diagnostics: Diagnostics): Promise<SourceFile | undefined> {
  return path === "-" ? readFileAs(undefined, "<stdin>", diagnostics) : readFileAs(path, path, diagnostics);
}

/** Reads a file that another file names. A failure is reported where it is named. */
export function readReferenced(reference: ScalarNode, diagnostics: Diagnostics): Promise<SourceFile | undefined> {
  return readFileAs(referencedPath(reference), referencedName(reference), diagnostics, reference.origin);
}

/** What diagnostics call a file that another names. For remote content, that is never the cached copy. */
export function referencedName({ text, origin }: Pick<ScalarNode, "text" | "origin">): string {
  const { name, remote } = origin.file;
  if (remote) return remote.companions?.get(text)?.name ?? `${dirname(name)}/${normalize(text)}`;
  return isAbsolute(text) ? text : join(dirname(name), text);
}

export function referencedPath({ text, origin }: ScalarNode): string {
  return origin.file.remote?.companions?.get(text)?.path ?? resolve(origin.file.directory, text);
}

/** Reads a file, or else standard input, that diagnostics call `name`. A failure is reported at `origin`. */
export async function readFileAs(
  path: string | undefined,
  name: string,
  diagnostics: Diagnostics,
  origin?: Origin,
): Promise<SourceFile | undefined> {
  const chunks: Uint8Array[] = [];
  try {
    // Counted as it arrives, because a pipe has no size to ask for.
    let size = 0;
    for await (const chunk of (path === undefined ? process.stdin : createReadStream(path)) as AsyncIterable<Buffer>) {
      size += chunk.length;
      if (size > MAX_BYTES) throw new Error("it is larger than the limit of 8 MiB");
      chunks.push(chunk);
    }
  } catch (error) {
    const hint = origin && codeOf(error) === "ENOENT" ? "A path starts from the folder of the file that names it" : "";
    const reason = REASONS[codeOf(error) ?? ""] ?? messageOf(error);
    diagnostics.error(origin, `Cannot read ${JSON.stringify(name)}: ${reason}`, hint);
    return undefined;
  }

  const bytes = Buffer.concat(chunks);
  const directory = path === undefined ? process.cwd() : dirname(resolve(path));
  const encoding = encodingOf(bytes);
  try {
    return { name, directory, text: new TextDecoder(encoding, { fatal: true }).decode(bytes) };
  } catch {
    const file = { name, directory, text: new TextDecoder(encoding).decode(bytes) };
    const place = { file, offset: file.text.indexOf("\uFFFD") };
    diagnostics.error(place, `${quote(name)} is not valid ${encoding.toUpperCase()} text`, "Save it as UTF-8");
    return undefined;
  }
}

/** Without a byte order mark, UTF-16 shows by the zero half of its first character. */
function encodingOf([first, second]: Uint8Array): string {
  if (first === 0xff && second === 0xfe || first !== 0 && second === 0) return "utf-16le";
  if (first === 0xfe && second === 0xff || first === 0 && second !== 0) return "utf-16be";
  return "utf-8";
}
