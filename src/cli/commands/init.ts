import type { Command } from "commander";
import { basename, resolve } from "node:path";
import process from "node:process";
import { shellWord } from "../../common/shell.ts";
import { Diagnostics } from "../../katalog/diagnostics.ts";
import { examples } from "../options.ts";
import type { Terminal } from "../terminal.ts";

interface InitFlags {
  fromCrd?: string;
  kind?: string;
}

const NEXT_STEPS = ["ork validate --strict", "ork test", "ork dev"];

export function addInit(program: Command, terminal: Terminal): void {
  const command: Command = program.command("init")
    .description("Start a Katalog, with a sample, a test and a README")
    .argument("<folder>", "where to write; its name becomes the Katalog's")
    .option("--from-crd <path>", "start from the CRD in this file, or - for standard input")
    .option("--kind <kind>", "which of the file's CRDs to take, by its kind or its name")
    .addHelpText("after", examples("ork init web-app", "ork init widgets --from-crd widget-crd.yaml"))
    .action((folder: string, flags: InitFlags) => {
      if (folder.trim() === "") command.error("error: Give the folder a name");
      if (flags.kind !== undefined && flags.fromCrd === undefined) command.error("error: --kind needs --from-crd");
      return init(folder, flags, terminal);
    });
}

async function init(folder: string, { fromCrd, kind }: InitFlags, terminal: Terminal): Promise<void> {
  const { readSubject } = await import("../../tools/generate/scaffold/from-crd.ts");
  const { scaffold } = await import("../../tools/generate/scaffold/mod.ts");
  const { writeNewFiles } = await import("../../tools/generate/scaffold/write.ts");
  const diagnostics = new Diagnostics();
  const subject = fromCrd === undefined ? undefined : await readSubject(fromCrd, kind, diagnostics);
  terminal.report(diagnostics);
  const files = scaffold(basename(resolve(folder)), subject);
  await writeNewFiles(folder, files);

  // `cd` would take a leading hyphen or plus for an option.
  const target = folder.replace(/^(?=[-+])/, "./");
  const steps = resolve(folder) === process.cwd() ? NEXT_STEPS : [`cd ${shellWord(target)}`, ...NEXT_STEPS];
  terminal.say(`Wrote ${[...files.keys()].join(", ")} to ${JSON.stringify(folder)}\n`);
  terminal.say(`Next:\n${steps.map((step) => `  ${step}`).join("\n")}`);
}
