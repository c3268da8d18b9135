import type { Command } from "commander";
import process from "node:process";
import { Diagnostics } from "../../katalog/diagnostics.ts";
import { toJson } from "../../katalog/source.ts";
import { examples, katalogCommand, outputOption, type PrintFlags } from "../options.ts";
import type { Terminal } from "../terminal.ts";

type ComposeFlags = PrintFlags & { explain?: boolean };

export function addCompose(program: Command, terminal: Terminal): void {
  katalogCommand(program, "compose")
    .description("Print the merged Katalog, in canonical spelling")
    .option("--explain", "say where each value was written")
    .addOption(outputOption("the format").default("yaml"))
    .addHelpText("after", examples("ork compose --file production.yaml --explain"))
    .action((flags: ComposeFlags) => printComposed(flags, terminal));
}

async function printComposed(flags: ComposeFlags, terminal: Terminal): Promise<void> {
  const { composedDocument, pathFrom, printYaml, sourcesOf } = await import("../../komposer/print.ts");
  const { compileKatalog } = await import("../inputs.ts");
  const diagnostics = new Diagnostics();
  const { katalog } = await compileKatalog(flags, diagnostics);
  terminal.report(diagnostics);
  const document = composedDocument(katalog, pathFrom(process.cwd()));
  if (flags.output === "yaml") return terminal.out.write(printYaml(document, flags));
  const data = toJson(document);
  terminal.print(flags.explain ? { katalog: data, sources: Object.fromEntries(sourcesOf(document)) } : data, "json");
}
