// Unpacks untrusted archives. All is checked in memory first, and only plain files are ever written.
import { mkdir, writeFile } from "node:fs/promises";
import { dirname, join, posix } from "node:path";
import { promisify } from "node:util";
import { gunzip } from "node:zlib";
import { codeOf, messageOf } from "../../common/errors.ts";
import { MIB } from "../../common/numbers.ts";
import { quote } from "../../katalog/diagnostics.ts";
import { SourceError } from "./download.ts";

export const MOST_UNPACKED_BYTES = 64 * MIB;
const MOST_ENTRIES = 10_000;
const LONGEST_PATH = 1024;
const DEEPEST_LINK = 16;
const FILE_TYPES = ["File", "OldFile", "ContiguousFile"];

/** Gathers files and tar archives, gzipped or not, under one set of limits. */
export class Unpacking {
  readonly #files = new Map<string, Uint8Array>();
  /** Where each link leads, from the root. */
  readonly #links = new Map<string, string>();
  #bytes = 0;
  #tarBytes = 0;
  #entries = 0;

  addFile(name: string, content: Uint8Array): void {
    this.#count(content.length);
    const path = safePath(name);
    this.#links.delete(path);
    this.#files.set(path, content);
  }

  async addArchive(archive: Uint8Array): Promise<void> {
    const { entries } = await import("tar");
    try {
      for await (const entry of entries(await this.#inflate(archive), { strict: true, codecs: [] })) {
        const { type, path, linkpath = "" } = entry;
        if (entry.size > MOST_UNPACKED_BYTES) throw tooLarge();
        if (FILE_TYPES.includes(type)) this.addFile(path, await entry.bytes());
        else if (type === "SymbolicLink") this.#addLink(path, posix.dirname(path), linkpath);
        else if (type === "Link") this.#addLink(path, ".", linkpath);
        else if (type !== "Directory") throw new SourceError(`${quote(path)} is neither a file nor a folder`);
        else {
          safePath(path);
          this.#count(0);
        }
      }
    } catch (error) {
      if (error instanceof SourceError) throw error;
      if (codeOf(error) === "ERR_BUFFER_TOO_LARGE") throw tooLarge();
      throw new SourceError(`it is not a valid tar archive (${messageOf(error)})`);
    }
  }

  /** The content of each file by its path, with links replaced by copies. */
  finish(): Map<string, Uint8Array> {
    const files = new Map(this.#files);
    for (const [path, target] of this.#links) this.#copy(target, path, files, 0);
    for (const path of files.keys()) {
      for (let folder = path; folder !== "."; folder = posix.dirname(folder)) {
        const parent = posix.dirname(folder);
        if (files.has(parent)) throw new SourceError(`${quote(parent)} is both a file and a folder`);
      }
    }
    if (files.has(".")) throw new SourceError("a file in it has no name");
    return files;
  }

  async #inflate(archive: Uint8Array): Promise<Uint8Array> {
    const isGzip = archive[0] === 0x1f && archive[1] === 0x8b;
    const tar = isGzip ? await promisify(gunzip)(archive, { maxOutputLength: MOST_UNPACKED_BYTES }) : archive;
    if ((this.#tarBytes += tar.length) > MOST_UNPACKED_BYTES) throw tooLarge();
    return tar;
  }

  #addLink(name: string, from: string, written: string): void {
    this.#count(0);
    const path = safePath(name);
    const target = posix.join(from, written).replace(/\/$/, "");
    if (posix.isAbsolute(written) || target.split("/")[0] === "..") {
      throw new SourceError(`the link ${quote(name)} leads outside its folder`);
    }
    this.#files.delete(path);
    this.#links.set(path, target);
  }

  /** A link that leads nowhere yields nothing. */
  #copy(source: string, destination: string, into: Map<string, Uint8Array>, depth: number): void {
    if (depth > DEEPEST_LINK) throw new SourceError(`the link to ${quote(source)} is part of a loop`);
    for (let above = source; above !== "."; above = posix.dirname(above)) {
      const target = this.#links.get(above);
      if (target) return this.#copy(posix.join(target, source.slice(above.length)), destination, into, depth + 1);
    }
    const prefix = source === "." ? "" : `${source}/`;
    const paths = this.#files.has(source)
      ? [source]
      : [...this.#files.keys(), ...this.#links.keys()].filter((path) => path.startsWith(prefix));
    for (const path of paths) {
      const place = safePath(path === source ? destination : `${destination}/${path.slice(prefix.length)}`);
      const content = this.#files.get(path);
      this.#count(content?.length ?? 0);
      if (content) into.set(place, content);
      else this.#copy(path, place, into, depth + 1);
    }
  }

  #count(bytes: number): void {
    if ((this.#bytes += bytes) > MOST_UNPACKED_BYTES) throw tooLarge();
    if (++this.#entries > MOST_ENTRIES) throw new SourceError(`it holds more files than the limit of ${MOST_ENTRIES}`);
  }
}

export async function writeFiles(files: ReadonlyMap<string, Uint8Array>, into: string): Promise<void> {
  for (const [name, content] of files) {
    const path = join(into, safePath(name));
    try {
      await mkdir(dirname(path), { recursive: true });
      await writeFile(path, content, { flag: "wx" });
    } catch (error) {
      throw new SourceError(`${quote(name)} cannot be written (${codeOf(error) ?? messageOf(error)})`);
    }
  }
}

/** The plain form of a relative path that stays in its folder on every platform. */
export function safePath(name: string): string {
  if (/^([/\\]|[a-z]:[/\\])/i.test(name) || name.split(/[/\\]/).includes("..")) {
    throw new SourceError(`the path ${quote(name)} leads outside its folder`);
  }
  if (/[\0-\x1f\x7f\\]/.test(name) || name.length > LONGEST_PATH) {
    throw new SourceError(`${quote(name)} is not a usable file name`);
  }
  return posix.normalize(name).replace(/\/$/, "");
}

function tooLarge(): SourceError {
  return new SourceError(`it unpacks to more than the limit of ${MOST_UNPACKED_BYTES / MIB} MiB`);
}
