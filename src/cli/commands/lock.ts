import type { Command } from "commander";
import { relative } from "node:path";
import process from "node:process";
import { messageOf, UserError } from "../../common/errors.ts";
import { counted } from "../../common/numbers.ts";
import { Diagnostics } from "../../katalog/diagnostics.ts";
import { examples, type FileFlags, fileOption } from "../options.ts";
import type { Terminal } from "../terminal.ts";

export function addLock(program: Command, terminal: Terminal): void {
  program.command("lock")
    .description("Pin every remote import by digest in ork.lock")
    .addOption(fileOption())
    .addHelpText("after", examples("ork lock --file production.yaml"))
    .action((flags: FileFlags) => lock(flags, terminal));
}

async function lock({ file: sources = [] }: FileFlags, terminal: Terminal): Promise<void> {
  const { load } = await import("../../load/load.ts");
  const { Downloader } = await import("../../komposer/downloads.ts");
  const { lockPlaceOf, readLock, writePins } = await import("../../komposer/lock.ts");
  const place = lockPlaceOf(sources);
  // Before any download, since a file that can't be read can't be updated either.
  await readLock(place.path).catch((error) => {
    throw new UserError(`Cannot lock: ${messageOf(error)}`);
  });
  const diagnostics = new Diagnostics();
  const downloads = new Downloader({ sources, env: process.env, diagnostics, ignoreLock: true });
  await load(sources, { downloads }, diagnostics);
  terminal.report(diagnostics);
  const { pins } = downloads;
  const before = await writePins(place, pins);
  for (const key of [...new Set([...before.keys(), ...pins.keys()])].sort()) {
    if (before.get(key) === pins.get(key)) continue;
    terminal.out.write(`${!before.has(key) ? "Added" : pins.has(key) ? "Updated" : "Removed"} ${key}\n`);
  }
  const count = counted(pins.size, "remote source");
  terminal.out.write(`Pinned ${count} in ${JSON.stringify(relative(process.cwd(), place.path))}\n`);
}
