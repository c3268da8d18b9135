import { Buffer } from "node:buffer";
import { dirname, resolve } from "node:path";
import { codeOf, messageOf, UserError } from "../common/errors.ts";
import { asList, asObject, getKey, isObject, type Json, type JsonObject } from "../common/json.ts";
import { suggestion } from "../common/suggest.ts";
import { readNamedFile } from "./credentials.ts";

type Section = "context" | "cluster" | "user";

/** All else that is read from a kubeconfig is text, even if it is written `no` or `0123`. */
const TYPED_KEYS = ["insecure-skip-tls-verify", "provideClusterInfo", "extension"];

/** One named context, cluster or user. It knows its file, which its relative paths start from. */
export class KubeconfigEntry {
  readonly name: string;
  readonly file: string;
  readonly fields: JsonObject;
  readonly #section: Section;

  constructor(section: Section, name: string, file: string, fields: JsonObject) {
    this.#section = section;
    this.name = name;
    this.file = file;
    this.fields = fields;
  }

  /** An empty string counts as unset, as it does for kubectl. */
  text(key: string): string | undefined {
    const value = this.fields[key] ?? "";
    if (typeof value === "object") throw this.error(`"${key}" must be a string`);
    return String(value) || undefined;
  }

  flag(key: string): boolean {
    const value = this.fields[key] ?? false;
    if (typeof value !== "boolean") throw this.error(`"${key}" must be true or false, without quotes`);
    return value;
  }

  path(key: string): string | undefined {
    const path = this.text(key);
    return path && resolve(dirname(this.file), path);
  }

  /** The PEM text that `<key>-data` holds in base64, or else that of the file that `<key>` names. */
  async pem(key: string): Promise<string | undefined> {
    const [data, path] = [this.text(`${key}-data`), this.path(key)];
    const pem = data ? Buffer.from(data, "base64").toString() : path && await readNamedFile(key, path);
    if (pem === undefined || pem.includes("-----BEGIN ")) return pem;
    throw this.error(data ? `"${key}-data" is not PEM in base64` : `"${path}" is not a PEM file`);
  }

  child(key: string): KubeconfigEntry | undefined {
    const fields = this.fields[key];
    return isObject(fields) ? this.withFields(fields) : undefined;
  }

  withFields(fields: JsonObject): KubeconfigEntry {
    return new KubeconfigEntry(this.#section, this.name, this.file, fields);
  }

  error(problem: string): UserError {
    return new UserError(`Cannot use the ${this.#section} "${this.name}" in "${this.file}": ${problem}`);
  }
}

export interface KubeconfigFile {
  path: string;
  content: JsonObject;
}

/** Reads the files in order. One that doesn't exist is left out, unless `required`. */
export async function readKubeconfigs(paths: readonly string[], required: boolean): Promise<KubeconfigFile[]> {
  const files: KubeconfigFile[] = [];
  for (const path of paths.map((path) => resolve(path))) {
    try {
      files.push({ path, content: await parseKubeconfig(path, await readNamedFile("kubeconfig", path)) });
    } catch (error) {
      const missing = error instanceof Error && ["ENOENT", "ENOTDIR"].includes(codeOf(error.cause) ?? "");
      if (required || !missing) throw error;
    }
  }
  return files;
}

async function parseKubeconfig(path: string, text: string): Promise<JsonObject> {
  const { isPair, parseDocument, visit } = await import("yaml");
  const { resolvePlainScalar } = await import("../common/yaml.ts");
  let content: unknown;
  try {
    const document = parseDocument(text, { schema: "failsafe", merge: true, uniqueKeys: false, logLevel: "error" });
    if (document.errors[0]) throw document.errors[0];
    visit(document, {
      Scalar(place, node, above) {
        if (place === "key" || node.type !== "PLAIN" || node.tag?.endsWith(":str")) return;
        const value = resolvePlainScalar(node.source ?? "");
        const isTyped = above.some((one) => isPair(one) && TYPED_KEYS.includes(String(one.key)));
        if (isTyped || value === null) node.value = value;
      },
    });
    content = document.toJS() ?? {};
  } catch (error) {
    // The lines after the first quote the file, which holds secrets.
    throw new UserError(`Cannot read the kubeconfig "${path}": ${messageOf(error).replace(/:?\n[^]*/, "")}`);
  }
  if (isObject(content) && (content.kind ?? "Config") === "Config") return content;
  throw new UserError(`Cannot read the kubeconfig "${path}": it is some other kind of file`);
}

export function currentContextOf(files: readonly KubeconfigFile[]): string | undefined {
  return files.map(({ content }) => content["current-context"]).find(Boolean)?.toString();
}

/** Finds a context with its cluster and user. The first file to define a name wins. */
export function selectContext(files: readonly KubeconfigFile[], name: string | undefined) {
  const where = files.map(({ path }) => `"${path}"`).join(", ");
  function find(section: Section, wanted: string): KubeconfigEntry {
    const entries = files.flatMap(({ path, content }) =>
      asList(content[`${section}s`]).map((item: Json) =>
        new KubeconfigEntry(section, String(getKey(item, "name")), path, asObject(getKey(item, section)))
      )
    );
    const found = entries.find((entry) => entry.name === wanted);
    if (found) return found;
    const hint = suggestion(wanted, new Set(entries.map((entry) => entry.name)));
    throw new UserError(`There is no ${section} "${wanted}" in ${where}${hint ? `. ${hint}` : ""}`);
  }
  if (!name) throw new UserError(`No current context is set in ${where}: choose one with --context`);
  const context = find("context", name);
  const [cluster, user] = [context.text("cluster"), context.text("user")];
  if (!cluster) throw context.error("it names no cluster");
  return { context, cluster: find("cluster", cluster), user: user ? find("user", user) : undefined };
}
