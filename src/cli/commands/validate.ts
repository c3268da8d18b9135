import type { Command } from "commander";
import type { JsonObject } from "../../common/json.ts";
import { Diagnostics, locate } from "../../katalog/diagnostics.ts";
import type { Katalog } from "../../katalog/katalog.ts";
import { examples, type FileFlags, fileOption, offlineOption, type OutputFormat, outputOption } from "../options.ts";
import type { Terminal } from "../terminal.ts";

interface ValidateFlags extends FileFlags {
  output?: OutputFormat;
}

export function addValidate(program: Command, terminal: Terminal): void {
  program.command("validate")
    .description("Check a Katalog, without a cluster")
    .addOption(fileOption())
    .addOption(offlineOption())
    .addOption(outputOption("print the findings as data"))
    .addHelpText("after", examples("ork validate --file katalog.yaml"))
    .action((flags: ValidateFlags) => validate(flags, terminal));
}

async function validate(flags: ValidateFlags, terminal: Terminal): Promise<void> {
  const { compileKatalog, readSamples } = await import("../inputs.ts");
  const { counted, formatData } = await import("../output.ts");
  const { reportDiagnostics, throwIfFailed } = await import("../report.ts");
  const diagnostics = new Diagnostics();
  const { katalog, conversions } = await compileKatalog(flags, diagnostics);
  const samples = (await readSamples(katalog, diagnostics)).map(({ object }) => object);
  if (conversions.length > 0 && !diagnostics.failed) {
    const { checkConversion } = await import("../../conversion/check.ts");
    for (const conversion of conversions) checkConversion(conversion, samples, diagnostics);
  }
  if (flags.output) {
    terminal.out.write(formatData(findings(katalog, diagnostics), flags.output));
    return throwIfFailed(diagnostics);
  }
  reportDiagnostics(diagnostics, terminal);
  const entries = counted(katalog.entries.length, "CRD entry", "CRD entries");
  terminal.out.write(`Katalog ${JSON.stringify(katalog.name)} is valid: ${entries}\n`);
}

function findings(katalog: Katalog, diagnostics: Diagnostics): JsonObject {
  return {
    name: katalog.name,
    valid: !diagnostics.failed,
    crds: katalog.entries.map(({ name }) => name),
    diagnostics: diagnostics.all.map(({ severity, message, origin, hint }) => ({
      severity,
      position: origin && locate(origin),
      message,
      hint,
    })),
  };
}
