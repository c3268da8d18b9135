import { type Command, Option } from "commander";
import { UserError } from "../../common/errors.ts";
import { Diagnostics } from "../../katalog/diagnostics.ts";
import { keyOf, splitApiVersion } from "../../kube/objects.ts";
import {
  checkOneStdin,
  examples,
  type FileFlags,
  fileOption,
  offlineOption,
  type OutputFormat,
  outputOption,
  repeatable,
} from "../options.ts";
import type { Terminal } from "../terminal.ts";

interface ConvertFlags extends FileFlags {
  cr: string[];
  to: string;
  output: OutputFormat;
}

export function addConvert(program: Command, terminal: Terminal): void {
  program.command("convert")
    .description("Convert CRs to another version, without a cluster")
    .addOption(fileOption())
    .addOption(offlineOption())
    .addOption(repeatable("--cr <path>", "a file of CRs, or - for standard input").makeOptionMandatory())
    .addOption(new Option("--to <version>", "the version, such as v1").makeOptionMandatory())
    .addOption(outputOption("YAML documents, or JSON: the object, or a List of several").default("yaml"))
    .addHelpText("after", examples("ork convert --cr old.yaml --to v1"))
    .action((flags: ConvertFlags, command: Command) => {
      checkOneStdin(command, flags.file, flags.cr);
      return convert(flags, terminal);
    });
}

async function convert(flags: ConvertFlags, terminal: Terminal): Promise<void> {
  const { convertOffline } = await import("../../conversion/offline.ts");
  const { compileKatalog, readAllObjects } = await import("../inputs.ts");
  const { formatData, formatManifests } = await import("../output.ts");
  const { reportDiagnostics } = await import("../report.ts");
  const diagnostics = new Diagnostics();
  const { conversions } = await compileKatalog(flags, diagnostics);
  const crs = await readAllObjects(flags.cr, diagnostics);
  reportDiagnostics(diagnostics, terminal);

  const findings = new Diagnostics();
  const converted = crs.flatMap(({ object, node }) => {
    const subject = `${object.kind} "${keyOf(object.metadata)}"`;
    try {
      const result = convertOffline(conversions, object, splitApiVersion(flags.to).version);
      for (const problem of result.problems) findings.warning(node.origin, `${subject}: ${problem}`);
      return [result.object];
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      findings.error(node.origin, `Cannot convert ${subject}: ${error.message}`);
      return [];
    }
  });
  reportDiagnostics(findings, terminal);
  const isOne = flags.output === "json" && converted.length === 1;
  terminal.out.write(isOne ? formatData(converted[0]!, "json") : formatManifests(converted, flags.output));
}
