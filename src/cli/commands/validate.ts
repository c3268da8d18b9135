import type { Command } from "commander";
import { UserError } from "../../common/errors.ts";
import type { JsonObject } from "../../common/json.ts";
import { counted } from "../../common/numbers.ts";
import { Diagnostics, locate } from "../../katalog/diagnostics.ts";
import type { Katalog } from "../../katalog/katalog.ts";
import type { ClusterTarget } from "../../kube/find-access.ts";
import {
  addOptions,
  clusterOptions,
  examples,
  type FileFlags,
  katalogCommand,
  type OutputFormat,
  outputOption,
} from "../options.ts";
import { type Terminal, throwIfFailed } from "../terminal.ts";

interface ValidateFlags extends FileFlags, ClusterTarget {
  output?: OutputFormat;
  strict?: boolean;
  cluster?: boolean;
}

export function addValidate(program: Command, terminal: Terminal): void {
  const command = katalogCommand(program, "validate")
    .description("Check a Katalog against its schemas, without a cluster")
    .addOption(outputOption("print the findings as data"))
    .option("--strict", "fail on warnings too")
    .option("--cluster", "also check against a cluster's schemas, and your permissions there");
  addOptions(command, clusterOptions())
    .addHelpText("after", examples("ork validate --file katalog.yaml --strict"))
    .action((flags: ValidateFlags) => validate(flags, terminal));
}

async function validate(flags: ValidateFlags, terminal: Terminal): Promise<void> {
  const { runExtraChecks } = await import("../../check/extra-checks.ts");
  const { kindFinder } = await import("../../compile/known-kinds.ts");
  const { compileKatalog, readSamples } = await import("../inputs.ts");
  const diagnostics = new Diagnostics();
  const compiled = await compileKatalog(flags, diagnostics, flags.cluster ? flags : undefined);
  const { katalog } = compiled;
  // No runtime reads the samples, so their faults don't make a Katalog invalid.
  const faults = new Diagnostics();
  const samples = await readSamples(katalog, faults);
  for (const { origin, message, hint } of faults.all) diagnostics.warning(origin, message, hint);
  const asksCluster = flags.cluster && !diagnostics.failed;
  const findKind = asksCluster
    ? await (await import("../cluster-check.ts")).checkCluster(compiled, flags, diagnostics)
    : kindFinder(compiled.revisions);
  runExtraChecks(compiled, samples, findKind, diagnostics);

  const fatalWarnings = flags.strict ? diagnostics.all.filter(({ severity }) => severity === "warning").length : 0;
  if (flags.output) {
    terminal.print(findings(katalog, diagnostics, !diagnostics.failed && !fatalWarnings), flags.output);
    throwIfFailed(diagnostics);
  } else terminal.report(diagnostics);
  if (fatalWarnings) throw new UserError(`Found ${counted(fatalWarnings, "warning")}, and --strict is on`);
  const entries = counted(katalog.entries.length, "CRD entry", "CRD entries");
  if (!flags.output) terminal.out.write(`Katalog ${JSON.stringify(katalog.name)} is valid: ${entries}\n`);
}

function findings({ name, entries }: Katalog, { all }: Diagnostics, valid: boolean): JsonObject {
  const diagnostics = all.map(({ severity, message, origin, hint }) => {
    return { severity, position: origin && locate(origin), message, hint };
  });
  return { name, valid, crds: entries.map(({ name }) => name), diagnostics };
}
