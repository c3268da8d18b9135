// What every kind of import needs: variables, credentials, and the rules for remote content.
import { resolve } from "node:path";
import { unescape } from "node:querystring";
import { type Diagnostics, quote } from "../katalog/diagnostics.ts";
import { nodeAt, type SourceFile, type SourceNode, textAt, toJson } from "../katalog/source.ts";
import type { Environment } from "../kube/access.ts";
import type { Capabilities } from "../kube/capabilities.ts";
import { isInside } from "./references.ts";
import { type Credentials, type Downloads, SourceError } from "./sources/download.ts";

export interface ComposeOptions {
  readonly downloads: Downloads;
  readonly env: Environment;
  readonly signal?: AbortSignal;
  /** Those of the cluster that charts are rendered for, if one is in use. */
  readonly capabilities?: () => Promise<Capabilities>;
  /** The relative imports of a hook module. */
  importsOfModule(file: SourceFile): Promise<string[]>;
}

export interface Importing extends ComposeOptions {
  readonly diagnostics: Diagnostics;
  readonly signal: AbortSignal;
  /** Local files and folders that the result depends on. */
  readonly inputs: Set<string>;
  /** Credentials in use, to be taken out of any message. */
  readonly secrets: Set<string>;
  /** What each file from a URL was fetched with, for the files beside it. */
  readonly credentialsOf: Map<SourceFile, Credentials | undefined>;
}

/** A file that an import yields. */
export interface Imported {
  readonly file: SourceFile;
  /** The same for the same file, however it was reached. */
  readonly identity: string;
  /** It was found through a glob, a folder or a chart and not named, so it is skipped if it is not a Katalog. */
  readonly isIndirect?: boolean;
}

function variable(name: string, node: SourceNode, { env }: Importing): string {
  if (node.origin.file.remote) {
    throw new SourceError(`remote content may not read the environment variable ${quote(name)}`);
  }
  const value = env[name]?.trim();
  if (!value) throw new SourceError(`the environment variable ${quote(name)} is not set`);
  return value;
}

/** The text of a node, or of the variable if it is `$NAME` or `${NAME}`. */
export function expand(node: SourceNode, importing: Importing): string {
  const text = textAt(node) ?? "";
  const [, bare, braced] = /^\$(?:(\w+)|\{(\w+)\})$/.exec(text) ?? [];
  const name = bare ?? braced;
  return name ? variable(name, node, importing) : text;
}

export function credentialsOf(source: SourceNode, importing: Importing): Credentials | undefined {
  const auth = nodeAt(source, "auth");
  if (!auth) return undefined;
  function read(key: string): string {
    const node = nodeAt(auth, key);
    if (!node) throw new SourceError(`auth of type ${textAt(auth, "type")} needs "${key}"`);
    const value = variable(textAt(node)!, node, importing);
    if (/[\0-\x1f\x7f]/.test(value)) {
      throw new SourceError(`the variable ${quote(textAt(node)!)} holds a control character`);
    }
    if (key !== "usernameFromEnv") importing.secrets.add(value);
    return value;
  }
  if (textAt(auth, "type") !== "basic") return { type: "bearer", token: read("fromEnv") };
  return { type: "basic", username: read("usernameFromEnv"), password: read("passwordFromEnv") };
}

/** Takes a password out of a URL, so that the URL can be shown and locked. */
export function splitCredentials(text: string, importing: Importing): { url: string; credentials?: Credentials } {
  const url = /^(https?|oci):\/\/[^/]*@/i.test(text) && URL.parse(text);
  if (!url) return { url: text };
  const [username, password] = [unescape(url.username), unescape(url.password)];
  for (const secret of [password || username, url.password || url.username]) importing.secrets.add(secret);
  url.username = url.password = "";
  return { url: url.href, credentials: { type: "basic", username, password } };
}

/** A URL, or Git's `user@host:path`. Anything else is a folder on this machine. */
export function isRemoteRepository(text: string): boolean {
  return /^(https?|oci|ssh|git):\/\/|^\w[\w.-]*@\w[\w.-]*:/i.test(text);
}

/** Untrusted content can't mark its own imports as trusted. */
export function isTrusted(source: SourceNode): boolean {
  const trust = nodeAt(source, "trust");
  return !!trust && toJson(trust) === true && (source.origin.file.remote?.trusted ?? true);
}

/** A path that a file names. Remote content may name only what came with it. */
export function localPath(text: string, { directory, remote }: SourceFile): string {
  const path = resolve(directory, text);
  if (remote && (remote.url || !isInside(remote.root, path))) throw new SourceError(NOT_LOCAL);
  return path;
}

export const NOT_LOCAL = "remote content may not name local files";
