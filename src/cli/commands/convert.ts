import type { Command } from "commander";
import { UserError } from "../../common/errors.ts";
import { Diagnostics } from "../../katalog/diagnostics.ts";
import { keyOf, splitApiVersion } from "../../kube/objects.ts";
import { checkOneStdin, crOption, examples, katalogCommand, outputOption, type PrintFlags } from "../options.ts";
import type { Terminal } from "../terminal.ts";

interface ConvertFlags extends PrintFlags {
  cr: string[];
  to: string;
}

export function addConvert(program: Command, terminal: Terminal): void {
  katalogCommand(program, "convert")
    .description("Convert CRs to another version, without a cluster")
    .addOption(crOption())
    .requiredOption("--to <version>", "the version, such as v1")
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
  const diagnostics = new Diagnostics();
  const { conversions } = await compileKatalog(flags, diagnostics);
  const crs = await readAllObjects(flags.cr, diagnostics);
  terminal.report(diagnostics);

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
  terminal.report(findings);
  if (flags.output === "json" && converted.length === 1) terminal.print(converted[0]!, "json");
  else terminal.printManifests(converted, flags.output);
}
