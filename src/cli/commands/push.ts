import type { Command } from "commander";
import { existsSync, statSync } from "node:fs";
import { mkdtemp, realpath, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join, relative, resolve } from "node:path";
import process from "node:process";
import { messageOf, UserError } from "../../common/errors.ts";
import { counted } from "../../common/numbers.ts";
import { Diagnostics } from "../../katalog/diagnostics.ts";
import type { Katalog } from "../../katalog/katalog.ts";
import type { Parcel } from "../../komposer/push.ts";
import { KATALOG_FILE } from "../../komposer/sources/oci/manifest.ts";
import { parseReference, type Reference } from "../../komposer/sources/oci/reference.ts";
import { examples, type OutputFormat, outputOption } from "../options.ts";
import type { Terminal } from "../terminal.ts";

interface PushFlags {
  file?: string;
  force?: boolean;
  output?: OutputFormat;
}

const CREDENTIALS_HELP = `
Credentials come from ORK_REGISTRY_USERNAME and ORK_REGISTRY_PASSWORD, from
ORK_REGISTRY_TOKEN, or else from what "docker login" or "oras login" stored.`;

export function addPush(program: Command, terminal: Terminal): void {
  const command: Command = program.command("push")
    .description("Publish a Katalog's folder to an OCI registry")
    .argument("<reference>", "oci://HOST/NAME:TAG")
    .argument("[folder]", `the folder that holds ${KATALOG_FILE}; the current one unless given`)
    .option("-f, --file <path>", `or a Katalog, to publish as ${KATALOG_FILE} with the rest of its folder`)
    .option("--force", "move the tag even if it already names other content")
    .addOption(outputOption("print the result as data"))
    .addHelpText("after", CREDENTIALS_HELP)
    .addHelpText("after", examples("ork push oci://registry.example.com/katalogs/website:v1 katalogs/website"));
  command.action((text: string, folder: string | undefined, flags: PushFlags) => {
    if (folder !== undefined && flags.file !== undefined) command.error("error: Give a folder or --file, not both");
    return publish(flags.file ?? join(folder ?? ".", KATALOG_FILE), destinationOf(text, command), flags, terminal);
  });
}

/** Commander's own message for a bad argument would repeat it, along with any password in it. */
function destinationOf(text: string, command: Command): Reference {
  try {
    const reference = parseReference(text);
    if (reference.tag && !reference.digest) return reference;
    throw new UserError("give a tag and no digest, as in oci://HOST/NAME:TAG");
  } catch (error) {
    command.error(`error: Cannot push: ${messageOf(error)}`);
  }
}

async function publish(path: string, to: Reference, { output, force }: PushFlags, terminal: Terminal) {
  const { gather, push } = await import("../../komposer/push.ts");
  const reference = `oci://${to.host}/${to.repository}:${to.tag}`;
  try {
    if (!existsSync(path) || !statSync(path).isFile()) {
      throw new UserError(`there is no file ${JSON.stringify(path)}. Name a Katalog's folder, or its file with --file`);
    }
    const parcel = await gather(path);
    for (const { path, reason } of parcel.leftOut) terminal.say(`Leaving out ${JSON.stringify(path)}: ${reason}`);
    await check(path, parcel, terminal);
    const digest = await push(parcel, to, { env: process.env, signal: new AbortController().signal, force });
    const files = [...parcel.files].map(([path, bytes]) => ({ path, size: bytes.length }));
    terminal.print({ reference, digest, files, leftOut: parcel.leftOut }, output, [
      ...files.map(({ path, size }) => `${path} (${counted(size, "byte")})`),
      `Pushed ${counted(files.length, "file")} to ${reference}\nDigest: ${digest}`,
    ]);
  } catch (error) {
    throw error instanceof UserError ? new UserError(`Cannot push to "${reference}": ${error.message}`) : error;
  }
}

/** Loads the Katalog where it is, and then again from the parcel alone, as whoever imports it will. */
async function check(path: string, parcel: Parcel, terminal: Terminal): Promise<void> {
  const { load } = await import("../../load/load.ts");
  const { Downloader } = await import("../../komposer/downloads.ts");
  const { writeFiles } = await import("../../komposer/sources/archive.ts");
  const { readSamples } = await import("../inputs.ts");
  const diagnostics = new Diagnostics();
  const downloads = new Downloader({ sources: [path], env: process.env, diagnostics });
  const { katalog, inputs, conversions } = await load([path], { downloads }, diagnostics);
  const samples = (await readSamples(katalog, diagnostics)).map(({ object }) => object);
  if (conversions.length > 0 && !diagnostics.failed) {
    const { checkConversion } = await import("../../conversion/check.ts");
    for (const conversion of conversions) checkConversion(conversion, samples, diagnostics);
  }
  terminal.report(diagnostics);

  const needed = (await localFilesOf(katalog, inputs)).filter((file) => file !== resolve(path));
  const missing = needed.map((file) => relative(dirname(path), file))
    .filter((file) => !parcel.files.has(file) || file === KATALOG_FILE && relative(dirname(path), path) !== file);
  if (missing.length > 0) {
    const names = missing.map((file) => JSON.stringify(file)).join(", ");
    const causes = parcel.leftOut.filter(({ path }) => missing.some((file) => `${file}/`.startsWith(`${path}/`)))
      .map(({ path, reason }) => `\n  ${JSON.stringify(path)} is left out: ${reason}`);
    throw new UserError(`the Katalog needs ${names}, which would not travel with it${causes.join("")}`);
  }

  const root = await realpath(await mkdtemp(join(tmpdir(), "ork-push-")));
  try {
    await writeFiles(parcel.files, root);
    const text = new TextDecoder().decode(parcel.files.get(KATALOG_FILE));
    const imported = new Diagnostics();
    await load([{ name: path, text, directory: root, remote: { root, trusted: true } }], { downloads }, imported);
    const faults = imported.errors.map(({ message, hint }) => `\n  ${message}${hint ? `. ${hint}` : ""}`).join("")
      .replaceAll(root, dirname(path));
    if (!faults) return;
    throw new UserError(`the Katalog needs something that would not travel with it. An importer would get:${faults}`);
  } finally {
    await rm(root, { recursive: true, force: true });
  }
}

/** The files on this machine that a Katalog imports or names, and all that its hooks import. */
async function localFilesOf({ entries }: Katalog, inputs: readonly string[]): Promise<string[]> {
  const { loadModules } = await import("../../hooks/modules.ts");
  const { referencesOf } = await import("../../komposer/references.ts");
  const files = new Set(inputs.filter((input) => existsSync(input) && statSync(input).isFile()));
  for (const { node, hooks } of entries) {
    for (const { text, origin: { file } } of referencesOf(node)) {
      if (!file.remote) files.add(resolve(file.directory, text));
    }
    if (!hooks || hooks.origin.file.remote) continue;
    // Packages are reported by loading the parcel, which says what to do about them.
    for (const { path, isPackaged } of await loadModules(hooks.module)) if (!isPackaged) files.add(path);
  }
  return [...files];
}
