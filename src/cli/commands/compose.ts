import type { Command } from "commander";
import process from "node:process";
import { Diagnostics } from "../../katalog/diagnostics.ts";
import { toJson } from "../../katalog/source.ts";
import { examples, type FileFlags, fileOption, offlineOption, type OutputFormat, outputOption } from "../options.ts";
import type { Terminal } from "../terminal.ts";

interface ComposeFlags extends FileFlags {
  explain?: boolean;
  output: OutputFormat;
}

export function addCompose(program: Command, terminal: Terminal): void {
  program.command("compose")
    .description("Print the merged Katalog, in canonical spelling")
    .addOption(fileOption())
    .addOption(offlineOption())
    .option("--explain", "say where each value was written")
    .addOption(outputOption("the format").default("yaml"))
    .addHelpText("after", examples("ork compose --file production.yaml --explain"))
    .action((flags: ComposeFlags) => printComposed(flags, terminal));
}

async function printComposed(flags: ComposeFlags, terminal: Terminal): Promise<void> {
  const { composedDocument, pathFrom, printYaml, sourcesOf } = await import("../../komposer/print.ts");
  const { compileKatalog } = await import("../inputs.ts");
  const { formatData } = await import("../output.ts");
  const { reportDiagnostics } = await import("../report.ts");
  const diagnostics = new Diagnostics();
  const { katalog } = await compileKatalog(flags, diagnostics);
  reportDiagnostics(diagnostics, terminal);
  const document = composedDocument(katalog, pathFrom(process.cwd()));
  if (flags.output === "yaml") return terminal.out.write(printYaml(document, flags));
  const data = flags.explain
    ? { katalog: toJson(document), sources: Object.fromEntries(sourcesOf(document)) }
    : toJson(document);
  terminal.out.write(formatData(data, "json"));
}
