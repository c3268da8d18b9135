import type { Command } from "commander";
import { getPath } from "../../common/json.ts";
import { Diagnostics } from "../../katalog/diagnostics.ts";
import { examples, katalogCommand, outputOption, type PrintFlags } from "../options.ts";
import type { Terminal } from "../terminal.ts";

export function addGenerateCrd(generate: Command, terminal: Terminal): void {
  katalogCommand(generate, "crd")
    .alias("crds")
    .description("Print the CustomResourceDefinitions that a Katalog supplies")
    .addOption(outputOption("YAML documents, or a JSON List").default("yaml"))
    .addHelpText("after", examples("ork generate crd --file katalog.yaml | kubectl apply --server-side -f -"))
    .action((flags: PrintFlags) => printCrds(flags, terminal));
}

async function printCrds(flags: PrintFlags, terminal: Terminal): Promise<void> {
  const { crdsOf, keptFromPruning } = await import("../../crds/crds.ts");
  const { compileKatalog } = await import("../inputs.ts");
  const diagnostics = new Diagnostics();
  const { katalog, conversions } = await compileKatalog(flags, diagnostics);
  const crds = crdsOf(katalog).map(keptFromPruning);
  if (crds.length === 0 && !diagnostics.failed) {
    diagnostics.warning(undefined, "The Katalog supplies no CRD", 'Give an entry "schema" or "crdFile"');
  }
  for (const { kind, origin } of conversions.filter(({ crd }) => crd && !getPath(crd, ["spec", "conversion"]))) {
    const message = `The CRD of ${kind} converts nothing until a runtime sets it up, and writes lose fields until then`;
    const hint = "Where objects exist, start the runtime with this Katalog before you apply it";
    diagnostics.warning(origin, message, hint);
  }
  terminal.report(diagnostics);
  terminal.printManifests(crds, flags.output);
}
